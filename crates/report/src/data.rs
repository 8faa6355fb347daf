//! CSV and JSON, written by the same encoders as any export.

use std::io;

use jiff::Timestamp;
use paysluice_ledger::{
    Basis, Book, BookStatement, Category, Check, Line, Outcome, Owner, Statement,
};
use paysluice_schema::{Decimal, Value};
use paysluice_sinks::{csv_row, json_object};

use crate::words;

type Cells<'a> = Vec<(&'static str, Value<'a>)>;

pub(crate) fn csv(statement: &Statement) -> io::Result<String> {
    let header = COLUMNS_BEFORE
        .into_iter()
        .chain(Category::ALL.map(Category::name))
        .chain(COLUMNS_AFTER);
    let mut text = csv_row(&header.map(Value::Text).collect::<Vec<_>>())?;
    for cells in lines(statement) {
        text += &csv_row(
            &cells
                .into_iter()
                .map(|(_, value)| value)
                .collect::<Vec<_>>(),
        )?;
    }
    Ok(text)
}

pub(crate) fn json(statement: &Statement) -> io::Result<String> {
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
    let text = json_object(&[
        ("by", Value::Text(statement.periods.by.name())),
        ("timezone", Value::Text(&words::zone(statement))),
        ("since", time(statement.periods.since)),
        ("until", time(statement.periods.until)),
        ("coverage", Value::Json(&array(covered)?)),
        (
            "reconciliation",
            Value::Json(&array(books().map(|book| check(&book.check)))?),
        ),
        (
            "periods",
            Value::Json(&array(lines(statement).map(|cells| json_object(&cells)))?),
        ),
        (
            "totals",
            Value::Json(&array(
                books().map(|book| json_object(&line(book, &book.total))),
            )?),
        ),
    ])?;
    Ok(text + "\n")
}

fn array(items: impl Iterator<Item = io::Result<String>>) -> io::Result<String> {
    Ok(format!(
        "[{}]",
        items.collect::<io::Result<Vec<_>>>()?.join(",")
    ))
}

fn lines(statement: &Statement) -> impl Iterator<Item = Cells<'_>> {
    (statement.books.iter()).flat_map(|book| book.lines.iter().map(move |own| line(book, own)))
}

const COLUMNS_BEFORE: [&str; 7] = [
    "period", "since", "until", "provider", "currency", "balance", "opening",
];
const COLUMNS_AFTER: [&str; 8] = [
    "fees",
    "net",
    "closing",
    "fee_percent",
    "partial",
    "opening_basis",
    "reconciliation",
    "account",
];

fn line<'a>(book: &'a BookStatement, line: &'a Line) -> Cells<'a> {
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
    ];
    let gross =
        Category::ALL.map(|category| (category.name(), Value::Decimal(line.sums.gross(category))));
    (COLUMNS_BEFORE.into_iter().zip(before))
        .chain(gross)
        .chain(COLUMNS_AFTER.into_iter().zip(after))
        .collect()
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
    owner.id.as_deref().map_or(Value::Null, Value::Text)
}

fn amount(amount: Option<Decimal>) -> Value<'static> {
    amount.map_or(Value::Null, Value::Decimal)
}

fn time(time: Option<Timestamp>) -> Value<'static> {
    time.map_or(Value::Null, Value::Timestamp)
}
