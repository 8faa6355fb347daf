//! Tells whether closed months are still as they were closed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use futures_util::TryStreamExt;
use jiff::{Timestamp, tz::Offset};
use paysluice_ledger::{
    BalanceChange, ClosedMonth, ClosedRow, Fingerprint, Owner, Periods, RowChange, Statement, Tally,
};
use paysluice_schema::{Decimal, Value};
use paysluice_store::{Address, Archive, Select};

use super::{CLOSES, Close, damaged, load, rows_table, stored_row};
use crate::{
    Destination, Error,
    accounts::Scope,
    books::{
        LEDGER, balances,
        read::{LedgerSnapshot, SummedRow},
        row_reader::RowReader,
        slices::Span,
        statement,
    },
    round::Turn,
    select::all_cells,
};

/// The search for rows that differ stops after this many, for each month and account.
const MOST_LISTED: usize = 1000;

/// Fingerprints an account's closed months during the pass that sums its rows.
pub(in crate::books) struct ClosedMonthCheck<'a> {
    /// The latest close of each month, with the fingerprint of the rows so far.
    months: Vec<(&'a Close, Fingerprint)>,
    /// The rows whose month only the balances tell, with their ending balances.
    undecided: Vec<(ClosedRow, Option<Decimal>)>,
}

impl<'a> ClosedMonthCheck<'a> {
    /// Watches the account's closed months that the range touches.
    pub(in crate::books) fn start(
        closes: &'a [Close],
        scope: &Scope,
        periods: &Periods,
        tally: &mut Tally,
    ) -> Self {
        let range = periods.range();
        let is_touched = |it: &&Close| it.times.start < range.end && range.start < it.times.end;
        let is_its_own = |it: &&Close| it.is_of_all_accounts || it.accounts.contains_key(scope);
        let own = closes.iter().filter(is_touched).filter(is_its_own);
        let latest = BTreeMap::from_iter(own.map(|close| (&close.month, close)));
        for close in latest.values() {
            tally.watch(close.times.clone());
        }
        let with_no_rows = |close| (close, Fingerprint::default());
        Self {
            months: latest.into_values().map(with_no_rows).collect(),
            undecided: Vec::new(),
        }
    }

    pub(in crate::books) fn is_empty(&self) -> bool {
        self.months.is_empty()
    }

    pub(in crate::books) fn add(&mut self, row: &SummedRow<'_>, source_id: Option<&str>) {
        let began = row.movement.occurred_at;
        let is_crossed = |edge| began < edge && Some(edge) <= row.movement.changed_at;
        let mut months = self.months.iter().map(|(close, _)| &close.times);
        if months.any(|month| is_crossed(month.start) || is_crossed(month.end)) {
            let kept = ClosedRow {
                movement: row.movement,
                source_id: source_id.map(str::to_owned),
                code: row.code.map(str::to_owned),
            };
            self.undecided.push((kept, row.ending_balance));
        } else {
            for fingerprint in self.fingerprints_at(began) {
                fingerprint.add(&row.movement, source_id, row.code);
            }
        }
    }

    /// There can be two, if neighbouring months were closed in different time zones.
    fn fingerprints_at(&mut self, time: Timestamp) -> impl Iterator<Item = &mut Fingerprint> {
        let months = self.months.iter_mut();
        months.filter_map(move |(close, it)| close.times.contains(&time).then_some(it))
    }

    /// Compares each month with its close. `statement` must come from the tally that got the same rows.
    pub(in crate::books) async fn finish(
        mut self,
        ledger: &LedgerSnapshot,
        destination: &Destination,
        statement: &Statement,
    ) -> Result<Vec<ClosedMonth>, Error> {
        let (scope, mut bookings) = (&destination.scope, statement.bookings.clone());
        for (row, ending_balance) in std::mem::take(&mut self.undecided) {
            let time = bookings.take(&row.movement, ending_balance);
            for fingerprint in self.fingerprints_at(time) {
                fingerprint.add_closed(&row);
            }
        }
        let mut months = Vec::new();
        for (close, fingerprint) in self.months {
            let mut month = close.month_of(scope, Owner::default());
            month.balances = changed_balances(close, scope, statement);
            let closed = close.accounts.get(scope).map(|it| it.fingerprint);
            if fingerprint != closed.unwrap_or_default() {
                let bookings = HashMap::from([(scope.account.clone(), statement.bookings.clone())]);
                let reader =
                    RowReader::new(ledger, close.times.clone(), bookings).of_account(scope);
                (month.rows, month.has_more_rows) =
                    changed_rows(close, destination, reader).await?;
                // If no row differs, someone has edited the stored rows too. The month still counts as changed.
                month.has_more_rows |= month.rows.is_empty();
            }
            months.push(month);
        }
        Ok(months)
    }
}

impl Close {
    /// One account's part of it, with no changes.
    pub(super) fn month_of(&self, scope: &Scope, owner: Owner) -> ClosedMonth {
        ClosedMonth {
            provider: scope.provider,
            owner,
            month: self.month.clone(),
            zone: self.zone.clone(),
            times: self.times.clone(),
            closed_at: self.closed_at,
            rows: Vec::new(),
            has_more_rows: false,
            balances: Vec::new(),
        }
    }
}

fn changed_balances(close: &Close, scope: &Scope, statement: &Statement) -> Vec<BalanceChange> {
    let watched = statement
        .watched
        .iter()
        .filter(|(times, ..)| *times == close.times);
    let change = |&(_, book, now): &_| {
        let mut figures = close.accounts.get(scope)?.figures.iter();
        let was = figures.find(|it| it.is_of(book))?.balances()?;
        (was != now).then_some(BalanceChange { book, was, now })
    };
    watched.filter_map(change).collect()
}

/// Compares the stored rows with the ledger's, and tells whether it stopped before their end.
async fn changed_rows(
    close: &Close,
    destination: &Destination,
    reader: RowReader,
) -> Result<(Vec<RowChange>, bool), Error> {
    if !destination.archive.has_table(rows_table().name()).await? {
        return Ok((Vec::new(), true));
    }
    let own = close
        .own_rows()
        .is("provider", Value::Text(destination.scope.provider.name()));
    let (mut only_closed, mut only_current) = (Vec::new(), Vec::new());
    let (mut slices, mut span) = (reader.slices(), Span::default());
    let mut has_more = false;
    while !has_more && let Some(slice) = slices.try_next().await? {
        span = Span {
            since: span.until,
            until: slice.until,
        };
        let mut surplus = HashMap::<_, i64>::new();
        for timed in &slice.batches {
            for row in timed.closed_rows(&close.times)? {
                *surplus.entry(row).or_default() += 1;
            }
        }
        let stored = Select::new(&rows_table(), span.narrow(own.clone()));
        for cells in all_cells(&destination.archive.select(stored).await?) {
            let row = stored_row(cells).ok_or_else(|| damaged(rows_table().name()))?;
            *surplus.entry(row).or_default() -= 1;
        }
        let mut differing = Vec::from_iter(surplus.into_iter().filter(|(_, count)| *count != 0));
        differing.sort_by_key(|(row, _)| {
            (
                row.movement.occurred_at,
                row.source_id.clone(),
                row.movement.gross,
            )
        });
        for (row, count) in differing {
            has_more = only_closed.len() + only_current.len() >= MOST_LISTED;
            let side = if count < 0 {
                &mut only_closed
            } else {
                &mut only_current
            };
            side.extend((0..count.abs()).filter(|_| !has_more).map(|_| row.clone()));
        }
    }
    Ok((RowChange::between(only_closed, only_current), has_more))
}

/// The database's latest stamp, if it has closed months.
pub(crate) async fn closed_stamp(archive: Option<&Archive>) -> Result<Option<Timestamp>, Error> {
    match archive {
        Some(archive) if archive.has_table(CLOSES).await? => Ok(archive.latest_stamp().await?),
        _ => Ok(None),
    }
}

/// Warns of each closed month that has changed, if a write after this stamp may have changed one.
/// If `stop` comes meanwhile, the turns count as stopped.
pub(crate) async fn warn_of_changes(
    address: &Address,
    after: Timestamp,
    turns: &mut [Turn],
    stop: impl Future<Output = ()>,
) {
    // A stop that has come already must not be awaited again.
    if turns.iter().any(|turn| turn.result.is_none()) {
        return;
    }
    let months = tokio::select! {
        months = changed_months(address, after) => months,
        () = stop => return turns.iter_mut().for_each(|turn| turn.result = None),
    };
    match months {
        Err(error) => tracing::warn!(
            "the closed months could not be checked: {error}; `paysluice report` checks them"
        ),
        Ok(months) => {
            for month in months {
                tracing::warn!(
                    "{month} has changed since it was closed; `paysluice report` lists the changes, \
                     and `paysluice close --again` accepts them"
                );
            }
        }
    }
}

async fn changed_months(address: &Address, after: Timestamp) -> Result<BTreeSet<String>, Error> {
    let archive = Archive::read(address).await?;
    let until = load(&archive).await?.iter().map(|it| it.times.end).max();
    let changed_days = archive.days_changed_after(after).await?;
    let first_day = changed_days.get(LEDGER).and_then(BTreeSet::first);
    let Some(until) = until else {
        return Ok(BTreeSet::new());
    };
    // A month's balances may be worked out from the next reading, so the rows up to that matter too.
    let reach = balances::time_of_next_readings(&archive, until).await?;
    let last_day = Offset::UTC.to_datetime(reach.unwrap_or(until)).date();
    if first_day.is_none_or(|&first| last_day < first) {
        return Ok(BTreeSet::new());
    }
    let periods = Periods {
        until: Some(until),
        ..Periods::default()
    };
    let months = statement(address, periods).await?.closed_months;
    let changed = months.into_iter().filter(ClosedMonth::has_changed);
    Ok(changed.map(|it| it.month).collect())
}
