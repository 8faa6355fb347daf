//! A stretch of PayPal's report as the rows of both tables, compared with the stored ones.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
    slice,
};

use jiff::Timestamp;
use paysluice_ledger::{Entry, Parser};
use paysluice_paypal::{Transaction, sync::Cell};
use paysluice_schema::{Batch, Column};
use paysluice_store::{Filter, Select};

use super::{
    CELL, ID, LEDGER_ID,
    bad_rows::BadRows,
    clock::{Clock, cell_of},
    compare::Comparison,
    doubts::Digests,
    records::protected_batch,
    stretch::Stretch,
    table,
};
use crate::{
    Destination, Error, books, format_1,
    records::{as_stored, with_own_columns},
};

pub(super) struct Examined {
    pub(super) times: Range<Timestamp>,
    /// One for each row of the report, by cell.
    pub(super) traces: BTreeMap<Timestamp, Vec<Trace>>,
    /// The report, and the ledger.
    pub(super) tables: [Comparison; 2],
    /// Whether one of the two reads shows that the other lacks rows.
    pub(super) reads_disagree: bool,
}

/// What a row says of when it changed, and of where an earlier state of it may be.
pub(super) struct Trace {
    pub(super) id: Option<String>,
    pub(super) reference: Option<String>,
    pub(super) initiated: Option<Timestamp>,
    pub(super) changed: Option<Timestamp>,
}

impl Examined {
    /// What cannot be stored goes to `bad`.
    pub(super) async fn new(
        destination: &Destination,
        stretch: Stretch,
        clock: &Clock,
        bad: &mut BadRows,
    ) -> Result<Self, Error> {
        let (archive, guard) = (&destination.archive, &destination.guard);
        let reads_disagree = reads_disagree(&stretch);
        for row in stretch.unreadable {
            bad.add(row.id, row.times, row.problem);
        }
        let (table, times) = (table(), stretch.times);
        let (mut traces, mut report) = (BTreeMap::new(), BTreeMap::new());
        for (cell, rows) in stretch.all {
            traces.insert(cell, rows.iter().map(Trace::of).collect());
            let own = [
                Column::Timestamp(vec![Some(cell); rows.len()]),
                Column::Int((0..).take(rows.len()).map(Some).collect()),
            ];
            let batch = with_own_columns(table.schema(), &protected_batch(guard, rows)?, own)?;
            report.insert(cell, as_stored(archive, &table, &batch)?);
        }
        let mut booked = BTreeMap::new();
        for (cell, rows) in stretch.balance_affecting {
            booked.insert(cell, guard.ledger_rows(&book(cell, rows, bad)?)?);
        }
        let cells = Filter::all().within(CELL, &(Cell::of(times.start).start()..times.end));
        let recent = clock.recent_from();
        let stored_report = archive.select(Select::new(&table, cells.clone())).await?;
        let stored_ledger =
            format_1::select_ledger(archive, Select::new(&books::table(), cells)).await?;
        let tables = [
            Comparison::new(table, ID, stored_report, report, recent),
            Comparison::new(books::table(), LEDGER_ID, stored_ledger, booked, recent),
        ];
        Ok(Self {
            times,
            traces,
            tables,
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

impl Trace {
    fn of(row: &Transaction) -> Self {
        Self {
            id: row.id.clone(),
            reference: row.reference_id.clone(),
            initiated: row.initiated,
            changed: row.updated.max(row.initiated),
        }
    }
}

/// The ledger's rows for a cell, less those of the records that it cannot take.
fn book(cell: Timestamp, mut rows: Vec<Transaction>, bad: &mut BadRows) -> Result<Batch, Error> {
    if let Ok(batch) = ledger_rows(cell, &rows) {
        return Ok(batch);
    }
    rows.retain(|row| {
        let Err(error) = ledger_rows(cell, slice::from_ref(row)) else {
            return true;
        };
        let problem = format!("in {}, {error}", row.label());
        bad.add(row.id.clone(), cell_of(cell), problem);
        false
    });
    ledger_rows(cell, &rows)
}

fn ledger_rows(cell: Timestamp, records: &[Transaction]) -> Result<Batch, Error> {
    let (mut parser, mut entries) = (Parser::default(), Vec::new());
    for record in records {
        entries.extend(Entry::from_paypal(&mut parser, record, cell)?);
    }
    books::rows::batch(&entries, |_| None, Some(cell))
}

/// Every row that moved the balance is among all rows, and a completed payment has moved it.
fn reads_disagree(stretch: &Stretch) -> bool {
    let mut all = stretch.all.values().flatten();
    if stretch.balance_affecting.is_empty() {
        return all.any(|row| {
            let is_payment = row
                .event_code
                .as_ref()
                .is_some_and(|it| it.starts_with("T00"));
            is_payment && row.status.as_deref() == Some("S")
        });
    }
    let ids: HashSet<_> = all.map(|row| &row.id).collect();
    let mut moving = stretch.balance_affecting.values().flatten();
    moving.any(|row| !ids.contains(&row.id))
}
