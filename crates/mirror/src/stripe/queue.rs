//! The objects that must be read again. The queue is a table, so that a crash loses none of it and
//! memory does not grow with it.

use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use paysluice_stripe::Resource;

use super::{
    cost::{self, PAGE, Step},
    spans::time,
    tables,
};
use crate::Error;

/// A top-level object that must be read again.
#[derive(Clone, Debug)]
pub(super) struct Wanted {
    pub(super) resource: Resource,
    pub(super) id: String,
    /// Without it, the object can only be fetched by id.
    pub(super) created: Option<i64>,
}

pub(super) fn table() -> TableDef {
    let schema = Schema::new([
        Field::required("resource", Type::Text),
        Field::required("id", Type::Text),
        Field::nullable("created", Type::Timestamp),
    ]);
    let table = TableDef::new("_stripe_queue", schema).key(&["id", "resource"]);
    // With an index that starts at `resource`, PostgreSQL walks a list's whole queue for each
    // removal, for as long as it has not analyzed the table.
    table.index(&["created", "resource"])
}

pub(super) fn of(resource: Resource) -> Filter {
    Filter::all().is("resource", Value::Text(resource.name()))
}

pub(super) fn add(wanted: &[Wanted]) -> Result<Change, Error> {
    let texts = |text: fn(&Wanted) -> &str| {
        Column::Text(wanted.iter().map(|it| Some(text(it).into())).collect())
    };
    let created = Column::Timestamp(wanted.iter().map(|it| it.created.map(time)).collect());
    let table = table();
    let columns = [texts(|it| it.resource.name()), texts(|it| &it.id), created];
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(Change::Upsert { table, rows })
}

pub(super) fn remove(resource: Resource, ids: &[String]) -> Change {
    Change::Replace {
        table: table(),
        filter: of(resource).one_of_texts("id", ids),
        rows: Vec::new(),
    }
}

pub(super) async fn ids(
    archive: &Archive,
    filter: Filter,
    most: usize,
) -> Result<Vec<String>, Error> {
    tables::select_ids(archive, Select::new(&table(), filter).limit(most)).await
}

/// How to read the objects of these seconds, newest first. It stops once that takes over `most` requests.
pub(super) async fn steps(
    archive: &Archive,
    resource: Resource,
    mut wanted: &[i64],
    most: usize,
) -> Result<Vec<Step>, Error> {
    let (table, mut steps, mut requests) = (tables::table(resource), Vec::new(), 0);
    while let Some(newest) = wanted.first().filter(|_| requests <= most) {
        let older = Filter::all().before("created", time(newest + 1));
        let sample = cost::sample_size(wanted).min(most * PAGE + 1);
        let stored =
            tables::select_seconds(archive, Select::new(&table, older).limit(sample)).await?;
        let Some(mut step) = cost::next_step(wanted, &stored) else {
            break;
        };
        step.pages += resource.passes() - 1;
        requests += step.requests();
        wanted = wanted.get(step.wanted..).unwrap_or_default();
        steps.push(step);
    }
    Ok(steps)
}
