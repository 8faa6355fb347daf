//! How records spread over time.

use std::ops::Range;

use jiff::civil::Weekday;
use jiff::{Timestamp, ToSpan};

use crate::calendar::{DAY, HOUR, civil};
use crate::random::Random;

/// The times of an account's records, in Unix seconds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum History {
    /// One record at each of these seconds, given in any order.
    At(Vec<i64>),
    /// Records drawn at random.
    Spread {
        /// How many there are, unless `range` is empty.
        count: usize,
        /// The seconds in which they lie, cut to the years 1970 to 9999.
        range: Range<i64>,
        /// Where they are dense.
        shape: Shape,
        /// Decides the draw.
        seed: u64,
    },
}

/// Where a [`History`] is dense.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// The same rate throughout.
    Even,
    /// Steady growth, with a third of all records in one six-hour sale.
    Sale,
    /// Nine tenths in the first ten minutes of each month.
    Monthly,
    /// A day-and-night and a weekday rhythm, with a peak in December.
    Seasonal,
    /// Bursts of heavy-tailed size, with nothing between them.
    Bursty,
    /// Even, but one month in twelve has 10 to 20 times the records. See [`History::overfull`].
    Overfull,
}

impl Shape {
    /// All of them.
    pub const ALL: [Self; 6] = [
        Self::Even,
        Self::Sale,
        Self::Monthly,
        Self::Seasonal,
        Self::Bursty,
        Self::Overfull,
    ];

    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Even => "even",
            Self::Sale => "sale",
            Self::Monthly => "monthly",
            Self::Seasonal => "seasonal",
            Self::Bursty => "bursty",
            Self::Overfull => "overfull",
        }
    }
}

/// Seconds with an even rate, and their share of the records.
type Stretch = (Range<i64>, f64);

impl Default for History {
    fn default() -> Self {
        Self::At(Vec::new())
    }
}

impl History {
    /// One record at each of these seconds.
    pub fn at(seconds: impl IntoIterator<Item = i64>) -> Self {
        Self::At(seconds.into_iter().collect())
    }

    /// `count` records within `range`, drawn with seed 0.
    pub fn spread(count: usize, range: Range<i64>, shape: Shape) -> Self {
        Self::Spread {
            count,
            range,
            shape,
            seed: 0,
        }
    }

    /// About 1,500 records a month, and one month a year with 15,000 to 30,000, which is more
    /// than one PayPal report can hold.
    pub fn overfull(range: Range<i64>) -> Self {
        let months = total_weight(&overfull(&on_calendar(&range)));
        Self::spread((months * 1_500.0) as usize, range, Shape::Overfull)
    }

    /// The same history from another draw.
    #[must_use]
    pub fn with_seed(mut self, new_seed: u64) -> Self {
        if let Self::Spread { seed, .. } = &mut self {
            *seed = new_seed;
        }
        self
    }

    /// Every record's second, oldest first.
    pub fn times(&self) -> Vec<i64> {
        let mut times = match self {
            Self::At(times) => times.clone(),
            Self::Spread {
                count,
                range,
                shape,
                seed,
            } => draw(*count, &on_calendar(range), *shape, Random::new(*seed)),
        };
        times.sort_unstable();
        times
    }
}

fn draw(count: usize, range: &Range<i64>, shape: Shape, mut random: Random) -> Vec<i64> {
    if range.is_empty() {
        return Vec::new();
    }
    let stretches = match shape {
        Shape::Even => vec![(range.clone(), 1.0)],
        Shape::Sale => sale(range),
        Shape::Monthly => monthly(range),
        Shape::Seasonal => seasonal(range),
        Shape::Bursty => bursty(range, &mut random),
        Shape::Overfull => overfull(range),
    };
    let total = total_weight(&stretches);
    let mut times = Vec::with_capacity(count);
    let mut so_far = 0.0;
    for (seconds, weight) in stretches {
        so_far += weight;
        let due = (so_far / total * count as f64).round() as usize;
        let width = seconds.end.abs_diff(seconds.start);
        times.resize_with(due, || seconds.start + random.below(width) as i64);
    }
    times
}

fn sale(range: &Range<i64>) -> Vec<Stretch> {
    let span = range.end - range.start;
    let mut stretches: Vec<Stretch> = steps(range, span / 200 + 1)
        .map(|step| {
            let rate = 1.0 + 9.0 * (step.start - range.start) as f64 / span as f64;
            at_rate(step, rate)
        })
        .collect();
    let opens = range.start + (span - 6 * HOUR).max(0) * 7 / 10;
    let hours = opens..range.end.min(opens + 6 * HOUR);
    stretches.push((hours, total_weight(&stretches) / 2.0));
    stretches
}

fn monthly(range: &Range<i64>) -> Vec<Stretch> {
    let mut stretches: Vec<Stretch> = months(range)
        .map(|month| overlap(&(month.start..month.start + 600), range))
        .filter(|renewals| !renewals.is_empty())
        .map(|renewals| (renewals, 9.0))
        .collect();
    stretches.push((range.clone(), stretches.len().max(1) as f64));
    stretches
}

fn seasonal(range: &Range<i64>) -> Vec<Stretch> {
    let step = HOUR.max((range.end - range.start) / 100_000);
    steps(range, step)
        .map(|step| {
            let time = civil(step.start);
            let hour = match time.hour() {
                0..=5 => 0.1,
                6..=8 | 22.. => 0.5,
                18..=21 => 1.5,
                _ => 1.0,
            };
            let day = match time.weekday() {
                Weekday::Saturday | Weekday::Sunday => 0.5,
                _ => 1.0,
            };
            let month = match time.month() {
                11 => 1.5,
                12 => 4.0,
                _ => 1.0,
            };
            at_rate(step, hour * day * month)
        })
        .collect()
}

fn bursty(range: &Range<i64>, random: &mut Random) -> Vec<Stretch> {
    let span = range.end - range.start;
    (0..120)
        .map(|_| {
            let start = range.start + random.below(span as u64) as i64;
            let length = ((span / 1_000) >> random.below(8)).max(1);
            // Pareto sizes: a handful of bursts hold most of the records.
            let size = (1.0 / random.fraction()).min(500.0);
            (start..range.end.min(start + length), size)
        })
        .collect()
}

fn overfull(range: &Range<i64>) -> Vec<Stretch> {
    months(range)
        .enumerate()
        .map(|(index, month)| {
            let fullness = match index % 36 {
                4 => 10.5,
                17 => 19.5,
                29 => 15.0,
                _ => 1.0,
            };
            let length = (month.end - month.start) as f64;
            at_rate(overlap(&month, range), fullness / length)
        })
        .collect()
}

fn at_rate(seconds: Range<i64>, rate: f64) -> Stretch {
    let weight = rate * (seconds.end - seconds.start).max(0) as f64;
    (seconds, weight)
}

fn total_weight(stretches: &[Stretch]) -> f64 {
    stretches.iter().map(|(_, weight)| weight).sum()
}

fn steps(range: &Range<i64>, step: i64) -> impl Iterator<Item = Range<i64>> {
    let starts = range.clone().step_by(step as usize);
    starts.map(move |start| start..range.end.min(start + step))
}

/// The whole calendar months that `range` touches.
fn months(range: &Range<i64>) -> impl Iterator<Item = Range<i64>> {
    let first = civil(range.start).first_of_month().start_of_day();
    first
        .series(1.month())
        .map(|month| {
            let start = month.duration_since(civil(0)).as_secs();
            start..start + i64::from(month.days_in_month()) * DAY
        })
        .take_while(|month| month.start < range.end)
}

fn overlap(one: &Range<i64>, other: &Range<i64>) -> Range<i64> {
    one.start.max(other.start)..one.end.min(other.end)
}

fn on_calendar(range: &Range<i64>) -> Range<i64> {
    let cut = |second: i64| second.clamp(0, Timestamp::MAX.as_second());
    cut(range.start)..cut(range.end)
}
