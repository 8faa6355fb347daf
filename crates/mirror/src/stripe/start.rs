//! The first requests of a run: whose account it is, what time it is, and its balance.

use std::pin::Pin;

use futures_util::{StreamExt, stream::Peekable};
use paysluice_flow::ErrorKind;
use paysluice_store::State;
use paysluice_stripe::{Client, Resource};
use tokio::time::Instant;

use super::{
    clock::{Course, course},
    family::Family,
    feed::Feed,
    identity::{self, Checked},
    reader::{Pieces, Stop},
    walk,
};
use crate::{Error, Extent, SyncOptions, ledger::StripeBalance, run::Run};

const ATTEMPTS: usize = 3;

/// What a run knows before it writes anything.
pub(super) struct Start {
    pub(super) checked: Checked,
    /// Stripe's clock, as a later reply bears it out.
    pub(super) now: i64,
    /// Asked for if the run keeps the ledger.
    pub(super) balance: Option<StripeBalance>,
    pub(super) feed: Feed,
    /// The events that a sync is to walk. An export walks none.
    pub(super) events: Option<Peekable<Pieces>>,
}

pub(super) async fn start(
    run: &Run,
    state: &State,
    client: &Client,
    options: &SyncOptions,
) -> Result<Start, Stop> {
    for attempts in 1..=ATTEMPTS {
        match attempt(run, state, client, options).await? {
            (start, Course::Steady) => return Ok(start),
            (start, Course::JumpsAhead) if attempts > 1 => return Ok(start),
            _ => {}
        }
    }
    let problem = "the `Date` headers of Stripe's replies disagree with each other; \
                   check the clock of any proxy on the way, and run again";
    Err(Error::new(ErrorKind::TryLater, problem).into())
}

/// The reply that bears out a sync's time is the first page of events, which it needs anyway.
async fn attempt(
    run: &Run,
    state: &State,
    client: &Client,
    options: &SyncOptions,
) -> Result<(Start, Course), Stop> {
    let began = Instant::now();
    let checked = identity::check(&run.archive, state, client).await?;
    let (client, mut now) = (&checked.client, checked.now);
    let mut seconds = vec![now];

    let is_booked = |family: &Family| {
        let is_refused = checked.is_same_key() && family.recent_refusal(now).is_some();
        family.resource == Resource::BALANCE_TRANSACTIONS && family.is_chosen && !is_refused
    };
    let mut balance = None;
    if Family::all(state, &options.resources, now)?
        .iter()
        .any(is_booked)
    {
        balance = Some(StripeBalance::ask(client).await);
    }
    if let Some(at) = balance.as_ref().and_then(StripeBalance::at) {
        seconds.push(at.as_second());
        now = now.max(at.as_second());
    }

    let (mut feed, mut events) = (walk::load(state, now)?, None);
    if options.extent == Extent::Follow {
        feed.advance(now);
        events = Some(walk::events(client).list(&feed.todo).peekable());
    }
    let has_later_reply = match &mut events {
        Some(events) => match Pin::new(events).peek().await {
            Some(Err(stop)) => stop.is_refusal(),
            first => first.is_some(),
        },
        None => false,
    };
    if !has_later_reply {
        client.identity().await?;
    }
    seconds.extend(client.clock().map(|time| time.as_second()));
    let start = Start {
        checked,
        now,
        balance,
        feed,
        events,
    };
    Ok((start, course(&seconds, began.elapsed())))
}
