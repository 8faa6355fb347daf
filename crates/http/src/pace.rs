//! When the next request may start: the pacer's decisions, with no I/O.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

/// A turn taken this late does not delay the next, so that timers' coarseness costs no rate.
const SLACK: Duration = Duration::from_millis(5);
/// Slowing down stops at this many requests a second.
const SLOW_DOWN_FLOOR: f64 = 0.5;
/// The lowest rate that may be asked for.
const MIN_RATE: f64 = 0.001;
/// The number of turns over which the actual rate is measured.
const MEASURED_TURNS: usize = 32;

/// A number of requests a second.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Rate(pub(crate) f64);

/// A number that is no [`Rate`]. The message continues a sentence about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be a number of at least {MIN_RATE}")]
pub struct RateError;

impl Rate {
    /// This many requests a second.
    ///
    /// # Errors
    /// Unless the number is finite and at least 0.001.
    pub fn per_second(requests: f64) -> Result<Self, RateError> {
        if requests.is_finite() && requests >= MIN_RATE {
            Ok(Self(requests))
        } else {
            Err(RateError)
        }
    }

    /// This rate times `factor`, but no less than the lowest that there is.
    #[must_use]
    pub fn times(self, factor: f64) -> Self {
        Self((self.0 * factor).max(MIN_RATE))
    }
}

/// How a pacer answers a server that refuses requests for their rate: it halves the rate, and regains it step by step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlowDown {
    /// The rate to halve when the measured one is lower, as it is at the start of a run.
    pub usual_rate: f64,
    /// Requests a second that each success regains.
    pub regain: f64,
}

#[derive(Debug, Default)]
pub(crate) struct Pace {
    /// When the last turn was due.
    last_due: Option<Instant>,
    recent: VecDeque<Instant>,
    /// The rate that slowing down allows, if it has happened.
    slowed: Option<f64>,
    regain: f64,
    slow_downs: u64,
    successes: u64,
    successes_at_slow_down: Option<u64>,
}

impl Pace {
    /// When the next turn is due, if it has to wait at all.
    pub(crate) fn due(&self, limit: Option<Rate>) -> Option<Instant> {
        Some(self.last_due? + Duration::from_secs_f64(self.rate(limit)?.recip()))
    }

    /// Records a turn, and returns the number of slow-downs before it.
    pub(crate) fn take_turn(&mut self, limit: Option<Rate>, now: Instant) -> u64 {
        let on_time = self
            .due(limit)
            .filter(|&due| now.duration_since(due) <= SLACK);
        self.last_due = Some(on_time.unwrap_or(now));
        if self.recent.len() == MEASURED_TURNS {
            self.recent.pop_front();
        }
        self.recent.push_back(now);
        self.slow_downs
    }

    /// Halves the rate, once for all the requests that were under way together and once for a whole outage.
    pub(crate) fn slow_down(
        &mut self,
        limit: Option<Rate>,
        rule: SlowDown,
        slow_downs_before: u64,
    ) {
        if slow_downs_before < self.slow_downs
            || self.successes_at_slow_down == Some(self.successes)
        {
            return;
        }
        let actual = self.measured().unwrap_or(0.0).max(rule.usual_rate);
        let current = self
            .rate(limit)
            .map_or(actual, |allowed| allowed.min(actual));
        self.slowed = Some((current / 2.0).max(SLOW_DOWN_FLOOR));
        self.regain = rule.regain.max(0.0);
        self.slow_downs += 1;
        self.successes_at_slow_down = Some(self.successes);
    }

    pub(crate) fn succeeded(&mut self) {
        self.successes += 1;
        self.slowed = self.slowed.map(|rate| rate + self.regain);
    }

    pub(crate) fn successes(&self) -> u64 {
        self.successes
    }

    fn rate(&self, limit: Option<Rate>) -> Option<f64> {
        limit
            .map(|limit| limit.0)
            .into_iter()
            .chain(self.slowed)
            .reduce(f64::min)
    }

    fn measured(&self) -> Option<f64> {
        let span = self.recent.back()?.duration_since(*self.recent.front()?);
        (!span.is_zero()).then(|| (self.recent.len() - 1) as f64 / span.as_secs_f64())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RULE: SlowDown = SlowDown {
        usual_rate: 20.0,
        regain: 1.0,
    };
    const LIMIT: Option<Rate> = Some(Rate(20.0));

    #[test]
    fn refusals_that_were_under_way_together_halve_the_rate_once_and_successes_regain_it() {
        let mut pace = Pace::default();
        let turns = [(); 3].map(|()| pace.take_turn(LIMIT, Instant::now()));
        for turn in turns {
            pace.slow_down(LIMIT, RULE, turn);
            pace.succeeded();
        }
        assert_eq!(pace.rate(LIMIT), Some(13.0));
        (0..50).for_each(|_| pace.succeeded());
        assert_eq!(pace.rate(LIMIT), Some(20.0));
    }

    #[test]
    fn an_outage_halves_the_measured_rate_once() {
        let (mut pace, start) = (Pace::default(), Instant::now());
        for step in 0..5 {
            pace.take_turn(None, start + Duration::from_millis(250) * step);
        }
        for _ in 0..5 {
            pace.slow_down(
                None,
                SlowDown {
                    usual_rate: 1.0,
                    ..RULE
                },
                pace.slow_downs,
            );
        }
        assert_eq!(pace.rate(None), Some(2.0));
    }

    #[test]
    fn a_slightly_late_turn_costs_no_rate_and_a_pause_earns_no_burst() {
        let (mut pace, start, ms) = (Pace::default(), Instant::now(), Duration::from_millis);
        pace.take_turn(LIMIT, start);
        pace.take_turn(LIMIT, start + ms(52));
        assert_eq!(pace.due(LIMIT), Some(start + ms(100)));
        pace.take_turn(LIMIT, start + ms(5000));
        assert_eq!(pace.due(LIMIT), Some(start + ms(5050)));
    }
}
