//! Which cells a sync must read. No I/O.

use std::{collections::BTreeMap, ops::Range};

use jiff::{SignedDuration, Timestamp, ToSpan, tz::Offset};
use paysluice_paypal::Cell;
use paysluice_store::{Change, State};

use super::TRANSACTIONS;
use crate::{Coverage, Error, Extent, Provider, Standing, ledger, standing::remembered};

const DAY: i64 = 86_400;
/// Rows may arrive late, or change unannounced, for this long.
const LOOK_BACK: SignedDuration = SignedDuration::from_secs(7 * DAY);
/// A hold can stay pending for good, so cells older than this are read for one only daily.
const PENDING_EVERY_SYNC: SignedDuration = SignedDuration::from_secs(31 * DAY);

/// Under the ledger's name, so that it is forgotten if either table is dropped.
const SETTLED: &str = "ledger.paypal_settled";
const SINCE: &str = "paypal_transactions.since";
const FIRST_READY: &str = "paypal_transactions.first_ready";
const LAST_READY: &str = "paypal_transactions.last_ready";
const PENDING_READ: &str = "paypal_transactions.pending_read";
const DIGESTS: &str = "paypal_transactions.digests";

/// A checksum of each cell's rows, by the cell's first second. That of no rows is 0.
pub(super) type Digests = BTreeMap<i64, u64>;

/// The UTC day of this time.
pub(super) fn day_of(time: Timestamp) -> Range<Timestamp> {
    let start = time.as_second().div_euclid(DAY) * DAY;
    let at = |second| Timestamp::from_second(second).unwrap_or(time);
    at(start)..at(start + DAY)
}

/// PayPal's time, and the part of it that can be read.
#[derive(Clone)]
pub(super) struct Clock {
    pub(super) now: Timestamp,
    /// From the first day that is safely inside PayPal's three years, to what it has ready.
    pub(super) served: Range<Timestamp>,
}

impl Clock {
    pub(super) fn new(now: Timestamp, ready: Timestamp) -> Self {
        let edge = Offset::UTC.to_datetime(now).saturating_sub(3.years());
        let inside = Offset::UTC.to_timestamp(edge.saturating_add(2.days()));
        Self {
            now,
            served: day_of(inside.unwrap_or(now)).end..ready,
        }
    }

    /// The first cell of the look-back.
    pub(super) fn recent_from(&self) -> Timestamp {
        look_back_from(self.served.end)
    }
}

fn look_back_from(ready: Timestamp) -> Timestamp {
    Cell::of(before(ready, LOOK_BACK)).start()
}

/// What the archive remembers of PayPal.
pub(super) struct Position {
    pub(super) covered: Coverage,
    /// Read when it was older than the look-back, and not pointed to since.
    settled: Coverage,
    /// Covered, but not in the ledger.
    unbooked: Coverage,
    /// Of the cells of the look-back, as they were last stored.
    digests: Digests,
    /// The earliest start that a sync was asked for.
    since: Option<Timestamp>,
    /// What PayPal had ready at the first run.
    first_ready: Timestamp,
    /// What PayPal had ready at the last sync that came to its end; before any, the last export.
    last_ready: Option<Timestamp>,
    pending_read: Option<Timestamp>,
}

impl Position {
    pub(super) fn of(state: &State, clock: &Clock) -> Result<Self, Error> {
        let time = |key| remembered(state, key, |text| text.parse().ok());
        let covered = Standing::of(TRANSACTIONS, state)?.covered;
        let settled = remembered(state, SETTLED, Coverage::parse)?.unwrap_or_default();
        let digests = remembered(state, DIGESTS, |text| serde_json::from_str(text).ok())?;
        Ok(Self {
            unbooked: ledger::unbooked(Provider::PayPal, state)?,
            digests: digests.unwrap_or_default(),
            settled: settled.shared_with(&covered),
            covered,
            since: time(SINCE)?,
            first_ready: time(FIRST_READY)?.unwrap_or(clock.served.end),
            last_ready: time(LAST_READY)?,
            pending_read: time(PENDING_READ)?,
        })
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        let times = [
            (SINCE, self.since),
            (FIRST_READY, Some(self.first_ready)),
            (LAST_READY, self.last_ready),
            (PENDING_READ, self.pending_read),
        ];
        let times = (times.into_iter()).filter_map(|(key, time)| Some(Change::state(key, time?)));
        let sets = [
            Standing::covering(TRANSACTIONS, &self.covered),
            Change::state(SETTLED, &self.settled),
            Change::state(DIGESTS, serde_json::json!(self.digests)),
        ];
        let unbooked = ledger::remember_unbooked(Provider::PayPal, &self.unbooked);
        times.chain(sets).chain(unbooked).collect()
    }

    /// The start of all that syncs are to keep, which only ever moves back.
    pub(super) fn reach_back(&mut self, since: Option<Timestamp>, clock: &Clock) -> Timestamp {
        let earliest = since.into_iter().chain(self.since).min();
        *self.since.insert(earliest.unwrap_or(clock.served.start))
    }

    /// What is missing from `since` on, and whatever is covered and may have changed.
    pub(super) fn due(&self, since: Timestamp, clock: &Clock) -> Coverage {
        let mut kept = self.covered.clone();
        kept.add(since..clock.served.end);
        kept.without(&self.settled).within(&clock.served)
    }

    /// The times whose cells are read again if they hold a pending row.
    pub(super) fn pending_window(&mut self, clock: &Clock) -> Range<Timestamp> {
        let Range { start, end } = clock.served;
        if (self.pending_read).is_some_and(|read| clock.now.duration_since(read).as_secs() < DAY) {
            return day_of(before(end, PENDING_EVERY_SYNC)).start..end;
        }
        self.pending_read = Some(clock.now);
        start..end
    }

    /// A cell is replaced whole, so a read of a part of it takes in all of it that is covered.
    pub(super) fn whole_cells(&self, wanted: &Coverage) -> Coverage {
        let mut both = self.covered.clone();
        (wanted.ranges().iter()).for_each(|range| both.add(range.clone()));
        let mut whole = wanted.clone();
        for range in wanted.ranges() {
            for time in [range.start, before(range.end, SignedDuration::from_secs(1))] {
                let cell = Cell::of(time);
                let part = both.within(&(cell.start()..cell.end())).span();
                whole.add(part.unwrap_or(time..time));
            }
        }
        whole
    }

    /// `digests` are those of the recent cells among `times`.
    pub(super) fn note_read(&mut self, times: &Range<Timestamp>, digests: Digests, clock: &Clock) {
        self.covered.add(times.clone());
        self.settled
            .add(times.start..times.end.min(clock.recent_from()));
        self.unbooked = self.unbooked.without(&Coverage::from_iter([times.clone()]));
        let cells = Cell::of(times.start).start().as_second()..times.end.as_second();
        self.digests.retain(|cell, _| !cells.contains(cell));
        self.digests.extend(digests);
    }

    /// Whether the next sync reads this cell again, and it still holds just what the last one
    /// stored. Whatever differs from PayPal there is newer than that sync.
    pub(super) fn is_as_synced(&self, cell: Timestamp, stored: &Digests) -> bool {
        let digest = |of: &Digests| of.get(&cell.as_second()).copied().unwrap_or(0);
        let is_settled = (self.settled.ranges().iter()).any(|range| range.contains(&cell));
        cell >= look_back_from(self.unseen_from())
            && !is_settled
            && digest(stored) == digest(&self.digests)
    }

    pub(super) fn unsettle(&mut self, cells: &Coverage) {
        self.settled = self.settled.without(cells);
    }

    /// Whether a row of this time can tell of a change to a cell that was read before it.
    pub(super) fn may_be_news(&self, time: Timestamp) -> bool {
        time >= before(self.first_ready, LOOK_BACK)
    }

    /// An export does not read the rows that tell of changes since the last sync.
    pub(super) fn finish(&mut self, extent: Extent, clock: &Clock) {
        if extent == Extent::Follow || self.since.is_none() {
            self.last_ready = Some(clock.served.end);
        }
    }

    /// No sync can have seen a change from this time on.
    pub(super) fn unseen_from(&self) -> Timestamp {
        self.last_ready.unwrap_or(self.first_ready)
    }
}

fn before(time: Timestamp, length: SignedDuration) -> Timestamp {
    time.checked_sub(length).unwrap_or(time)
}
