//! PayPal's time, and the days and cells that it is cut into.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp, ToSpan, tz::Offset};
use paysluice_paypal::{Report, sync::Cell};

use crate::Coverage;

pub(super) const DAY: i64 = 86_400;
/// Rows may arrive late, or change unannounced, for this long.
pub(super) const LOOK_BACK: SignedDuration = SignedDuration::from_secs(7 * DAY);

/// PayPal's three years, less a margin at their moving edge.
pub(super) const KEPT_FOR: SignedDuration = SignedDuration::from_hours(3 * 365 * 24);

/// PayPal's time, and the part of it that can be read.
#[derive(Clone)]
pub(super) struct Clock {
    pub(super) now: Timestamp,
    /// From the first day that is safely inside PayPal's three years, to what it has ready.
    pub(super) served: Range<Timestamp>,
}

impl Clock {
    pub(super) fn of(report: &Report) -> Self {
        let now = report.now.max(report.horizon);
        let edge = Offset::UTC.to_datetime(now).saturating_sub(3.years());
        let inside = Offset::UTC.to_timestamp(edge.saturating_add(2.days()));
        Self {
            now,
            served: day_of(inside.unwrap_or(now)).end..report.readable_until,
        }
    }

    /// The Unix second up to which the report is ready. Schedules go by it, since every read
    /// confirms it, while nothing confirms a `Date` header.
    pub(super) fn ready(&self) -> i64 {
        self.served.end.as_second()
    }

    /// The number of the day up to which the report is ready.
    pub(super) fn today(&self) -> i64 {
        day_number(self.served.end)
    }

    /// The first cell of the look-back.
    pub(super) fn recent_from(&self) -> Timestamp {
        look_back_from(self.served.end)
    }
}

pub(super) fn look_back_from(ready: Timestamp) -> Timestamp {
    Cell::of(before(ready, LOOK_BACK)).start()
}

pub(super) fn before(time: Timestamp, length: SignedDuration) -> Timestamp {
    time.checked_sub(length).unwrap_or(time)
}

/// Days since 1970.
pub(crate) fn day_number(time: Timestamp) -> i64 {
    time.as_second().div_euclid(DAY)
}

pub(super) fn start_of_day(number: i64) -> Timestamp {
    let nearest = if number < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    };
    Timestamp::from_second(number.saturating_mul(DAY)).unwrap_or(nearest)
}

/// The day of this time.
pub(super) fn day_of(time: Timestamp) -> Range<Timestamp> {
    start_of_day(day_number(time))..start_of_day(day_number(time) + 1)
}

/// The cell of this time.
pub(crate) fn cell_of(time: Timestamp) -> Range<Timestamp> {
    Cell::of(time).start()..Cell::of(time).end()
}

/// The cell of a range's last second.
pub(crate) fn last_cell_of(times: &Range<Timestamp>) -> Range<Timestamp> {
    cell_of(before(times.end, SignedDuration::from_secs(1)))
}

/// The times that are in any of these sets.
pub(super) fn union<'a>(sets: impl IntoIterator<Item = &'a Coverage>) -> Coverage {
    sets.into_iter()
        .flat_map(Coverage::ranges)
        .cloned()
        .collect()
}
