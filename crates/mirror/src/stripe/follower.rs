//! Brings one family's tables up to date.

use futures_util::TryStreamExt;
use paysluice_store::{Change, Filter, Select};
use paysluice_stripe::{Absence, Announced, Client, Resource};

use super::{
    cost::{PAGE, Step},
    family::Family,
    feed::News,
    open::{self, Spare},
    queue::{self, Wanted},
    reader::{Reader, Stop},
    spans::{Spans, time},
    tables,
    track::{Round, earliest, lists_its_newest_alone},
};
use crate::{Error, run::Run};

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
    pub(super) async fn follow(
        &mut self,
        round: Round,
        spare: &Spare,
    ) -> Result<Vec<Change>, Stop> {
        let (resource, now) = (self.family.resource, round.now);
        // The walk has planned for the table of events, and read its newest rows.
        if resource != Resource::EVENTS || !self.family.is_held {
            let wanted = self.family.is_named || self.has_new_objects().await?;
            let covered = self.family.covered();
            if let Some(second) = self.family.track.follow(resource, &covered, wanted, round) {
                self.glance_back_to(second).await?;
            }
        }
        open::plan(self.run, self.family, spare, now).await?;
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
        let new = queue::of(*resource).since("created", time(track.unsettled_from()));
        Ok(lists_its_newest_alone(*resource)
            && !queue::ids(&self.run.archive, new, 1).await?.is_empty())
    }

    async fn glance_back_to(&self, second: i64) -> Result<(), Stop> {
        let mut pages = self.reader.newest(second);
        while let Some(found) = pages.try_next().await? {
            self.run.commit(self.family.write(found, &[])?).await?;
        }
        Ok(())
    }

    /// Reads every queued object, by range where that takes fewer requests, else by id.
    async fn drain_queue(&mut self, now: i64) -> Result<(), Stop> {
        let (archive, resource) = (&self.run.archive, self.family.resource);
        let queued = || queue::of(resource);
        if queue::ids(archive, queued(), 1).await?.is_empty() {
            return Ok(());
        }
        let mut older = queued().not_null("created");
        while resource.takes_created() && !self.family.is_costly() && self.family.is_held {
            let select = Select::new(&queue::table(), older).limit(QUEUE_SLICE);
            let wanted = tables::select_seconds(archive, select).await?;
            let Some(&oldest) = wanted.last() else { break };
            older = queued().before("created", time(oldest));
            let steps = queue::steps(archive, resource, &wanted, QUEUE_SLICE).await?;
            let to_list = steps.into_iter().filter(Step::listing_is_cheaper);
            self.list(Vec::from_iter(to_list.map(|step| step.span)).into())
                .await?;
        }
        if !resource.takes_created() && self.whole_list_is_cheaper().await? {
            self.list((0..now + 1).into()).await?;
        }
        while self.family.is_held {
            let ids = queue::ids(archive, queued(), QUEUE_SLICE).await?;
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
            .count(queue::table().name(), queue::of(resource))
            .await?;
        let is_followed = self.family.is_held && self.family.track.since.is_some();
        if wanted < 2 || !is_followed || self.family.is_costly() {
            return Ok(false);
        }
        let stored = archive.count(&resource.table(), Filter::all()).await?;
        Ok(stored / PAGE as u64 + (resource.passes() as u64) < wanted)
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
            changes.push(queue::add(&unlisted)?);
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
            changes.push(queue::remove(self.family.resource, &too_old));
            self.run.commit(changes).await?;
        }
        Ok(())
    }
}
