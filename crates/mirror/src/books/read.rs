//! The ledger as a statement, account by account.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_ledger::{Audit, Check, Evidence, Owner, Periods, Statement, Tally};
use paysluice_store::{Address, Archive, Filter, Select};

use super::{LEDGER, balances, extent, rows};
use crate::{
    Destination, Error, VerifyOptions,
    accounts::{self, KnownAccount},
    format_1,
    provider::{layout, owns},
    select::between,
};

/// Sums the ledger and checks it against the stored balances. It reads only the database, as it
/// is at one moment.
///
/// # Errors
/// If the database fails, has no ledger, or holds a row that no sync can have written.
pub async fn statement(address: &Address, periods: Periods) -> Result<Statement, Error> {
    statement_of(address, None, periods).await
}

/// As [`statement`], but only of the account with this id, if one is given.
///
/// # Errors
/// Also if the database does not hold that account.
pub async fn statement_of(
    address: &Address,
    account: Option<&str>,
    periods: Periods,
) -> Result<Statement, Error> {
    sum(&Ledger::open(address, account).await?, periods).await
}

/// Whether each account and currency adds up in this range. A database with no ledger has none.
///
/// # Errors
/// As [`statement`].
pub async fn reconcile(
    address: &Address,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<Vec<Check>, Error> {
    let options = VerifyOptions {
        since,
        until,
        ..VerifyOptions::default()
    };
    reconcile_but(address, &options, &[]).await
}

pub(crate) async fn reconcile_but(
    address: &Address,
    options: &VerifyOptions,
    left_out: &[KnownAccount],
) -> Result<Vec<Check>, Error> {
    if !Archive::read(address).await?.has_table(LEDGER).await? {
        return Ok(Vec::new());
    }
    let mut ledger = Ledger::open(address, options.account.as_deref()).await?;
    ledger
        .chosen
        .retain(|own| left_out.iter().all(|it| it.scope != own.scope));
    let periods = Periods {
        since: options.since,
        until: options.until,
        ..Periods::default()
    };
    let books = sum(&ledger, periods).await?.books;
    Ok(books.into_iter().map(|book| book.check).collect())
}

async fn sum(ledger: &Ledger, periods: Periods) -> Result<Statement, Error> {
    let (mut statement, mut summed) = (Statement::empty(periods.clone()), 0);
    for account in &ledger.chosen {
        let (destination, mut tally) = ledger.empty_tally(account, periods.clone()).await?;
        summed += add_rows_since(&destination, None, &mut tally).await?;
        statement.append(tally.finish()?, &ledger.owner(account));
    }
    // A row of no known account would be in no sum.
    let is_whole = ledger.chosen.len() == ledger.accounts.len();
    if is_whole && summed != ledger.archive.count(LEDGER, Filter::all()).await? {
        return Err(damaged());
    }
    Ok(statement)
}

/// One moment of a database that has a ledger.
pub(super) struct Ledger {
    pub(super) archive: Archive,
    tables: Vec<String>,
    accounts: Vec<KnownAccount>,
    pub(super) chosen: Vec<KnownAccount>,
    is_narrowed: bool,
}

impl Ledger {
    pub(super) async fn open(address: &Address, account: Option<&str>) -> Result<Self, Error> {
        let archive = Archive::snapshot(address).await?;
        let tables = archive.tables().await?;
        if !tables.iter().any(|table| table == LEDGER) {
            return Err(Error::failed(
                "the database has no ledger; sync PayPal, or Stripe with balance_transactions among its resources",
            ));
        }
        let accounts = accounts::load(&archive).await?;
        Ok(Self {
            chosen: accounts::narrow(accounts.clone(), account)?,
            is_narrowed: account.is_some(),
            archive,
            tables,
            accounts,
        })
    }

    pub(super) fn owner(&self, account: &KnownAccount) -> Owner {
        let mut others = self.accounts.iter().map(|it| &it.scope);
        Owner {
            id: account.scope.id().map(str::to_owned),
            is_one_of_several: others
                .any(|it| it.provider == account.scope.provider && *it != account.scope),
            has_left: account.is_gone(),
            is_asked_for: self.is_narrowed,
        }
    }

    pub(super) async fn empty_tally(
        &self,
        account: &KnownAccount,
        periods: Periods,
    ) -> Result<(Destination, Tally), Error> {
        let destination = Destination::new(&self.archive, &account.scope);
        let (provider, positions) = (account.scope.provider, destination.positions().await?);
        let evidence = balances::evidence(&destination, &positions).await?;
        let backlog = extent::backlog(&evidence, &positions)?;
        let mut tally = Tally::new(periods, vec![evidence]);
        if self.tables.iter().any(|table| owns(provider, table)) {
            tally.expect(provider, backlog);
        }
        Ok((destination, tally))
    }
}

/// Compares an account's readings with its rows: all, or those that moved the balance from `since` on.
pub(crate) async fn audit(
    destination: &Destination,
    evidence: Evidence,
    since: Option<Timestamp>,
) -> Result<Audit, Error> {
    let mut tally = Tally::new(Periods::default(), vec![evidence]);
    add_rows_since(destination, since, &mut tally).await?;
    Ok(tally.audit(destination.scope.provider)?)
}

/// Adds the account's rows that may have moved the balance from `since` on, and counts them.
pub(super) async fn add_rows_since(
    destination: &Destination,
    since: Option<Timestamp>,
    tally: &mut Tally,
) -> Result<u64, Error> {
    let provider = destination.scope.provider;
    let movements = |filter| {
        let columns = [&rows::MOVEMENT[..], &["code"]].concat();
        Select::new(&rows::table(), filter).columns(&columns)
    };
    let mut selects = vec![movements(between(
        rows::of_provider(provider),
        "occurred_at",
        since,
        None,
    ))];
    if layout(provider).rows_change_time() {
        let in_order = |select| {
            ["occurred_at", "_cell", "_position"]
                .into_iter()
                .fold(select, Select::ascending)
        };
        let begun_before =
            since.map(|since| movements(rows::straddling(rows::of_provider(provider), since)));
        selects = begun_before
            .into_iter()
            .chain(selects.into_iter().map(in_order))
            .collect();
    }
    let mut count = 0;
    for select in selects {
        let mut batches = format_1::scan_ledger(&destination.archive, select);
        while let Some(batch) = batches.try_next().await? {
            count += batch.len() as u64;
            for row in 0..batch.len() {
                let (movement, ending_balance) = rows::movement(&batch, row).ok_or_else(damaged)?;
                tally.add_in_order(&movement, ending_balance)?;
            }
        }
    }
    Ok(count)
}

fn damaged() -> Error {
    Error::failed("a row of the ledger has an unknown provider, account, category or currency, or a net that is \
         not its gross plus its fee")
        .because(crate::Problem::RowsDiffer)
}
