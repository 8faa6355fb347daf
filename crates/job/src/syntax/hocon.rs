//! SeaTunnel's HOCON: dots in keys are literal, `->` separates a path's names, and the sections are
//! lists.
//!
//! No message here quotes the text, not even one character: it may be in the middle of a secret.

mod tokens;

use self::tokens::{
    RAW_QUOTES, is_bare, path, raw_text, reference, sees_end_of_value, skip_blank, take_space,
};
use super::{
    Assignment, Expr, Fields, Kind, PLUGIN_NAME, SECTIONS, assign, cursor::Cursor, single,
};
use crate::{
    error::{Position, Result},
    names::holds_secret,
};

pub(super) fn parse(mut cursor: Cursor) -> Result<Fields> {
    let cursor = &mut cursor;
    skip_blank(cursor);
    if cursor.sees("[") {
        return Err(cursor.error("a job is a set of `env`, `source` and `sink` blocks, not a list"));
    }
    let mut root = Fields::new();
    let brackets = cursor.sees("{").then_some(("{", "}"));
    sequence(cursor, brackets, |cursor| {
        top_level_field(cursor, &mut root)
    })?;
    skip_blank(cursor);
    match cursor.peek() {
        None => Ok(root),
        Some(_) => Err(cursor.error("nothing may follow the job's closing `}`")),
    }
}

/// Reads items up to the closing bracket or, without brackets, the end of the file.
/// Each ends at a comma, a line end or a bracket, since [`value`] takes all else on its line.
fn sequence(
    cursor: &mut Cursor,
    brackets: Option<(&str, &str)>,
    mut item: impl FnMut(&mut Cursor) -> Result<()>,
) -> Result<()> {
    cursor.nested(1, |cursor| {
        let opening = cursor.at();
        if let Some((open, _)) = brackets {
            cursor.eat(open);
        }
        loop {
            skip_blank(cursor);
            match (cursor.peek(), brackets) {
                (None, None) => return Ok(()),
                (None, Some((open, _))) => {
                    return Err(opening.error(format!("this `{open}` is never closed")));
                }
                (_, Some((_, close))) if cursor.eat(close) => return Ok(()),
                (Some('}' | ']'), _) => {
                    return Err(cursor.error("this bracket has no opening one to match"));
                }
                (Some(','), _) => return Err(cursor.error("this comma follows no value")),
                _ => item(cursor)?,
            }
            skip_blank(cursor);
            cursor.eat(",");
        }
    })
}

/// The start of a field, up to its value.
struct Head {
    key: Position,
    name: String,
    /// The `b` and `c` of `a->b->c`.
    inner_names: Vec<String>,
    appends: bool,
}

impl Head {
    fn parse(cursor: &mut Cursor) -> Result<Self> {
        let at = cursor.at();
        if sees_include(cursor) {
            return Err(at.error(
                "`include` is not supported; copy the other file's text here, or pass its values as variables",
            ));
        }
        let mut inner_names = path(cursor)?;
        let name = inner_names.remove(0);
        skip_blank(cursor);
        let appends = cursor.eat("+=");
        if !(appends || cursor.eat("=") || cursor.eat(":") || cursor.sees("{")) {
            return Err(cursor.error_since(at,
                "expected a key and then `=`, `:` or `{`; a value with a comma goes in double quotes, and a comment starts with `#` or `//`",
            ));
        }
        skip_blank(cursor);
        if holds_secret(&name) {
            cursor.start_secret();
        }
        Ok(Self {
            key: at,
            name,
            inner_names,
            appends,
        })
    }

    /// Reads the value, and wraps it in one object for each inner name.
    fn finish(self, cursor: &mut Cursor) -> Result<(String, Position, Assignment)> {
        let innermost = Assignment {
            value: cursor.nested(self.inner_names.len(), value)?,
            appends: self.appends,
        };
        let wrap = |inner, name| single(name, self.key, inner).into();
        let assignment = self.inner_names.into_iter().rfold(innermost, wrap);
        Ok((self.name, self.key, assignment))
    }
}

fn sees_include(cursor: &Cursor) -> bool {
    cursor.rest().strip_prefix("include").is_some_and(|after| {
        ["\"", "file(", "url(", "classpath(", "required("]
            .iter()
            .any(|target| after.trim_start().starts_with(target))
    })
}

fn top_level_field(cursor: &mut Cursor, root: &mut Fields) -> Result<()> {
    let head = Head::parse(cursor)?;
    let is_section = SECTIONS.contains(&head.name.as_str());
    if is_section && root.contains_key(&head.name) {
        return Err(head.key.error(format!(
            "this is a second `{}` block; move its plugins into the first",
            head.name
        )));
    }
    let (name, key, assignment) = if is_section && head.inner_names.is_empty() && cursor.sees("{") {
        (head.name, head.key, section(cursor)?.into())
    } else {
        head.finish(cursor)?
    };
    assign(root, name, key, assignment);
    Ok(())
}

/// Reads `{ A { … } B { … } }` as the list `[{ plugin_name = A, … }, { plugin_name = B, … }]`.
fn section(cursor: &mut Cursor) -> Result<Expr> {
    let at = cursor.at();
    let mut plugins = Vec::new();
    sequence(cursor, Some(("{", "}")), |cursor| {
        let (name, key, Assignment { value: options, .. }) = Head::parse(cursor)?.finish(cursor)?;
        if matches!(shape(&options), Some(Shape::Text | Shape::List)) {
            return Err(key.error("expected a plugin and its options, as in `Console { }`"));
        }
        let at = key;
        let kind = Kind::Bare(name);
        let named = single(PLUGIN_NAME.to_owned(), key, Expr { at, kind }.into());
        let kind = Kind::Join(vec![named, options]);
        plugins.push(Expr { at, kind });
        Ok(())
    })?;
    take_space(cursor);
    if !sees_end_of_value(cursor) {
        return Err(cursor.error("start each block on its own line, or put a comma before it"));
    }
    let kind = Kind::List(plugins);
    Ok(Expr { at, kind })
}

fn object(cursor: &mut Cursor) -> Result<Fields> {
    let mut fields = Fields::new();
    sequence(cursor, Some(("{", "}")), |cursor| {
        let (name, key, assignment) = Head::parse(cursor)?.finish(cursor)?;
        assign(&mut fields, name, key, assignment);
        Ok(())
    })?;
    Ok(fields)
}

fn list(cursor: &mut Cursor) -> Result<Vec<Expr>> {
    let mut items = Vec::new();
    sequence(cursor, Some(("[", "]")), |cursor| {
        items.push(value(cursor)?);
        Ok(())
    })?;
    Ok(items)
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Text,
    List,
    Object,
}

/// What a value is, if that shows before substitution.
fn shape(expr: &Expr) -> Option<Shape> {
    match &expr.kind {
        Kind::Null | Kind::Bare(_) | Kind::Quoted(_) => Some(Shape::Text),
        Kind::List(_) => Some(Shape::List),
        Kind::Object(_) => Some(Shape::Object),
        Kind::Gap(_) | Kind::Reference { .. } => None,
        Kind::Join(parts) => parts.iter().find_map(shape),
    }
}

/// Reads all the parts of a value.
fn value(cursor: &mut Cursor) -> Result<Expr> {
    let at = cursor.at();
    if sees_end_of_value(cursor) {
        return Err(at.error("expected a value here"));
    }
    let mut parts = Vec::new();
    let mut common_shape = None;
    loop {
        let part = part(cursor)?;
        if shape(&part).is_some_and(|own| *common_shape.get_or_insert(own) != own) {
            return Err(part.at.error(
                "this cannot continue the value before it; start a new line, or put the whole value in double quotes",
            ));
        }
        parts.push(part);
        let gap = take_space(cursor);
        if sees_end_of_value(cursor) {
            break;
        }
        if !gap.is_empty() {
            let kind = Kind::Gap(gap.to_owned());
            parts.push(Expr { at, kind });
        }
    }
    let kind = match <[Expr; 1]>::try_from(parts) {
        Ok([only]) if matches!(&only.kind, Kind::Bare(word) if word == "null") => Kind::Null,
        Ok([only]) => only.kind,
        Err(parts) => Kind::Join(parts),
    };
    Ok(Expr { at, kind })
}

fn part(cursor: &mut Cursor) -> Result<Expr> {
    let at = cursor.at();
    let kind = if cursor.eat(RAW_QUOTES) {
        Kind::Quoted(raw_text(cursor, at)?)
    } else if cursor.eat("${") {
        reference(cursor, at)?
    } else if cursor.sees("\"") {
        Kind::Quoted(cursor.quoted()?)
    } else if cursor.sees("{") {
        Kind::Object(object(cursor)?)
    } else if cursor.sees("[") {
        Kind::List(list(cursor)?)
    } else {
        match cursor.take_while(is_bare) {
            "" => {
                return Err(cursor.error(
                    "this character is not allowed in unquoted text; put the whole value in double quotes, and each option on its own line",
                ));
            }
            text => Kind::Bare(text.to_owned()),
        }
    };
    Ok(Expr { at, kind })
}
