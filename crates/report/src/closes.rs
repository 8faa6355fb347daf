//! What a report says about closed months.

use std::collections::{BTreeMap, BTreeSet};

use paysluice_ledger::{ClosedMonth, ClosedRow, Periods, RowChange, Statement};

use crate::words::{self, Clock};

/// A sentence for each close of a month in which nothing has changed.
pub(crate) fn unchanged(statement: &Statement, clock: &Clock) -> Vec<String> {
    let changed = changed_months(statement);
    let mut closes = BTreeMap::<_, usize>::new();
    for month in &statement.closed_months {
        if !changed.contains(&*month.month) {
            let close = (&month.month, month.closed_at, &month.zone);
            *closes.entry(close).or_default() += 1;
        }
    }
    let sentence = |((month, closed_at, zone), accounts)| {
        let whose = match accounts < statement.coverage.len() {
            true => format!(" for {}", words::counted(accounts as u64, "account")),
            false => String::new(),
        };
        format!(
            "{month} in {zone} was closed{whose} at {}, and has not changed since.",
            clock.show(closed_at)
        )
    };
    closes.into_iter().map(sentence).collect()
}

/// For each account's closed month that has changed: a sentence, and a line for each change.
pub(crate) fn changes(statement: &Statement, clock: &Clock) -> Vec<(String, Vec<String>)> {
    let changed = statement.closed_months.iter().filter(|it| it.has_changed());
    let describe = |month: &ClosedMonth| {
        let heading = format!(
            "{} in {} has changed at {} since it was closed at {}:",
            month.month,
            month.zone,
            month.owner.name(month.provider),
            clock.show(month.closed_at)
        );
        (heading, change_lines(month, &statement.periods))
    };
    changed.map(describe).collect()
}

fn change_lines(month: &ClosedMonth, periods: &Periods) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &month.balances {
        let (was, now) = (change.was, change.now);
        let places = words::places_for(
            change.book,
            [was.opening, was.closing, now.opening, now.closing],
        );
        for (name, was, now) in [
            ("opening", was.opening, now.opening),
            ("closing", was.closing, now.closing),
        ] {
            if was != now {
                let [was, now] = [was, now].map(|it| words::money(it, places));
                lines.push(format!("{} {name}: was {was}, is {now}", change.book));
            }
        }
    }
    for change in &month.rows {
        let row = change.row();
        let id = row.source_id.as_deref().unwrap_or("a row with no id");
        let described = describe(row, periods);
        let mut line = format!("{}: {}, {described}", change.name(), id.escape_debug());
        if let RowChange::Changed { was, .. } = change {
            line += &format!("; was {}", describe(was, periods));
        }
        lines.push(line);
    }
    if month.has_more_rows {
        lines.push("More rows have changed than are listed here.".to_owned());
    } else if month.rows.is_empty() {
        lines.push("Its own rows are the same. The cause is a row of another month, or a newer balance from the provider.".to_owned());
    }
    lines
}

fn describe(ClosedRow { movement: row, .. }: &ClosedRow, periods: &Periods) -> String {
    let places = words::places_for(row.book, [row.gross, row.fee]);
    let [gross, fee] = [row.gross, row.fee].map(|it| words::money(it, places));
    let (category, date) = (row.category.name(), periods.date(row.occurred_at));
    format!(
        "{category} of {gross} {} on {date}, fee {fee}",
        row.book.currency
    )
}

fn changed_months(statement: &Statement) -> BTreeSet<&str> {
    let changed = statement.closed_months.iter().filter(|it| it.has_changed());
    changed.map(|it| it.month.as_str()).collect()
}

/// Why the statement cannot be relied on, if a closed month has changed.
pub(crate) fn objection(statement: &Statement) -> Option<String> {
    let months = Vec::from_iter(changed_months(statement));
    let first = months.first()?;
    let have = if months.len() == 1 {
        "has changed since it was"
    } else {
        "have changed since they were"
    };
    Some(format!(
        "{} {have} closed; book the changes that `paysluice report` lists, then run \
         `paysluice close DB --month {first} --again`",
        months.join(", ")
    ))
}
