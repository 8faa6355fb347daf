use std::fmt::Display;

use paysluice_ledger::{Basis, BookStatement, Category, Outcome, Statement};

use crate::{accounts, chart, grid::Grid, words};

const STYLE: &str = include_str!("page.css");

pub(crate) fn render(statement: &Statement) -> String {
    let in_order = accounts::books_in_order(statement);
    let grids: Vec<_> = in_order.iter().copied().map(Grid::of).collect();
    let books = || in_order.iter().zip(&grids).enumerate();
    let cards: String = books()
        .map(|(index, (book, grid))| card(index, book, grid))
        .collect();
    let sections: String = books()
        .map(|(index, (book, grid))| section(index, book, grid))
        .collect();
    let notes = each("p", words::notes(statement));
    let summary = each("p", accounts::summary(statement));
    let scope = escape(words::scope(statement));
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Ledger report</title>
<style>
{STYLE}</style>
</head>
<body>
<header><h1>Ledger report</h1><p>{scope}. Currencies are never added together.</p>{summary}</header>
<nav>
{cards}</nav>
<main>
{sections}</main>
<footer>{notes}<p>Pale bars are partial periods. The fee rate is all fees, on payments and billed apart, as a share of sales.</p></footer>
</body>
</html>
"#
    )
}

fn card(index: usize, book: &BookStatement, grid: &Grid) -> String {
    let money = |amount| words::money(amount, grid.places);
    let sums = &book.total.sums;
    let (class, state) = match book.check.outcome {
        Outcome::Reconciled { .. } if book.total.basis != Basis::Confirmed => {
            ("unchecked", "partly checked")
        }
        outcome => (outcome.name(), outcome.name()),
    };
    format!(
        "<a href=\"#book-{index}\"><h2>{}</h2><b class=\"{class}\">{state}</b><dl>\
         <dt>Sales</dt><dd>{}</dd><dt>Paid out</dt><dd>{}</dd><dt>Fee rate</dt><dd>{}</dd></dl></a>\n",
        escape(book.check.subject()),
        money(sums.gross(Category::Sale)),
        money(-sums.gross(Category::Payout)),
        words::fee_rate(book).as_deref().unwrap_or("no sales"),
    )
}

fn section(index: usize, book: &BookStatement, grid: &Grid) -> String {
    let legend =
        chart::SERIES.map(|(class, name)| format!(r#"<li><i class="{class}"></i>{name}</li>"#));
    let figure = chart::render(book, grid.places)
        .map(|chart| format!("<figure>{chart}<ul>{}</ul></figure>\n", legend.concat()));
    let rows: String = (grid.rows.iter())
        .map(|row| format!("<tr>{}</tr>\n", each("td", row)))
        .collect();
    format!(
        "<section id=\"book-{index}\"><h2>{}</h2><p class=\"{}\">{}</p>\n{}\
         <div class=\"scroll\" tabindex=\"0\"><table><thead><tr>{}</tr></thead><tbody>\n{rows}</tbody></table></div>\
         </section>\n",
        escape(book.check.subject()),
        book.check.outcome.name(),
        escape(book.check.verdict()),
        figure.unwrap_or_default(),
        each("th", &grid.header),
    )
}

/// Each text in an element of its own.
fn each(tag: &str, texts: impl IntoIterator<Item = impl Display>) -> String {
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
