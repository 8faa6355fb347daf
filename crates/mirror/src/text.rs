//! A status and a verification's differences, as text for people and JSON for programs.

use std::ops::Range;

use jiff::Timestamp;
use serde::Serialize;

use crate::{Account, Coverage, Findings, Health, Status, TableStatus};

/// With more accounts of one provider, only those that need attention get a line.
const MOST_ACCOUNTS_LISTED: usize = 5;

impl Status {
    /// The accounts, and then the tables in aligned columns.
    pub fn to_table(&self) -> String {
        let by_provider = self
            .accounts
            .chunk_by(|one, other| one.provider == other.provider);
        let accounts: String = by_provider.map(account_lines).collect();
        let heading = ["TABLE", "ROWS", "LAST SUCCESS", "COVERED"];
        accounts + "\n" + &aligned(heading, self.tables.iter().map(table_cells), &[1])
    }
}

/// The accounts of one provider.
fn account_lines(accounts: &[Account]) -> String {
    let Some(first) = accounts
        .first()
        .filter(|_| accounts.len() > MOST_ACCOUNTS_LISTED)
    else {
        return accounts.iter().map(account_line).collect();
    };
    let having = |test: fn(&Health) -> bool| {
        accounts
            .iter()
            .filter(move |it| it.health.as_ref().is_some_and(test))
    };
    let needs_attention =
        |it: &Health| !it.has_left && (it.failure.is_some() || it.last_success.is_none());
    let behind = having(needs_attention).count();
    let left = having(|it| it.has_left).count();
    let summary = format!(
        "{}: {} accounts; {} synced, {behind} in need of attention, {left} gone from the platform\n",
        first.provider,
        accounts.len(),
        accounts.len() - behind - left,
    );
    let platforms =
        having(|it| it.platform.is_none() && it.failure.is_none() && it.last_success.is_some());
    let listed = having(needs_attention).chain(platforms.take(MOST_ACCOUNTS_LISTED));
    summary + &listed.map(account_line).collect::<String>()
}

fn describe_health(health: &Health) -> String {
    match (&health.failure, health.last_success) {
        _ if health.has_left => "; it has left the platform".to_owned(),
        (Some(why), _) => format!("; its last sync failed: {why}"),
        (None, Some(time)) => format!("; last synced at {time}"),
        (None, None) => "; no sync of it has come to its end".to_owned(),
    }
}

fn account_line(account: &Account) -> String {
    let facts = [
        ("account", &account.id),
        ("mode", &account.mode),
        ("API version", &account.api_version),
    ];
    let known = facts
        .into_iter()
        .filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?.escape_debug())));
    let facts = known.collect::<Vec<_>>().join(", ");
    let health = account.health.as_ref().map(describe_health);
    format!(
        "{}: {facts}{}\n",
        account.provider,
        health.unwrap_or_default()
    )
}

fn table_cells(table: &TableStatus) -> [String; 4] {
    let ranges = table.progress.covered.ranges().iter().map(|range| {
        let since = since(range).unwrap_or_else(|| "the first record".into());
        format!("{since} to {}", range.end)
    });
    let covered = ranges.reduce(|all, next| format!("{all}, {next}"));
    let success = table.progress.last_success.map(|time| time.to_string());
    let [success, covered] = [success, covered].map(|it| it.unwrap_or_else(|| "-".into()));
    [table.name.clone(), table.rows.to_string(), success, covered]
}

/// `None` stands for the account's first record.
fn since(range: &Range<Timestamp>) -> Option<String> {
    (range.start != Coverage::BEGINNING).then(|| range.start.to_string())
}

/// How a [`TableStatus`] is serialized.
#[derive(Serialize)]
pub(crate) struct TableRecord {
    table: String,
    rows: u64,
    covered: Vec<RangeRecord>,
    last_success: Option<String>,
}

#[derive(Serialize)]
struct RangeRecord {
    since: Option<String>,
    until: String,
}

impl From<TableStatus> for TableRecord {
    fn from(table: TableStatus) -> Self {
        let range = |range: &Range<Timestamp>| RangeRecord {
            since: since(range),
            until: range.end.to_string(),
        };
        Self {
            table: table.name,
            rows: table.rows,
            covered: table.progress.covered.ranges().iter().map(range).collect(),
            last_success: table.progress.last_success.map(|time| time.to_string()),
        }
    }
}

impl Findings {
    /// The differences by table and day in aligned columns, or nothing if there are none.
    pub fn to_table(&self) -> String {
        if self.differing_rows() == 0 {
            return String::new();
        }
        let rows = self.differences.iter().map(|((table, day), it)| {
            let [missing, extra, changed] =
                [it.missing, it.extra, it.changed].map(|count| count.to_string());
            [table.clone(), day.to_string(), missing, extra, changed]
        });
        let heading = ["TABLE", "DAY", "MISSING", "EXTRA", "CHANGED"];
        aligned(heading, rows, &[2, 3, 4])
    }
}

/// Lines up cells under a heading. The columns at the positions in `numbers` align to the right.
fn aligned<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    numbers: &[usize],
) -> String {
    let rows: Vec<_> = std::iter::once(heading.map(String::from))
        .chain(rows)
        .collect();
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..N {
        let width = rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        for (line, row) in lines.iter_mut().zip(&rows) {
            *line += &if numbers.contains(&column) {
                format!("{:>width$}  ", row[column])
            } else {
                format!("{:width$}  ", row[column])
            };
        }
    }
    let ended = lines.iter().map(|line| line.trim_end().to_owned() + "\n");
    ended.collect()
}
