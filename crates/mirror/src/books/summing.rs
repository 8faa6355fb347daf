//! The ledger as a statement, account by account.

use std::{collections::HashMap, fmt};

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_ledger::{Bookings, Check, Payout, Periods, Statement};
use paysluice_schema::{Currency, Value};
use paysluice_store::{Address, Archive, Filter};

use super::{
    LEDGER, LedgerSource, booking,
    closes::{self, Close, ClosedMonthCheck},
    details::Lookup,
    payouts::PayoutCheck,
    read::{self, LedgerSnapshot, scope_of},
    row_reader::RowReader,
    rows,
};
use crate::{Destination, Error, VerifyOptions, accounts::KnownAccount};

/// Which part of the books is wanted.
#[derive(Clone, Debug, Default)]
pub struct Inquiry {
    /// The id of the only account to take.
    pub account: Option<String>,
    /// The only currency to take.
    pub currency: Option<Currency>,
    /// The times, and how they are cut up.
    pub periods: Periods,
    /// Whether the statement has all of the range's payouts, or only those that differ.
    pub lists_payouts: bool,
}

/// The sums of a database's ledger as it was at one moment. An SQLite file takes no commit until this
/// is dropped, along with every [`LedgerSource`] that it gave.
pub struct Books {
    pub(super) ledger: LedgerSnapshot,
    pub(super) statement: Statement,
    currency: Option<Currency>,
    /// The booking times of the rows whose period was in doubt, by account.
    bookings: HashMap<String, Bookings>,
}

impl Books {
    /// Sums the ledger, and checks it against the stored balances, the payouts and the closed months.
    ///
    /// # Errors
    /// If the database fails, has no ledger, lacks the account or the currency, or holds a row that
    /// no sync can have written.
    pub async fn open(address: &Address, inquiry: Inquiry) -> Result<Self, Error> {
        let ledger = LedgerSnapshot::open(address, inquiry.account.as_deref()).await?;
        let mut books = Self::sum(ledger, inquiry.periods, inquiry.lists_payouts).await?;
        if let Some(currency) = inquiry.currency {
            books.narrow_to(currency)?;
        }
        Ok(books)
    }

    pub(super) async fn sum(
        ledger: LedgerSnapshot,
        periods: Periods,
        lists_payouts: bool,
    ) -> Result<Self, Error> {
        let closes = closes::load(&ledger.archive).await?;
        let lookup = Lookup::new(&ledger.archive).await?;
        let (mut statement, mut bookings) = (Statement::empty(periods.clone()), HashMap::new());
        let mut summed = 0;
        for account in &ledger.chosen {
            let payouts = PayoutCheck::new(account.scope.provider, &periods, lists_payouts);
            let (mut own, rows) =
                sum_account(&ledger, account, &periods, payouts, &closes, &lookup).await?;
            summed += rows;
            let own_bookings = std::mem::take(&mut own.bookings);
            bookings.insert(account.scope.account.clone(), own_bookings);
            statement.append(own, &ledger.owner(account));
        }
        // A row of no known account would be in no sum.
        let is_whole = ledger.chosen.len() == ledger.accounts.len();
        if is_whole && summed != ledger.archive.count(LEDGER, Filter::all()).await? {
            return Err(rows::damaged());
        }
        Ok(Self {
            ledger,
            statement,
            currency: None,
            bookings,
        })
    }

    fn narrow_to(&mut self, currency: Currency) -> Result<(), Error> {
        let Statement { books, payouts, .. } = &mut self.statement;
        let mut held = Vec::from_iter(books.iter().map(|it| it.check.book.currency.to_string()));
        books.retain(|book| book.check.book.currency == currency);
        payouts.retain(|payout| payout.book.currency == currency);
        self.currency = Some(currency);
        held.sort();
        held.dedup();
        if books.is_empty() && !held.is_empty() {
            let message = format!(
                "the ledger has no balance in {currency}, only in {}; choose a currency that it has",
                held.join(", ")
            );
            return Err(Error::new(ErrorKind::InvalidJob, message));
        }
        Ok(())
    }

    /// The sums.
    pub fn statement(&self) -> &Statement {
        &self.statement
    }

    /// Gives the sums and releases the database.
    pub fn into_statement(self) -> Statement {
        self.statement
    }

    /// The rows behind the sums.
    pub fn rows(&self) -> LedgerSource {
        let source =
            LedgerSource::new(&self.ledger, self.reader(), self.statement.coverage.clone());
        source.in_currency(self.currency)
    }

    /// The rows of the range that one of the statement's payouts paid out.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn rows_of(&self, payout: &Payout) -> Result<LedgerSource, Error> {
        let id = payout.id.as_deref().unwrap_or_default();
        let scope = scope_of(payout.book.provider, &payout.owner);
        let destination = Destination::new(&self.ledger.archive, &scope);
        let named = Filter::all().is("payout_id", Value::Text(id));
        let paid_again = booking::links(&destination, &booking::earlier_payouts(), named).await?;
        let paid_again = Vec::from_iter(paid_again.into_iter().map(|(source_id, _)| source_id));
        let reader = self.reader().of_account(&scope).of_payout(id, paid_again);
        Ok(LedgerSource::new(&self.ledger, reader, Vec::new()))
    }

    pub(super) fn reader(&self) -> RowReader {
        let range = self.statement.periods.range();
        RowReader::new(&self.ledger, range, self.bookings.clone())
    }
}

impl fmt::Debug for Books {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Books({:?})", self.ledger.archive)
    }
}

/// One account's statement, and the number of all its rows.
async fn sum_account(
    ledger: &LedgerSnapshot,
    account: &KnownAccount,
    periods: &Periods,
    mut payouts: PayoutCheck,
    closes: &[Close],
    lookup: &Lookup,
) -> Result<(Statement, u64), Error> {
    let (destination, mut tally) = ledger.start_tally(account, periods.clone()).await?;
    let mut months = ClosedMonthCheck::start(closes, &account.scope, periods, &mut tally);
    // Each further column slows the pass by a tenth, so the ids are read only if a month is closed.
    let further: &[_] = match months.is_empty() {
        true => &["payout_id"],
        false => &["payout_id", "source_id"],
    };
    let rows = read::add_rows_since(&destination, None, &mut tally, further, |row| {
        let [payout_id, source_id] = row.further;
        months.add(&row, source_id);
        payouts.add(&row.movement, payout_id)
    })
    .await?;
    let mut statement = tally.finish()?;
    let lookup = lookup.scoped(&account.scope.account);
    payouts
        .finish(&destination, &lookup, &mut statement)
        .await?;
    statement.closed_months = months.finish(ledger, &destination, &statement).await?;
    Ok((statement, rows))
}

/// Sums the ledger and checks it against the stored balances. It reads only the database, as it
/// is at one moment.
///
/// # Errors
/// If the database fails, has no ledger, or holds a row that no sync can have written.
pub async fn statement(address: &Address, periods: Periods) -> Result<Statement, Error> {
    let ledger = LedgerSnapshot::open(address, None).await?;
    Ok(Books::sum(ledger, periods, false).await?.statement)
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

/// As [`reconcile`], for the options' range and account, without the accounts that are `left_out`.
pub(crate) async fn reconcile_but(
    address: &Address,
    options: &VerifyOptions,
    left_out: &[KnownAccount],
) -> Result<Vec<Check>, Error> {
    if !Archive::read(address).await?.has_table(LEDGER).await? {
        return Ok(Vec::new());
    }
    let mut ledger = LedgerSnapshot::open(address, options.account.as_deref()).await?;
    ledger
        .chosen
        .retain(|own| left_out.iter().all(|it| it.scope != own.scope));
    let periods = Periods {
        since: options.since,
        until: options.until,
        ..Periods::default()
    };
    let books = Books::sum(ledger, periods, false).await?.statement.books;
    Ok(books.into_iter().map(|book| book.check).collect())
}
