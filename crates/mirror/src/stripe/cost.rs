//! Whether to fetch objects by id or to list their range again. No I/O.

use super::spans::Span;

/// The objects that one request lists.
pub(super) const PAGE: usize = 100;

/// How to read the newest of some wanted objects.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct ReadStep {
    /// How many of them it is about.
    pub(super) wanted: usize,
    /// The seconds in which they were created.
    pub(super) span: Span,
    /// The requests that listing those seconds takes.
    pub(super) pages: usize,
}

impl ReadStep {
    pub(super) fn listing_is_cheaper(&self) -> bool {
        self.pages < self.wanted
    }

    /// What the cheaper way takes.
    pub(super) fn requests(&self) -> usize {
        self.pages.min(self.wanted)
    }
}

/// How many stored objects [`next_step`] needs to see to judge `wanted`.
pub(super) fn sample_size(wanted: &[i64]) -> usize {
    let ties = wanted
        .iter()
        .take_while(|second| Some(*second) == wanted.first());
    ties.count() * PAGE + 1
}

/// The wanted objects that share a page with the first, or its second if that holds more than a page.
///
/// Both lists are seconds of creation, newest first. `stored` starts at the first wanted second.
pub(super) fn next_step(wanted: &[i64], stored: &[i64]) -> Option<ReadStep> {
    let newest = *wanted.first()?;
    let overflow = stored.get(PAGE).max(wanted.get(PAGE));
    let floor = overflow.map_or(i64::MIN, |second| newest.min(second + 1));
    let reach = |seconds: &[i64]| seconds.partition_point(|second| *second >= floor);
    let taken = reach(wanted);
    Some(ReadStep {
        wanted: taken,
        span: *wanted.get(taken - 1)?..newest + 1,
        pages: reach(stored).max(taken).div_ceil(PAGE),
    })
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn requests(mut wanted: &[i64], stored: &[i64]) -> usize {
        let mut requests = 0;
        while let Some(newest) = wanted.first() {
            let sample = stored.iter().copied().filter(|second| second <= newest);
            let sample: Vec<_> = sample.take(sample_size(wanted)).collect();
            let step = next_step(wanted, &sample).unwrap();
            let listed = stored.iter().filter(|second| step.span.contains(second));
            requests += match step.listing_is_cheaper() {
                true => listed.count().div_ceil(PAGE),
                false => step.wanted,
            };
            wanted = &wanted[step.wanted..];
        }
        requests
    }

    #[test]
    fn a_few_objects_in_a_crowded_second_are_fetched_and_many_are_listed() {
        assert_eq!(requests(&[7; 3], &[7; 1_000]), 3);
        assert_eq!(requests(&[7; 300], &[7; 1_000]), 10);
    }

    #[test]
    fn renewing_every_subscription_costs_one_request_for_a_hundred() {
        let all: Vec<_> = (0..10_000).rev().collect();
        assert_eq!(requests(&all, &all), 100);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(2),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_plan_never_costs_more_than_fetching_each_or_about_listing_all(
            mut objects in vec((0..400i64, 0..100u8), 0..900),
            share in 0..100u8,
        ) {
            objects.sort_unstable_by(|a, b| b.cmp(a));
            let stored: Vec<_> = objects.iter().map(|it| it.0).collect();
            let wanted: Vec<_> = objects.iter().filter(|it| it.1 < share).map(|it| it.0).collect();
            let cost = requests(&wanted, &stored);
            prop_assert!(cost <= wanted.len());
            prop_assert!(cost <= stored.len().div_ceil(PAGE) + 1);
        }
    }
}
