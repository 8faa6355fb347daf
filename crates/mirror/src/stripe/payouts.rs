//! `payout_id`. Stripe tells which rows a payout paid out only when asked, payout by payout.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use paysluice_ledger::{Entry, Parser};
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};
use paysluice_stripe::{Client, Object, Query, Resource};

use super::tables::ACCOUNT_ID;
use crate::{
    Change, Destination, Error,
    books::Booking,
    failures::Failures,
    select::{all_cells, texts},
};

/// How far a payout's `created` is taken to lie from that of its balance transaction, at most.
const SLACK_SECONDS: i64 = 86_400;
/// How long a payout that Stripe has not reconciled is asked about.
const PATIENCE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Payouts whose rows are read side by side.
const AT_ONCE: usize = 8;
/// More than these are an outage, and no longer about single payouts.
const MOST_FAILURES_IN_A_ROW: usize = 2 * AT_ONCE;

/// Every payout seen. `waiting_since` is its time until its rows are linked, and then null.
pub(super) fn table() -> TableDef {
    let fields = [
        Field::required("id", Type::Text),
        Field::nullable("waiting_since", Type::Timestamp),
    ];
    let table = TableDef::new("_payouts", Schema::new(fields)).key(&["id"]);
    table
        .scoped_by(ACCOUNT_ID)
        .index(&[ACCOUNT_ID, "waiting_since"])
}

fn save(payouts: impl IntoIterator<Item = (String, Option<Timestamp>)>) -> Result<Change, Error> {
    let (ids, times) = payouts
        .into_iter()
        .map(|(id, time)| (Some(id), time))
        .unzip();
    let (table, columns) = (table(), [Column::Text(ids), Column::Timestamp(times)]);
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(Change::Current { table, rows })
}

/// The change that queues the payouts among these entries that were never seen.
pub(super) async fn note_new(
    archive: &Archive,
    entries: &[Entry],
) -> Result<Option<Change>, Error> {
    let payout = |entry: &Entry| {
        Some((
            entry.stripe_payout()?.to_owned(),
            Some(entry.movement.occurred_at),
        ))
    };
    let mut new: HashMap<_, _> = entries.iter().filter_map(payout).collect();
    if new.is_empty() {
        return Ok(None);
    }
    let seen = Select::new(&table(), Filter::all().one_of_texts("id", new.keys()));
    for id in texts(&archive.select(seen).await?) {
        new.remove(id);
    }
    save(new).map(Some)
}

/// Links the rows of each payout of these times that Stripe has reconciled, unless they are linked.
pub(super) async fn link_within(
    destination: &Destination,
    client: &Client,
    times: Range<Timestamp>,
) -> Result<(), Error> {
    let linked = Select::new(&table(), Filter::all().is("waiting_since", Value::Null));
    let linked = destination.archive.select(linked.columns(&["id"])).await?;
    let linked: HashSet<_> = texts(&linked).collect();
    let seconds = times.start.as_second()..times.end.as_second();
    let listed = list(client, seconds, |id| !linked.contains(id)).await?;
    link(destination, client, listed.reconciled).await.map(drop)
}

/// Links the rows of each waiting payout that Stripe has reconciled. `now` is by Stripe's clock.
pub(super) async fn link_waiting(
    destination: &Destination,
    client: &Client,
    now: Timestamp,
) -> Result<(), Error> {
    let queued = Select::new(&table(), Filter::all().not_null("waiting_since"));
    let queued = destination.archive.select(queued).await?;
    let entry = |cells: [Value<'_>; 2]| match cells {
        [Value::Text(id), Value::Timestamp(time)] => Some((id.to_owned(), time)),
        _ => None,
    };
    let mut waiting: HashMap<_, _> = all_cells(&queued).filter_map(entry).collect();
    let Some((oldest, newest)) = waiting.values().min().zip(waiting.values().max()) else {
        return Ok(());
    };
    let seconds = (oldest.as_second() - SLACK_SECONDS).max(0)..newest.as_second() + SLACK_SECONDS;
    let listed = match list(client, seconds, |id| waiting.contains_key(id)).await {
        Err(error) if super::is_refusal(&error) => {
            tracing::warn!("the ledger's payout_id stays empty: {error}");
            return Ok(());
        }
        listed => listed?,
    };
    for payout in &listed.reconciled {
        waiting.remove(&payout.id);
    }
    let failures = link(destination, client, listed.reconciled).await?;
    waiting.retain(|_, since| now.duration_since(*since) > PATIENCE);
    let settled = waiting.into_keys().chain(listed.manual);
    destination
        .commit(vec![save(settled.map(|id| (id, None)))?])
        .await?;
    failures.into_one().map_or(Ok(()), Err)
}

struct Payout {
    id: String,
    has_failed: bool,
}

#[derive(Default)]
struct ListedPayouts {
    /// Newest first.
    reconciled: Vec<Payout>,
    /// The ids of those for which Stripe will never name any rows.
    manual: Vec<String>,
}

async fn list(
    client: &Client,
    seconds: Range<i64>,
    is_wanted: impl Fn(&str) -> bool,
) -> Result<ListedPayouts, Error> {
    let query = Query::new(Resource::PAYOUTS)
        .keeping_unreadable()
        .within_seconds(Some(seconds.start), Some(seconds.end))?;
    let mut payouts = client.list(query);
    let mut parser = Parser::default();
    let mut listed = ListedPayouts::default();
    while let Some(payout) = payouts.try_next().await? {
        match reconciliation_status(&mut parser, &payout).as_deref() {
            _ if !is_wanted(&payout.id) => {}
            Some("completed") => listed.reconciled.push(Payout {
                has_failed: matches!(payout.status.as_deref(), Some("failed" | "canceled")),
                id: payout.id,
            }),
            Some("in_progress") => {}
            _ => listed.manual.push(payout.id),
        }
    }
    Ok(listed)
}

fn reconciliation_status(parser: &mut Parser, payout: &Object) -> Option<String> {
    let payout = parser.parse(payout.content.as_bytes()).ok()?;
    let [status] = payout.fields(["reconciliation_status"]).ok()?;
    Some(status.optional_text().ok()??.into_owned())
}

/// Gives the payouts whose rows could not be read. They stay as they are.
async fn link(
    destination: &Destination,
    client: &Client,
    payouts: Vec<Payout>,
) -> Result<Failures, Error> {
    let read = |payout: Payout| {
        let rows = client.list(Query::of_payout(&payout.id).keeping_unreadable());
        async {
            (
                payout,
                rows.map_ok(|row| row.id).try_collect::<Vec<_>>().await,
            )
        }
    };
    let lists = stream::iter(payouts.into_iter().rev())
        .map(read)
        .buffered(AT_ONCE);
    let mut lists = lists.ready_chunks(AT_ONCE);
    let (mut failures, mut failed_in_a_row) = (Failures::default(), 0);
    while let Some(ready) = lists.next().await {
        for (Payout { id, has_failed }, source_ids) in ready {
            match source_ids {
                Ok(source_ids) => {
                    failed_in_a_row = 0;
                    let linked = save([(id.clone(), None)])?;
                    let booking = Booking::PaidOut {
                        payout: id,
                        source_ids,
                        has_failed,
                    };
                    destination
                        .commit(vec![Change::Booked(booking), linked])
                        .await?;
                }
                Err(error) if failed_in_a_row == MOST_FAILURES_IN_A_ROW => return Err(error.into()),
                Err(error) => {
                    failed_in_a_row += usize::from(error.is_retryable());
                    let subject = format!("the rows of the payout `{}`", id.escape_debug());
                    failures.add(subject, error.into());
                }
            }
        }
    }
    Ok(failures)
}
