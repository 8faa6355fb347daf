//! Strict JSON, with positions.

use super::{Expr, Fields, Kind, assign, cursor::Cursor};
use crate::{error::Result, names::shown};

pub(super) fn parse(mut cursor: Cursor) -> Result<Fields> {
    let root = value(&mut cursor)?;
    let Kind::Object(fields) = root.kind else {
        return Err(root.at.error("a job in JSON must be one object"));
    };
    match cursor.peek() {
        None => Ok(fields),
        Some(_) => Err(cursor.error("nothing may follow the job's closing `}`")),
    }
}

fn skip_space(cursor: &mut Cursor) {
    cursor.take_while(|c, _| matches!(c, ' ' | '\t' | '\n'));
}

/// Reads a value and the white space around it.
fn value(cursor: &mut Cursor) -> Result<Expr> {
    skip_space(cursor);
    let at = cursor.at();
    let kind = match cursor.peek() {
        Some('{') => Kind::Object(object(cursor)?),
        Some('[') => Kind::List(list(cursor)?),
        Some('"') => Kind::Quoted(cursor.quoted()?),
        _ => match cursor.take_while(|c, _| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
            "null" => Kind::Null,
            word if word == "true" || word == "false" || is_number(word) => {
                Kind::Bare(word.to_owned())
            }
            _ => {
                return Err(
                    cursor.error_since(at, "expected a JSON value; text goes in double quotes")
                );
            }
        },
    };
    skip_space(cursor);
    Ok(Expr { at, kind })
}

fn is_number(word: &str) -> bool {
    let digits = |part: &str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    digits(whole)
        && (whole == "0" || !whole.starts_with('0'))
        && digits(fraction)
        && digits(exponent.strip_prefix(['+', '-']).unwrap_or(exponent))
}

fn list(cursor: &mut Cursor) -> Result<Vec<Expr>> {
    let mut items = Vec::new();
    sequence(cursor, "[", "]", |cursor| {
        items.push(value(cursor)?);
        Ok(())
    })?;
    Ok(items)
}

fn object(cursor: &mut Cursor) -> Result<Fields> {
    let mut fields = Fields::new();
    sequence(cursor, "{", "}", |cursor| {
        let at = cursor.at();
        if !cursor.sees("\"") {
            return Err(cursor.error(
                "expected a key in double quotes; JSON allows no comments and no comma before `}`",
            ));
        }
        let name = cursor.quoted()?;
        if fields.contains_key(&name) {
            return Err(at.error(format!("the key {} is repeated; keep one", shown(&name))));
        }
        skip_space(cursor);
        if !cursor.eat(":") {
            return Err(cursor.error("expected `:` after the key"));
        }
        assign(&mut fields, name, at, value(cursor)?.into());
        Ok(())
    })?;
    Ok(fields)
}

fn sequence(
    cursor: &mut Cursor,
    open: &str,
    close: &str,
    mut item: impl FnMut(&mut Cursor) -> Result<()>,
) -> Result<()> {
    cursor.nested(1, |cursor| {
        let opening = cursor.at();
        cursor.eat(open);
        skip_space(cursor);
        if cursor.eat(close) {
            return Ok(());
        }
        while cursor.peek().is_some() {
            item(cursor)?;
            if cursor.eat(close) {
                return Ok(());
            }
            if !cursor.eat(",") && cursor.peek().is_some() {
                return Err(cursor.error(format!("expected `,` or `{close}`")));
            }
            skip_space(cursor);
        }
        Err(opening.error(format!("this `{open}` is never closed")))
    })
}
