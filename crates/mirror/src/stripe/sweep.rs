//! Reads all stored history again, a slice a day, so that a change with no event still arrives.
//!
//! A sweep goes from old to new, at a pace that takes it through its rows in one cycle. Tables only
//! grow at their new end, so no row's turn comes later in the next cycle than it did in this one.

use paysluice_store::{Archive, Filter, Select};
use paysluice_stripe::Resource;
use serde::{Deserialize, Serialize};

use super::{
    cost::PAGE,
    list_position::{DAY, a_day_has_passed},
    spans::{Span, Spans, time, times},
    tables,
};
use crate::{Error, select};

/// With a day until the next slice is due, and one to spare, that makes 30.
const CYCLE: i64 = 28 * DAY;

/// The sweeps of one list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sweeps {
    /// History that an earlier `--since` adds gets its own, so that it delays no other row's turn.
    sweeps: Vec<Sweep>,
    last_slice_at: i64,
    /// The rows that they had to go through then.
    pub(super) rows: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Sweep {
    seconds: Span,
    /// The first second that this cycle has not read.
    next: i64,
    began_at: i64,
}

impl Sweeps {
    /// The part of `stored` whose turn has come.
    pub(super) async fn due(
        &mut self,
        archive: &Archive,
        resource: Resource,
        stored: &Spans,
        now: i64,
    ) -> Result<Spans, Error> {
        let mut due = Spans::default();
        if !a_day_has_passed(self.last_slice_at, now) {
            return Ok(due);
        }
        (self.last_slice_at, self.rows) = (now, 0);
        for sweep in &mut self.sweeps {
            let (slice, rows) = sweep.take_slice(archive, resource, now).await?;
            due.add_all(&stored.within(&(slice.start..slice.end.min(now + 1))));
            self.rows += rows;
        }
        Ok(due)
    }

    /// Makes sure that the seconds from `start` on are swept.
    pub(super) fn reach_back(&mut self, start: i64, now: i64) {
        let end = self.sweeps.last().map_or(i64::MAX, |it| it.seconds.start);
        if start < end {
            self.sweeps.push(Sweep {
                seconds: start..end,
                next: start,
                began_at: now,
            });
        }
    }
}

impl Sweep {
    /// Gives the seconds to read now, and how many rows the whole sweep has.
    async fn take_slice(
        &mut self,
        archive: &Archive,
        resource: Resource,
        now: i64,
    ) -> Result<(Span, u64), Error> {
        let (table, from) = (tables::table(resource), self.next);
        let created_in = |seconds: Span| Filter::all().within("created", &times(&seconds));
        let rows = archive.count_in(&table, created_in(self.seconds.clone()));
        let rows = rows.await?;

        let elapsed = now - self.began_at;
        if elapsed >= CYCLE {
            self.next = self.seconds.start;
            self.began_at = now - elapsed % CYCLE;
            return Ok((from..self.seconds.end, rows));
        }
        // Any part of a list that Stripe does not filter costs as much as all of it.
        if !resource.takes_created() || rows_due(rows, 0, elapsed) == 0 {
            return Ok((from..from, rows));
        }
        let done = archive.count_in(&table, created_in(self.seconds.start..from));
        let due = rows_due(rows, done.await?, elapsed);
        if due > 0 {
            let first_left = Select::new(&table, Filter::all().since("created", time(from)))
                .columns(&["created"])
                .ascending("created")
                .offset(due)
                .limit(1);
            let first_left = archive.select(first_left).await?;
            let second = select::times(&first_left).next().map(|it| it.as_second());
            // A second cannot be cut, however many rows it has.
            self.next = second
                .unwrap_or(from)
                .clamp(from + 1, self.seconds.end.max(from + 1));
        }
        Ok((from..self.next, rows))
    }
}

/// By how many rows a sweep is behind after `elapsed` seconds, in whole pages.
fn rows_due(rows: u64, done: u64, elapsed: i64) -> usize {
    let target = rows.saturating_mul(elapsed.max(0).unsigned_abs()) / CYCLE.unsigned_abs();
    let behind = usize::try_from(target.saturating_sub(done)).unwrap_or(usize::MAX);
    behind / PAGE * PAGE
}
