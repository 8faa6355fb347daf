//! PayPal's rows have no key, so they are kept in cells of one hour, which are replaced whole.

mod bad_rows;
mod balances;
mod cell_rows;
pub(crate) mod clock;
mod compare;
mod details;
mod doubts;
mod examine;
mod follower;
mod held_rows;
pub(crate) mod position;
mod reader;
mod records;
mod replacement;
mod stretch;
mod sweep;
mod sync;
mod vanished;
mod verify;

use std::sync::LazyLock;

use paysluice_paypal::Transaction;
use paysluice_schema::{Field, Type};
use paysluice_store::TableDef;

pub(crate) use self::{follower::PayPalLayout, replacement::CellReplacement};
use crate::records::with_columns_of;

pub(crate) const TRANSACTIONS: &str = "paypal_transactions";
pub(crate) const ID: &str = "transaction_id";
pub(crate) const INITIATED: &str = "transaction_initiation_date";
pub(crate) const DESCRIPTION: &str = "One row for each record in PayPal's Transaction Search. Ids repeat, and \
    authorizations and denied payments are among the rows, so take sums from the ledger.";
const STATUS: &str = "transaction_status";
/// The ledger's column for [`ID`].
pub(crate) const LEDGER_ID: &str = "source_id";
/// The start of a row's cell, here and in the ledger.
pub(crate) const CELL: &str = "_cell";
/// Keeps PayPal's order within a cell.
const POSITION: &str = "_position";

pub(crate) fn table() -> TableDef {
    static TABLE: LazyLock<TableDef> = LazyLock::new(define_table);
    TABLE.clone()
}

fn define_table() -> TableDef {
    let report = Transaction::schema();
    let own = [(CELL, Type::Timestamp), (POSITION, Type::Int)];
    let own = own.map(|(name, ty)| Field::required(name, ty));
    let schema = report.with_fields(report.fields().iter().cloned().chain(own));
    let table = TableDef::new(TRANSACTIONS, schema)
        .described(DESCRIPTION)
        .identified_by(&[ID, "transaction_event_code", INITIATED])
        .index(&[CELL])
        .deferred_index(&[ID])
        .index(&[STATUS, CELL])
        .index(&[INITIATED])
        .scoped_by("account_number")
        .stamped(INITIATED);
    with_columns_of(records::ReportRecords, table)
}
