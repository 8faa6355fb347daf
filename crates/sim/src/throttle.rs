//! A sliding-window rate limit.

use std::collections::VecDeque;
use std::time::Duration;

use jiff::Timestamp;

use crate::calendar::after;

/// The times of the requests that were admitted lately.
#[derive(Default)]
pub(crate) struct Throttle(VecDeque<Timestamp>);

impl Throttle {
    /// Admits a request unless `limit` were admitted within the last `window`.
    pub(crate) fn admit(&mut self, now: Timestamp, limit: u32, window: Duration) -> bool {
        let expired = self.0.partition_point(|&then| after(then, window) <= now);
        self.0.drain(..expired);
        let admitted = self.0.len() < limit as usize;
        if admitted {
            self.0.push_back(now);
        }
        admitted
    }
}
