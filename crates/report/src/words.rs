//! Numbers and sentences that the table, the page and the workbook share.

use jiff::{Timestamp, tz::TimeZone};
use paysluice_ledger::{AccountCoverage, Basis, Book, BookStatement, Check, Periods, Statement};
use paysluice_schema::Decimal;

use crate::Layout;

/// The mark after a period that is only partly covered.
pub(crate) const PARTIAL: &str = "*";
/// The mark before a balance that is not confirmed.
pub(crate) const DERIVED: &str = "~";

/// With more accounts than this, a report describes only those that need attention.
pub(crate) const MOST_ACCOUNTS_DESCRIBED: usize = 10;

/// The decimal places that an amount needs.
fn places(amount: Decimal) -> usize {
    let plain = amount.to_string();
    let (_, fraction) = plain.split_once('.').unwrap_or_default();
    fraction.len()
}

/// An amount with commas between thousands, and at least `places` decimal places. Nothing is rounded.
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
pub(crate) fn fee_rate(book: &BookStatement) -> Option<String> {
    let rate = percent(book.total.sums.fee_basis_points()?)?;
    Some(format!("{}%", money(rate, 2)))
}

/// The decimal places for a column of these amounts of one book.
pub(crate) fn places_for(book: Book, amounts: impl IntoIterator<Item = Decimal>) -> usize {
    amounts
        .into_iter()
        .map(places)
        .fold(book.decimal_places(), usize::max)
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    let number = Decimal::from_minor_units(count.into(), 0).unwrap_or_default();
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", money(number, 0))
}

pub(crate) fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    let first = letters.next().into_iter().flat_map(char::to_uppercase);
    first.chain(letters).collect()
}

/// Writes times in a report's zone.
#[derive(Clone)]
pub(crate) struct Clock {
    zone: TimeZone,
    /// Whether times are in RFC 3339, so that they can be pasted into `--since`.
    is_exact: bool,
}

impl Clock {
    pub(crate) const UTC: Self = Self {
        zone: TimeZone::UTC,
        is_exact: true,
    };

    /// RFC 3339, for a terminal.
    pub(crate) fn exact(periods: &Periods) -> Self {
        Self {
            zone: periods.zone.clone(),
            is_exact: true,
        }
    }

    /// Date, hour and minute, for a page that names the zone.
    pub(crate) fn plain(periods: &Periods) -> Self {
        Self {
            zone: periods.zone.clone(),
            is_exact: false,
        }
    }

    pub(crate) fn show(&self, time: Timestamp) -> String {
        match self.zone.to_offset(time) {
            _ if !self.is_exact => self.zone.to_datetime(time).strftime("%F %H:%M").to_string(),
            offset if offset.is_zero() => format!("{time:.0}"),
            offset => format!("{:.0}", time.display_with_offset(offset)),
        }
    }

    /// A range's bound: only its date if it is a midnight.
    fn bound(&self, time: Timestamp) -> String {
        let local = self.zone.to_datetime(time);
        match local == local.start_of_day() {
            true => local.date().to_string(),
            false => self.show(time),
        }
    }

    pub(crate) fn verdict(&self, check: &Check) -> String {
        check.verdict_with(&|time| self.show(time))
    }
}

/// The range's name if it is one calendar month, as in `March 2026`.
pub(crate) fn month_name(periods: &Periods) -> Option<String> {
    let [start, end] = [periods.since?, periods.until?].map(|it| periods.zone.to_datetime(it));
    let next = start.date().last_of_month().tomorrow().ok()?;
    let is_month = start == start.first_of_month().start_of_day() && end == next.into();
    is_month.then(|| start.strftime("%B %Y").to_string())
}

/// What the report is about.
pub(crate) fn scope(statement: &Statement, layout: Layout, clock: &Clock) -> String {
    let periods = &statement.periods;
    let mut text = format!("By {} in {}", layout.by(statement), periods.zone_name());
    if let Some(since) = periods.since {
        text += &format!(", from {}", clock.bound(since));
    }
    if let Some(until) = periods.until {
        text += &format!(", before {}", clock.bound(until));
    }
    text
}

/// The times for which the ledger holds all of an account's rows.
pub(crate) fn describe_coverage(coverage: &AccountCoverage, clock: &Clock) -> String {
    let ranges: Vec<_> = coverage
        .covered
        .iter()
        .map(|range| match range.start {
            start if start == Timestamp::MIN => {
                format!("from the account's start to {}", clock.show(range.end))
            }
            start => format!("from {} to {}", clock.show(start), clock.show(range.end)),
        })
        .collect();
    let account = coverage.owner.name(coverage.provider);
    if ranges.is_empty() {
        return format!("{account} is not fully synced for any time.");
    }
    let mut text = format!("{account} is synced {}.", ranges.join(" and "));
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
            clock.show(times.start),
            clock.show(times.end)
        );
    }
    if coverage.is_unfinished {
        text += " Its sync has not finished.";
    }
    for times in &coverage.unsettled {
        text += &format!(
            " {account} may still list rows from {} on.",
            clock.show(times.start)
        );
    }
    text
}

/// What the marks in the statement's grids mean.
pub(crate) fn legend(statement: &Statement) -> Vec<String> {
    let books = || statement.books.iter();
    let lines = || books().flat_map(|book| book.lines.iter().chain([&book.total]));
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
            "{DERIVED} Not confirmed: no balance tells of exactly that moment, or a payment was under way then."
        ));
    }
    if lines().any(|line| line.in_transit.is_some_and(|it| it != Decimal::ZERO)) {
        notes.push(
            "In transit: paid out by the period's end, and due at the bank after it.".to_owned(),
        );
    }
    if lines().any(|line| line.withheld.is_some_and(|it| it != Decimal::ZERO)) {
        notes.push(
            "Withheld: yours, but held back by PayPal, and not part of the closing balance."
                .to_owned(),
        );
    }
    notes
}

/// What the ledger holds of each account.
pub(crate) fn coverage(statement: &Statement, clock: &Clock) -> Vec<String> {
    let is_brief = statement.coverage.len() > MOST_ACCOUNTS_DESCRIBED;
    let described = statement
        .coverage
        .iter()
        .filter(|it| !is_brief || it.owner.has_left);
    described.map(|it| describe_coverage(it, clock)).collect()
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
