//! The report cut along a fixed grid, so that an archive can replace whole cells.

use std::{mem, ops::Range};

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;

use crate::{
    Chunks, Client, Error, Records, Transaction,
    error::{BadPage, Cause},
    place::{CLOSE, MARGIN, Placer},
    time::at,
    window::OVERLAP,
};

/// One hour of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell(i64);

impl Cell {
    const SECONDS: i64 = 3600;

    /// The cell in which a time lies.
    pub fn of(time: Timestamp) -> Self {
        Self::of_second(time.as_second())
    }

    /// The cell of a row with these times, if they are too close for it to matter which of them
    /// PayPal filters by.
    pub fn of_close_times(initiated: Timestamp, updated: Timestamp) -> Option<Self> {
        let gap = updated.as_second() - initiated.as_second();
        (gap.abs() <= CLOSE).then(|| Self::of(initiated))
    }

    /// Its first moment.
    pub fn start(self) -> Timestamp {
        at(self.0)
    }

    /// The first moment of the next cell.
    pub fn end(self) -> Timestamp {
        at(self.0 + Self::SECONDS)
    }

    fn of_second(second: i64) -> Self {
        Self(second - second.rem_euclid(Self::SECONDS))
    }
}

/// The next rows of a read, and the cells that are complete with them.
#[derive(Debug)]
#[non_exhaustive]
pub struct CellRows {
    /// It starts where the one before ended, and is empty while one crowded cell goes on. Only the
    /// ends of the whole read can lie inside a cell.
    pub covered: Range<Timestamp>,
    /// The rows in PayPal's order, each with its cell, which may lie past `covered`. A covered cell
    /// that no piece has named is empty.
    pub rows: Vec<(Cell, Transaction)>,
    /// The rows that are left out. Each comes no later than the first of its times.
    pub unreadable: Vec<Unreadable>,
}

/// A row of the report that is malformed, or has no time that places it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unreadable {
    /// Its `transaction_id`.
    pub id: Option<String>,
    /// Where in the read it lies: its cell, or the window that gave it.
    pub times: Range<Timestamp>,
    /// What is wrong with which row, without anything else that the row holds.
    pub problem: String,
}

/// A read by cells, oldest first. Dropping it cancels the read. It ends after its first error.
pub type Cells = BoxStream<'static, Result<CellRows, Error>>;

#[doc(hidden)]
impl Client {
    /// Reads a range, cut to whole seconds, so that a row has the same cell in every read that has it.
    ///
    /// The end is exclusive, and at most [`Report::readable_until`](crate::Report::readable_until).
    /// Adjacent reads neither overlap nor leave a gap, also inside a cell. It costs a request for each
    /// 31 days or page, and up to two more once in a client's life. A bad row does not end it.
    /// The `content` of [`Records::BalanceAffecting`] has only `transaction_info`.
    pub fn cells(&self, range: Range<Timestamp>, records: Records) -> Cells {
        let range = range.start.as_second()..range.end.as_second();
        let placer = Placer {
            client: self.clone(),
            records,
            range,
        };
        let sorter = Sorter {
            chunks: self.untrimmed(placer.span(), records),
            reached: placer.span().start,
            done_until: placer.range.start,
            placer,
            rows: Vec::new(),
            unplaced: Vec::new(),
            unreadable: Vec::new(),
        };
        let step = |mut sorter: Sorter| async move {
            Ok(sorter.next().await?.map(|cells| (cells, sorter)))
        };
        stream::try_unfold(sorter, step).fuse().boxed()
    }
}

struct Sorter {
    placer: Placer,
    chunks: Chunks,
    /// The start of the window that is being read.
    reached: i64,
    done_until: i64,
    /// The rows of the window that is being read.
    rows: Vec<(Cell, Transaction)>,
    /// Rows that may lie anywhere in the window that is being read.
    unplaced: Vec<Transaction>,
    unreadable: Vec<Unreadable>,
}

impl Sorter {
    async fn next(&mut self) -> Result<Option<CellRows>, Error> {
        let end = self.placer.range.end;
        while self.done_until < end {
            let chunk = self.chunks.try_next().await?;
            let chunk = chunk.ok_or(Error::new(Cause::Lost, None))?;
            for row in chunk.rows {
                self.sort(row).await?;
            }
            let reached = chunk.mark.map(|mark| mark.covered.end.as_second());
            let Some(reached) = reached.filter(|&reached| reached > self.reached) else {
                continue;
            };
            self.reached = reached;
            for row in mem::take(&mut self.unplaced) {
                self.leave_out(row, self.done_until..reached + OVERLAP + MARGIN);
            }
            let complete_until = match reached - MARGIN {
                second if second >= end => end,
                second => Cell::of_second(second).0,
            };
            let start = self.done_until;
            self.done_until = complete_until.max(start);
            return Ok(Some(CellRows {
                covered: at(start)..at(self.done_until),
                rows: mem::take(&mut self.rows),
                unreadable: mem::take(&mut self.unreadable),
            }));
        }
        Ok(None)
    }

    async fn sort(&mut self, row: Transaction) -> Result<(), Error> {
        let range = self.placer.range.clone();
        let outcome = |second| (Cell::of_second(second), range.contains(&second));
        match self.placer.second(&row, outcome).await? {
            None => self.unplaced.push(row),
            Some(second) if !range.contains(&second) => {}
            Some(second) if second < self.done_until => self.unplaced.push(row),
            Some(second) => {
                let cell = Cell::of_second(second);
                match row.flaw {
                    Some(_) => self.leave_out(row, cell.0..cell.end().as_second()),
                    None => self.rows.push((cell, row)),
                }
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, row: Transaction, seconds: Range<i64>) {
        let range = &self.placer.range;
        let why = row
            .flaw
            .as_ref()
            .map_or(BadPage::OutsideWindow, |it| it.why);
        self.unreadable.push(Unreadable {
            problem: format!("in {}, {why}", row.label()),
            times: at(seconds.start.max(range.start))..at(seconds.end.min(range.end)),
            id: row.id,
        });
    }
}
