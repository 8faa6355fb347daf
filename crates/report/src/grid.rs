//! The figures that people are shown of a book. Those that are zero throughout are left out.

use paysluice_ledger::{Basis, BookStatement, Category, Line, Provider};
use paysluice_schema::Decimal;

use crate::words::{self, DERIVED, PARTIAL};

/// Cells of text under their headings.
pub(crate) struct Grid {
    pub(crate) header: Vec<&'static str>,
    pub(crate) rows: Vec<Vec<String>>,
    /// How many columns, from the left, hold words.
    pub(crate) text_columns: usize,
}

/// One amount of a line.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Figure {
    Opening,
    /// A category's gross. For `payout` it is only what was sent, since returns have their own figure.
    Gross(Category),
    PayoutsReturned,
    Fees,
    Closing,
    InTransit,
    Withheld,
}

impl Figure {
    /// The figures to show for these lines, in order.
    pub(crate) fn needed<'a>(lines: impl Iterator<Item = &'a Line> + Clone) -> Vec<Self> {
        let mut all = vec![Self::Opening];
        for category in Category::ALL {
            all.push(Self::Gross(category));
            all.extend((category == Category::Payout).then_some(Self::PayoutsReturned));
        }
        all.extend([Self::Fees, Self::Closing, Self::InTransit, Self::Withheld]);
        all.retain(|&figure| {
            let mut amounts = lines.clone().filter_map(|line| figure.of(line));
            matches!(figure, Self::Opening | Self::Fees | Self::Closing)
                || amounts.any(|it| it != Decimal::ZERO)
        });
        all
    }

    pub(crate) fn of(self, line: &Line) -> Option<Decimal> {
        match self {
            Self::Opening => line.opening,
            Self::Gross(Category::Payout) => Some(line.sums.payouts_sent()),
            Self::Gross(category) => Some(line.sums.gross(category)),
            Self::PayoutsReturned => Some(line.sums.payouts_returned),
            Self::Fees => Some(line.sums.fees),
            Self::Closing => line.closing,
            Self::InTransit => line.in_transit,
            Self::Withheld => line.withheld,
        }
    }

    /// Without a provider, the heading fits a column that has both providers' amounts.
    pub(crate) fn heading(self, provider: Option<Provider>) -> &'static str {
        match self {
            Self::Opening => "opening",
            // Beside `fees`, the category's own name would confuse.
            Self::Gross(Category::Fee) => "billed fees",
            Self::Gross(Category::Tax) => tax_name(provider),
            Self::Gross(category) => category.name(),
            Self::PayoutsReturned => "payout returned",
            Self::Fees => "fees",
            Self::Closing => "closing",
            Self::InTransit => "in transit",
            Self::Withheld => "withheld",
        }
    }

    pub(crate) fn show(self, line: &Line, places: usize) -> String {
        let Some(amount) = self.of(line) else {
            return "?".to_owned();
        };
        let is_derived =
            matches!(self, Self::Opening | Self::Closing) && line.basis == Basis::Derived;
        let mark = if is_derived { DERIVED } else { "" };
        format!("{mark}{}", words::money(amount, places))
    }
}

/// The heading of the category `tax`, whose own name would be read as sales tax.
pub(crate) fn tax_name(provider: Option<Provider>) -> &'static str {
    match provider {
        Some(Provider::Stripe) => "tax on fees",
        Some(Provider::PayPal) => "tax withheld",
        None => "tax on fees or withheld",
    }
}

/// The periods, then their total if there are several.
pub(crate) fn shown_lines(book: &BookStatement) -> impl Iterator<Item = &Line> + Clone {
    book.lines
        .iter()
        .chain((book.lines.len() > 1).then_some(&book.total))
}

/// The decimal places for all of a book's amounts.
pub(crate) fn places(book: &BookStatement) -> usize {
    let figures = Figure::needed(shown_lines(book));
    let amounts = shown_lines(book).flat_map(|line| figures.iter().filter_map(|it| it.of(line)));
    words::places_for(book.check.book, amounts)
}

pub(crate) fn label(line: &Line) -> String {
    format!("{}{}", line.label, if line.partial { PARTIAL } else { "" })
}

impl Grid {
    pub(crate) fn of(book: &BookStatement) -> Self {
        let (figures, places) = (Figure::needed(shown_lines(book)), places(book));
        let row = |line| {
            let amounts = figures.iter().map(|figure| figure.show(line, places));
            [label(line)].into_iter().chain(amounts).collect()
        };
        let headings = figures
            .iter()
            .map(|it| it.heading(Some(book.check.book.provider)));
        Self {
            header: ["period"].into_iter().chain(headings).collect(),
            rows: shown_lines(book).map(row).collect(),
            text_columns: 1,
        }
    }

    /// The letters that each column needs, with its heading on one line.
    pub(crate) fn widths(&self) -> Vec<usize> {
        let width = |(column, heading): (usize, &&str)| {
            let cells = self.rows.iter().map(|row| row[column].chars().count());
            cells.fold(heading.len(), usize::max)
        };
        self.header.iter().enumerate().map(width).collect()
    }
}
