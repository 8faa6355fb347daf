//! The walk of the events, which turns them into a queue of objects to read again.

use futures_util::TryStreamExt;
use paysluice_store::{Change, State};
use paysluice_stripe::{Client, Resource};

use super::{
    family::Family,
    feed::Feed,
    reader::{Reader, Stop, Whole},
    tables::{self, Wanted},
    track::Round,
};
use crate::{Error, Provider, provider::state_key, run::Run};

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
        let wanted = changed(client, feed, families, &piece.found)?;
        feed.held = true;
        feed.todo = feed.todo.without(&piece.complete);
        let mut changes = vec![tables::enqueue(&wanted)?, save(feed)?];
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

/// The objects of stored families that the events name, if they are news.
pub(super) fn changed(
    client: &Client,
    feed: &mut Feed,
    families: &[Family],
    events: &[Whole],
) -> Result<Vec<Wanted>, Stop> {
    let mut wanted = Vec::new();
    for object in events.iter().filter_map(Whole::object) {
        let event = client.event(object)?;
        // Also an event that queues nothing is settled: its object is listed after it, if ever.
        let is_news = feed.is_news(event.created.as_second(), &event.id);
        let Some(subject) = event.subject.filter(|_| is_news) else {
            continue;
        };
        let stores_it =
            |it: &&Family| it.is_held && it.resources().any(|it| it == subject.resource);
        let Some(family) = families.iter().find(stores_it) else {
            continue;
        };
        let (id, created) = match subject.parent {
            Some(parent) => (parent, None),
            None => (subject.id, subject.created.map(|it| it.as_second())),
        };
        if family.wants(created) {
            wanted.push(Wanted {
                resource: family.resource,
                id,
                created,
            });
        }
    }
    Ok(wanted)
}
