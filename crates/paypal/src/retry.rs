//! Whether and when a request is tried again.

use std::time::Duration;

use paysluice_http::{Backoff, Pause, Response, RetryAfter, RetryConfig, SlowDown};

use crate::{Config, error::GaveUp};

/// The longest `Retry-After` that the contract waits out.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// How long a split read waits out a rate limit. PayPal is said to block for five minutes.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(6 * 60);
/// The longest that such a wait goes without asking again.
const LONGEST_POLL: Duration = Duration::from_secs(30);
/// A block costs minutes, so the rate comes back slowly.
const SLOW_DOWN: SlowDown = SlowDown {
    usual_rate: 4.0,
    regain: 0.01,
};

/// A failed attempt that is worth repeating.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransientFailure {
    is_rate_limit: bool,
    retry_after: Option<RetryAfter>,
}

impl TransientFailure {
    pub(crate) fn of(outcome: &Result<Response, paysluice_http::Error>) -> Option<Self> {
        match outcome {
            Ok(response) => {
                matches!(response.status(), 429 | 500 | 502 | 503 | 504).then(|| Self {
                    is_rate_limit: response.status() == 429,
                    retry_after: response.retry_after(),
                })
            }
            Err(error) => error.is_transient().then_some(Self {
                is_rate_limit: false,
                retry_after: None,
            }),
        }
    }
}

/// The retries that one page or one token has left.
pub(crate) struct Retries {
    faults: Backoff,
    /// Only a split read waits out a rate limit.
    rate_limit_wait: Option<RateLimitWait>,
    may_refresh: bool,
}

struct RateLimitWait {
    polls: Backoff,
    left: Duration,
}

impl Retries {
    pub(crate) fn new(config: &Config, is_split: bool) -> Self {
        // With no wait at all, the time would never run out.
        let first_wait = config.retry.first_wait.max(Duration::from_millis(1));
        let polls = Backoff::doubling(RetryConfig {
            max_retries: u32::MAX,
            first_wait,
            longest_wait: LONGEST_POLL.max(first_wait),
        });
        Self {
            faults: Backoff::doubling(config.retry),
            rate_limit_wait: is_split.then_some(RateLimitWait {
                polls,
                left: RATE_LIMIT_WAIT,
            }),
            may_refresh: true,
        }
    }

    /// Whether a rejected token may be replaced. That is allowed once, and uses up a retry if one is left.
    pub(crate) fn take_refresh(&mut self) -> bool {
        self.faults.next();
        std::mem::take(&mut self.may_refresh)
    }

    /// The wait before the next attempt.
    pub(crate) fn after(
        &mut self,
        failure: TransientFailure,
        attempts: u32,
    ) -> Result<Pause, GaveUp> {
        let spent = GaveUp::After { attempts };
        let asked = |longest: Duration| match failure.retry_after {
            None => Ok(Duration::ZERO),
            Some(RetryAfter::Wait(wait)) if wait <= longest => Ok(wait),
            Some(_) => Err(GaveUp::LongWait),
        };
        if failure.is_rate_limit
            && let Some(RateLimitWait { polls, left }) = &mut self.rate_limit_wait
        {
            let poll = polls.next().filter(|_| !left.is_zero()).ok_or(spent)?;
            let wait = poll.min(*left).max(asked(*left)?);
            *left -= wait;
            return Ok(Pause::Throttled(wait, Some(SLOW_DOWN)));
        }
        let wait = asked(LONGEST_WAIT)?.max(self.faults.next().ok_or(spent)?);
        Ok(if failure.is_rate_limit {
            Pause::Throttled(wait, None)
        } else {
            Pause::AfterFault(wait)
        })
    }
}
