//! PayPal's two reads, of all records and of those that moved the balance, joined cell by cell.

use std::{collections::BTreeMap, ops::Range};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_paypal::{Cells, Client, Records, Transaction};

use crate::Error;

/// Rows in PayPal's order, by the start of their cell. Empty cells are left out.
pub(super) type ByCell = BTreeMap<Timestamp, Vec<Transaction>>;

/// Adjacent cells that both reads have finished.
pub(super) struct Stretch {
    pub(super) times: Range<Timestamp>,
    pub(super) all: ByCell,
    pub(super) balance_affecting: ByCell,
}

pub(super) struct Stretches {
    left: Range<Timestamp>,
    reads: [Read; 2],
}

struct Read {
    cells: Cells,
    reached: Timestamp,
    rows: ByCell,
}

impl Stretches {
    pub(super) fn new(client: &Client, times: Range<Timestamp>) -> Self {
        let read = |records| Read {
            cells: client.cells(times.clone(), records),
            reached: times.start,
            rows: ByCell::new(),
        };
        Self {
            reads: [Records::All, Records::BalanceAffecting].map(read),
            left: times,
        }
    }

    /// Only a read that is behind goes on, so the other holds at most one window.
    pub(super) async fn next(&mut self) -> Result<Option<Stretch>, Error> {
        if self.left.is_empty() {
            return Ok(None);
        }
        let (start, [all, moving]) = (self.left.start, &mut self.reads);
        tokio::try_join!(all.pass(start), moving.pass(start))?;
        self.left.start = all.reached.min(moving.reached);
        Ok(Some(Stretch {
            times: start..self.left.start,
            all: all.take_before(self.left.start),
            balance_affecting: moving.take_before(self.left.start),
        }))
    }
}

impl Read {
    async fn pass(&mut self, time: Timestamp) -> Result<(), Error> {
        while self.reached <= time {
            let cut_short = || Error::failed("the read of PayPal stopped before its end");
            let more = self.cells.try_next().await?.ok_or_else(cut_short)?;
            self.reached = more.covered.end;
            for (cell, row) in more.rows {
                self.rows.entry(cell.start()).or_default().push(row);
            }
        }
        Ok(())
    }

    fn take_before(&mut self, time: Timestamp) -> ByCell {
        let later = self.rows.split_off(&time);
        std::mem::replace(&mut self.rows, later)
    }
}
