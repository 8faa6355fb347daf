//! PayPal's rows have no key, so they are kept in cells of one hour, which are replaced whole.

mod compare;
mod position;
mod reader;
mod stretch;
mod verify;

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_paypal::{Client, Report};
use paysluice_store::{Change, State};

pub(crate) use self::verify::verify;
use self::{position::Clock, reader::Reader};
use crate::{
    Coverage, Ending, Endings, Error, Extent, Provider, Standing, SyncOptions,
    provider::state_key,
    run::{Run, same_as_before},
};

pub(crate) const TRANSACTIONS: &str = "paypal_transactions";
/// The start of a row's cell, here and in the ledger.
const CELL: &str = "_cell";
/// Keeps PayPal's order within a cell.
const POSITION: &str = "_position";

pub(crate) async fn sync(
    run: &Run,
    client: &Client,
    options: &SyncOptions,
) -> Result<Endings, Error> {
    let state = run.archive.state().await?;
    let is_optional = options.extent == Extent::Follow
        && !state.contains_key(&state_key(Provider::PayPal, "account"));
    let report = match client.report().await {
        Err(error) if is_optional && error.is_forbidden() => {
            return Ok(ending(Ending::Skipped(error.to_string())));
        }
        report => report?,
    };
    let news = recognize(&state, client, &report)?;
    let mut reader = Reader::open(run, client, &report).await?;
    run.commit(news).await?;

    let outcome = match options.extent {
        Extent::Follow => follow(&mut reader, options.since).await,
        Extent::Fixed { until } => export(&mut reader, options.since, until).await,
    };
    if let Err(error) = outcome {
        return Ok(ending(Ending::Failed(error)));
    }
    reader.position.finish(options.extent, &reader.clock);
    let mut changes = reader.position.changes();
    changes.push(Standing::succeeded(TRANSACTIONS, reader.clock.now));
    run.commit(changes).await?;
    let noted = crate::ledger::note_paypal_balances(run, client, false).await;
    Ok(ending(
        noted.map_or_else(Ending::Failed, |()| Ending::Complete),
    ))
}

async fn follow(reader: &mut Reader<'_>, since: Option<Timestamp>) -> Result<(), Error> {
    let clock = reader.clock.clone();
    let start = reader.position.reach_back(since, &clock);
    if start >= clock.served.end {
        return Err(not_ready(&clock));
    }
    let lost = reader.position.covered.gaps(&(start..clock.served.start));
    if let Some(lost) = lost.span() {
        tracing::warn!(
            "PayPal keeps three years, so its rows from {} to {} cannot be read",
            lost.start,
            lost.end
        );
    }
    let window = reader.position.pending_window(&clock);
    let pending = reader.pending(&window).await?;
    reader.position.unsettle(&pending);
    catch_up(reader, start).await
}

/// Reads what is missing from `start` on, and all that is covered and may have changed.
async fn catch_up(reader: &mut Reader<'_>, start: Timestamp) -> Result<(), Error> {
    // New rows point to more cells.
    loop {
        let due = (reader.position.due(start, &reader.clock)).without(&reader.done);
        if due.ranges().is_empty() {
            return Ok(());
        }
        reader.read(&due, |_, _| true).await?;
    }
}

async fn export(
    reader: &mut Reader<'_>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Result<(), Error> {
    let served = reader.clock.served.clone();
    let times = since.unwrap_or(served.start)..until.unwrap_or(served.end);
    if times.start >= served.end || times.end > served.end {
        return Err(not_ready(&reader.clock));
    }
    reader
        .read(&Coverage::from_iter([times]), |_, _| true)
        .await?;
    // A row may have moved here from a cell that an earlier run stored, where it must not stay.
    catch_up(reader, served.end).await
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
