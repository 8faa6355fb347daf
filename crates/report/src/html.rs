//! The report as one page, which runs no script and loads nothing.

use std::fmt::Display;

use paysluice_ledger::{Basis, BookStatement, Category, Outcome, Statement};
use paysluice_schema::Decimal;

use crate::{
    Layout, accounts, chart, closes, evidence,
    grid::{self, Figure, Grid},
    payouts,
    words::{self, Clock},
};

const STYLE: &str = include_str!("page.css");

/// In small print, the table's mark would look like a minus.
const DERIVED: &str = "≈";

/// With more payouts in one book, only a report by payout lists them.
const MOST_PAYOUTS: usize = 31;

pub(crate) fn render(statement: &Statement, layout: Layout) -> String {
    let page = Page {
        statement,
        layout,
        clock: Clock::plain(&statement.periods),
    };
    let (books, clock) = (accounts::books_in_order(statement), &page.clock);
    let (mut cards, mut sections) = (String::new(), String::new());
    for (index, book) in books.into_iter().enumerate() {
        cards += &card(index, book);
        sections += &page.section(index, book);
    }
    let kind = if layout.by_payout {
        "Payouts"
    } else {
        "Ledger report"
    };
    let title = match words::month_name(&statement.periods) {
        Some(month) => format!("{kind}, {month}"),
        None => kind.to_owned(),
    };
    let badge = if evidence::has_test_data(statement) {
        r#" <b class="badge">Test data</b>"#
    } else {
        ""
    };
    let scope = escape(words::scope(statement, layout, clock));
    let mut summary = elements("p", accounts::summary(statement, clock));
    summary += &elements("p", closes::unchanged(statement, clock));
    let alerts = page.alerts();
    let legend = elements("p", page.legend()).replace(words::DERIVED, DERIVED);
    let evidence = elements("p", evidence::footnotes(statement, clock));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<header><h1>{title}{badge}</h1><p>{scope}. Currencies are never added together.</p>{summary}</header>
{alerts}<nav>
{cards}</nav>
<main>
{sections}</main>
<footer>{legend}<h2>Evidence</h2>{evidence}</footer>
</body>
</html>
"#
    )
}

struct Page<'a> {
    statement: &'a Statement,
    layout: Layout,
    clock: Clock,
}

impl Page<'_> {
    fn alerts(&self) -> String {
        let mut alerts = elements("p", payouts::differences(self.statement));
        for (heading, changes) in closes::changes(self.statement, &self.clock) {
            let items = elements("li", changes);
            alerts += &format!("<p>{}</p><ul>{items}</ul>", escape(heading));
        }
        match alerts.is_empty() {
            true => alerts,
            false => format!("<aside>{alerts}</aside>\n"),
        }
    }

    fn legend(&self) -> Vec<String> {
        let mut legend = words::legend(self.statement);
        legend.push(
            "The fee rate is all fees, on payments and billed apart, as a share of sales."
                .to_owned(),
        );
        legend
    }

    fn section(&self, index: usize, book: &BookStatement) -> String {
        let mut parts = match (self.layout.by_payout, book.lines.len()) {
            (true, _) => String::new(),
            (false, 1) => statement_of_one_period(book),
            (false, _) => chart_with_legend(book) + &table(&Grid::of(book), "periods"),
        };
        match payouts::grid(self.statement, book) {
            Some(grid) if self.layout.by_payout => parts += &table(&grid, "payouts"),
            Some(grid) if book.lines.len() == 1 && grid.rows.len() <= MOST_PAYOUTS => {
                parts += &format!("<h3>Payouts</h3>{}", table(&grid, "payouts"));
            }
            None if self.layout.by_payout => parts += "<p>No payouts.</p>",
            _ => {}
        }
        format!(
            "<section id=\"book-{index}\"><h2>{} <small>{}</small></h2><p class=\"{}\">{}</p>\n\
             {parts}<p class=\"note\">{}</p></section>\n",
            escape(book.check.book),
            escape(evidence::account(&book.check.owner)),
            book.check.outcome.name(),
            escape(words::capitalized(&self.clock.verdict(&book.check))),
            escape(evidence::of_book(book, &self.clock)),
        )
    }
}

fn card(index: usize, book: &BookStatement) -> String {
    let (total, places) = (&book.total, grid::places(book));
    let (class, state) = match book.check.outcome {
        Outcome::Reconciled { .. } if total.basis != Basis::Confirmed => {
            ("unchecked", "partly checked")
        }
        outcome => (outcome.name(), outcome.name()),
    };
    let mut facts = Vec::new();
    for (name, amount) in [
        ("In transit", total.in_transit),
        ("Withheld", total.withheld),
    ] {
        let amount = amount.filter(|&it| it != Decimal::ZERO);
        facts.extend(amount.map(|it| (name, words::money(it, places))));
    }
    let gross = |category| total.sums.gross(category);
    let fee_rate = words::fee_rate(book).unwrap_or_else(|| "no sales".to_owned());
    facts.extend([
        ("Sales", words::money(gross(Category::Sale), places)),
        ("Paid out", words::money(-gross(Category::Payout), places)),
        ("Fee rate", fee_rate),
    ]);
    let facts = facts
        .iter()
        .map(|(name, value)| format!("<dt>{name}</dt><dd>{value}</dd>"));
    format!(
        "<a href=\"#book-{index}\"><h2>{}</h2><b class=\"{class}\">{state}</b>\
         <dl><dt>Closing balance</dt><dd>{}</dd>{}</dl></a>\n",
        escape(book.check.subject()),
        cell_html(&Figure::Closing.show(total, places)),
        String::from_iter(facts),
    )
}

/// One period reads best from top to bottom, as a bank's statement does.
fn statement_of_one_period(book: &BookStatement) -> String {
    let Grid { header, rows, .. } = Grid::of(book);
    let row = |(heading, cell): (&&str, &String)| {
        format!(
            "<tr{}><th>{}</th><td>{}</td></tr>\n",
            class_of(heading),
            words::capitalized(heading),
            cell_html(cell)
        )
    };
    let rows = String::from_iter(header.iter().zip(rows.iter().flatten()).map(row));
    format!("<table class=\"single\"><tbody>\n{rows}</tbody></table>")
}

fn class_of(heading: &str) -> &'static str {
    match heading {
        "closing" | "amount" => r#" class="result""#,
        _ => "",
    }
}

fn chart_with_legend(book: &BookStatement) -> String {
    let legend =
        chart::SERIES.map(|(class, name)| format!(r#"<li><i class="{class}"></i>{name}</li>"#));
    let chart = chart::render(book, grid::places(book));
    let figure =
        chart.map(|chart| format!("<figure>{chart}<ul>{}</ul></figure>\n", legend.concat()));
    figure.unwrap_or_default()
}

fn table(grid: &Grid, class: &str) -> String {
    let cell = |tag: &str, column: usize, text: &str| {
        let class = if column < grid.text_columns {
            r#" class="words""#
        } else {
            class_of(grid.header[column])
        };
        let heading = words::capitalized(grid.header[column]);
        format!(
            r#"<{tag}{class} data-heading="{heading}">{}</{tag}>"#,
            cell_html(text)
        )
    };
    let header = grid.header.iter().enumerate();
    let header =
        String::from_iter(header.map(|(column, it)| cell("th", column, &words::capitalized(it))));
    let row = |row: &Vec<String>| {
        let cells = row
            .iter()
            .enumerate()
            .map(|(column, text)| cell("td", column, text));
        format!("<tr>{}</tr>\n", String::from_iter(cells))
    };
    // On paper, the type is made as small as this many letters need in order to fit the width.
    let letters: usize = grid.widths().iter().map(|width| width + 1).sum();
    format!(
        "<div class=\"scroll\" tabindex=\"0\"><table class=\"{class}\" style=\"--letters:{letters}\">\
         <thead><tr>{header}</tr></thead><tbody>\n{}</tbody></table></div>",
        String::from_iter(grid.rows.iter().map(row))
    )
}

/// Escapes a cell's text, and gives a derived balance the page's own mark.
fn cell_html(cell: &str) -> String {
    escape(cell).replace(words::DERIVED, DERIVED)
}

/// Each text in an element of its own.
fn elements(tag: &str, texts: impl IntoIterator<Item = impl Display>) -> String {
    texts
        .into_iter()
        .map(|text| format!("<{tag}>{}</{tag}>", escape(text)))
        .collect()
}

/// Text for an element, or for an attribute in double quotes.
pub(crate) fn escape(text: impl Display) -> String {
    text.to_string()
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}
