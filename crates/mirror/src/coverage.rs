use std::{fmt, ops::Range};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A set of times, as ranges that are sorted and neither touch nor overlap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Range<Timestamp>>")]
pub struct Coverage(Vec<Range<Timestamp>>);

impl Coverage {
    /// The start of a range that reaches back to the account's first record.
    pub const BEGINNING: Timestamp = Timestamp::UNIX_EPOCH;

    /// The ranges, oldest first.
    pub fn ranges(&self) -> &[Range<Timestamp>] {
        &self.0
    }

    /// Whether it holds no time at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// From the earliest time to the latest, with any gaps.
    pub fn span(&self) -> Option<Range<Timestamp>> {
        Some(self.0.first()?.start..self.0.last()?.end)
    }

    /// Adds these times.
    pub fn add(&mut self, new: Range<Timestamp>) {
        if new.is_empty() {
            return;
        }
        let first = self.0.partition_point(|old| old.end < new.start);
        let after = self.0.partition_point(|old| old.start <= new.end);
        let joined = self.0[first..after].iter().fold(new, |joined, old| {
            joined.start.min(old.start)..joined.end.max(old.end)
        });
        self.0.splice(first..after, [joined]);
    }

    /// The part that lies within `range`.
    pub fn within(&self, range: &Range<Timestamp>) -> Self {
        let cut = |own: &Range<Timestamp>| own.start.max(range.start)..own.end.min(range.end);
        self.0.iter().map(cut).collect()
    }

    /// The part of `range` that is not covered.
    pub fn gaps(&self, range: &Range<Timestamp>) -> Self {
        let inside = self.within(range).0;
        let starts = [range.start]
            .into_iter()
            .chain(inside.iter().map(|it| it.end));
        let ends = inside.iter().map(|it| it.start).chain([range.end]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }

    /// The part that `other` does not cover.
    pub fn without(&self, other: &Self) -> Self {
        self.0.iter().flat_map(|own| other.gaps(own).0).collect()
    }

    pub(crate) fn shared_with(&self, other: &Self) -> Self {
        self.without(&self.without(other))
    }

    pub(crate) fn seconds(&self) -> i64 {
        let length = |range: &Range<Timestamp>| range.end.as_second() - range.start.as_second();
        self.0.iter().map(length).sum()
    }
}

impl From<Vec<Range<Timestamp>>> for Coverage {
    fn from(ranges: Vec<Range<Timestamp>>) -> Self {
        ranges.into_iter().collect()
    }
}

impl FromIterator<Range<Timestamp>> for Coverage {
    fn from_iter<I: IntoIterator<Item = Range<Timestamp>>>(ranges: I) -> Self {
        let mut coverage = Self::default();
        ranges.into_iter().for_each(|range| coverage.add(range));
        coverage
    }
}

/// ISO 8601 intervals, with spaces between them.
impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let intervals = self
            .0
            .iter()
            .map(|range| format!("{}/{}", range.start, range.end));
        f.write_str(&intervals.collect::<Vec<_>>().join(" "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn times((start, end): (i64, i64)) -> Range<Timestamp> {
        Timestamp::from_second(start).unwrap()..Timestamp::from_second(end).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn coverage_behaves_as_a_set_of_seconds(
            added in prop::collection::vec((0..30_i64, 0..30_i64), 0..6),
            asked in (0..30_i64, 0..30_i64),
        ) {
            let coverage: Coverage = added.iter().copied().map(times).collect();
            let (inside, gaps) = (coverage.within(&times(asked)), coverage.gaps(&times(asked)));
            for second in 0..30 {
                let time = Timestamp::from_second(second).unwrap();
                let has = |set: &Coverage| set.ranges().iter().any(|range| range.contains(&time));
                let was_added = added.iter().any(|&range| times(range).contains(&time));
                let was_asked = times(asked).contains(&time);
                prop_assert_eq!(has(&coverage), was_added);
                prop_assert_eq!(has(&inside), was_added && was_asked);
                prop_assert_eq!(has(&coverage.without(&inside)), was_added && !was_asked);
                prop_assert_eq!(has(&gaps), !was_added && was_asked);
            }
            prop_assert!(coverage.ranges().windows(2).all(|pair| pair[0].end < pair[1].start));
            let stored = serde_json::to_string(&coverage).unwrap();
            prop_assert_eq!(serde_json::from_str::<Coverage>(&stored).unwrap(), coverage);
        }
    }
}
