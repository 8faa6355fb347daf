//! The ledger as the source of a pipeline.

use futures_util::{StreamExt, TryStreamExt, future, stream};
use jiff::Timestamp;
use paysluice_flow::{Event, Events, Source, Traffic};
use paysluice_ledger::{Bookings, Coverage, Periods, Provider};
use paysluice_schema::{Batch, Schema};
use paysluice_store::{Address, Archive, Filter, Select};

use super::{read, rows, upgrade};
use crate::{
    Error,
    run::is_book_keeping,
    select::{between, cells, instant},
};

/// The rows that a [`statement`](super::statement) of a range sums, without the book-keeping
/// columns. They come by `occurred_at`, and within a second in PayPal's order.
#[derive(Debug)]
pub struct LedgerSource {
    archive: Archive,
    periods: Periods,
    schema: Schema,
    coverage: Vec<Coverage>,
    bookings: Bookings,
}

impl LedgerSource {
    /// Opens the database for reading. Only the range of `periods` matters.
    ///
    /// # Errors
    /// If the database fails or has no ledger.
    pub async fn open(address: &Address, periods: Periods) -> Result<Self, Error> {
        let (archive, table) = (read::open(address).await?, rows::table());
        let fields = table.schema().fields().iter();
        let public = fields.filter(|field| !is_book_keeping(&field.name));

        let mut tally = read::empty_tally(&archive, periods.clone()).await?;
        let mut straddling = 0;
        for end in periods.since.into_iter().chain(periods.until) {
            let rows = rows::straddling(Filter::all(), end);
            straddling += archive.count(rows::NAME, rows).await?;
        }
        // Only the balances tell whether such a row is in the range.
        if straddling > 0 {
            let paypals = read::in_order(read::movements(rows::of(Provider::PayPal)));
            read::add_rows(&archive, paypals, &mut tally).await?;
        }
        let statement = tally.finish()?;
        Ok(Self {
            archive,
            periods,
            schema: table.schema().with_fields(public.cloned()),
            coverage: statement.coverage,
            bookings: statement.bookings,
        })
    }

    /// What the ledger holds of each provider, and whether that is all of the range.
    pub fn coverage(&self) -> &[Coverage] {
        &self.coverage
    }
}

impl Source for LedgerSource {
    fn name(&self) -> String {
        rows::NAME.to_owned()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Events {
        let (since, until) = (self.periods.since, self.periods.until);
        let begun_before = since.map(|since| rows::straddling(Filter::all(), since));
        let begun_within = between(Filter::all(), "occurred_at", since, until);
        let archive = self.archive.clone();
        let scan = move |filter| {
            let select = Select::new(&rows::table(), filter)
                .ascending("occurred_at")
                .ascending("provider")
                .ascending("_cell")
                .ascending("_position")
                .ascending("source_id");
            upgrade::scan(&archive, select)
        };
        let (schema, mut bookings) = (self.schema.clone(), self.bookings.clone());
        let mut keep = move |batch: Batch| -> Result<_, Error> {
            let times = booking_times(&batch, &mut bookings)?;
            let is_in_range = |&row: &usize| {
                since.is_none_or(|since| since <= times[row])
                    && until.is_none_or(|until| times[row] < until)
            };
            let kept: Vec<_> = (0..batch.len()).filter(is_in_range).collect();
            let public = rows::columns(&batch, schema.names())?;
            Ok(match kept.len() {
                0 => None,
                all if all == batch.len() => Some(Event::Batch(public)),
                _ => Some(Event::Batch(public.take(&kept))),
            })
        };
        stream::iter(begun_before.into_iter().chain([begun_within]))
            .flat_map(scan)
            .try_filter_map(move |batch| future::ready(keep(batch)))
            .err_into()
            .boxed()
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}

fn booking_times(batch: &Batch, bookings: &mut Bookings) -> Result<Vec<Timestamp>, Error> {
    let movements = rows::columns(batch, rows::MOVEMENT)?;
    let times = rows::columns(batch, ["occurred_at", "_changed_at"])?;
    let time = |row| {
        let [occurred_at, changed_at] = cells(&times, row).map(instant);
        let changed = changed_at.and_then(|_| rows::movement(&movements, row));
        match changed {
            Some((movement, ending_balance)) => bookings.take(&movement, ending_balance),
            None => occurred_at.unwrap_or_default(),
        }
    };
    Ok((0..batch.len()).map(time).collect())
}
