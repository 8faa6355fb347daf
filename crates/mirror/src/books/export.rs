//! The ledger as the source of a pipeline.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, future, stream, stream::BoxStream};
use jiff::{Timestamp, tz::TimeZone};
use paysluice_flow::{Event, Events, Source, Traffic};
use paysluice_ledger::{
    AccountCoverage, BalanceType, BankLine, BookedRow, Check, Particulars, Periods, Statement,
};
use paysluice_privacy::Scrubber;
use paysluice_schema::{Batch, Column, Currency, Field, Schema, Type, Value};
use paysluice_store::{Address, TableDef};

use super::{
    LEDGER,
    details::{self, Lookup},
    differing_stretches,
    read::{self, LedgerSnapshot, scope_of},
    row_reader::{DetailsFrom, RowReader, Slice, TimedRows},
    rows,
};
use crate::{
    Destination, Error,
    accounts::{self, Scope},
    destination::is_book_keeping,
    privacy::{PrivacyOptions, ledger_scrubber, scrub_descriptions},
    select::owned_text,
};

const BOOKED_ON: &str = "booked_on";

/// The rows that a [`statement`](super::statement) of a range sums, without the book-keeping
/// columns. They come by `occurred_at`, and within a second in PayPal's order.
#[derive(Clone, Debug)]
pub struct LedgerSource {
    reader: RowReader,
    scopes: Vec<Scope>,
    schema: Schema,
    coverage: Vec<AccountCoverage>,
    scrubber: Scrubber,
    /// The time zone of the column `booked_on`.
    zone: TimeZone,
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
        let ledger = LedgerSnapshot::open(address, account).await?;
        let (mut statement, mut bookings) = (Statement::empty(periods.clone()), HashMap::new());
        for account in &ledger.chosen {
            let (destination, mut tally) = ledger.start_tally(account, periods.clone()).await?;
            if has_rows_across_ends(&destination, &periods).await? {
                read::add_rows_since(&destination, None, &mut tally, &[], |_| Ok(())).await?;
            }
            let mut own = tally.finish()?;
            let own_bookings = std::mem::take(&mut own.bookings);
            bookings.insert(account.scope.account.clone(), own_bookings);
            for times in unexplained_times(&destination).await? {
                for coverage in &mut own.coverage {
                    coverage.add_unexplained(&times, &periods);
                }
            }
            statement.append(own, &ledger.owner(account));
        }
        for own in statement.coverage.iter().filter(|it| it.is_cut_short()) {
            tracing::warn!(
                "{} left its platform before all of its rows were synced, so some are missing",
                own.owner.name(own.provider)
            );
        }
        let reader = RowReader::new(&ledger, periods.range(), bookings);
        Ok(Self::new(&ledger, reader, statement.coverage))
    }

    pub(super) fn new(
        ledger: &LedgerSnapshot,
        reader: RowReader,
        coverage: Vec<AccountCoverage>,
    ) -> Self {
        Self {
            reader,
            scopes: accounts::scopes(&ledger.chosen),
            schema: public_schema(&rows::table(), None),
            coverage,
            scrubber: Scrubber::default(),
            zone: TimeZone::UTC,
        }
    }

    /// Keeps only the rows in this currency, if one is given.
    #[must_use]
    pub fn in_currency(mut self, currency: Option<Currency>) -> Self {
        if let Some(currency) = currency {
            self.reader = self.reader.with("currency", Value::Text(currency.as_str()));
        }
        self
    }

    /// Adds the columns of `ledger_details`, and `booked_on`: the row's date in `zone`.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn with_details(mut self, zone: TimeZone) -> Result<Self, Error> {
        let archive = &self.reader.archive;
        if archive.needs_upgrade().await? {
            tracing::warn!(
                "the database has format 1, so most details are empty; the next sync upgrades it"
            );
        }
        self.reader.details = match details::are_current(archive, &self.scopes).await? {
            true => DetailsFrom::Table,
            false => DetailsFrom::Records(Lookup::new(archive).await?),
        };
        let booked_on = Field::required(BOOKED_ON, Type::Date);
        let schema = public_schema(&details::table(), Some(booked_on));
        Ok(Self {
            schema,
            zone,
            ..self
        })
    }

    /// Hashes or drops the descriptions, names and order ids, as far as the database has not.
    ///
    /// # Errors
    /// If the database fails, or the hash key is missing or is not the database's.
    pub async fn scrubbed(self, options: &PrivacyOptions) -> Result<Self, Error> {
        let scrubber = ledger_scrubber(&self.reader.archive, options).await?;
        Ok(Self { scrubber, ..self })
    }

    /// What the ledger holds of each account, and whether that is all of the range.
    pub fn coverage(&self) -> &[AccountCoverage] {
        &self.coverage
    }

    /// One book's rows as the lines of a bank statement, some at a time.
    pub fn bank_lines(&self, of: &Check) -> BoxStream<'static, Result<Vec<BankLine>, Error>> {
        let scope = scope_of(of.book.provider, &of.owner);
        let balance = match of.book.balance {
            BalanceType::Payments => Value::Null,
            side => Value::Text(side.name()),
        };
        let source = self.clone().in_currency(Some(of.book.currency));
        let reader = source
            .reader
            .clone()
            .of_account(&scope)
            .with("_balance", balance);
        let lines = move |slice: Slice| {
            let mut booked = Vec::new();
            for timed in &slice.batches {
                booked.extend(source.booked_rows(timed)?);
            }
            Ok(BankLine::of_rows(booked, &source.reader.range))
        };
        reader
            .slices()
            .map(move |slice| slice.and_then(&lines))
            .boxed()
    }

    fn booked_rows(&self, timed: &TimedRows) -> Result<Vec<BookedRow>, Error> {
        let texts = [
            "code",
            "source_id",
            "reference",
            "description",
            "counterparty",
            "invoice_number",
            "order_id",
        ];
        let columns = rows::columns(&self.scrub(&timed.rows)?, rows::movement_and(&texts))?;
        let booked = |(row, &booked_at)| {
            let (movement, _) = rows::movement(&columns, row).ok_or_else(rows::damaged)?;
            let [
                code,
                source_id,
                reference,
                description,
                counterparty,
                invoice_number,
                order_id,
            ] = rows::after_movement(&columns, row).map(owned_text);
            let particulars = Particulars {
                source_id,
                reference,
                description,
                counterparty,
                invoice_number,
                order_id,
            };
            Ok(BookedRow {
                movement,
                booked_at,
                code,
                particulars,
            })
        };
        timed.booked_at.iter().enumerate().map(booked).collect()
    }

    fn scrub(&self, rows: &Batch) -> Result<Batch, Error> {
        details::scrub(&scrub_descriptions(rows, &self.scrubber)?, &self.scrubber)
    }

    /// Those of the rows that belong to the range, as this source gives them.
    fn public_rows(&self, timed: &TimedRows) -> Result<Option<Event>, Error> {
        let stored = self.scrub(&rows::columns(&timed.rows, self.schema.names())?)?;
        let mut columns = stored.columns().to_vec();
        if self.schema.position(BOOKED_ON).is_some() {
            let dates = timed
                .booked_at
                .iter()
                .map(|&it| Some(self.zone.to_datetime(it).date()));
            columns.push(Column::Date(dates.collect()).into());
        }
        let batch = Batch::new(self.schema.clone(), columns)?;
        let kept = timed.positions_in(&self.reader.range);
        Ok(match kept.len() {
            0 => None,
            all if all == batch.len() => Some(Event::Batch(batch)),
            _ => Some(Event::Batch(batch.take(&kept))),
        })
    }
}

fn public_schema(table: &TableDef, last: Option<Field>) -> Schema {
    let fields = table.schema().fields().iter();
    let public = fields.filter(|field| !is_book_keeping(&field.name));
    table.schema().with_fields(public.cloned().chain(last))
}

/// Whether a row began before an end of the range and changed after it. Only the balances tell on
/// which side such a row belongs, and those need all rows to be summed.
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
        let (source, slices) = (self.clone(), self.reader.clone().slices());
        slices
            .map_ok(|slice| stream::iter(slice.batches).map(Ok::<_, Error>))
            .try_flatten()
            .try_filter_map(move |timed| future::ready(source.public_rows(&timed)))
            .err_into()
            .boxed()
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}
