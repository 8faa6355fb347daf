//! The span of time in which a row may have moved the balance.

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Decimal, DecimalError};

use crate::{Category, Movement};

pub(crate) const SECOND: SignedDuration = SignedDuration::from_secs(1);
/// A row that changed this soon after it began is taken to have moved the balance in its listed order.
const BRIEF: SignedDuration = SignedDuration::from_mins(1);

/// The first and the last second in which a row may have moved the balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Window {
    pub(crate) earliest: Timestamp,
    pub(crate) latest: Timestamp,
}

impl Window {
    pub(crate) fn of(row: &Movement) -> Self {
        Self {
            earliest: row.occurred_at,
            latest: row
                .changed_at
                .unwrap_or(Timestamp::MIN)
                .max(row.occurred_at),
        }
    }

    pub(crate) fn is_instant(self) -> bool {
        self.earliest == self.latest
    }

    pub(crate) fn is_brief(self) -> bool {
        self.latest.duration_since(self.earliest) <= BRIEF
    }

    pub(crate) fn contains(self, time: Timestamp) -> bool {
        self.earliest <= time && time <= self.latest
    }

    /// Whether the row may belong to either side of a period that starts at `boundary`.
    pub(crate) fn straddles(self, boundary: Timestamp) -> bool {
        self.earliest < boundary && boundary <= self.latest
    }

    /// Whether the balance at `time` can have the row, or lack it.
    pub(crate) fn allows(self, time: Timestamp, is_included: bool) -> bool {
        if is_included {
            self.earliest <= time
        } else {
            time <= self.latest
        }
    }

    /// Narrows it, given that the balance at `time` has the row or lacks it. The row is taken to have
    /// moved the balance in that very second only if the window starts or ends there.
    pub(crate) fn narrow(&mut self, time: Timestamp, is_included: bool) {
        if is_included && time < self.latest {
            self.latest = earlier(time, SECOND).max(self.earliest);
        } else if !is_included && self.earliest <= time {
            self.earliest = time.checked_add(SECOND).unwrap_or(time).min(self.latest);
        }
    }
}

/// The part of a row that the comparison with balances needs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Posting {
    pub(crate) window: Window,
    pub(crate) net: Decimal,
    pub(crate) is_hold: bool,
    /// Whether the start of its window gives its place among the other rows.
    pub(crate) is_ordered: bool,
}

impl Posting {
    pub(crate) fn of(row: &Movement) -> Result<Self, DecimalError> {
        let window = Window::of(row);
        Ok(Self {
            window,
            net: row.net()?,
            is_hold: row.category == Category::Hold,
            is_ordered: window.is_brief(),
        })
    }
}

/// `time` less `by`, or the start of the calendar.
pub(crate) fn earlier(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}
