//! Which cells a sync must read. No I/O.

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    TRANSACTIONS,
    clock::{Clock, DAY, LOOK_BACK, before, cell_of, day_of, last_cell_of, look_back_from, union},
    doubts::{Digests, Doubts, seconds},
    sweep,
};
use crate::{
    Change, Coverage, Error, Extent, Provider,
    books::{self, LEDGER},
    positions::{ACCOUNT, Position, Positions, TableProgress},
};

/// A hold can stay pending for good, so cells older than this are read for one only daily.
const PENDING_EVERY_SYNC: SignedDuration = SignedDuration::from_secs(31 * DAY);

/// The earliest start that a sync was asked for. It is the account's, so it outlasts a dropped table.
#[derive(Serialize, Deserialize)]
pub(crate) struct Since(pub(crate) Timestamp);

impl Position for Since {
    const NAME: &'static str = "since";
}

/// The times that were read when they were older than the look-back, and have not been in doubt
/// since. It is the ledger's, so that it is forgotten if either table is dropped.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Settled(pub(crate) Coverage);

impl Position for Settled {
    const NAME: &'static str = "settled";
}

/// What earlier reads of the report have left to know.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Reads {
    /// The times of rows that could not be stored.
    pub(crate) incomplete: Coverage,
    /// Of the cells of the look-back, as they were last stored. That of no rows is 0.
    pub(crate) digests: Digests,
    pub(crate) doubts: Doubts,
    /// What PayPal had ready at the first run.
    pub(crate) first_ready: Timestamp,
    /// What PayPal had ready at the last sync that came to its end; before any, the last export.
    pub(crate) last_ready: Option<Timestamp>,
    /// The last day whose daily reads have been made due.
    pub(crate) swept_day: i64,
}

impl Position for Reads {
    const NAME: &'static str = "reads";
}

/// How far the report of one account has been read.
pub(super) struct ReportPosition {
    /// The times that have been read. All but the incomplete ones count as covered.
    pub(super) read: Coverage,
    pub(super) reads: Reads,
    pub(super) last_success: Option<Timestamp>,
    settled: Coverage,
    /// Covered, but not known to be in the ledger as PayPal has them.
    pub(super) unbooked: Coverage,
    since: Option<Timestamp>,
}

impl ReportPosition {
    pub(super) fn of(positions: &Positions, clock: &Clock) -> Result<Self, Error> {
        let TableProgress {
            covered,
            last_success,
        } = positions.progress(TRANSACTIONS)?;
        let mut reads = positions.get(TRANSACTIONS)?.unwrap_or_else(|| Reads {
            first_ready: clock.served.end,
            swept_day: clock.today(),
            ..Reads::default()
        });
        reads.doubts.end_watches(clock);
        let Settled(settled) = positions.or_default(LEDGER)?;
        Ok(Self {
            read: union([&covered, &reads.incomplete]),
            reads,
            last_success,
            settled: settled.shared_with(&covered),
            unbooked: books::unbooked(Provider::PayPal, positions)?,
            since: positions.get(ACCOUNT)?.map(|Since(time)| time),
        })
    }

    /// The changes that remember it. Commit them with the rows.
    pub(super) fn checkpoint(&self) -> Result<Vec<Change>, Error> {
        let (covered, last_success) = (self.covered(), self.last_success);
        let mut changes = vec![
            books::save_unbooked(&covered, &self.unbooked)?,
            Change::save(
                TRANSACTIONS,
                &TableProgress {
                    covered,
                    last_success,
                },
            )?,
            Change::save(TRANSACTIONS, &self.reads)?,
            Change::save(LEDGER, &Settled(self.settled.clone()))?,
        ];
        if let Some(time) = self.since {
            changes.push(Change::save(ACCOUNT, &Since(time))?);
        }
        Ok(changes)
    }

    fn covered(&self) -> Coverage {
        self.read.without(&self.reads.incomplete)
    }

    /// Whether both tables count as having all the rows of these times.
    pub(super) fn is_booked(&self, times: &Range<Timestamp>) -> bool {
        let booked = self.covered().without(&self.unbooked);
        booked.gaps(times).is_empty()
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
        let last = std::mem::replace(&mut self.reads.swept_day, clock.today());
        if last >= clock.today() {
            return day_of(before(clock.served.end, PENDING_EVERY_SYNC)).start..clock.served.end;
        }
        self.unsettle(&sweep::due(&clock.served, last, clock.today()));
        self.unsettle(&self.reads.doubts.lately_differing(clock));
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
        self.reads.incomplete = union([
            &self.reads.incomplete.without(&now_read),
            &bad.within(times),
        ]);
        self.unbooked = self.unbooked.without(&now_read);
        let old = times.start..times.end.min(clock.recent_from());
        self.settled.add(old);
        self.unsettle(&union([
            &self.reads.doubts.watched(),
            &self.reads.incomplete,
        ]));
        let cells = seconds(times);
        self.reads.digests.retain(|cell, _| !cells.contains(cell));
        self.reads.digests.extend(digests);
    }

    /// Whether the next sync reads this cell again, and it still holds just what the last one
    /// stored. Whatever differs from PayPal there is newer than that sync.
    pub(super) fn is_as_synced(&self, cell: Timestamp, stored: &Digests) -> bool {
        let digest = |of: &Digests| of.get(&cell.as_second()).copied().unwrap_or(0);
        let is_settled = self.settled.ranges().iter().any(|it| it.contains(&cell));
        cell >= look_back_from(self.unseen_from())
            && !is_settled
            && digest(stored) == digest(&self.reads.digests)
    }

    pub(super) fn unsettle(&mut self, cells: &Coverage) {
        self.settled = self.settled.without(cells);
    }

    /// Makes these times due. A row may have moved from them, so until they are read again the
    /// ledger may hold it twice.
    pub(super) fn suspect(&mut self, times: &Coverage) {
        self.unsettle(times);
        self.unbooked = union([&self.unbooked, &times.shared_with(&self.read)]);
    }

    /// Whether a row of this time can tell of a change to a cell that was read before it.
    pub(super) fn may_be_news(&self, time: Timestamp) -> bool {
        time >= before(self.reads.first_ready, LOOK_BACK)
    }

    /// An export does not read the rows that tell of changes since the last sync.
    pub(super) fn finish(&mut self, extent: Extent, clock: &Clock) {
        if extent == Extent::Follow || self.since.is_none() {
            self.reads.last_ready = Some(clock.served.end);
        }
    }

    /// No sync can have seen a change from this time on.
    pub(super) fn unseen_from(&self) -> Timestamp {
        self.reads.last_ready.unwrap_or(self.reads.first_ready)
    }
}
