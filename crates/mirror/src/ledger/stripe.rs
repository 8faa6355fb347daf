//! The ledger's Stripe rows, which follow from the stored balance transactions.

use std::collections::HashSet;

use paysluice_ledger::{Entry, Parser};
use paysluice_schema::{Batch, Column, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use paysluice_stripe::Resource;

use super::{payouts, rows};
use crate::{
    Error, Provider,
    provider::state_key,
    select::{has_table, texts},
};

/// What must exist before a balance transaction is committed.
pub(crate) fn stripe_tables() -> [TableDef; 3] {
    [rows::table(), payouts::table(), payouts::members()]
}

/// The change that gives the account to the rows that were booked while it was unknown.
pub(crate) async fn name_stripe_account(
    archive: &Archive,
    account: &str,
) -> Result<Option<Change>, Error> {
    let unnamed = of_stripe().is("account", Value::Null);
    let change = Change::set(&rows::table(), unnamed, "account", Value::Text(account));
    Ok(has_table(archive, rows::NAME).await?.then_some(change))
}

/// Fails for the content of a balance transaction that [`derive`] would fail for.
pub(crate) fn check_bookable(content: &str) -> Result<(), Error> {
    let entry = Entry::from_stripe(&mut Parser::default(), None, content)?;
    entry
        .movement
        .net()
        .map_err(paysluice_ledger::Error::from)?;
    Ok(())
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

/// Books rows that have the columns `id` and `content`. Of those with one id, the last counts.
pub(super) async fn entries(archive: &Archive, rows: &Batch) -> Result<Vec<Entry>, Error> {
    let state = archive.state().await?;
    let account = state
        .get(&state_key(Provider::Stripe, "account"))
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

pub(super) async fn batch(archive: &Archive, entries: &[Entry]) -> Result<Batch, Error> {
    let payouts = payouts::of(archive, ids(entries)).await?;
    rows::batch(
        entries,
        |entry| payouts.get(entry.source_id.as_ref()?).map(String::as_str),
        None,
    )
}

pub(super) fn replace<'a>(ids: impl Iterator<Item = &'a str>, rows: Vec<Batch>) -> Change {
    Change::Replace {
        table: rows::table(),
        filter: with_ids(ids),
        rows,
    }
}

pub(super) fn with_ids<'a>(ids: impl Iterator<Item = &'a str>) -> Filter {
    of_stripe().one_of_texts("source_id", ids)
}

pub(super) fn of_stripe() -> Filter {
    Filter::all().is("provider", Value::Text(Provider::Stripe.name()))
}

pub(super) fn ids(entries: &[Entry]) -> impl Iterator<Item = &str> {
    entries
        .iter()
        .filter_map(|entry| entry.source_id.as_deref())
}
