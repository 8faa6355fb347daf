//! The first requests of a run: what time it is, the balance, and the first page of events.

use std::pin::Pin;

use futures_util::{StreamExt, stream::Peekable};
use paysluice_flow::ErrorKind;
use paysluice_stripe::Resource;
use tokio::time::Instant;

use super::{
    balance::StripeBalance,
    clock::{ClockTrend, trend},
    event_walk::EventWalk,
    events,
    follower::StripeFollower,
    group::ListGroup,
    is_account_invalid, is_refusal,
    list_position::a_day_has_passed,
    reader::Listing,
    spans::time,
};
use crate::{Error, Extent, SyncOptions, account_sync::has_come, positions::Positions};

const ATTEMPTS: usize = 3;

/// What a run knows before it writes anything.
pub(super) struct Start {
    /// Stripe's clock, as a later reply bears it out.
    pub(super) now: i64,
    /// Asked for if the run is sure to keep the ledger.
    pub(super) balance: Option<StripeBalance>,
    pub(super) walk: EventWalk,
    /// The events that a sync is to walk. An export walks none.
    pub(super) events: Option<Peekable<Listing>>,
}

/// Waits, or fails, unless Stripe's clock has reached the range.
pub(super) async fn start(
    follower: &StripeFollower,
    positions: &Positions,
    options: &SyncOptions,
) -> Result<Start, Error> {
    // The platform's start has borne the clock out, and waited for the range.
    if follower.is_connected {
        return begin_walk(follower, positions, options, follower.clock.now());
    }
    let start = with_steady_clock(follower, positions, options).await?;
    let now = time(start.now);
    match options.extent {
        Extent::Fixed { until } => {
            let named = Some(options.resources.as_slice()).filter(|it| !it.is_empty());
            let lists = named.unwrap_or(Resource::ALL).iter();
            let ready_at = lists
                .filter_map(|it| it.ready_at(options.since, until))
                .max();
            if let Some(ready_at) = ready_at.filter(|&time| time > now) {
                paysluice_stripe::sync::wait_until(ready_at, now).await?;
                follower
                    .clock
                    .set(follower.client.identity().await?.now.as_second());
                return with_steady_clock(follower, positions, options).await;
            }
        }
        // A start in the future would be kept, and nothing stored. One that is kept already outranks it.
        Extent::Follow => {
            let has_start = ListGroup::held(positions)?
                .iter()
                .any(|it| it.position.since.is_some());
            if let Some(since) = options.since.filter(|&it| !has_start && !has_come(it, now)) {
                let problem = format!("by Stripe's clock it is not yet {since}; run again then");
                return Err(Error::new(ErrorKind::TryLater, problem));
            }
        }
    }
    Ok(start)
}

async fn with_steady_clock(
    follower: &StripeFollower,
    positions: &Positions,
    options: &SyncOptions,
) -> Result<Start, Error> {
    for attempts in 1..=ATTEMPTS {
        if attempts > 1 {
            follower
                .clock
                .set(follower.client.identity().await?.now.as_second());
        }
        let (start, trend) = attempt(follower, positions, options).await?;
        if trend == ClockTrend::Steady || trend == ClockTrend::JumpsAhead && attempts > 1 {
            return Ok(start);
        }
    }
    let problem = "the `Date` headers of Stripe's replies disagree with each other; \
                   check the clock of any proxy on the way, and run again";
    Err(Error::new(ErrorKind::TryLater, problem))
}

/// The reply that bears out a sync's time is the first page of events, which it needs anyway.
async fn attempt(
    follower: &StripeFollower,
    positions: &Positions,
    options: &SyncOptions,
) -> Result<(Start, ClockTrend), Error> {
    let (client, began, mut now) = (&follower.client, Instant::now(), follower.clock.now());
    let mut seconds = vec![now];

    let is_booked = |group: &ListGroup| {
        let is_refused = group
            .refusal()
            .is_some_and(|it| !a_day_has_passed(it.at, now));
        group.resource == Resource::BALANCE_TRANSACTIONS && group.is_chosen && !is_refused
    };
    let mut balance = None;
    if ListGroup::all(positions, &options.resources, now)?
        .iter()
        .any(is_booked)
    {
        balance = Some(StripeBalance::ask(client).await);
    }
    if let Some(at) = balance.as_ref().and_then(StripeBalance::at) {
        seconds.push(at.as_second());
        now = now.max(at.as_second());
    }

    let mut start = Start {
        balance,
        ..begin_walk(follower, positions, options, now)?
    };
    let has_later_reply = match &mut start.events {
        Some(events) => match Pin::new(events).peek().await {
            Some(Err(error)) => is_refusal(error) && !is_account_invalid(error),
            first => first.is_some(),
        },
        None => false,
    };
    if !has_later_reply {
        client.identity().await?;
    }
    seconds.extend(client.clock().map(|time| time.as_second()));
    Ok((start, trend(&seconds, began.elapsed())))
}

fn begin_walk(
    follower: &StripeFollower,
    positions: &Positions,
    options: &SyncOptions,
    now: i64,
) -> Result<Start, Error> {
    let (mut walk, mut events) = (EventWalk::load(positions, now)?, None);
    if options.extent == Extent::Follow {
        walk.advance(now);
        events = Some(
            events::reader(&follower.client)
                .list(&walk.to_list)
                .peekable(),
        );
    }
    Ok(Start {
        now,
        balance: None,
        walk,
        events,
    })
}
