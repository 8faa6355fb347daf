//! Whether a Stripe account has any row before the times that are synced.
//!
//! If it has none, the ledger holds its whole history, which starts at a balance of 0.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_store::{Change, State};
use paysluice_stripe::{Client, Query, Resource};

use super::{booked, source};
use crate::{Coverage, Error, Provider, run::Run, standing::remembered};

/// The time before which Stripe was last asked for a row.
const ASKED: &str = "asked_before";
/// A time before which it has none.
const EMPTY: &str = "empty_before";

fn key(name: &str) -> String {
    format!("{}.{name}", source(Provider::Stripe))
}

fn recall(state: &State, name: &str) -> Result<Option<Timestamp>, Error> {
    remembered(state, &key(name), |text| text.parse().ok())
}

/// The times for which the ledger holds all of the provider's rows, with those that have none.
pub(super) fn known_times(provider: Provider, state: &State) -> Result<Coverage, Error> {
    let mut known = booked(provider, state)?;
    if provider == Provider::Stripe
        && let Some(time) = recall(state, EMPTY)?
        && known.ranges().iter().any(|range| range.contains(&time))
    {
        known.add(Coverage::BEGINNING..time);
    }
    Ok(known)
}

/// Asks for a row before the ledger's start, once for each start. No row is late before `settled`,
/// the time of a balance that the ledger must reach for the answer to be of use.
pub(super) async fn probe(run: &Run, client: &Client, settled: Timestamp) -> Result<(), Error> {
    let state = run.archive.state().await?;
    let known = known_times(Provider::Stripe, &state)?;
    let Some(first) = known.ranges().first().filter(|it| it.contains(&settled)) else {
        return Ok(());
    };
    if first.start <= Coverage::BEGINNING || recall(&state, ASKED)? == Some(first.start) {
        return Ok(());
    }
    let query = Query::new(Resource::BALANCE_TRANSACTIONS).within(..first.start)?;
    let is_empty = client.list(query).try_next().await?.is_none();
    let mut changes = vec![Change::state(key(ASKED), first.start)];
    changes.extend(is_empty.then(|| Change::state(key(EMPTY), first.start)));
    run.commit(changes).await
}
