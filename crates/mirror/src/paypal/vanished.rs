//! Decides which stored rows are deleted when an answer of PayPal's lacks them.
//!
//! PayPal can answer with an empty or short report and status 200, so one answer deletes nothing.
//! A row that has moved goes once a second answer lacks it. Any other goes once a refreshed report
//! lacks it too. Either way its day is read again later, which brings back a row that went wrongly.

use std::{collections::HashSet, ops::Range};

use futures_util::TryStreamExt;
use paysluice_paypal::Records;
use paysluice_store::{Filter, Select};

use super::{
    CELL, ID, TRANSACTIONS,
    clock::{DAY, cell_of, day_of},
    compare::{Unmatched, add_to},
    doubts::Digests,
    examine::Examined,
    reader::Reader,
    table,
};
use crate::{
    Error,
    select::{texts, times},
};

/// What becomes of the stored rows that an answer lacks.
pub(super) struct Vanished {
    /// The rows of each table that stay.
    pub(super) kept: [Vec<Unmatched>; 2],
    /// Whether no earlier answer has lacked some of them.
    pub(super) is_news: bool,
}

impl Reader<'_> {
    /// Rows that are `confirmed` need not wait for a refreshed report.
    pub(super) async fn keep_vanished(
        &mut self,
        examined: &Examined,
        confirmed: impl Fn(&Unmatched) -> bool,
    ) -> Result<Vanished, Error> {
        let mut kept = examined.tables.each_ref().map(|table| table.vanished());
        let lacking = self.digests(&kept);
        let mut is_news = false;
        if lacking.is_empty() {
            let doubts = &mut self.position.reads.doubts;
            doubts.note_kept(&examined.times, lacking, &self.clock);
            return Ok(Vanished { kept, is_news });
        }
        let moved = self.ids_after(examined, &kept).await?;
        let is_answering = self.is_answering(examined).await?;

        let (doubts, clock, mut deleted) = (&mut self.position.reads.doubts, &self.clock, 0);
        for (table, rows) in examined.tables.iter().zip(&mut kept) {
            let present = table.ids()?;
            let lives_on = |id: &str| {
                present.contains(id) || moved.contains(id) || self.changed_ids.contains(id)
            };
            rows.retain(|row| {
                let cell = row.cell.as_second();
                let Some(&digest) = lacking.get(&cell).filter(|_| !self.bad.has_id(&row.id)) else {
                    return true;
                };
                let lacked_for = doubts.vanished_for(cell, digest, clock);
                if lacked_for.is_some() && row.id.as_deref().is_some_and(lives_on) {
                    doubts.watch_until_refreshed(day_of(row.cell), clock);
                    return false;
                }
                let is_confirmed = confirmed(row) || lacked_for > Some(0);
                if (is_confirmed && is_answering) || lacked_for >= Some(DAY) {
                    doubts.watch_for_a_day(day_of(row.cell), clock);
                    deleted += usize::from(table.table_name() == TRANSACTIONS);
                    return false;
                }
                is_news |= lacked_for.is_none();
                true
            });
        }
        if deleted > 0 {
            let Range { start, end } = examined.times;
            tracing::warn!(
                rows = deleted,
                "PayPal's report lacks {deleted} of the stored rows from {start} to {end}, so they are deleted"
            );
        }
        let still_lacking = self.digests(&kept);
        let doubts = &mut self.position.reads.doubts;
        doubts.note_kept(&examined.times, still_lacking, &self.clock);
        Ok(Vanished { kept, is_news })
    }

    fn digests(&self, vanished: &[Vec<Unmatched>; 2]) -> Digests {
        let mut digests = Digests::new();
        for row in vanished.iter().flatten() {
            if !self.bad.has_id(&row.id) {
                add_to(&mut digests, row.cell, row.fingerprint);
            }
        }
        digests
    }

    /// The ids of these rows that later cells hold.
    async fn ids_after(
        &self,
        examined: &Examined,
        rows: &[Vec<Unmatched>; 2],
    ) -> Result<HashSet<String>, Error> {
        let ids = rows.iter().flatten().filter_map(|row| row.id.as_deref());
        let later = Filter::all().since(CELL, examined.times.end);
        let select = Select::new(&table(), later.one_of_texts(ID, ids)).columns(&[ID]);
        let found = self.destination.archive.select(select).await?;
        Ok(texts(&found).map(str::to_owned).collect())
    }

    /// Whether PayPal gives rows at all just now. If it gave none, the nearest stored cells tell.
    async fn is_answering(&self, examined: &Examined) -> Result<bool, Error> {
        if !examined.traces.is_empty() || examined.reads_disagree {
            return Ok(!examined.reads_disagree);
        }
        let (served, empty) = (&self.clock.served, &examined.times);
        let nearest = |times| {
            let cells = Filter::all().within(CELL, &times);
            Select::new(&table(), cells).columns(&[CELL]).limit(1)
        };
        for select in [
            nearest(empty.end..served.end).ascending(CELL),
            nearest(served.start..cell_of(empty.start).start).descending(CELL),
        ] {
            let stored = self.destination.archive.select(select).await?;
            let Some(cell) = times(&stored).map(cell_of).next() else {
                continue;
            };
            let cell = cell.start..cell.end.min(served.end);
            let pieces: Vec<_> = self.client.cells(cell, Records::All).try_collect().await?;
            if pieces.iter().any(|piece| !piece.rows.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
