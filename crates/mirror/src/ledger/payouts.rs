//! `payout_id`. Stripe tells which rows a payout paid out only when asked, payout by payout.

use std::collections::{HashMap, HashSet};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use paysluice_ledger::{Entry, Parser};
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use paysluice_stripe::{Client, Object, Query, Resource};

use super::{rows, stripe::with_ids};
use crate::{
    Error,
    failures::Failures,
    run::Run,
    select::{all_cells, instant, texts},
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
    TableDef::new("_payouts", Schema::new(fields))
        .key(&["id"])
        .index(&["waiting_since"])
}

/// The links, kept apart so that a ledger row which is written later, or again, gets its own.
pub(super) fn members() -> TableDef {
    let fields = ["source_id", "payout_id"].map(|name| Field::required(name, Type::Text));
    TableDef::new("_payout_members", Schema::new(fields)).key(&["source_id"])
}

/// The payout of each of these balance transactions that has one.
pub(super) async fn of(
    archive: &Archive,
    ids: impl Iterator<Item = &str>,
) -> Result<HashMap<String, String>, Error> {
    let filter = Filter::all().one_of_texts("source_id", ids);
    let links = archive.select(Select::new(&members(), filter)).await?;
    let link = |cells: [Value; 2]| match cells {
        [Value::Text(source), Value::Text(payout)] => Some((source.to_owned(), payout.to_owned())),
        _ => None,
    };
    Ok(all_cells(&links).filter_map(link).collect())
}

/// The change that queues the payouts among these entries that were never seen.
pub(super) async fn note_new(
    archive: &Archive,
    entries: &[Entry],
) -> Result<Option<Change>, Error> {
    let mut new: HashMap<_, _> = (entries.iter())
        .filter_map(|entry| Some((entry.stripe_payout()?, entry.movement.occurred_at)))
        .collect();
    if new.is_empty() {
        return Ok(None);
    }
    let seen = Select::new(
        &table(),
        Filter::all().one_of_texts("id", new.keys().copied()),
    );
    for id in texts(&archive.select(seen).await?) {
        new.remove(id);
    }
    let (ids, times) = new
        .into_iter()
        .map(|(id, time)| (Some(id.to_owned()), Some(time)))
        .unzip();
    let rows = Batch::new(
        table().schema().clone(),
        [Column::Text(ids), Column::Timestamp(times)],
    )?;
    Ok(Some(Change::Upsert {
        table: table(),
        rows,
    }))
}

/// Links the rows of each waiting payout that Stripe has reconciled. `now` is by Stripe's clock.
pub(crate) async fn link_payouts(run: &Run, client: &Client, now: Timestamp) -> Result<(), Error> {
    let queue = || Filter::all().not_null("waiting_since");
    let queued = run.archive.select(Select::new(&table(), queue())).await?;
    let seconds = || all_cells(&queued).filter_map(|[_, time]| Some(instant(time)?.as_second()));
    let Some((oldest, newest)) = seconds().min().zip(seconds().max()) else {
        return Ok(());
    };
    let mut query = Query::new(Resource::PAYOUTS).keeping_unreadable();
    query
        .created_gte((oldest - SLACK_SECONDS).max(0))?
        .created_lt(newest + SLACK_SECONDS)?;
    let mut waiting: HashSet<_> = texts(&queued).collect();
    let (mut reconciled, mut manual) = (Vec::new(), Vec::new());
    let (mut payouts, mut parser) = (client.list(query), Parser::default());
    loop {
        let payout = match payouts.try_next().await {
            Ok(Some(payout)) => payout,
            Ok(None) => break,
            Err(error) if error.is_withheld() => {
                tracing::warn!("the ledger's payout_id stays empty: {error}");
                return Ok(());
            }
            Err(error) => return Err(error.into()),
        };
        if waiting.contains(payout.id.as_str()) {
            match reconciliation_status(&mut parser, &payout).as_deref() {
                Some("completed") => reconciled.push(payout),
                Some("in_progress") => {}
                _ => manual.push(payout.id),
            }
        }
    }

    let mut lists = stream::iter(reconciled.into_iter().rev())
        .map(|payout| {
            let rows = client.list(Query::of_payout(&payout.id).keeping_unreadable());
            async {
                (
                    payout,
                    rows.map_ok(|row| row.id).try_collect::<Vec<_>>().await,
                )
            }
        })
        .buffered(AT_ONCE);
    let (mut failures, mut failed_in_a_row) = (Failures::default(), 0);
    while let Some((payout, ids)) = lists.next().await {
        match ids {
            Ok(ids) => {
                failed_in_a_row = 0;
                run.commit(link(&run.archive, &payout, ids).await?).await?;
            }
            Err(error) if failed_in_a_row == MOST_FAILURES_IN_A_ROW => return Err(error.into()),
            Err(error) => {
                failed_in_a_row += usize::from(error.is_retryable());
                waiting.remove(payout.id.as_str());
                let subject = format!("the rows of the payout `{}`", payout.id.escape_debug());
                failures.add(subject, error.into());
            }
        }
    }
    let too_old = queue()
        .before("waiting_since", now.checked_sub(PATIENCE).unwrap_or(now))
        .one_of_texts("id", waiting);
    let manual = Filter::all().one_of_texts("id", manual);
    run.commit(vec![dequeue(manual), dequeue(too_old)]).await?;
    failures.into_one().map_or(Ok(()), Err)
}

fn reconciliation_status(parser: &mut Parser, payout: &Object) -> Option<String> {
    let payout = parser.parse(payout.content.as_bytes()).ok()?;
    let [status] = payout.fields(["reconciliation_status"]).ok()?;
    Some(status.optional_text().ok()??.into_owned())
}

async fn link(
    archive: &Archive,
    payout: &Object,
    mut ids: Vec<String>,
) -> Result<Vec<Change>, Error> {
    // The rows of a payout that failed are paid out again by a later one, which may be linked already.
    if matches!(payout.status.as_deref(), Some("failed" | "canceled")) {
        let linked = of(archive, ids.iter().map(String::as_str)).await?;
        ids.retain(|id| !linked.contains_key(id));
    }
    let payout = payout.id.as_str();
    let own_rows = with_ids(ids.iter().map(String::as_str));
    let payouts = Column::Text(vec![Some(payout.to_owned()); ids.len()]);
    let sources = Column::Text(ids.into_iter().map(Some).collect());
    Ok(vec![
        Change::Upsert {
            table: members(),
            rows: Batch::new(members().schema().clone(), [sources, payouts])?,
        },
        Change::set(&rows::table(), own_rows, "payout_id", Value::Text(payout)),
        dequeue(Filter::all().is("id", Value::Text(payout))),
    ])
}

fn dequeue(payouts: Filter) -> Change {
    Change::set(&table(), payouts, "waiting_since", Value::Null)
}
