//! Pairs stored rows with fresh ones, so that only what differs is written. No I/O.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use paysluice_json::Parser;
use paysluice_schema::{Batch, Value};

use super::equality::{canonical, push_canonical};

/// How many stored rows are weighed for one fresh row. It bounds the work where thousands of rows
/// have the same identity.
const CANDIDATES: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) batch: &'a Batch,
    pub(super) at: usize,
    /// Whether a stored cell does not have its column's type. That cell reads as null.
    pub(super) is_damaged: bool,
}

impl<'a> Row<'a> {
    pub(super) fn new(batch: &'a Batch, at: usize) -> Self {
        Self {
            batch,
            at,
            is_damaged: false,
        }
    }

    pub(super) fn all(batches: &'a [Batch]) -> Vec<Self> {
        let rows_of = |batch: &'a Batch| (0..batch.len()).map(move |at| Self::new(batch, at));
        batches.iter().flat_map(rows_of).collect()
    }

    pub(super) fn get(self, column: usize) -> Value<'a> {
        let column = self.batch.columns().get(column);
        column.map_or(Value::Null, |column| column.get(self.at))
    }
}

/// What is left once equal rows are paired off, as positions among the stored and the fresh rows.
/// Each list is in order.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Differences {
    /// Pairs of a fresh row and the stored one that it takes the place of.
    pub(super) changed: Vec<(usize, usize)>,
    pub(super) only_fresh: Vec<usize>,
    pub(super) only_stored: Vec<usize>,
}

impl Differences {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Compares the rows of one table as values, whichever database they have been through.
pub(super) struct Pairing {
    /// The positions of the columns that say which row a row is. With none, no row is `changed`.
    identity: Vec<usize>,
    parser: Parser,
}

/// The positions of the rows that have one identity.
#[derive(Default)]
struct Group {
    stored: Vec<usize>,
    fresh: Vec<usize>,
}

/// The canonical text of each cell.
type CanonicalRow = Vec<String>;

impl Pairing {
    pub(super) fn new(identity: Vec<usize>) -> Self {
        Self {
            identity,
            parser: Parser::default(),
        }
    }

    /// Keeps only the last row of each identity.
    pub(super) fn keep_last(&mut self, rows: &mut Vec<Row<'_>>) {
        let mut seen = HashSet::new();
        rows.reverse();
        rows.retain(|row| seen.insert(self.identity_of(*row)));
        rows.reverse();
    }

    pub(super) fn compare(&mut self, stored: &[Row<'_>], fresh: &[Row<'_>]) -> Differences {
        let mut differences = Differences::default();
        if stored.is_empty() {
            differences.only_fresh.extend(0..fresh.len());
            return differences;
        }
        let mut groups: HashMap<String, Group> = HashMap::new();
        for (at, row) in stored.iter().enumerate() {
            let group = groups.entry(self.identity_of(*row)).or_default();
            group.stored.push(at);
        }
        for (at, row) in fresh.iter().enumerate() {
            let group = groups.entry(self.identity_of(*row)).or_default();
            group.fresh.push(at);
        }
        for group in groups.into_values() {
            match (&group.stored[..], &group.fresh[..]) {
                ([], only_fresh) => differences.only_fresh.extend(only_fresh),
                (only_stored, []) => differences.only_stored.extend(only_stored),
                (&[old], &[new]) if is_identical(stored[old], fresh[new]) => {}
                _ => {
                    let old = self.canonical_rows(stored, &group.stored);
                    let new = self.canonical_rows(fresh, &group.fresh);
                    self.pair(old, new, &mut differences);
                }
            }
        }
        differences.changed.sort_unstable();
        differences.only_fresh.sort_unstable();
        differences.only_stored.sort_unstable();
        differences
    }

    /// Pairs off equal rows, and then gives each fresh row the stored one that is most like it.
    fn pair(
        &self,
        stored: Vec<(usize, CanonicalRow)>,
        mut fresh: Vec<(usize, CanonicalRow)>,
        differences: &mut Differences,
    ) {
        let mut waiting: HashMap<&CanonicalRow, Vec<usize>> = HashMap::new();
        for (at, text) in stored.iter().rev() {
            waiting.entry(text).or_default().push(*at);
        }
        fresh.retain(|(_, text)| waiting.get_mut(text).and_then(Vec::pop).is_none());
        let mut left_over = Vec::new();
        for (text, positions) in waiting {
            left_over.extend(positions.into_iter().map(|at| (at, text)));
        }
        left_over.sort_unstable();

        for (new, text) in fresh {
            let likeness =
                |old: &CanonicalRow| old.iter().zip(&text).filter(|(a, b)| a == b).count();
            let candidates = left_over.iter().take(CANDIDATES).enumerate();
            match candidates.min_by_key(|(_, (_, old))| Reverse(likeness(old))) {
                Some((best, _)) if !self.identity.is_empty() => {
                    differences.changed.push((new, left_over.remove(best).0));
                }
                _ => differences.only_fresh.push(new),
            }
        }
        let only_stored = left_over.iter().map(|(at, _)| at);
        differences.only_stored.extend(only_stored);
    }

    fn identity_of(&mut self, row: Row<'_>) -> String {
        let mut text = String::new();
        for &column in &self.identity {
            push_canonical(&mut text, &mut self.parser, row.get(column));
        }
        text
    }

    fn canonical_rows(
        &mut self,
        rows: &[Row<'_>],
        positions: &[usize],
    ) -> Vec<(usize, CanonicalRow)> {
        let canonical = positions
            .iter()
            .map(|&at| (at, self.canonical_row(rows[at])));
        canonical.collect()
    }

    fn canonical_row(&mut self, row: Row<'_>) -> CanonicalRow {
        let cells = row
            .batch
            .row(row.at)
            .map(|value| canonical(&mut self.parser, value));
        // An extra cell keeps a damaged row from being equal to any sound one.
        cells.chain(row.is_damaged.then(String::new)).collect()
    }
}

/// Most rows have not changed by a byte, and this spares parsing their JSON.
fn is_identical(a: Row<'_>, b: Row<'_>) -> bool {
    a.is_damaged == b.is_damaged && a.batch.row(a.at).eq(b.batch.row(b.at))
}
