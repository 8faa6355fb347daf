//! How stored rows differ from Stripe's. No I/O.

use std::collections::HashMap;

use jiff::Timestamp;
use paysluice_json::canonical::storable;
use paysluice_schema::{Batch, Value};
use paysluice_store::Archive;
use paysluice_stripe::{Object, Resource, sync::Reread};

use super::tables::{self, owner};
use crate::{
    Error,
    records::{as_stored, rewrite},
    select::instant,
};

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
        let cell = self
            .0
            .schema()
            .position(column)
            .and_then(|at| self.0.row(self.1).nth(at));
        cell.unwrap_or(Value::Null)
    }

    fn text(self, column: &str) -> &'a str {
        match self.get(column) {
            Value::Text(text) => text,
            _ => "",
        }
    }
}

/// Compares the `fresh` objects of some top-level objects with all that is `stored` for them.
pub(super) fn compare(
    archive: &Archive,
    resource: Resource,
    stored: &[Batch],
    fresh: Vec<Object>,
) -> Result<Vec<Difference>, Error> {
    let table = tables::table(resource);
    let fresh = &as_stored(archive, &table, &tables::rows(resource, fresh)?)?;
    let is_derived = Vec::from_iter(table.schema().names().map(|it| table.is_derived(it)));
    let is_same = |old: Row<'_>, new: Row<'_>| {
        let cells = || old.0.row(old.1).zip(new.0.row(new.1)).zip(&is_derived);
        let are_same = |derived: bool| {
            let mut some = cells().filter(|(_, is_derived)| **is_derived == derived);
            some.all(|((old, new), _)| is_same_cell(resource, old, new))
        };
        // A link that differs on every read has a column too, which need only fit its own row.
        are_same(false) && (are_same(true) || fits_its_content(archive, resource, old))
    };
    let key = |row: Row<'_>| {
        (
            row.text(owner(resource)).to_owned(),
            row.text("id").to_owned(),
        )
    };
    let mut stored: HashMap<_, _> = stored
        .iter()
        .flat_map(Row::all)
        .map(|row| (key(row), row))
        .collect();
    let mut found: Vec<_> = Row::all(fresh)
        .filter_map(|row| match stored.remove(&key(row)) {
            None => Some((row, Kind::Missing)),
            Some(old) if is_same(old, row) => None,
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
    Ok(found.into_iter().map(describe).collect())
}

fn is_same_cell(resource: Resource, old: Value<'_>, new: Value<'_>) -> bool {
    match (old, new) {
        (Value::Json(old), Value::Json(new)) => resource.same_but_for_copies(old, new),
        (Value::Text(old), Value::Text(new)) => old == new || old == storable(new),
        (old, new) => old == new,
    }
}

/// Whether a stored row's columns are those that its own `content` gives.
fn fits_its_content(archive: &Archive, resource: Resource, row: Row<'_>) -> bool {
    let stored = row.0.take(&[row.1]);
    let refilled = rewrite(&resource, &stored, |_, _| None);
    let refilled = refilled.and_then(|it| as_stored(archive, &tables::table(resource), &it));
    refilled.is_ok_and(|it| {
        stored
            .row(0)
            .zip(it.row(0))
            .all(|(old, new)| is_same_cell(resource, old, new))
    })
}

fn has_settled(resource: Resource, old: Row<'_>, new: Row<'_>) -> bool {
    let status = old.text("status");
    matches!(resource.reread(), Reread::Open { statuses, .. } if statuses.contains(&status))
        && status != new.text("status")
}
