use std::time::Duration;

/// How often a failed request is tried again, and how long the waits between attempts are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RetryConfig {
    /// The most attempts after the first.
    pub max_retries: u32,
    /// The wait before the first retry. Later waits grow from it.
    pub first_wait: Duration,
    /// The limit on each wait, unless the server asks for a longer one.
    pub longest_wait: Duration,
}

impl RetryConfig {
    /// Gives up at the first failure.
    pub const NEVER: Self = Self::constant(0, Duration::from_secs(1));

    /// So many retries, with the same wait before each.
    pub const fn constant(max_retries: u32, wait: Duration) -> Self {
        Self {
            max_retries,
            first_wait: wait,
            longest_wait: wait,
        }
    }
}

/// The waits of one request, one for each retry that is allowed.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    retries_left: u32,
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
    /// The first wait times 1, 2, 4, 8…
    pub fn doubling(config: RetryConfig) -> Self {
        Self {
            retries_left: config.max_retries,
            wait: config.first_wait.min(config.longest_wait),
            previous: Duration::ZERO,
            growth: Growth::Doubling,
            longest: config.longest_wait,
        }
    }

    /// The first wait times 1, 1, 2, 3, 5…
    pub fn fibonacci(config: RetryConfig) -> Self {
        Self {
            growth: Growth::Fibonacci,
            ..Self::doubling(config)
        }
    }
}

impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        self.retries_left = self.retries_left.checked_sub(1)?;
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
        let config = |max_retries, first, longest| RetryConfig {
            max_retries,
            first_wait: Duration::from_secs(first),
            longest_wait: Duration::from_secs(longest),
        };
        let constant = RetryConfig::constant(2, Duration::from_secs(3));
        for (backoff, seconds) in [
            (Backoff::doubling(constant), &[3, 3][..]),
            (Backoff::doubling(config(5, 1, 10)), &[1, 2, 4, 8, 10]),
            (Backoff::fibonacci(config(6, 1, 6)), &[1, 1, 2, 3, 5, 6]),
            (Backoff::doubling(config(1, 99, 60)), &[60]),
            (Backoff::doubling(RetryConfig::NEVER), &[]),
        ] {
            assert_eq!(Vec::from_iter(backoff.map(|it| it.as_secs())), seconds);
        }
    }
}
