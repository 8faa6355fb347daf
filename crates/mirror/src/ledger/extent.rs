//! How far the ledger has come. That is as far as its sources have, unless someone dropped it.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use paysluice_ledger::{Backlog, Evidence};
use paysluice_store::{Change, State};
use paysluice_stripe::Resource;
use serde::Deserialize;

use crate::{Coverage, Error, Provider, Standing, paypal, standing::remembered};

/// PayPal's three years, less a margin at their moving edge.
pub(super) const PAYPAL_KEEPS: SignedDuration = SignedDuration::from_hours(3 * 365 * 24);
/// How far inside that edge a sync may start, counted from what PayPal had ready.
const PAYPAL_MARGIN: SignedDuration = SignedDuration::from_hours(7 * 24);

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

/// What the ledger may still lack of a provider: what its source has, and what a sync set out to read.
pub(super) fn backlog(evidence: &Evidence, state: &State) -> Result<Backlog, Error> {
    let standing = Standing::of(&source(evidence.provider), state)?;
    let (since, until, unsettled) = match evidence.provider {
        Provider::PayPal => {
            let (since, until) = paypal_goal(&standing, state)?;
            (since, until, Vec::new())
        }
        Provider::Stripe => {
            let (since, until) = stripe_goal(&standing, state)?;
            (since, until, stripe_unsettled(evidence, &standing))
        }
    };
    let of_source = standing.covered.span();
    let starts = [since, of_source.as_ref().map(|span| span.start)];
    Ok(Backlog {
        wanted_since: starts.into_iter().flatten().min(),
        wanted_until: until.max(of_source.map(|span| span.end)),
        unsettled,
    })
}

/// The start and the end of what was set out to be read, as far as they are known.
type Goal = (Option<Timestamp>, Option<Timestamp>);

/// PayPal is read oldest first, so a first run that failed falls short of what was ready then.
fn paypal_goal(standing: &Standing, state: &State) -> Result<Goal, Error> {
    let time = |key| remembered(state, key, |text| text.parse::<Timestamp>().ok());
    // The second key is that of format 1.
    let starts = [time("paypal.since")?, time("paypal_transactions.since")?];
    let since = starts.into_iter().flatten().min();
    let first_ready = time("paypal_transactions.first_ready")?;
    let last_run = standing.last_success.or(first_ready);
    let served_from = last_run.and_then(|it| it.checked_sub(PAYPAL_KEEPS - PAYPAL_MARGIN).ok());
    let is_meant_to_reach_it = since.is_some() || standing.last_success.is_none();
    Ok((
        since.and(since.max(served_from)),
        first_ready.filter(|_| is_meant_to_reach_it),
    ))
}

/// Of the position of Stripe's list, in Unix seconds.
#[derive(Default, Deserialize)]
struct ListGoal {
    since: Option<i64>,
    todo: Vec<Range<i64>>,
}

fn stripe_goal(standing: &Standing, state: &State) -> Result<Goal, Error> {
    let key = |name| format!("{}.{name}", source(Provider::Stripe));
    let asked_since = remembered(state, &key("asked_since"), |text| text.parse().ok())?;
    let goal = remembered(state, &key("position"), |it| serde_json::from_str(it).ok())?;
    let ListGoal { since, todo } = goal.unwrap_or_default();
    let starts = [asked_since, since, todo.first().map(|span| span.start)];
    // A later sync that has not come to its end leaves the ledger no worse than one that is due.
    let end = todo.last().filter(|_| standing.last_success.is_none());
    let time = |second| Timestamp::from_second(second).ok();
    Ok((
        starts.into_iter().flatten().min().and_then(time),
        end.and_then(|span| time(span.end)),
    ))
}

/// The end of each covered range, as far as it was listed too soon for rows that come late. It was
/// listed by the first run that is known from then on.
fn stripe_unsettled(evidence: &Evidence, standing: &Standing) -> Vec<Range<Timestamp>> {
    let unsettled = |covered: &Range<Timestamp>| {
        let last_second = covered.end.checked_sub(SignedDuration::from_secs(1)).ok()?;
        let runs = evidence.readings.iter().map(|reading| reading.at);
        let runs = runs.chain(standing.last_success);
        let listed_at = runs.filter(|&time| time >= last_second).min();
        let lateness = Provider::Stripe.lateness();
        let start = listed_at
            .unwrap_or(last_second)
            .checked_sub(lateness)
            .ok()?;
        Some(start.max(covered.start)..covered.end).filter(|times| !times.is_empty())
    };
    evidence.covered.iter().filter_map(unsettled).collect()
}
