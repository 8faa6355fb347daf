//! Finds stored records by the ids that other records name.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use jiff::Timestamp;
use paysluice_schema::{Batch, Decimal, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};

use crate::{
    Error, Provider,
    books::rows::amount,
    provider::layout,
    select::{instant, text},
};

/// Reads the tables that details come from. One that is not synced has no records.
#[derive(Clone, Debug)]
pub(crate) struct Lookup {
    archive: Archive,
    synced: Arc<BTreeSet<String>>,
}

impl Lookup {
    pub(crate) async fn new(archive: &Archive) -> Result<Self, Error> {
        let mut synced = BTreeSet::new();
        for provider in Provider::ALL {
            for source in layout(provider).detail_finder().sources() {
                if archive.has_table(source.table.name()).await? {
                    synced.insert(source.table.name().to_owned());
                }
            }
        }
        Ok(Self {
            archive: archive.clone(),
            synced: Arc::new(synced),
        })
    }

    pub(crate) fn scoped(&self, account: &str) -> Self {
        Self {
            archive: self.archive.scoped(account),
            synced: Arc::clone(&self.synced),
        }
    }

    pub(super) fn has(&self, table: &TableDef) -> bool {
        self.synced.contains(table.name())
    }

    /// These columns of the records that have one of `keys` in the first of them.
    pub(crate) async fn find(
        &self,
        table: &TableDef,
        columns: &'static [&'static str],
        keys: Vec<&str>,
    ) -> Result<Found, Error> {
        let mut found = Found {
            columns,
            batches: Vec::new(),
            places: HashMap::new(),
        };
        let keys = BTreeSet::from_iter(keys);
        if let Some(key) = columns.first()
            && self.has(table)
            && !keys.is_empty()
        {
            let select = Select::new(table, Filter::all().one_of_texts(key, keys));
            found.batches = self.archive.select(select.columns(columns)).await?;
        }
        for (number, batch) in found.batches.iter().enumerate() {
            for row in 0..batch.len() {
                if let Some(key) = batch.row(row).next().and_then(text) {
                    let places = found.places.entry(key.to_owned()).or_default();
                    places.push((number, row));
                }
            }
        }
        Ok(found)
    }
}

/// The records of one lookup.
pub(crate) struct Found {
    columns: &'static [&'static str],
    batches: Vec<Batch>,
    /// For each key, the batches and rows that have it.
    places: HashMap<String, Vec<(usize, usize)>>,
}

impl Found {
    /// The records with this key, in no order.
    pub(crate) fn all(&self, key: Option<&str>) -> impl Iterator<Item = Record<'_>> + use<'_> {
        let places = key.and_then(|key| self.places.get(key));
        places.into_iter().flatten().map(|&(batch, row)| Record {
            columns: self.columns,
            batch: Some(&self.batches[batch]),
            row,
        })
    }

    /// The record with this key, of which there is at most one.
    pub(crate) fn get(&self, key: Option<&str>) -> Record<'_> {
        self.all(key).next().unwrap_or_default()
    }
}

/// A stored record. The default stands for one that is missing, and is null in every column.
#[derive(Clone, Copy, Default)]
pub(crate) struct Record<'a> {
    columns: &'static [&'static str],
    batch: Option<&'a Batch>,
    row: usize,
}

impl<'a> Record<'a> {
    pub(crate) fn exists(self) -> bool {
        self.batch.is_some()
    }

    /// Itself, unless it is missing.
    pub(crate) fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub(crate) fn cell(self, column: &str) -> Value<'a> {
        let position = self.columns.iter().position(|&name| name == column);
        let cell = self.batch.zip(position);
        cell.map_or(Value::Null, |(batch, at)| batch.columns()[at].get(self.row))
    }

    /// Empty text tells nothing, and so counts as null.
    pub(crate) fn text(self, column: &str) -> Option<&'a str> {
        text(self.cell(column)).filter(|text| !text.is_empty())
    }

    pub(crate) fn amount(self, column: &str) -> Option<Decimal> {
        amount(self.cell(column))
    }

    pub(crate) fn integer(self, column: &str) -> Option<i64> {
        match self.cell(column) {
            Value::Int(value) => Some(value),
            _ => None,
        }
    }

    pub(crate) fn time(self, column: &str) -> Option<Timestamp> {
        instant(self.cell(column))
    }
}
