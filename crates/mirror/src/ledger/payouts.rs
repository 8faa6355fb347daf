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
    run::Run,
    select::{all_cells, instant, texts},
};

/// How far a payout's `created` is taken to lie from that of its balance transaction, at most.
const SLACK_SECONDS: i64 = 86_400;
/// How long a payout that Stripe has not reconciled is asked about.
const PATIENCE: SignedDuration = SignedDuration::from_hours(30 * 24);
/// Payouts whose rows are read side by side.
const AT_ONCE: usize = 8;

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
    let mut query = Query::new(Resource::PAYOUTS);
    query
        .created_gte((oldest - SLACK_SECONDS).max(0))?
        .created_lt(newest + SLACK_SECONDS)?;
    let waiting: HashSet<_> = texts(&queued).collect();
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
                Some("completed") => reconciled.push(payout.id),
                Some("in_progress") => {}
                _ => manual.push(payout.id),
            }
        }
    }

    // Oldest first: the rows of a payout that failed are paid out again by a later one.
    let mut lists = stream::iter(reconciled.into_iter().rev())
        .map(|payout| {
            let ids = client.list(Query::of_payout(&payout)).map_ok(|row| row.id);
            async { ids.try_collect::<Vec<_>>().await.map(|ids| (payout, ids)) }
        })
        .buffered(AT_ONCE);
    while let Some((payout, ids)) = lists.try_next().await? {
        run.commit(link(&payout, ids)?).await?;
    }
    let too_old = queue().before("waiting_since", now.checked_sub(PATIENCE).unwrap_or(now));
    run.commit(vec![
        dequeue(Filter::all().one_of_texts("id", manual)),
        dequeue(too_old),
    ])
    .await
}

fn reconciliation_status(parser: &mut Parser, payout: &Object) -> Option<String> {
    let payout = parser.parse(payout.content.as_bytes()).ok()?;
    let [status] = payout.fields(["reconciliation_status"]).ok()?;
    Some(status.optional_text().ok()??.into_owned())
}

fn link(payout: &str, ids: Vec<String>) -> Result<Vec<Change>, Error> {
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
