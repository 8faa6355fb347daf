//! Whether two readings of an object differ.

use std::{borrow::Cow, collections::BTreeMap};

use bigdecimal::BigDecimal;
use paysluice_json::{Kind, Parser, Value};

use crate::Resource;

impl Resource {
    /// Whether two contents are the same JSON value, less the fields that differ on each read.
    ///
    /// The order of keys and the spelling of strings and numbers do not count, so a content that has
    /// been through `jsonb` still equals the original. What is not JSON equals only itself.
    pub fn same_content(self, left: &str, right: &str) -> bool {
        if left == right {
            return true;
        }
        let (mut first, mut second) = (Parser::default(), Parser::default());
        match (first.parse(left.as_bytes()), second.parse(right.as_bytes())) {
            (Ok(left), Ok(right)) => same(left, right, self.0.volatile),
            _ => false,
        }
    }
}

fn same(left: Value<'_>, right: Value<'_>, volatile: &[&str]) -> bool {
    if left.json() == right.json() {
        return true;
    }
    match (left.kind(), right.kind()) {
        (Kind::Object, Kind::Object) => {
            let (left, right) = (members(left, volatile), members(right, volatile));
            left.keys().eq(right.keys())
                && left.iter().zip(right.values()).all(|((key, left), right)| {
                    let inside = volatile
                        .iter()
                        .filter_map(|path| path.strip_prefix(&**key)?.strip_prefix('.'));
                    same(*left, *right, &inside.collect::<Vec<_>>())
                })
        }
        (Kind::Array, Kind::Array) => {
            let (left, right) = (items(left), items(right));
            left.len() == right.len() && left.iter().zip(right).all(|(a, b)| same(*a, b, volatile))
        }
        (Kind::String, Kind::String) => text(left) == text(right),
        (Kind::Number, Kind::Number) => {
            let number = |value: Value<'_>| value.json().parse::<BigDecimal>().ok();
            number(left).is_some_and(|left| Some(left) == number(right))
        }
        _ => false,
    }
}

fn members<'a>(object: Value<'a>, volatile: &[&str]) -> BTreeMap<Cow<'a, str>, Value<'a>> {
    let entries = object.entries().into_iter().flatten();
    let named = entries.map(|(key, value)| (text(key), value));
    named
        .filter(|(key, _)| !volatile.contains(&&**key))
        .collect()
}

fn items(array: Value<'_>) -> Vec<Value<'_>> {
    array.items().into_iter().flatten().collect()
}

/// Half of a surrogate pair is no text, so it counts as it is spelled.
fn text(string: Value<'_>) -> Cow<'_, str> {
    string.text().unwrap_or(Cow::Borrowed(string.json()))
}
