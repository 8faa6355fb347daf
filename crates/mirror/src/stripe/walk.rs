//! The walk of the events, which turns them into a queue of objects to read again.

use std::collections::HashSet;

use futures_util::TryStreamExt;
use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{Archive, Change, Filter, Select, State, TableDef};
use paysluice_stripe::{Client, Event, Resource};

use super::{
    family::Family,
    feed::Feed,
    queue::{self, Wanted},
    reader::{Reader, Stop, Whole},
    spans::time,
    tables,
    track::Round,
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
    feed: &mut Feed,
    families: &mut [Family],
    round: Round,
) -> Result<(), Stop> {
    let keeps_events =
        |it: &&mut Family| it.resource == Resource::EVENTS && it.is_held && it.is_chosen;
    if let Some(family) = families.iter_mut().find(keeps_events) {
        let covered = family.covered();
        family.track.follow(Resource::EVENTS, &covered, true, round);
    }
    let mut pieces = events(client).list(&feed.todo);
    while let Some(mut piece) = pieces.try_next().await? {
        let news = unseen(&run.archive, about_objects(client, &piece.found)?).await?;
        feed.held = true;
        feed.todo = feed.todo.without(&piece.complete);
        // Also an event that queues nothing is settled: its object is listed after it, if ever.
        let mut changes = vec![remember_seen(feed, &news)?, save(feed)?];
        changes.push(queue::add(&changed(families, news))?);
        if let Some(family) = families.iter_mut().find(keeps_events) {
            let since = family.track.since.unwrap_or(0);
            piece.found.retain(|event| event.second() >= Some(since));
            changes
                .extend(family.advance(piece.found, &piece.complete.within(&(since..i64::MAX)))?);
        }
        run.commit(changes).await?;
    }
    Ok(())
}

/// The events that name an object of some list.
pub(super) fn about_objects(client: &Client, listed: &[Whole]) -> Result<Vec<Event>, Error> {
    let events = listed
        .iter()
        .filter_map(Whole::object)
        .map(|it| client.event(it));
    let mut events = events.collect::<Result<Vec<_>, _>>()?;
    events.retain(|event| event.subject.is_some());
    Ok(events)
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
        family.wants(created).then_some(Wanted {
            resource: family.resource,
            id,
            created,
        })
    };
    events.into_iter().filter_map(wanted).collect()
}
