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
    select::{Row, instant},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DifferenceKind {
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
    pub(super) kind: DifferenceKind,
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
        let cells = || old.cells().zip(new.cells()).zip(&is_derived);
        let are_same = |derived: bool| {
            let mut some = cells().filter(|(_, is_derived)| **is_derived == derived);
            some.all(|((old, new), _)| is_same_cell(resource, old, new))
        };
        // A link that differs on every read has a column too, which need only fit its own row.
        are_same(false) && (are_same(true) || fits_its_content(archive, resource, old))
    };
    let text = |row: Row<'_>, column| row.text(column).unwrap_or_default().to_owned();
    let key = |row: Row<'_>| (text(row, owner(resource)), text(row, "id"));
    let mut stored: HashMap<_, _> = stored
        .iter()
        .flat_map(Row::all)
        .map(|row| (key(row), row))
        .collect();
    let mut found: Vec<_> = Row::all(fresh)
        .filter_map(|row| match stored.remove(&key(row)) {
            None => Some((row, DifferenceKind::Missing)),
            Some(old) if is_same(old, row) => None,
            Some(old) if has_settled(resource, old, row) => Some((row, DifferenceKind::Settled)),
            Some(_) => Some((row, DifferenceKind::Changed)),
        })
        .collect();
    let present = stored
        .into_values()
        .filter(|row| row.get("deleted") != Value::Bool(true));
    found.extend(present.map(|row| (row, DifferenceKind::Extra)));
    let describe = |(row, kind): (Row<'_>, DifferenceKind)| Difference {
        resource,
        owner: text(row, owner(resource)),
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
    let stored = row.batch.take(&[row.index]);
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
    let status = old.text("status").unwrap_or_default();
    matches!(resource.reread(), Reread::Open { statuses, .. } if statuses.contains(&status))
        && Some(status) != new.text("status")
}
