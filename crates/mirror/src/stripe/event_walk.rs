//! Where the walk of the events stands. No I/O.

use serde::{Deserialize, Serialize};

use paysluice_stripe::Resource;

use super::{
    list_position::{DAY, lateness},
    spans::Spans,
};
use crate::{
    Change, Error,
    positions::{ACCOUNT, Position, Positions},
};

/// How long Stripe keeps events, less an hour in which to walk them.
pub(super) const EVENTS_KEPT: i64 = 30 * DAY - 3_600;

/// What the events tell a sync.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum EventsSeen {
    /// Every announced change.
    All,
    /// Too little, because this walk failed. A later one will catch up.
    TooFew,
    /// Nothing, because the key has never been allowed to read them.
    Forbidden,
}

/// The position in the events, which all lists share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EventWalk {
    /// Whether Stripe has ever served the events.
    pub(crate) was_served: bool,
    /// The seconds that are still to be walked.
    pub(crate) to_list: Spans,
    /// When the last walk began.
    pub(crate) walked_at: i64,
    /// What was read before this second may have changed in ways that no event tells any more.
    pub(crate) unknown_before: i64,
    /// When the newest event that a walk has met was created.
    pub(crate) newest_event: i64,
    /// When the walk before the last began.
    pub(crate) walked_before_at: i64,
}

impl Position for EventWalk {
    const NAME: &'static str = "events";
}

impl EventWalk {
    pub(super) fn load(positions: &Positions, now: i64) -> Result<Self, Error> {
        Ok(positions.get(ACCOUNT)?.unwrap_or_else(|| Self::new(now)))
    }

    pub(super) fn save(&self) -> Result<Change, Error> {
        Change::save(ACCOUNT, self)
    }

    /// Whether the account has done anything whose traces the sync before this one could not see yet.
    pub(super) fn is_active(&self) -> bool {
        self.newest_event + lateness(Resource::BALANCE_TRANSACTIONS) > self.walked_before_at
    }

    /// A position that knows of no change before `now`.
    pub(super) fn new(now: i64) -> Self {
        Self {
            walked_at: now,
            unknown_before: now,
            ..Self::default()
        }
    }

    /// The first second with events that may not have been acted on.
    pub(super) fn unsettled_from(&self) -> i64 {
        let unfinished = self
            .to_list
            .iter()
            .next()
            .map_or(i64::MAX, |span| span.start);
        unfinished.min(self.overlap_from())
    }

    /// Events can appear late, so each walk begins a little before the end of the last.
    fn overlap_from(&self) -> i64 {
        self.walked_at - lateness(Resource::EVENTS)
    }

    /// Plans the walk up to `now`. If Stripe has dropped some of it, or the last walk went by a
    /// clock that was ahead, everything is to be read again instead.
    pub(super) fn advance(&mut self, now: i64) {
        if !(now - EVENTS_KEPT..=now).contains(&self.unsettled_from()) {
            *self = Self {
                was_served: self.was_served,
                ..Self::new(now)
            };
        }
        self.to_list.add(self.overlap_from()..now + 1);
        self.walked_before_at = self.walked_at;
        self.walked_at = self.walked_at.max(now);
    }

    /// Whether the next walk meets an event of this second again, even if this one comes to its end.
    pub(super) fn will_see_again(&self, created: i64) -> bool {
        created >= self.overlap_from()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: i64 = 1_800_000_000;

    #[test]
    fn a_walk_that_stays_unfinished_for_30_days_is_a_gap() {
        let mut walk = EventWalk::new(NOW);
        walk.advance(NOW + 20 * DAY);
        assert_eq!(walk.unknown_before, NOW);
        walk.advance(NOW + 31 * DAY);
        assert_eq!(walk.unknown_before, NOW + 31 * DAY);
        assert_eq!(walk.unsettled_from(), NOW + 31 * DAY - 600);
    }
}
