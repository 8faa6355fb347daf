//! Whether and when a request is tried again.

use std::time::Duration;

use paysluice_http::{Backoff, Pause, Response, RetryAfter, SlowDown};

use crate::{Config, error};

/// A request whose `Retry-After` is longer than this fails at once.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// From half the default rate, it takes 48 successes to be back at all of it.
const SLOW_DOWN: SlowDown = SlowDown {
    usual_rate: 24.0,
    regain: 0.25,
};

/// A failed attempt that is worth repeating.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TransientFailure {
    kind: Kind,
    retry_after: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Fault,
    RateLimit,
    /// One object is busy, which says nothing about the rate.
    Lock,
}

impl TransientFailure {
    pub(crate) fn of(outcome: &Result<Response, paysluice_http::Error>) -> Option<Self> {
        let response = match outcome {
            Ok(response) => response,
            Err(error) => {
                let fault = Self {
                    kind: Kind::Fault,
                    retry_after: Duration::ZERO,
                };
                return error.is_transient().then_some(fault);
            }
        };
        let kind = match (response.status(), response.header("stripe-should-retry")) {
            (_, Some("false")) => return None,
            (429, _) if error::code(response) == Some("lock_timeout") => Kind::Lock,
            (429, _) => Kind::RateLimit,
            (409 | 500..=599, _) | (_, Some("true")) => Kind::Fault,
            _ => return None,
        };
        let retry_after = match response.retry_after() {
            Some(RetryAfter::Wait(wait)) => wait,
            Some(RetryAfter::Unsupported) | None => Duration::ZERO,
        };
        Some(Self { kind, retry_after })
    }
}

/// The retries that one request has left.
pub(crate) struct Retries<'a> {
    config: &'a Config,
    faults: Backoff,
    throttles: Backoff,
    successes: u64,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(config: &'a Config) -> Self {
        Self {
            config,
            faults: Backoff::fibonacci(config.retry),
            throttles: Backoff::doubling(config.rate_limit_retry),
            successes: 0,
        }
    }

    /// The wait before the next attempt, if there is one. `successes` counts the whole run's requests that succeeded.
    pub(crate) fn after(&mut self, failure: TransientFailure, successes: u64) -> Option<Pause> {
        if failure.retry_after > LONGEST_WAIT {
            return None;
        }
        // On a shared account some request of a long run is bound to be unlucky several times in
        // a row. That is no reason to give up while others get through.
        if successes > self.successes {
            self.successes = successes;
            self.throttles = Backoff::doubling(self.config.rate_limit_retry);
        }
        let wait = |backoff: &mut Backoff| Some(backoff.next()?.max(failure.retry_after));
        Some(match failure.kind {
            Kind::Fault => Pause::AfterFault(wait(&mut self.faults)?),
            Kind::RateLimit => Pause::Throttled(wait(&mut self.throttles)?, Some(SLOW_DOWN)),
            Kind::Lock => Pause::Throttled(wait(&mut self.throttles)?, None),
        })
    }
}
