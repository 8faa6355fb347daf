//! Where one list stands, and which of its seconds a run must read. No I/O.

use std::collections::BTreeSet;

use paysluice_stripe::{
    Resource,
    sync::{Announced, Reread},
};
use serde::{Deserialize, Serialize};

use super::{
    event_walk::EventsSeen,
    schedule::Schedule,
    spans::{Span, Spans},
    sweep::Sweeps,
};
use crate::positions::Position;

pub(super) const DAY: i64 = 86_400;

/// For how long any object is read again where Stripe announces no edits.
pub(super) const RECENT: i64 = 7 * DAY;

/// How late an object may appear in its list, in seconds.
pub(super) fn lateness(resource: Resource) -> i64 {
    resource.lateness().as_secs()
}

/// Whether something that is done daily is due. A daily job may start a little early.
pub(super) fn a_day_has_passed(since: i64, now: i64) -> bool {
    now.saturating_sub(since) >= DAY - 1_800
}

/// For how many seconds after its creation an object may change with no event, and is read again for that.
pub(super) fn look_back(resource: Resource) -> Option<i64> {
    let while_open = match resource.reread() {
        Reread::Open { days, .. } | Reread::Recent { days } => Some(i64::from(days) * DAY),
        Reread::Nothing | Reread::Daily => None,
    };
    while_open.max(resource.has_silent_edits().then_some(RECENT))
}

/// Whether its newest objects can be had without the rest. With no filter, that relies on the
/// list's order, and so is not done for a list that is short enough to be read whole daily and has
/// no events.
pub(super) fn lists_its_newest_alone(resource: Resource) -> bool {
    let is_read_whole =
        resource.announced() == Announced::Never && resource.reread() == Reread::Daily;
    resource.takes_created() || resource.time_field().is_some() && !is_read_whole
}

/// The position of one list. All times are Unix seconds by Stripe's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ListPosition {
    /// From when on `sync` keeps it. Exports set none.
    pub(crate) since: Option<i64>,
    /// The seconds that are to be listed, for the first time or again.
    pub(crate) to_list: Spans,
    /// When its newest objects were last put up for listing.
    pub(crate) last_listing: i64,
    pub(crate) last_full_listing: i64,
    /// When all of its objects that may change with no event were last queued.
    pub(crate) last_recheck: i64,
    /// The requests that a sync spends on those, but for their daily reading.
    pub(crate) recheck_requests: usize,
    /// When its newest stored object was created.
    pub(crate) newest: i64,
    /// The export that was begun and not finished.
    pub(crate) export: Option<Export>,
    /// Whether the next sync lists its newest objects in any case.
    pub(crate) must_list: bool,
    /// The nested lists that Stripe has served, and that are kept with it from then on.
    pub(crate) children: BTreeSet<String>,
    pub(crate) sweeps: Sweeps,
    /// The last day on which the stored objects outside its range had their turn to be read again.
    pub(crate) outsiders_day: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Export {
    pub(crate) since: i64,
    pub(crate) until: Option<i64>,
    pub(crate) began_at: i64,
    /// The nested lists that it was asked for.
    pub(crate) named: Vec<String>,
}

impl Position for ListPosition {
    const NAME: &'static str = "list";
}

impl ListPosition {
    /// The position of a list of which nothing is stored.
    pub(super) fn new(now: i64) -> Self {
        Self {
            last_full_listing: now,
            last_recheck: now,
            last_listing: now,
            ..Self::default()
        }
    }

    pub(super) fn has_child(&self, child: Resource) -> bool {
        self.children.contains(child.name())
    }

    pub(crate) fn add_child(&mut self, child: Resource) {
        self.children.insert(child.name().to_owned());
    }

    /// Whether stored objects may have changed in ways that no event tells any more.
    pub(super) fn has_missed_events(&self, schedule: Schedule) -> bool {
        self.last_full_listing < schedule.unknown_before
    }

    /// Whether it was last listed whole a day ago or more.
    pub(super) fn is_a_day_old(&self, now: i64) -> bool {
        a_day_has_passed(self.last_full_listing, now)
    }

    /// Puts all of its `history` up for listing.
    pub(super) fn list_whole(&mut self, history: &Spans, now: i64) {
        self.to_list.add_all(history);
        self.last_full_listing = now;
        self.sweeps = Sweeps::default();
    }

    /// Tells whether its times lie in the future, and takes them back if so. What appeared while
    /// the clock was ahead is not known, so the list is then read whole.
    pub(super) fn rewind(&mut self, now: i64) -> bool {
        let is_ahead = self.last_listing > now + lateness(Resource::EVENTS);
        if is_ahead {
            (self.last_listing, self.last_recheck, self.last_full_listing) = (now, now, 0);
            self.to_list = self.to_list.within(&(0..now + 1));
        }
        is_ahead
    }

    /// Plans a sync: what is not `covered` yet, and the newest.
    ///
    /// A list is `wanted` if the user named it or an event names a new object of it.
    /// If Stripe cannot filter it and only the newest are due, it gives the second that they start at.
    pub(super) fn follow(
        &mut self,
        resource: Resource,
        covered: &Spans,
        wanted: bool,
        schedule: Schedule,
    ) -> Option<i64> {
        let now = schedule.now;
        // While only exports filled it, the events of its new objects were passed over.
        let was_followed = self.since.is_some();
        let since = [schedule.since, self.since].into_iter().flatten().min();
        let since = since.unwrap_or(schedule.usual_since);
        self.since = Some(since);

        let earliest = earliest(resource, since, now);
        let missing = Spans::from(earliest..self.last_listing + 1).without(covered);
        self.to_list.add_all(&missing);

        // A request that is made anyway might as well reach the present.
        let mut newest_from = None;
        if std::mem::take(&mut self.must_list)
            || wanted
            || !was_followed
            || !self.to_list.is_empty()
            || schedule.lists_newest(resource, self)
        {
            let is_up_to_date =
                was_followed && self.to_list.is_empty() && schedule.events_seen == EventsSeen::All;
            if resource.takes_created() {
                self.to_list
                    .add(self.unsettled_from(resource).max(earliest)..now + 1);
            } else if is_up_to_date && lists_its_newest_alone(resource) {
                newest_from = Some(self.unsettled_from(resource));
            } else {
                self.to_list.add(0..now + 1);
            }
            self.last_listing = self.last_listing.max(now);
        }
        self.forget_expired(resource, now);
        newest_from
    }

    /// The first second in which objects may have appeared since the last listing.
    pub(super) fn unsettled_from(&self, resource: Resource) -> i64 {
        (self.last_listing - lateness(resource)).max(self.since.unwrap_or(0))
    }

    /// Plans an export, for which the objects of the seconds `parents` are listed. The same export,
    /// begun within a day, goes on.
    pub(super) fn export(&mut self, resource: Resource, mut export: Export, parents: Span) {
        let (now, mut from) = (export.began_at, parents.start);
        let is_same = |it: &Export| {
            (it.since, it.until, &it.named) == (export.since, export.until, &export.named)
        };
        if let Some(begun) = self.export.take().filter(is_same)
            && now - begun.began_at < DAY
        {
            export.began_at = begun.began_at;
            from = from.max(begun.began_at - lateness(resource));
        }
        self.to_list.add(from..parents.end);
        self.forget_expired(resource, now);
        self.export = Some(export);
    }

    /// The seconds of the export that has not come to its end.
    pub(super) fn exported(&self) -> Spans {
        let seconds = |it: &Export| (it.since..it.until.unwrap_or(i64::MAX)).into();
        self.export.as_ref().map_or_else(Spans::default, seconds)
    }

    fn forget_expired(&mut self, resource: Resource, now: i64) {
        self.to_list = self.to_list.within(&(earliest(resource, 0, now)..i64::MAX));
    }
}

/// Where the reading of a list starts, if objects are wanted from `since` on.
pub(super) fn earliest(resource: Resource, since: i64, now: i64) -> i64 {
    match resource {
        _ if resource == Resource::EVENTS => since.max(now - 30 * DAY),
        _ if resource.takes_created() => since,
        _ => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::{super::schedule::Cadence, *};

    const NOW: i64 = 1_800_000_000;

    fn at(now: i64) -> Schedule {
        Schedule {
            now,
            since: None,
            usual_since: 5_000,
            unknown_before: 0,
            events_seen: EventsSeen::All,
            cadence: Cadence::Daily,
        }
    }

    /// What a sync lists, after which all of that is covered.
    fn listed(
        resource: Resource,
        (position, covered): &mut (ListPosition, Spans),
        schedule: Schedule,
    ) -> Vec<(i64, i64)> {
        position.follow(resource, covered, false, schedule);
        let to_list = std::mem::take(&mut position.to_list);
        covered.add_all(&to_list);
        to_list.iter().map(|span| (span.start, span.end)).collect()
    }

    fn filled(resource: Resource) -> (ListPosition, Spans) {
        let mut list = (ListPosition::new(NOW), Spans::default());
        listed(resource, &mut list, at(NOW));
        list
    }

    #[test]
    fn an_earlier_start_adds_only_the_past_and_a_later_one_nothing() {
        let mut list = filled(Resource::CUSTOMERS);
        let from = |since| Schedule {
            since: Some(since),
            ..at(NOW + 60)
        };
        assert_eq!(listed(Resource::CUSTOMERS, &mut list, from(9_000)), []);
        assert_eq!(
            listed(Resource::CUSTOMERS, &mut list, from(1_000)),
            [(1_000, 5_000), (NOW - 600, NOW + 61)]
        );
    }

    #[test]
    fn lost_events_put_everything_up_for_listing_once() {
        let (mut list, later) = (filled(Resource::CUSTOMERS), NOW + 40 * DAY);
        let schedule = Schedule {
            unknown_before: later,
            ..at(later)
        };
        assert!(list.0.has_missed_events(schedule));
        list.0.list_whole(&list.1, later);
        assert_eq!(
            listed(Resource::CUSTOMERS, &mut list, schedule),
            [(5_000, later + 1)]
        );
        assert!(!list.0.has_missed_events(schedule));
    }

    #[test]
    fn events_that_expired_unread_stay_uncovered() {
        let (mut list, later) = (filled(Resource::EVENTS), NOW + 40 * DAY);
        assert_eq!(
            listed(Resource::EVENTS, &mut list, at(later)),
            [(NOW + 10 * DAY, later + 1)]
        );
    }

    #[test]
    fn an_unfinished_export_goes_on_and_another_starts_over() {
        let mut position = ListPosition::new(NOW);
        let export = |position: &mut ListPosition, until, began_at| {
            let export = Export {
                since: 100,
                until: Some(until),
                began_at,
                named: Vec::new(),
            };
            position.export(Resource::CHARGES, export, 100..until);
        };
        export(&mut position, 900, NOW);
        position.to_list = (100..500).into();
        export(&mut position, 900, NOW + 5);
        assert_eq!(position.to_list, (100..500).into());
        export(&mut position, 800, NOW + 9);
        assert_eq!(position.to_list, (100..800).into());
    }
}
