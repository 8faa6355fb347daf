//! Stores a month as closed.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{BufReader, BufWriter, Seek},
};

use futures_util::TryStreamExt;
use jiff::{Timestamp, fmt::temporal::DateTimeParser, tz::TimeZone};
use paysluice_flow::ErrorKind;
use paysluice_ledger::{By, ClosedRow, Periods};
use paysluice_schema::{Batch, Column, Type};
use paysluice_store::{Address, Archive, Change};
use serde::{Deserialize, Serialize};

use super::{Close, ClosedAccount, Figures, load, rows_table, tables};
use crate::{
    Error,
    accounts::Scope,
    books::{Books, read::LedgerSnapshot},
    format_1,
};

/// The right to close months in a database. Syncs may go on meanwhile.
pub struct Closer {
    address: Address,
    lock: Archive,
    closes: Vec<Close>,
}

impl Closer {
    /// Upgrades a database of format 1, and takes the lock.
    ///
    /// # Errors
    /// If no sync has written at `address`, or another run is closing a month there.
    pub async fn open(address: &Address) -> Result<Self, Error> {
        Archive::read(address).await?;
        format_1::upgrade(address).await?;
        let lock = Archive::write(address, "closing").await?;
        Ok(Self {
            address: address.clone(),
            closes: load(&lock).await?,
            lock,
        })
    }

    /// The zone in which this month, such as `2026-03`, was closed. With no month, that of the last close.
    pub fn zone_of(&self, month: Option<&str>) -> Option<TimeZone> {
        let is_wanted = |it: &&Close| month.is_none_or(|month| it.month == month);
        let close = self.closes.iter().rfind(is_wanted)?;
        DateTimeParser::new().parse_time_zone(&close.zone).ok()
    }

    /// Sums the calendar month that is the range of `month`, for all accounts or one. The statement's
    /// closed months are that month's last closes.
    ///
    /// # Errors
    /// As [`Books::open`], and if that month was closed with other bounds.
    pub async fn read(&self, account: Option<&str>, month: Periods) -> Result<Books, Error> {
        let periods = Periods {
            by: By::Month,
            ..month
        };
        let (times, month) = (periods.range(), periods.label(periods.range().start));
        let has_other_times = |it: &&Close| it.month == month && it.times != times;
        if let Some(close) = self.closes.iter().find(has_other_times) {
            let message = format!(
                "{month} was closed in {}, and a close keeps its time zone; give that --timezone, or none",
                close.zone
            );
            return Err(Error::new(ErrorKind::InvalidJob, message));
        }
        let ledger = LedgerSnapshot::open(&self.address, account).await?;
        let mut books = Books::sum(ledger, periods, true).await?;
        books.statement.closed_months.retain(|it| it.month == month);
        Ok(books)
    }

    /// Whether all of these books' accounts have closed their month before.
    pub fn has_closed(&self, books: &Books) -> bool {
        books.statement.closed_months.len() == books.ledger.chosen.len()
    }

    /// Marks the month as closed in the statement, so that the workbook which is written before
    /// [`Self::store`] already says so.
    pub fn mark_closed(&self, books: &mut Books) {
        let (close, ledger) = (self.next_close(books), &books.ledger);
        let months = ledger
            .chosen
            .iter()
            .map(|it| close.month_of(&it.scope, ledger.owner(it)));
        books.statement.closed_months = months.collect();
    }

    fn next_close(&self, books: &Books) -> Close {
        let (periods, made_at) = (&books.statement.periods, books.statement.made_at);
        Close {
            number: self.closes.last().map_or(0, |it| it.number) + 1,
            month: periods.label(periods.range().start),
            zone: periods.zone_name(),
            times: periods.range(),
            closed_at: made_at,
            is_of_all_accounts: !books.ledger.is_narrowed,
            accounts: BTreeMap::new(),
        }
    }

    /// Stores the figures and rows of books that [`Self::read`] gave, whatever their checks say.
    /// Drop their sources first. If it is cut short, the month is as it was.
    ///
    /// # Errors
    /// If the database fails, or the temporary folder has no room for the rows.
    pub async fn store(self, books: Books) -> Result<(), Error> {
        let mut close = self.next_close(&books);
        // SQLite commits nothing while the books are open, so their rows wait in a file.
        let mut spool = BufWriter::new(tempfile::tempfile().map_err(cannot_spool)?);
        for account in &books.ledger.chosen {
            let closed = spool_account(&books, &account.scope, &mut spool).await?;
            close.accounts.insert(account.scope.clone(), closed);
        }
        drop(books);
        let mut spool = spool.into_inner().map_err(cannot_spool)?;
        spool.rewind().map_err(cannot_spool)?;

        self.lock.ensure(&tables(), |_| None).await?;
        // A close that was cut short may have left rows under this number.
        let leftovers = Change::Replace {
            table: rows_table(),
            filter: close.own_rows(),
            rows: Vec::new(),
        };
        self.lock.commit(vec![leftovers]).await?;
        for some in serde_json::Deserializer::from_reader(BufReader::new(spool)).into_iter() {
            let rows = batch(close.number, some.map_err(cannot_spool)?)?;
            let table = rows_table();
            self.lock
                .commit(vec![Change::Upsert { table, rows }])
                .await?;
        }
        self.lock.commit(vec![close.save()?]).await?;
        self.warn_of_gaps(&close);
        Ok(())
    }

    fn warn_of_gaps(&self, new: &Close) {
        // Time zones differ by at most 26 hours.
        let differs_by_a_zone = |one: Timestamp, other| {
            (1..=26 * 3600).contains(&one.duration_since(other).as_secs().abs())
        };
        let misfit = self.closes.iter().rfind(|old| {
            differs_by_a_zone(old.times.end, new.times.start)
                || differs_by_a_zone(new.times.end, old.times.start)
        });
        if let Some(old) = misfit {
            tracing::warn!(
                "{} was closed in {} and {} in {}, so some hours are in both months or in neither",
                old.month,
                old.zone,
                new.month,
                new.zone
            );
        }
    }
}

impl fmt::Debug for Closer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Closer({})", self.address)
    }
}

fn cannot_spool(cause: impl fmt::Display) -> Error {
    Error::failed(format!(
        "cannot keep the month's rows in the temporary folder: {cause}; set TMPDIR to another"
    ))
}

async fn spool_account(
    books: &Books,
    scope: &Scope,
    spool: &mut BufWriter<File>,
) -> Result<ClosedAccount, Error> {
    let own = books.statement.books.iter().filter(|it| {
        it.check.book.provider == scope.provider && it.check.owner.id.as_deref() == scope.id()
    });
    let mut closed = ClosedAccount {
        figures: own.map(Figures::of).collect(),
        ..ClosedAccount::default()
    };
    let mut slices = books.reader().of_account(scope).slices();
    let range = books.statement.periods.range();
    while let Some(slice) = slices.try_next().await? {
        let mut rows = Vec::new();
        for timed in &slice.batches {
            for row in timed.closed_rows(&range)? {
                closed.fingerprint.add_closed(&row);
                rows.push(SpooledRow::new(scope, row));
            }
        }
        serde_json::to_writer(&mut *spool, &rows).map_err(cannot_spool)?;
    }
    Ok(closed)
}

/// The cells of a row of [`rows_table`] after the close's number, as text.
#[derive(Serialize, Deserialize)]
struct SpooledRow([Option<String>; 10]);

impl SpooledRow {
    fn new(scope: &Scope, row: ClosedRow) -> Self {
        let movement = row.movement;
        Self([
            Some(scope.provider.name().to_owned()),
            scope.id().map(str::to_owned),
            row.source_id,
            Some(movement.occurred_at.to_string()),
            Some(movement.category.name().to_owned()),
            row.code,
            Some(movement.book.currency.to_string()),
            Some(movement.book.balance.name().to_owned()),
            Some(movement.gross.to_string()),
            Some(movement.fee.to_string()),
        ])
    }
}

fn batch(number: i64, mut rows: Vec<SpooledRow>) -> Result<Batch, Error> {
    let table = rows_table();
    let mut columns = vec![Column::Int(vec![Some(number); rows.len()])];
    for (position, field) in table.schema().fields().iter().skip(1).enumerate() {
        let texts = rows.iter_mut().map(|row| row.0[position].take());
        columns.push(match field.ty {
            Type::Timestamp => Column::Timestamp(texts.map(|it| it?.parse().ok()).collect()),
            Type::Decimal => Column::Decimal(texts.map(|it| it?.parse().ok()).collect()),
            _ => Column::Text(texts.collect()),
        });
    }
    Ok(Batch::new(table.schema().clone(), columns)?)
}
