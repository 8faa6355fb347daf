//! CSV and JSON, written by the same encoders as any export.

use std::io;

use jiff::Timestamp;
use paysluice_ledger::{
    Basis, Book, BookStatement, Category, Check, ClosedMonth, Explanation, Line, Outcome, Owner,
    Payout, RowChange, Statement,
};
use paysluice_schema::{Decimal, Value};
use paysluice_sinks::{FormatOptions, csv_document, json_object};

use crate::{Layout, evidence, payouts, words};

pub(crate) fn csv(statement: &Statement, layout: Layout) -> io::Result<String> {
    let mut format = FormatOptions::for_file_name(".csv").map_err(io::Error::other)?;
    if layout.decimal_comma {
        format = format.clone().with_decimal_comma().unwrap_or(format);
    }
    let (mut names, mut rows) = match layout.by_payout {
        true => (
            PAYOUT_COLUMNS.to_vec(),
            Vec::from_iter(statement.payouts.iter().map(payout)),
        ),
        false => (line_columns(), lines(statement).collect()),
    };
    names.extend(["version", "made_at"]);
    for row in &mut rows {
        row.extend([Value::Text(evidence::VERSION), made_at(statement)]);
    }
    csv_document(&format, &names, &rows)
}

pub(crate) fn json(statement: &Statement, layout: Layout) -> io::Result<String> {
    let books = || statement.books.iter();
    let covered = statement.coverage.iter().flat_map(|coverage| {
        coverage.covered.iter().map(|range| {
            json_object(&[
                ("provider", Value::Text(coverage.provider.name())),
                (
                    "since",
                    time(Some(range.start).filter(|&start| start != Timestamp::MIN)),
                ),
                ("until", Value::Timestamp(range.end)),
                ("account", account(&coverage.owner)),
            ])
        })
    });
    let totals = books().map(|book| line(book, &book.total));
    let payouts = || statement.payouts.iter();
    let differing = payouts().filter(|it| it.difference().is_some());
    let mut lists = vec![
        ("coverage", array(covered)?),
        (
            "reconciliation",
            array(books().map(|book| check(&book.check)))?,
        ),
        ("periods", objects(&line_columns(), lines(statement))?),
        ("totals", objects(&line_columns(), totals)?),
        (
            "differing_payouts",
            objects(&PAYOUT_COLUMNS, differing.map(payout))?,
        ),
        (
            "closed_months",
            array(statement.closed_months.iter().map(closed_month))?,
        ),
        ("evidence", evidence_object(statement)?),
    ];
    if layout.by_payout {
        lists.push(("payouts", objects(&PAYOUT_COLUMNS, payouts().map(payout))?));
    }
    let (periods, zone) = (&statement.periods, statement.periods.zone_name());
    let mut members = vec![
        ("by", Value::Text(layout.by(statement))),
        ("timezone", Value::Text(&zone)),
        ("since", time(periods.since)),
        ("until", time(periods.until)),
    ];
    members.extend(lists.iter().map(|(name, json)| (*name, Value::Json(json))));
    Ok(json_object(&members)? + "\n")
}

fn array(items: impl Iterator<Item = io::Result<String>>) -> io::Result<String> {
    let items = items.collect::<io::Result<Vec<_>>>()?;
    Ok(format!("[{}]", items.join(",")))
}

fn objects<'a>(names: &[&str], rows: impl Iterator<Item = Vec<Value<'a>>>) -> io::Result<String> {
    array(rows.map(|row| json_object(&Vec::from_iter(names.iter().copied().zip(row)))))
}

fn lines(statement: &Statement) -> impl Iterator<Item = Vec<Value<'_>>> {
    statement
        .books
        .iter()
        .flat_map(|book| book.lines.iter().map(move |own| line(book, own)))
}

/// The columns of a period's row. New ones go last, since programs may read them by position.
fn line_columns() -> Vec<&'static str> {
    let before = [
        "period", "since", "until", "provider", "currency", "balance", "opening",
    ];
    let after = [
        "fees",
        "net",
        "closing",
        "fee_percent",
        "partial",
        "opening_basis",
        "reconciliation",
        "account",
        "payout_returned",
        "in_transit",
        "withheld",
        "rows",
        "mode",
        "provider_balance",
        "ledger_balance",
        "balance_at",
    ];
    [&before[..], &Category::ALL.map(Category::name), &after].concat()
}

fn line<'a>(book: &'a BookStatement, line: &'a Line) -> Vec<Value<'a>> {
    let [provider, currency, balance] = names(&book.check.book);
    let before = [
        Value::Text(&line.label),
        Value::Timestamp(line.times.start),
        Value::Timestamp(line.times.end),
        provider,
        currency,
        balance,
        amount(line.opening),
    ];
    let after = [
        Value::Decimal(line.sums.fees),
        Value::Decimal(line.sums.net),
        amount(line.closing),
        amount(line.sums.fee_basis_points().and_then(words::percent)),
        Value::Bool(line.partial),
        match line.basis {
            Basis::Confirmed => Value::Text("confirmed"),
            Basis::Derived => Value::Text("derived"),
            Basis::Unknown => Value::Null,
        },
        Value::Text(match book.check.outcome {
            // The readings that agree may all lie after this period.
            Outcome::Reconciled { .. } if line.basis != Basis::Confirmed => "unchecked",
            outcome => outcome.name(),
        }),
        account(&book.check.owner),
        Value::Decimal(line.sums.payouts_returned),
        amount(line.in_transit),
        amount(line.withheld),
        count(line.sums.rows),
        text(evidence::mode(&book.check.owner)),
        amount(book.provider_balance.map(|it| it.amount)),
        amount(book.provider_balance.and_then(|it| it.in_ledger)),
        time(book.provider_balance.map(|it| it.at)),
    ];
    let gross = Category::ALL.map(|category| Value::Decimal(line.sums.gross(category)));
    [&before[..], &gross, &after].concat()
}

const PAYOUT_COLUMNS: [&str; 21] = [
    "id",
    "provider",
    "account",
    "currency",
    "kind",
    "status",
    "amount",
    "sent_at",
    "arrival_date",
    "returned_at",
    "returned",
    "rows",
    "explained",
    "difference",
    "net",
    "sales",
    "refunds",
    "disputes",
    "fees",
    "other",
    "mode",
];

fn payout(payout: &Payout) -> Vec<Value<'_>> {
    let parts = payouts::parts(payout);
    let mut cells = vec![
        text(payout.id.as_deref()),
        Value::Text(payout.book.provider.name()),
        account(&payout.owner),
        Value::Text(payout.book.currency.as_str()),
        Value::Text(payout.kind.name()),
        Value::Text(payout.status()),
        Value::Decimal(payout.amount),
        time(payout.sent_at),
        payout.arrival.map_or(Value::Null, Value::Date),
        time(payout.returned_at()),
        amount(payout.returned.map(|(_, amount)| amount)),
        count(payout.sums.rows),
        Value::Bool(payout.explanation == Explanation::AddsUp),
        amount(payout.difference()),
        amount(parts.map(|_| payout.sums.net)),
    ];
    cells.extend(parts.map_or([Value::Null; 5], |parts| parts.map(Value::Decimal)));
    cells.push(text(evidence::mode(&payout.owner)));
    cells
}

fn closed_month(month: &ClosedMonth) -> io::Result<String> {
    let balances = month.balances.iter().map(|change| {
        json_object(&[
            ("currency", Value::Text(change.book.currency.as_str())),
            ("opening_was", Value::Decimal(change.was.opening)),
            ("opening", Value::Decimal(change.now.opening)),
            ("closing_was", Value::Decimal(change.was.closing)),
            ("closing", Value::Decimal(change.now.closing)),
        ])
    });
    json_object(&[
        ("month", Value::Text(&month.month)),
        ("timezone", Value::Text(&month.zone)),
        ("provider", Value::Text(month.provider.name())),
        ("account", account(&month.owner)),
        ("closed_at", Value::Timestamp(month.closed_at)),
        ("changed", Value::Bool(month.has_changed())),
        ("balances", Value::Json(&array(balances)?)),
        (
            "rows",
            Value::Json(&array(month.rows.iter().map(row_change))?),
        ),
        ("more_rows", Value::Bool(month.has_more_rows)),
    ])
}

fn row_change(change: &RowChange) -> io::Result<String> {
    let (row, was) = match change {
        RowChange::Changed { was, now } => (&now.movement, Some(was.movement)),
        RowChange::Added(row) | RowChange::Removed(row) => (&row.movement, None),
    };
    json_object(&[
        ("change", Value::Text(change.name())),
        ("source_id", text(change.row().source_id.as_deref())),
        ("occurred_at", Value::Timestamp(row.occurred_at)),
        ("category", Value::Text(row.category.name())),
        ("currency", Value::Text(row.book.currency.as_str())),
        ("gross", Value::Decimal(row.gross)),
        ("fee", Value::Decimal(row.fee)),
        ("gross_was", amount(was.map(|it| it.gross))),
        ("fee_was", amount(was.map(|it| it.fee))),
    ])
}

fn evidence_object(statement: &Statement) -> io::Result<String> {
    let accounts = statement.coverage.iter().map(|own| {
        json_object(&[
            ("provider", Value::Text(own.provider.name())),
            ("account", account(&own.owner)),
            ("mode", text(evidence::mode(&own.owner))),
        ])
    });
    json_object(&[
        ("version", Value::Text(evidence::VERSION)),
        ("made_at", made_at(statement)),
        ("rows", count(statement.rows())),
        ("accounts", Value::Json(&array(accounts)?)),
    ])
}

fn check(check: &Check) -> io::Result<String> {
    let (difference, since, until) = match check.outcome {
        Outcome::Reconciled { since, until } => (Some(Decimal::ZERO), since, Some(until)),
        Outcome::Differs { by, since, until } => (Some(by), since, Some(until)),
        Outcome::Unchecked(_) => (None, None, None),
    };
    let [provider, currency, balance] = names(&check.book);
    json_object(&[
        ("provider", provider),
        ("currency", currency),
        ("balance", balance),
        ("state", Value::Text(check.outcome.name())),
        ("difference", amount(difference)),
        ("since", time(since)),
        ("until", time(until)),
        ("message", Value::Text(&check.verdict())),
        ("account", account(&check.owner)),
        (
            "meaning",
            Value::Text(evidence::what_reconciled_proves(check.book.provider)),
        ),
    ])
}

fn names(book: &Book) -> [Value<'_>; 3] {
    [
        book.provider.name(),
        book.currency.as_str(),
        book.balance.name(),
    ]
    .map(Value::Text)
}

fn account(owner: &Owner) -> Value<'_> {
    text(owner.id.as_deref())
}

fn text(text: Option<&str>) -> Value<'_> {
    text.map_or(Value::Null, Value::Text)
}

fn count(count: u64) -> Value<'static> {
    Value::Int(i64::try_from(count).unwrap_or(i64::MAX))
}

fn made_at(statement: &Statement) -> Value<'static> {
    Value::Timestamp(statement.made_at)
}

fn amount(amount: Option<Decimal>) -> Value<'static> {
    amount.map_or(Value::Null, Value::Decimal)
}

fn time(time: Option<Timestamp>) -> Value<'static> {
    time.map_or(Value::Null, Value::Timestamp)
}
