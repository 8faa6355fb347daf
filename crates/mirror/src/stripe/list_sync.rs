//! Brings one group's tables up to date.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt};
use paysluice_stripe::{Client, Object, Resource, sync::Announced};
use tokio::sync::oneshot;

use super::{
    cost::PAGE,
    effects::HeldLists,
    event_walk::EventsSeen,
    group::{ListGroup, Member},
    list_failures::ListFailures,
    list_position::{DAY, Export, earliest, lists_its_newest_alone},
    objects::Objects,
    payouts,
    queue::{self, QueuedObject, Reason},
    read_ahead::ReadAhead,
    reader::Reader,
    recheck::{self, SpareRequests},
    schedule::{Cadence, Schedule},
    spans::{Span, Spans, time},
    writing::{self, Writes},
};
use crate::{Change, Destination, Error};

/// What the syncs of one run share.
#[derive(Clone, Copy)]
pub(super) struct SyncContext<'a> {
    pub(super) destination: &'a Destination,
    pub(super) client: &'a Client,
    pub(super) schedule: Schedule,
    /// When Stripe gave the balance, which the balance transactions must reach.
    pub(super) balance_at: Option<i64>,
    pub(super) spare: &'a SpareRequests,
    pub(super) held_lists: &'a HeldLists,
    pub(super) read_ahead: &'a ReadAhead,
}

pub(super) struct ListSync<'a> {
    pub(super) context: SyncContext<'a>,
    pub(super) reader: Reader,
    pub(super) group: &'a mut ListGroup,
    pub(super) failures: ListFailures,
    /// The first second whose objects are new since the last sync. `None` if this run reads all of
    /// a range anyway, and so need not follow up on what it finds.
    new_from: Option<i64>,
    /// The range of an export.
    exported: Option<Span>,
    /// Told when a listing has filled a page.
    on_long_listing: Option<oneshot::Sender<()>>,
}

impl<'a> ListSync<'a> {
    pub(super) fn new(mut context: SyncContext<'a>, group: &'a mut ListGroup) -> Self {
        if group.resource == Resource::BALANCE_TRANSACTIONS {
            context.schedule.now = context.schedule.now.max(context.balance_at.unwrap_or(0));
        }
        Self {
            context,
            reader: Reader::of(context.client, group),
            group,
            failures: ListFailures::default(),
            new_from: None,
            exported: None,
            on_long_listing: None,
        }
    }

    /// Reads what is missing, new or changed, and the day's slice of the rest.
    pub(super) async fn follow(&mut self) -> Result<(), Error> {
        let SyncContext {
            destination,
            spare,
            schedule,
            ..
        } = self.context;
        // The walk has planned for the table of events, and read its newest rows.
        if self.group.resource != Resource::EVENTS || !self.group.is_held {
            if self.group.is_referenced() {
                self.recheck_outsiders().await?;
            }
            self.plan_history().await?;
            let wanted = self.group.is_named || self.has_new_objects().await?;
            let (resource, covered) = (self.group.resource, self.group.covered());
            let schedule = schedule.reaching_back_to(self.group.asked_since);
            let newest_from = self
                .group
                .position
                .follow(resource, &covered, wanted, schedule);
            self.group.adopt_children(schedule.now);
            self.group.begin_sweeps(schedule.now);
            if let Some(second) = newest_from {
                self.list_newest_back_to(second).await?;
            }
        }
        if !schedule.is_idle() || self.group.resource == Resource::BALANCE_TRANSACTIONS {
            recheck::plan(destination, self.group, spare, schedule.now).await?;
        }
        self.backfill(self.group.position.to_list.clone()).await?;
        self.drain_queue().await
    }

    /// Reads one range.
    pub(super) async fn export(&mut self, since: i64, until: Option<i64>) -> Result<(), Error> {
        let (group, now) = (&mut *self.group, self.context.schedule.now);
        let range = since..until.unwrap_or(now + 1);
        let named = || group.members.iter().skip(1).filter(|child| child.is_named);
        let parents = match named().any(Member::has_own_time) {
            true => 0..now + 1,
            false => range.clone(),
        };
        let export = Export {
            since,
            until,
            began_at: now,
            named: named().map(|child| child.resource.to_string()).collect(),
        };
        group
            .position
            .export(group.resource, export, parents.clone());
        self.exported = Some(range);
        self.backfill(self.group.position.to_list.within(&parents))
            .await?;
        self.drain_queue().await
    }

    /// Gives the changes that record how far it has come, and names the objects that have failed.
    pub(super) fn finish(&mut self) -> Result<(Vec<Change>, Result<(), Error>), Error> {
        self.failures.check_listings()?;
        let (group, outcome) = (&mut *self.group, self.failures.check_objects());
        let Schedule {
            now, events_seen, ..
        } = self.context.schedule;
        if !group.is_held {
            return Ok((Vec::new(), outcome));
        }
        let is_announced =
            events_seen == EventsSeen::All && group.resource.announced() == Announced::Always;
        if self.exported.is_none() && is_announced {
            let since = earliest(group.resource, group.position.since.unwrap_or(now), now);
            group.advance(&(since..now + 1).into(), &self.failures.seconds);
        }
        let is_complete = outcome.is_ok() && events_seen != EventsSeen::TooFew;
        if is_complete {
            for member in group.members.iter_mut().skip(1) {
                group.position.add_child(member.resource);
                match &self.exported {
                    _ if !member.has_own_time() => {}
                    None => member.covered.add_all(&member.sought.within(&(0..now + 1))),
                    Some(range) if member.is_named => member.covered.add(range.clone()),
                    Some(_) => {}
                }
            }
            if self.exported.is_some() {
                group.position.export = None;
            }
        }
        for member in group.members.iter_mut().filter(|_| is_complete) {
            member.last_success = Some(time(now));
        }
        Ok((group.checkpoint()?, outcome))
    }

    /// Puts up for listing all that is stored when that is due, and otherwise the sweep's slice of it.
    async fn plan_history(&mut self) -> Result<(), Error> {
        let (
            group,
            SyncContext {
                destination,
                schedule,
                ..
            },
        ) = (&mut *self.group, self.context);
        let (resource, history) = (group.resource, group.history(schedule.now));
        let is_daily = group.is_read_daily() || schedule.events_seen == EventsSeen::Forbidden;
        let has_missed_events = group.position.has_missed_events(schedule);
        if group.position.since.is_some() && !has_missed_events {
            self.new_from = Some(group.position.unsettled_from(resource));
        }
        let is_due = is_daily && !schedule.is_idle() && group.position.is_a_day_old(schedule.now);
        let takes_turns = schedule.cadence != Cadence::Daily;
        let has_turn = takes_turns && schedule.has_turn(resource, group.position.last_full_listing);
        if has_missed_events || is_due || has_turn {
            group.position.list_whole(&history, schedule.now);
        } else if !is_daily && !takes_turns && group.is_held {
            let sweeps = &mut group.position.sweeps;
            let due = sweeps
                .due(&destination.archive, resource, &history, schedule.now)
                .await?;
            group.position.to_list.add_all(&due);
        }
        Ok(())
    }

    async fn has_new_objects(&self) -> Result<bool, Error> {
        let ListGroup {
            resource, position, ..
        } = &*self.group;
        let new = queue::of(*resource).since("created", time(position.unsettled_from(*resource)));
        Ok(lists_its_newest_alone(*resource)
            && !queue::ids(&self.context.destination.archive, new, 1)
                .await?
                .is_empty())
    }

    async fn list_newest_back_to(&mut self, second: i64) -> Result<(), Error> {
        let mut pages = self.reader.newest(second);
        while let Some(objects) = pages.try_next().await? {
            self.store(objects, Vec::new()).await?;
        }
        let seconds = second..self.context.schedule.now + 1;
        self.group.advance(&seconds.into(), &self.failures.seconds);
        Ok(())
    }

    /// Lists these seconds. The payouts of a long history are linked meanwhile, since their rows
    /// come from the same endpoint and would otherwise have it to themselves at the end.
    async fn backfill(&mut self, spans: Spans) -> Result<(), Error> {
        let SyncContext {
            destination,
            client,
            schedule,
            ..
        } = self.context;
        let history = spans
            .without(&self.group.covered())
            .within(&(0..schedule.now - DAY));
        let (has_pages, more_pages) = oneshot::channel();
        let is_movements = self.group.resource == Resource::BALANCE_TRANSACTIONS;
        self.on_long_listing = Some(has_pages);
        let listing = async {
            let outcome = self.list(spans).await;
            self.on_long_listing = None;
            outcome
        };
        let linking = async {
            if let Some(times) = history.0.span().filter(|_| is_movements)
                && more_pages.await.is_ok()
            {
                // Whatever fails here is tried again, and reported, once the rows are in.
                let _ = payouts::link_within(destination, client, times).await;
            }
        };
        tokio::join!(listing, linking).0
    }

    pub(super) async fn list(&mut self, spans: Spans) -> Result<(), Error> {
        if spans.is_empty() {
            return Ok(());
        }
        let (destination, resource) = (self.context.destination, self.group.resource);
        let task = destination
            .progress
            .start_reading(&resource.table(), &spans.0);
        let mut parts = self.context.read_ahead.of(self.reader.list(&spans));
        while let Some(part) = parts.next().await {
            let part = match part {
                Ok(part) => part,
                Err(error) => {
                    self.failures.note_listing(error)?;
                    continue;
                }
            };
            part.report_to(&task);
            if !self.group.is_held {
                destination.create(&self.group.tables()).await?;
                self.group.is_held = true;
            }
            if let Some(waiting) = self
                .on_long_listing
                .take_if(|_| part.objects.found.len() >= PAGE)
            {
                let _ = waiting.send(());
            }
            // That a list lacks an object does not prove it deleted. Fetching it does.
            let mut unlisted = Vec::new();
            if resource.absence().may_be_deletion() {
                let ids = self.reader.unlisted(&destination.archive, &part).await?;
                unlisted.extend(ids.into_iter().map(|id| QueuedObject {
                    resource,
                    id,
                    created: None,
                }));
            }
            let mut failed = self.failures.seconds.clone();
            for failure in &part.objects.failed {
                failed.add(failure.seconds.clone());
            }
            self.group.note(&part.objects.found);
            self.group.advance(&part.complete, &failed);
            let mut changes = self.group.checkpoint()?;
            changes.push(queue::add(&unlisted, Reason::Recheck)?);
            self.store(part.objects, changes).await?;
        }
        Ok(())
    }

    /// Commits the objects together with `changes`. Those that have failed stay in the queue.
    pub(super) async fn store(
        &mut self,
        objects: Objects,
        mut changes: Vec<Change>,
    ) -> Result<(), Error> {
        let SyncContext {
            destination,
            schedule,
            ..
        } = self.context;
        self.failures.note(&objects);
        let failed = objects.failed.iter().map(|failure| QueuedObject {
            resource: self.group.resource,
            id: failure.id.clone(),
            created: failure.created,
        });
        let failed = queue::add(&Vec::from_iter(failed), Reason::Failed(schedule.now))?;

        let new_from = self.new_from.unwrap_or(i64::MAX);
        let Writes {
            changes: rows,
            changed,
        } = writing::write(destination, self.group, objects, new_from).await?;
        changes.extend(rows);
        if self.new_from.is_some() && !changed.is_empty() {
            changes.push(self.follow_up(changed.into_iter().collect()).await?);
        }
        changes.push(failed);
        destination.commit(changes).await?;
        self.failures.check_worth_going_on()
    }

    /// The change that queues the effects of those changes that no event has told of.
    async fn follow_up(&self, mut changed: Vec<(String, Vec<Object>)>) -> Result<Change, Error> {
        let SyncContext {
            destination,
            client,
            held_lists,
            ..
        } = self.context;
        let ids = changed.iter().map(|(id, _)| id);
        let announced = queue::announced(self.group.resource).one_of_texts("id", ids);
        let announced =
            BTreeSet::from_iter(queue::ids(&destination.archive, announced, changed.len()).await?);
        changed.retain(|(id, _)| !announced.contains(id));
        let objects = changed.iter().flat_map(|(_, objects)| objects);
        let effects = objects.flat_map(|object| client.effects(object)).collect();
        held_lists.queue(&destination.archive, &effects).await
    }
}
