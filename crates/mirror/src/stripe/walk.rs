//! The walk of the events, which turns them into a queue of objects to read again.

use std::collections::{BTreeSet, HashSet};

use futures_util::{TryStreamExt, stream::Peekable};
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{Archive, Change, Filter, Select, State, TableDef};
use paysluice_stripe::{Client, Effect, Event, Resource};

use super::{
    effects::Targets,
    family::Family,
    feed::Feed,
    objects::Whole,
    queue::{self, Reason, Wanted},
    reader::{Pieces, Reader, Stop},
    spans::{Spans, time},
    tables,
    track::{DAY, Round},
    writing,
};
use crate::{Error, Provider, provider::state_key, run::Run, select::texts};

/// The events that have been acted on and that the next walk will meet again.
pub(super) fn seen() -> TableDef {
    let fields = [
        Field::required("id", Type::Text),
        Field::required("created", Type::Timestamp),
    ];
    TableDef::new("_stripe_seen", Schema::new(fields))
        .key(&["id"])
        .index(&["created"])
}

/// The change that forgets the events that no walk will meet any more.
pub(super) fn forget_seen(feed: &Feed) -> Change {
    Change::Replace {
        table: seen(),
        filter: Filter::all().before("created", time(feed.unsettled_from())),
        rows: Vec::new(),
    }
}

fn remember_seen(feed: &Feed, events: &[Event]) -> Result<Change, Error> {
    let recent = events
        .iter()
        .filter(|it| feed.will_see_again(it.created.as_second()));
    let (ids, times) = recent
        .map(|it| (Some(it.id.clone()), Some(it.created)))
        .unzip();
    let table = seen();
    let rows = Batch::new(
        table.schema().clone(),
        [Column::Text(ids), Column::Timestamp(times)],
    )?;
    Ok(Change::Upsert { table, rows })
}

pub(super) fn load(state: &State, now: i64) -> Result<Feed, Error> {
    let feed = tables::recall(state, &state_key(Provider::Stripe, "events"))?;
    Ok(feed.unwrap_or_else(|| Feed::new(now)))
}

pub(super) fn save(feed: &Feed) -> Result<Change, Error> {
    tables::remember(state_key(Provider::Stripe, "events"), feed)
}

pub(super) fn events(client: &Client) -> Reader {
    Reader::new(client, Resource::EVENTS, std::iter::empty())
}

/// Queues what has changed in every stored family, whether or not this run syncs it.
pub(super) async fn walk(
    run: &Run,
    client: &Client,
    mut pieces: Peekable<Pieces>,
    feed: &mut Feed,
    families: &mut [Family],
    round: Round,
) -> Result<(), Stop> {
    let keeps_events =
        |it: &&mut Family| it.resource == Resource::EVENTS && it.is_held && it.is_chosen;
    if let Some(family) = families.iter_mut().find(keeps_events) {
        let (covered, round) = (family.covered(), round.reaching_back_to(family.asked_since));
        family.track.follow(Resource::EVENTS, &covered, true, round);
    }
    let (targets, oldest) = (Targets::of(families), feed.unsettled_from());
    while let Some(piece) = pieces.try_next().await? {
        let mut news = unseen(&run.archive, about_objects(client, &piece.objects.found)).await?;
        feed.held = true;
        feed.todo = feed.todo.without(&piece.complete);
        // A walk that takes over an hour can lose its oldest events.
        if client
            .clock()
            .is_some_and(|now| oldest < now.as_second() - 30 * DAY)
        {
            feed.unknown_before = round.now;
        }
        // Also an event that queues nothing is settled: its object is listed after it, if ever.
        let mut changes = vec![remember_seen(feed, &news)?, save(feed)?];

        let effects = BTreeSet::from_iter(news.iter_mut().flat_map(|it| it.effects.drain(..)));
        changes.push(targets.queue(&run.archive, &effects).await?);
        for family in families.iter_mut().filter(|family| family.is_held) {
            if effects.contains(&Effect::AddsTo(family.resource)) {
                family.track.must_list = true;
                changes.extend(family.position()?);
            }
        }
        let mut wanted = changed(families, news);
        if let Some(family) = families.iter_mut().find(keeps_events) {
            // Its follower tries them by id, and names them.
            wanted.extend(piece.objects.failed.iter().map(|failure| Wanted {
                resource: Resource::EVENTS,
                id: failure.id.clone(),
                created: None,
            }));
            family.note(&piece.objects.found);
            family.advance(&piece.complete, &Spans::default());
            let writes = writing::write(&run.archive, family, piece.objects, i64::MAX).await?;
            changes.extend(writes.changes.into_iter().chain(family.position()?));
        }
        changes.push(queue::add(&wanted, Reason::Announced)?);
        run.commit(changes).await?;
    }
    Ok(())
}

/// The events that tell of objects of some list.
pub(super) fn about_objects(client: &Client, listed: &[Whole]) -> Vec<Event> {
    let mut events = Vec::new();
    for object in listed.iter().filter_map(Whole::object) {
        match client.event(object) {
            Ok(event) if event.subject.is_none() && event.effects.is_empty() => {}
            Ok(event) => events.push(event),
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

/// The objects of stored families that the events name.
pub(super) fn changed(families: &[Family], events: Vec<Event>) -> Vec<Wanted> {
    let wanted = |event: Event| {
        let subject = event.subject?;
        let stores_it =
            |it: &&Family| it.is_held && it.resources().any(|it| it == subject.resource);
        let family = families.iter().find(stores_it)?;
        let (id, created) = match subject.parent {
            Some(parent) => (parent, None),
            None => (subject.id, subject.created.map(|it| it.as_second())),
        };
        let is_followed = created.is_none_or(|second| family.followed().contains(second));
        is_followed.then_some(Wanted {
            resource: family.resource,
            id,
            created,
        })
    };
    events.into_iter().filter_map(wanted).collect()
}
