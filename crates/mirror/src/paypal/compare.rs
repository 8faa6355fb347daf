//! Compares rows that have no key and may repeat.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use jiff::Timestamp;
use paysluice_json::Parser;
use paysluice_schema::{Batch, Column, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};

use super::{
    CELL, POSITION,
    position::{Digests, day_of},
};
use crate::{
    Differences, Error,
    canonical::{push_json, push_text},
    select::instant,
};

/// One table's rows in some cells, as PayPal has them now and as the database does.
pub(super) struct Comparison {
    pub(super) table: TableDef,
    /// PayPal's rows, by the start of their cell.
    fresh: BTreeMap<Timestamp, Batch>,
    /// What is left on each side once equal rows are paired off.
    pub(super) only_fresh: Vec<Unmatched>,
    only_stored: Vec<Unmatched>,
    /// Of all stored cells, and of PayPal's recent ones.
    pub(super) stored_digests: Digests,
    pub(super) fresh_digests: Digests,
}

pub(super) struct Unmatched {
    pub(super) cell: Timestamp,
    /// Its place in its batch.
    pub(super) row: usize,
    pub(super) id: Option<String>,
}

impl Comparison {
    /// Compares `fresh` with the stored rows that `cells` finds.
    pub(super) async fn new(
        archive: &Archive,
        (table, id_column): (TableDef, &str),
        cells: Filter,
        fresh: BTreeMap<Timestamp, Batch>,
        recent_from: Timestamp,
    ) -> Result<Self, Error> {
        let stored = archive.select(Select::new(&table, cells)).await?;
        let [cell_at, id_at] = [CELL, id_column].map(|name| table.schema().position(name));
        let cell_of = |(batch, row): (&Batch, usize)| instant(batch.row(row).nth(cell_at?)?);
        let unmatched = |(batch, row): (&Batch, usize)| {
            let cell = cell_of((batch, row))?;
            let id = match batch.row(row).nth(id_at?)? {
                Value::Text(id) => Some(id.to_owned()),
                _ => None,
            };
            Some(Unmatched { cell, row, id })
        };

        let mut parser = Parser::default();
        let (mut stored_digests, mut fresh_digests) = (Digests::new(), Digests::new());
        let mut waiting: HashMap<_, Vec<_>> = HashMap::new();
        for row in stored.iter().flat_map(rows) {
            let values = spelled(&mut parser, row);
            add_to(
                &mut stored_digests,
                cell_of(row).unwrap_or_default(),
                &values,
            );
            waiting.entry(values).or_default().push(row);
        }
        let mut only_fresh = Vec::new();
        for (&cell, batch) in &fresh {
            let is_recent = cell >= recent_from;
            for row in rows(batch) {
                // A backfill has nothing to compare with, and need not spell its old rows.
                if is_recent || !waiting.is_empty() {
                    let values = spelled(&mut parser, row);
                    if is_recent {
                        add_to(&mut fresh_digests, cell, &values);
                    }
                    if waiting.get_mut(&values).and_then(Vec::pop).is_some() {
                        continue;
                    }
                }
                only_fresh.extend(unmatched(row));
            }
        }
        Ok(Self {
            only_fresh,
            stored_digests,
            fresh_digests,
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
        is_excused: impl Fn(&Unmatched) -> bool,
    ) -> impl Iterator<Item = (Timestamp, Differences)> {
        let mut sides: HashMap<_, [u64; 2]> = HashMap::new();
        for (side, rows) in [&self.only_fresh, &self.only_stored]
            .into_iter()
            .enumerate()
        {
            for row in (rows.iter()).filter(|row| !is_excused(row)) {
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

/// Another build may hash otherwise, which only makes `verify` excuse less until the next sync.
fn add_to(digests: &mut Digests, cell: Timestamp, row: &str) {
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(row);
    let digest = digests.entry(cell.as_second()).or_default();
    *digest = digest.wrapping_add(hash);
}

fn rows(batch: &Batch) -> impl Iterator<Item = (&Batch, usize)> {
    (0..batch.len()).map(move |row| (batch, row))
}

/// The row's values, spelled alike whichever database they have been through. One missing row
/// shifts the positions of the rest, so they are left out.
fn spelled(parser: &mut Parser, (batch, row): (&Batch, usize)) -> String {
    let mut spelling = String::new();
    for (name, value) in batch.schema().names().zip(batch.row(row)) {
        match value {
            _ if name == POSITION => {}
            Value::Null => spelling.push('-'),
            Value::Text(text) => push_text(&mut spelling, text),
            Value::Json(json) => push_json(&mut spelling, parser, json),
            Value::Timestamp(time) => push_text(&mut spelling, &time.as_microsecond().to_string()),
            other => push_text(&mut spelling, &format!("{other:?}")),
        }
    }
    spelling
}
