//! A top-level list with the nested lists that are stored beside it, and the changes that store them.

use paysluice_store::{Change, State, TableDef};
use paysluice_stripe::{Absence, Object, Resource};
use serde::{Deserialize, Serialize};

use super::{
    queue,
    reader::Whole,
    spans::{Spans, time},
    tables::{self, recall, remember},
    track::{Track, a_day_has_passed},
};
use crate::{Error, Provider, Standing, ledger};

pub(super) struct Family {
    pub(super) resource: Resource,
    /// The list itself, then its children, each with the seconds of the parents that it covers.
    pub(super) members: Vec<(Resource, Spans)>,
    pub(super) track: Track,
    /// Whether Stripe has ever served it, so that its tables exist.
    pub(super) is_held: bool,
    /// Whether the user asked for a member by name.
    pub(super) is_named: bool,
    /// Whether this run is to sync it.
    pub(super) is_chosen: bool,
    refusal: Option<Refusal>,
    /// For the list that the ledger follows from: the seconds that it covers and the ledger lacks.
    unbooked: Option<Spans>,
}

/// Stripe's last answer for a list that it has never served.
#[derive(Serialize, Deserialize)]
struct Refusal {
    at: i64,
    reason: String,
}

fn track_key(resource: Resource) -> String {
    format!("{}.position", resource.table())
}

fn refusal_key(resource: Resource) -> String {
    format!("{}.refusal", resource.table())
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
        for family in &mut families {
            let is_stored =
                |(it, covered): &(Resource, Spans)| it.parent().is_none() || !covered.is_empty();
            family.members.retain(is_stored);
        }
        Ok(families)
    }

    fn load(
        resource: Resource,
        state: &State,
        named: &[Resource],
        now: i64,
    ) -> Result<Self, Error> {
        let mut members = Vec::new();
        for member in [resource].into_iter().chain(resource.children()) {
            let covered = Spans(Standing::of(&member.table(), state)?.covered);
            let is_usual = named.is_empty() && !member.needs_request_per_parent();
            if member == resource || is_usual || named.contains(&member) || !covered.is_empty() {
                members.push((member, covered));
            }
        }
        let mut track: Option<Track> = recall(state, &track_key(resource))?;
        let mut unbooked = None;
        if resource == Resource::BALANCE_TRANSACTIONS {
            unbooked = Some(Spans(ledger::unbooked(Provider::Stripe, state)?));
        }
        if let Some((track, unbooked)) = track.as_mut().zip(unbooked.as_ref()) {
            track.todo.add_all(unbooked);
        }
        let is_named = members.iter().any(|(member, _)| named.contains(member));
        Ok(Self {
            resource,
            members,
            is_held: track.is_some(),
            track: track.unwrap_or_else(|| Track::new(now)),
            is_named,
            is_chosen: is_named || named.is_empty(),
            refusal: recall(state, &refusal_key(resource))?,
            unbooked,
        })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.members.iter().map(|(member, _)| *member)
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

    /// The seconds whose objects are stored.
    pub(super) fn covered(&self) -> Spans {
        (self.members.first()).map_or_else(Spans::default, |(_, covered)| covered.clone())
    }

    /// Puts up for listing the parents whose children have not been stored.
    pub(super) fn adopt_children(&mut self) {
        let parents = self.covered();
        for (_, covered) in &self.members {
            self.track.todo.add_all(&parents.without(covered));
        }
    }

    /// Whether an object that was created in this second belongs in the table.
    pub(super) fn wants(&self, created: Option<i64>) -> bool {
        created.is_none_or(|second| {
            let is_followed = |since| since <= second || !self.resource.takes_created();
            self.track.since.is_some_and(is_followed)
                || self.members.iter().any(|(_, it)| it.contains(second))
                || self.track.todo.contains(second)
        })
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
        remember(refusal_key(self.resource), &Refusal { at: now, reason })
    }

    /// The change that has the next sync ask for the list, since its key is another.
    pub(super) fn ask_anew(&mut self) -> Result<Option<Change>, Error> {
        if self.is_held {
            self.track.must_list = true;
            return self.remember_track().map(Some);
        }
        let key = refusal_key(self.resource);
        Ok(self
            .refusal
            .take()
            .map(|_| Change::State { key, value: None }))
    }

    /// Stores these objects with their children, and marks those that are `gone`.
    pub(super) fn write(&self, found: Vec<Whole>, gone: &[String]) -> Result<Vec<Change>, Error> {
        let mut settled = gone.to_vec();
        let mut lists: Vec<_> =
            (self.resources().map(|it| (it, Vec::new(), gone.to_vec()))).collect();
        for Whole { id, members } in found {
            for ((member, objects, outdated), fresh) in lists.iter_mut().zip(members) {
                if member.parent().is_some() && is_exhaustive(*member, &fresh) {
                    outdated.push(id.clone());
                }
                objects.extend(fresh);
            }
            settled.push(id);
        }
        let mut changes = Vec::new();
        for (member, objects, outdated) in lists {
            // The children that are still there lose the mark again in the next step.
            changes.extend((!outdated.is_empty()).then(|| tables::mark_deleted(member, &outdated)));
            let (table, rows) = (tables::table(member), tables::rows(member, objects)?);
            changes.extend((!rows.is_empty()).then_some(Change::Upsert { table, rows }));
        }
        changes.extend((!settled.is_empty()).then(|| queue::remove(self.resource, &settled)));
        Ok(changes)
    }

    /// As [`Self::write`], and moves the position past the seconds that are `complete` with that.
    pub(super) fn advance(
        &mut self,
        found: Vec<Whole>,
        complete: &Spans,
    ) -> Result<Vec<Change>, Error> {
        let newest = found.iter().filter_map(Whole::second).max();
        self.track.newest = self.track.newest.max(newest.unwrap_or(0));
        self.track.todo = self.track.todo.without(complete);
        let mut changes = self.write(found, &[])?;
        for (member, covered) in &mut self.members {
            covered.add_all(complete);
            changes.push(Standing::covering(&member.table(), &covered.0));
        }
        changes.push(self.remember_track()?);
        if let Some(unbooked) = &mut self.unbooked {
            *unbooked = unbooked.without(complete);
            changes.extend(ledger::remember_unbooked(Provider::Stripe, &unbooked.0));
        }
        Ok(changes)
    }

    pub(super) fn remember_track(&self) -> Result<Change, Error> {
        remember(track_key(self.resource), &self.track)
    }

    pub(super) fn succeeded(&self, now: i64) -> impl Iterator<Item = Change> {
        (self.resources()).map(move |member| Standing::succeeded(&member.table(), time(now)))
    }
}

/// Whether a stored child that is not among these has been deleted. If children of a kind that
/// is never deleted are all missing, Stripe has only stopped serving them.
pub(super) fn is_exhaustive(child: Resource, fresh: &[Object]) -> bool {
    child.absence() != Absence::Never || !fresh.is_empty()
}
