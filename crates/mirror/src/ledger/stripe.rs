//! The ledger's Stripe rows, which follow from the stored balance transactions.

use std::collections::{HashMap, HashSet};

use futures_util::TryStreamExt;
use paysluice_ledger::{Entry, Parser};
use paysluice_schema::{Batch, Column, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use paysluice_stripe::Resource;

use super::{
    payouts,
    rows::{self, all_cells, cells},
};
use crate::{Error, Findings, Provider, VerifyOptions, run::Run};

/// What must exist before a balance transaction is committed.
pub(crate) fn stripe_tables() -> [TableDef; 3] {
    [rows::table(), payouts::table(), payouts::members()]
}

/// The changes to the ledger that belong in one commit with these.
pub(crate) async fn derive(archive: &Archive, changes: &[Change]) -> Result<Vec<Change>, Error> {
    let source = Resource::BALANCE_TRANSACTIONS.table();
    let mut derived = Vec::new();
    for change in changes {
        match change {
            Change::Upsert { table, rows } if table.name() == source && !rows.is_empty() => {
                let entries = entries(archive, rows).await?;
                derived.extend(payouts::note_new(archive, &entries).await?);
                derived.push(replace(
                    ids(&entries),
                    vec![batch(archive, &entries).await?],
                ));
            }
            Change::Set {
                table,
                filter,
                column,
                value: Some(Column::Bool(marks)),
            } if table.name() == source && column == "deleted" && marks == &[Some(true)] => {
                let gone = archive
                    .select(Select::new(table, filter.clone()).columns(&["id"]))
                    .await?;
                derived.push(replace(texts(&gone), Vec::new()));
            }
            _ => {}
        }
    }
    Ok(derived)
}

/// Compares the ledger with the stored balance transactions, whose table is `source`.
pub(crate) async fn verify_stripe(
    run: &Run,
    source: &TableDef,
    options: &VerifyOptions,
    findings: &mut Findings,
) -> Result<(), Error> {
    let (archive, ledger) = (&run.archive, rows::table());
    let present = || Filter::all().is("deleted", Value::Bool(false));
    let mend = async |change| {
        if options.repair {
            run.commit(vec![change]).await
        } else {
            Ok(())
        }
    };

    let sources = super::read::between(present(), "created", options.since, options.until);
    let mut sources = archive.scan(Select::new(source, sources).columns(&["id", "content"]));
    while let Some(rows) = sources.try_next().await? {
        let entries = entries(archive, &rows).await?;
        let expected = batch(archive, &entries).await?;
        let stored = archive
            .select(Select::new(&ledger, with_ids(ids(&entries))))
            .await?;
        let mut copies: HashMap<&str, Vec<Vec<Value>>> = HashMap::new();
        for batch in &stored {
            for row in 0..batch.len() {
                if let [_, _, Value::Text(id)] = cells(batch, row) {
                    copies.entry(id).or_default().push(batch.row(row).collect());
                }
            }
        }
        let mut is_sound = true;
        for (row, (entry, id)) in entries.iter().zip(ids(&entries)).enumerate() {
            let copies = copies.remove(id).unwrap_or_default();
            let is_there = copies.contains(&expected.row(row).collect());
            if !is_there || copies.len() > 1 {
                is_sound = false;
                let day = findings.on(rows::NAME, entry.movement.occurred_at);
                day.missing += u64::from(copies.is_empty());
                day.changed += u64::from(!is_there && !copies.is_empty());
                day.extra += copies.len().saturating_sub(1) as u64;
            }
        }
        findings.count_compared(rows::NAME, entries.len());
        if !is_sound {
            mend(replace(ids(&entries), vec![expected])).await?;
        }
    }

    let booked = super::read::between(of_stripe(), "occurred_at", options.since, options.until);
    let mut booked =
        archive.scan(Select::new(&ledger, booked).columns(&["source_id", "occurred_at"]));
    while let Some(rows) = booked.try_next().await? {
        let rows = [rows];
        let sources = Select::new(source, present().one_of_texts("id", texts(&rows)));
        let sources = archive.select(sources.columns(&["id"])).await?;
        let known: HashSet<_> = texts(&sources).collect();
        for [id, time] in all_cells(&rows) {
            if let Value::Timestamp(time) = time
                && !matches!(id, Value::Text(id) if known.contains(id))
            {
                findings.on(rows::NAME, time).extra += 1;
                let filter = of_stripe().is("source_id", id);
                mend(Change::Replace {
                    table: ledger.clone(),
                    filter,
                    rows: Vec::new(),
                })
                .await?;
            }
        }
    }
    Ok(())
}

/// Books rows that have the columns `id` and `content`. Of those with one id, the last counts.
async fn entries(archive: &Archive, rows: &Batch) -> Result<Vec<Entry>, Error> {
    let state = archive.state().await?;
    let account = state
        .get(&Provider::Stripe.key("account"))
        .map(String::as_str);
    let column = |name| {
        rows.schema()
            .position(name)
            .map(|position| &rows.columns()[position])
    };
    let (mut parser, mut seen, mut entries) = (Parser::default(), HashSet::new(), Vec::new());
    for row in (0..rows.len()).rev() {
        let cell = |name| column(name).map(|column| column.get(row));
        if let (Some(Value::Text(id)), Some(Value::Json(content))) = (cell("id"), cell("content"))
            && seen.insert(id)
        {
            let entry = Entry::from_stripe(&mut parser, account, content).map_err(|error| {
                Error::failed(format!(
                    "Stripe's balance transaction `{}`: {error}",
                    id.escape_debug()
                ))
            })?;
            entries.push(entry);
        }
    }
    Ok(entries)
}

async fn batch(archive: &Archive, entries: &[Entry]) -> Result<Batch, Error> {
    let payouts = payouts::of(archive, ids(entries)).await?;
    rows::batch(
        entries,
        |entry| payouts.get(entry.source_id.as_ref()?).map(String::as_str),
        None,
    )
}

fn replace<'a>(ids: impl Iterator<Item = &'a str>, rows: Vec<Batch>) -> Change {
    Change::Replace {
        table: rows::table(),
        filter: with_ids(ids),
        rows,
    }
}

pub(super) fn with_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Filter {
    of_stripe().one_of_texts("source_id", ids)
}

fn of_stripe() -> Filter {
    Filter::all().is("provider", Value::Text(Provider::Stripe.name()))
}

fn ids(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries
        .iter()
        .filter_map(|entry| entry.source_id.as_deref())
}

/// The texts in the first column.
pub(super) fn texts(batches: &[Batch]) -> impl Iterator<Item = &str> {
    all_cells(batches).filter_map(|cells| match cells {
        [Value::Text(text)] => Some(text),
        _ => None,
    })
}
