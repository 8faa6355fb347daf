//! What leads a report of several accounts: a summary, and those that need attention.

use std::collections::BTreeSet;

use paysluice_ledger::{AccountCoverage, BookStatement, Outcome, Statement};

use crate::words::{Clock, describe_coverage};

/// Counts the accounts by their state, and names those that differ or are not fully synced.
/// It has no lines if each provider has one account.
pub(crate) fn summary(statement: &Statement, clock: &Clock) -> Vec<String> {
    let coverage = &statement.coverage;
    if coverage.len() < 2 || !coverage.iter().any(|it| it.owner.is_one_of_several) {
        return Vec::new();
    }
    let checks = || statement.books.iter().map(|book| &book.check);
    let accounts_where = |test: fn(Outcome) -> bool| -> BTreeSet<_> {
        let found = checks().filter(|check| test(check.outcome));
        found
            .map(|check| (check.book.provider, &check.owner.id))
            .collect()
    };
    let differing = accounts_where(|it| matches!(it, Outcome::Differs { .. }));
    let unchecked = accounts_where(|it| matches!(it, Outcome::Unchecked(_)));
    let with_rows = accounts_where(|_| true);
    let state = |own: &AccountCoverage| match (own.provider, &own.owner.id) {
        account if differing.contains(&account) => "with a difference",
        _ if own.falls_short => "not fully synced",
        _ if own.owner.has_left => "gone from the platform",
        account if unchecked.contains(&account) => "not fully checked",
        account if with_rows.contains(&account) => "reconciled",
        _ => "with no rows",
    };
    let mut states: Vec<_> = coverage.iter().map(state).collect();
    states.sort_unstable();
    let counts = states.chunk_by(|one, other| one == other);
    let counts: Vec<_> = counts
        .map(|same| format!("{} {}", same.len(), same[0]))
        .collect();

    let mut lines = vec![format!(
        "{} accounts: {}.",
        coverage.len(),
        counts.join(", ")
    )];
    for check in checks().filter(|check| check.differs()) {
        lines.push(format!("{}: {}", check.subject(), clock.verdict(check)));
    }
    let short = coverage.iter().filter(|it| it.falls_short);
    lines.extend(short.map(|it| describe_coverage(it, clock)));
    lines
}

/// Among several accounts, the books that differ come first.
pub(crate) fn books_in_order(statement: &Statement) -> Vec<&BookStatement> {
    let mut books: Vec<_> = statement.books.iter().collect();
    books.sort_by_key(|book| !(book.check.differs() && book.check.owner.is_one_of_several));
    books
}
