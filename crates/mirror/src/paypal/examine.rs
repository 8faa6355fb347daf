//! A stretch of PayPal's report as the rows of both tables, compared with the stored ones.

use std::ops::Range;

use futures_util::{Stream, TryStreamExt};
use jiff::Timestamp;
use paysluice_paypal::sync::Cell;
use paysluice_schema::Batch;
use paysluice_store::{Filter, Select};

use super::{
    CELL, ID, INITIATED, LEDGER_ID,
    cell_rows::Trace,
    clock::Clock,
    compare::{ComparedTable, Comparison},
    doubts::Digests,
    held_rows::HeldRows,
    stretch::{ByCell, Stretch},
    table,
};
use crate::{Destination, Error, books, format_1};

pub(super) struct Examined {
    pub(super) times: Range<Timestamp>,
    /// One for each row of the report.
    pub(super) traces: ByCell<Vec<Trace>>,
    /// The report, and the ledger.
    pub(super) tables: [Comparison; 2],
    /// Whether one of the two reads shows that the other lacks rows.
    pub(super) reads_disagree: bool,
}

impl Examined {
    pub(super) async fn new(
        destination: &Destination,
        stretch: Stretch,
        clock: &Clock,
    ) -> Result<Self, Error> {
        let reads_disagree = stretch.reads_disagree();
        let (mut traces, mut reported) = (ByCell::new(), ByCell::new());
        for (start, cell) in stretch.report {
            traces.insert(start, cell.traces);
            reported.insert(start, cell.rows);
        }
        let mut booked = ByCell::<HeldRows>::new();
        for (start, cell) in stretch.ledger {
            let protected = booked.entry(start).or_default();
            for block in cell.rows.into_blocks() {
                protected.push(&destination.guard.ledger_rows(&block.batch()?)?)?;
            }
        }

        let (archive, times) = (&destination.archive, stretch.times);
        let cells = Filter::all().within(CELL, &(Cell::of(times.start).start()..times.end));
        let report = ComparedTable {
            definition: table(),
            id_column: ID,
            time_column: INITIATED,
        };
        let stored = archive.stream(Select::new(&table(), cells.clone()));
        let stored = hold(stored.err_into(), &reported).await?;
        let report = Comparison::new(report, stored, reported, clock.recent_from())?;
        let ledger = ComparedTable {
            definition: books::table(),
            id_column: LEDGER_ID,
            time_column: "occurred_at",
        };
        let stored = archive.stream(Select::new(&books::table(), cells));
        let stored = format_1::recategorized(archive, stored);
        let stored = hold(stored, &booked).await?;
        let ledger = Comparison::new(ledger, stored, booked, clock.recent_from())?;
        Ok(Self {
            times,
            traces,
            tables: [report, ledger],
            reads_disagree,
        })
    }

    /// One side's checksums, over both tables.
    pub(super) fn digests(&self, side: fn(&Comparison) -> &Digests) -> Digests {
        let mut both = Digests::new();
        for (&cell, &digest) in self.tables.iter().flat_map(side) {
            let sum = both.entry(cell).or_default();
            *sum = sum.wrapping_add(digest);
        }
        both
    }
}

async fn hold(
    batches: impl Stream<Item = Result<Batch, Error>>,
    fresh: &ByCell<HeldRows>,
) -> Result<HeldRows, Error> {
    let add = async |mut held: HeldRows, batch: Batch| held.push(&batch).map(|()| held);
    batches.try_fold(HeldRows::for_as_many_as(fresh), add).await
}
