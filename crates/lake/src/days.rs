//! Runs of whole days in UTC, which are what a file holds.

use std::ops::Range;

use jiff::{
    Timestamp,
    civil::{Date, date},
    tz::Offset,
};
use paysluice_store::{Filter, TableHistory};
use ring::digest::{Context, SHA256};

pub(crate) type Days = Range<Date>;

/// The run that holds the rows with no time, which the database counts for 1 January 1970. It also
/// holds any row from that day or before.
pub(crate) const UNDATED: Days = date(1970, 1, 1)..date(1970, 1, 2);
/// The run that holds all other rows.
pub(crate) const DATED: Days = UNDATED.end..Date::MAX;

pub(crate) fn day_of(time: Timestamp) -> Date {
    Offset::UTC.to_datetime(time).date()
}

/// The rows whose time is on one of these days.
pub(crate) fn filter(column: &str, days: &Days) -> Filter {
    // `Date::MAX` is past the last timestamp, and so sets no bound.
    let start_of = |day: Date| Offset::UTC.to_timestamp(day.into()).ok();
    let mut filter = Filter::all();
    if let Some(start) = start_of(days.start).filter(|_| *days != UNDATED) {
        filter = filter.since(column, start);
    }
    if let Some(end) = start_of(days.end) {
        filter = filter.before(column, end);
    }
    filter
}

/// The dated days that are in none of these runs, which are in order and do not overlap.
pub(crate) fn gaps<'a>(runs: impl IntoIterator<Item = &'a Days>) -> Vec<Days> {
    let (mut gaps, mut reached) = (Vec::new(), DATED.start);
    for run in runs {
        gaps.push(reached..run.start);
        reached = run.end;
    }
    gaps.push(reached..DATED.end);
    gaps.retain(|gap| !gap.is_empty());
    gaps
}

/// A hash that changes whenever the rows of these days or their columns do. `days` must not be
/// empty.
pub(crate) fn fingerprint(history: &TableHistory, days: &Days) -> u64 {
    let mut digest = Context::new(&SHA256);
    digest.update(history.edition.as_bytes());
    for field in &history.fields {
        digest.update(format!(" {}", field.name).as_bytes());
    }
    let start = if *days == UNDATED {
        Date::MIN
    } else {
        days.start
    };
    for (day, stamp) in history.days.range(start..days.end) {
        digest.update(&day.duration_since(UNDATED.start).as_hours().to_be_bytes());
        digest.update(&stamp.as_microsecond().to_be_bytes());
    }
    let digest = digest.finish();
    u64::from_be_bytes(digest.as_ref().first_chunk().copied().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gaps_and_the_runs_together_hold_each_day_once() {
        let [first, second, third] = [1, 5, 9].map(|day| date(2026, 3, day));
        assert_eq!(gaps([]), [DATED]);
        assert_eq!(gaps([&UNDATED, &DATED]), []);
        assert_eq!(
            gaps([&UNDATED, &(first..second), &(third..DATED.end)]),
            [DATED.start..first, second..third]
        );
    }
}
