//! The `ledger` table: kept with its sources, checked against the providers' balances, and read.

mod balances;
mod extent;
mod payouts;
mod read;
mod readings;
mod rows;
mod stripe;
mod verify;

pub use self::read::{LedgerSource, reconcile, statement};
pub(crate) use self::{
    balances::{StripeBalance, note_paypal_balances},
    extent::{booked, remember_unbooked, source, unbooked},
    payouts::link_payouts,
    readings::forget_balances,
    rows::{paypal_rows, table},
    stripe::{check_bookable, derive, name_stripe_account, stripe_tables},
    verify::verify_stripe,
};
