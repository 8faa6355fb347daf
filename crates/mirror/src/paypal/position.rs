//! Which cells a sync must read. No I/O.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use paysluice_store::{Change, State};

use super::{
    TRANSACTIONS,
    clock::{Clock, DAY, LOOK_BACK, before, cell_of, day_of, last_cell_of, look_back_from, union},
    doubts::{Digests, Doubts, seconds},
    sweep,
};
use crate::{Coverage, Error, Extent, Provider, Standing, ledger, standing::remembered};

/// A hold can stay pending for good, so cells older than this are read for one only daily.
const PENDING_EVERY_SYNC: SignedDuration = SignedDuration::from_secs(31 * DAY);

/// Under the provider's name, so that it outlasts a dropped table and can be set before any exists.
pub(super) const SINCE: &str = "paypal.since";
/// Under the ledger's name, so that it is forgotten if either table is dropped.
const SETTLED: &str = "ledger.paypal_settled";
const INCOMPLETE: &str = "paypal_transactions.incomplete";
const FIRST_READY: &str = "paypal_transactions.first_ready";
const LAST_READY: &str = "paypal_transactions.last_ready";
pub(super) const SWEPT_DAY: &str = "paypal_transactions.swept_day";
const DIGESTS: &str = "paypal_transactions.digests";

/// What the archive remembers of PayPal.
pub(super) struct Position {
    /// The times that have been read. All but the incomplete ones count as covered.
    pub(super) read: Coverage,
    /// The times of rows that could not be stored.
    pub(super) incomplete: Coverage,
    /// Read when it was older than the look-back, and not in doubt since.
    settled: Coverage,
    /// Covered, but not in the ledger.
    unbooked: Coverage,
    /// Of the cells of the look-back, as they were last stored. That of no rows is 0.
    digests: Digests,
    pub(super) doubts: Doubts,
    /// The earliest start that a sync was asked for.
    since: Option<Timestamp>,
    /// What PayPal had ready at the first run.
    first_ready: Timestamp,
    /// What PayPal had ready at the last sync that came to its end; before any, the last export.
    last_ready: Option<Timestamp>,
    /// The last day whose daily reads have been made due.
    swept_day: i64,
}

impl Position {
    pub(super) fn of(state: &State, clock: &Clock) -> Result<Self, Error> {
        let time = |key| remembered(state, key, |text| text.parse().ok());
        let times = |key| remembered(state, key, Coverage::parse).map(Option::unwrap_or_default);
        let covered = Standing::of(TRANSACTIONS, state)?.covered;
        let incomplete = times(INCOMPLETE)?;
        let digests = remembered(state, DIGESTS, |text| serde_json::from_str(text).ok())?;
        let swept_day = remembered(state, SWEPT_DAY, |text| text.parse().ok())?;
        Ok(Self {
            read: union([&covered, &incomplete]),
            incomplete,
            settled: times(SETTLED)?.shared_with(&covered),
            unbooked: ledger::unbooked(Provider::PayPal, state)?,
            digests: digests.unwrap_or_default(),
            doubts: Doubts::of(state, clock)?,
            since: time(SINCE)?,
            first_ready: time(FIRST_READY)?.unwrap_or(clock.served.end),
            last_ready: time(LAST_READY)?,
            swept_day: swept_day.unwrap_or(clock.today()),
        })
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        let mut changes = vec![
            Standing::covering(TRANSACTIONS, &self.covered()),
            Change::state(INCOMPLETE, &self.incomplete),
            Change::state(SETTLED, &self.settled),
            Change::state(DIGESTS, serde_json::json!(self.digests)),
            Change::state(FIRST_READY, self.first_ready),
            Change::state(SWEPT_DAY, self.swept_day),
        ];
        changes.extend(self.since.map(|time| Change::state(SINCE, time)));
        changes.extend(self.last_ready.map(|time| Change::state(LAST_READY, time)));
        changes.extend(self.doubts.changes());
        changes.extend(ledger::remember_unbooked(Provider::PayPal, &self.unbooked));
        changes
    }

    fn covered(&self) -> Coverage {
        self.read.without(&self.incomplete)
    }

    /// Whether both tables count as having all the rows of these times.
    pub(super) fn is_booked(&self, times: &Range<Timestamp>) -> bool {
        let booked = self.covered().without(&self.unbooked);
        booked.gaps(times).ranges().is_empty()
    }

    /// The start of all that syncs are to keep, which only ever moves back.
    pub(super) fn reach_back(&mut self, since: Option<Timestamp>) -> Timestamp {
        let earliest = since.into_iter().chain(self.since).min();
        *self.since.insert(earliest.unwrap_or(Coverage::BEGINNING))
    }

    /// What is missing from `since` on, and whatever has been read and may have changed.
    pub(super) fn due(&self, since: Timestamp, clock: &Clock) -> Coverage {
        let mut kept = self.read.clone();
        kept.add(since..clock.served.end);
        kept.without(&self.settled).within(&clock.served)
    }

    /// At a day's first sync, makes the daily reads due. Gives the times whose days are read again
    /// if they hold a pending row.
    pub(super) fn begin_sync(&mut self, clock: &Clock) -> Range<Timestamp> {
        let last = std::mem::replace(&mut self.swept_day, clock.today());
        if last >= clock.today() {
            return day_of(before(clock.served.end, PENDING_EVERY_SYNC)).start..clock.served.end;
        }
        self.unsettle(&sweep::due(&clock.served, last, clock.today()));
        self.unsettle(&self.doubts.lately_differing(clock));
        clock.served.clone()
    }

    /// A cell is replaced whole, so a read of a part of it takes in all of it that has been read.
    pub(super) fn whole_cells(&self, wanted: &Coverage) -> Coverage {
        let both = union([&self.read, wanted]);
        let mut whole = wanted.clone();
        for range in wanted.ranges() {
            for cell in [cell_of(range.start), last_cell_of(range)] {
                whole.add(both.within(&cell).span().unwrap_or_default());
            }
        }
        whole
    }

    /// `digests` are those of the recent cells among `times`, and `bad` the times of the rows that
    /// this run could not store.
    pub(super) fn note_read(
        &mut self,
        times: &Range<Timestamp>,
        digests: Digests,
        bad: &Coverage,
        clock: &Clock,
    ) {
        let now_read = Coverage::from_iter([times.clone()]);
        self.read.add(times.clone());
        self.incomplete = union([&self.incomplete.without(&now_read), &bad.within(times)]);
        self.unbooked = self.unbooked.without(&now_read);
        let old = times.start..times.end.min(clock.recent_from());
        self.settled.add(old);
        self.unsettle(&union([&self.doubts.watched(), &self.incomplete]));
        let cells = seconds(times);
        self.digests.retain(|cell, _| !cells.contains(cell));
        self.digests.extend(digests);
    }

    /// Whether the next sync reads this cell again, and it still holds just what the last one
    /// stored. Whatever differs from PayPal there is newer than that sync.
    pub(super) fn is_as_synced(&self, cell: Timestamp, stored: &Digests) -> bool {
        let digest = |of: &Digests| of.get(&cell.as_second()).copied().unwrap_or(0);
        let is_settled = self.settled.ranges().iter().any(|it| it.contains(&cell));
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
