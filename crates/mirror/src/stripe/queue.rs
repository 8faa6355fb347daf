//! The objects that must be read again. The queue is a table, so that a crash loses none of it and
//! memory does not grow with it.

use std::collections::{BTreeSet, HashSet};

use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};
use paysluice_stripe::Resource;

use super::{
    cost::{self, PAGE, ReadStep},
    spans::time,
    tables::{self, ACCOUNT_ID},
};
use crate::{
    Change, Error,
    select::{all_cells, texts},
};

/// A top-level object that must be read again.
#[derive(Clone, Debug)]
pub(super) struct QueuedObject {
    pub(super) resource: Resource,
    pub(super) id: String,
    /// Without it, the object can only be fetched by id.
    pub(super) created: Option<i64>,
}

/// Why an object is in the queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    /// An event, or another object, tells of a change. The effects of that are queued too.
    Announced,
    /// It may have changed with no event.
    Recheck,
    /// Reading it failed at this second.
    Failed(i64),
}

pub(super) fn table() -> TableDef {
    let schema = Schema::new([
        Field::required("resource", Type::Text),
        Field::required("id", Type::Text),
        Field::nullable("created", Type::Timestamp),
        Field::nullable("is_recheck", Type::Bool),
        Field::nullable("failed_at", Type::Timestamp),
    ]);
    let table = TableDef::new("_stripe_queue", schema)
        .key(&["id", "resource"])
        .added(&["is_recheck", "failed_at"]);
    table
        .scoped_by(ACCOUNT_ID)
        .index(&[ACCOUNT_ID, "resource", "created"])
}

pub(super) fn of(resource: Resource) -> Filter {
    Filter::all().is("resource", Value::Text(resource.name()))
}

/// Those that no run has failed to read.
pub(super) fn untried(resource: Resource) -> Filter {
    of(resource).is("failed_at", Value::Null)
}

pub(super) fn announced(resource: Resource) -> Filter {
    untried(resource).is("is_recheck", Value::Null)
}

pub(super) fn rechecks(resource: Resource) -> Filter {
    of(resource).is("is_recheck", Value::Bool(true))
}

pub(super) fn add(wanted: &[QueuedObject], reason: Reason) -> Result<Change, Error> {
    let texts = |text: fn(&QueuedObject) -> &str| {
        Column::Text(wanted.iter().map(|it| Some(text(it).into())).collect())
    };
    let created = Column::Timestamp(wanted.iter().map(|it| it.created.map(time)).collect());
    let table = table();
    let (is_recheck, failed_at) = match reason {
        Reason::Announced => (None, None),
        Reason::Recheck => (Some(true), None),
        Reason::Failed(second) => (None, Some(time(second))),
    };
    let columns = [
        texts(|it| it.resource.name()),
        texts(|it| &it.id),
        created,
        Column::Bool(vec![is_recheck; wanted.len()]),
        Column::Timestamp(vec![failed_at; wanted.len()]),
    ];
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(Change::Current { table, rows })
}

/// As [`add`], but an object that is queued already keeps what is known of it.
pub(super) async fn add_missing(
    archive: &Archive,
    mut wanted: Vec<QueuedObject>,
    reason: Reason,
) -> Result<Change, Error> {
    if !wanted.is_empty() {
        let among = Filter::all().one_of_texts("id", wanted.iter().map(|it| &it.id));
        let queued = archive.select(Select::new(&table(), among)).await?;
        let keys = all_cells(&queued).filter_map(|cells| match cells {
            [Value::Text(resource), Value::Text(id)] => Some((resource, id)),
            _ => None,
        });
        let queued: HashSet<_> = keys.collect();
        wanted.retain(|it| !queued.contains(&(it.resource.name(), it.id.as_str())));
    }
    add(&wanted, reason)
}

pub(super) fn remove(resource: Resource, ids: &[String]) -> Change {
    remove_where(of(resource).one_of_texts("id", ids))
}

pub(super) fn remove_where(filter: Filter) -> Change {
    Change::remove(table(), filter)
}

pub(super) async fn ids(
    archive: &Archive,
    filter: Filter,
    most: usize,
) -> Result<Vec<String>, Error> {
    tables::select_ids(archive, Select::new(&table(), filter).limit(most)).await
}

/// The ids that could not be read, those that have waited longest first.
pub(super) async fn failed(
    archive: &Archive,
    resource: Resource,
    most: usize,
) -> Result<Vec<String>, Error> {
    let failed = Select::new(&table(), of(resource).not_null("failed_at"));
    tables::select_ids(archive, failed.ascending("failed_at").limit(most)).await
}

pub(super) fn all_untried() -> Filter {
    Filter::all().is("failed_at", Value::Null)
}

/// The lists that have such objects in the queue.
pub(super) async fn lists_with(
    archive: &Archive,
    objects: Filter,
) -> Result<BTreeSet<Resource>, Error> {
    let lists = Select::new(&table(), objects).columns(&["resource"]);
    let names = archive.select(lists.distinct()).await?;
    Ok(texts(&names).filter_map(|name| name.parse().ok()).collect())
}

/// How to read the objects of these seconds, newest first. It stops once that takes over `most` requests.
pub(super) async fn steps(
    archive: &Archive,
    resource: Resource,
    mut wanted: &[i64],
    most: usize,
) -> Result<Vec<ReadStep>, Error> {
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
