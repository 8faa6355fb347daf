//! Opens the ledger, and reads an account's rows as its sums need them.

use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_ledger::{Audit, Evidence, Movement, Owner, Periods, Provider, Tally};
use paysluice_schema::Decimal;
use paysluice_store::{Address, Archive, Select};

use super::{LEDGER, balances, extent, rows};
use crate::{
    Destination, Error,
    accounts::{self, KnownAccount, Scope},
    format_1,
    provider::{layout, owns},
    select::{between, text},
};

/// A database that has a ledger, as it was at one moment.
pub(super) struct LedgerSnapshot {
    pub(super) archive: Archive,
    tables: Vec<String>,
    pub(super) accounts: Vec<KnownAccount>,
    /// The accounts that were asked for.
    pub(super) chosen: Vec<KnownAccount>,
    /// Whether one account was asked for by its id.
    pub(super) is_narrowed: bool,
}

impl LedgerSnapshot {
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
            is_live: account.details.mode.as_deref().map(|mode| mode == "live"),
            is_one_of_several: others
                .any(|it| it.provider == account.scope.provider && *it != account.scope),
            has_left: account.is_gone(),
            is_asked_for: self.is_narrowed,
        }
    }

    pub(super) async fn start_tally(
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
            tally.set_backlog(provider, backlog);
        }
        Ok((destination, tally))
    }
}

/// The scope of the account that [`LedgerSnapshot::owner`] described.
pub(super) fn scope_of(provider: Provider, owner: &Owner) -> Scope {
    let account = owner.id.clone().unwrap_or_default();
    Scope { provider, account }
}

/// Compares an account's readings with its rows: all, or those that moved the balance from `since` on.
pub(crate) async fn audit(
    destination: &Destination,
    evidence: Evidence,
    since: Option<Timestamp>,
) -> Result<Audit, Error> {
    let mut tally = Tally::new(Periods::default(), vec![evidence]);
    add_rows_since(destination, since, &mut tally, &[], |_| Ok(())).await?;
    Ok(tally.audit(destination.scope.provider)?)
}

/// A row that a tally has been given.
pub(super) struct SummedRow<'a> {
    pub(super) movement: Movement,
    pub(super) ending_balance: Option<Decimal>,
    pub(super) code: Option<&'a str>,
    /// The texts of the further columns that were asked for.
    pub(super) further: [Option<&'a str>; 2],
}

/// Adds to the tally the account's rows that may have moved the balance from `since` on, and returns
/// their number. `visit` sees each row, with up to two `further` columns.
pub(super) async fn add_rows_since(
    destination: &Destination,
    since: Option<Timestamp>,
    tally: &mut Tally,
    further: &[&str],
    mut visit: impl FnMut(SummedRow<'_>) -> Result<(), Error>,
) -> Result<u64, Error> {
    let provider = destination.scope.provider;
    let movements = |filter| {
        let columns = rows::movement_and(&[&["code"], further].concat());
        Select::new(&rows::table(), filter).columns(&columns)
    };
    let own = rows::of_provider(provider);
    let mut select = movements(between(own.clone(), "occurred_at", since, None));
    let mut begun_before = None;
    if layout(provider).rows_change_time() {
        select = select
            .ascending("occurred_at")
            .ascending("_cell")
            .ascending("_position");
        begun_before = since.map(|since| movements(rows::straddling(own, since)));
    }
    let mut count = 0;
    for select in begun_before.into_iter().chain([select]) {
        let archive = &destination.archive;
        let mut batches = format_1::recategorized(archive, archive.scan(select));
        while let Some(batch) = batches.try_next().await? {
            count += batch.len() as u64;
            for row in 0..batch.len() {
                let (movement, ending_balance) =
                    rows::movement(&batch, row).ok_or_else(rows::damaged)?;
                tally.add_in_order(&movement, ending_balance)?;
                let [code, further @ ..] = rows::after_movement::<3>(&batch, row).map(text);
                visit(SummedRow {
                    movement,
                    ending_balance,
                    code,
                    further,
                })?;
            }
        }
    }
    Ok(count)
}
