//! Tells whether two cells are the same value, whichever database they have been through.
//!
//! Equal cells have the same *canonical* text. [`Equality`] is quicker than comparing those, since
//! it builds them only for the parts of JSON whose texts differ. Unlike them, it may notice a
//! difference in a value that a later one of the same key hides.

use std::{borrow::Cow, collections::BTreeMap, fmt::Write};

use paysluice_json::{
    self as json, Kind, Parser,
    canonical::{push_json, push_text, storable},
};
use paysluice_schema::Value;

pub(super) fn canonical(parser: &mut Parser, value: Value<'_>) -> String {
    let mut text = String::new();
    push_canonical(&mut text, parser, value);
    text
}

pub(super) fn push_canonical(out: &mut String, parser: &mut Parser, value: Value<'_>) {
    // Writing to a string cannot fail.
    match value {
        Value::Text(text) => push_text(out, text),
        Value::Json(json) => push_json(out, parser, json),
        // PostgreSQL keeps nothing finer than microseconds.
        Value::Timestamp(time) => _ = write!(out, "{};", time.as_microsecond()),
        other => _ = write!(out, "{other:?};"),
    }
}

#[derive(Default)]
pub(super) struct Equality {
    left: Parser,
    right: Parser,
    for_canonical: Parser,
}

impl Equality {
    pub(super) fn is_same(&mut self, a: Value<'_>, b: Value<'_>) -> bool {
        match (a, b) {
            _ if a == b => true,
            (Value::Null, _) | (_, Value::Null) => false,
            (Value::Json(a), Value::Json(b)) => self.is_same_json(a, b).unwrap_or(false),
            _ => is_same_canonically(a, b, &mut self.for_canonical),
        }
    }

    fn is_same_json(&mut self, a: &str, b: &str) -> Result<bool, json::Error> {
        let a = self.left.parse(a.as_bytes())?;
        let b = self.right.parse(b.as_bytes())?;
        is_same_part(a, b, &mut self.for_canonical)
    }
}

fn is_same_part(
    a: json::Value<'_>,
    b: json::Value<'_>,
    parser: &mut Parser,
) -> Result<bool, json::Error> {
    let (left, right): (Vec<_>, Vec<_>) = match (a.kind(), b.kind()) {
        _ if a.json() == b.json() => return Ok(true),
        (Kind::Array, Kind::Array) => (a.items()?.collect(), b.items()?.collect()),
        // Most rewrites keep the order of keys, which spares sorting them.
        (Kind::Object, Kind::Object) if keys(a)?.eq(keys(b)?) => {
            (values(a)?.collect(), values(b)?.collect())
        }
        (Kind::Object, Kind::Object) => {
            let (a, b) = (members(a)?, members(b)?);
            if !a.keys().eq(b.keys()) {
                return Ok(false);
            }
            (a.into_values().collect(), b.into_values().collect())
        }
        (left, right) if left != right => return Ok(false),
        _ => {
            let (a, b) = (Value::Json(a.json()), Value::Json(b.json()));
            return Ok(is_same_canonically(a, b, parser));
        }
    };
    if left.len() != right.len() {
        return Ok(false);
    }
    for (a, b) in left.into_iter().zip(right) {
        if !is_same_part(a, b, parser)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn keys(object: json::Value<'_>) -> Result<impl Iterator<Item = &str>, json::Error> {
    Ok(object.entries()?.map(|(key, _)| key.json()))
}

fn values(object: json::Value<'_>) -> Result<impl Iterator<Item = json::Value<'_>>, json::Error> {
    Ok(object.entries()?.map(|(_, value)| value))
}

/// As in `jsonb`, the last of two equal keys counts.
fn members(
    object: json::Value<'_>,
) -> Result<BTreeMap<Cow<'_, str>, json::Value<'_>>, json::Error> {
    let entries = object.entries()?;
    entries
        .map(|(key, value)| Ok((storable(key.text()?), value)))
        .collect()
}

fn is_same_canonically(a: Value<'_>, b: Value<'_>, parser: &mut Parser) -> bool {
    canonical(parser, a) == canonical(parser, b)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_is_the_same_exactly_if_its_canonical_text_is() {
        let texts = r#"100 1e2 100.0 "100" "é" "\u00e9" [1] [1.0] [1,2] [2,1] [[1]] [] {} null nul nil
            true false {"a":1,"b":[2]} {"b":[2.0],"\u0061":1} {"a":1,"b":[3]} {"a":1,"c":[2]}
            {"a":1} {"a":2,"a":1} {"a":{"a":1}}"#;
        let values: Vec<_> = texts.split_whitespace().map(Value::Json).collect();
        let (mut equality, mut parser) = (Equality::default(), Parser::default());
        for (row, &a) in values.iter().enumerate() {
            for (column, &b) in values.iter().enumerate() {
                let is_alike = is_same_canonically(a, b, &mut parser);
                assert_eq!(equality.is_same(a, b), is_alike, "{row} and {column}");
            }
        }
    }
}
