//! Payouts for people: a line for each, and another for its return.

use std::collections::BTreeSet;

use jiff::Timestamp;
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

/// Whether its rows add up to it, in a few words.
fn check(payout: &Payout) -> String {
    match payout.explanation {
        Explanation::AddsUp => "adds up".to_owned(),
        Explanation::Differs(by) => format!("differs by {by}"),
        Explanation::NothingToMatch => "nothing to match".to_owned(),
        Explanation::RowsNotSynced => "has rows that are not synced".to_owned(),
        _ => "rows not named yet".to_owned(),
    }
}

pub(crate) fn difference(payout: &Payout) -> Option<String> {
    let by = payout.difference()?;
    let (amount, currency) = (payout.amount, payout.book.currency);
    Some(format!(
        "{}'s payout {} differs by {by} {currency}: it is {amount} {currency}, and its rows add up to {}",
        payout.owner.name(payout.book.provider),
        shown_id(payout),
        payout.sums.net,
    ))
}

pub(crate) fn differences(statement: &Statement) -> Vec<String> {
    statement.payouts.iter().filter_map(difference).collect()
}

fn shown_id(payout: &Payout) -> String {
    let id = payout.id.as_deref().unwrap_or_default();
    id.escape_debug().to_string()
}

/// One line of the list: a payout on its way to the bank, or its return.
#[derive(Clone, Copy)]
struct PayoutLine<'a> {
    payout: &'a Payout,
    time: Timestamp,
    is_return: bool,
    to_bank: Decimal,
}

impl PayoutLine<'_> {
    fn cells(self, periods: &Periods, places: usize) -> Vec<Cell> {
        let payout = self.payout;
        let amount = |it| Cell::Amount(it, places);
        let kind = if self.is_return {
            "return"
        } else {
            payout.kind.name()
        };
        let mut cells = vec![
            Cell::Date(periods.date(self.time)),
            Cell::Text(shown_id(payout)),
            Cell::Text(kind.to_owned()),
            Cell::Text(payout.status().escape_debug().to_string()),
        ];
        if !self.is_return {
            cells.push(payout.arrival.map_or(Cell::Empty, Cell::Date));
            cells.push(Cell::Text(check(payout)));
            if let Some(parts) = parts(payout) {
                cells.push(Cell::Count(payout.sums.rows));
                cells.extend(parts.map(amount));
            }
        }
        cells.resize(HEADER.len() - 1, Cell::Empty);
        cells.push(amount(self.to_bank));
        cells
    }
}

/// The cells under [`HEADER`] for all of a book that was sent, due or returned in the range, by time.
/// They are made one line at a time, since a book can have tens of thousands.
pub(crate) fn lines(
    statement: &Statement,
    book: &BookStatement,
) -> impl Iterator<Item = Vec<Cell>> + Clone {
    let periods = &statement.periods;
    let is_own = |it: &&Payout| it.book == book.check.book && it.owner.id == book.check.owner.id;
    let payouts = statement.payouts.iter().filter(is_own);
    let amounts = |it: &Payout| parts(it).into_iter().flatten().chain([it.amount]);
    let places = words::places_for(book.check.book, payouts.clone().flat_map(amounts));

    let mut lines = Vec::new();
    for payout in payouts {
        let line = |time, is_return, to_bank| PayoutLine {
            payout,
            time,
            is_return,
            to_bank,
        };
        if let Some(time) = payout.sent_at
            && payout.is_sent_or_due_in(periods)
        {
            lines.push(line(time, false, payout.amount));
        }
        if let Some((time, returned)) = payout.returned
            && periods.range().contains(&time)
        {
            lines.push(line(time, true, -returned));
        }
    }
    lines.sort_by_key(|line| line.time);
    lines
        .into_iter()
        .map(move |line| line.cells(periods, places))
}

/// One book's payouts, without the columns that are empty or zero throughout. `None` if it has none.
pub(crate) fn grid(statement: &Statement, book: &BookStatement) -> Option<Grid> {
    let lines = lines(statement, book);
    let mut columns = BTreeSet::new();
    for line in lines.clone() {
        let is_blank =
            |column: usize| matches!(line[column], Cell::Empty | Cell::Amount(Decimal::ZERO, _));
        columns.extend((0..HEADER.len()).filter(|&column| !is_blank(column)));
    }
    let show = |cell: &Cell| match cell {
        Cell::Amount(amount, places) => words::money(*amount, *places),
        Cell::Count(count) => count.to_string(),
        Cell::Date(date) => date.to_string(),
        Cell::Text(text) => text.clone(),
        Cell::Time(_) | Cell::Empty => String::new(),
    };
    let row = |line: Vec<Cell>| columns.iter().map(|&column| show(&line[column])).collect();
    (!columns.is_empty()).then(|| Grid {
        header: columns.iter().map(|&column| HEADER[column]).collect(),
        rows: lines.map(row).collect(),
        text_columns: columns.range(..TEXT_COLUMNS).count(),
    })
}
