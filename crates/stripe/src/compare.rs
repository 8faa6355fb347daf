//! Whether two readings of an object differ.

use std::{borrow::Cow, collections::BTreeMap};

use bigdecimal::BigDecimal;
use paysluice_json::{Kind, Parser, Value, canonical::storable};

use crate::{Resource, effects::member};

impl Resource {
    /// Whether two contents are the same JSON value, less the fields that differ on each read.
    ///
    /// The order of keys and the spelling of strings and numbers do not count, so a content that has
    /// been through `jsonb` still equals the original. What is not JSON equals only itself.
    pub fn same_content(self, left: &str, right: &str) -> bool {
        compare(left, right, self.0.volatile, &|_| false)
    }

    /// As [`Self::same_content`], but of an embedded copy of another object, such as a subscription
    /// item's price, only the id counts. A copy follows its original, and no event tells of that.
    pub fn same_but_for_copies(self, left: &str, right: &str) -> bool {
        let is_own = |kind: &str| {
            let mut own = self.children().chain([self]);
            own.any(|list| list.0.objects.contains(&kind))
        };
        // An event's snapshot is frozen.
        let is_copy = |kind: &str| self != Self::EVENTS && !is_own(kind);
        compare(left, right, self.0.volatile, &is_copy)
    }
}

/// Tells, by the value of `object`, whether an object is only compared by its id.
type IsCopy<'a> = &'a dyn Fn(&str) -> bool;

fn compare(left: &str, right: &str, volatile: &[&str], is_copy: IsCopy<'_>) -> bool {
    if left == right {
        return true;
    }
    let (mut first, mut second) = (Parser::default(), Parser::default());
    match (first.parse(left.as_bytes()), second.parse(right.as_bytes())) {
        (Ok(left), Ok(right)) => same(left, right, volatile, is_copy),
        _ => false,
    }
}

fn same(left: Value<'_>, right: Value<'_>, volatile: &[&str], is_copy: IsCopy<'_>) -> bool {
    if left.json() == right.json() {
        return true;
    }
    let same_inside = |left, right, volatile: &[&str]| {
        same(left, right, volatile, is_copy) || are_copies_of_one(left, right, is_copy)
    };
    match (left.kind(), right.kind()) {
        (Kind::Object, Kind::Object) => {
            let (left, right) = (members(left, volatile), members(right, volatile));
            left.keys().eq(right.keys())
                && left.iter().zip(right.values()).all(|((key, left), right)| {
                    let inside = volatile
                        .iter()
                        .filter_map(|path| path.strip_prefix(&**key)?.strip_prefix('.'));
                    same_inside(*left, *right, &inside.collect::<Vec<_>>())
                })
        }
        (Kind::Array, Kind::Array) => {
            let (left, right) = (items(left), items(right));
            left.len() == right.len()
                && left
                    .iter()
                    .zip(right)
                    .all(|(a, b)| same_inside(*a, b, volatile))
        }
        (Kind::String, Kind::String) => text(left) == text(right),
        (Kind::Number, Kind::Number) => {
            let number = |value: Value<'_>| value.json().parse::<BigDecimal>().ok();
            number(left).is_some_and(|left| Some(left) == number(right))
        }
        _ => false,
    }
}

fn are_copies_of_one(left: Value<'_>, right: Value<'_>, is_copy: IsCopy<'_>) -> bool {
    let original = |copy| Some((text(member(copy, "object")?), text(member(copy, "id")?)));
    let named = original(left).filter(|(kind, _)| is_copy(kind));
    named.is_some() && named == original(right)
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

fn text(string: Value<'_>) -> Cow<'_, str> {
    storable(string.text().unwrap_or(Cow::Borrowed(string.json())))
}
