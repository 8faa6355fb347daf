//! Compares rows that have no key and may repeat.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use paysluice_json::Parser;
use paysluice_schema::{Batch, Column, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};

use super::{CELL, POSITION, position::day_of};
use crate::{
    Differences, Error,
    canonical::{canonical, storable},
};

/// One table's rows in some cells, as PayPal has them now and as the database does.
pub(super) struct Comparison {
    pub(super) table: TableDef,
    /// PayPal's rows, by the start of their cell.
    fresh: BTreeMap<Timestamp, Batch>,
    /// What is left on each side once equal rows are paired off.
    pub(super) only_fresh: Vec<Unmatched>,
    only_stored: Vec<Unmatched>,
}

pub(super) struct Unmatched {
    pub(super) cell: Timestamp,
    /// Its place in its batch.
    pub(super) row: usize,
    id: Option<String>,
}

impl Comparison {
    /// Compares `fresh` with the stored rows that `cells` finds.
    pub(super) async fn new(
        archive: &Archive,
        (table, id_column): (TableDef, &str),
        cells: Filter,
        fresh: BTreeMap<Timestamp, Batch>,
    ) -> Result<Self, Error> {
        let stored = archive.select(Select::new(&table, cells)).await?;
        let [cell_at, id_at] = [CELL, id_column].map(|name| table.schema().position(name));
        let unmatched = |(batch, row): (&Batch, usize)| {
            let Value::Timestamp(cell) = batch.row(row).nth(cell_at?)? else {
                return None;
            };
            let id = match batch.row(row).nth(id_at?)? {
                Value::Text(id) => Some(id.to_owned()),
                _ => None,
            };
            Some(Unmatched { cell, row, id })
        };

        let mut parser = Parser::default();
        let mut waiting: HashMap<_, Vec<_>> = HashMap::new();
        for row in stored.iter().flat_map(rows) {
            (waiting.entry(spelled(&mut parser, row)).or_default()).push(row);
        }
        let mut is_stored = |row| {
            // A backfill has nothing to compare with, and need not spell its rows.
            !waiting.is_empty()
                && (waiting
                    .get_mut(&spelled(&mut parser, row))
                    .and_then(Vec::pop))
                .is_some()
        };
        let new = fresh.values().flat_map(rows).filter(|&row| !is_stored(row));
        Ok(Self {
            only_fresh: new.filter_map(unmatched).collect(),
            only_stored: (waiting.into_values().flatten().filter_map(unmatched)).collect(),
            table,
            fresh,
        })
    }

    /// How many rows PayPal has.
    pub(super) fn len(&self) -> usize {
        self.fresh.values().map(Batch::len).sum()
    }

    /// The differences of each day. Two rows with one id count as one that changed.
    pub(super) fn count(
        &self,
        is_excused: impl Fn(&str) -> bool,
    ) -> impl Iterator<Item = (Timestamp, Differences)> {
        let mut sides: HashMap<_, [u64; 2]> = HashMap::new();
        for (side, rows) in [&self.only_fresh, &self.only_stored]
            .into_iter()
            .enumerate()
        {
            for row in (rows.iter()).filter(|row| !row.id.as_deref().is_some_and(&is_excused)) {
                sides.entry((day_of(row.cell).start, &row.id)).or_default()[side] += 1;
            }
        }
        sides.into_iter().map(|((day, _), [fresh, stored])| {
            let differences = Differences {
                missing: fresh.saturating_sub(stored),
                extra: stored.saturating_sub(fresh),
                changed: fresh.min(stored),
            };
            (day, differences)
        })
    }

    /// Replaces the cells that differ, if any does.
    pub(super) fn into_change(mut self) -> Option<Change> {
        let unmatched = self.only_fresh.iter().chain(&self.only_stored);
        let cells: BTreeSet<_> = unmatched.map(|row| row.cell).collect();
        (!cells.is_empty()).then(|| Change::Replace {
            table: self.table,
            rows: (cells.iter().filter_map(|cell| self.fresh.remove(cell))).collect(),
            filter: Filter::all().one_of(
                CELL,
                Column::Timestamp(cells.into_iter().map(Some).collect()),
            ),
        })
    }
}

fn rows(batch: &Batch) -> impl Iterator<Item = (&Batch, usize)> {
    (0..batch.len()).map(move |row| (batch, row))
}

/// The row's values, spelled alike whichever database they have been through. One missing row
/// shifts the positions of the rest, so they are left out.
fn spelled(parser: &mut Parser, (batch, row): (&Batch, usize)) -> Vec<Option<String>> {
    let cells = batch.schema().names().zip(batch.row(row));
    let spell = |(_, value)| match value {
        Value::Null => None,
        Value::Text(text) => Some(storable(text)),
        Value::Json(json) => Some(canonical(parser, json)),
        Value::Timestamp(time) => Some(time.as_microsecond().to_string()),
        other => Some(format!("{other:?}")),
    };
    (cells.filter(|(name, _)| *name != POSITION).map(spell)).collect()
}
