//! What a publish has done so far.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

/// What a publish has done, which may be read while it runs and after it has failed. Give each
/// publish a new one.
#[derive(Debug, Default)]
pub struct Progress {
    rows_written: AtomicU64,
    tables: Mutex<BTreeMap<String, Published>>,
    current: Mutex<Option<Writing>>,
}

/// The table that is being written.
#[derive(Clone, Debug)]
pub struct Writing {
    /// Its name in the database, without the prefix.
    pub table: String,
    /// When its writing began.
    pub started: Instant,
    /// How many of its rows are to be written.
    pub rows_due: u64,
    /// How many of those have been.
    pub rows_written: u64,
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
        lock(&self.tables).clone()
    }

    /// The table whose writing began last.
    pub fn writing(&self) -> Option<Writing> {
        lock(&self.current).clone()
    }

    pub(crate) fn start_table(&self, table: &str, rows_due: u64) {
        *lock(&self.current) = Some(Writing {
            table: table.to_owned(),
            started: Instant::now(),
            rows_due,
            rows_written: 0,
        });
    }

    pub(crate) fn add_rows(&self, rows: usize) {
        if let Some(writing) = lock(&self.current).as_mut() {
            writing.rows_written += rows as u64;
        }
        self.rows_written.fetch_add(rows as u64, Ordering::Relaxed);
    }

    /// Keeps the first report of a version. A publish that starts over finds the tables up to date
    /// that it has just committed, and would report them as unchanged.
    pub(crate) fn add_table(&self, name: &str, table: Published) {
        let mut tables = lock(&self.tables);
        if tables
            .get(name)
            .is_none_or(|it| it.version != table.version)
        {
            tables.insert(name.to_owned(), table);
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
