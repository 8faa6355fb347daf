//! What syncs and verifications come to.

use std::collections::BTreeMap;

use jiff::{Timestamp, civil::Date, tz::Offset};
use serde::Serialize;

use crate::Error;

/// How the work on one table ended.
#[derive(Clone, Debug)]
pub enum Ending {
    /// All of it was done.
    Complete,
    /// It was never synced, nobody asked for it, and the provider does not serve it, for this reason.
    Skipped(String),
    /// It stopped at a checkpoint.
    Failed(Error),
    /// The caller stopped its [`Round`](crate::Round), at a checkpoint.
    Stopped,
}

/// Each table's ending, by its name without the prefix.
pub type Endings = BTreeMap<String, Ending>;

/// How the rows of one table and day differ from the provider's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Differences {
    /// Rows that only the provider has.
    pub missing: u64,
    /// Rows that only the database has.
    pub extra: u64,
    /// Rows that both have, with other values.
    pub changed: u64,
}

/// What a verification found. It holds no row's contents.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// How the reading of each table ended.
    pub endings: Endings,
    /// How many of the provider's rows were compared, for each table.
    pub compared: BTreeMap<String, u64>,
    /// The tables and UTC days that differ.
    pub differences: BTreeMap<(String, Date), Differences>,
}

impl Findings {
    /// How many rows are missing, extra or changed.
    pub fn differing_rows(&self) -> u64 {
        let counts = self.differences.values();
        counts.map(|it| it.missing + it.extra + it.changed).sum()
    }

    pub(crate) fn count_compared(&mut self, table: &str, rows: usize) {
        *self.compared.entry(table.to_owned()).or_default() += rows as u64;
    }

    /// The counts for the day of `time`. Asking for them marks the day as different.
    pub(crate) fn on(&mut self, table: &str, time: Timestamp) -> &mut Differences {
        let day = Offset::UTC.to_datetime(time).date();
        self.differences.entry((table.to_owned(), day)).or_default()
    }

    /// Takes in what was found elsewhere.
    pub(crate) fn merge(&mut self, other: Self) {
        self.endings.extend(other.endings);
        // Both providers have rows in the ledger.
        for (table, rows) in other.compared {
            *self.compared.entry(table).or_default() += rows;
        }
        for (day, found) in other.differences {
            let all = self.differences.entry(day).or_default();
            all.missing += found.missing;
            all.extra += found.extra;
            all.changed += found.changed;
        }
    }
}
