//! Stripe's time. Positions move up to it, so a time that is fast would leave a gap, and one reply's
//! `Date` counts only once a later one bears it out.

use std::time::Duration;

/// By how many seconds two of Stripe's servers may differ.
const TOLERANCE: i64 = 10;

/// How the times of replies that came one after another fit together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Course {
    Steady,
    /// An earlier one may be slow, which leaves the newest objects to the next sync.
    JumpsAhead,
    /// An earlier one may be fast.
    GoesBack,
}

/// `elapsed` is how long all the replies took.
pub(super) fn course(seconds: &[i64], elapsed: Duration) -> Course {
    let elapsed = i64::try_from(elapsed.as_secs()).unwrap_or(i64::MAX);
    let steps = || {
        seconds
            .array_windows()
            .map(|[earlier, later]| later - earlier)
    };
    if steps().any(|step| step < -TOLERANCE) {
        Course::GoesBack
    } else if steps().any(|step| step - TOLERANCE > elapsed) {
        Course::JumpsAhead
    } else {
        Course::Steady
    }
}
