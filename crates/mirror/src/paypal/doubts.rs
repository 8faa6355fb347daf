//! Where one answer of PayPal's is not enough, and for how long. No I/O.

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_paypal::sync::Cell;
use serde::{Deserialize, Serialize};

use super::clock::{Clock, DAY, union};
use crate::Coverage;

/// For so many days, times whose rows do not join their balances are read daily. If the difference
/// outlasts them, no late row will explain it, and the sweep is enough.
const DAYS_OF_DIFFERENCE: i64 = 7;

/// A checksum for each cell, by the cell's first second.
pub(crate) type Digests = BTreeMap<i64, u64>;

/// Stored rows of one cell that PayPal's answers lack.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Absence {
    digest: u64,
    /// [`Clock::ready`] when an answer first lacked just these.
    since: i64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Doubts {
    /// By the first second of their cell.
    vanished: BTreeMap<i64, Absence>,
    /// Times that every sync reads, by the [`Clock::ready`] up to which it does.
    watched: BTreeMap<i64, Coverage>,
    /// Times whose rows do not join their balances, by the day on which that was found.
    differing: BTreeMap<i64, Coverage>,
}

impl Doubts {
    /// Ends the watches that have had their last read.
    pub(super) fn end_watches(&mut self, clock: &Clock) {
        self.watched = self.watched.split_off(&clock.ready());
    }

    /// For how many seconds of the report earlier answers have lacked just these rows, if any has.
    pub(super) fn vanished_for(&self, cell: i64, digest: u64, clock: &Clock) -> Option<i64> {
        let known = self.vanished.get(&cell).filter(|it| it.digest == digest)?;
        Some(clock.ready().saturating_sub(known.since))
    }

    /// Whether these times hold a row that is kept although it has vanished.
    pub(super) fn has_vanished(&self, times: &Range<Timestamp>) -> bool {
        let cells = seconds(times);
        self.vanished.keys().any(|cell| cells.contains(cell))
    }

    /// Notes which vanished rows these times still hold. They are read until those are settled.
    pub(super) fn note_kept(&mut self, times: &Range<Timestamp>, kept: Digests, clock: &Clock) {
        let cells = seconds(times);
        let is_as_before = |cell: &i64, it: &Absence| kept.get(cell) == Some(&it.digest);
        self.vanished
            .retain(|cell, it| !cells.contains(cell) || is_as_before(cell, it));
        if !kept.is_empty() {
            self.watch_until_refreshed(times.clone(), clock);
        }
        for (cell, digest) in kept {
            let since = clock.ready();
            let new = Absence { digest, since };
            self.vanished.entry(cell).or_insert(new);
        }
    }

    pub(super) fn watch_until_refreshed(&mut self, times: Range<Timestamp>, clock: &Clock) {
        self.watched.entry(clock.ready()).or_default().add(times);
    }

    pub(super) fn watch_for_a_day(&mut self, times: Range<Timestamp>, clock: &Clock) {
        let until = clock.ready() + DAY;
        self.watched.entry(until).or_default().add(times);
    }

    pub(super) fn watched(&self) -> Coverage {
        union(self.watched.values())
    }

    /// Takes all the times whose rows do not join their balances now, and gives the new ones.
    pub(super) fn note_differing(&mut self, all: &Coverage, clock: &Clock) -> Coverage {
        let new = all.without(&union(self.differing.values()));
        let today = self.differing.entry(clock.today()).or_default();
        *today = union([&*today, &new]);
        self.differing.retain(|_, times| {
            *times = times.shared_with(all);
            !times.is_empty()
        });
        new
    }

    /// The differing times that are still worth a read each day.
    pub(super) fn lately_differing(&self, clock: &Clock) -> Coverage {
        let lately = self.differing.range(clock.today() - DAYS_OF_DIFFERENCE..);
        union(lately.map(|(_, times)| times))
    }
}

/// The first seconds of the cells that these times touch lie in this range.
pub(super) fn seconds(times: &Range<Timestamp>) -> Range<i64> {
    Cell::of(times.start).start().as_second()..times.end.as_second()
}
