use std::time::Duration;

/// A bounded series of waits, one for each retry that is allowed.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    left: u32,
    wait: Duration,
    previous: Duration,
    growth: Growth,
    longest: Duration,
}

#[derive(Clone, Copy, Debug)]
enum Growth {
    Doubling,
    Fibonacci,
}

impl Backoff {
    /// The same wait each time.
    pub fn constant(retries: u32, wait: Duration) -> Self {
        Self::doubling(retries, wait, wait)
    }

    /// `first` × 1, 2, 4, 8…, each at most `longest`.
    pub fn doubling(retries: u32, first: Duration, longest: Duration) -> Self {
        let wait = first.min(longest);
        Self {
            left: retries,
            wait,
            previous: Duration::ZERO,
            growth: Growth::Doubling,
            longest,
        }
    }

    /// `first` × 1, 1, 2, 3, 5…, each at most `longest`.
    pub fn fibonacci(retries: u32, first: Duration, longest: Duration) -> Self {
        Self {
            growth: Growth::Fibonacci,
            ..Self::doubling(retries, first, longest)
        }
    }
}

impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.left = self.left.checked_sub(1)?;
        let wait = self.wait;
        let step = match self.growth {
            Growth::Doubling => wait,
            Growth::Fibonacci => self.previous,
        };
        self.previous = wait;
        self.wait = wait.saturating_add(step).min(self.longest);
        Some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_up_to_their_cap_and_run_out() {
        let s = Duration::from_secs;
        let seconds = |backoff: Backoff| backoff.map(|wait| wait.as_secs()).collect::<Vec<_>>();
        assert_eq!(seconds(Backoff::constant(2, s(3))), [3, 3]);
        assert_eq!(seconds(Backoff::doubling(5, s(1), s(10))), [1, 2, 4, 8, 10]);
        assert_eq!(
            seconds(Backoff::fibonacci(6, s(1), s(6))),
            [1, 1, 2, 3, 5, 6]
        );
        assert_eq!(seconds(Backoff::doubling(1, s(99), s(60))), [60]);
    }
}
