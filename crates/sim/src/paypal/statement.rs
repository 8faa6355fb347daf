//! The account's rows in report order, without their text.

use std::iter::repeat_n;
use std::ops::Range;

use super::{FilterClock, PayPalRow, PayPalScenario};
use crate::History;
use crate::random::Random;

const DAY: u64 = 86_400;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Sale,
    Refund,
    /// A sparse row: PayPal's own, with no payer, fee or cart.
    Withdrawal,
    /// Moves no balance.
    Authorization,
}

/// All that decides a row's text: equal entries are identical rows.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    pub(super) initiated: i64,
    pub(super) updated: i64,
    /// Decides the id, the buyer and the amount.
    pub(super) serial: u32,
    pub(super) kind: Kind,
}

impl Entry {
    pub(super) fn time(&self, clock: FilterClock) -> i64 {
        match clock {
            FilterClock::Initiation => self.initiated,
            FilterClock::Update => self.updated,
        }
    }
}

#[derive(Clone)]
pub(super) struct Statement {
    pub(super) clock: FilterClock,
    pub(super) entries: Vec<Entry>,
}

impl Statement {
    pub(super) fn new(scenario: &PayPalScenario, random: Random) -> Self {
        let clock = scenario.reading.clock;
        let mut entries = draw(&scenario.history, random);
        for &row in &scenario.rows {
            entries.extend(copies(row, entries.len()));
        }
        entries.sort_by_key(|entry| entry.time(clock));
        Self { clock, entries }
    }

    pub(super) fn add(&mut self, row: PayPalRow) {
        let copies = copies(row, self.entries.len());
        if let Some(entry) = copies.clone().next() {
            let position = self.count_before(entry.time(self.clock).saturating_add(1));
            self.entries.splice(position..position, copies);
        }
    }

    pub(super) fn within(&self, seconds: Range<i64>) -> &[Entry] {
        let positions = self.count_before(seconds.start)..self.count_before(seconds.end);
        self.entries.get(positions).unwrap_or_default()
    }

    fn count_before(&self, second: i64) -> usize {
        self.entries
            .partition_point(|entry| entry.time(self.clock) < second)
    }
}

fn copies(row: PayPalRow, serial: usize) -> impl Iterator<Item = Entry> + Clone {
    let entry = Entry {
        initiated: row.initiated,
        updated: row.updated,
        serial: serial as u32,
        kind: Kind::Sale,
    };
    repeat_n(entry, row.copies)
}

fn draw(history: &History, mut random: Random) -> Vec<Entry> {
    let times = history.times();
    let times_may_move = matches!(history, History::Spread { .. });
    // No update comes later, so the history's range holds every row by either clock.
    let latest = times.last().copied().unwrap_or_default();
    let mut entries: Vec<Entry> = Vec::with_capacity(times.len());
    for (initiated, serial) in times.into_iter().zip(0..=u32::MAX) {
        let delay = if times_may_move && random.one_in(20) {
            DAY + random.below(9 * DAY)
        } else {
            0
        };
        let updated = initiated.saturating_add_unsigned(delay).min(latest);
        let fresh = |kind| Entry {
            initiated,
            updated,
            serial,
            kind,
        };
        let repeatable = entries
            .last()
            .filter(|previous| times_may_move || previous.initiated == initiated);
        entries.push(match (random.below(50), repeatable) {
            (0, Some(&previous)) => previous,
            (1, Some(&previous)) => Entry {
                kind: Kind::Authorization,
                ..previous
            },
            (2 | 3, _) => fresh(Kind::Authorization),
            (4..=6, _) => fresh(Kind::Refund),
            (7..=10, _) => fresh(Kind::Withdrawal),
            _ => fresh(Kind::Sale),
        });
    }
    entries
}
