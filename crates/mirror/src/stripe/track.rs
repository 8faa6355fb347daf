//! Where one list stands, and which of its seconds a run must read. No I/O.

use paysluice_stripe::{Announced, Reread, Resource};
use serde::{Deserialize, Serialize};

use super::{
    feed::News,
    spans::{Span, Spans},
};

pub(super) const DAY: i64 = 86_400;

/// How late an object or an event may appear in its list, in seconds.
pub(super) const OVERLAP: i64 = 600;

/// A list with no new object for this long is idle.
const IDLE_AFTER: i64 = 30 * DAY;

/// Whether something that is done daily is due. A daily job may start a little early.
pub(super) fn a_day_has_passed(since: i64, now: i64) -> bool {
    now.saturating_sub(since) >= DAY - 1_800
}

/// For how many seconds after its creation an object may change with no event, if it is not final.
pub(super) fn look_back(resource: Resource) -> Option<i64> {
    match resource.reread() {
        Reread::Open { days, .. } | Reread::Recent { days } => Some(i64::from(days) * DAY),
        Reread::Nothing | Reread::Daily => None,
    }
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
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Export {
    since: i64,
    until: Option<i64>,
    began_at: i64,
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

    /// Plans a sync: what is not `covered` yet, all of it again when that is due, and the newest.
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

        let is_daily = resource.reread() == Reread::Daily || round.news == News::Never;
        let is_stale = self.whole_at < round.unknown_before
            || is_daily && a_day_has_passed(self.whole_at, now);
        if is_stale && resource != Resource::EVENTS {
            self.todo.add_all(covered);
            self.whole_at = now;
        }
        let earliest = earliest(resource, since, now);
        (self.todo).add_all(&Spans::from(earliest..self.listed_at + 1).without(covered));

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
                self.todo.add(self.unsettled_from().max(earliest)..now + 1);
            } else if is_up_to_date && lists_its_newest_alone(resource) {
                glance = Some(self.unsettled_from());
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
    pub(super) fn unsettled_from(&self) -> i64 {
        (self.listed_at - OVERLAP).max(self.since.unwrap_or(0))
    }

    /// Plans the reading of a fixed range, and gives its seconds. The same export, begun within
    /// a day, goes on.
    pub(super) fn export(
        &mut self,
        resource: Resource,
        since: i64,
        until: Option<i64>,
        now: i64,
    ) -> Span {
        let span = since..until.unwrap_or(now + 1);
        let begun = self
            .export
            .filter(|it| it.until == until && it.since == since);
        let begun = begun.filter(|it| now - it.began_at < DAY);
        let from = begun.map_or(since, |it| since.max(it.began_at - OVERLAP));
        self.todo.add(from..span.end);
        self.forget_expired(resource, now);
        self.export = begun.or(Some(Export {
            since,
            until,
            began_at: now,
        }));
        span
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
            [(1_000, 5_000), (NOW - OVERLAP, NOW + 61)]
        );
    }

    #[test]
    fn lost_events_put_everything_up_for_listing_once() {
        let (mut list, later) = (filled(Resource::CUSTOMERS), NOW + 40 * DAY);
        let round = Round {
            unknown_before: later,
            ..at(later)
        };
        assert_eq!(
            listed(Resource::CUSTOMERS, &mut list, round),
            [(5_000, later + 1)]
        );
        assert_eq!(listed(Resource::CUSTOMERS, &mut list, round), []);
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
        track.export(Resource::CHARGES, 100, Some(900), NOW);
        track.todo = (100..500).into();
        track.export(Resource::CHARGES, 100, Some(900), NOW + 5);
        assert_eq!(track.todo, (100..500).into());
        track.export(Resource::CHARGES, 100, Some(800), NOW + 9);
        assert_eq!(track.todo, (100..800).into());
    }
}
