//! The pieces that do not nest: white space, comments, names, references and raw text.

use crate::{
    error::{Position, Result},
    syntax::{
        Kind,
        cursor::{Cursor, editor_artifact},
    },
};

const RESERVED: &str = "$\"{}[]:=,+#`^?!@*&\\";
pub(super) const RAW_QUOTES: &str = r#"""""#;

fn is_space(c: char) -> bool {
    c != '\n' && (c.is_whitespace() || c == '\u{feff}')
}

pub(super) fn is_bare(c: char, rest: &str) -> bool {
    let is_syntax = c == '\n' || is_space(c) || RESERVED.contains(c) || rest.starts_with("//");
    !is_syntax && editor_artifact(c).is_none()
}

pub(super) fn take_space<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    cursor.take_while(|c, _| is_space(c))
}

fn sees_comment(cursor: &Cursor) -> bool {
    cursor.sees("#") || cursor.sees("//")
}

/// Skips white space, comments and line ends.
pub(super) fn skip_blank(cursor: &mut Cursor) {
    loop {
        cursor.take_while(|c, _| c == '\n' || is_space(c));
        if !sees_comment(cursor) {
            return;
        }
        cursor.take_while(|c, _| c != '\n');
    }
}

pub(super) fn sees_end_of_value(cursor: &Cursor) -> bool {
    matches!(cursor.peek(), None | Some('\n' | ',' | '}' | ']')) || sees_comment(cursor)
}

/// Reads one or more names with `->` between them.
pub(super) fn path(cursor: &mut Cursor) -> Result<Vec<String>> {
    let mut names = vec![name(cursor)?];
    while cursor.eat("->") {
        names.push(name(cursor)?);
    }
    Ok(names)
}

fn name(cursor: &mut Cursor) -> Result<String> {
    let mut name: Option<String> = None;
    loop {
        let gap = take_space(cursor);
        let part = if cursor.sees("\"") {
            cursor.quoted()?
        } else {
            match cursor.take_while(|c, rest| is_bare(c, rest) && !rest.starts_with("->")) {
                "" => return name.ok_or_else(|| cursor.error("expected a name here")),
                bare => bare.to_owned(),
            }
        };
        match &mut name {
            Some(name) => name.extend([gap, &part]),
            None => name = Some(part),
        }
    }
}

pub(super) fn raw_text(cursor: &mut Cursor, opening: Position) -> Result<String> {
    // Of more than three closing quotes, the last three close the text.
    let text =
        cursor.take_while(|_, rest| !rest.starts_with(RAW_QUOTES) || rest.starts_with(r#""""""#));
    if cursor.eat(RAW_QUOTES) {
        Ok(text.to_owned())
    } else {
        Err(opening.error(format!("this `{RAW_QUOTES}` is never closed")))
    }
}

pub(super) fn reference(cursor: &mut Cursor, opening: Position) -> Result<Kind> {
    let optional = cursor.eat("?");
    let path = path(cursor)?;
    if cursor.eat("}") {
        Ok(Kind::Reference { path, optional })
    } else if cursor.sees(":") {
        Err(opening.error("a variable with a default needs quotes: \"${NAME:default}\""))
    } else {
        Err(opening.error("this `${` is not closed after its name"))
    }
}
