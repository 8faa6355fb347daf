//! Keeps Stripe's tables equal to the account.
//!
//! A sync notes Stripe's time, walks the events into a queue of changed objects, and then lets each
//! family (a list with its nested lists) read its share, side by side. Whatever is read after the
//! walk is at least as new as every queued event, so storing an object takes it off the queue.

mod compare;
mod cost;
mod estimate;
mod family;
mod feed;
mod follower;
mod identity;
mod open;
mod queue;
mod reader;
mod spans;
mod tables;
mod track;
mod verify;
mod walk;

use futures_util::future::join_all;
use paysluice_flow::ErrorKind;
use paysluice_store::{Change, State};
use paysluice_stripe::{Client, Refusal, Resource};

pub(crate) use self::{estimate::reads_a_month, verify::verify};
use self::{
    family::Family, feed::News, follower::Follower, open::Spare, reader::Stop, track::Round,
};
use crate::{Ending, Endings, Error, Extent, SyncOptions, ledger, run::Run};

pub(crate) async fn sync(
    run: &Run,
    client: &Client,
    options: &SyncOptions,
) -> Result<Endings, Error> {
    let state = run.archive.state().await?;
    let checked = identity::check(&run.archive, &state, client).await?;
    let (client, mut now) = (&checked.client, checked.now);
    // A start in the future would be kept, and nothing stored. One that is kept already outranks it.
    let has_start = (Family::held(&state)?.iter()).any(|it| it.track.since.is_some());
    let must_have_come = match options.extent {
        Extent::Fixed { until } => until.max(options.since),
        Extent::Follow => options.since.filter(|_| !has_start),
    };
    if let Some(time) = must_have_come.filter(|time| time.as_second() > now + 1) {
        let problem = format!("by Stripe's clock it is not yet {time}; run again then");
        return Err(Error::new(ErrorKind::TryLater, problem));
    }

    prepare_tables(run, &state, options).await?;
    checked.remember(run).await?;
    // Read again, since a table that was dropped starts afresh.
    let state = run.archive.state().await?;
    let mut families = Family::all(&state, &options.resources, now)?;
    let mut feed = walk::load(&state, now)?;

    let is_booked = |it: &Family| {
        it.resource == Resource::BALANCE_TRANSACTIONS
            && it.is_chosen
            && it.recent_refusal(now).is_none()
    };
    let mut balance = None;
    if families.iter().any(is_booked) {
        let answer = balance.insert(ledger::StripeBalance::ask(client).await);
        now = answer.at().map_or(now, |at| now.max(at.as_second()));
    }
    if options.extent == Extent::Follow {
        feed.advance(now);
    }
    run.commit(vec![walk::save(&feed)?, walk::forget_seen(&feed)])
        .await?;

    let mut round = Round {
        now,
        since: (options.since.map(|since| since.as_second().max(0))).filter(|&it| it <= now + 1),
        usual_since: families
            .iter()
            .filter_map(|it| it.track.since)
            .min()
            .unwrap_or(0),
        unknown_before: feed.unknown_before,
        news: News::Complete,
    };
    let mut walk_ending = None;
    if options.extent == Extent::Follow {
        (round.news, walk_ending) =
            match walk::walk(run, client, &mut feed, &mut families, round).await {
                Ok(()) => (News::Complete, None),
                Err(Stop::Other(error)) => return Err(error),
                Err(stop) if stop.is_refusal() && !feed.held => {
                    (News::Never, Some(without_events(&stop)))
                }
                Err(stop) => (News::Delayed, Some(Ending::Failed(stop.into()))),
            };
    }

    families.retain(|family| family.is_chosen);
    let spare = Spare::new(&families, round);
    let syncs =
        (families.iter_mut()).map(|it| sync_family(run, client, it, options.extent, round, &spare));
    let outcomes = join_all(syncs.collect::<Vec<_>>()).await;
    let (mut endings, mut changes) = (Endings::new(), Vec::new());
    for (family, (ending, last_changes)) in families.iter().zip(outcomes) {
        endings.extend(family.resources().map(|it| (it.table(), ending.clone())));
        changes.extend(last_changes);
    }
    // With nothing readable, the key or the address is about to be mended: remember no refusal.
    if families.iter().any(|family| family.is_held) {
        run.commit(changes).await?;
    }

    if let Some(balance) = balance
        && let Some(ending @ Ending::Complete) =
            endings.get_mut(&Resource::BALANCE_TRANSACTIONS.table())
    {
        let noted = balance.note(run).await;
        let linked = ledger::link_payouts(run, client, spans::time(now)).await;
        *ending = (noted.and(linked)).map_or_else(Ending::Failed, |()| Ending::Complete);
    }

    let events = Resource::EVENTS.table();
    if !matches!(endings.get(&events), Some(Ending::Failed(_))) {
        endings.extend(walk_ending.map(|ending| (events, ending)));
    }
    Ok(endings)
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

/// Gives how it ended, and the changes that record that. An idle sync commits them all at once.
async fn sync_family(
    run: &Run,
    client: &Client,
    family: &mut Family,
    extent: Extent,
    round: Round,
    spare: &Spare,
) -> (Ending, Vec<Change>) {
    if let Some(reason) = family.recent_refusal(round.now) {
        let reason = format!("{reason} It is tried again daily, or when --resources names it.");
        return (Ending::Skipped(reason), Vec::new());
    }
    let mut follower = Follower::new(run, client, family);
    let outcome = match extent {
        Extent::Follow => follower.follow(round, spare).await,
        Extent::Fixed { until } => {
            let until = until.map(|until| until.as_second());
            follower
                .export(round.since.unwrap_or(0), until, round.now)
                .await
        }
    };
    match outcome {
        Ok(changes) => (Ending::Complete, changes),
        Err(stop) if stop.is_refusal() && !family.is_held && !family.is_named => {
            let reason = reason_for_skipping(&stop);
            let remembered = family.refuse(reason.clone(), round.now);
            (Ending::Skipped(reason), remembered.into_iter().collect())
        }
        Err(stop) => (Ending::Failed(stop.into()), Vec::new()),
    }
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
