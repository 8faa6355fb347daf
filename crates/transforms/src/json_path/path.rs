//! What a path selects.

use std::{fmt, ops::Range};

use paysluice_json::{Kind, Parser, Value};

use super::problem::Problem;

/// A path into a JSON value, in Jayway's dialect. It displays as it was written.
///
/// It takes `.name`, `['name']`, `[0]`, `[-1]`, `[1:3]`, `*`, one `..` and a final `length()`.
/// Parsing refuses everything else by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Path {
    pub(super) text: String,
    /// The leading steps, each of which must lead to one value.
    pub(super) head: Vec<Child>,
    pub(super) tail: Tail,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Child {
    Key(String),
    /// Counts from the end if negative.
    Index(i64),
}

/// What becomes of the value to which the leading steps lead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Tail {
    Itself,
    Length,
    /// An array of all that these steps match, which may be nothing.
    Matches(Vec<Step>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Child(Child),
    Wildcard,
    /// Each bound counts from the end if negative.
    Slice(Range<i64>),
    /// The value itself and all inside it, parents first.
    Descend,
}

impl Path {
    pub(super) fn yields_matches(&self) -> bool {
        matches!(self.tail, Tail::Matches(_))
    }

    /// The value at this path. One that is not part of `root` is built in `scratch`.
    pub(super) fn select<'a>(
        &self,
        root: Value<'a>,
        scratch: &'a mut Parser,
    ) -> Result<Value<'a>, Problem> {
        let value = self.head.iter().try_fold(root, |value, child| {
            child.of(value)?.ok_or(Problem::Missing)
        })?;
        let built = match (&self.tail, value.kind()) {
            (Tail::Itself, _) | (Tail::Length, Kind::Null) => return Ok(value),
            (Tail::Length, Kind::Array | Kind::Object) => children(value).count().to_string(),
            (Tail::Length, _) => return Err(Problem::Not("an array or an object")),
            (Tail::Matches(steps), kind) => {
                if kind != Kind::Array && matches!(steps.first(), Some(Step::Slice(_))) {
                    return Err(Problem::Missing);
                }
                let found: Vec<_> = matches(steps, value)?
                    .into_iter()
                    .map(Value::json)
                    .collect();
                format!("[{}]", found.join(","))
            }
        };
        Ok(scratch.parse(built.as_bytes())?)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Child {
    fn of<'a>(&self, parent: Value<'a>) -> Result<Option<Value<'a>>, Problem> {
        match self {
            Self::Key(name) => {
                let mut values = entries(parent)
                    .filter(|&(key, _)| is_named(key, name))
                    .map(|(_, value)| value);
                match (values.next(), values.next()) {
                    (value, None) => Ok(value),
                    _ => Err(Problem::DuplicateKey),
                }
            }
            Self::Index(index) => Ok(position(*index, parent).and_then(|at| items(parent).nth(at))),
        }
    }
}

/// Whether the key has this name. It runs for every key, column and row, so the first byte settles
/// most keys without unescaping them.
fn is_named(key: Value<'_>, name: &str) -> bool {
    match (key.json().as_bytes(), name.as_bytes()) {
        ([_quote, first, ..], [wanted, ..]) if first != wanted && *first != b'\\' => false,
        _ => key.text().is_ok_and(|key| key == name),
    }
}

fn matches<'a>(steps: &[Step], start: Value<'a>) -> Result<Vec<Value<'a>>, Problem> {
    let mut values = vec![start];
    for step in steps {
        let mut found = Vec::new();
        for value in values {
            match step {
                Step::Child(child) => found.extend(child.of(value)?),
                Step::Wildcard => found.extend(children(value)),
                Step::Slice(bounds) => {
                    let [from, to] =
                        [bounds.start, bounds.end].map(|bound| position(bound, value).unwrap_or(0));
                    found.extend(items(value).take(to).skip(from));
                }
                Step::Descend => descend(value, &mut found),
            }
        }
        values = found;
    }
    Ok(values)
}

/// The parser's limit on nesting bounds the recursion.
fn descend<'a>(value: Value<'a>, found: &mut Vec<Value<'a>>) {
    found.push(value);
    children(value).for_each(|child| descend(child, found));
}

/// Where an index points, counted from the start; nowhere if that is before the first item.
fn position(index: i64, array: Value<'_>) -> Option<usize> {
    let distance = usize::try_from(index.unsigned_abs()).unwrap_or(usize::MAX);
    if index < 0 {
        items(array).count().checked_sub(distance)
    } else {
        Some(distance)
    }
}

fn items(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    value.items().into_iter().flatten()
}

fn entries(value: Value<'_>) -> impl Iterator<Item = (Value<'_>, Value<'_>)> {
    value.entries().into_iter().flatten()
}

fn children(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    items(value).chain(entries(value).map(|(_, child)| child))
}
