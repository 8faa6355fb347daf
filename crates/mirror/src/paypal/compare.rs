//! Compares rows that have no key and may repeat.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, RandomState},
    pin::pin,
};

use futures_util::{Stream, StreamExt, TryStreamExt};
use jiff::Timestamp;
use paysluice_json::{
    Parser,
    canonical::{push_json, push_text},
};
use paysluice_schema::{Batch, Value};
use paysluice_store::TableDef;

use super::{
    CELL, POSITION, clock::day_of, doubts::Digests, held_rows::HeldRows,
    replacement::CellReplacement, stretch::ByCell,
};
use crate::{
    Differences, Error,
    select::{Row, instant},
};

/// Book-keeping that is no difference: one missing row shifts the positions of the rest, and
/// changes their ending balances.
const UNCOMPARED: [&str; 2] = [POSITION, "_ending_balance"];

/// The report's table, or the ledger.
pub(super) struct ComparedTable {
    pub(super) definition: TableDef,
    pub(super) id_column: &'static str,
    /// The column of the time at which a row began.
    pub(super) time_column: &'static str,
}

/// One table's rows in some cells, as PayPal has them now and as the database does.
pub(super) struct Comparison {
    table: ComparedTable,
    fresh: ByCell<HeldRows>,
    /// When each stored row began.
    stored_times: Vec<Timestamp>,
    /// What is left on each side once equal rows are paired off.
    pub(super) only_fresh: Vec<Unmatched>,
    pub(super) only_stored: Vec<Unmatched>,
    /// The rows behind `only_stored`, in its order.
    only_stored_rows: HeldRows,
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
    /// Its place in its cell, or among the stored rows that are unmatched.
    pub(super) index: usize,
    /// The same whenever this table has a row with this id in this cell, unmatched on this side.
    pub(super) fingerprint: u64,
}

impl ComparedTable {
    fn unmatched(&self, row: Row<'_>, index: usize, is_stored: bool) -> Unmatched {
        let (cell, id) = (cell_of(row), row.text(self.id_column));
        Unmatched {
            fingerprint: hash((self.definition.name(), cell.as_second(), id, is_stored)),
            id: id.map(str::to_owned),
            cell,
            index,
        }
    }
}

impl Comparison {
    /// The stored rows are paired off as they arrive, so that only the unmatched ones are held.
    pub(super) async fn new(
        table: ComparedTable,
        stored: impl Stream<Item = Result<Batch, Error>>,
        fresh: ByCell<HeldRows>,
        recent_from: Timestamp,
    ) -> Result<Self, Error> {
        let mut stored = pin!(stored.peekable());
        let has_stored_rows = stored.as_mut().peek().await.is_some();
        let mut hasher = RowHasher::new(&table.definition);

        let (mut fresh_digests, mut fresh_in_full) = (Digests::new(), Digests::new());
        let mut waiting: HashMap<RowHash, Vec<Unmatched>> = HashMap::new();
        let mut only_fresh = Vec::new();
        for (&cell, rows) in &fresh {
            let is_recent = cell >= recent_from;
            rows.for_each(|index, row| {
                let unmatched = table.unmatched(row, index, false);
                // A backfill has nothing to compare with, and need not hash its old rows.
                if !is_recent && !has_stored_rows {
                    only_fresh.push(unmatched);
                    return;
                }
                let hash = hasher.hash(row);
                if is_recent {
                    add_to(&mut fresh_digests, cell, hash.digest);
                }
                add_to(&mut fresh_in_full, cell, in_full(hash.digest, row));
                let twins = waiting.entry(hash).or_insert_with(|| Vec::with_capacity(1));
                twins.push(unmatched);
            })?;
        }

        let (mut stored_digests, mut stored_in_full) = (Digests::new(), Digests::new());
        let (mut only_stored, mut only_stored_rows) = (Vec::new(), HeldRows::default());
        let mut stored_times = Vec::new();
        while let Some(batch) = stored.try_next().await? {
            let mut unmatched_places = Vec::new();
            for (place, row) in Row::all(&batch).enumerate() {
                let hash = hasher.hash(row);
                add_to(&mut stored_digests, cell_of(row), hash.digest);
                add_to(&mut stored_in_full, cell_of(row), in_full(hash.digest, row));
                stored_times.extend(instant(row.get(table.time_column)));
                if waiting.get_mut(&hash).and_then(Vec::pop).is_none() {
                    only_stored.push(table.unmatched(row, only_stored.len(), true));
                    unmatched_places.push(place);
                }
            }
            if !unmatched_places.is_empty() {
                only_stored_rows.push(&batch.take(&unmatched_places))?;
            }
        }
        only_fresh.extend(waiting.into_values().flatten());

        let is_outdated = |cell: &Timestamp| {
            stored_in_full.get(&cell.as_second()) != fresh_in_full.get(&cell.as_second())
        };
        Ok(Self {
            only_fresh,
            only_stored,
            only_stored_rows,
            outdated: fresh.keys().copied().filter(is_outdated).collect(),
            stored_digests,
            fresh_digests,
            table,
            fresh,
            stored_times,
        })
    }

    pub(super) fn table_name(&self) -> &str {
        self.table.definition.name()
    }

    /// How many rows PayPal has.
    pub(super) fn len(&self) -> usize {
        self.fresh.values().map(HeldRows::len).sum()
    }

    /// The ids of PayPal's rows.
    pub(super) fn ids(&self) -> Result<HashSet<String>, Error> {
        let mut ids = HashSet::new();
        for rows in self.fresh.values() {
            rows.for_each(|_, row| ids.extend(row.text(self.table.id_column).map(str::to_owned)))?;
        }
        Ok(ids)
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

    /// What replaces the cells that differ, if any does. The stored rows `kept` stay beside PayPal's.
    pub(super) fn into_replacement(
        mut self,
        kept: &[Unmatched],
    ) -> Result<Option<CellReplacement>, Error> {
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
            return Ok(None);
        }

        let mut staying = HeldRows::default();
        let mut indexes = 0..;
        for block in self.only_stored_rows.into_blocks() {
            let mut places = Vec::new();
            for (place, (cell, index)) in block.times(CELL).iter().zip(&mut indexes).enumerate() {
                if is_kept.contains(&index) && cell.is_some_and(|it| cells.contains(&it)) {
                    places.push(place);
                }
            }
            if !places.is_empty() {
                staying.push(&block.batch()?.take(&places))?;
            }
        }
        let fresh = cells.iter().filter_map(|cell| self.fresh.remove(cell));
        Ok(Some(CellReplacement {
            rows: fresh
                .chain([staying])
                .flat_map(HeldRows::into_blocks)
                .collect(),
            stored_times: self.stored_times,
            cells: cells.into_iter().collect(),
            time_column: self.table.time_column,
            table: self.table.definition,
        }))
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
    let [position, balance] = UNCOMPARED.map(|name| row.get(name));
    hash((digest, format!("{position:?} {balance:?}")))
}

fn cell_of(row: Row<'_>) -> Timestamp {
    instant(row.get(CELL)).unwrap_or_default()
}

/// Equal for two rows if they have the same values, whichever database they have been through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RowHash {
    /// It is stored, so it leaves out the columns that are taken from `content`. A new such column
    /// then does not change it.
    digest: u64,
    /// Of all columns, under a key that no payer can know.
    keyed: u64,
}

struct RowHasher {
    is_derived: Vec<bool>,
    key: RandomState,
    parser: Parser,
}

impl RowHasher {
    fn new(table: &TableDef) -> Self {
        Self {
            is_derived: table
                .schema()
                .names()
                .map(|it| table.is_derived(it))
                .collect(),
            key: RandomState::new(),
            parser: Parser::default(),
        }
    }

    fn hash(&mut self, row: Row<'_>) -> RowHash {
        let (mut own, mut derived) = (String::new(), String::new());
        let cells = row.batch.schema().names().zip(row.cells());
        for ((name, value), &is_derived) in cells.zip(&self.is_derived) {
            let spelling = if is_derived { &mut derived } else { &mut own };
            match value {
                _ if UNCOMPARED.contains(&name) => {}
                Value::Null => spelling.push('-'),
                Value::Text(text) => push_text(spelling, text),
                Value::Json(json) => push_json(spelling, &mut self.parser, json),
                Value::Timestamp(time) => push_text(spelling, &time.as_microsecond().to_string()),
                other => push_text(spelling, &format!("{other:?}")),
            }
        }
        RowHash {
            digest: hash(&own),
            keyed: self.key.hash_one((own, derived)),
        }
    }
}
