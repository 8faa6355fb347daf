use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use jiff::Timestamp;
use tokio::time::Instant;

/// What a client has sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// All attempts.
    pub requests: u64,
    /// Attempts after the first of their call.
    pub retries: u64,
    /// Time during which at least one call waited out a rate limit.
    pub throttled: Duration,
}

#[derive(Default)]
pub(crate) struct Meter(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    usage: Usage,
    throttled_until: Option<Instant>,
    server_time: Option<Timestamp>,
    has_used_local_time: bool,
}

impl Meter {
    pub(crate) fn count_request(&self, is_retry: bool) {
        let usage = &mut self.lock().usage;
        usage.requests += 1;
        usage.retries += u64::from(is_retry);
    }

    /// Counts a wait that starts now. Waits that overlap count once.
    pub(crate) fn count_throttling(&self, wait: Duration) {
        let now = Instant::now();
        let mut counts = self.lock();
        let added = wait.saturating_sub(counts.still_throttled(now));
        counts.usage.throttled = counts.usage.throttled.saturating_add(added);
        counts.throttled_until = counts.throttled_until.max(now.checked_add(wait));
    }

    pub(crate) fn note_server_time(&self, time: Timestamp) {
        self.lock().server_time = Some(time);
    }

    pub(crate) fn server_time(&self) -> Option<Timestamp> {
        self.lock().server_time
    }

    pub(crate) fn now(&self) -> Timestamp {
        let mut counts = self.lock();
        counts.server_time.unwrap_or_else(|| {
            if !std::mem::replace(&mut counts.has_used_local_time, true) {
                tracing::warn!(
                    "the server sends no `Date` header, so this machine's clock is used; \
                     if that runs ahead, a sync can miss records"
                );
            }
            Timestamp::now()
        })
    }

    pub(crate) fn read(&self) -> Usage {
        let counts = self.lock();
        let ahead = counts.still_throttled(Instant::now());
        Usage {
            throttled: counts.usage.throttled.saturating_sub(ahead),
            ..counts.usage
        }
    }

    fn lock(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Counts {
    fn still_throttled(&self, now: Instant) -> Duration {
        self.throttled_until
            .map_or(Duration::ZERO, |until| until.duration_since(now))
    }
}
