//! Which part of the stored history each day's first sync reads again. No I/O.
//!
//! Time is cut into slices that each fit one of PayPal's windows, and the slices take turns by the
//! calendar. So each is read every four weeks, however the history grows or is cut.

use std::ops::Range;

use jiff::Timestamp;

use super::clock::{day_number, start_of_day};
use crate::Coverage;

const DAYS_IN_A_SLICE: i64 = 30;
const DAYS_IN_A_ROUND: i64 = 28;

/// The slices of `history` whose turn comes after the day `last`, up to `today`.
pub(super) fn due(history: &Range<Timestamp>, last: i64, today: i64) -> Coverage {
    let slice_of = |time| day_number(time).div_euclid(DAYS_IN_A_SLICE);
    let days_since_turn = |slice: i64| (today - slice).rem_euclid(DAYS_IN_A_ROUND);
    let start = |slice| start_of_day(slice * DAYS_IN_A_SLICE);
    (slice_of(history.start)..=slice_of(history.end))
        .filter(|&slice| days_since_turn(slice) < today.saturating_sub(last))
        .map(|slice| start(slice)..start(slice + 1))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{super::clock::union, *};

    #[test]
    fn four_weeks_read_each_slice_once_however_often_a_sync_runs() {
        let history = start_of_day(19_500)..start_of_day(20_595);
        for step in [1, 2, 7, 28] {
            let mut swept = Coverage::default();
            for last in (20_595..20_595 + 28).step_by(step as usize) {
                let slices = due(&history, last, last + step);
                assert_eq!(slices.without(&swept), slices);
                swept = union([&swept, &slices]);
            }
            assert_eq!(swept.gaps(&history), Coverage::default());
        }
        assert_eq!(due(&history, 20_595, 20_595), Coverage::default());
    }
}
