//! The books: the `ledger` table, its details, the providers' balances and the closed months, kept
//! for each account and read back.

mod balances;
mod booking;
mod closes;
pub(crate) mod details;
mod export;
mod extent;
mod payouts;
mod read;
mod row_reader;
pub(crate) mod rows;
mod slices;
mod summing;

use paysluice_store::TableDef;

pub(crate) use self::{
    balances::{
        Differs, differing_stretches, evidence, find_differences, forget_balances, note_balances,
        refused_balance,
    },
    booking::{Booking, entry_rows, forget_account, with_source_ids},
    closes::{closed_stamp, warn_of_changes},
    extent::{Booked, NoRowsBefore, booked, known_times, save_unbooked, unbooked},
    read::audit,
    rows::{LEDGER, of_provider, table},
    summing::reconcile_but,
};
pub use self::{
    closes::Closer,
    export::LedgerSource,
    summing::{Books, Inquiry, reconcile, statement},
};

pub(crate) const BALANCES: &str = "_balances";

/// The tables of the books that format 1 has too.
pub(crate) fn tables() -> [TableDef; 3] {
    [table(), booking::payout_members(), balances::table()]
}

/// All the tables that hold a part of an account's books.
pub(crate) fn all_tables() -> impl Iterator<Item = TableDef> {
    let others = [details::table(), booking::earlier_payouts()];
    tables().into_iter().chain(others).chain(closes::tables())
}

/// The tables that must exist before rows are booked by their ids.
pub(crate) fn tables_with_payouts() -> [TableDef; 2] {
    [table(), booking::payout_members()]
}
