//! The table in which an archive describes itself and remembers values.

use std::collections::BTreeMap;

use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};

use super::{Change, Filter, TableDef};
use crate::Error;

pub(super) const NAME: &str = "_paysluice";
pub(super) const FORMAT_KEY: &str = "format";
pub(super) const FORMAT: u32 = 2;
/// Tells the archive, and its backups, from all others.
pub(super) const ID_KEY: &str = "id";
/// `table.NAME` is set for each table that the archive made, to another value each time.
const OWNED: &str = "table.";

/// All that an archive remembers.
pub type State = BTreeMap<String, String>;

pub(super) fn table() -> TableDef {
    let fields = ["key", "value"].map(|name| Field::required(name, Type::Text));
    TableDef::new(NAME, Schema::new(fields)).key(&["key"])
}

pub(super) fn owned_key(table: &str) -> String {
    format!("{OWNED}{table}")
}

/// This key is set while the table lacks its deferred indexes.
pub(super) fn deferred_key(table: &str) -> String {
    format!("{table}.indexes_deferred")
}

/// The tables that the archive made, without the prefix. Some may have been dropped.
pub(super) fn owned(state: &State) -> impl Iterator<Item = &str> {
    state.keys().filter_map(|key| key.strip_prefix(OWNED))
}

/// Sets or removes a key, as a change to the rows of the table of state.
pub(super) fn change(key: String, value: Option<String>) -> Result<Change, Error> {
    let table = table();
    Ok(match value {
        Some(value) => {
            let columns = [key, value].map(|text| Column::Text(vec![Some(text)]));
            let rows = Batch::new(table.schema().clone(), columns)?;
            Change::Upsert { table, rows }
        }
        None => Change::Replace {
            table,
            filter: Filter::all().is("key", Value::Text(&key)),
            rows: Vec::new(),
        },
    })
}

pub(super) fn read(batches: &[Batch]) -> State {
    let rows = batches
        .iter()
        .flat_map(|batch| (0..batch.len()).map(|row| batch.row(row)));
    rows.filter_map(|mut row| match (row.next()?, row.next()?) {
        (Value::Text(key), Value::Text(value)) => Some((key.to_owned(), value.to_owned())),
        _ => None,
    })
    .collect()
}

pub(super) fn check_format(state: &State, name: &str) -> Result<(), Error> {
    match state.get(FORMAT_KEY).map(|text| text.parse::<u32>()) {
        Some(Ok(1..=FORMAT)) => Ok(()),
        Some(Ok(newer)) if newer > FORMAT => Err(Error::mismatch(format!(
            "the database has format {newer}, and this paysluice knows none after {FORMAT}; \
             upgrade paysluice"
        ))),
        _ => Err(foreign(name)),
    }
}

pub(super) fn foreign(table: &str) -> Error {
    Error::mismatch(format!(
        "the table `{table}` exists, and no sync made it; rename it, or keep the two apart with --prefix"
    ))
}
