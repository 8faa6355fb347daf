//! PayPal's rows have no key, so they are kept in cells of one hour, which are replaced whole.

mod bad_rows;
mod clock;
mod compare;
mod doubts;
mod examine;
mod format_1;
mod position;
mod reader;
mod stretch;
mod sweep;
mod vanished;
mod verify;

use std::ops::Range;

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_paypal::{Client, Report, Transaction};
use paysluice_schema::{Field, Type};
use paysluice_store::{Change, State, TableDef};

pub(crate) use self::verify::verify;
use self::{clock::Clock, position::SINCE, reader::Reader};
use crate::{
    Coverage, Ending, Endings, Error, Extent, Provider, Standing, SyncOptions, ledger,
    provider::state_key,
    run::{Run, same_as_before},
    standing::remembered,
};

pub(crate) const TRANSACTIONS: &str = "paypal_transactions";
const ID: &str = "transaction_id";
const INITIATED: &str = "transaction_initiation_date";
const STATUS: &str = "transaction_status";
/// The ledger's column for [`ID`].
const LEDGER_ID: &str = "source_id";
/// The start of a row's cell, here and in the ledger.
const CELL: &str = "_cell";
/// Keeps PayPal's order within a cell.
const POSITION: &str = "_position";

/// A read can move a difference to the stretch before, whose balance is then asked for again.
const MOST_BALANCE_CHECKS: usize = 3;

pub(crate) fn table() -> TableDef {
    let report = Transaction::schema();
    let own = [(CELL, Type::Timestamp), (POSITION, Type::Int)];
    let own = own.map(|(name, ty)| Field::required(name, ty));
    let schema = report.with_fields(report.fields().iter().cloned().chain(own));
    TableDef::new(TRANSACTIONS, schema)
        .identified_by(&[ID, "transaction_event_code", INITIATED])
        .index(&[CELL])
        .index(&[ID])
        .index(&[STATUS, CELL])
}

pub(crate) async fn sync(
    run: &Run,
    client: &Client,
    options: &SyncOptions,
) -> Result<Endings, Error> {
    let state = run.archive.state().await?;
    let is_known = state.contains_key(&state_key(Provider::PayPal, "account"));
    let earlier_since = earlier_since(&state, options)?;
    // The run may end or be killed before PayPal answers. No database is made for that alone.
    if !state.is_empty() {
        run.commit(earlier_since.iter().cloned().collect()).await?;
    }
    let report = match client.report().await {
        Ok(report) => report,
        Err(error) if error.is_forbidden() && !is_known && options.extent == Extent::Follow => {
            return Ok(ending(Ending::Skipped(error.to_string())));
        }
        Err(error) => return Err(error.into()),
    };
    let news = match recognize(&state, client, &report) {
        Ok(news) => news,
        Err(error) => {
            // A start that was given for another account is not meant for this database.
            let as_before = earlier_since.map(|_| Change::State {
                key: SINCE.into(),
                value: state.get(SINCE).cloned(),
            });
            run.commit(as_before.into_iter().collect()).await?;
            return Err(error);
        }
    };
    let mut reader = Reader::for_writing(run, client, Clock::of(&report)).await?;
    let first_since = earlier_since.filter(|_| state.is_empty());
    run.commit(news.into_iter().chain(first_since).collect())
        .await?;
    let outcome = read_all(&mut reader, options).await;
    Ok(ending(
        outcome.map_or_else(Ending::Failed, |()| Ending::Complete),
    ))
}

/// The change that remembers a sync's start, if it is the earliest so far.
fn earlier_since(state: &State, options: &SyncOptions) -> Result<Option<Change>, Error> {
    let known = remembered(state, SINCE, |text| text.parse::<Timestamp>().ok())?;
    let given = options.since.filter(|_| options.extent == Extent::Follow);
    let earlier = given.filter(|&given| known.is_none_or(|known| given < known));
    Ok(earlier.map(|since| Change::state(SINCE, since)))
}

async fn read_all(reader: &mut Reader<'_>, options: &SyncOptions) -> Result<(), Error> {
    let run = reader.run;
    let mut scope = reader.clock.served.clone();
    match options.extent {
        Extent::Follow => follow(reader, options.since).await?,
        Extent::Fixed { until } => {
            scope = options.since.unwrap_or(scope.start)..until.unwrap_or(scope.end);
            export(reader, scope.clone()).await?;
        }
    }
    reader.position.finish(options.extent, &reader.clock);
    let mut changes = reader.position.changes();
    if reader.bad.check().is_ok() {
        changes.push(Standing::succeeded(TRANSACTIONS, reader.clock.now));
    }
    run.commit(changes).await?;
    let checked = check_balances(reader, &scope).await;
    reader.bad.check().and(checked)
}

async fn follow(reader: &mut Reader<'_>, since: Option<Timestamp>) -> Result<(), Error> {
    let clock = reader.clock.clone();
    let start = reader.position.reach_back(since);
    if start >= clock.served.end {
        return Err(not_ready(&clock));
    }
    warn_of_lost_times(&reader.position.read, start, &clock);
    let window = reader.position.begin_sync(&clock);
    let pending = reader.pending(&window).await?;
    reader.position.unsettle(&pending);
    reader.catch_up(start).await
}

fn warn_of_lost_times(read: &Coverage, start: Timestamp, clock: &Clock) {
    // A sync with no start wants only what PayPal had at its first run.
    let wanted_from = match read.span() {
        _ if start != Coverage::BEGINNING => start,
        Some(read) => read.start,
        None => return,
    };
    if let Some(lost) = read.gaps(&(wanted_from..clock.served.start)).span() {
        tracing::warn!(
            "PayPal keeps three years, so its rows from {} to {} cannot be read",
            lost.start,
            lost.end
        );
    }
}

/// Stores PayPal's balances, and reads again the times in `scope` whose rows newly fail to join them.
async fn check_balances(reader: &mut Reader<'_>, scope: &Range<Timestamp>) -> Result<(), Error> {
    let (run, clock) = (reader.run, reader.clock.clone());
    ledger::note_paypal_balances(run, reader.client, false).await?;
    for _ in 0..MOST_BALANCE_CHECKS {
        let differing = ledger::differing_stretches(&run.archive, Provider::PayPal).await?;
        let new = reader.position.doubts.note_differing(&differing, &clock);
        let new = new.within(scope);
        if new.ranges().is_empty() {
            break;
        }
        reader.doubt(&new);
        reader.catch_up(clock.served.end).await?;
        ledger::note_paypal_balances(run, reader.client, false).await?;
    }
    run.commit(reader.position.changes()).await
}

async fn export(reader: &mut Reader<'_>, times: Range<Timestamp>) -> Result<(), Error> {
    let served = reader.clock.served.clone();
    if times.start >= served.end || times.end > served.end {
        return Err(not_ready(&reader.clock));
    }
    let wanted = Coverage::from_iter([times]);
    // A row that is known to be bad must not fail an export of other times.
    reader.done = reader.position.incomplete.without(&wanted);
    reader.read(&wanted).await?;
    // A row may have moved here from a cell that an earlier run stored, where it must not stay.
    reader.catch_up(served.end).await
}

/// Refuses another account or mode. Gives the changes that remember a first one.
fn recognize(state: &State, client: &Client, report: &Report) -> Result<Vec<Change>, Error> {
    let mode = if client.is_live() { "live" } else { "test" };
    let facts = [("mode", mode), ("account", &*report.account_number)];
    let check = |(what, value)| same_as_before(state, Provider::PayPal, what, value).transpose();
    facts.into_iter().filter_map(check).collect()
}

fn ending(ending: Ending) -> Endings {
    Endings::from([(TRANSACTIONS.to_owned(), ending)])
}

fn not_ready(clock: &Clock) -> Error {
    let message = format!(
        "PayPal's report reaches only {}, since rows take three hours or more to appear; \
         run again later, or choose an earlier range",
        clock.served.end
    );
    Error::new(ErrorKind::TryLater, message)
}
