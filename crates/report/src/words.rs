//! Numbers and sentences that the table and the page share.

use jiff::Timestamp;
use paysluice_ledger::{Basis, Coverage, Statement};
use paysluice_schema::Decimal;

pub(crate) const PARTIAL: &str = "*";
pub(crate) const DERIVED: &str = "~";

/// With more accounts, the summary names those whose coverage matters.
pub(crate) const MOST_ACCOUNTS_DESCRIBED: usize = 10;

/// The decimal places that an amount needs.
pub(crate) fn places(amount: Decimal) -> usize {
    amount
        .to_string()
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len())
}

/// With commas between thousands, and at least `places` decimal places. Nothing is rounded.
pub(crate) fn money(amount: Decimal, places: usize) -> String {
    let plain = amount.to_string();
    let (whole, fraction) = plain.split_once('.').unwrap_or((&plain, ""));
    let mut text = whole.to_owned();
    let digits = whole.trim_start_matches('-').len();
    for from_end in (3..digits).step_by(3) {
        text.insert(whole.len() - from_end, ',');
    }
    if places == 0 && fraction.is_empty() {
        text
    } else {
        format!("{text}.{fraction:0<places$}")
    }
}

pub(crate) fn percent(basis_points: i128) -> Option<Decimal> {
    Decimal::from_minor_units(basis_points, 2).ok()
}

/// The fee rate of a book's total, as in `3.10%`.
pub(crate) fn fee_rate(book: &paysluice_ledger::BookStatement) -> Option<String> {
    Some(format!(
        "{}%",
        money(percent(book.total.sums.fee_basis_points()?)?, 2)
    ))
}

pub(crate) fn zone(statement: &Statement) -> String {
    let zone = &statement.periods.zone;
    zone.iana_name().map_or_else(
        || zone.to_offset(Timestamp::UNIX_EPOCH).to_string(),
        str::to_owned,
    )
}

/// What the report is about.
pub(crate) fn scope(statement: &Statement) -> String {
    let periods = &statement.periods;
    let since = periods
        .since
        .map(|time| format!(", from {time}"))
        .unwrap_or_default();
    let until = periods
        .until
        .map(|time| format!(", before {time}"))
        .unwrap_or_default();
    format!(
        "By {} in {}{since}{until}",
        periods.by.name(),
        zone(statement)
    )
}

/// The times for which the ledger holds all of an account's rows.
pub(crate) fn describe_coverage(coverage: &Coverage) -> String {
    let ranges: Vec<_> = (coverage.covered.iter())
        .map(|range| match range.start {
            start if start == Timestamp::MIN => {
                format!("from the account's start to {}", range.end)
            }
            start => format!("from {start} to {}", range.end),
        })
        .collect();
    let provider = format!("{}{}", coverage.provider, coverage.owner);
    if ranges.is_empty() {
        return format!("{provider} is not fully synced for any time.");
    }
    let mut text = format!("{provider} is synced {}.", ranges.join(" and "));
    if coverage.owner.has_left {
        let when = if coverage.is_cut_short() {
            " before its first sync had finished"
        } else {
            ""
        };
        return format!("{text} It has left the platform{when}.");
    }
    for times in &coverage.unexplained {
        text += &format!(
            " Its balance moved between {} and {}, and it has listed no row there.",
            times.start, times.end
        );
    }
    if coverage.is_unfinished {
        text += " Its sync has not finished.";
    }
    for times in &coverage.unsettled {
        text += &format!(" {provider} may still list rows from {} on.", times.start);
    }
    text
}

/// What the marks in the statement's grids mean.
pub(crate) fn notes(statement: &Statement) -> Vec<String> {
    let lines = || (statement.books.iter()).flat_map(|book| book.lines.iter().chain([&book.total]));
    let mut notes = Vec::new();
    if statement.books.is_empty() {
        notes.push("The ledger has no rows for this range.".to_owned());
    }
    if lines().any(|line| line.partial) {
        let periods = &statement.periods;
        let cause = match periods.since.or(periods.until) {
            Some(_) => "the range or the sync",
            None => "the sync",
        };
        notes.push(format!(
            "{PARTIAL} Partial: {cause} does not cover the whole period."
        ));
    }
    if lines().any(|line| line.basis == Basis::Derived) {
        notes.push(format!(
            "{DERIVED} Derived from one known balance and the ledger's rows, so it proves nothing."
        ));
    }
    let is_brief = statement.coverage.len() > MOST_ACCOUNTS_DESCRIBED;
    let described = statement
        .coverage
        .iter()
        .filter(|it| !is_brief || it.owner.has_left);
    notes.extend(described.map(describe_coverage));
    notes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_grouped_and_padded_but_never_rounded() {
        for (amount, places, shown) in [
            ("-123456.5", 2, "-123,456.50"),
            ("1234567", 0, "1,234,567"),
            ("-999", 2, "-999.00"),
            ("0.125", 2, "0.125"),
        ] {
            assert_eq!(money(amount.parse().unwrap(), places), shown);
        }
    }
}
