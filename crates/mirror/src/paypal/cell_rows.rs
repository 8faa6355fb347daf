//! Turns PayPal's records into the rows of the report's table and of the ledger, as they arrive.

use std::slice;

use jiff::Timestamp;
use paysluice_ledger::{Entry, Parser};
use paysluice_paypal::Transaction;
use paysluice_schema::{Batch, Column};

use super::{
    POSITION, bad_rows::BadRows, clock::cell_of, held_rows::HeldRows, records::protected_batch,
    table,
};
use crate::{
    Destination, Error, books,
    records::{as_stored, with_columns, with_own_columns},
};

/// One cell of the read of all records.
#[derive(Default)]
pub(super) struct ReportCell {
    pub(super) rows: HeldRows,
    /// One for each row.
    pub(super) traces: Vec<Trace>,
    pub(super) has_completed_payment: bool,
}

/// What a row says of when it changed, and of where an earlier state of it may be.
pub(super) struct Trace {
    pub(super) id: Option<String>,
    pub(super) reference: Option<String>,
    pub(super) initiated: Option<Timestamp>,
    pub(super) changed: Option<Timestamp>,
}

/// One cell of the read of the records that moved the balance.
#[derive(Default)]
pub(super) struct LedgerCell {
    /// They still have their personal data. Only the report's rows tell whose they are.
    pub(super) rows: HeldRows,
    pub(super) record_ids: Vec<Option<String>>,
}

impl ReportCell {
    pub(super) fn add(
        &mut self,
        cell: Timestamp,
        records: Vec<Transaction>,
        destination: &Destination,
    ) -> Result<(), Error> {
        self.traces.extend(records.iter().map(Trace::of));
        self.has_completed_payment |= records.iter().any(is_completed_payment);
        let own = [
            Column::Timestamp(vec![Some(cell); records.len()]),
            positions(self.rows.len(), records.len()),
        ];
        let table = table();
        let rows = protected_batch(&destination.guard, records)?;
        let rows = with_own_columns(table.schema(), &rows, own)?;
        self.rows
            .push(&as_stored(&destination.archive, &table, &rows)?)
    }
}

impl Trace {
    fn of(record: &Transaction) -> Self {
        Self {
            id: record.id.clone(),
            reference: record.reference_id.clone(),
            initiated: record.initiated,
            changed: record.updated.max(record.initiated),
        }
    }
}

impl LedgerCell {
    /// The records that the ledger cannot take go to `bad`.
    pub(super) fn add(
        &mut self,
        cell: Timestamp,
        records: Vec<Transaction>,
        bad: &mut BadRows,
    ) -> Result<(), Error> {
        self.record_ids
            .extend(records.iter().map(|it| it.id.clone()));
        let rows = book(cell, records, bad)?;
        let positions = positions(self.rows.len(), rows.len());
        self.rows
            .push(&with_columns(&rows, [(POSITION, positions)])?)
    }
}

fn positions(first: usize, count: usize) -> Column {
    Column::Int((first as i64..).take(count).map(Some).collect())
}

fn is_completed_payment(record: &Transaction) -> bool {
    let code = record.event_code.as_deref().unwrap_or_default();
    code.starts_with("T00") && record.status.as_deref() == Some("S")
}

fn book(cell: Timestamp, mut records: Vec<Transaction>, bad: &mut BadRows) -> Result<Batch, Error> {
    if let Ok(batch) = ledger_rows(cell, &records) {
        return Ok(batch);
    }
    records.retain(|record| {
        let Err(error) = ledger_rows(cell, slice::from_ref(record)) else {
            return true;
        };
        let problem = format!("in {}, {error}", record.label());
        bad.add(record.id.clone(), cell_of(cell), problem);
        false
    });
    ledger_rows(cell, &records)
}

fn ledger_rows(cell: Timestamp, records: &[Transaction]) -> Result<Batch, Error> {
    let (mut parser, mut entries) = (Parser::default(), Vec::new());
    for record in records {
        entries.extend(Entry::from_paypal(&mut parser, record, cell)?);
    }
    books::rows::batch(&entries, |_| None, Some(cell))
}
