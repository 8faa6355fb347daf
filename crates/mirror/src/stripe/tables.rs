//! Stripe's tables in the archive.

use std::sync::Arc;

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, State, TableDef};
use paysluice_stripe::{Object, Reread, Resource};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Error,
    select::{texts, times},
    standing::remembered,
};

pub(super) fn table(resource: Resource) -> TableDef {
    let schema = resource.schema();
    let deleted = Field::required("deleted", Type::Bool);
    let fields = schema.fields().iter().cloned().chain([deleted]);
    let table = TableDef::new(resource.table(), schema.with_fields(fields)).key(resource.key());
    match resource.reread() {
        _ if resource.parent().is_some() => table,
        Reread::Open { .. } => table.index(&["created"]).index(&["status", "created"]),
        _ => table.index(&["created"]),
    }
}

/// The column that holds the id of the top-level object to which a row belongs.
pub(super) fn owner(resource: Resource) -> &'static str {
    resource.parent().map_or("id", |_| "parent_id")
}

/// The objects as rows of [`table`].
pub(super) fn rows(resource: Resource, objects: Vec<Object>) -> Result<Batch, Error> {
    let batch = resource.batch(objects)?;
    let deleted = Arc::new(Column::Bool(vec![Some(false); batch.len()]));
    let columns = batch.columns().iter().cloned().chain([deleted]);
    Ok(Batch::new(table(resource).schema().clone(), columns)?)
}

pub(super) fn mark_deleted(resource: Resource, filter: Filter) -> Change {
    Change::set(&table(resource), filter, "deleted", Value::Bool(true))
}

/// The rows that are not marked as deleted.
pub(super) fn present() -> Filter {
    Filter::all().is("deleted", Value::Bool(false))
}

pub(super) async fn select_ids(archive: &Archive, select: Select) -> Result<Vec<String>, Error> {
    let ids = archive.select(select.columns(&["id"])).await?;
    Ok(texts(&ids).map(str::to_owned).collect())
}

/// When the rows were created, newest first.
pub(super) async fn select_seconds(archive: &Archive, select: Select) -> Result<Vec<i64>, Error> {
    let created = archive
        .select(select.columns(&["created"]).descending("created"))
        .await?;
    Ok(times(&created).map(Timestamp::as_second).collect())
}

pub(super) fn recall<T: DeserializeOwned>(state: &State, key: &str) -> Result<Option<T>, Error> {
    remembered(state, key, |text| serde_json::from_str(text).ok())
}

pub(super) fn remember(key: String, value: &impl Serialize) -> Result<Change, Error> {
    let text = serde_json::to_string(value).map_err(Error::failed)?;
    Ok(Change::state(key, text))
}
