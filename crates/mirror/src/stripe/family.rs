//! A top-level list with the nested lists that are stored beside it, and how far each has come.

use paysluice_store::{Change, State, TableDef};
use paysluice_stripe::{Reread, Resource};
use serde::{Deserialize, Serialize};

use super::{
    objects::Whole,
    spans::{Spans, time},
    tables::{self, recall, remember},
    track::{Track, a_day_has_passed, earliest},
};
use crate::{Error, Provider, Standing, ledger};

pub(super) struct Family {
    pub(super) resource: Resource,
    /// The list itself, then its children.
    pub(super) members: Vec<Member>,
    pub(super) track: Track,
    /// Whether Stripe has ever served it, so that its tables exist.
    pub(super) is_held: bool,
    /// Whether the user asked for a member by name.
    pub(super) is_named: bool,
    /// Whether this run is to sync it.
    pub(super) is_chosen: bool,
    /// The earliest `--since` that a sync of it was given, whether or not that sync got anywhere.
    pub(super) asked_since: Option<i64>,
    refusal: Option<Refusal>,
    /// For the list that the ledger follows from: the seconds that it covers and the ledger lacks.
    unbooked: Option<Spans>,
}

pub(super) struct Member {
    pub(super) resource: Resource,
    /// The seconds of `created` whose rows are all stored.
    pub(super) covered: Spans,
    /// For a child with a time of its own: the seconds that it covers once the family's `todo` is empty.
    pub(super) sought: Spans,
    pub(super) is_named: bool,
}

impl Member {
    /// Such a child can be younger or older than its parent by any time, so the children of a
    /// range are found only by reading all parents.
    pub(super) fn has_own_time(&self) -> bool {
        self.resource.parent().is_some() && self.resource.time_field().is_some()
    }
}

/// Stripe's last answer for a list that it has never served.
#[derive(Serialize, Deserialize)]
struct Refusal {
    at: i64,
    reason: String,
}

/// Keys start with their table's name, so that they are forgotten if it is dropped.
fn key(resource: Resource, what: &str) -> String {
    format!("{}.{what}", resource.table())
}

impl Family {
    /// Every family, with the children that are stored or that `named` asks for.
    pub(super) fn all(state: &State, named: &[Resource], now: i64) -> Result<Vec<Self>, Error> {
        let parents = Resource::ALL.iter().filter(|it| it.parent().is_none());
        parents
            .map(|&it| Self::load(it, state, named, now))
            .collect()
    }

    /// The families that are stored, with only the children that are.
    pub(super) fn held(state: &State) -> Result<Vec<Self>, Error> {
        let mut families = Self::all(state, &[], 0)?;
        families.retain(|family| family.is_held);
        for Self { members, track, .. } in &mut families {
            members.retain(|it| it.resource.parent().is_none() || track.has_child(it.resource));
        }
        Ok(families)
    }

    fn load(
        resource: Resource,
        state: &State,
        named: &[Resource],
        now: i64,
    ) -> Result<Self, Error> {
        let track: Option<Track> = recall(state, &key(resource, "position"))?;
        let is_held = track.is_some();
        let mut track = track.unwrap_or_else(|| Track::new(now));
        // Format 1 does not name the children, and nor does the position of a dropped parent.
        let names_children = track.children.is_some();
        track.children.get_or_insert_default();

        let mut members = Vec::new();
        for list in [resource].into_iter().chain(resource.children()) {
            let mut member = Member {
                resource: list,
                covered: Spans(Standing::of(&list.table(), state)?.covered),
                sought: recall(state, &key(list, "sought"))?.unwrap_or_default(),
                is_named: named.contains(&list),
            };
            if list != resource && !names_children && !member.covered.is_empty() {
                track.add_child(list);
            }
            let is_usual = named.is_empty() && !list.needs_request_per_parent();
            if list == resource || track.has_child(list) {
                members.push(member);
            } else if is_usual || member.is_named {
                // Parents may have been read without it since it was last tried.
                (member.covered, member.sought) = Default::default();
                members.push(member);
            }
        }
        let mut unbooked = None;
        if resource == Resource::BALANCE_TRANSACTIONS {
            let seconds = Spans(ledger::unbooked(Provider::Stripe, state)?);
            track.todo.add_all(&seconds);
            unbooked = Some(seconds);
        }
        let is_named = members.iter().any(|member| member.is_named);
        Ok(Self {
            resource,
            members,
            is_held,
            track,
            is_named,
            is_chosen: is_named || named.is_empty(),
            asked_since: recall(state, &key(resource, "asked_since"))?,
            refusal: recall(state, &key(resource, "refusal"))?,
            unbooked,
        })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.members.iter().map(|member| member.resource)
    }

    pub(super) fn tables(&self) -> Vec<TableDef> {
        let mut all: Vec<_> = self.resources().map(tables::table).collect();
        if self.resource == Resource::BALANCE_TRANSACTIONS {
            all.extend(ledger::stripe_tables());
        }
        all
    }

    /// Whether listing a page takes a request for each object of it as well.
    pub(super) fn is_costly(&self) -> bool {
        self.resources().any(Resource::needs_request_per_parent)
    }

    pub(super) fn is_read_daily(&self) -> bool {
        self.resources().any(|it| it.reread() == Reread::Daily)
    }

    pub(super) fn reads_all_parents(&self) -> bool {
        self.members.iter().any(Member::has_own_time)
    }

    /// The seconds whose top-level objects are stored.
    pub(super) fn covered(&self) -> Spans {
        let parents = self.members.first();
        parents.map_or_else(Spans::default, |member| member.covered.clone())
    }

    /// The seconds of `created` whose objects, top-level or nested, belong in the tables.
    pub(super) fn kept(&self) -> Spans {
        let mut kept = self.track.exported();
        if let Some(since) = self.track.since {
            kept.add(earliest(self.resource, since, 0)..i64::MAX);
        }
        for member in &self.members {
            kept.add_all(&member.covered);
        }
        kept
    }

    /// The seconds of the top-level objects that are read for those.
    pub(super) fn followed(&self) -> Spans {
        match self.reads_all_parents() {
            true => (0..i64::MAX).into(),
            false => self.kept(),
        }
    }

    /// The seconds that must be listed to read every stored row again.
    pub(super) fn history(&self, now: i64) -> Spans {
        match self.reads_all_parents() {
            true => (0..now + 1).into(),
            false => self.covered(),
        }
    }

    /// Puts up for listing the parents whose children have not been stored.
    pub(super) fn adopt_children(&mut self, now: i64) {
        let (parents, kept) = (self.covered(), self.kept());
        for member in &mut self.members {
            if !member.has_own_time() {
                self.track.todo.add_all(&parents.without(&member.covered));
            } else if !kept
                .without(&member.covered)
                .without(&member.sought)
                .is_empty()
            {
                member.sought = kept.clone();
                self.track.todo.add(0..now + 1);
            }
        }
    }

    /// Starts the first cycle of sweeping for what is kept and has none.
    pub(super) fn begin_sweeps(&mut self, now: i64) {
        if let Some(oldest) = self.followed().iter().next() {
            self.track.sweeps.reach_back(oldest.start, now);
        }
    }

    /// Takes back what a clock that was ahead has claimed, and has everything read again.
    pub(super) fn rewind(&mut self, now: i64) {
        if self.track.rewind(now) {
            for member in &mut self.members {
                member.covered = member.covered.within(&(0..now + 1));
            }
        }
    }

    /// Why Stripe refused it, if that was too recently to ask again.
    pub(super) fn recent_refusal(&self, now: i64) -> Option<&str> {
        let refusal = self
            .refusal
            .as_ref()
            .filter(|_| !self.is_held && !self.is_named)?;
        (!a_day_has_passed(refusal.at, now)).then_some(&refusal.reason)
    }

    pub(super) fn refuse(&self, reason: String, now: i64) -> Result<Change, Error> {
        remember(key(self.resource, "refusal"), &Refusal { at: now, reason })
    }

    /// The change that has the next sync ask for the list, since its key is another.
    pub(super) fn ask_anew(&mut self) -> Result<Option<Change>, Error> {
        if self.is_held {
            self.track.must_list = true;
            return self.remember_track().map(Some);
        }
        let key = key(self.resource, "refusal");
        Ok(self
            .refusal
            .take()
            .map(|_| Change::State { key, value: None }))
    }

    /// The change that remembers this start, unless an earlier one holds.
    pub(super) fn ask_since(&self, since: i64) -> Result<Option<Change>, Error> {
        let mut known = self.track.since.into_iter().chain(self.asked_since);
        let change = || remember(key(self.resource, "asked_since"), &since);
        known.all(|known| since < known).then(change).transpose()
    }

    /// Learns from objects that are about to be stored.
    pub(super) fn note(&mut self, found: &[Whole]) {
        let newest = found.iter().filter_map(Whole::second).max();
        self.track.newest = self.track.newest.max(newest.unwrap_or(0));
        for (index, member) in self.members.iter().enumerate().skip(1) {
            let mut listings = found.iter().filter_map(|whole| whole.members.get(index));
            if listings.any(|listing| listing.is_complete || !listing.objects.is_empty()) {
                self.track.add_child(member.resource);
            }
        }
    }

    /// Moves the position past the seconds whose top-level objects are `complete`. Those with an
    /// object that has `failed` do not count as covered, and are listed again by the next run.
    pub(super) fn advance(&mut self, complete: &Spans, failed: &Spans) {
        self.track.todo = self.track.todo.without(complete);
        self.track.todo.add_all(failed);
        let stored = Spans(complete.0.shared_with(&self.kept().0));
        for member in self.members.iter_mut().filter(|it| !it.has_own_time()) {
            member.covered.add_all(&stored);
            member.covered = member.covered.without(failed);
        }
        if let Some(unbooked) = &mut self.unbooked {
            *unbooked = unbooked.without(complete);
        }
    }

    /// The changes that remember how far it has come. Commit them with the rows.
    pub(super) fn position(&self) -> Result<Vec<Change>, Error> {
        let mut changes = vec![self.remember_track()?];
        for member in &self.members {
            let table = member.resource.table();
            changes.push(Standing::covering(&table, &member.covered.0));
            if member.has_own_time() {
                changes.push(remember(key(member.resource, "sought"), &member.sought)?);
            }
        }
        if let Some(unbooked) = &self.unbooked {
            changes.extend(ledger::remember_unbooked(Provider::Stripe, &unbooked.0));
        }
        Ok(changes)
    }

    pub(super) fn remember_track(&self) -> Result<Change, Error> {
        remember(key(self.resource, "position"), &self.track)
    }

    pub(super) fn succeeded(&self, now: i64) -> impl Iterator<Item = Change> {
        let resources = self.resources();
        resources.map(move |member| Standing::succeeded(&member.table(), time(now)))
    }
}
