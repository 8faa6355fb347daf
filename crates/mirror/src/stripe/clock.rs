//! Stripe's time. Positions move up to it, so a time that is fast would leave a gap, and one reply's
//! `Date` counts only once a later one bears it out.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// By how many seconds two of Stripe's servers may differ.
const TOLERANCE: i64 = 10;

/// Stripe's time by one reply, which runs on from there. It is never ahead of that server's.
#[derive(Clone)]
pub(super) struct Clock(Arc<Mutex<(i64, Instant)>>);

impl Clock {
    pub(super) fn at(second: i64) -> Self {
        Self(Arc::new(Mutex::new((second, Instant::now()))))
    }

    pub(super) fn set(&self, second: i64) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = (second, Instant::now());
    }

    pub(super) fn now(&self) -> i64 {
        let (second, seen) = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        second.saturating_add_unsigned(seen.elapsed().as_secs())
    }

    /// Whether a reply that has just come can have this time.
    pub(super) fn agrees_with(&self, second: i64) -> bool {
        (second - self.now()).abs() <= TOLERANCE
    }
}

/// How the times of replies that came one after another fit together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ClockTrend {
    Steady,
    /// An earlier one may be slow, which leaves the newest objects to the next sync.
    JumpsAhead,
    /// An earlier one may be fast.
    GoesBack,
}

/// `elapsed` is how long all the replies took.
pub(super) fn trend(seconds: &[i64], elapsed: Duration) -> ClockTrend {
    let elapsed = i64::try_from(elapsed.as_secs()).unwrap_or(i64::MAX);
    let steps = || {
        seconds
            .array_windows()
            .map(|[earlier, later]| later - earlier)
    };
    if steps().any(|step| step < -TOLERANCE) {
        ClockTrend::GoesBack
    } else if steps().any(|step| step - TOLERANCE > elapsed) {
        ClockTrend::JumpsAhead
    } else {
        ClockTrend::Steady
    }
}
