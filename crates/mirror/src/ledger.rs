//! The `ledger` table: kept with its sources, checked against the providers' balances, and read.

mod balances;
mod differences;
mod export;
mod extent;
mod first_row;
mod payouts;
mod paypal_balances;
mod read;
mod readings;
mod rows;
mod stripe;
mod upgrade;
mod verify;

pub(crate) use self::{
    balances::StripeBalance,
    differences::differing_stretches,
    extent::{booked, remember_unbooked, source, unbooked},
    payouts::link_payouts,
    paypal_balances::note_paypal_balances,
    readings::forget_balances,
    rows::{paypal_rows, table},
    stripe::{check_bookable, derive, name_stripe_account, stripe_tables},
    upgrade::{fill_paypal_rows, select, upgrade},
    verify::verify_stripe,
};
pub use self::{
    export::LedgerSource,
    read::{reconcile, statement},
};
