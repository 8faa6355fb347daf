//! Replaces some cells of one table in one transaction, a slice of their rows at a time.
//!
//! The slices are cut by the time at which a row began. That time is part of a row's identity, so a
//! row that has changed meets its stored self in the same slice.

use std::{ops::Range, sync::Arc};

use jiff::Timestamp;
use paysluice_schema::{Batch, Value};
use paysluice_store::{Change, Filter, TableDef};

use super::held_rows::Block;
use crate::{Error, books::rows::in_cells, select::between};

/// A slice has about this many rows, counting both the new ones and those that they replace.
const SLICE_ROWS: usize = 5_000;

pub(crate) struct CellReplacement {
    pub(super) table: TableDef,
    pub(super) time_column: &'static str,
    pub(super) cells: Vec<Timestamp>,
    /// All that the cells are to hold.
    pub(super) rows: Vec<Block>,
    /// When each of the rows began that the cells hold now.
    pub(super) stored_times: Vec<Timestamp>,
}

#[derive(Clone)]
enum Slice {
    All,
    /// An end that is `Timestamp::MIN` or `Timestamp::MAX` is open.
    Within(Range<Timestamp>),
    Undated,
}

impl CellReplacement {
    pub(crate) fn table_name(&self) -> &str {
        self.table.name()
    }

    pub(crate) fn row_count(&self) -> usize {
        self.times().count()
    }

    pub(crate) fn into_writes(self) -> Vec<Change> {
        let slices = self.slices();
        let whole = Arc::new(self);
        let write = |slice: Slice| {
            let source = Arc::clone(&whole);
            Change::ReplaceLazily {
                table: whole.table.clone(),
                filter: slice.narrow(in_cells(&whole.cells), whole.time_column),
                rows: Arc::new(move || source.rows_in(&slice).map_err(|error| error.to_string())),
            }
        };
        slices.into_iter().map(write).collect()
    }

    fn times(&self) -> impl Iterator<Item = &Option<Timestamp>> {
        self.rows.iter().flat_map(|it| it.times(self.time_column))
    }

    fn slices(&self) -> Vec<Slice> {
        let mut times = Vec::from_iter(self.times().flatten().chain(&self.stored_times).copied());
        if times.len() <= SLICE_ROWS {
            return vec![Slice::All];
        }
        times.sort_unstable();
        let mut ends = vec![Timestamp::MIN];
        ends.extend(times.into_iter().step_by(SLICE_ROWS).skip(1));
        ends.push(Timestamp::MAX);
        ends.dedup();
        let dated = ends
            .array_windows()
            .map(|&[start, end]| Slice::Within(start..end));
        dated.chain([Slice::Undated]).collect()
    }

    fn rows_in(&self, slice: &Slice) -> Result<Vec<Batch>, Error> {
        let mut batches = Vec::new();
        for block in &self.rows {
            let times = block.times(self.time_column);
            let inside = Vec::from_iter((0..times.len()).filter(|&row| slice.contains(times[row])));
            if inside.len() == times.len() {
                batches.push(block.batch()?);
            } else if !inside.is_empty() {
                batches.push(block.batch()?.take(&inside));
            }
        }
        Ok(batches)
    }
}

impl Slice {
    fn contains(&self, time: Option<Timestamp>) -> bool {
        match self {
            Self::All => true,
            Self::Within(times) => time.is_some_and(|time| times.contains(&time)),
            Self::Undated => time.is_none(),
        }
    }

    fn narrow(&self, rows: Filter, column: &str) -> Filter {
        match self {
            Self::All => rows,
            Self::Within(Range { start, end }) => {
                let since = Some(*start).filter(|&it| it != Timestamp::MIN);
                let until = Some(*end).filter(|&it| it != Timestamp::MAX);
                between(rows, column, since, until)
            }
            Self::Undated => rows.is(column, Value::Null),
        }
    }
}
