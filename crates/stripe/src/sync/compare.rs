//! Whether two readings of an object differ.

use std::{borrow::Cow, cell::RefCell, iter::zip};

use bigdecimal::BigDecimal;
use paysluice_json::{Kind, Parser, Value, canonical::storable};

use crate::{Resource, details::TIERS};

#[doc(hidden)]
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
    /// Tiers count only if both were read with them.
    pub fn same_but_for_copies(self, left: &str, right: &str) -> bool {
        let is_own = |kind: &str| {
            let mut own = self.children().chain([self]);
            own.any(|list| list.0.objects.contains(&kind))
        };
        // An event's snapshot is frozen.
        let is_copy = |kind: &str| self != Self::EVENTS && !is_own(kind);
        let lacks_tiers = |json: &str| self.has_tiers() && !json.contains(r#""tiers":"#);
        let mut ignored = self.0.volatile.to_vec();
        if lacks_tiers(left) || lacks_tiers(right) {
            ignored.push(TIERS);
        }
        compare(left, right, &ignored, &is_copy)
    }
}

/// Tells, by the value of `object`, whether an object is only compared by its id.
type IsCopy<'a> = &'a dyn Fn(&str) -> bool;

type Member<'a> = (Cow<'a, str>, Value<'a>);

thread_local! {
    /// Setting up a parser's buffers would cost as much as using them.
    static PARSERS: RefCell<[Parser; 2]> = RefCell::default();
}

fn compare(left: &str, right: &str, volatile: &[&str], is_copy: IsCopy<'_>) -> bool {
    if left == right {
        return true;
    }
    PARSERS.with_borrow_mut(|[first, second]| {
        match (first.parse(left.as_bytes()), second.parse(right.as_bytes())) {
            (Ok(left), Ok(right)) => same(left, right, volatile, is_copy),
            _ => false,
        }
    })
}

fn same<'a>(left: Value<'a>, right: Value<'a>, volatile: &[&str], is_copy: IsCopy<'_>) -> bool {
    if left.json() == right.json() {
        return true;
    }
    let same_inside = |left, right, volatile: &[&str]| {
        same(left, right, volatile, is_copy) || are_copies_of_one(left, right, is_copy)
    };
    match (left.kind(), right.kind()) {
        (Kind::Object, Kind::Object) => {
            let (left, right) = (members(left, volatile), members(right, volatile));
            let same_member = |((key, left), (other_key, right)): (Member<'a>, Member<'a>)| {
                // The first comparison saves collecting the paths, for nearly every member.
                key == other_key
                    && (left.json() == right.json()
                        || same_inside(left, right, &paths_below(volatile, &key)))
            };
            left.len() == right.len() && zip(left, right).all(same_member)
        }
        (Kind::Array, Kind::Array) => {
            let (left, right) = (items(left), items(right));
            left.len() == right.len() && zip(left, right).all(|(a, b)| same_inside(a, b, volatile))
        }
        (Kind::String, Kind::String) => text(left) == text(right),
        (Kind::Number, Kind::Number) => {
            let number = |value: Value<'_>| value.json().parse::<BigDecimal>().ok();
            number(left).is_some_and(|left| Some(left) == number(right))
        }
        _ => false,
    }
}

/// The rest of each path that starts with the field `key`.
fn paths_below<'a>(paths: &[&'a str], key: &str) -> Vec<&'a str> {
    let below = |path: &&'a str| path.strip_prefix(key)?.strip_prefix('.');
    paths.iter().filter_map(below).collect()
}

fn are_copies_of_one<'a>(left: Value<'a>, right: Value<'a>, is_copy: IsCopy<'_>) -> bool {
    let original = |copy: Value<'a>| Some((text(copy.member("object")?), text(copy.member("id")?)));
    let named = original(left).filter(|(kind, _)| is_copy(kind));
    named.is_some() && named == original(right)
}

/// In the order of `jsonb`, so that what has been through it needs no sorting.
fn members<'a>(object: Value<'a>, volatile: &[&str]) -> Vec<Member<'a>> {
    let mut members = Vec::with_capacity(64);
    for (key, value) in object.entries().into_iter().flatten() {
        let key = text(key);
        if !volatile.contains(&&*key) {
            members.push((key, value));
        }
    }
    members
        .sort_by(|(one, _), (other, _)| one.len().cmp(&other.len()).then_with(|| one.cmp(other)));
    // As in `jsonb`, the last of two equal keys counts.
    members.dedup_by(|later, earlier| {
        let is_repeated = later.0 == earlier.0;
        if is_repeated {
            earlier.1 = later.1;
        }
        is_repeated
    });
    members
}

fn items(array: Value<'_>) -> Vec<Value<'_>> {
    array.items().into_iter().flatten().collect()
}

fn text(string: Value<'_>) -> Cow<'_, str> {
    let spelled = string.json();
    match spelled
        .strip_prefix('"')
        .and_then(|it| it.strip_suffix('"'))
    {
        Some(plain) if plain.bytes().all(|byte| byte != b'\\') => Cow::Borrowed(plain),
        _ => storable(string.text().unwrap_or(Cow::Borrowed(spelled))),
    }
}
