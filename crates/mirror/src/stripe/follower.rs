//! Brings one family's tables up to date.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt};
use paysluice_store::{Change, Filter, Select};
use paysluice_stripe::{Absence, Announced, Client, Object, Resource};

use super::{
    cost::PAGE,
    effects::Targets,
    family::{Family, Member},
    feed::News,
    objects::Objects,
    open::{self, Spare},
    queue::{self, Reason, Wanted},
    reader::{Reader, Stop},
    setbacks::Setbacks,
    spans::{Span, Spans, time},
    tables,
    track::{Export, Round, earliest, lists_its_newest_alone},
    writing::{self, Writes},
};
use crate::{Error, run::Run};

/// How many queued objects are planned for at a time.
const QUEUE_SLICE: usize = 10_000;

/// What the followers of one run share.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a> {
    pub(super) run: &'a Run,
    pub(super) client: &'a Client,
    pub(super) round: Round,
    pub(super) spare: &'a Spare,
    pub(super) targets: &'a Targets,
}

pub(super) struct Follower<'a> {
    shared: Shared<'a>,
    reader: Reader,
    pub(super) family: &'a mut Family,
    setbacks: Setbacks,
    /// The first second whose objects are new since the last sync. `None` if this run reads all of
    /// a range anyway, and so need not follow up on what it finds.
    new_from: Option<i64>,
    /// The range of an export.
    exported: Option<Span>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(shared: Shared<'a>, family: &'a mut Family) -> Self {
        Self {
            shared,
            reader: Reader::new(shared.client, family.resource, family.resources()),
            family,
            setbacks: Setbacks::default(),
            new_from: None,
            exported: None,
        }
    }

    /// Reads what is missing, new or changed, and the day's slice of the rest.
    pub(super) async fn follow(&mut self) -> Result<(), Stop> {
        let Shared {
            run, spare, round, ..
        } = self.shared;
        // The walk has planned for the table of events, and read its newest rows.
        if self.family.resource != Resource::EVENTS || !self.family.is_held {
            self.plan_history().await?;
            let wanted = self.family.is_named || self.has_new_objects().await?;
            let (resource, covered) = (self.family.resource, self.family.covered());
            let round = round.reaching_back_to(self.family.asked_since);
            let glance = self.family.track.follow(resource, &covered, wanted, round);
            self.family.adopt_children(round.now);
            self.family.begin_sweeps(round.now);
            if let Some(second) = glance {
                self.glance_back_to(second).await?;
            }
        }
        open::plan(run, self.family, spare, round.now).await?;
        self.list(self.family.track.todo.clone()).await?;
        self.drain_queue().await
    }

    /// Reads one range.
    pub(super) async fn export(&mut self, since: i64, until: Option<i64>) -> Result<(), Stop> {
        let (family, now) = (&mut *self.family, self.shared.round.now);
        let range = since..until.unwrap_or(now + 1);
        let named = || family.members.iter().skip(1).filter(|child| child.is_named);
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
        family
            .track
            .export(family.resource, export, parents.clone());
        self.exported = Some(range);
        self.list(self.family.track.todo.within(&parents)).await?;
        self.drain_queue().await
    }

    /// Gives the changes that record how far it has come, and names the objects that have failed.
    pub(super) fn finish(&mut self) -> Result<(Vec<Change>, Result<(), Error>), Stop> {
        self.setbacks.check_listings()?;
        let (family, outcome) = (&mut *self.family, self.setbacks.check_objects());
        let Round { now, news, .. } = self.shared.round;
        if !family.is_held {
            return Ok((Vec::new(), outcome));
        }
        let is_announced =
            news == News::Complete && family.resource.announced() == Announced::Always;
        if self.exported.is_none() && is_announced {
            let since = earliest(family.resource, family.track.since.unwrap_or(now), now);
            family.advance(&(since..now + 1).into(), &self.setbacks.seconds);
        }
        let is_complete = outcome.is_ok() && news != News::Delayed;
        if is_complete {
            for member in family.members.iter_mut().skip(1) {
                family.track.add_child(member.resource);
                match &self.exported {
                    _ if !member.has_own_time() => {}
                    None => member.covered.add_all(&member.sought.within(&(0..now + 1))),
                    Some(range) if member.is_named => member.covered.add(range.clone()),
                    Some(_) => {}
                }
            }
            if self.exported.is_some() {
                family.track.export = None;
            }
        }
        let mut changes = family.position()?;
        changes.extend(family.succeeded(now).filter(|_| is_complete));
        Ok((changes, outcome))
    }

    /// Puts up for listing all that is stored when that is due, and otherwise the sweep's slice of it.
    async fn plan_history(&mut self) -> Result<(), Error> {
        let (family, Shared { run, round, .. }) = (&mut *self.family, self.shared);
        let (resource, history) = (family.resource, family.history(round.now));
        let is_daily = family.is_read_daily() || round.news == News::Never;
        let has_missed_events = family.track.has_missed_events(round);
        if family.track.since.is_some() && !has_missed_events {
            self.new_from = Some(family.track.unsettled_from(resource));
        }
        if has_missed_events || is_daily && family.track.is_a_day_old(round.now) {
            family.track.list_whole(&history, round.now);
        } else if !is_daily && family.is_held {
            let sweeps = &mut family.track.sweeps;
            let due = sweeps
                .due(&run.archive, resource, &history, round.now)
                .await?;
            family.track.todo.add_all(&due);
        }
        Ok(())
    }

    async fn has_new_objects(&self) -> Result<bool, Error> {
        let Family {
            resource, track, ..
        } = &*self.family;
        let new = queue::of(*resource).since("created", time(track.unsettled_from(*resource)));
        Ok(lists_its_newest_alone(*resource)
            && !queue::ids(&self.shared.run.archive, new, 1)
                .await?
                .is_empty())
    }

    async fn glance_back_to(&mut self, second: i64) -> Result<(), Stop> {
        let mut pages = self.reader.newest(second);
        while let Some(objects) = pages.try_next().await? {
            self.store(objects, Vec::new()).await?;
        }
        Ok(())
    }

    /// Reads every queued object, by range where that takes fewer requests, else by id.
    pub(super) async fn drain_queue(&mut self) -> Result<(), Stop> {
        let (archive, resource) = (&self.shared.run.archive, self.family.resource);
        if !self.family.is_held
            || queue::ids(archive, queue::of(resource), 1)
                .await?
                .is_empty()
        {
            return Ok(());
        }
        // A listing would read the children of every object on its pages.
        let is_costly = self.family.is_costly();
        let listable = || match is_costly {
            true => queue::rechecks(resource),
            false => queue::untried(resource),
        };
        let mut older = listable().not_null("created");
        while resource.takes_created() {
            let select = Select::new(&queue::table(), older).limit(QUEUE_SLICE);
            let wanted = tables::select_seconds(archive, select).await?;
            let Some(&oldest) = wanted.last() else { break };
            older = listable().before("created", time(oldest));
            let steps = queue::steps(archive, resource, &wanted, QUEUE_SLICE).await?;
            let to_list = steps
                .into_iter()
                .filter(|it| is_costly || it.listing_is_cheaper());
            let spans = Spans::from(Vec::from_iter(to_list.map(|step| step.span)));
            // Stored rows that share a page can lie on both sides of a range that is not wanted.
            let spans = Spans(spans.0.shared_with(&self.family.followed().0));
            if is_costly {
                self.dequeue_unchanged(&spans).await?;
            } else {
                self.list(spans).await?;
            }
        }
        if !resource.takes_created() && self.whole_list_is_cheaper().await? {
            self.list((0..self.shared.round.now + 1).into()).await?;
        }
        loop {
            let ids = queue::ids(archive, queue::untried(resource), QUEUE_SLICE).await?;
            if ids.is_empty() {
                break;
            }
            self.fetch(ids).await?;
        }
        // They come last, so that no number of them holds up the rest.
        let mut failed = queue::failed(archive, resource, QUEUE_SLICE).await?;
        failed.retain(|id| !self.setbacks.has(id));
        self.fetch(failed).await
    }

    /// Lists only the parents, and spares the children of those rechecked ones that have not changed.
    async fn dequeue_unchanged(&self, spans: &Spans) -> Result<(), Stop> {
        let (Shared { run, client, .. }, resource) = (self.shared, self.family.resource);
        let mut pieces = Reader::new(client, resource, std::iter::empty()).list(spans);
        while let Some(piece) = pieces.try_next().await? {
            let unchanged = writing::unchanged(&run.archive, resource, &piece.objects.found);
            let settled = queue::rechecks(resource).one_of_texts("id", unchanged.await?);
            run.commit(vec![queue::remove_where(settled)]).await?;
        }
        Ok(())
    }

    async fn whole_list_is_cheaper(&self) -> Result<bool, Error> {
        let (archive, resource) = (&self.shared.run.archive, self.family.resource);
        let wanted = archive
            .count(queue::table().name(), queue::untried(resource))
            .await?;
        if wanted < 2 || self.family.track.since.is_none() || self.family.is_costly() {
            return Ok(false);
        }
        let stored = archive.count(&resource.table(), Filter::all()).await?;
        Ok(stored / PAGE as u64 + (resource.passes() as u64) < wanted)
    }

    async fn list(&mut self, spans: Spans) -> Result<(), Stop> {
        let (archive, resource) = (&self.shared.run.archive, self.family.resource);
        let mut pieces = self.reader.list(&spans);
        while let Some(piece) = pieces.next().await {
            let piece = match piece {
                Ok(piece) => piece,
                Err(stop) => {
                    self.setbacks.note_stop(stop)?;
                    continue;
                }
            };
            if !self.family.is_held {
                let created = archive.create(&self.family.tables()).await;
                created.map_err(Error::from)?;
                self.family.is_held = true;
            }
            // That a list lacks an object does not prove it deleted. Fetching it does.
            let mut unlisted = Vec::new();
            if matches!(resource.absence(), Absence::Deleted | Absence::Unlisted) {
                let ids = self.reader.unlisted(archive, &piece).await?;
                unlisted.extend(ids.into_iter().map(|id| Wanted {
                    resource,
                    id,
                    created: None,
                }));
            }
            let mut failed = self.setbacks.seconds.clone();
            for second in piece.objects.failed.iter().filter_map(|it| it.created) {
                failed.add(second..second + 1);
            }
            self.family.note(&piece.objects.found);
            self.family.advance(&piece.complete, &failed);
            let mut changes = self.family.position()?;
            changes.push(queue::add(&unlisted, Reason::Recheck)?);
            self.store(piece.objects, changes).await?;
        }
        Ok(())
    }

    async fn fetch(&mut self, ids: Vec<String>) -> Result<(), Stop> {
        let mut fetches = self.reader.fetch(ids);
        let can_be_deleted = matches!(
            self.family.resource.absence(),
            Absence::Deleted | Absence::Unlisted
        );
        while let Some(mut objects) = fetches.try_next().await? {
            // One answer must not take a payment out of the books. `verify` tells of such a row.
            if !can_be_deleted {
                objects.withdrawn.append(&mut objects.gone);
            }
            self.store(objects, Vec::new()).await?;
        }
        Ok(())
    }

    /// Commits the objects together with `changes`. Those that have failed stay in the queue.
    async fn store(&mut self, objects: Objects, mut changes: Vec<Change>) -> Result<(), Stop> {
        let Shared { run, round, .. } = self.shared;
        self.setbacks.note(&objects);
        let failed = objects.failed.iter().map(|failure| Wanted {
            resource: self.family.resource,
            id: failure.id.clone(),
            created: failure.created,
        });
        let failed = queue::add(&Vec::from_iter(failed), Reason::Failed(round.now))?;

        let new_from = self.new_from.unwrap_or(i64::MAX);
        let Writes {
            changes: rows,
            news,
        } = writing::write(&run.archive, self.family, objects, new_from).await?;
        changes.extend(rows);
        if self.new_from.is_some() && !news.is_empty() {
            changes.push(self.follow_up(news.into_iter().collect()).await?);
        }
        changes.push(failed);
        run.commit(changes).await?;
        self.setbacks.check_worth_going_on()
    }

    /// The change that queues the effects of those changes that no event has told of.
    async fn follow_up(&self, mut news: Vec<(String, Vec<Object>)>) -> Result<Change, Error> {
        let Shared {
            run,
            client,
            targets,
            ..
        } = self.shared;
        let ids = news.iter().map(|(id, _)| id);
        let announced = queue::announced(self.family.resource).one_of_texts("id", ids);
        let announced = BTreeSet::from_iter(queue::ids(&run.archive, announced, news.len()).await?);
        news.retain(|(id, _)| !announced.contains(id));
        let objects = news.iter().flat_map(|(_, objects)| objects);
        let effects = objects.flat_map(|object| client.effects(object)).collect();
        targets.queue(&run.archive, &effects).await
    }
}
