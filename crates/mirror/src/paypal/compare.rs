//! Compares rows that have no key and may repeat.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
};

use jiff::Timestamp;
use paysluice_json::{
    Parser,
    canonical::{push_json, push_text},
};
use paysluice_schema::{Batch, Value};
use paysluice_store::TableDef;

use super::{CELL, POSITION, clock::day_of, doubts::Digests};
use crate::{Differences, select::instant};

/// Book-keeping that is no difference: one missing row shifts the positions of the rest, and
/// changes their ending balances.
const UNCOMPARED: [&str; 2] = [POSITION, "_ending_balance"];

/// One table's rows in some cells, as PayPal has them now and as the database does.
pub(super) struct Comparison {
    pub(super) table: TableDef,
    id_column: &'static str,
    /// PayPal's rows, by the start of their cell.
    fresh: BTreeMap<Timestamp, Batch>,
    stored: Vec<Batch>,
    /// What is left on each side once equal rows are paired off.
    pub(super) only_fresh: Vec<Unmatched>,
    pub(super) only_stored: Vec<Unmatched>,
    /// The cells whose rows or book-keeping differ.
    outdated: BTreeSet<Timestamp>,
    /// Of all stored cells, and of PayPal's recent ones.
    pub(super) stored_digests: Digests,
    pub(super) fresh_digests: Digests,
}

#[derive(Clone)]
pub(super) struct Unmatched {
    pub(super) cell: Timestamp,
    pub(super) id: Option<String>,
    /// Its place in its cell, or among all the stored rows.
    pub(super) index: usize,
    /// The same whenever this table has a row with this id in this cell, unmatched on this side.
    pub(super) fingerprint: u64,
}

/// A batch, and a place in it.
type Row<'a> = (&'a Batch, usize);

impl Comparison {
    pub(super) fn new(
        table: TableDef,
        id_column: &'static str,
        stored: Vec<Batch>,
        fresh: BTreeMap<Timestamp, Batch>,
        recent_from: Timestamp,
    ) -> Self {
        let cell_of = |row| instant(value(row, CELL)).unwrap_or_default();
        let unmatched = |row, index, is_stored: bool| {
            let (cell, id) = (cell_of(row), text(row, id_column));
            Unmatched {
                fingerprint: hash((table.name(), cell.as_second(), id, is_stored)),
                id: id.map(str::to_owned),
                cell,
                index,
            }
        };

        let mut parser = Parser::default();
        let is_derived = Vec::from_iter(table.schema().names().map(|it| table.is_derived(it)));
        let (mut stored_digests, mut fresh_digests) = (Digests::new(), Digests::new());
        let (mut stored_in_full, mut fresh_in_full) = (Digests::new(), Digests::new());
        let mut waiting: HashMap<_, Vec<_>> = HashMap::new();
        for (index, row) in stored.iter().flat_map(rows).enumerate() {
            let (values, digest) = spelled(&mut parser, row, &is_derived);
            add_to(&mut stored_digests, cell_of(row), digest);
            add_to(&mut stored_in_full, cell_of(row), in_full(digest, row));
            waiting.entry(values).or_default().push((index, row));
        }
        let mut only_fresh = Vec::new();
        for (&cell, batch) in &fresh {
            let is_recent = cell >= recent_from;
            for (index, row) in rows(batch).enumerate() {
                // A backfill has nothing to compare with, and need not spell its old rows.
                if is_recent || !waiting.is_empty() {
                    let (values, digest) = spelled(&mut parser, row, &is_derived);
                    if is_recent {
                        add_to(&mut fresh_digests, cell, digest);
                    }
                    add_to(&mut fresh_in_full, cell, in_full(digest, row));
                    if waiting.get_mut(&values).and_then(Vec::pop).is_some() {
                        continue;
                    }
                }
                only_fresh.push(unmatched(row, index, false));
            }
        }
        let left = waiting.into_values().flatten();
        let only_stored = left.map(|(index, row)| unmatched(row, index, true));
        let is_outdated = |cell: &Timestamp| {
            stored_in_full.get(&cell.as_second()) != fresh_in_full.get(&cell.as_second())
        };
        Self {
            only_fresh,
            only_stored: only_stored.collect(),
            outdated: fresh.keys().copied().filter(is_outdated).collect(),
            stored_digests,
            fresh_digests,
            table,
            id_column,
            fresh,
            stored,
        }
    }

    /// How many rows PayPal has.
    pub(super) fn len(&self) -> usize {
        self.fresh.values().map(Batch::len).sum()
    }

    /// The ids of PayPal's rows.
    pub(super) fn ids(&self) -> impl Iterator<Item = &str> {
        let all = self.fresh.values().flat_map(rows);
        all.filter_map(|row| text(row, self.id_column))
    }

    /// The stored rows that PayPal lacks, and has no new rows of the same id in place of.
    pub(super) fn vanished(&self) -> Vec<Unmatched> {
        let mut surplus: HashMap<_, i64> = HashMap::new();
        for row in &self.only_stored {
            *surplus.entry(&row.id).or_default() += 1;
        }
        for row in &self.only_fresh {
            surplus.entry(&row.id).and_modify(|count| *count -= 1);
        }
        let has_vanished = |row: &&Unmatched| surplus.get(&row.id) > Some(&0);
        self.only_stored
            .iter()
            .filter(has_vanished)
            .cloned()
            .collect()
    }

    /// The differences of each day. Two rows with one id count as one that changed.
    pub(super) fn count(
        &self,
        counts: impl Fn(&Unmatched) -> bool,
    ) -> impl Iterator<Item = (Timestamp, Differences)> {
        let mut sides: HashMap<_, [u64; 2]> = HashMap::new();
        for (side, rows) in [(0, &self.only_fresh), (1, &self.only_stored)] {
            for row in rows.iter().filter(|row| counts(row)) {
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

    /// The cells that differ, if any does, and their rows. The stored rows `kept` stay beside PayPal's.
    pub(super) fn into_cells(mut self, kept: &[Unmatched]) -> Option<(Vec<Timestamp>, Vec<Batch>)> {
        let is_kept: BTreeSet<_> = kept.iter().map(|row| row.index).collect();
        let mut cells = self.outdated;
        // The positions in an answer that lacks a row are not worth a write.
        for row in kept {
            cells.remove(&row.cell);
        }
        let dropped = self
            .only_stored
            .iter()
            .filter(|row| !is_kept.contains(&row.index));
        cells.extend(dropped.chain(&self.only_fresh).map(|row| row.cell));
        if cells.is_empty() {
            return None;
        }
        let fresh = cells.iter().filter_map(|cell| self.fresh.remove(cell));
        let mut batches: Vec<_> = fresh.collect();
        for (index, row @ (batch, place)) in self.stored.iter().flat_map(rows).enumerate() {
            let is_replaced = || instant(value(row, CELL)).is_some_and(|it| cells.contains(&it));
            if is_kept.contains(&index) && is_replaced() {
                batches.push(batch.take(&[place]));
            }
        }
        Some((cells.into_iter().collect(), batches))
    }
}

/// Another build may hash otherwise, which only makes `verify` excuse less until the next sync, and
/// keeps vanished rows for one more.
fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

pub(super) fn add_to(digests: &mut Digests, cell: Timestamp, hash: u64) {
    let digest = digests.entry(cell.as_second()).or_default();
    *digest = digest.wrapping_add(hash);
}

/// A row's digest, with its book-keeping.
fn in_full(digest: u64, row: Row<'_>) -> u64 {
    let [position, balance] = UNCOMPARED.map(|name| value(row, name));
    hash((digest, format!("{position:?} {balance:?}")))
}

fn rows(batch: &Batch) -> impl Iterator<Item = Row<'_>> {
    (0..batch.len()).map(move |row| (batch, row))
}

fn value<'a>((batch, row): Row<'a>, column: &str) -> Value<'a> {
    let position = batch.schema().position(column);
    let value = position.and_then(|position| batch.row(row).nth(position));
    value.unwrap_or(Value::Null)
}

fn text<'a>(row: Row<'a>, column: &str) -> Option<&'a str> {
    match value(row, column) {
        Value::Text(text) => Some(text),
        _ => None,
    }
}

/// The row's values, spelled alike whichever database they have been through, and their digest.
/// That leaves out the columns which are taken from `content`, so that a new one does not change it.
fn spelled(parser: &mut Parser, (batch, row): Row<'_>, is_derived: &[bool]) -> (String, u64) {
    let (mut own, mut derived) = (String::new(), String::new());
    for ((name, value), &is_derived) in batch.schema().names().zip(batch.row(row)).zip(is_derived) {
        let spelling = if is_derived { &mut derived } else { &mut own };
        match value {
            _ if UNCOMPARED.contains(&name) => {}
            Value::Null => spelling.push('-'),
            Value::Text(text) => push_text(spelling, text),
            Value::Json(json) => push_json(spelling, parser, json),
            Value::Timestamp(time) => push_text(spelling, &time.as_microsecond().to_string()),
            other => push_text(spelling, &format!("{other:?}")),
        }
    }
    let digest = hash(&own);
    (own + &derived, digest)
}
