//! Brings one family's tables up to date.

use futures_util::TryStreamExt;
use paysluice_store::{Change, Filter, Select};
use paysluice_stripe::{Absence, Announced, Client, Reread, Resource};

use super::{
    cost::{self, Step},
    family::Family,
    feed::News,
    reader::{Reader, Stop},
    spans::{Spans, time},
    tables::{self, Wanted},
    track::{Round, a_day_has_passed, earliest, look_back},
};
use crate::{Error, run::Run};

/// The most requests for which objects that are not final are read in every sync, not just daily.
const OPEN_REQUESTS: usize = 4;

/// How many queued objects are planned for at a time.
const QUEUE_SLICE: usize = 10_000;

pub(super) struct Follower<'a> {
    run: &'a Run,
    reader: Reader,
    family: &'a mut Family,
}

impl<'a> Follower<'a> {
    pub(super) fn new(run: &'a Run, client: &Client, family: &'a mut Family) -> Self {
        family.adopt_children();
        let reader = Reader::new(client, family.resource, family.resources());
        Self {
            run,
            reader,
            family,
        }
    }

    /// Reads what is missing, new or changed. Gives the changes that record its success.
    pub(super) async fn follow(&mut self, round: Round) -> Result<Vec<Change>, Stop> {
        let (resource, now) = (self.family.resource, round.now);
        // The walk has planned for the table of events, and read its newest rows.
        if resource != Resource::EVENTS || !self.family.is_held {
            let wanted = self.family.is_named || self.has_new_objects().await?;
            let covered = self.family.covered();
            self.family.track.follow(resource, &covered, wanted, round);
        }
        self.plan_open_objects(now).await?;
        self.list(self.family.track.todo.clone()).await?;
        self.drain_queue(now).await?;

        let mut known = Spans::default();
        if round.news == News::Complete && resource.announced() == Announced::Always {
            known.add(earliest(resource, self.family.track.since.unwrap_or(now), now)..now + 1);
        }
        let mut changes = self.save(&known)?;
        if round.news != News::Delayed && self.family.is_held {
            changes.extend(self.family.succeeded(now));
        }
        Ok(changes)
    }

    /// Reads one range. Gives the changes that record its success.
    pub(super) async fn export(
        &mut self,
        since: i64,
        until: Option<i64>,
        now: i64,
    ) -> Result<Vec<Change>, Stop> {
        let span = (self.family.track).export(self.family.resource, since, until, now);
        self.list(self.family.track.todo.within(&span)).await?;
        self.drain_queue(now).await?;
        self.family.track.export = None;
        let mut changes = self.save(&Spans::default())?;
        changes.extend(self.family.succeeded(now).filter(|_| self.family.is_held));
        Ok(changes)
    }

    fn save(&mut self, complete: &Spans) -> Result<Vec<Change>, Error> {
        if self.family.is_held {
            self.family.advance(Vec::new(), complete)
        } else {
            Ok(Vec::new())
        }
    }

    async fn has_new_objects(&self) -> Result<bool, Error> {
        let Family {
            resource, track, ..
        } = &*self.family;
        let new = tables::queued(*resource).since("created", time(track.unsettled_from()));
        Ok(resource.takes_created() && !self.queued_ids(new, 1).await?.is_empty())
    }

    /// Puts up for listing the objects that may have changed with no event.
    async fn plan_open_objects(&mut self, now: i64) -> Result<(), Error> {
        let Family {
            resource,
            track,
            is_held,
            ..
        } = &*self.family;
        let is_due = a_day_has_passed(track.open_at, now);
        let look_back = look_back(*resource).filter(|_| is_due || !self.family.is_costly());
        let Some(look_back) = look_back.filter(|_| *is_held) else {
            return Ok(());
        };
        // Counted from the last reading, so that a change on an object's last day is not missed.
        let mut filter = Filter::all().since("created", time(track.open_at - look_back));
        if let Reread::Open { statuses, .. } = resource.reread() {
            filter = filter.one_of_texts("status", statuses.iter().copied());
        }
        let select = Select::new(&tables::table(*resource), filter);
        let mut open = tables::select_seconds(&self.run.archive, select).await?;
        if track.todo.contains(now) && open.first().is_some_and(|newest| *newest < now) {
            // They may share the request for the newest objects.
            open.insert(0, now);
        }

        let (mut rest, mut spans, mut requests) = (&open[..], Spans::default(), 0);
        while let Some(step) = self.next_step(rest).await? {
            requests += step.pages;
            if requests > OPEN_REQUESTS && !is_due {
                return Ok(());
            }
            rest = rest.get(step.wanted..).unwrap_or_default();
            spans.add(step.span);
        }
        self.family.track.todo.add_all(&spans);
        self.family.track.open_at = now;
        Ok(())
    }

    /// Reads every queued object, by range where that takes fewer requests, else by id.
    async fn drain_queue(&mut self, now: i64) -> Result<(), Stop> {
        let resource = self.family.resource;
        let queued = || tables::queued(resource);
        let mut older = queued().not_null("created");
        while resource.takes_created() && !self.family.is_costly() && self.family.is_held {
            let select = Select::new(&tables::queue(), older).limit(QUEUE_SLICE);
            let wanted = tables::select_seconds(&self.run.archive, select).await?;
            let Some(&oldest) = wanted.last() else { break };
            older = queued().before("created", time(oldest));
            let (mut rest, mut spans) = (&wanted[..], Spans::default());
            while let Some(step) = self.next_step(rest).await? {
                rest = rest.get(step.wanted..).unwrap_or_default();
                if step.listing_is_cheaper() {
                    spans.add(step.span);
                }
            }
            self.list(spans).await?;
        }
        if !resource.takes_created() && self.whole_list_is_cheaper().await? {
            self.list((0..now + 1).into()).await?;
        }
        while self.family.is_held {
            let ids = self.queued_ids(queued(), QUEUE_SLICE).await?;
            if ids.is_empty() {
                break;
            }
            self.fetch(ids).await?;
        }
        Ok(())
    }

    async fn whole_list_is_cheaper(&self) -> Result<bool, Error> {
        let (archive, resource) = (&self.run.archive, self.family.resource);
        let wanted = archive
            .count(tables::queue().name(), tables::queued(resource))
            .await?;
        let is_followed = self.family.is_held && self.family.track.since.is_some();
        if wanted < 2 || !is_followed || self.family.is_costly() {
            return Ok(false);
        }
        let stored = archive.count(&resource.table(), Filter::all()).await?;
        Ok(stored / cost::PAGE as u64 + (resource.passes() as u64) < wanted)
    }

    async fn next_step(&self, wanted: &[i64]) -> Result<Option<Step>, Error> {
        let (resource, Some(newest)) = (self.family.resource, wanted.first()) else {
            return Ok(None);
        };
        let filter = Filter::all().before("created", time(newest + 1));
        let select = Select::new(&tables::table(resource), filter).limit(cost::sample_size(wanted));
        let stored = tables::select_seconds(&self.run.archive, select).await?;
        Ok(cost::next_step(wanted, &stored).map(|step| Step {
            pages: step.pages + resource.passes() - 1,
            ..step
        }))
    }

    async fn queued_ids(&self, filter: Filter, most: usize) -> Result<Vec<String>, Error> {
        let select = Select::new(&tables::queue(), filter).limit(most);
        tables::select_ids(&self.run.archive, select).await
    }

    async fn list(&mut self, spans: Spans) -> Result<(), Stop> {
        let resource = self.family.resource;
        let mut pieces = self.reader.list(&spans);
        while let Some(piece) = pieces.try_next().await? {
            if !self.family.is_held {
                let created = self.run.archive.create(&self.family.tables()).await;
                created.map_err(Error::from)?;
                self.family.is_held = true;
            }
            // That a list lacks an object does not prove it deleted. Fetching it does.
            let mut unlisted = Vec::new();
            if matches!(resource.absence(), Absence::Deleted | Absence::Unlisted) {
                let ids = self.reader.unlisted(&self.run.archive, &piece).await?;
                unlisted.extend(ids.into_iter().map(|id| Wanted {
                    resource,
                    id,
                    created: None,
                }));
            }
            let mut changes = self.family.advance(piece.found, &piece.complete)?;
            changes.push(tables::enqueue(&unlisted)?);
            self.run.commit(changes).await?;
        }
        Ok(())
    }

    async fn fetch(&mut self, ids: Vec<String>) -> Result<(), Stop> {
        let mut fetches = self.reader.fetch(ids);
        while let Some(fetched) = fetches.try_next().await? {
            // A child's event does not tell how old its parent is.
            let (found, too_old): (Vec<_>, Vec<_>) =
                (fetched.found.into_iter()).partition(|it| self.family.wants(it.second()));
            let too_old: Vec<_> = too_old.into_iter().map(|it| it.id).collect();
            let mut changes = self.family.write(found, &fetched.gone)?;
            changes.push(tables::dequeue(self.family.resource, &too_old));
            self.run.commit(changes).await?;
        }
        Ok(())
    }
}
