//! Guesses how many pages a lane has left, from how closely its objects have followed each other.
//!
//! Histories are lumpy, so the latest page says little about what lies further back. A burst is
//! expected to last about twice as long again as it has lasted, and the read's average to follow.

use std::collections::VecDeque;

/// The density of a lane is that of this many of its latest objects.
const SAMPLE: usize = 100;
/// A change of density by this factor starts a new stretch.
const JUMP: f64 = 32.0;
/// A stretch is expected to go on for this many pages, and [`MORE_PER_PAGE`] for each that it has had.
const MORE_PAGES: f64 = 3.6;
const MORE_PER_PAGE: f64 = 1.85;
/// A lull is expected to hold this part of the average, since it may end at any time.
const LULL: f64 = 0.24;

/// Densities are in pages a second.
#[derive(Clone, Debug, Default)]
pub(crate) struct Density {
    /// When the latest objects were created, newest first.
    latest: VecDeque<i64>,
    local: f64,
    /// Pages read at about the local density.
    stretch: f64,
}

impl Density {
    /// The second of the oldest object seen.
    pub(crate) fn reached(&self) -> Option<i64> {
        self.latest.back().copied()
    }

    pub(crate) fn observe(&mut self, page: impl Iterator<Item = i64>, page_size: u32) {
        self.latest.extend(page);
        self.latest
            .drain(..self.latest.len().saturating_sub(SAMPLE));
        let Some((newest, oldest)) = self.latest.front().zip(self.latest.back()) else {
            return;
        };
        let pages = self.latest.len() as f64 / f64::from(page_size);
        let local = pages / (newest.abs_diff(*oldest) + 1) as f64;
        let has_jumped = local > self.local * JUMP || self.local > local * JUMP;
        self.stretch = if has_jumped { 1.0 } else { self.stretch + 1.0 };
        self.local = local;
    }

    /// The pages expected in the next `seconds`.
    pub(crate) fn pages_in(&self, seconds: i64, average: f64) -> f64 {
        let seconds = seconds as f64;
        (seconds * self.near(average)).min(self.rest_of_stretch() + seconds * average)
    }

    /// The seconds expected to hold the next `pages`, and the guess for what lies beyond them.
    pub(crate) fn look_past(&self, pages: f64, average: f64) -> (i64, Self) {
        let within_stretch = pages / self.near(average);
        let past_stretch = (pages - self.rest_of_stretch()) / average;
        if past_stretch > within_stretch {
            (
                past_stretch as i64,
                Self {
                    local: average,
                    ..Self::default()
                },
            )
        } else {
            (
                within_stretch as i64,
                Self {
                    latest: VecDeque::new(),
                    ..*self
                },
            )
        }
    }

    fn near(&self, average: f64) -> f64 {
        self.local.max(LULL * average)
    }

    fn rest_of_stretch(&self) -> f64 {
        MORE_PAGES + MORE_PER_PAGE * self.stretch
    }
}
