//! One sync of one account.

use futures_util::future::join_all;
use paysluice_store::Filter;
use paysluice_stripe::{Reason, Resource};

use super::{
    balance::{self, StripeBalance},
    discounts,
    effects::HeldLists,
    event_walk::{EventWalk, EventsSeen},
    events,
    follower::StripeFollower,
    group::ListGroup,
    is_account_invalid, is_refusal,
    list_sync::{ListSync, SyncContext},
    payouts, queue,
    recheck::SpareRequests,
    references,
    schedule::{Cadence, Schedule, phase_of},
    spans::time,
    start::{Start, start},
    stripe_error, tracking,
};
use crate::{Destination, Ending, Endings, Error, Extent, SyncOptions, positions::Positions};

const MOVEMENTS: Resource = Resource::BALANCE_TRANSACTIONS;

pub(super) async fn sync(
    follower: &StripeFollower,
    destination: &Destination,
    options: &SyncOptions,
) -> Result<Endings, Error> {
    let client = &follower.client;
    let positions = prepare_tables(destination, options).await?;
    let Start {
        now,
        mut balance,
        mut walk,
        events,
    } = start(follower, &positions, options).await?;
    let mut groups = ListGroup::all(&positions, &options.resources, now)?;
    let mut has_rewound = false;
    for group in &mut groups {
        has_rewound |= group.rewind(now);
    }
    if has_rewound {
        balance::forget_later_than(destination, time(now)).await?;
    }

    let mut schedule = first_schedule(&groups, &walk, options, now);
    let (held_lists, mut walk_ending) = (HeldLists::of(&groups), None);
    if let Some(events) = events {
        let walked = events::walk(
            destination,
            client,
            events,
            &mut walk,
            &mut groups,
            schedule,
        );
        (schedule.events_seen, walk_ending) = match walked.await {
            Ok(()) => (EventsSeen::All, None),
            Err(error) if is_account_invalid(&error) || stripe_error(&error).is_none() => {
                return Err(error);
            }
            Err(error) if is_refusal(&error) && !walk.was_served => {
                (EventsSeen::Forbidden, Some(without_events(&error)))
            }
            // Asking for its lists would only repeat the outage or the refusal for each of them.
            Err(error) if follower.is_connected => return Err(error),
            Err(error) => (EventsSeen::TooFew, Some(Ending::Failed(error))),
        };
        schedule.unknown_before = walk.unknown_before;
    }
    destination
        .commit(vec![walk.save()?, events::forget_seen(&walk)])
        .await?;

    groups.retain(|group| group.is_chosen);
    let mut endings = Endings::new();
    if follower.is_connected {
        schedule.cadence = Cadence::InTurns {
            phase: phase_of(&destination.scope.account),
            is_active: walk.is_active() || options.extent != Extent::Follow,
            doubts_refusals_until: match options.resources.is_empty() {
                true => walk.newest_event,
                false => now,
            },
        };
        set_aside_idle(destination, &mut groups, schedule, &mut endings).await?;
        if groups
            .iter()
            .any(|it| it.resource == MOVEMENTS && it.recent_refusal(schedule).is_none())
        {
            balance = Some(
                StripeBalance::ask(client)
                    .await
                    .agreeing_with(&follower.clock),
            );
        }
    }
    let context = SyncContext {
        destination,
        client,
        schedule,
        balance_at: balance
            .as_ref()
            .and_then(StripeBalance::at)
            .map(|at| at.as_second()),
        spare: &SpareRequests::new(&groups, schedule),
        held_lists: &held_lists,
        read_ahead: &follower.read_ahead,
    };
    let has_listed_movements =
        sync_groups(context, &mut groups, options.extent, &mut endings).await?;

    if let Some(balance) = balance.filter(|_| has_listed_movements) {
        let noted = balance.note(destination).await;
        let linked = payouts::link_waiting(destination, client, time(now)).await;
        if let Err(error) = noted.and(linked)
            && let Some(ending @ Ending::Complete) = endings.get_mut(&MOVEMENTS.table())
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

/// Checks the stored groups' tables, and makes those that are missing. Gives the positions after that.
async fn prepare_tables(
    destination: &Destination,
    options: &SyncOptions,
) -> Result<Positions, Error> {
    let positions = create_tables(destination, destination.positions().await?, options).await?;
    if options.extent == Extent::Follow
        && tracking::update(destination, &positions, &options.resources).await?
    {
        return create_tables(destination, destination.positions().await?, options).await;
    }
    Ok(positions)
}

async fn create_tables(
    destination: &Destination,
    positions: Positions,
    options: &SyncOptions,
) -> Result<Positions, Error> {
    let groups = ListGroup::all(&positions, &options.resources, 0)?;
    let held = groups.iter().filter(|group| group.is_held);
    let tables: Vec<_> = held
        .flat_map(ListGroup::tables)
        .chain([queue::table(), events::seen(), references::table()])
        .collect();
    match destination.create(&tables).await? {
        true => destination.positions().await,
        false => Ok(positions),
    }
}

fn first_schedule(
    groups: &[ListGroup],
    walk: &EventWalk,
    options: &SyncOptions,
    now: i64,
) -> Schedule {
    let since = options.since.map(|since| since.as_second().max(0));
    let starts = groups.iter().filter_map(|group| group.position.since);
    Schedule {
        now,
        since: since.filter(|&second| second <= now + 1),
        usual_since: starts.min().unwrap_or(0),
        unknown_before: walk.unknown_before,
        events_seen: EventsSeen::All,
        cadence: Cadence::Daily,
    }
}

/// Leaves only those of a connected account's groups that have anything to do.
async fn set_aside_idle(
    destination: &Destination,
    groups: &mut Vec<ListGroup>,
    schedule: Schedule,
    endings: &mut Endings,
) -> Result<(), Error> {
    // Sellers differ in what they have, so naming a list demands it only of the platform.
    groups.iter_mut().for_each(|group| group.is_named = false);
    let lists_movements =
        |it: &ListGroup| it.is_held && schedule.lists_newest(it.resource, &it.position);
    // Twice a day all groups take part, to record how far the events have shown them complete.
    if !schedule.is_idle() || groups.iter().any(lists_movements) {
        return Ok(());
    }
    let queued = queue::lists_with(&destination.archive, Filter::all()).await?;
    let is_done =
        |it: &mut ListGroup| it.is_held && !queued.contains(&it.resource) && !it.has_work(schedule);
    // What another list brings may name an object that must be fetched.
    let wanted = destination
        .archive
        .count_in(&references::table(), references::all_wanted())
        .await?;
    let is_quiet = wanted == 0 && groups.iter_mut().all(is_done);
    for group in groups.extract_if(.., |it| is_done(it) && (is_quiet || !it.is_referenced())) {
        end(endings, &group, &Ending::Complete);
    }
    Ok(())
}

fn end(endings: &mut Endings, group: &ListGroup, ending: &Ending) {
    endings.extend(group.resources().map(|it| (it.table(), ending.clone())));
    // The failure of a list that brings discounts is told once, under its own name.
    if group.keeps_discounts() && matches!(ending, Ending::Complete) {
        endings.insert(Resource::DISCOUNTS.table(), Ending::Complete);
    }
}

/// Syncs them side by side. Tells whether the balance transactions were listed to their end.
async fn sync_groups(
    context: SyncContext<'_>,
    groups: &mut [ListGroup],
    extent: Extent,
    endings: &mut Endings,
) -> Result<bool, Error> {
    let (now, mut lists) = (context.schedule.now, Vec::new());
    for group in groups.iter_mut() {
        match group.recent_refusal(context.schedule) {
            Some(reason) => {
                let again = "It is tried again daily, or when it is asked for by name.";
                end(
                    endings,
                    group,
                    &Ending::Skipped(format!("{reason} {again}")),
                );
            }
            None => lists.push(ListSync::new(context, group)),
        }
    }
    let outcomes = read_all(context, &mut lists, extent).await?;

    let (mut changes, mut has_listed_movements) = (Vec::new(), false);
    for (mut list, outcome) in lists.into_iter().zip(outcomes) {
        let (outcome, group) = (outcome.and_then(|()| list.finish()), &*list.group);
        let ending = match outcome {
            Ok((checkpoint, objects)) => {
                changes.extend(checkpoint);
                has_listed_movements |= group.resource == MOVEMENTS;
                objects.map_or_else(Ending::Failed, |()| Ending::Complete)
            }
            // Every list would say the same.
            Err(error) if is_account_invalid(&error) => return Err(error),
            Err(error) if is_refusal(&error) && !group.is_held && !group.is_named => {
                let reason = reason_for_skipping(&error);
                changes.push(group.refuse(reason.clone(), now)?);
                Ending::Skipped(reason)
            }
            Err(error) => Ending::Failed(error),
        };
        end(endings, group, &ending);
    }
    changes.extend(discounts::progress(groups)?);
    // With nothing readable, the key or the address is about to be mended: remember no refusal.
    if !endings.values().all(Ending::is_skipped) {
        context.destination.commit(changes).await?;
    }
    Ok(has_listed_movements)
}

async fn read_all(
    context: SyncContext<'_>,
    lists: &mut [ListSync<'_>],
    extent: Extent,
) -> Result<Vec<Result<(), Error>>, Error> {
    if let Extent::Fixed { until } = extent {
        let since = context.schedule.since.unwrap_or(0);
        let until = until.map(|it| it.as_second());
        let exports = lists.iter_mut().map(|it| it.export(since, until));
        return Ok(join_all(Vec::from_iter(exports)).await);
    }
    let mut outcomes = join_all(Vec::from_iter(lists.iter_mut().map(ListSync::follow))).await;

    // A change that one list found may have queued an object of a list that was done by then.
    let waiting = queue::lists_with(&context.destination.archive, queue::all_untried()).await?;
    let mut drains = Vec::new();
    for (list, outcome) in lists.iter_mut().zip(&mut outcomes) {
        if outcome.is_ok() && waiting.contains(&list.group.resource) {
            drains.push(async move { *outcome = list.drain_queue().await });
        }
    }
    join_all(drains).await;

    for resource in Resource::REFERENCED {
        for (list, outcome) in lists.iter_mut().zip(&mut outcomes) {
            if outcome.is_ok() && list.group.resource == resource && list.group.is_held {
                *outcome = list.fetch_referenced().await;
            }
        }
    }
    Ok(outcomes)
}

/// Most accounts lack some lists. That is no failure, and all of them get the same words.
fn reason_for_skipping(error: &Error) -> String {
    match error.reason() {
        Some(Reason::NotEnabled) => {
            "the account, or its API version, does not have this.".to_owned()
        }
        _ => error.to_string(),
    }
}

fn without_events(refusal: &Error) -> Ending {
    Ending::Skipped(format!(
        "{refusal} Until then, changes to older objects arrive only once a day, when every list is read again."
    ))
}
