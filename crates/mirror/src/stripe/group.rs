//! A top-level list with the nested lists that are stored beside it, and how far each has come.

use jiff::Timestamp;
use paysluice_store::TableDef;
use paysluice_stripe::{Resource, sync::Reread};
use serde::{Deserialize, Serialize};

use super::{
    list_position::{ListPosition, earliest},
    objects::WithChildren,
    payouts,
    schedule::Schedule,
    spans::Spans,
    tables,
    tracking::Tracked,
};
use crate::{
    Change, Error, Provider, books,
    positions::{Position, Positions, TableProgress},
};

pub(crate) struct ListGroup {
    pub(crate) resource: Resource,
    /// The list itself, then its children.
    pub(crate) members: Vec<Member>,
    pub(crate) position: ListPosition,
    /// Whether Stripe has ever served it, so that its tables exist.
    pub(super) is_held: bool,
    /// Whether the user asked for a member by name.
    pub(super) is_named: bool,
    /// Whether this run is to sync it.
    pub(super) is_chosen: bool,
    /// The earliest `--since` that a sync of it was given, whether or not that sync got anywhere.
    pub(super) asked_since: Option<i64>,
    /// The tables that are kept whole for the rows that name their objects.
    pub(super) tracked: Tracked,
    refusal: Option<Refusal>,
    /// For the list that the ledger follows from: the seconds that it covers and the ledger lacks.
    unbooked: Option<Spans>,
}

pub(crate) struct Member {
    pub(super) resource: Resource,
    /// The seconds of `created` whose rows are all stored.
    pub(crate) covered: Spans,
    /// For a child with a time of its own: the seconds that it covers once the group's `to_list` is empty.
    pub(crate) sought: Spans,
    pub(super) is_named: bool,
    pub(super) last_success: Option<Timestamp>,
}

impl Member {
    /// Such a child can be younger or older than its parent by any time, so the children of a
    /// range are found only by reading all parents.
    pub(crate) fn has_own_time(&self) -> bool {
        self.resource.parent().is_some() && self.resource.time_field().is_some()
    }
}

/// Stripe's last answer for a list that it has never served.
#[derive(Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub(super) at: i64,
    reason: String,
}

impl Position for Refusal {
    const NAME: &'static str = "refusal";
}

#[derive(Serialize, Deserialize)]
pub(super) struct AskedSince(pub(super) i64);

impl Position for AskedSince {
    const NAME: &'static str = "asked_since";
}

#[derive(Default, Serialize, Deserialize)]
struct Sought(Spans);

impl Position for Sought {
    const NAME: &'static str = "sought";
}

impl ListGroup {
    /// Every group, with the children that are stored or that `named` asks for.
    pub(super) fn all(
        positions: &Positions,
        named: &[Resource],
        now: i64,
    ) -> Result<Vec<Self>, Error> {
        let parents = Resource::ALL.iter().filter(|it| it.parent().is_none());
        parents
            .map(|&it| Self::load(it, positions, named, now))
            .collect()
    }

    /// The groups that are stored, with only the children that are.
    pub(crate) fn held(positions: &Positions) -> Result<Vec<Self>, Error> {
        let mut groups = Self::all(positions, &[], 0)?;
        groups.retain(|group| group.is_held);
        for Self {
            members, position, ..
        } in &mut groups
        {
            members.retain(|it| it.resource.parent().is_none() || position.has_child(it.resource));
        }
        Ok(groups)
    }

    fn load(
        resource: Resource,
        positions: &Positions,
        named: &[Resource],
        now: i64,
    ) -> Result<Self, Error> {
        let table = resource.table();
        let position: Option<ListPosition> = positions.get(&table)?;
        let is_held = position.is_some();
        let mut position = position.unwrap_or_else(|| ListPosition::new(now));

        let mut members = Vec::new();
        for list in [resource].into_iter().chain(resource.children()) {
            let (progress, Sought(sought)) = (
                positions.progress(&list.table())?,
                positions.or_default(&list.table())?,
            );
            let mut member = Member {
                resource: list,
                covered: Spans(progress.covered),
                sought,
                is_named: named.contains(&list),
                last_success: progress.last_success,
            };
            // The children of a dropped parent are kept too.
            if list != resource && !is_held && !member.covered.is_empty() {
                position.add_child(list);
            }
            let is_usual = named.is_empty() && !list.needs_request_per_parent();
            if list == resource || position.has_child(list) {
                members.push(member);
            } else if is_usual || member.is_named {
                // Parents may have been read without it since it was last tried.
                (member.covered, member.sought) = Default::default();
                members.push(member);
            }
        }
        let mut unbooked = None;
        if resource == Resource::BALANCE_TRANSACTIONS {
            let seconds = Spans(books::unbooked(Provider::Stripe, positions)?);
            position.to_list.add_all(&seconds);
            unbooked = Some(seconds);
        }
        let brings_named = resource.names_discounts() && named.contains(&Resource::DISCOUNTS);
        let is_named = brings_named || members.iter().any(|member| member.is_named);
        Ok(Self {
            resource,
            members,
            is_held,
            position,
            is_named,
            is_chosen: is_named || named.is_empty(),
            asked_since: positions.get(&table)?.map(|AskedSince(second)| second),
            tracked: Tracked::load(positions)?.unwrap_or_default(),
            refusal: positions.get(&table)?,
            unbooked,
        })
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = Resource> {
        self.members.iter().map(|member| member.resource)
    }

    pub(super) fn tables(&self) -> Vec<TableDef> {
        let mut all: Vec<_> = self.resources().map(tables::table).collect();
        if self.resource == Resource::BALANCE_TRANSACTIONS {
            all.extend(books::tables_with_payouts());
            all.push(payouts::table());
        }
        all.extend(
            self.keeps_discounts()
                .then(|| tables::table(Resource::DISCOUNTS)),
        );
        all
    }

    pub(super) fn keeps_discounts(&self) -> bool {
        self.resource.names_discounts() && self.tracked.has(Resource::DISCOUNTS)
    }

    /// Whether it also stores objects outside its range, because other rows name them.
    pub(super) fn is_referenced(&self) -> bool {
        Resource::REFERENCED.contains(&self.resource)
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
    pub(crate) fn kept(&self) -> Spans {
        let mut kept = self.position.exported();
        if let Some(since) = self.position.since {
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
                self.position
                    .to_list
                    .add_all(&parents.without(&member.covered));
            } else if !kept
                .without(&member.covered)
                .without(&member.sought)
                .is_empty()
            {
                member.sought = kept.clone();
                self.position.to_list.add(0..now + 1);
            }
        }
    }

    /// Starts the first cycle of sweeping for what is kept and has none.
    pub(super) fn begin_sweeps(&mut self, now: i64) {
        if let Some(oldest) = self.followed().iter().next() {
            self.position.sweeps.reach_back(oldest.start, now);
        }
    }

    /// Takes back what a clock that was ahead has claimed, and has everything read again. Tells
    /// whether there was any such claim.
    pub(super) fn rewind(&mut self, now: i64) -> bool {
        let was_ahead = self.position.rewind(now);
        if was_ahead {
            for member in &mut self.members {
                member.covered = member.covered.within(&(0..now + 1));
            }
        }
        was_ahead
    }

    /// Stripe's refusal of a list that nobody has asked for by name.
    pub(super) fn refusal(&self) -> Option<&Refusal> {
        self.refusal
            .as_ref()
            .filter(|_| !self.is_held && !self.is_named)
    }

    /// Why Stripe refused it, if that was too recently to ask again.
    pub(super) fn recent_refusal(&self, schedule: Schedule) -> Option<&str> {
        let refusal = self.refusal()?;
        (!schedule.asks_again(self.resource, refusal.at)).then_some(&refusal.reason)
    }

    pub(super) fn refuse(&self, reason: String, now: i64) -> Result<Change, Error> {
        Change::save(&self.resource.table(), &Refusal { at: now, reason })
    }

    /// Whether a sync of an idle account has anything to read for it, beside what is queued.
    pub(super) fn has_work(&self, schedule: Schedule) -> bool {
        let position = &self.position;
        let asked = schedule.reaching_back_to(self.asked_since).since;
        let is_new_child =
            |it: &Member| !position.has_child(it.resource) || it.last_success.is_none();
        position.must_list
            || !position.to_list.is_empty()
            || position
                .since
                .is_none_or(|since| asked.is_some_and(|asked| asked < since))
            || self.resource != Resource::EVENTS
                && (position.has_missed_events(schedule)
                    || schedule.has_turn(self.resource, position.last_full_listing))
            || self.members.iter().skip(1).any(is_new_child)
    }

    /// The change that has the next sync ask for the list, since its key is another.
    pub(super) fn ask_anew(&mut self) -> Result<Change, Error> {
        if !self.is_held {
            return Change::forget::<Refusal>(&self.resource.table());
        }
        self.position.must_list = true;
        Change::save(&self.resource.table(), &self.position)
    }

    /// The change that remembers this start, unless an earlier one holds.
    pub(super) fn ask_since(&self, since: i64) -> Result<Option<Change>, Error> {
        let mut known = self.position.since.into_iter().chain(self.asked_since);
        let change = || Change::save(&self.resource.table(), &AskedSince(since));
        known.all(|known| since < known).then(change).transpose()
    }

    /// Learns from objects that are about to be stored.
    pub(super) fn note(&mut self, found: &[WithChildren]) {
        let newest = found.iter().filter_map(WithChildren::second).max();
        self.position.newest = self.position.newest.max(newest.unwrap_or(0));
        for (index, member) in self.members.iter().enumerate().skip(1) {
            let mut listings = found.iter().filter_map(|parent| parent.members.get(index));
            if listings.any(|listing| listing.is_complete || !listing.objects.is_empty()) {
                self.position.add_child(member.resource);
            }
        }
    }

    /// Moves the position past the seconds whose top-level objects are `complete`. Those with an
    /// object that has `failed` do not count as covered, and are listed again by the next run.
    pub(super) fn advance(&mut self, complete: &Spans, failed: &Spans) {
        self.position.to_list = self.position.to_list.without(complete);
        self.position.to_list.add_all(failed);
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
    pub(crate) fn checkpoint(&self) -> Result<Vec<Change>, Error> {
        let mut changes = vec![Change::save(&self.resource.table(), &self.position)?];
        for member in &self.members {
            let (table, covered) = (member.resource.table(), member.covered.0.clone());
            let last_success = member.last_success;
            changes.push(Change::save(
                &table,
                &TableProgress {
                    covered,
                    last_success,
                },
            )?);
            if member.has_own_time() {
                changes.push(Change::save(&table, &Sought(member.sought.clone()))?);
            }
        }
        if let Some(unbooked) = &self.unbooked {
            changes.push(books::save_unbooked(&self.covered().0, &unbooked.0)?);
        }
        Ok(changes)
    }
}
