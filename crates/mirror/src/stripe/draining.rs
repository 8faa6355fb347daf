//! Reads the queued objects of one group.

use futures_util::TryStreamExt;
use paysluice_store::{Filter, Select};

use super::{
    cost::PAGE,
    list_sync::{ListSync, SyncContext},
    queue,
    reader::Reader,
    spans::{Spans, time},
    tables, writing,
};
use crate::Error;

/// How many queued objects are planned for at a time.
const QUEUE_SLICE: usize = 10_000;

impl ListSync<'_> {
    /// Reads every queued object, by range where that takes fewer requests, else by id.
    pub(super) async fn drain_queue(&mut self) -> Result<(), Error> {
        let (archive, resource) = (&self.context.destination.archive, self.group.resource);
        if !self.group.is_held
            || queue::ids(archive, queue::of(resource), 1)
                .await?
                .is_empty()
        {
            return Ok(());
        }
        // A listing would read the children of every object on its pages.
        let is_costly = self.group.is_costly();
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
            let spans = Spans(spans.0.shared_with(&self.group.followed().0));
            if is_costly {
                self.dequeue_unchanged(&spans).await?;
            } else {
                self.list(spans).await?;
            }
        }
        if !resource.takes_created() && self.whole_list_is_cheaper().await? {
            self.list((0..self.context.schedule.now + 1).into()).await?;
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
        failed.retain(|id| !self.failures.has(id));
        self.fetch(failed).await
    }

    /// Lists only the parents, and spares the children of those rechecked ones that have not changed.
    async fn dequeue_unchanged(&self, spans: &Spans) -> Result<(), Error> {
        let (
            SyncContext {
                destination,
                client,
                ..
            },
            resource,
        ) = (self.context, self.group.resource);
        let mut parts = Reader::new(client, resource).list(spans);
        while let Some(mut part) = parts.try_next().await? {
            part.objects.protect(&destination.guard);
            let unchanged = writing::unchanged(&destination.archive, resource, &part.objects.found);
            let settled = queue::rechecks(resource).one_of_texts("id", unchanged.await?);
            destination
                .commit(vec![queue::remove_where(settled)])
                .await?;
        }
        Ok(())
    }

    async fn whole_list_is_cheaper(&self) -> Result<bool, Error> {
        let (archive, resource) = (&self.context.destination.archive, self.group.resource);
        let wanted = archive
            .count_in(&queue::table(), queue::untried(resource))
            .await?;
        if wanted < 2 || self.group.position.since.is_none() || self.group.is_costly() {
            return Ok(false);
        }
        let stored = archive
            .count_in(&tables::table(resource), Filter::all())
            .await?;
        Ok(stored / PAGE as u64 + (resource.passes() as u64) < wanted)
    }

    async fn fetch(&mut self, ids: Vec<String>) -> Result<(), Error> {
        let mut fetches = self.reader.fetch(ids);
        let can_be_deleted = self.group.resource.absence().may_be_deletion();
        while let Some(mut objects) = fetches.try_next().await? {
            // One answer must not take a payment out of the books. `verify` tells of such a row.
            if !can_be_deleted {
                objects.withdrawn.append(&mut objects.gone);
            }
            self.store(objects, Vec::new()).await?;
        }
        Ok(())
    }
}
