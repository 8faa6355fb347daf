//! Payouts for people: a line for each, and another for its return.

use paysluice_ledger::{BookStatement, Category, Explanation, Payout, Periods, Statement};
use paysluice_schema::Decimal;
use paysluice_sinks::Cell;

use crate::{grid::Grid, words};

pub(crate) const HEADER: [&str; 13] = [
    "date", "payout", "kind", "status", "arrival", "check", "rows", "sales", "refunds", "disputes",
    "fees", "other", "amount",
];
const TEXT_COLUMNS: usize = 6;

/// The sales, refunds, disputes, fees and all else that add up to the payout, if it has rows.
pub(crate) fn parts(payout: &Payout) -> Option<[Decimal; 5]> {
    let sums = Some(&payout.sums).filter(|sums| sums.rows > 0)?;
    let [sales, refunds, disputes] =
        [Category::Sale, Category::Refund, Category::Dispute].map(|it| sums.gross(it));
    let fees = sums.fees.checked_add(sums.gross(Category::Fee)).ok()?;
    let other = [sales, refunds, disputes, fees]
        .into_iter()
        .try_fold(sums.net, Decimal::checked_sub);
    Some([sales, refunds, disputes, fees, other.ok()?])
}

/// How its rows stand to it, in a few words.
pub(crate) fn check(payout: &Payout) -> String {
    match payout.explanation {
        Explanation::AddsUp => "adds up".to_owned(),
        Explanation::Differs(by) => format!("differs by {by}"),
        Explanation::HasNoRows => "has no rows".to_owned(),
        Explanation::RowsNotSynced => "has rows that are not synced".to_owned(),
        _ => "rows not named yet".to_owned(),
    }
}

pub(crate) fn difference(payout: &Payout) -> Option<String> {
    let Payout {
        book,
        owner,
        amount,
        sums,
        ..
    } = payout;
    Some(format!(
        "{}{owner}'s payout {} differs by {} {currency}: it is {amount} {currency}, and its rows add up to {}",
        book.provider,
        payout.id.as_deref().unwrap_or_default().escape_debug(),
        payout.difference()?,
        sums.net,
        currency = book.currency,
    ))
}

pub(crate) fn differences(statement: &Statement) -> Vec<String> {
    statement.payouts.iter().filter_map(difference).collect()
}

pub(crate) fn of_book<'a>(statement: &'a Statement, book: &BookStatement) -> Vec<&'a Payout> {
    let is_own = |it: &&Payout| it.book == book.check.book && it.owner.id == book.check.owner.id;
    statement.payouts.iter().filter(is_own).collect()
}

pub(crate) fn places(book: &BookStatement, payouts: &[&Payout]) -> usize {
    let amounts = payouts
        .iter()
        .flat_map(|it| parts(it).into_iter().flatten().chain([it.amount]));
    words::places_for(book.check.book, amounts)
}

/// The cells under [`HEADER`] of all that was sent, due or returned in the range, by time.
pub(crate) fn lines(payouts: &[&Payout], periods: &Periods, places: usize) -> Vec<Vec<Cell>> {
    let (amount, text) = (
        |it| Cell::Amount(it, places),
        |it: &str| Cell::Text(it.to_owned()),
    );
    let mut lines = Vec::new();
    for payout in payouts {
        let start = |time, kind| {
            let id = payout
                .id
                .as_deref()
                .unwrap_or_default()
                .escape_debug()
                .to_string();
            let status = payout.status().escape_debug().to_string();
            let mut cells = Vec::with_capacity(HEADER.len());
            cells.extend([
                Cell::Date(periods.date(time)),
                Cell::Text(id),
                text(kind),
                Cell::Text(status),
            ]);
            cells
        };
        if let Some(time) = payout.sent_at.filter(|_| payout.is_on_its_way_in(periods)) {
            let mut cells = start(time, payout.kind.name());
            cells.extend([
                payout.arrival.map_or(Cell::Empty, Cell::Date),
                Cell::Text(check(payout)),
            ]);
            if let Some(parts) = parts(payout) {
                cells.push(Cell::Count(payout.sums.rows));
                cells.extend(parts.map(amount));
            }
            lines.push((time, cells, payout.amount));
        }
        if let Some((time, returned)) = payout
            .returned
            .filter(|(time, _)| periods.range().contains(time))
        {
            lines.push((time, start(time, "return"), -returned));
        }
    }
    lines.sort_by_key(|(time, ..)| *time);
    let filled = |(_, mut cells, to_bank): (_, Vec<Cell>, _)| {
        cells.resize(HEADER.len() - 1, Cell::Empty);
        cells.push(amount(to_bank));
        cells
    };
    lines.into_iter().map(filled).collect()
}

/// One book's payouts, without the columns that are empty or zero throughout. `None` if it has none.
pub(crate) fn grid(statement: &Statement, book: &BookStatement) -> Option<Grid> {
    let payouts = of_book(statement, book);
    let places = places(book, &payouts);
    let lines = lines(&payouts, &statement.periods, places);
    let is_blank = |cell: &Cell| matches!(cell, Cell::Empty | Cell::Amount(Decimal::ZERO, _));
    let columns =
        (0..HEADER.len()).filter(|&column| !lines.iter().all(|line| is_blank(&line[column])));
    let columns = Vec::from_iter(columns);
    let show = |cell: &Cell| match cell {
        Cell::Amount(amount, places) => words::money(*amount, *places),
        Cell::Count(count) => count.to_string(),
        Cell::Date(date) => date.to_string(),
        Cell::Text(text) => text.clone(),
        Cell::Time(_) | Cell::Empty => String::new(),
    };
    let row = |line: &Vec<Cell>| columns.iter().map(|&column| show(&line[column])).collect();
    (!lines.is_empty()).then(|| Grid {
        header: columns.iter().map(|&column| HEADER[column]).collect(),
        rows: lines.iter().map(row).collect(),
        text_columns: columns.partition_point(|&column| column < TEXT_COLUMNS),
    })
}
