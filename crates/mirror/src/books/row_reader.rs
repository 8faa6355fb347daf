//! Reads the rows of a range, a slice at a time, each with the time that decides its period.

use std::{collections::HashMap, ops::Range};

use futures_util::{StreamExt, stream, stream::BoxStream};
use jiff::Timestamp;
use paysluice_ledger::{Bookings, ClosedRow, Movement};
use paysluice_schema::{Batch, Value};
use paysluice_store::{Archive, Filter, Select};

use super::{
    details::{self, Lookup},
    read::LedgerSnapshot,
    rows,
    slices::{Span, TimeSlices},
};
use crate::{
    Error,
    accounts::Scope,
    format_1,
    records::texts_of,
    select::{cells, instant, owned_text, times},
};

#[derive(Clone, Debug)]
pub(super) struct RowReader {
    pub(super) archive: Archive,
    pub(super) range: Range<Timestamp>,
    pub(super) details: DetailsFrom,
    filter: Filter,
    /// The booking times of the rows whose period was in doubt, by account.
    bookings: HashMap<String, Bookings>,
    payout: Option<PayoutRows>,
}

#[derive(Clone, Debug)]
pub(super) enum DetailsFrom {
    Nowhere,
    Table,
    /// They are worked out from the records, since the table is behind while a sync runs.
    Records(Lookup),
}

#[derive(Clone, Debug)]
struct PayoutRows {
    id: String,
    /// The ids of its rows that name a later payout.
    paid_again: Vec<String>,
}

/// All the rows that began in some seconds. Not all of them need belong to the range.
pub(super) struct Slice {
    /// It and the slices before it have all the rows that began before this time.
    pub(super) until: Option<Timestamp>,
    pub(super) batches: Vec<TimedRows>,
}

pub(super) struct TimedRows {
    pub(super) rows: Batch,
    pub(super) booked_at: Vec<Timestamp>,
}

impl TimedRows {
    pub(super) fn positions_in(&self, range: &Range<Timestamp>) -> Vec<usize> {
        let all = 0..self.rows.len();
        all.filter(|&row| range.contains(&self.booked_at[row]))
            .collect()
    }

    /// The rows that belong to the range, as a close keeps them.
    pub(super) fn closed_rows(&self, range: &Range<Timestamp>) -> Result<Vec<ClosedRow>, Error> {
        let columns = rows::columns(&self.rows, rows::movement_and(&["source_id", "code"]))?;
        let closed = |row| {
            let (movement, _) = rows::movement(&columns, row).ok_or_else(rows::damaged)?;
            let [source_id, code] = rows::after_movement(&columns, row).map(owned_text);
            let movement = Movement {
                changed_at: None,
                ..movement
            };
            Ok(ClosedRow {
                movement,
                source_id,
                code,
            })
        };
        self.positions_in(range).into_iter().map(closed).collect()
    }
}

impl RowReader {
    /// A reader of the snapshot's chosen accounts.
    pub(super) fn new(
        ledger: &LedgerSnapshot,
        range: Range<Timestamp>,
        bookings: HashMap<String, Bookings>,
    ) -> Self {
        let reader = Self {
            archive: ledger.archive.clone(),
            range,
            details: DetailsFrom::Nowhere,
            filter: Filter::all(),
            bookings,
            payout: None,
        };
        match &ledger.chosen[..] {
            [only] if ledger.is_narrowed => reader.of_account(&only.scope),
            _ => reader,
        }
    }

    pub(super) fn of_account(mut self, scope: &Scope) -> Self {
        self.archive = self.archive.scoped(&scope.account);
        self.with("provider", Value::Text(scope.provider.name()))
    }

    pub(super) fn with(mut self, column: &str, value: Value<'_>) -> Self {
        self.filter = self.filter.is(column, value);
        self
    }

    pub(super) fn of_payout(mut self, id: &str, paid_again: Vec<String>) -> Self {
        let id = id.to_owned();
        self.payout = Some(PayoutRows { id, paid_again });
        self
    }

    pub(super) fn slices(self) -> BoxStream<'static, Result<Slice, Error>> {
        let span = Span {
            since: Some(self.range.start).filter(|&it| it != Timestamp::MIN),
            until: Some(self.range.end).filter(|&it| it != Timestamp::MAX),
        };
        let start = (self, TimeSlices::of(span), span.since);
        let next = |(mut reader, mut slices, mut start): (Self, TimeSlices, Option<Timestamp>)| async move {
            let slice = match start.take() {
                Some(start) => reader.begun_before(start).await?,
                None => match slices.next(&reader.archive).await? {
                    Some(span) => reader.begun_in(span).await?,
                    None => return Ok(None),
                },
            };
            Ok(Some((slice, (reader, slices, start))))
        };
        stream::try_unfold(start, next).boxed()
    }

    /// All rows of those seconds before the range in which some row began that changed within it.
    async fn begun_before(&mut self, start: Timestamp) -> Result<Slice, Error> {
        let across = Select::new(&rows::table(), rows::straddling(self.filter.clone(), start));
        let across = across.columns(&["occurred_at"]);
        let seconds = self.archive.select(across).await?;
        let filter = rows::in_seconds(self.filter.clone(), times(&seconds));
        let batches = self.read(filter).await?;
        self.timed(batches, Some(start))
    }

    async fn begun_in(&mut self, span: Span) -> Result<Slice, Error> {
        let filter = span.narrow(self.filter.clone());
        let Some(PayoutRows { id, paid_again }) = &self.payout else {
            let batches = self.read(filter).await?;
            return self.timed(batches, span.until);
        };
        let named = filter.clone().is("payout_id", Value::Text(id));
        let mut batches = self.read(named).await?;
        if !paid_again.is_empty() {
            let paid_again = filter.one_of_texts("source_id", paid_again);
            batches.extend(self.read(paid_again).await?);
        }
        // Stripe lists a payout's own row among those that it paid out.
        let without_its_own = |batch: &Batch| {
            let references = texts_of(batch, "reference");
            let others = (0..batch.len()).filter(|&row| references(row) != Some(id));
            batch.take(&Vec::from_iter(others))
        };
        let batches = batches.iter().map(without_its_own).collect();
        self.timed(batches, span.until)
    }

    async fn read(&self, filter: Filter) -> Result<Vec<Batch>, Error> {
        if let DetailsFrom::Table = self.details {
            let select = rows::in_order(&details::table(), filter);
            return Ok(self.archive.select(select).await?);
        }
        let select = rows::in_order(&rows::table(), filter);
        let mut batches = format_1::select_ledger(&self.archive, select).await?;
        if let DetailsFrom::Records(lookup) = &self.details {
            for batch in &mut batches {
                *batch = details::join(lookup, batch).await?;
            }
        }
        Ok(batches)
    }

    fn timed(&mut self, batches: Vec<Batch>, until: Option<Timestamp>) -> Result<Slice, Error> {
        let timed = |rows| {
            let booked_at = booking_times(&rows, &mut self.bookings)?;
            Ok(TimedRows { rows, booked_at })
        };
        let batches = batches
            .into_iter()
            .map(timed)
            .collect::<Result<_, Error>>()?;
        Ok(Slice { until, batches })
    }
}

fn booking_times(
    batch: &Batch,
    bookings: &mut HashMap<String, Bookings>,
) -> Result<Vec<Timestamp>, Error> {
    let movements = rows::columns(batch, rows::MOVEMENT)?;
    let times = rows::columns(batch, ["occurred_at", "_changed_at", "account"])?;
    let time = |row| {
        if let [_, Value::Timestamp(_), Value::Text(account)] = cells(&times, row)
            && let Some(bookings) = bookings.get_mut(account)
            && let Some((movement, ending_balance)) = rows::movement(&movements, row)
        {
            return bookings.take(&movement, ending_balance);
        }
        let [occurred_at] = cells(&times, row);
        instant(occurred_at).unwrap_or_default()
    };
    Ok((0..batch.len()).map(time).collect())
}
