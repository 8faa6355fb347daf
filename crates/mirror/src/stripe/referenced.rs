//! Fetches the objects that stored rows name and a list has not brought, and keeps them current.

use std::{collections::HashSet, ops::Range};

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paysluice_store::{Archive, Filter, Select};
use paysluice_stripe::{Object, Resource};

use super::{
    cost::PAGE,
    event_walk::EventsSeen,
    group::ListGroup,
    list_position::DAY,
    list_sync::ListSync,
    objects::Objects,
    queue::{self, QueuedObject, Reason},
    references,
    spans::Spans,
    tables,
};
use crate::{Change, Error};

/// How many ids are in memory at a time.
const SLICE: usize = 2_000;

/// For fewer objects, listing the older history is not worth a try.
const WORTH_LISTING: u64 = 20;

/// After so many pages in a row with no wanted object, the rest are fetched by id.
const MOST_VAIN_PAGES: u64 = 5;

/// Each object outside the range is read again once in so many days, as the sweep reads the others.
const CYCLE_DAYS: i64 = 28;

impl ListSync<'_> {
    pub(super) async fn fetch_referenced(&mut self) -> Result<(), Error> {
        let (archive, list) = (&self.context.destination.archive, self.group.resource);
        let wanted = self.forget_stored().await?;
        if wanted >= WORTH_LISTING && !self.group.is_costly() {
            self.list_older(wanted).await?;
        }
        // Those that fail stay wanted, and so come first in every later slice.
        let mut failed = 0;
        loop {
            let wanted = Select::new(&references::table(), references::wanted(list));
            let slice = wanted.ascending("id").offset(failed).limit(SLICE);
            let ids = tables::select_ids(archive, slice).await?;
            if ids.is_empty() {
                return Ok(());
            }
            let mut fetches = self.reader.fetch(ids);
            while let Some(objects) = fetches.try_next().await? {
                let answered = HashSet::<_>::from_iter(objects.answered());
                failed += objects
                    .failed
                    .iter()
                    .filter(|it| !answered.contains(&it.id))
                    .count();
                self.store_referenced(objects).await?;
            }
        }
    }

    /// Forgets those that a listing has brought since they were noted. Tells how many are left.
    async fn forget_stored(&self) -> Result<u64, Error> {
        let (destination, list) = (self.context.destination, self.group.resource);
        let (archive, mut left) = (&destination.archive, 0);
        loop {
            let wanted = Select::new(&references::table(), references::wanted(list));
            let ids = tables::select_ids(
                archive,
                wanted.ascending("id").offset(left).limit(50 * SLICE),
            )
            .await?;
            if ids.is_empty() {
                return Ok(left as u64);
            }
            for ids in ids.chunks(SLICE) {
                let among =
                    Select::new(&tables::table(list), Filter::all().one_of_texts("id", ids));
                let stored = tables::select_ids(archive, among).await?;
                left += ids.len() - stored.len();
                if !stored.is_empty() {
                    destination
                        .commit(vec![references::remove(list, stored)])
                        .await?;
                }
            }
        }
    }

    /// Lists what is older than the range, for as long as that takes fewer requests than fetching would.
    async fn list_older(&mut self, wanted: u64) -> Result<(), Error> {
        let (archive, list) = (&self.context.destination.archive, self.group.resource);
        let start = self.group.covered().iter().next().map_or(0, |it| it.start);
        let mut parts = self.reader.list(&Spans::from(0..start));
        let (mut pages, mut vain_pages, mut found) = (0, 0, 0);
        // What a failed listing has not brought is fetched by id, and any error is told then.
        while let Some(Ok(part)) = parts.next().await {
            let mut listed = part.objects.found;
            let new_pages = listed.len().div_ceil(PAGE) as u64;
            let among = references::wanted(list).one_of_texts("id", listed.iter().map(|it| &it.id));
            let hits =
                tables::select_ids(archive, Select::new(&references::table(), among)).await?;
            let hits = HashSet::<String>::from_iter(hits);
            listed.retain(|it| hits.contains(&it.id));
            (pages, found) = (pages + new_pages, found + hits.len() as u64);
            vain_pages = if hits.is_empty() {
                vain_pages + new_pages
            } else {
                0
            };
            self.store_referenced(Objects::of(listed)).await?;
            if vain_pages >= MOST_VAIN_PAGES.min(wanted.saturating_sub(found))
                || pages > found + MOST_VAIN_PAGES
            {
                break;
            }
        }
        Ok(())
    }

    async fn store_referenced(&mut self, mut objects: Objects) -> Result<(), Error> {
        let list = self.group.resource;
        objects.are_referenced = true;
        let mut changes = vec![references::remove(list, objects.answered())];
        let mut unknown = std::mem::take(&mut objects.gone);
        unknown.retain(|id| !objects.stubs.contains(id));
        changes.push(references::save(list, unknown, true)?);
        changes.push(store_stubs(list, &objects.stubs)?);
        self.store(objects, changes).await
    }

    /// Queues those stored objects outside the range whose turn has come, since no listing reads them.
    pub(super) async fn recheck_outsiders(&mut self) -> Result<(), Error> {
        let (destination, schedule) = (self.context.destination, self.context.schedule);
        let (group, today) = (&mut *self.group, schedule.now.div_euclid(DAY));
        let last = group.position.outsiders_day.replace(today).unwrap_or(today);
        let has_missed_events = group.position.has_missed_events(schedule);
        if !group.is_held || last >= today && !has_missed_events {
            return Ok(());
        }
        let is_unannounced = has_missed_events
            || schedule.events_seen == EventsSeen::Forbidden
            || group.is_read_daily();
        let has_turn = |id: &String| {
            let turns_by =
                |day: i64| (day + id.bytes().map(i64::from).sum::<i64>()).div_euclid(CYCLE_DAYS);
            is_unannounced || turns_by(last) < turns_by(today)
        };
        let ids = outsiders(
            &destination.archive,
            group,
            &(Timestamp::MIN..Timestamp::MAX),
            schedule.now,
            has_turn,
        )
        .await?;
        let resource = group.resource;
        let due = ids.into_iter().map(|id| QueuedObject {
            resource,
            id,
            created: None,
        });
        let queued = queue::add_missing(&destination.archive, due.collect(), Reason::Recheck);
        destination.commit(vec![queued.await?]).await
    }
}

/// The ids of the stored objects that lie in no second which the group lists.
pub(super) async fn outsiders(
    archive: &Archive,
    group: &ListGroup,
    range: &Range<Timestamp>,
    now: i64,
    is_wanted: impl Fn(&String) -> bool,
) -> Result<Vec<String>, Error> {
    let (table, mut ids) = (tables::table(group.resource), Vec::new());
    let unlisted = Spans::from(0..now + 1).without(&group.history(now));
    for times in unlisted.0.within(range).ranges() {
        let within = tables::present().within("created", times);
        let found = tables::select_ids(archive, Select::new(&table, within)).await?;
        ids.extend(found.into_iter().filter(&is_wanted));
    }
    Ok(ids)
}

/// A deleted customer gets a row of what Stripe still says of it, so that no join loses its payments.
fn store_stubs(list: Resource, ids: &[String]) -> Result<Change, Error> {
    let stub = |id: &String| {
        let json = serde_json::json!({"id": id, "object": list.kind(), "deleted": true});
        Object::parse(list, &json.to_string())
    };
    let stubs = ids.iter().map(stub).collect::<Result<_, _>>()?;
    let table = tables::table(list);
    let rows = tables::marked_rows(list, stubs, |_| true)?;
    Ok(Change::Current { table, rows })
}
