//! The report as aligned text for a terminal.

use paysluice_ledger::{BookStatement, Statement};

use crate::{
    Layout, accounts, closes, evidence,
    grid::Grid,
    payouts,
    words::{self, Clock},
};

pub(crate) fn render(statement: &Statement, layout: Layout) -> String {
    let clock = &Clock::exact(&statement.periods);
    let mut paragraphs = vec![
        vec![words::scope(statement, layout, clock)],
        accounts::summary(statement, clock),
        payouts::differences(statement),
        closes::unchanged(statement, clock),
    ];
    for (heading, changes) in closes::changes(statement, clock) {
        let indented = changes.iter().map(|change| format!("  {change}"));
        paragraphs.push([heading].into_iter().chain(indented).collect());
    }
    for book in accounts::books_in_order(statement) {
        paragraphs.push(section(statement, book, layout, clock));
    }
    let legend = if layout.by_payout {
        Vec::new()
    } else {
        words::legend(statement)
    };
    paragraphs.push([legend, evidence::footnotes(statement, clock)].concat());
    paragraphs.retain(|lines| !lines.is_empty());
    let texts = paragraphs.iter().map(|lines| lines.join("\n") + "\n");
    Vec::from_iter(texts).join("\n")
}

fn section(
    statement: &Statement,
    book: &BookStatement,
    layout: Layout,
    clock: &Clock,
) -> Vec<String> {
    let check = &book.check;
    let mut lines = vec![format!("{}: {}", check.subject(), clock.verdict(check))];
    if layout.by_payout {
        let grid = payouts::grid(statement, book);
        lines.extend(grid.map_or_else(|| vec!["No payouts.".to_owned()], |grid| aligned(&grid)));
    } else {
        lines.extend(aligned(&Grid::of(book)));
        lines.extend(words::fee_rate(book).map(|rate| format!("Fees are {rate} of sales.")));
    }
    lines.push(evidence::of_book(book, clock));
    lines
}

fn aligned(grid: &Grid) -> Vec<String> {
    let header = Vec::from_iter(grid.header.iter().map(ToString::to_string));
    let widths = grid.widths();
    let pad = |(column, cell): (usize, &String)| {
        let width = widths[column];
        if column < grid.text_columns {
            format!("{cell:<width$}")
        } else {
            format!("{cell:>width$}")
        }
    };
    let line = |row: &Vec<String>| Vec::from_iter(row.iter().enumerate().map(pad)).join("  ");
    [&header].into_iter().chain(&grid.rows).map(line).collect()
}
