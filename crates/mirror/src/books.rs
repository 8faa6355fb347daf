//! The books: the `ledger` table and the providers' balances, kept for each account and read back.

mod balances;
mod booking;
mod differences;
mod export;
mod extent;
mod read;
pub(crate) mod rows;

use paysluice_store::TableDef;

pub(crate) use self::{
    balances::{evidence, forget_balances, note_balances, refused_balance},
    booking::{Booking, entry_rows, forget_account, with_source_ids},
    differences::{Differs, differing_stretches, find_differences},
    extent::{Booked, NoRowsBefore, booked, known_times, save_unbooked, unbooked},
    read::{audit, reconcile_but},
    rows::{LEDGER, of_provider, table},
};
pub use self::{
    export::LedgerSource,
    read::{reconcile, statement, statement_of},
};

pub(crate) const BALANCES: &str = "_balances";

pub(crate) fn tables() -> [TableDef; 3] {
    [table(), booking::payout_members(), balances::table()]
}

/// What must exist before rows are booked by their ids.
pub(crate) fn tables_with_payouts() -> [TableDef; 2] {
    [table(), booking::payout_members()]
}
