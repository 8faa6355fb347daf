//! PayPal's two reads, of all records and of those that moved the balance, joined cell by cell.

use std::{collections::BTreeMap, mem, ops::Range};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_paypal::{
    Client, Records, Transaction,
    sync::{Cells, Unreadable},
};

use super::TRANSACTIONS;
use crate::{Coverage, Error, Progress, progress::TaskHandle};

/// Rows in PayPal's order, by the start of their cell. Empty cells are left out.
pub(super) type ByCell = BTreeMap<Timestamp, Vec<Transaction>>;

/// Adjacent cells that both reads have finished.
pub(super) struct Stretch {
    pub(super) times: Range<Timestamp>,
    pub(super) all: ByCell,
    pub(super) balance_affecting: ByCell,
    /// What either read has left out since the stretch before.
    pub(super) unreadable: Vec<Unreadable>,
}

/// The stretches of some times. The newest range comes first, so that an old one which PayPal fails
/// to serve holds up no new row; each range is read from its start.
pub(super) struct Stretches {
    client: Client,
    waiting: Vec<Range<Timestamp>>,
    current: Option<BothReads>,
    task: TaskHandle,
}

struct BothReads {
    left: Range<Timestamp>,
    reads: [Read; 2],
}

struct Read {
    cells: Cells,
    reached: Timestamp,
    rows: ByCell,
    unreadable: Vec<Unreadable>,
}

impl Stretches {
    pub(super) fn new(client: &Client, times: &Coverage, progress: &Progress) -> Self {
        Self {
            task: progress.start_reading(TRANSACTIONS, times),
            client: client.clone(),
            waiting: times.ranges().to_vec(),
            current: None,
        }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Stretch>, Error> {
        if self.current.as_ref().is_none_or(|it| it.left.is_empty()) {
            let times = self.waiting.pop();
            self.current = times.map(|times| BothReads::new(&self.client, times));
        }
        let Some(reads) = &mut self.current else {
            return Ok(None);
        };
        let stretch = reads.next().await?;
        let times = Coverage::from_iter([stretch.times.clone()]);
        self.task.finish_times(&times, !stretch.all.is_empty());
        Ok(Some(stretch))
    }
}

impl BothReads {
    fn new(client: &Client, times: Range<Timestamp>) -> Self {
        let read = |records| Read {
            cells: client.cells(times.clone(), records),
            reached: times.start,
            rows: ByCell::new(),
            unreadable: Vec::new(),
        };
        Self {
            reads: [Records::All, Records::BalanceAffecting].map(read),
            left: times,
        }
    }

    /// Only a read that is behind goes on, so the other holds at most one window.
    async fn next(&mut self) -> Result<Stretch, Error> {
        let (start, [all, moving]) = (self.left.start, &mut self.reads);
        tokio::try_join!(all.pass(start), moving.pass(start))?;
        self.left.start = all.reached.min(moving.reached);
        all.unreadable.append(&mut moving.unreadable);
        Ok(Stretch {
            times: start..self.left.start,
            all: all.take_before(self.left.start),
            balance_affecting: moving.take_before(self.left.start),
            unreadable: mem::take(&mut all.unreadable),
        })
    }
}

impl Read {
    async fn pass(&mut self, time: Timestamp) -> Result<(), Error> {
        while self.reached <= time {
            let cut_short = || Error::failed("the read of PayPal stopped before its end");
            let more = self.cells.try_next().await?.ok_or_else(cut_short)?;
            self.reached = more.covered.end;
            self.unreadable.extend(more.unreadable);
            for (cell, row) in more.rows {
                self.rows.entry(cell.start()).or_default().push(row);
            }
        }
        Ok(())
    }

    fn take_before(&mut self, time: Timestamp) -> ByCell {
        let later = self.rows.split_off(&time);
        mem::replace(&mut self.rows, later)
    }
}
