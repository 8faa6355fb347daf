//! Keeps Stripe's tables equal to an account.
//!
//! A sync notes Stripe's time, walks the events into a queue of changed objects, and then lets each
//! *group* (a list with its nested lists) read its share, side by side. Whatever is read after the
//! walk is at least as new as every queued event, so storing an object takes it off the queue.

mod balance;
mod check;
mod clock;
mod compare;
mod cost;
mod details;
mod discounts;
mod draining;
mod effects;
mod estimate;
pub(crate) mod event_walk;
mod events;
mod first_row;
mod follower;
pub(crate) mod group;
mod layout;
mod ledger_check;
mod list_failures;
pub(crate) mod list_position;
mod list_sync;
mod objects;
mod payments;
mod payouts;
mod queue;
mod read_ahead;
mod reader;
mod recheck;
mod recognition;
mod records;
mod referenced;
mod references;
mod schedule;
pub(crate) mod spans;
mod start;
mod sweep;
mod sync;
pub(crate) mod tables;
mod tracking;
mod verify;
mod writing;

pub(crate) use self::layout::StripeLayout;
use crate::Error;

fn stripe_error(error: &Error) -> Option<&paysluice_stripe::Error> {
    error.cause_as()
}

/// Whether the key may not read the list, or the account or server lacks it.
fn is_refusal(error: &Error) -> bool {
    stripe_error(error).is_some_and(paysluice_stripe::Error::is_withheld)
}

fn is_account_invalid(error: &Error) -> bool {
    stripe_error(error).is_some_and(paysluice_stripe::Error::is_account_invalid)
}
