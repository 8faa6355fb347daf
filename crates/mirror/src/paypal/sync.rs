//! One sync of an account.

use std::ops::Range;

use jiff::Timestamp;
use paysluice_flow::ErrorKind;
use paysluice_paypal::Client;

use super::{
    TRANSACTIONS,
    balances::note_balances,
    clock::{Clock, union},
    reader::Reader,
    table,
};
use crate::{Coverage, Destination, Ending, Endings, Error, Extent, SyncOptions, books};

/// A read can move a difference to the stretch before, whose balance is then asked for again.
const MOST_BALANCE_CHECKS: usize = 3;

pub(super) async fn sync(
    destination: &Destination,
    client: &Client,
    clock: Clock,
    options: &SyncOptions,
) -> Result<Endings, Error> {
    let mut reader = Reader::for_writing(destination, client, clock).await?;
    let outcome = read_all(&mut reader, options).await;
    Ok(ending(
        outcome.map_or_else(Ending::Failed, |()| Ending::Complete),
    ))
}

async fn read_all(reader: &mut Reader<'_>, options: &SyncOptions) -> Result<(), Error> {
    let destination = reader.destination;
    let mut scope = reader.clock.served.clone();
    match options.extent {
        Extent::Follow => follow(reader, options.since).await?,
        Extent::Fixed { until } => {
            scope = options.since.unwrap_or(scope.start)..until.unwrap_or(scope.end);
            export(reader, scope.clone()).await?;
        }
    }
    reader.position.finish(options.extent, &reader.clock);
    if reader.bad.check().is_ok() {
        reader.position.last_success = Some(reader.clock.now);
    }
    destination.commit(reader.position.checkpoint()?).await?;
    destination.archive.complete_indexes(&table()).await?;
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
    let (destination, clock) = (reader.destination, reader.clock.clone());
    note_balances(destination, reader.client, false).await?;
    let mut read_again = Coverage::default();
    for _ in 0..MOST_BALANCE_CHECKS {
        let differing = books::differing_stretches(destination).await?;
        let new = reader
            .position
            .reads
            .doubts
            .note_differing(&differing, &clock);
        let new = new.within(scope);
        if new.is_empty() {
            break;
        }
        reader.doubt(&new);
        read_again = union([&read_again, &new]);
        reader.catch_up(clock.served.end).await?;
        note_balances(destination, reader.client, false).await?;
    }
    if let Some(times) = books::differing_stretches(destination)
        .await?
        .shared_with(&read_again)
        .span()
    {
        tracing::warn!(
            "PayPal's rows from {} to {} do not add up to its balances; they are read again daily for a week",
            times.start,
            times.end
        );
    }
    destination.commit(reader.position.checkpoint()?).await
}

async fn export(reader: &mut Reader<'_>, times: Range<Timestamp>) -> Result<(), Error> {
    let served = reader.clock.served.clone();
    if times.start >= served.end || times.end > served.end {
        return Err(not_ready(&reader.clock));
    }
    let wanted = Coverage::from_iter([times]);
    // A row that is known to be bad must not fail an export of other times.
    reader.done = reader.position.reads.incomplete.without(&wanted);
    reader.read(&wanted).await?;
    // A row may have moved here from a cell that an earlier run stored, where it must not stay.
    reader.catch_up(served.end).await
}

pub(super) fn ending(ending: Ending) -> Endings {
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
