//! The ledger as the source of a pipeline.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, future, stream};
use jiff::Timestamp;
use paysluice_flow::{Event, Events, Source, Traffic};
use paysluice_ledger::{Bookings, Coverage, Periods, Statement};
use paysluice_privacy::Scrubber;
use paysluice_schema::{Batch, Schema, Value};
use paysluice_store::{Address, Archive, Filter, Select};

use super::{
    LEDGER, differing_stretches,
    read::{self, Ledger},
    rows,
};
use crate::{
    Destination, Error,
    destination::is_book_keeping,
    format_1,
    privacy::{PrivacyOptions, ledger_scrubber, scrub_descriptions},
    select::{between, cells, instant},
};

/// The rows that a [`statement`](super::statement) of a range sums, without the book-keeping
/// columns. They come by `occurred_at`, and within a second in PayPal's order.
#[derive(Debug)]
pub struct LedgerSource {
    archive: Archive,
    filter: Filter,
    periods: Periods,
    schema: Schema,
    coverage: Vec<Coverage>,
    /// By account.
    bookings: HashMap<String, Bookings>,
    scrubber: Scrubber,
}

impl LedgerSource {
    /// Opens the database for reading. Only the range of `periods` matters.
    ///
    /// # Errors
    /// If the database fails or has no ledger.
    pub async fn open(address: &Address, periods: Periods) -> Result<Self, Error> {
        Self::open_of(address, None, periods).await
    }

    /// As [`Self::open`], but only for the account with this id, if one is given.
    ///
    /// # Errors
    /// Also if the database does not hold that account.
    pub async fn open_of(
        address: &Address,
        account: Option<&str>,
        periods: Periods,
    ) -> Result<Self, Error> {
        let ledger = Ledger::open(address, account).await?;
        let (mut statement, mut bookings) = (Statement::empty(periods.clone()), HashMap::new());
        for account in &ledger.chosen {
            let (destination, mut tally) = ledger.empty_tally(account, periods.clone()).await?;
            if has_rows_across_ends(&destination, &periods).await? {
                read::add_rows_since(&destination, None, &mut tally).await?;
            }
            let mut own = tally.finish()?;
            bookings.insert(
                account.scope.account.clone(),
                std::mem::take(&mut own.bookings),
            );
            for times in unexplained_times(&destination).await? {
                own.coverage
                    .iter_mut()
                    .for_each(|it| it.lacks_rows_in(&times, &periods));
            }
            statement.append(own, &ledger.owner(account));
        }
        for own in statement.coverage.iter().filter(|it| it.is_cut_short()) {
            tracing::warn!(
                "{}{} left its platform before all of its rows were synced, so some are missing",
                own.provider,
                own.owner
            );
        }
        let (mut archive, mut filter, table) = (ledger.archive, Filter::all(), rows::table());
        if let (Some(id), [only]) = (account, &ledger.chosen[..]) {
            (archive, filter) = (archive.scoped(id), rows::of_provider(only.scope.provider));
        }
        let fields = table.schema().fields().iter();
        let public = fields.filter(|field| !is_book_keeping(&field.name));
        Ok(Self {
            archive,
            filter,
            periods,
            schema: table.schema().with_fields(public.cloned()),
            coverage: statement.coverage,
            bookings,
            scrubber: Scrubber::default(),
        })
    }

    /// Has it hash or drop the descriptions, as far as the database has not.
    ///
    /// # Errors
    /// If the database fails, or the hash key is missing or is not the database's.
    pub async fn scrubbed(self, options: &PrivacyOptions) -> Result<Self, Error> {
        let scrubber = ledger_scrubber(&self.archive, options).await?;
        Ok(Self { scrubber, ..self })
    }

    /// What the ledger holds of each account, and whether that is all of the range.
    pub fn coverage(&self) -> &[Coverage] {
        &self.coverage
    }
}

/// Only the balances tell whether a row that began on one side of an end belongs to the range.
async fn has_rows_across_ends(destination: &Destination, periods: &Periods) -> Result<bool, Error> {
    for end in periods.since.into_iter().chain(periods.until) {
        let across = rows::straddling(rows::of_provider(destination.scope.provider), end);
        if destination.archive.count_in(&rows::table(), across).await? > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The times in which the balance has moved and the ledger has no row at all, as after an empty answer.
async fn unexplained_times(
    destination: &Destination,
) -> Result<Vec<std::ops::Range<Timestamp>>, Error> {
    let mut unexplained = Vec::new();
    for times in differing_stretches(destination).await?.ranges() {
        let own = rows::of_provider(destination.scope.provider).within("occurred_at", times);
        if destination.archive.count_in(&rows::table(), own).await? == 0 {
            unexplained.push(times.clone());
        }
    }
    Ok(unexplained)
}

impl Source for LedgerSource {
    fn name(&self) -> String {
        LEDGER.to_owned()
    }

    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn read(&self) -> Events {
        let (since, until) = (self.periods.since, self.periods.until);
        let begun_before = since.map(|since| rows::straddling(self.filter.clone(), since));
        let begun_within = between(self.filter.clone(), "occurred_at", since, until);
        let archive = self.archive.clone();
        let scan = move |filter| {
            let select = Select::new(&rows::table(), filter)
                .ascending("occurred_at")
                .ascending("provider")
                .ascending("account")
                .ascending("_cell")
                .ascending("_position")
                .ascending("source_id");
            format_1::scan_ledger(&archive, select)
        };
        let (schema, mut bookings) = (self.schema.clone(), self.bookings.clone());
        let scrubber = self.scrubber.clone();
        let mut keep = move |batch: Batch| -> Result<_, Error> {
            let times = booking_times(&batch, &mut bookings)?;
            let is_in_range = |&row: &usize| {
                since.is_none_or(|since| since <= times[row])
                    && until.is_none_or(|until| times[row] < until)
            };
            let kept: Vec<_> = (0..batch.len()).filter(is_in_range).collect();
            let public = scrub_descriptions(&rows::columns(&batch, schema.names())?, &scrubber)?;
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
