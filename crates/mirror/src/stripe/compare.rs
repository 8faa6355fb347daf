//! How stored rows differ from Stripe's. No I/O.

use std::collections::HashMap;

use jiff::Timestamp;
use paysluice_json::canonical::storable;
use paysluice_schema::{Batch, Value};
use paysluice_stripe::{Reread, Resource};

use super::tables::owner;
use crate::select::instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Missing,
    Extra,
    Changed,
    /// Changed from a status that is not final, as happens with no event.
    Settled,
}

/// One row that differs.
#[derive(Clone, Debug)]
pub(super) struct Difference {
    pub(super) resource: Resource,
    /// The id of the top-level object that it belongs to.
    pub(super) owner: String,
    pub(super) created: Option<Timestamp>,
    pub(super) kind: Kind,
}

#[derive(Clone, Copy)]
struct Row<'a>(&'a Batch, usize);

impl<'a> Row<'a> {
    fn all(batch: &'a Batch) -> impl Iterator<Item = Self> {
        (0..batch.len()).map(move |row| Self(batch, row))
    }

    fn get(self, column: &str) -> Value<'a> {
        let cell = (self.0.schema().position(column)).and_then(|at| self.0.row(self.1).nth(at));
        cell.unwrap_or(Value::Null)
    }

    fn text(self, column: &str) -> &'a str {
        match self.get(column) {
            Value::Text(text) => text,
            _ => "",
        }
    }
}

/// Compares the `fresh` rows of some top-level objects with all that is `stored` for them.
pub(super) fn compare(resource: Resource, stored: &[Batch], fresh: &Batch) -> Vec<Difference> {
    let key = |row: Row<'_>| {
        (
            row.text(owner(resource)).to_owned(),
            row.text("id").to_owned(),
        )
    };
    let mut stored: HashMap<_, _> = (stored.iter().flat_map(Row::all))
        .map(|row| (key(row), row))
        .collect();
    let mut found: Vec<_> = Row::all(fresh)
        .filter_map(|row| match stored.remove(&key(row)) {
            None => Some((row, Kind::Missing)),
            Some(old) if is_same(resource, old, row) => None,
            Some(old) if has_settled(resource, old, row) => Some((row, Kind::Settled)),
            Some(_) => Some((row, Kind::Changed)),
        })
        .collect();
    let present = stored
        .into_values()
        .filter(|row| row.get("deleted") != Value::Bool(true));
    found.extend(present.map(|row| (row, Kind::Extra)));
    let describe = |(row, kind): (Row<'_>, Kind)| Difference {
        resource,
        owner: row.text(owner(resource)).to_owned(),
        created: instant(row.get("created")),
        kind,
    };
    found.into_iter().map(describe).collect()
}

fn is_same(resource: Resource, old: Row<'_>, new: Row<'_>) -> bool {
    old.0
        .row(old.1)
        .zip(new.0.row(new.1))
        .all(|cells| match cells {
            (Value::Json(old), Value::Json(new)) => resource.same_but_for_copies(old, new),
            (Value::Text(old), Value::Text(new)) => old == new || old == storable(new),
            (old, new) => old == new,
        })
}

fn has_settled(resource: Resource, old: Row<'_>, new: Row<'_>) -> bool {
    let status = old.text("status");
    matches!(resource.reread(), Reread::Open { statuses, .. } if statuses.contains(&status))
        && status != new.text("status")
}
