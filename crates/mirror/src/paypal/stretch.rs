//! PayPal's two reads, of all records and of those that moved the balance, joined cell by cell.

use std::{
    collections::{BTreeMap, HashSet},
    mem,
    ops::Range,
};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_paypal::{
    Client, Records, Transaction,
    sync::{CellRows, Cells},
};

use super::{
    TRANSACTIONS,
    bad_rows::BadRows,
    cell_rows::{LedgerCell, ReportCell},
};
use crate::{Coverage, Destination, Error, Progress, progress::TaskHandle};

/// The most records that are turned into rows at once.
const BATCH_RECORDS: usize = 2_000;

/// By the start of the cell. Empty cells are left out.
pub(super) type ByCell<T> = BTreeMap<Timestamp, T>;

/// Adjacent cells that both reads have finished.
pub(super) struct Stretch {
    pub(super) times: Range<Timestamp>,
    pub(super) report: ByCell<ReportCell>,
    pub(super) ledger: ByCell<LedgerCell>,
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
    all: Read<ReportCell>,
    balance_affecting: Read<LedgerCell>,
}

struct Read<T> {
    pieces: Cells,
    /// The cells before this time are complete.
    reached: Timestamp,
    cells: ByCell<T>,
}

impl Stretch {
    /// Whether one of the two reads shows that the other lacks rows. Every row that moved the
    /// balance is among all rows, and a completed payment has moved it.
    pub(super) fn reads_disagree(&self) -> bool {
        if self.ledger.is_empty() {
            return self.report.values().any(|cell| cell.has_completed_payment);
        }
        let traces = self.report.values().flat_map(|cell| &cell.traces);
        let all_ids: HashSet<_> = traces.map(|row| &row.id).collect();
        let mut booked_ids = self.ledger.values().flat_map(|cell| &cell.record_ids);
        booked_ids.any(|id| !all_ids.contains(id))
    }
}

impl Stretches {
    pub(super) fn new(client: &Client, times: &Coverage, progress: &Progress) -> Self {
        Self {
            client: client.clone(),
            waiting: times.ranges().to_vec(),
            current: None,
            task: progress.start_reading(TRANSACTIONS, times),
        }
    }

    /// What cannot be stored goes to `bad`, no later than with the stretch in which it lies.
    pub(super) async fn next(
        &mut self,
        destination: &Destination,
        bad: &mut BadRows,
    ) -> Result<Option<Stretch>, Error> {
        if self.current.as_ref().is_none_or(|it| it.left.is_empty()) {
            self.current = self.waiting.pop().map(|times| BothReads {
                all: Read::new(&self.client, &times, Records::All),
                balance_affecting: Read::new(&self.client, &times, Records::BalanceAffecting),
                left: times,
            });
        }
        let Some(reads) = &mut self.current else {
            return Ok(None);
        };
        let stretch = reads.next(destination, bad).await?;
        let times = Coverage::from_iter([stretch.times.clone()]);
        self.task.finish_times(&times, !stretch.report.is_empty());
        Ok(Some(stretch))
    }
}

impl BothReads {
    /// Only a read that is behind goes on, so the other holds at most one window.
    async fn next(
        &mut self,
        destination: &Destination,
        bad: &mut BadRows,
    ) -> Result<Stretch, Error> {
        let (all, affecting) = (&mut self.all, &mut self.balance_affecting);
        let start = self.left.start;
        while all.reached.min(affecting.reached) <= start {
            let pieces = tokio::try_join!(
                all.next_unless_past(start),
                affecting.next_unless_past(start)
            )?;
            for (cell, records) in all.accept(pieces.0, bad) {
                all.cells
                    .entry(cell)
                    .or_default()
                    .add(cell, records, destination)?;
            }
            for (cell, records) in affecting.accept(pieces.1, bad) {
                affecting
                    .cells
                    .entry(cell)
                    .or_default()
                    .add(cell, records, bad)?;
            }
        }
        let end = all.reached.min(affecting.reached);
        self.left.start = end;
        Ok(Stretch {
            times: start..end,
            report: all.take_before(end),
            ledger: affecting.take_before(end),
        })
    }
}

impl<T> Read<T> {
    fn new(client: &Client, times: &Range<Timestamp>, records: Records) -> Self {
        Self {
            pieces: client.cells(times.clone(), records),
            reached: times.start,
            cells: ByCell::new(),
        }
    }

    async fn next_unless_past(&mut self, time: Timestamp) -> Result<Option<CellRows>, Error> {
        if self.reached > time {
            return Ok(None);
        }
        let cut_short = || Error::failed("the read of PayPal stopped before its end");
        Ok(Some(self.pieces.try_next().await?.ok_or_else(cut_short)?))
    }

    /// Gives the piece's records in batches of one cell each, oldest cell first.
    fn accept(
        &mut self,
        piece: Option<CellRows>,
        bad: &mut BadRows,
    ) -> Vec<(Timestamp, Vec<Transaction>)> {
        let mut batches: Vec<(Timestamp, Vec<_>)> = Vec::new();
        let Some(mut piece) = piece else {
            return batches;
        };
        self.reached = piece.covered.end;
        for row in piece.unreadable {
            bad.add(row.id, row.times, row.problem);
        }
        piece.rows.sort_by_key(|(cell, _)| *cell);
        for (cell, record) in piece.rows {
            match batches.last_mut() {
                Some((last, batch)) if *last == cell.start() && batch.len() < BATCH_RECORDS => {
                    batch.push(record);
                }
                _ => batches.push((cell.start(), vec![record])),
            }
        }
        batches
    }

    fn take_before(&mut self, time: Timestamp) -> ByCell<T> {
        let later = self.cells.split_off(&time);
        mem::replace(&mut self.cells, later)
    }
}
