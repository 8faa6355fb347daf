//! Turns movements that are known by their ids into rows of the ledger.

use std::collections::HashMap;

use paysluice_ledger::Entry;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{self as store, Filter, Select, TableDef};

use super::{balances, rows};
use crate::{Change, Destination, Error, select::all_cells};

/// What a follower has learnt of an account's money.
pub(crate) enum Booking {
    /// These entries replace all rows with the same `source_id`.
    Current(Vec<Entry>),
    /// The provider no longer has the records with these ids.
    Deleted(Vec<String>),
    /// A payout took the money of these records.
    PaidOut {
        payout: String,
        source_ids: Vec<String>,
        has_failed: bool,
    },
}

impl Booking {
    pub(crate) async fn writes(
        self,
        destination: &Destination,
    ) -> Result<Vec<store::Change>, Error> {
        let table = rows::table();
        let (filter, rows) = match self {
            Self::Current(entries) if entries.is_empty() => return Ok(Vec::new()),
            Self::Current(entries) => (
                with_source_ids(destination, source_ids(&entries)),
                vec![entry_rows(destination, &entries).await?],
            ),
            Self::Deleted(ids) => (with_source_ids(destination, ids), Vec::new()),
            Self::PaidOut {
                payout,
                source_ids,
                has_failed,
            } => return link(destination, &payout, source_ids, has_failed).await,
        };
        Ok(vec![store::Change::Replace {
            table,
            filter,
            rows,
        }])
    }
}

/// Each record's payout. It is a table of its own, so that a row which is booked later, or again,
/// still gets its `payout_id`.
pub(super) fn payout_members() -> TableDef {
    let fields = ["source_id", "payout_id"].map(|name| Field::required(name, Type::Text));
    let table = TableDef::new("_payout_members", Schema::new(fields));
    table.key(&["source_id"]).scoped_by("account_id")
}

/// The failed payouts that named a record before the payout in [`payout_members`] did.
pub(super) fn earlier_payouts() -> TableDef {
    let table = TableDef::new("_earlier_payouts", payout_members().schema().clone());
    table
        .key(&["source_id", "payout_id"])
        .scoped_by("account_id")
}

/// The ledger's rows for entries that are known by their ids.
pub(crate) async fn entry_rows(
    destination: &Destination,
    entries: &[Entry],
) -> Result<Batch, Error> {
    let payouts = payouts_of(destination, source_ids(entries).collect()).await?;
    let payout_of = |entry: &Entry| payouts.get(entry.source_id.as_ref()?).map(String::as_str);
    rows::batch(entries, payout_of, None)
}

pub(crate) fn with_source_ids(
    destination: &Destination,
    ids: impl IntoIterator<Item = impl Into<String>>,
) -> Filter {
    let own = rows::of_provider(destination.scope.provider);
    own.is("_cell", Value::Null).one_of_texts("source_id", ids)
}

/// The changes that remove all of the account's rows and balances.
pub(crate) async fn forget_account(destination: &Destination) -> Result<Vec<Change>, Error> {
    let mut changes = Vec::new();
    for table in [rows::table(), balances::table()] {
        if destination.archive.has_table(table.name()).await? {
            let own = rows::of_provider(destination.scope.provider);
            changes.push(Change::remove(table, own));
        }
    }
    Ok(changes)
}

fn source_ids(entries: &[Entry]) -> impl Iterator<Item = String> {
    entries.iter().filter_map(|entry| entry.source_id.clone())
}

async fn payouts_of(
    destination: &Destination,
    ids: Vec<String>,
) -> Result<HashMap<String, String>, Error> {
    let among = Filter::all().one_of_texts("source_id", ids);
    let links = links(destination, &payout_members(), among).await?;
    Ok(links.into_iter().collect())
}

async fn link(
    destination: &Destination,
    payout: &str,
    mut ids: Vec<String>,
    has_failed: bool,
) -> Result<Vec<store::Change>, Error> {
    // The rows of a payout that failed may be paid out again by a later one, and either may be
    // linked first.
    let mut earlier = payouts_of(destination, ids.clone()).await?;
    earlier.retain(|_, other| other != payout);
    if has_failed {
        ids.retain(|id| !earlier.contains_key(id));
        earlier.values_mut().for_each(|it| payout.clone_into(it));
    }
    if !earlier.is_empty() {
        destination.create(&[earlier_payouts()]).await?;
    }
    let own_rows = with_source_ids(destination, &ids);
    let members = ids.into_iter().map(|id| (id, payout.to_owned()));
    Ok(vec![
        save_links(earlier_payouts(), earlier)?,
        save_links(payout_members(), members)?,
        store::Change::set(&rows::table(), own_rows, "payout_id", Value::Text(payout)),
    ])
}

fn save_links(
    table: TableDef,
    links: impl IntoIterator<Item = (String, String)>,
) -> Result<store::Change, Error> {
    let links = links.into_iter();
    let (sources, payouts) = links.map(|(id, payout)| (Some(id), Some(payout))).unzip();
    let columns = [Column::Text(sources), Column::Text(payouts)];
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(store::Change::Upsert { table, rows })
}

/// Each record's id and its payout's, as one of the two tables of links has them.
pub(super) async fn links(
    destination: &Destination,
    table: &TableDef,
    filter: Filter,
) -> Result<Vec<(String, String)>, Error> {
    if !destination.archive.has_table(table.name()).await? {
        return Ok(Vec::new());
    }
    let link = |cells: [Value; 2]| match cells {
        [Value::Text(source), Value::Text(payout)] => Some((source.to_owned(), payout.to_owned())),
        _ => None,
    };
    let links = destination
        .archive
        .select(Select::new(table, filter))
        .await?;
    Ok(all_cells(&links).filter_map(link).collect())
}
