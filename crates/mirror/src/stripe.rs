//! Keeps Stripe's tables equal to the account.
//!
//! A sync notes Stripe's time, walks the events into a queue of changed objects, and then lets each
//! family (a list with its nested lists) read its share, side by side. Whatever is read after the
//! walk is at least as new as every queued event, so storing an object takes it off the queue.

mod check;
mod clock;
mod compare;
mod cost;
mod effects;
mod estimate;
mod family;
mod feed;
mod follower;
mod identity;
mod objects;
mod open;
mod queue;
mod reader;
mod setbacks;
mod spans;
mod start;
mod sweep;
mod tables;
mod track;
mod upgrade;
mod verify;
mod walk;
mod writing;

use futures_util::future::join_all;
use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_store::State;
use paysluice_stripe::{Client, Refusal, Resource};

use self::{
    effects::Targets,
    family::Family,
    feed::News,
    follower::{Follower, Shared},
    open::Spare,
    reader::Stop,
    start::Start,
    track::Round,
};
pub(crate) use self::{estimate::reads_a_month, upgrade::upgrade, verify::verify};
use crate::{Ending, Endings, Error, Extent, SyncOptions, ledger, run::Run};

pub(crate) async fn sync(
    run: &Run,
    client: &Client,
    options: &SyncOptions,
) -> Result<Endings, Error> {
    let state = run.archive.state().await?;
    let Start {
        checked,
        now,
        balance,
        mut feed,
        events,
    } = match start_when_ready(run, &state, client, options).await {
        Err(Stop::Stripe(error)) if !state.is_empty() => {
            remember_since(run, &state, options, options.since).await?;
            return Err(error.into());
        }
        start => start?,
    };
    let client = &checked.client;
    let since = options.since.filter(|since| since.as_second() <= now + 1);

    prepare_tables(run, &state, options).await?;
    checked.remember(run).await?;
    remember_since(run, &state, options, since).await?;
    // Read again, since a table that was dropped starts afresh.
    let state = run.archive.state().await?;
    let mut families = Family::all(&state, &options.resources, now)?;
    families.iter_mut().for_each(|family| family.rewind(now));
    run.commit(vec![walk::save(&feed)?, walk::forget_seen(&feed)])
        .await?;

    let starts = families.iter().filter_map(|family| family.track.since);
    let mut round = Round {
        now,
        since: since.map(|since| since.as_second().max(0)),
        usual_since: starts.min().unwrap_or(0),
        unknown_before: feed.unknown_before,
        news: News::Complete,
    };
    let (targets, mut walk_ending) = (Targets::of(&families), None);
    if let Some(events) = events {
        let walk = walk::walk(run, client, events, &mut feed, &mut families, round);
        (round.news, walk_ending) = match walk.await {
            Ok(()) => (News::Complete, None),
            Err(Stop::Other(error)) => return Err(error),
            Err(stop) if stop.is_refusal() && !feed.held => {
                (News::Never, Some(without_events(&stop)))
            }
            Err(stop) => (News::Delayed, Some(Ending::Failed(stop.into()))),
        };
        round.unknown_before = feed.unknown_before;
    }

    families.retain(|family| family.is_chosen);
    let shared = Shared {
        run,
        client,
        round,
        spare: &Spare::new(&families, round),
        targets: &targets,
    };
    let (mut endings, has_listed_movements) =
        sync_families(shared, &mut families, options.extent).await?;

    if let Some(balance) = balance.filter(|_| has_listed_movements) {
        let noted = balance.note(run).await;
        let linked = ledger::link_payouts(run, client, spans::time(now)).await;
        if let Err(error) = noted.and(linked)
            && let Some(ending @ Ending::Complete) =
                endings.get_mut(&Resource::BALANCE_TRANSACTIONS.table())
        {
            *ending = Ending::Failed(error);
        }
    }

    let events = Resource::EVENTS.table();
    if !matches!(endings.get(&events), Some(Ending::Failed(_))) {
        endings.extend(walk_ending.map(|ending| (events, ending)));
    }
    Ok(endings)
}

/// Waits, or fails, unless Stripe's clock has reached the range.
async fn start_when_ready(
    run: &Run,
    state: &State,
    client: &Client,
    options: &SyncOptions,
) -> Result<Start, Stop> {
    let start = start::start(run, state, client, options).await?;
    let now = spans::time(start.now);
    match options.extent {
        Extent::Fixed { until } => {
            let named = options.resources.as_slice();
            let lists = if named.is_empty() {
                Resource::ALL
            } else {
                named
            };
            let ready_at = lists
                .iter()
                .filter_map(|it| it.ready_at(options.since, until));
            if let Some(ready_at) = ready_at.max().filter(|&time| time > now) {
                paysluice_stripe::wait_until(ready_at, now).await?;
                return start::start(run, state, client, options).await;
            }
        }
        // A start in the future would be kept, and nothing stored. One that is kept already outranks it.
        Extent::Follow => {
            let has_start = Family::held(state)?
                .iter()
                .any(|it| it.track.since.is_some());
            let future = options
                .since
                .filter(|time| time.as_second() > start.now + 1);
            if let Some(time) = future.filter(|_| !has_start) {
                let problem = format!("by Stripe's clock it is not yet {time}; run again then");
                return Err(Error::new(ErrorKind::TryLater, problem).into());
            }
        }
    }
    Ok(start)
}

/// A sync's start holds from then on, also if Stripe cannot be reached this time.
async fn remember_since(
    run: &Run,
    state: &State,
    options: &SyncOptions,
    since: Option<Timestamp>,
) -> Result<(), Error> {
    let Some(since) = since.filter(|_| options.extent == Extent::Follow) else {
        return Ok(());
    };
    let mut changes = Vec::new();
    for family in Family::all(state, &options.resources, 0)? {
        if family.is_chosen {
            changes.extend(family.ask_since(since.as_second().max(0))?);
        }
    }
    run.commit(changes).await
}

/// Checks the stored families' tables, and makes those that are missing.
async fn prepare_tables(run: &Run, state: &State, options: &SyncOptions) -> Result<(), Error> {
    let families = Family::all(state, &options.resources, 0)?;
    let held = families.iter().filter(|family| family.is_held);
    let tables: Vec<_> = held
        .flat_map(Family::tables)
        .chain([queue::table(), walk::seen()])
        .collect();
    Ok(run.archive.create(&tables).await?)
}

/// Syncs them side by side. Also tells whether the balance transactions were listed to their end.
async fn sync_families(
    shared: Shared<'_>,
    families: &mut [Family],
    extent: Extent,
) -> Result<(Endings, bool), Error> {
    let Shared { run, round, .. } = shared;
    let (mut endings, mut followers) = (Endings::new(), Vec::new());
    let mut end = |family: &Family, ending: Ending| {
        endings.extend(family.resources().map(|it| (it.table(), ending.clone())));
    };
    for family in families.iter_mut() {
        match family.recent_refusal(round.now) {
            Some(reason) => {
                let again = "It is tried again daily, or when --resources names it.";
                end(family, Ending::Skipped(format!("{reason} {again}")));
            }
            None => followers.push(Follower::new(shared, family)),
        }
    }
    let outcomes = read_all(shared, &mut followers, extent).await?;

    let (mut changes, mut has_listed_movements) = (Vec::new(), false);
    for (mut follower, outcome) in followers.into_iter().zip(outcomes) {
        let (outcome, family) = (outcome.and_then(|()| follower.finish()), &*follower.family);
        let ending = match outcome {
            Ok((position, objects)) => {
                changes.extend(position);
                has_listed_movements |= family.resource == Resource::BALANCE_TRANSACTIONS;
                objects.map_or_else(Ending::Failed, |()| Ending::Complete)
            }
            // Every list would say the same.
            Err(Stop::Stripe(error)) if error.is_account_invalid() => return Err(error.into()),
            Err(stop) if stop.is_refusal() && !family.is_held && !family.is_named => {
                let reason = reason_for_skipping(&stop);
                changes.push(family.refuse(reason.clone(), round.now)?);
                Ending::Skipped(reason)
            }
            Err(stop) => Ending::Failed(stop.into()),
        };
        end(family, ending);
    }
    // With nothing readable, the key or the address is about to be mended: remember no refusal.
    if families.iter().any(|family| family.is_held) {
        run.commit(changes).await?;
    }
    Ok((endings, has_listed_movements))
}

async fn read_all(
    shared: Shared<'_>,
    followers: &mut [Follower<'_>],
    extent: Extent,
) -> Result<Vec<Result<(), Stop>>, Error> {
    if let Extent::Fixed { until } = extent {
        let (since, until) = (
            shared.round.since.unwrap_or(0),
            until.map(|it| it.as_second()),
        );
        let exports = followers.iter_mut().map(|it| it.export(since, until));
        return Ok(join_all(Vec::from_iter(exports)).await);
    }
    let mut outcomes = join_all(Vec::from_iter(followers.iter_mut().map(Follower::follow))).await;

    // A change that one list found may have queued an object of a list that was done by then.
    let waiting = queue::lists_with_untried(&shared.run.archive).await?;
    let mut drains = Vec::new();
    for (follower, outcome) in followers.iter_mut().zip(&mut outcomes) {
        if outcome.is_ok() && waiting.contains(&follower.family.resource) {
            drains.push(async move { *outcome = follower.drain_queue().await });
        }
    }
    join_all(drains).await;
    Ok(outcomes)
}

/// Most accounts lack some lists. That is no failure, and all of them get the same words.
fn reason_for_skipping(refusal: &Stop) -> String {
    match refusal {
        Stop::Stripe(error) if error.refusal() == Some(Refusal::NotEnabled) => {
            "the account, or its API version, does not have this.".to_owned()
        }
        _ => refusal.to_string(),
    }
}

fn without_events(refusal: &Stop) -> Ending {
    Ending::Skipped(format!(
        "{refusal} Until then, changes to older objects arrive only once a day, when every list is read again."
    ))
}
