//! The walk of the events, which turns them into a queue of objects to read again.

use std::collections::{BTreeSet, HashSet};

use futures_util::{TryStreamExt, stream::Peekable};
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{Archive, Filter, Select, TableDef};
use paysluice_stripe::{
    Client, Resource,
    sync::{Effect, Event},
};

use super::{
    discounts,
    effects::HeldLists,
    event_walk::EventWalk,
    group::ListGroup,
    list_position::DAY,
    objects::WithChildren,
    queue::{self, QueuedObject, Reason},
    reader::{Listing, Reader},
    schedule::Schedule,
    spans::{Spans, time},
    tables, writing,
};
use crate::{Change, Destination, Error, select::texts};

/// The events that have been acted on and that the next walk will meet again.
pub(super) fn seen() -> TableDef {
    let fields = [
        Field::required("id", Type::Text),
        Field::required("created", Type::Timestamp),
    ];
    TableDef::new("_stripe_seen", Schema::new(fields))
        .key(&["id"])
        .scoped_by(tables::ACCOUNT_ID)
        .index(&[tables::ACCOUNT_ID, "created"])
}

/// The change that forgets the events that no walk will meet any more.
pub(super) fn forget_seen(walk: &EventWalk) -> Change {
    Change::remove(
        seen(),
        Filter::all().before("created", time(walk.unsettled_from())),
    )
}

fn remember_seen(walk: &EventWalk, events: &[Event]) -> Result<Change, Error> {
    let recent = events
        .iter()
        .filter(|it| walk.will_see_again(it.created.as_second()));
    let (ids, times) = recent
        .map(|it| (Some(it.id.clone()), Some(it.created)))
        .unzip();
    let table = seen();
    let rows = Batch::new(
        table.schema().clone(),
        [Column::Text(ids), Column::Timestamp(times)],
    )?;
    Ok(Change::Current { table, rows })
}

pub(super) fn reader(client: &Client) -> Reader {
    Reader::new(client, Resource::EVENTS)
}

/// Queues what has changed in every stored group, whether or not this run syncs it.
pub(super) async fn walk(
    destination: &Destination,
    client: &Client,
    mut parts: Peekable<Listing>,
    walk: &mut EventWalk,
    groups: &mut [ListGroup],
    schedule: Schedule,
) -> Result<(), Error> {
    let keeps_events =
        |it: &&mut ListGroup| it.resource == Resource::EVENTS && it.is_held && it.is_chosen;
    if let Some(group) = groups.iter_mut().find(keeps_events) {
        let covered = group.covered();
        let schedule = schedule.reaching_back_to(group.asked_since);
        group
            .position
            .follow(Resource::EVENTS, &covered, true, schedule);
    }
    let (held_lists, oldest) = (HeldLists::of(groups), walk.unsettled_from());
    while let Some(part) = parts.try_next().await? {
        let mut new_events = unseen(
            &destination.archive,
            about_objects(client, &part.objects.found),
        )
        .await?;
        walk.was_served = true;
        let newest = part
            .objects
            .found
            .iter()
            .filter_map(WithChildren::second)
            .max();
        walk.newest_event = walk.newest_event.max(newest.unwrap_or(0));
        walk.to_list = walk.to_list.without(&part.complete);
        // A walk that takes over an hour can lose its oldest events.
        if client
            .clock()
            .is_some_and(|now| oldest < now.as_second() - 30 * DAY)
        {
            walk.unknown_before = schedule.now;
        }
        // Also an event that queues nothing is settled: its object is listed after it, if ever.
        let mut changes = vec![remember_seen(walk, &new_events)?, walk.save()?];

        let effects =
            BTreeSet::from_iter(new_events.iter_mut().flat_map(|it| it.effects.drain(..)));
        changes.push(held_lists.queue(&destination.archive, &effects).await?);
        for group in groups.iter_mut().filter(|group| group.is_held) {
            if effects.contains(&Effect::AddsTo(group.resource)) {
                group.position.must_list = true;
                changes.extend(group.checkpoint()?);
            }
        }
        changes.extend(discounts::mark_ended(groups, &new_events));
        let mut wanted = changed(groups, new_events);
        if let Some(group) = groups.iter_mut().find(keeps_events) {
            // Its sync tries them by id, and names them.
            wanted.extend(part.objects.failed.iter().map(|failure| QueuedObject {
                resource: Resource::EVENTS,
                id: failure.id.clone(),
                created: None,
            }));
            group.note(&part.objects.found);
            group.advance(&part.complete, &Spans::default());
            let writes = writing::write(destination, group, part.objects, i64::MAX).await?;
            changes.extend(writes.changes.into_iter().chain(group.checkpoint()?));
        }
        changes.push(queue::add(&wanted, Reason::Announced)?);
        destination.commit(changes).await?;
    }
    Ok(())
}

/// The events that tell of objects of some list.
pub(super) fn about_objects(client: &Client, listed: &[WithChildren]) -> Vec<Event> {
    let mut events = Vec::new();
    for object in listed.iter().filter_map(WithChildren::object) {
        match client.event(object) {
            Ok(event) if event.subject.is_none() && event.effects.is_empty() => {}
            Ok(mut event) => {
                // Such an object may be stored although it is outside the range.
                let subject = event.subject.as_ref();
                let named = subject.filter(|it| Resource::REFERENCED.contains(&it.resource));
                event
                    .effects
                    .extend(named.map(|it| Effect::Changes(it.resource, it.id.clone())));
                events.push(event);
            }
            Err(_) => tracing::warn!(
                "Stripe's event `{}` does not say what has changed, so that change arrives within 30 days",
                object.id.escape_debug()
            ),
        }
    }
    events
}

/// Those of the events that no sync has acted on.
async fn unseen(archive: &Archive, mut events: Vec<Event>) -> Result<Vec<Event>, Error> {
    let among = Filter::all().one_of_texts("id", events.iter().map(|it| &it.id));
    let known = archive.select(Select::new(&seen(), among)).await?;
    let known: HashSet<_> = texts(&known).collect();
    events.retain(|event| !known.contains(event.id.as_str()));
    Ok(events)
}

/// The objects of stored groups that the events name.
pub(super) fn changed(groups: &[ListGroup], events: Vec<Event>) -> Vec<QueuedObject> {
    let wanted = |event: Event| {
        let subject = event.subject?;
        let stores_it =
            |it: &&ListGroup| it.is_held && it.resources().any(|it| it == subject.resource);
        let group = groups.iter().find(stores_it)?;
        let (id, created) = match subject.parent {
            Some(parent) => (parent, None),
            None => (subject.id, subject.created.map(|it| it.as_second())),
        };
        let is_followed = created.is_none_or(|second| group.followed().contains(second));
        is_followed.then_some(QueuedObject {
            resource: group.resource,
            id,
            created,
        })
    };
    events.into_iter().filter_map(wanted).collect()
}
