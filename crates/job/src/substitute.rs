//! From the job as written to its values: references, variables, joins and repeated keys.

use std::{collections::HashMap, ptr};

use crate::{
    FilesInUse, Variables,
    error::{Error, Position, Result},
    limits,
    names::{HIDDEN, SecretValues, holds_secret},
    placeholders::{self, Placeholder},
    syntax::{Assignment, Expr, Field, Fields, Kind},
    tree::{self, Entry, Node, Object, Value},
};

/// What a value counts towards [`limits::EXPANDED_BYTES`] besides its text.
const BYTES_PER_VALUE: usize = 16;

pub(crate) fn substitute(
    root: &Fields,
    variables: &Variables,
    in_use: &FilesInUse,
) -> Result<(Object, SecretValues)> {
    let mut evaluator = Evaluator {
        root,
        variables,
        in_use,
        texts: HashMap::new(),
        stack: Vec::new(),
        depth: 0,
        bytes_left: limits::EXPANDED_BYTES,
    };
    Ok((
        evaluator.object(root)?,
        SecretValues::among(evaluator.texts),
    ))
}

struct Evaluator<'a> {
    root: &'a Fields,
    variables: &'a Variables,
    in_use: &'a FilesInUse,
    /// The variables read so far. A `_FILE` may be a pipe, which can be read only once.
    texts: HashMap<String, Option<String>>,
    /// The assignments being evaluated, outermost first.
    stack: Vec<Frame<'a>>,
    depth: usize,
    /// How many more bytes substitution may produce.
    bytes_left: usize,
}

struct Frame<'a> {
    name: &'a str,
    field: &'a Field,
    assignment: usize,
}

impl<'a> Evaluator<'a> {
    fn spend(&mut self, bytes: usize, at: Position) -> Result<()> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            at.error(format!(
                "substitution makes the job larger than the limit of {} MiB",
                limits::EXPANDED_BYTES >> 20
            ))
        })?;
        Ok(())
    }

    /// An expression's value, or none for an optional reference that finds nothing.
    fn evaluate(&mut self, expr: &'a Expr, in_join: bool) -> Result<Option<Node>> {
        let at = expr.at;
        self.spend(BYTES_PER_VALUE, at)?;
        if self.depth == limits::REFERENCE_DEPTH {
            return Err(at.error(format!(
                "references lead deeper than the limit of {} levels",
                limits::REFERENCE_DEPTH
            )));
        }
        self.depth += 1;
        let value = match &expr.kind {
            Kind::Null => Some(Value::Null),
            Kind::Bare(text) | Kind::Gap(text) => {
                self.spend(text.len(), at)?;
                Some(Value::Text(text.clone()))
            }
            Kind::Quoted(text) => {
                self.spend(text.len(), at)?;
                let text =
                    placeholders::replace(text, |placeholder| self.placeholder(&placeholder, at))?;
                Some(Value::Text(text))
            }
            Kind::Reference { path, optional } => self.reference(path, *optional, in_join, at)?,
            Kind::List(items) => {
                let items = items.iter().map(|item| self.evaluate(item, false));
                let items = items.filter_map(Result::transpose);
                Some(Value::List(items.collect::<Result<_>>()?))
            }
            Kind::Object(fields) => Some(Value::Object(self.object(fields)?)),
            Kind::Join(parts) => self.join(parts)?,
        };
        self.depth -= 1;
        Ok(value.map(|value| Node { at, value }))
    }

    fn object(&mut self, fields: &'a Fields) -> Result<Object> {
        let mut object = Object::new();
        for (name, field) in fields {
            let key = field.key;
            self.spend(name.len(), key)?;
            if let Some(node) = self.field(name, field)? {
                object.insert(name.clone(), Entry { key, node });
            }
        }
        Ok(object)
    }

    /// The assignment to this field that is being evaluated, if any.
    fn assignment_on_stack(&self, field: &Field) -> Option<usize> {
        let own = self.stack.iter().rfind(|own| ptr::eq(own.field, field));
        own.map(|own| own.assignment)
    }

    /// A field's value. One that refers to itself sees its earlier assignments only.
    fn field(&mut self, name: &'a str, field: &'a Field) -> Result<Option<Node>> {
        let visible = self.assignment_on_stack(field).unwrap_or(usize::MAX);
        // The last assignment comes first, so that a replaced value is never evaluated and needs no
        // variables.
        let mut layers = Vec::new();
        for (assignment, Assignment { value, appends }) in
            field.assignments.iter().enumerate().take(visible).rev()
        {
            self.stack.push(Frame {
                name,
                field,
                assignment,
            });
            let node = self.evaluate(value, false)?;
            self.stack.pop();
            let Some(node) = node else { continue };
            let replaces = !appends && !matches!(node.value, Value::Object(_));
            layers.push((node, *appends));
            if replaces {
                break;
            }
        }
        layers
            .into_iter()
            .try_rfold(None, |earlier, (node, appends)| {
                apply_assignment(earlier, node, appends).map(Some)
            })
    }

    fn join(&mut self, parts: &'a [Expr]) -> Result<Option<Value>> {
        let mut joined = None;
        let mut gap = String::new();
        for part in parts {
            let Some(node) = self.evaluate(part, true)? else {
                continue;
            };
            if let Kind::Gap(space) = &part.kind {
                gap.push_str(space);
                continue;
            }
            match (&mut joined, node.value) {
                (None, Value::Text(text)) => joined = Some(Value::Text(gap.clone() + &text)),
                (None, value) => joined = Some(value),
                (Some(Value::Text(text)), Value::Text(more)) => text.extend([&*gap, &more]),
                (Some(Value::List(items)), Value::List(more)) => items.extend(more),
                (Some(Value::Object(object)), Value::Object(more)) => tree::merge(object, more),
                _ => {
                    return Err(node
                        .at
                        .error("values side by side must be all text, all lists or all objects"));
                }
            }
            gap.clear();
        }
        Ok(joined)
    }

    fn reference(
        &mut self,
        path: &[String],
        optional: bool,
        in_join: bool,
        at: Position,
    ) -> Result<Option<Value>> {
        let name = path.join("->");
        self.spend(name.len(), at)?;
        let mut circular = false;
        if let Some(node) = self.look_up_in_job(self.root, path, &mut circular)? {
            return Ok(Some(node.value));
        }
        if let Some((items, bytes)) = self.variables.list(&name, at) {
            self.spend(bytes + items.len() * BYTES_PER_VALUE, at)?;
            return Ok(Some(Value::List(items)));
        }
        match self.variable(&name, at)? {
            Some(text) => Ok(Some(Value::Text(text))),
            None if optional => Ok(None),
            None if circular => Err(at.error(format!(
                "{} depends on itself, and no variable of that name is set",
                at.show(&name)
            ))),
            None => Err(self.unset(&name, !in_join, at)),
        }
    }

    /// Follows a path through the job's own keys. It sets `circular` if that leads to a key that is
    /// being evaluated.
    fn look_up_in_job(
        &mut self,
        fields: &'a Fields,
        path: &[String],
        circular: &mut bool,
    ) -> Result<Option<Node>> {
        let Some((first, rest)) = path.split_first() else {
            return Ok(None);
        };
        let Some((name, field)) = fields.get_key_value(first) else {
            return Ok(None);
        };
        if let [only] = field.assignments.as_slice()
            && let Kind::Object(inner) = &only.value.kind
            && !only.appends
            && !rest.is_empty()
        {
            return self.look_up_in_job(inner, rest, circular);
        }
        *circular = self.assignment_on_stack(field).is_some();
        let child = |node: Node, name| match node.value {
            Value::Object(mut object) => Some(object.swap_remove::<String>(name)?.node),
            _ => None,
        };
        let node = self.field(name, field)?;
        Ok(node.and_then(|node| rest.iter().try_fold(node, child)))
    }

    /// The text for a `${…}` in quotes, or none if it is left for a sink.
    fn placeholder(&mut self, placeholder: &Placeholder, at: Position) -> Result<Option<String>> {
        let name = placeholder.name;
        if placeholders::table_fact(name).is_some()
            || placeholders::names_file_part(name) && !self.variables.is_defined(name)
        {
            return Ok(None);
        }
        let text = self.variable(name, at)?;
        match text.or_else(|| placeholder.default.map(str::to_owned)) {
            Some(text) => Ok(Some(text)),
            None if self.root.contains_key(name) => Err(at.error(format!(
                "the variable {} is not set; to use the job's own key of that name, write the reference outside the quotes",
                at.show(name)
            ))),
            None => Err(self.unset(name, placeholder.stands_alone, at)),
        }
    }

    fn variable(&mut self, name: &str, at: Position) -> Result<Option<String>> {
        let text = match self.texts.get(name) {
            Some(text) => text.clone(),
            None => {
                self.in_use.add_variable(name, self.variables);
                let text = self.variables.text(name, at)?;
                self.texts.insert(name.to_owned(), text.clone());
                text
            }
        };
        self.spend(text.as_ref().map_or(0, String::len), at)?;
        Ok(text)
    }

    /// The error for a variable that has no value.
    fn unset(&self, name: &str, stands_alone: bool, at: Position) -> Error {
        // A password that happens to hold `${…}` must not be quoted back as a variable's name.
        let in_secret = self.stack.last().is_some_and(|own| holds_secret(own.name));
        let name = if in_secret && !stands_alone {
            HIDDEN.to_owned()
        } else {
            at.show(name)
        };
        at.error(format!(
            "the variable {name} is unset or empty; set it in the environment or with -i, or set its name plus `_FILE` to a file that holds the value"
        ))
    }
}

/// A key's value after one more assignment, which replaces, merges or appends.
fn apply_assignment(earlier: Option<Node>, later: Node, appends: bool) -> Result<Node> {
    match (earlier, appends) {
        (None, false) => Ok(later),
        (None, true) => Ok(Node {
            at: later.at,
            value: Value::List(vec![later]),
        }),
        (Some(mut node), false) => {
            node.overlay(later);
            Ok(node)
        }
        (Some(mut node), true) => match &mut node.value {
            Value::List(items) => {
                items.push(later);
                Ok(node)
            }
            _ => Err(later
                .at
                .error("`+=` adds to a list, and this key holds something else")),
        },
    }
}
