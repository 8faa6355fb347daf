//! The verification of one group.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, RandomState},
};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_store::{Filter, Select};
use paysluice_stripe::{
    Client, Resource,
    sync::{Absence, Announced, Effect},
};

use super::{
    compare::{Difference, DifferenceKind, compare},
    discounts,
    event_walk::EVENTS_KEPT,
    group::{ListGroup, Member},
    list_failures::ListFailures,
    list_position::look_back,
    objects::Objects,
    queue,
    reader::Reader,
    referenced::outsiders,
    spans::{Spans, time},
    tables, writing,
};
use crate::{Coverage, Destination, Error, Findings, Problem, VerifyOptions, format_1};

/// With more differences than this, a sync that runs meanwhile cannot be the cause of them all.
const MOST_SECOND_LOOKS: usize = 1_000;

/// A difference, unless a change since the last sync explains it. There may be millions, so it holds no text.
pub(super) struct Suspect {
    pub(super) resource: Resource,
    pub(super) created: Timestamp,
    pub(super) kind: DifferenceKind,
    /// The hash of the top-level object's list and id.
    owner: u64,
    /// When that object was created, if Stripe's list has it.
    owner_created: Option<i64>,
}

/// The top-level objects that are known to have changed since the last sync.
pub(super) struct Excuses<'a> {
    hasher: &'a RandomState,
    owners: HashSet<u64>,
}

impl<'a> Excuses<'a> {
    pub(super) fn new(hasher: &'a RandomState) -> Self {
        Self {
            hasher,
            owners: HashSet::new(),
        }
    }

    fn hash(&self, resource: Resource, id: &str) -> u64 {
        self.hasher.hash_one((resource, id))
    }

    pub(super) fn add(&mut self, resource: Resource, id: &str) {
        self.owners.insert(self.hash(resource, id));
    }

    pub(super) fn add_effects<'e>(&mut self, effects: impl IntoIterator<Item = &'e Effect>) {
        for effect in effects {
            if let Effect::Changes(list, id) | Effect::BringsAbout(list, id) = effect {
                self.add(*list, id);
            }
        }
    }

    pub(super) fn take_from(&mut self, other: &mut Self) {
        self.owners.extend(other.owners.drain());
    }

    pub(super) fn covers(&self, suspect: &Suspect) -> bool {
        self.owners.contains(&suspect.owner)
    }
}

pub(super) struct ListCheck<'a> {
    destination: &'a Destination,
    client: &'a Client,
    reader: Reader,
    pub(super) group: &'a ListGroup,
    options: &'a VerifyOptions,
    last_sync: Option<Timestamp>,
    pub(super) compared: Findings,
    pub(super) suspects: Vec<Suspect>,
    /// The effects of the newer changes that it has met.
    pub(super) excuses: Excuses<'a>,
    pub(super) failures: ListFailures,
}

impl<'a> ListCheck<'a> {
    pub(super) fn new(
        destination: &'a Destination,
        client: &'a Client,
        group: &'a ListGroup,
        options: &'a VerifyOptions,
        hasher: &'a RandomState,
    ) -> Self {
        Self {
            destination,
            client,
            reader: Reader::of(client, group),
            group,
            options,
            last_sync: group.members.first().and_then(|it| it.last_success),
            compared: Findings::default(),
            suspects: Vec::new(),
            excuses: Excuses::new(hasher),
            failures: ListFailures::default(),
        }
    }

    /// Compares all that the group covers of the range. `existing` names the archive's tables.
    pub(super) async fn read(&mut self, existing: &[String], now: i64) -> Result<(), Error> {
        let discounts = self.group.keeps_discounts().then_some(Resource::DISCOUNTS);
        let names: Vec<_> = self
            .group
            .resources()
            .chain(discounts)
            .map(Resource::table)
            .collect();
        if let Some(table) = names.iter().find(|name| !existing.contains(name)) {
            let error = Error::failed(format!("the table `{table}` has been dropped"));
            return Err(error.because(Problem::TableDropped));
        }
        let mut spans = Spans(self.group.covered().0.within(&self.options.range()));
        if self.group.reads_all_parents() {
            spans.add_all(&self.group.history(now));
        } else if self.group.resource == Resource::EVENTS {
            spans = spans.within(&(now - EVENTS_KEPT..i64::MAX));
        }
        self.compare(&spans).await?;
        if self.group.is_referenced() {
            let range = self.options.range();
            let ids = outsiders(&self.destination.archive, self.group, &range, now, |_| true);
            self.compare_by_id(ids.await?).await?;
        }

        // What a sync could not read is not covered, and must not pass for clean.
        let failed = queue::failed(
            &self.destination.archive,
            self.group.resource,
            MOST_SECOND_LOOKS,
        );
        let mut fetches = self.reader.fetch(failed.await?);
        while let Some(objects) = fetches.try_next().await? {
            self.failures.note(&objects);
            self.failures.check_worth_going_on()?;
        }
        Ok(())
    }

    /// Keeps only the suspects that differ again. A sync that runs meanwhile may have stored a
    /// state of an object that is newer than the one with which it was compared.
    pub(super) async fn look_again(&mut self) -> Result<(), Error> {
        let seconds = self.suspects.iter().filter_map(|it| it.owner_created);
        let spans = Spans::from(Vec::from_iter(
            seconds.take(MOST_SECOND_LOOKS).map(|it| it..it + 1),
        ));
        if self.options.repair || spans.is_empty() || self.suspects.len() > MOST_SECOND_LOOKS {
            return Ok(());
        }
        let (compared, mut first) = (self.compared.clone(), std::mem::take(&mut self.suspects));
        // Each range of a list that Stripe does not filter would cost the whole list.
        let outcome = match spans
            .0
            .span()
            .filter(|_| !self.group.resource.takes_created())
        {
            Some(all) => self.compare(&Spans(Coverage::from_iter([all]))).await,
            None => self.compare(&spans).await,
        };
        let again: HashSet<_> = self.suspects.iter().map(|it| it.owner).collect();
        if outcome.is_ok() {
            first.retain(|it| it.owner_created.is_none() || again.contains(&it.owner));
        }
        (self.compared, self.suspects) = (compared, first);
        outcome
    }

    async fn compare(&mut self, spans: &Spans) -> Result<(), Error> {
        let (mut parts, mut unlisted) = (self.reader.list(spans), Vec::new());
        let table = self.group.resource.table();
        let task = self.destination.progress.start_reading(&table, &spans.0);
        while let Some(part) = parts.try_next().await? {
            part.report_to(&task);
            unlisted.extend(
                self.reader
                    .unlisted(&self.destination.archive, &part)
                    .await?,
            );
            self.judge(part.objects, true).await?;
        }
        self.compare_by_id(unlisted).await
    }

    async fn compare_by_id(&mut self, ids: Vec<String>) -> Result<(), Error> {
        let mut fetches = self.reader.fetch(ids);
        while let Some(objects) = fetches.try_next().await? {
            self.judge(objects, false).await?;
        }
        Ok(())
    }

    async fn judge(&mut self, mut objects: Objects, are_listed: bool) -> Result<(), Error> {
        let (archive, resource) = (&self.destination.archive, self.group.resource);
        self.failures.note(&objects);
        self.failures.check_worth_going_on()?;
        objects.protect(&self.destination.guard);
        if resource.absence() == Absence::Expired {
            objects.gone = self.not_expired(objects.gone).await?;
        }
        // A sync has met these objects' events, and has yet to read them. It may do so at any
        // moment, so the queue is read before the rows.
        let queued = queue::untried(resource).one_of_texts("id", objects.answered());
        let queued = queue::ids(archive, queued, objects.answered().count()).await?;
        let queued = HashSet::<String>::from_iter(queued);

        let mut differences = Vec::new();
        for (index, member) in self.group.members.iter().enumerate() {
            differences.extend(self.differences(index, member, &objects).await?);
        }
        if self.group.keeps_discounts() {
            let covered = Spans(self.group.covered().0.within(&self.options.range()));
            differences.extend(discounts::differences(archive, &objects.found, &covered).await?);
        }
        if differences.is_empty() {
            return Ok(());
        }
        let found = HashMap::<_, _>::from_iter(objects.found.iter().map(|it| (&it.id, it)));
        for difference in &differences {
            let parent = found.get(&difference.owner);
            if queued.contains(&difference.owner) || self.is_newer_than_sync(difference) {
                for object in parent.iter().flat_map(|parent| parent.all()) {
                    self.excuses.add_effects(&self.client.effects(object));
                }
            } else {
                self.suspects.push(Suspect {
                    resource: difference.resource,
                    created: difference.created.unwrap_or(Coverage::BEGINNING),
                    kind: difference.kind,
                    owner: self.excuses.hash(resource, &difference.owner),
                    owner_created: parent.filter(|_| are_listed).and_then(|it| it.second()),
                });
            }
        }
        if self.options.repair {
            let differing: HashSet<_> = differences.iter().map(|it| &it.owner).collect();
            objects
                .found
                .retain(|parent| differing.contains(&parent.id));
            let writes = writing::write(self.destination, self.group, objects, i64::MAX).await?;
            self.destination.commit(writes.changes).await?;
        }
        Ok(())
    }

    /// How one member's rows for these objects differ, as far as it covers them.
    async fn differences(
        &mut self,
        index: usize,
        member: &Member,
        objects: &Objects,
    ) -> Result<Vec<Difference>, Error> {
        let list = member.resource;
        let covered = Spans(member.covered.0.within(&self.options.range()));
        let counts =
            |created: Option<Timestamp>| created.is_none_or(|it| covered.contains(it.as_second()));
        let (mut owners, mut fresh) = (objects.gone.clone(), Vec::new());
        for parent in &objects.found {
            if let Some(listing) = parent.members.get(index).filter(|it| it.is_complete) {
                owners.push(parent.id.clone());
                fresh.extend_from_slice(&listing.objects);
            }
        }
        let compared = fresh.iter().filter(|object| counts(object.created)).count();
        self.compared.count_compared(&list.table(), compared);

        let filter = Filter::all().one_of_texts(tables::owner(list), owners);
        let stored = format_1::select_stripe(&self.destination.archive, list, filter).await?;
        let mut differences = compare(&self.destination.archive, list, &stored, fresh)?;
        let range = self.options.range();
        let is_stored_outsider = |it: &Difference| {
            let is_in_range = it.created.is_some_and(|time| range.contains(&time));
            index == 0
                && self.group.is_referenced()
                && it.kind != DifferenceKind::Missing
                && is_in_range
        };
        differences.retain(|it| counts(it.created) || is_stored_outsider(it));
        Ok(differences)
    }

    /// Of the stored events that Stripe does not know, those that it should still have by now.
    async fn not_expired(&self, gone: Vec<String>) -> Result<Vec<String>, Error> {
        let Some(now) = self.client.clock().filter(|_| !gone.is_empty()) else {
            return Ok(Vec::new());
        };
        let young = Filter::all().since("created", time(now.as_second() - EVENTS_KEPT));
        let young = Select::new(
            &tables::table(Resource::EVENTS),
            young.one_of_texts("id", gone),
        );
        tables::select_ids(&self.destination.archive, young).await
    }

    /// Whether a difference that no event explains is one that the next sync is meant to find.
    fn is_newer_than_sync(&self, difference: &Difference) -> bool {
        let (resource, position) = (self.group.resource, &self.group.position);
        let created_since = |second| difference.created >= Some(time(second));
        match difference.kind {
            DifferenceKind::Missing if resource.announced() == Announced::Always => self
                .last_sync
                .is_some_and(|sync| difference.created > Some(sync)),
            DifferenceKind::Missing => created_since(position.unsettled_from(resource)),
            DifferenceKind::Settled => {
                look_back(resource).is_some_and(|it| created_since(position.last_recheck - it))
            }
            DifferenceKind::Extra | DifferenceKind::Changed => false,
        }
    }
}
