//! What syncs and verifications come to.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, civil::Date, tz::Offset};
use serde::Serialize;

use crate::{
    Error, Provider,
    accounts::{KnownAccount, Scope},
    provider::layout,
};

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

impl Ending {
    pub(crate) fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) => Some(error),
            _ => None,
        }
    }

    pub(crate) fn is_skipped(&self) -> bool {
        matches!(self, Self::Skipped(_))
    }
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

impl std::ops::AddAssign for Differences {
    fn add_assign(&mut self, other: Self) {
        self.missing += other.missing;
        self.extra += other.extra;
        self.changed += other.changed;
    }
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
    /// The ids of the accounts whose rows differ.
    pub differing_accounts: BTreeSet<String>,
}

impl Findings {
    pub(crate) fn ending(endings: Endings) -> Self {
        Self {
            endings,
            ..Self::default()
        }
    }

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
        self.differing_accounts.extend(other.differing_accounts);
        // Both providers have rows in the ledger.
        for (table, rows) in other.compared {
            *self.compared.entry(table).or_default() += rows;
        }
        for (day, found) in other.differences {
            *self.differences.entry(day).or_default() += found;
        }
    }
}

/// What has come of reading all the accounts that one provider's credentials reach.
#[derive(Default)]
pub(crate) struct Outcome {
    /// Its endings hold only the failures of the credentials' own account.
    pub(crate) findings: Findings,
    /// What failed among the connected accounts, and why.
    pub(crate) failures: Vec<(String, Error)>,
    /// The tables that those failures leave incomplete, each with the first reason.
    incomplete: Endings,
    /// The tables that an earlier sync has skipped too.
    pub(crate) skipped_before: Vec<String>,
    pub(crate) read: Vec<Scope>,
    pub(crate) unreached: Vec<KnownAccount>,
}

impl Outcome {
    pub(crate) fn of(scope: &Scope, findings: Findings) -> Self {
        let mut outcome = Self::default();
        outcome.add(scope, findings);
        outcome
    }

    pub(crate) fn skipped(provider: Provider, why: &Error) -> Self {
        let table = layout(provider).ledger_source();
        let ending = (table.clone(), Ending::Skipped(why.to_string()));
        Self {
            findings: Findings::ending([ending].into()),
            // The round tells of a whole provider itself.
            skipped_before: vec![table],
            ..Self::default()
        }
    }

    fn add(&mut self, scope: &Scope, mut findings: Findings) {
        if findings.differing_rows() > 0 {
            findings
                .differing_accounts
                .extend(scope.id().map(str::to_owned));
        }
        self.findings.merge(findings);
        self.read.push(scope.clone());
    }

    pub(crate) fn add_connected(&mut self, scope: &Scope, mut findings: Findings) {
        let account = scope.account.escape_debug();
        for (table, ending) in std::mem::take(&mut findings.endings) {
            if let Some(error) = ending.error() {
                self.failures
                    .push((format!("{table} of {account}"), error.clone()));
                let named = error.reworded(error.kind(), format!("{account}: {error}"));
                self.incomplete
                    .entry(table)
                    .or_insert(Ending::Failed(named));
            } else if self
                .findings
                .endings
                .get(&table)
                .is_none_or(Ending::is_skipped)
            {
                self.findings.endings.insert(table, ending);
            }
        }
        self.add(scope, findings);
    }

    /// Notes a failure that leaves every table incomplete.
    pub(crate) fn fail(&mut self, subject: impl ToString, error: Error) {
        let subject = subject.to_string();
        let named = error.reworded(error.kind(), format!("{subject}: {error}"));
        let read = self
            .findings
            .endings
            .iter()
            .filter(|(_, it)| !it.is_skipped());
        for (table, _) in read {
            let ending = || Ending::Failed(named.clone());
            self.incomplete.entry(table.clone()).or_insert_with(ending);
        }
        self.failures.push((subject, error));
    }

    /// A table counts as failed if it is for any account.
    pub(crate) fn into_findings(mut self) -> Findings {
        for (table, ending) in self.incomplete {
            let own = self
                .findings
                .endings
                .entry(table)
                .or_insert(Ending::Complete);
            if own.error().is_none() {
                *own = ending;
            }
        }
        self.findings
    }
}
