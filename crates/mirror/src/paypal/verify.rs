//! Reads again the cells that the archive covers, and tells or mends how they differ.
//!
//! A difference counts only if two looks find it. One look can get a short answer from PayPal, or
//! compare an answer with what a sync has stored since.

use std::{collections::HashSet, ops::Range};

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_paypal::{Client, Records};
use paysluice_store::Archive;

use super::{
    TRANSACTIONS, balances::note_balances, clock::Clock, compare::Unmatched, examine::Examined,
    position::ReportPosition, reader::Reader, sync::ending,
};
use crate::{
    Coverage, Destination, Ending, Error, Findings, Problem, VerifyOptions, books::LEDGER, format_1,
};

/// With a third look, one bad answer cannot hide a difference either.
const MOST_LOOKS: usize = 3;

pub(super) async fn verify(
    destination: &Destination,
    client: &Client,
    clock: Clock,
    options: &VerifyOptions,
) -> Result<Findings, Error> {
    // A repair that makes a dropped table anew forgets what that table covered.
    let read = ReportPosition::of(&destination.positions().await?, &clock)?.read;
    if read.is_empty() {
        return Ok(failed(
            Error::failed("no time has been read into it yet").because(Problem::NothingSynced),
        ));
    }
    let wanted = read.within(&clock.served).within(&options.range());
    let reader = if options.repair {
        Reader::for_writing(destination, client, clock).await?
    } else if let Some(error) = dropped_table(&destination.archive).await? {
        return Ok(failed(error));
    } else {
        Reader::new(destination, client, clock).await?
    };

    let mut verifier = Verifier::new(reader, options.repair).await?;
    let outcome = verifier.verify(wanted).await;
    Ok(Findings {
        endings: ending(outcome.map_or_else(Ending::Failed, |()| Ending::Complete)),
        ..verifier.findings
    })
}

fn failed(error: Error) -> Findings {
    Findings {
        endings: ending(Ending::Failed(error)),
        ..Findings::default()
    }
}

async fn dropped_table(archive: &Archive) -> Result<Option<Error>, Error> {
    let tables = archive.tables().await?;
    let is_dropped = |name: &&str| !tables.iter().any(|table| table == name);
    Ok([TRANSACTIONS, LEDGER]
        .into_iter()
        .find(is_dropped)
        .map(|name| {
            Error::failed(format!("the table `{name}` has been dropped"))
                .because(Problem::TableDropped)
        }))
}

struct Verifier<'a> {
    reader: Reader<'a>,
    repair: bool,
    /// No sync had seen a change from this time on, when the verification began.
    unseen_from: Timestamp,
    /// The ids of the rows that the next sync will change in any case.
    touched: HashSet<String>,
    /// The fingerprints of the differences that an earlier look found.
    suspects: HashSet<u64>,
    /// Whether a repair has kept rows that PayPal's answers lack.
    is_unconfirmed: bool,
    findings: Findings,
}

impl<'a> Verifier<'a> {
    async fn new(reader: Reader<'a>, repair: bool) -> Result<Self, Error> {
        let (unseen_from, served) = (reader.position.unseen_from(), &reader.clock.served);
        let unseen = unseen_from.max(served.start)..served.end;
        let mut touched = touched_within(reader.client, unseen).await?;
        let misplaced = format_1::misplaced_ids(&reader.destination.archive).await?;
        touched.extend(misplaced);
        Ok(Self {
            reader,
            repair,
            unseen_from,
            touched,
            suspects: HashSet::new(),
            is_unconfirmed: false,
            findings: Findings::default(),
        })
    }

    async fn verify(&mut self, mut due: Coverage) -> Result<(), Error> {
        let (destination, client) = (self.reader.destination, self.reader.client);
        let unbooked = self.reader.position.unbooked.clone();
        for look in 1..=MOST_LOOKS {
            let mut stretches = self.reader.stretches(&due);
            due = Coverage::default();
            while let Some(examined) = self.reader.examine_next(&mut stretches).await? {
                let times = examined.times.clone();
                if !self.judge(examined, look).await? {
                    due.add(times);
                }
            }
            if !self.repair {
                let positions = destination.positions().await?;
                self.reader.position = ReportPosition::of(&positions, &self.reader.clock)?;
            }
        }
        if self.repair {
            // A mended row casts doubt on the days that it points to, which leaves a gap until they are read.
            self.reader.book_newly_suspected(&unbooked).await?;
            note_balances(destination, client, true).await?;
        }
        self.reader.bad.check()?;
        if self.is_unconfirmed {
            let message = "PayPal's reports are empty where the database has rows, which are kept; \
                           run again later";
            return Err(Error::new(ErrorKind::TryLater, message));
        }
        Ok(())
    }

    /// Counts and mends a stretch, unless it needs another look. Tells whether it has.
    async fn judge(&mut self, examined: Examined, look: usize) -> Result<bool, Error> {
        let rows = examined.traces.values().flatten();
        let rewritten = rows.filter(|row| row.changed >= Some(self.unseen_from));
        let rewritten: HashSet<_> = rewritten.filter_map(|row| row.id.as_deref()).collect();
        let is_dated_later = |id: &str| self.touched.contains(id) || rewritten.contains(id);
        let is_wrong = |row: &&Unmatched| {
            !row.id.as_deref().is_some_and(is_dated_later) && !self.reader.bad.has_id(&row.id)
        };
        let stored = examined.digests(|table| &table.stored_digests);
        let is_late = |row: &Unmatched| self.reader.position.is_as_synced(row.cell, &stored);

        let (mut wrong, mut unconfirmed) = (HashSet::new(), HashSet::new());
        for table in &examined.tables {
            for (is_stored, rows) in [(false, &table.only_fresh), (true, &table.only_stored)] {
                for row in rows.iter().filter(is_wrong) {
                    // A repair has the lock, so only a row that PayPal lacks is in doubt.
                    let is_in_doubt = if self.repair {
                        is_stored
                    } else {
                        !is_late(row)
                    };
                    if is_in_doubt && !self.suspects.contains(&row.fingerprint) {
                        unconfirmed.insert(row.fingerprint);
                    } else {
                        wrong.insert(row.fingerprint);
                    }
                }
            }
        }
        let needs_another_look = !unconfirmed.is_empty() || (examined.reads_disagree && look == 1);
        if needs_another_look && look < MOST_LOOKS {
            self.suspects.extend(unconfirmed);
            return Ok(false);
        }

        let is_confirmed = |row: &Unmatched| wrong.contains(&row.fingerprint);
        for comparison in &examined.tables {
            let table = comparison.table_name();
            self.findings.count_compared(table, comparison.len());
            for (day, found) in comparison.count(|row| is_confirmed(row) && !is_late(row)) {
                *self.findings.on(table, day) += found;
            }
        }
        // A late row is no difference, but the balances that a repair asks for again include it.
        let has_bad_rows = !self.reader.bad.times.within(&examined.times).is_empty();
        let is_sound = wrong.is_empty() && self.reader.position.is_booked(&examined.times);
        if self.repair && (has_bad_rows || !is_sound) {
            let kept = self.reader.store(examined, is_confirmed).await?;
            self.is_unconfirmed |= kept.iter().any(is_confirmed);
        }
        Ok(true)
    }
}

/// The ids of the rows that the rows of these times replace or refer to.
async fn touched_within(
    client: &Client,
    times: Range<Timestamp>,
) -> Result<HashSet<String>, Error> {
    let (mut ids, mut pieces) = (HashSet::new(), client.cells(times, Records::All));
    while let Some(piece) = pieces.try_next().await? {
        for (_, row) in piece.rows {
            ids.extend(row.id.into_iter().chain(row.reference_id));
        }
        ids.extend(piece.unreadable.into_iter().filter_map(|row| row.id));
    }
    Ok(ids)
}
