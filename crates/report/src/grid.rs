//! One book as cells of text, for people. Columns that are all zero are left out.

use paysluice_ledger::{Basis, BookStatement, Category, Line};
use paysluice_schema::Decimal;

use crate::words::{self, DERIVED, PARTIAL};

pub(crate) struct Grid {
    pub(crate) header: Vec<&'static str>,
    /// The periods, then their total if there are several.
    pub(crate) rows: Vec<Vec<String>>,
    /// The decimal places of its amounts.
    pub(crate) places: usize,
}

impl Grid {
    pub(crate) fn of(book: &BookStatement) -> Self {
        let total = (book.lines.len() > 1).then_some(&book.total);
        let lines = || book.lines.iter().chain(total);
        let categories: Vec<_> = (Category::ALL.into_iter())
            .filter(|&category| lines().any(|line| line.sums.gross(category) != Decimal::ZERO))
            .collect();
        let sums = |line: &Line| -> Vec<_> {
            let gross = categories.iter().map(|&category| line.sums.gross(category));
            gross.chain([line.sums.fees]).collect()
        };
        let amounts = lines().flat_map(|line| sums(line).into_iter().chain(line.opening));
        let places = match amounts.map(words::places).max().unwrap_or(0) {
            1 => 2,
            most => most,
        };
        let row = |line: &Line| {
            let mark = |is_marked, mark| if is_marked { mark } else { "" };
            let balance = |amount: Option<Decimal>| match amount {
                Some(amount) => {
                    mark(line.basis == Basis::Derived, DERIVED).to_owned()
                        + &words::money(amount, places)
                }
                None => "?".to_owned(),
            };
            let mut row = vec![
                line.label.clone() + mark(line.partial, PARTIAL),
                balance(line.opening),
            ];
            row.extend(sums(line).into_iter().map(|sum| words::money(sum, places)));
            row.push(balance(line.closing));
            row
        };
        let mut header = vec!["period", "opening"];
        header.extend(categories.iter().map(|&category| match category {
            // Beside `fees`, the category's own name would confuse.
            Category::Fee => "billed fees",
            other => other.name(),
        }));
        header.extend(["fees", "closing"]);
        Self {
            header,
            rows: lines().map(row).collect(),
            places,
        }
    }
}
