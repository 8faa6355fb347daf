//! The `ledger` table: kept with its sources, checked against the providers' balances, and read.

mod balances;
mod payouts;
mod read;
mod readings;
mod rows;
mod stripe;
mod verify;

pub use self::read::{LedgerSource, reconcile, statement};
pub(crate) use self::{
    balances::{StripeBalance, note_paypal_balances},
    payouts::link_payouts,
    rows::{paypal_rows, table},
    stripe::{derive, stripe_tables},
    verify::verify_stripe,
};
