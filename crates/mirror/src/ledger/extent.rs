//! How far the ledger has come. That is as far as its sources have, unless someone dropped it.

use paysluice_store::{Change, State};
use paysluice_stripe::Resource;

use crate::{Coverage, Error, Provider, Standing, paypal, standing::remembered};

/// Under the ledger's name, so that it is forgotten if that table is dropped.
fn key(provider: Provider) -> String {
    format!("ledger.{}_unbooked", provider.name())
}

/// Set once [`key`] has been. The earliest databases of format 1 have neither.
fn tracked_key(provider: Provider) -> String {
    format!("{}.booked", source(provider))
}

/// The table with which the provider's rows commit.
pub(crate) fn source(provider: Provider) -> String {
    match provider {
        Provider::PayPal => paypal::TRANSACTIONS.to_owned(),
        Provider::Stripe => Resource::BALANCE_TRANSACTIONS.table(),
    }
}

fn covered_by_source(provider: Provider, state: &State) -> Result<Coverage, Error> {
    Ok(Standing::of(&source(provider), state)?.covered)
}

/// The times whose rows the provider's own table holds, and the ledger does not.
pub(crate) fn unbooked(provider: Provider, state: &State) -> Result<Coverage, Error> {
    let covered = covered_by_source(provider, state)?;
    // Any other key of the provider's also shows that the ledger has not been dropped.
    let prefix = format!("ledger.{}_", provider.name());
    if !state.keys().any(|key| key.starts_with(&prefix)) {
        return Ok(covered);
    }
    let unbooked = remembered(state, &key(provider), Coverage::parse)?;
    Ok(unbooked.unwrap_or_default().shared_with(&covered))
}

/// Commit these with every change to what the source covers.
pub(crate) fn remember_unbooked(provider: Provider, times: &Coverage) -> [Change; 2] {
    [
        Change::state(key(provider), times),
        Change::state(tracked_key(provider), ""),
    ]
}

/// The times for which the ledger holds all of the provider's rows.
pub(crate) fn booked(provider: Provider, state: &State) -> Result<Coverage, Error> {
    let covered = covered_by_source(provider, state)?;
    if !state.contains_key(&tracked_key(provider)) {
        return Ok(covered);
    }
    Ok(covered.without(&unbooked(provider, state)?))
}
