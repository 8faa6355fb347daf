//! Notes the customers and the parts of the catalogue that stored rows name and the tables lack.
//!
//! They wait in a table until all lists have been read, since a listing may yet bring them.

use std::collections::{BTreeMap, BTreeSet};

use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};
use paysluice_stripe::{Object, Resource};

use super::{
    queue,
    tables::{self, ACCOUNT_ID},
    tracking::Tracked,
};
use crate::{Change, Error};

pub(super) fn table() -> TableDef {
    let schema = Schema::new([
        Field::required("resource", Type::Text),
        Field::required("id", Type::Text),
        // Stripe keeps no trace of a deleted product or coupon, so asking again is of no use.
        Field::required("is_unknown", Type::Bool),
    ]);
    let table = TableDef::new("_stripe_references", schema).key(&["id", "resource"]);
    table
        .scoped_by(ACCOUNT_ID)
        .index(&[ACCOUNT_ID, "is_unknown", "resource"])
}

/// Those that are still to be fetched.
pub(super) fn all_wanted() -> Filter {
    Filter::all().is("is_unknown", Value::Bool(false))
}

pub(super) fn wanted(list: Resource) -> Filter {
    all_wanted().is("resource", Value::Text(list.name()))
}

pub(super) fn remove(list: Resource, ids: impl IntoIterator<Item = impl Into<String>>) -> Change {
    Change::remove(table(), queue::of(list).one_of_texts("id", ids))
}

pub(super) fn save(list: Resource, ids: Vec<String>, is_unknown: bool) -> Result<Change, Error> {
    let (table, count) = (table(), ids.len());
    let columns = [
        Column::Text(vec![Some(list.name().to_owned()); count]),
        Column::Text(ids.into_iter().map(Some).collect()),
        Column::Bool(vec![Some(is_unknown); count]),
    ];
    let rows = Batch::new(table.schema().clone(), columns)?;
    Ok(Change::Current { table, rows })
}

/// The ids that some objects name, by their list.
#[derive(Default)]
pub(super) struct Named(BTreeMap<Resource, BTreeSet<String>>);

impl Named {
    pub(super) fn add(&mut self, object: &Object, tracked: &Tracked) {
        if tracked.is_empty() {
            return;
        }
        object.references(|list, id| {
            if tracked.has(list) && !id.is_empty() {
                self.0.entry(list).or_default().insert(id.to_owned());
            }
        });
    }

    pub(super) fn append(&mut self, other: Self) {
        for (list, ids) in other.0 {
            self.0.entry(list).or_default().extend(ids);
        }
    }

    /// Leaves only those that are neither stored nor noted.
    pub(super) async fn keep_missing(&mut self, archive: &Archive) -> Result<(), Error> {
        for (&list, ids) in &mut self.0 {
            let mut places = vec![(table(), queue::of(list))];
            if archive.has_table(&list.table()).await? {
                places.insert(0, (tables::table(list), Filter::all()));
            }
            for (table, filter) in places {
                if !ids.is_empty() {
                    let among = Select::new(&table, filter.one_of_texts("id", &*ids));
                    for known in tables::select_ids(archive, among).await? {
                        ids.remove(&known);
                    }
                }
            }
        }
        Ok(())
    }

    /// The changes that have them fetched.
    pub(super) fn into_changes(self) -> Result<Vec<Change>, Error> {
        let lists = self.0.into_iter().filter(|(_, ids)| !ids.is_empty());
        lists
            .map(|(list, ids)| save(list, Vec::from_iter(ids), false))
            .collect()
    }
}
