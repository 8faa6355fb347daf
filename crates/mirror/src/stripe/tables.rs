//! Stripe's tables in the archive.

use std::{
    collections::HashMap,
    sync::{LazyLock, Mutex, PoisonError},
};

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Type, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};
use paysluice_stripe::{Object, Resource, sync::Reread};

use super::list_position::{DAY, RECENT};
use crate::{
    Change, Error,
    records::{with_columns_of, with_own_columns},
    select::{texts, times},
};

/// The column that says whose a row is.
pub(super) const ACCOUNT_ID: &str = "account_id";

pub(crate) fn table(resource: Resource) -> TableDef {
    static TABLES: LazyLock<Mutex<HashMap<Resource, TableDef>>> = LazyLock::new(Mutex::default);
    let mut tables = TABLES.lock().unwrap_or_else(PoisonError::into_inner);
    tables
        .entry(resource)
        .or_insert_with(|| define(resource))
        .clone()
}

fn define(resource: Resource) -> TableDef {
    let schema = resource.schema();
    let deleted = Field::required("deleted", Type::Bool);
    let fields = schema.fields().iter().cloned().chain([deleted]);
    let table = TableDef::new(resource.table(), schema.with_fields(fields)).key(resource.key());
    let table = table.scoped_by(ACCOUNT_ID).stamped("created");
    let table = with_columns_of(resource, table.described(resource.description()));
    // This one is for users' queries and for the lake, which span accounts.
    let table = table.index(&["created"]);
    if resource.parent().is_some() {
        return table;
    }
    let table = table.index(&[ACCOUNT_ID, "created"]);
    let table = match resource.reread() {
        // All objects of the last week are read again anyway, whatever their status.
        Reread::Open { days, .. }
            if resource.has_silent_edits() && i64::from(days) * DAY <= RECENT =>
        {
            table
        }
        Reread::Open { .. } => table.index(&[ACCOUNT_ID, "status", "created"]),
        _ => table,
    };
    // The ledger's details go from a payment to these objects, which it does not name.
    let payment_columns: &[_] = if resource == Resource::CHECKOUT_SESSIONS {
        &["payment_intent", "invoice"]
    } else if resource == Resource::INVOICE_PAYMENTS {
        &["payment_payment_intent", "payment_charge"]
    } else {
        &[]
    };
    payment_columns
        .iter()
        .fold(table, |table, column| table.index(&[column]))
}

/// The column that holds the id of the top-level object to which a row belongs.
pub(super) fn owner(resource: Resource) -> &'static str {
    resource.parent().map_or("id", |_| "parent_id")
}

/// The objects as rows of [`table`].
pub(crate) fn rows(resource: Resource, objects: Vec<Object>) -> Result<Batch, Error> {
    marked_rows(resource, objects, |_| false)
}

pub(super) fn marked_rows(
    resource: Resource,
    objects: Vec<Object>,
    is_deleted: impl Fn(&Object) -> bool,
) -> Result<Batch, Error> {
    let deleted = Column::Bool(objects.iter().map(|it| Some(is_deleted(it))).collect());
    with_own_columns(
        table(resource).schema(),
        &resource.batch(objects)?,
        [deleted],
    )
}

pub(super) fn mark_deleted(resource: Resource, filter: Filter) -> Change {
    let table = table(resource);
    Change::Deleted { table, filter }
}

/// The rows that are not marked as deleted.
pub(crate) fn present() -> Filter {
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
