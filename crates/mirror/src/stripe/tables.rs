//! Stripe's tables in the archive, and the queue of objects that must be read again.

use std::sync::Arc;

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, State, TableDef};
use paysluice_stripe::{Object, Reread, Resource};
use serde::{Serialize, de::DeserializeOwned};

use super::spans::time;
use crate::{Error, standing::remembered};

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

/// Marks the rows that belong to these top-level objects.
pub(super) fn mark_deleted(resource: Resource, owners: &[String]) -> Change {
    let filter = Filter::all().one_of_texts(owner(resource), owners);
    Change::set(&table(resource), filter, "deleted", Value::Bool(true))
}

/// A top-level object that must be read again.
#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub(super) resource: Resource,
    pub(super) id: String,
    /// Without it, the object can only be fetched by id.
    pub(super) created: Option<i64>,
}

/// The queue is a table, so that a crash loses none of it and memory does not grow with it.
pub(super) fn queue() -> TableDef {
    let schema = Schema::new([
        Field::required("resource", Type::Text),
        Field::required("id", Type::Text),
        Field::nullable("created", Type::Timestamp),
    ]);
    let table = TableDef::new("_stripe_queue", schema).key(&["resource", "id"]);
    table.index(&["resource", "created"])
}

pub(super) fn queued(resource: Resource) -> Filter {
    Filter::all().is("resource", Value::Text(resource.name()))
}

pub(super) fn enqueue(wanted: &[Wanted]) -> Result<Change, Error> {
    let texts = |text: fn(&Wanted) -> &str| {
        Column::Text(wanted.iter().map(|it| Some(text(it).into())).collect())
    };
    let created = Column::Timestamp(wanted.iter().map(|it| it.created.map(time)).collect());
    let table = queue();
    let columns = [texts(|it| it.resource.name()), texts(|it| &it.id), created];
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(Change::Upsert { table, rows })
}

pub(super) fn dequeue(resource: Resource, ids: &[String]) -> Change {
    Change::Replace {
        table: queue(),
        filter: queued(resource).one_of_texts("id", ids),
        rows: Vec::new(),
    }
}

pub(super) async fn select_ids(archive: &Archive, select: Select) -> Result<Vec<String>, Error> {
    first_column(archive, select.columns(&["id"]), |cell| match cell {
        Value::Text(id) => Some(id.to_owned()),
        _ => None,
    })
    .await
}

/// When the rows were created, newest first.
pub(super) async fn select_seconds(archive: &Archive, select: Select) -> Result<Vec<i64>, Error> {
    let select = select.columns(&["created"]).descending("created");
    first_column(archive, select, |cell| Some(instant(cell)?.as_second())).await
}

pub(super) fn instant(cell: Value<'_>) -> Option<Timestamp> {
    match cell {
        Value::Timestamp(time) => Some(time),
        _ => None,
    }
}

async fn first_column<T>(
    archive: &Archive,
    select: Select,
    read: fn(Value<'_>) -> Option<T>,
) -> Result<Vec<T>, Error> {
    let mut cells = Vec::new();
    for batch in archive.select(select).await? {
        cells.extend((0..batch.len()).filter_map(|row| read(batch.row(row).next()?)));
    }
    Ok(cells)
}

pub(super) fn recall<T: DeserializeOwned>(state: &State, key: &str) -> Result<Option<T>, Error> {
    remembered(state, key, |text| serde_json::from_str(text).ok())
}

pub(super) fn remember(key: String, value: &impl Serialize) -> Result<Change, Error> {
    let text = serde_json::to_string(value).map_err(Error::failed)?;
    Ok(Change::state(key, text))
}
