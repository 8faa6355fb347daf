//! Where one list stands, and which of its seconds a run must read. No I/O.

use std::collections::BTreeSet;

use paysluice_stripe::{Announced, Reread, Resource};
use serde::{Deserialize, Serialize};

use super::{
    feed::News,
    spans::{Span, Spans},
    sweep::Sweeps,
};

pub(super) const DAY: i64 = 86_400;

/// For how long any object is read again where Stripe announces no edits.
pub(super) const RECENT: i64 = 7 * DAY;

/// How late an object may appear in its list, in seconds.
pub(super) fn lateness(resource: Resource) -> i64 {
    resource.lateness().as_secs()
}

/// A list with no new object for this long is idle.
const IDLE_AFTER: i64 = 30 * DAY;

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
/// list's order, and so is done only where events tell of any that it misses.
pub(super) fn lists_its_newest_alone(resource: Resource) -> bool {
    resource.takes_created()
        || resource.time_field().is_some() && resource.announced() == Announced::Always
}

/// The position of one list. All times are Unix seconds by Stripe's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Track {
    /// From when on `sync` keeps it. Exports set none.
    pub(super) since: Option<i64>,
    /// The seconds that are to be listed, for the first time or again.
    pub(super) todo: Spans,
    /// When its newest objects were last put up for listing.
    listed_at: i64,
    /// When all of it was.
    whole_at: i64,
    /// When its objects that are not final were.
    pub(super) open_at: i64,
    /// The requests that a sync spends on them, but for their daily reading.
    #[serde(default)]
    pub(super) open_requests: usize,
    /// When its newest stored object was created.
    pub(super) newest: i64,
    /// The export that was begun and not finished.
    pub(super) export: Option<Export>,
    /// Whether the next sync lists its newest objects in any case.
    #[serde(default)]
    pub(super) must_list: bool,
    /// The nested lists that Stripe has served, and that are kept with it from then on.
    pub(super) children: Option<BTreeSet<String>>,
    #[serde(default)]
    pub(super) sweeps: Sweeps,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Export {
    pub(super) since: i64,
    pub(super) until: Option<i64>,
    pub(super) began_at: i64,
    /// The nested lists that it was asked for.
    #[serde(default)]
    pub(super) named: Vec<String>,
}

/// What holds for all lists in one sync.
#[derive(Clone, Copy, Debug)]
pub(super) struct Round {
    pub(super) now: i64,
    /// From when on objects are wanted, if the user said.
    pub(super) since: Option<i64>,
    /// The same, for a list that has no start of its own.
    pub(super) usual_since: i64,
    /// Changes before this second may have had events that are lost.
    pub(super) unknown_before: i64,
    pub(super) news: News,
}

impl Round {
    /// The same, for a list that an earlier sync was asked to start at this second.
    pub(super) fn reaching_back_to(self, asked: Option<i64>) -> Self {
        let asked = asked.filter(|&second| second <= self.now + 1);
        Self {
            since: self.since.into_iter().chain(asked).min(),
            ..self
        }
    }
}

impl Track {
    /// The position of a list of which nothing is stored.
    pub(super) fn new(now: i64) -> Self {
        Self {
            whole_at: now,
            open_at: now,
            listed_at: now,
            ..Self::default()
        }
    }

    pub(super) fn has_child(&self, child: Resource) -> bool {
        self.children.iter().any(|all| all.contains(child.name()))
    }

    pub(super) fn add_child(&mut self, child: Resource) {
        self.children
            .get_or_insert_default()
            .insert(child.name().to_owned());
    }

    /// Whether stored objects may have changed in ways that no event tells any more.
    pub(super) fn has_missed_events(&self, round: Round) -> bool {
        self.whole_at < round.unknown_before
    }

    /// Whether it was last listed whole a day ago or more.
    pub(super) fn is_a_day_old(&self, now: i64) -> bool {
        a_day_has_passed(self.whole_at, now)
    }

    /// Puts all of its `history` up for listing.
    pub(super) fn list_whole(&mut self, history: &Spans, now: i64) {
        self.todo.add_all(history);
        self.whole_at = now;
        self.sweeps = Sweeps::default();
    }

    /// Tells whether its times lie in the future, and takes them back if so. What appeared while
    /// the clock was ahead is not known, so the list is then read whole.
    pub(super) fn rewind(&mut self, now: i64) -> bool {
        let is_ahead = self.listed_at > now + lateness(Resource::EVENTS);
        if is_ahead {
            (self.listed_at, self.open_at, self.whole_at) = (now, now, 0);
            self.todo = self.todo.within(&(0..now + 1));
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
        round: Round,
    ) -> Option<i64> {
        let now = round.now;
        // While only exports filled it, the events of its new objects were passed over.
        let was_followed = self.since.is_some();
        let since = [round.since, self.since].into_iter().flatten().min();
        let since = since.unwrap_or(round.usual_since);
        self.since = Some(since);

        let earliest = earliest(resource, since, now);
        let missing = Spans::from(earliest..self.listed_at + 1).without(covered);
        self.todo.add_all(&missing);

        // A request that is made anyway might as well reach the present.
        let mut glance = None;
        if std::mem::take(&mut self.must_list)
            || wanted
            || !was_followed
            || !self.todo.is_empty()
            || a_day_has_passed(self.listed_at, now)
            || self.is_listed_every_time(resource, round.news, now)
        {
            let is_up_to_date =
                was_followed && self.todo.is_empty() && round.news == News::Complete;
            if resource.takes_created() {
                self.todo
                    .add(self.unsettled_from(resource).max(earliest)..now + 1);
            } else if is_up_to_date && lists_its_newest_alone(resource) {
                glance = Some(self.unsettled_from(resource));
            } else {
                self.todo.add(0..now + 1);
            }
            self.listed_at = self.listed_at.max(now);
        }
        self.forget_expired(resource, now);
        glance
    }

    /// Whether every sync lists its newest objects. Otherwise that is done daily.
    pub(super) fn is_listed_every_time(&self, resource: Resource, news: News, now: i64) -> bool {
        news != News::Complete
            || match resource.announced() {
                Announced::Always | Announced::ByParent => false,
                _ if [Resource::BALANCE_TRANSACTIONS, Resource::CHARGES].contains(&resource) => {
                    true
                }
                Announced::Partly | Announced::Never => {
                    resource.reread() != Reread::Daily && now - self.newest < IDLE_AFTER
                }
            }
    }

    /// The first second in which objects may have appeared since the last listing.
    pub(super) fn unsettled_from(&self, resource: Resource) -> i64 {
        (self.listed_at - lateness(resource)).max(self.since.unwrap_or(0))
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
        self.todo.add(from..parents.end);
        self.forget_expired(resource, now);
        self.export = Some(export);
    }

    /// The seconds of the export that has not come to its end.
    pub(super) fn exported(&self) -> Spans {
        let seconds = |it: &Export| (it.since..it.until.unwrap_or(i64::MAX)).into();
        self.export.as_ref().map_or_else(Spans::default, seconds)
    }

    fn forget_expired(&mut self, resource: Resource, now: i64) {
        self.todo = self.todo.within(&(earliest(resource, 0, now)..i64::MAX));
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
    use super::*;

    const NOW: i64 = 1_800_000_000;

    fn at(now: i64) -> Round {
        Round {
            now,
            since: None,
            usual_since: 5_000,
            unknown_before: 0,
            news: News::Complete,
        }
    }

    /// What a sync lists, after which all of that is covered.
    fn listed(
        resource: Resource,
        (track, covered): &mut (Track, Spans),
        round: Round,
    ) -> Vec<(i64, i64)> {
        track.follow(resource, covered, false, round);
        let todo = std::mem::take(&mut track.todo);
        covered.add_all(&todo);
        todo.iter().map(|span| (span.start, span.end)).collect()
    }

    fn filled(resource: Resource) -> (Track, Spans) {
        let mut list = (Track::new(NOW), Spans::default());
        listed(resource, &mut list, at(NOW));
        list
    }

    #[test]
    fn an_earlier_start_adds_only_the_past_and_a_later_one_nothing() {
        let mut list = filled(Resource::CUSTOMERS);
        let from = |since| Round {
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
        let round = Round {
            unknown_before: later,
            ..at(later)
        };
        assert!(list.0.has_missed_events(round));
        list.0.list_whole(&list.1, later);
        assert_eq!(
            listed(Resource::CUSTOMERS, &mut list, round),
            [(5_000, later + 1)]
        );
        assert!(!list.0.has_missed_events(round));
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
        let mut track = Track::new(NOW);
        let export = |track: &mut Track, until, began_at| {
            let export = Export {
                since: 100,
                until: Some(until),
                began_at,
                named: Vec::new(),
            };
            track.export(Resource::CHARGES, export, 100..until);
        };
        export(&mut track, 900, NOW);
        track.todo = (100..500).into();
        export(&mut track, 900, NOW + 5);
        assert_eq!(track.todo, (100..500).into());
        export(&mut track, 800, NOW + 9);
        assert_eq!(track.todo, (100..800).into());
    }
}
