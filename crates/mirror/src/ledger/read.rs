//! The ledger as a statement, or as the source of a pipeline.

use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paysluice_flow::{Event, Events, Source, Traffic};
use paysluice_ledger::{Check, Periods, Provider, Statement, Tally};
use paysluice_schema::Schema;
use paysluice_store::{Address, Archive, Filter, Select};

use super::{readings, rows};
use crate::{
    Error,
    run::is_book_keeping,
    select::{between, has_table},
};

/// Sums the ledger and checks it against the stored balances. It reads only the database, as it
/// is at one moment.
///
/// # Errors
/// If the database fails, has no ledger, or holds a row that no sync can have written.
pub async fn statement(address: &Address, periods: Periods) -> Result<Statement, Error> {
    let archive = open(address).await?;
    let tally = empty_tally(&archive, periods).await?;
    Ok(add_rows(&archive, Filter::all(), tally).await?.finish()?)
}

/// Whether each provider and currency adds up in this range. A database with no ledger has none.
///
/// # Errors
/// As [`statement`].
pub async fn reconcile(
    address: &Address,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<Vec<Check>, Error> {
    if !has_table(&Archive::read(address).await?, rows::NAME).await? {
        return Ok(Vec::new());
    }
    let periods = Periods {
        since,
        until,
        ..Periods::default()
    };
    let books = statement(address, periods).await?.books;
    Ok(books.iter().map(|book| book.check).collect())
}

async fn empty_tally(archive: &Archive, periods: Periods) -> Result<Tally, Error> {
    let mut evidence = Vec::new();
    for provider in Provider::ALL {
        evidence.push(readings::evidence(archive, provider).await?);
    }
    Ok(Tally::new(periods, evidence))
}

pub(super) async fn add_rows(
    archive: &Archive,
    filter: Filter,
    mut tally: Tally,
) -> Result<Tally, Error> {
    let mut batches = archive.scan(Select::new(&rows::table(), filter).columns(&rows::MOVEMENT));
    while let Some(batch) = batches.try_next().await? {
        for row in 0..batch.len() {
            let movement = rows::movement(&batch, row).ok_or_else(|| {
                Error::failed(
                    "a row of the ledger has an unknown provider, category or currency, or a net \
                     that is not its gross plus its fee; run `paysluice verify --repair`",
                )
            })?;
            tally.add(&movement)?;
        }
    }
    Ok(tally)
}

async fn open(address: &Address) -> Result<Archive, Error> {
    let archive = Archive::snapshot(address).await?;
    if !has_table(&archive, rows::NAME).await? {
        return Err(Error::failed(
            "the database has no ledger; sync PayPal, or Stripe with balance_transactions among its resources",
        ));
    }
    Ok(archive)
}

/// The ledger's rows in a range, oldest first, without the book-keeping columns.
#[derive(Debug)]
pub struct LedgerSource {
    archive: Archive,
    select: Select,
    schema: Schema,
    coverage: Vec<paysluice_ledger::Coverage>,
}

impl LedgerSource {
    /// Opens the database for reading. Only the range of `periods` matters.
    ///
    /// # Errors
    /// If the database fails or has no ledger.
    pub async fn open(address: &Address, periods: Periods) -> Result<Self, Error> {
        let (archive, table) = (open(address).await?, rows::table());
        let public = table
            .schema()
            .fields()
            .iter()
            .filter(|field| !is_book_keeping(&field.name));
        let schema = table.schema().with_fields(public.cloned());
        let filter = between(Filter::all(), "occurred_at", periods.since, periods.until);
        let select = Select::new(&table, filter)
            .columns(&schema.names().collect::<Vec<_>>())
            .ascending("occurred_at")
            .ascending("provider")
            .ascending("source_id");
        let coverage = empty_tally(&archive, periods).await?.finish()?.coverage;
        Ok(Self {
            archive,
            select,
            schema,
            coverage,
        })
    }

    /// What the ledger holds of each provider, and whether that is all of the range.
    pub fn coverage(&self) -> &[paysluice_ledger::Coverage] {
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
        let batches = self.archive.scan(self.select.clone());
        batches
            .map_ok(Event::Batch)
            .map_err(|error| Error::from(error).into())
            .boxed()
    }

    fn traffic(&self) -> Traffic {
        Traffic::default()
    }
}
