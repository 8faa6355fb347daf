//! What a publish has done so far.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

/// May be read while a publish runs, and after it has failed. Give each publish a new one.
#[derive(Debug, Default)]
pub struct Progress {
    rows_written: AtomicU64,
    tables: Mutex<BTreeMap<String, Published>>,
}

/// A table that is equal to the database's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published {
    /// Its path or URL.
    pub location: String,
    /// Its version in Delta's log.
    pub version: u64,
    /// Whether this publish committed that version.
    pub is_new: bool,
    /// How many rows it has.
    pub rows: u64,
    /// How many of those were written anew, changed or not.
    pub rows_written: u64,
}

impl Progress {
    /// The rows that have been written to files, committed or not.
    pub fn rows_written(&self) -> u64 {
        self.rows_written.load(Ordering::Relaxed)
    }

    /// The tables that are done, by their names in the lake.
    pub fn tables(&self) -> BTreeMap<String, Published> {
        self.lock().clone()
    }

    pub(crate) fn add_rows(&self, rows: usize) {
        self.rows_written.fetch_add(rows as u64, Ordering::Relaxed);
    }

    /// A later try finds a table up to date that an earlier one has committed.
    pub(crate) fn add_table(&self, name: &str, table: Published) {
        let mut tables = self.lock();
        if tables
            .get(name)
            .is_none_or(|it| it.version != table.version)
        {
            tables.insert(name.to_owned(), table);
        }
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, Published>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
