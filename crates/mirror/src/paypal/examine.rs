//! A stretch of PayPal's report as the rows of both tables, compared with the stored ones.

use std::ops::Range;

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_paypal::sync::Cell;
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
        let recent_from = clock.recent_from();
        let cells = Filter::all().within(CELL, &(Cell::of(times.start).start()..times.end));
        let report = ComparedTable {
            definition: table(),
            id_column: ID,
            time_column: INITIATED,
        };
        let stored = archive.stream(Select::new(&table(), cells.clone()));
        let report = Comparison::new(report, stored.err_into(), reported, recent_from).await?;
        let ledger = ComparedTable {
            definition: books::table(),
            id_column: LEDGER_ID,
            time_column: "occurred_at",
        };
        let stored = archive.stream(Select::new(&books::table(), cells));
        let stored = format_1::recategorized(archive, stored);
        let ledger = Comparison::new(ledger, stored, booked, recent_from).await?;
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
