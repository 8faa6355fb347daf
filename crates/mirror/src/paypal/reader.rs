//! Reads cells, and replaces those that differ together with the position that they reach.

use std::{collections::HashSet, mem, ops::Range};

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_paypal::Client;
use paysluice_schema::Value;
use paysluice_store::{Filter, Select};

use super::{
    CELL, ID, STATUS,
    bad_rows::BadRows,
    clock::{Clock, day_of},
    compare::Unmatched,
    examine::Examined,
    position::ReportPosition,
    stretch::Stretches,
    table,
};
use crate::{Change, Coverage, Destination, Error, books, select::times};

/// How often one catch-up goes back to times whose answers were in doubt.
const MOST_REPEATS: usize = 8;

pub(super) struct Reader<'a> {
    pub(super) destination: &'a Destination,
    pub(super) client: &'a Client,
    pub(super) clock: Clock,
    pub(super) position: ReportPosition,
    pub(super) bad: BadRows,
    /// What this run has stored, or is not to read.
    pub(super) done: Coverage,
    /// What this run is to read once more.
    again: Coverage,
    /// The ids of the rows that this run has replaced by a newer state.
    pub(super) changed_ids: HashSet<String>,
}

impl<'a> Reader<'a> {
    /// A reader that must not store anything.
    pub(super) async fn new(
        destination: &'a Destination,
        client: &'a Client,
        clock: Clock,
    ) -> Result<Self, Error> {
        Ok(Self {
            position: ReportPosition::of(&destination.positions().await?, &clock)?,
            destination,
            client,
            clock,
            bad: BadRows::default(),
            done: Coverage::default(),
            again: Coverage::default(),
            changed_ids: HashSet::new(),
        })
    }

    /// Makes the tables that are missing.
    pub(super) async fn for_writing(
        destination: &'a Destination,
        client: &'a Client,
        clock: Clock,
    ) -> Result<Self, Error> {
        destination.create(&[table(), books::table()]).await?;
        Self::new(destination, client, clock).await
    }

    /// Reads what is missing from `start` on, and all that has been read and may have changed.
    pub(super) async fn catch_up(&mut self, start: Timestamp) -> Result<(), Error> {
        self.read_all_that(|position, clock| position.due(start, clock))
            .await
    }

    /// Reads the times that are unbooked now, and were not among `known`.
    pub(super) async fn book_newly_suspected(&mut self, known: &Coverage) -> Result<(), Error> {
        self.read_all_that(|position, clock| position.unbooked.without(known).within(&clock.served))
            .await
    }

    async fn read_all_that(
        &mut self,
        are_due: impl Fn(&ReportPosition, &Clock) -> Coverage,
    ) -> Result<(), Error> {
        for _ in 0..=MOST_REPEATS {
            // New rows point to more cells.
            loop {
                let due = are_due(&self.position, &self.clock).without(&self.done);
                if due.is_empty() {
                    break;
                }
                self.read(&due).await?;
            }
            let again = mem::take(&mut self.again).shared_with(&self.position.read);
            if again.is_empty() {
                return Ok(());
            }
            self.read(&again.within(&self.clock.served)).await?;
        }
        let message = "PayPal's answers for the same times keep changing; run again later";
        Err(Error::new(ErrorKind::TryLater, message))
    }

    /// Reads and stores the cells of these times.
    pub(super) async fn read(&mut self, wanted: &Coverage) -> Result<(), Error> {
        let mut stretches = self.stretches(wanted);
        while let Some(examined) = self.examine_next(&mut stretches).await? {
            self.store(examined, |_| false).await?;
        }
        Ok(())
    }

    /// Makes these times due, even if this run has read them.
    pub(super) fn doubt(&mut self, times: &Coverage) {
        self.position.unsettle(times);
        self.done = self.done.without(times);
    }

    pub(super) fn stretches(&self, wanted: &Coverage) -> Stretches {
        let cells = self.position.whole_cells(wanted);
        Stretches::new(self.client, &cells, &self.destination.progress)
    }

    pub(super) async fn examine_next(
        &mut self,
        stretches: &mut Stretches,
    ) -> Result<Option<Examined>, Error> {
        let Some(stretch) = stretches.next(self.destination, &mut self.bad).await? else {
            return Ok(None);
        };
        let examined = Examined::new(self.destination, stretch, &self.clock);
        examined.await.map(Some)
    }

    /// Gives the rows that stay although PayPal lacks them. It has lacked the `confirmed` ones before.
    pub(super) async fn store(
        &mut self,
        examined: Examined,
        confirmed: impl Fn(&Unmatched) -> bool,
    ) -> Result<Vec<Unmatched>, Error> {
        let times = examined.times.clone();
        self.note_changed_ids(&examined);
        let vanished = self.keep_vanished(&examined, confirmed).await?;
        let is_first_read = !self.done.gaps(&times).is_empty();
        if vanished.is_news || (examined.reads_disagree && is_first_read) {
            self.again.add(times.clone());
        }
        let digests = examined.digests(|table| &table.fresh_digests);
        self.position
            .note_read(&times, digests, &self.bad.times, &self.clock);
        self.done.add(times.clone());

        let pointed_to = self.pointed_to(&examined).await?;
        self.position
            .suspect(&pointed_to.without(&self.done).within(&self.clock.served));
        // A row that this run has kept may turn out to have moved here.
        let elsewhere = pointed_to.without(&Coverage::from_iter([times]));
        for days in elsewhere.shared_with(&self.done).ranges() {
            if self.position.reads.doubts.has_vanished(days) {
                self.again.add(days.clone());
            }
        }

        let mut changes = self.position.checkpoint()?;
        for (table, kept) in examined.tables.into_iter().zip(&vanished.kept) {
            changes.extend(table.into_replacement(kept)?.map(Change::Cells));
        }
        self.destination.commit(changes).await?;
        Ok(vanished.kept.concat())
    }

    /// The days within these times that hold a pending row.
    pub(super) async fn pending(&self, times: &Range<Timestamp>) -> Result<Coverage, Error> {
        let pending = Filter::all().is(STATUS, Value::Text("P"));
        self.days_with(pending.within(CELL, times)).await
    }

    fn note_changed_ids(&mut self, examined: &Examined) {
        let [report, _] = &examined.tables;
        let old: HashSet<_> = report.only_stored.iter().map(|row| &row.id).collect();
        let changed = report.only_fresh.iter().filter(|row| old.contains(&row.id));
        self.changed_ids
            .extend(changed.filter_map(|row| row.id.clone()));
    }

    /// A changed row may stay, move or appear twice, so each new one casts doubt on the day when
    /// it began, and on those that hold its id or the one that it refers to.
    async fn pointed_to(&self, examined: &Examined) -> Result<Coverage, Error> {
        let [report, _] = &examined.tables;
        let is_news = |time| self.position.may_be_news(time);
        let new_rows = report.only_fresh.iter();
        let recent: Vec<_> = new_rows
            .filter_map(|new| examined.traces.get(&new.cell)?.get(new.index))
            .filter(|row| row.changed.is_some_and(is_news))
            .collect();
        if recent.is_empty() {
            return Ok(Coverage::default());
        }
        self.destination.archive.complete_indexes(&table()).await?;
        let ids = recent.iter().flat_map(|row| [&row.id, &row.reference]);
        let with_ids = Filter::all().one_of_texts(ID, ids.flatten());
        let mut days = self.days_with(with_ids).await?;
        for began in recent.iter().filter_map(|row| row.initiated) {
            days.add(day_of(began));
        }
        Ok(days)
    }

    /// Whole days take fewer requests than scattered cells.
    async fn days_with(&self, filter: Filter) -> Result<Coverage, Error> {
        let select = Select::new(&table(), filter).columns(&[CELL]).distinct();
        Ok(times(&self.destination.archive.select(select).await?)
            .map(day_of)
            .collect())
    }
}
