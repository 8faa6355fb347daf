//! The ledger as a statement.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_ledger::{Audit, Check, Evidence, Periods, Provider, Statement, Tally};
use paysluice_schema::Value;
use paysluice_store::{Address, Archive, Filter, Select};

use super::{extent, readings, rows, upgrade};
use crate::{
    Error,
    provider::owns,
    select::{between, has_table},
};

/// Sums the ledger and checks it against the stored balances. It reads only the database, as it
/// is at one moment.
///
/// # Errors
/// If the database fails, has no ledger, or holds a row that no sync can have written.
pub async fn statement(address: &Address, periods: Periods) -> Result<Statement, Error> {
    let archive = open(address).await?;
    let mut tally = empty_tally(&archive, periods).await?;
    // Only PayPal's rows have a cell. This way a row of no known provider is seen too.
    let without_cell = Filter::all().is("_cell", Value::Null);
    add_rows(&archive, movements(without_cell), &mut tally).await?;
    let with_cell = Filter::all().not_null("_cell");
    add_rows(&archive, in_order(movements(with_cell)), &mut tally).await?;
    Ok(tally.finish()?)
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

/// Compares a provider's readings with its rows: all, or those that moved the balance from `since` on.
pub(super) async fn audit(
    archive: &Archive,
    evidence: Evidence,
    since: Option<Timestamp>,
) -> Result<Audit, Error> {
    let provider = evidence.provider;
    let mut tally = Tally::new(Periods::default(), vec![evidence]);
    let begun_since = movements(between(rows::of(provider), "occurred_at", since, None));
    let selects = match (provider, since) {
        (Provider::Stripe, _) => vec![begun_since],
        (Provider::PayPal, None) => vec![in_order(begun_since)],
        (Provider::PayPal, Some(since)) => {
            let begun_before = movements(rows::straddling(rows::of(provider), since));
            vec![begun_before, in_order(begun_since)]
        }
    };
    for select in selects {
        add_rows(archive, select, &mut tally).await?;
    }
    Ok(tally.audit(provider)?)
}

pub(super) async fn empty_tally(archive: &Archive, periods: Periods) -> Result<Tally, Error> {
    let (state, tables) = (archive.state().await?, archive.tables().await?);
    let (mut evidence, mut backlogs) = (Vec::new(), Vec::new());
    for provider in Provider::ALL {
        let own = readings::evidence(archive, provider).await?;
        if tables.iter().any(|table| owns(provider, table)) {
            backlogs.push((provider, extent::backlog(&own, &state)?));
        }
        evidence.push(own);
    }
    let mut tally = Tally::new(periods, evidence);
    for (provider, backlog) in backlogs {
        tally.expect(provider, backlog);
    }
    Ok(tally)
}

/// The columns that [`add_rows`] needs.
pub(super) fn movements(filter: Filter) -> Select {
    let columns = [&rows::MOVEMENT[..], &["code"]].concat();
    Select::new(&rows::table(), filter).columns(&columns)
}

/// The order in which a tally needs PayPal's rows.
pub(super) fn in_order(select: Select) -> Select {
    let order = ["occurred_at", "_cell", "_position"];
    order.into_iter().fold(select, Select::ascending)
}

pub(super) async fn add_rows(
    archive: &Archive,
    movements: Select,
    tally: &mut Tally,
) -> Result<(), Error> {
    let mut batches = upgrade::scan(archive, movements);
    while let Some(batch) = batches.try_next().await? {
        for row in 0..batch.len() {
            let (movement, ending_balance) = rows::movement(&batch, row).ok_or_else(damaged)?;
            tally.add_in_order(&movement, ending_balance)?;
        }
    }
    Ok(())
}

fn damaged() -> Error {
    Error::failed(
        "a row of the ledger has an unknown provider, category or currency, or a net that is not \
         its gross plus its fee; run `paysluice verify --repair`",
    )
}

pub(super) async fn open(address: &Address) -> Result<Archive, Error> {
    let archive = Archive::snapshot(address).await?;
    if !has_table(&archive, rows::NAME).await? {
        return Err(Error::failed(
            "the database has no ledger; sync PayPal, or Stripe with balance_transactions among its resources",
        ));
    }
    Ok(archive)
}
