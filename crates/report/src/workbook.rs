//! The sheets of a report's workbook.

use std::collections::BTreeSet;

use paysluice_ledger::{
    BalanceType, Basis, Book, BookStatement, Category, Line, Outcome, Statement,
};
use paysluice_schema::Decimal;
use paysluice_sinks::{Cell, Sheet, SheetRow};

use crate::{
    Layout, accounts, closes, evidence,
    grid::{self, Figure},
    payouts,
    words::{self, Clock},
};

const BOOK_COLUMNS: [&str; 3] = ["provider", "account", "currency"];

/// The summary, the payouts and the evidence, for
/// [`FileSink::workbook`](paysluice_sinks::FileSink::workbook) with the statement's time zone.
pub fn sheets(statement: &Statement) -> Vec<Sheet> {
    let workbook = Workbook {
        statement,
        books: accounts::books_in_order(statement),
        clock: Clock::plain(&statement.periods),
    };
    let sheet = |name, rows| Sheet { name, rows };
    vec![
        sheet("Summary", workbook.summary()),
        sheet("Payouts", workbook.payouts()),
        sheet("Evidence", workbook.evidence()),
    ]
}

struct Workbook<'a> {
    statement: &'a Statement,
    books: Vec<&'a BookStatement>,
    clock: Clock,
}

impl Workbook<'_> {
    /// A sheet's title and scope, and the headings of its table.
    fn top(&self, name: &str, by_payout: bool, headings: &[&str]) -> Vec<SheetRow> {
        let mut title = name.to_owned();
        title.extend(words::month_name(&self.statement.periods).map(|month| format!(", {month}")));
        title.extend(evidence::has_test_data(self.statement).then_some(" (test data)"));
        let layout = Layout {
            by_payout,
            ..Layout::default()
        };
        let scope = words::scope(self.statement, layout, &self.clock);
        let headings = BOOK_COLUMNS
            .iter()
            .chain(headings)
            .map(|it| words::capitalized(it));
        vec![
            SheetRow::Title(title),
            SheetRow::Note(format!("{scope}. Currencies are never added together.")),
            self.alert().map_or(SheetRow::Blank, SheetRow::Alert),
            SheetRow::Header(headings.collect()),
        ]
    }

    fn alert(&self) -> Option<String> {
        let is_sound = crate::require_sound(self.statement).is_ok();
        (!is_sound)
            .then(|| "Something differs or is missing. The sheet Evidence says what.".to_owned())
    }

    fn summary(&self) -> Vec<SheetRow> {
        let figures = Figure::needed(self.books.iter().flat_map(|book| grid::shown_lines(book)));
        // The tax column has a provider's own name for it, if only that provider has any.
        let with_tax = self.books.iter().filter(|book| has_tax(book));
        let providers = BTreeSet::from_iter(with_tax.map(|it| it.check.book.provider));
        let taxing = providers.first().copied().filter(|_| providers.len() == 1);
        let mut headings = vec!["period"];
        headings.extend(figures.iter().map(|figure| figure.heading(taxing)));
        headings.extend(["rows", "check"]);

        let mut rows = self.top("Summary", false, &headings);
        for book in &self.books {
            let places = grid::places(book);
            for (number, line) in grid::shown_lines(book).enumerate() {
                let mut cells = book_cells(book);
                cells.push(Cell::Text(grid::label(line)));
                cells.extend(figures.iter().map(|figure| amount(figure.of(line), places)));
                cells.extend([
                    Cell::Count(line.sums.rows),
                    Cell::Text(state(book, line).to_owned()),
                ]);
                let is_total = number == book.lines.len();
                rows.push(if is_total {
                    SheetRow::Total(cells)
                } else {
                    SheetRow::Cells(cells)
                });
            }
        }
        rows.push(SheetRow::Blank);
        let mut notes = words::legend(self.statement);
        notes.retain(|note| !note.starts_with(words::DERIVED));
        notes.extend(closes::unchanged(self.statement, &self.clock));
        rows.extend(notes.into_iter().map(SheetRow::Note));
        rows
    }

    fn payouts(&self) -> Vec<SheetRow> {
        let mut rows = self.top("Payouts", true, &payouts::HEADER);
        for book in &self.books {
            for line in payouts::lines(self.statement, book) {
                rows.push(SheetRow::Cells([book_cells(book), line].concat()));
            }
        }
        rows
    }

    fn evidence(&self) -> Vec<SheetRow> {
        let (statement, clock) = (self.statement, &self.clock);
        let headings = [
            "mode",
            "rows",
            "balance read at",
            "provider's balance",
            "ledger's balance",
            "result",
        ];
        let mut rows = self.top("Evidence", false, &headings);
        for book in &self.books {
            let (own, places) = (book.provider_balance, grid::places(book));
            let mode = evidence::mode(&book.check.owner).unwrap_or_default();
            let mut cells = book_cells(book);
            cells.extend([
                Cell::Text(mode.to_owned()),
                Cell::Count(book.total.sums.rows),
                own.map_or(Cell::Empty, |it| Cell::Time(it.at)),
                amount(own.map(|it| it.amount), places),
                amount(own.and_then(|it| it.in_ledger), places),
                Cell::Text(clock.verdict(&book.check)),
            ]);
            rows.push(SheetRow::Cells(cells));
        }
        rows.push(SheetRow::Blank);
        let differences = payouts::differences(statement);
        rows.extend(differences.into_iter().map(SheetRow::Alert));
        for (heading, changes) in closes::changes(statement, clock) {
            rows.push(SheetRow::Alert(heading));
            rows.extend(changes.into_iter().map(SheetRow::Note));
        }
        let notes = [
            accounts::summary(statement, clock),
            closes::unchanged(statement, clock),
            evidence::footnotes(statement, clock),
        ];
        rows.extend(notes.into_iter().flatten().map(SheetRow::Note));
        rows
    }
}

fn has_tax(book: &BookStatement) -> bool {
    book.lines
        .iter()
        .any(|line| line.sums.gross(Category::Tax) != Decimal::ZERO)
}

fn book_cells(book: &BookStatement) -> Vec<Cell> {
    let Book {
        provider,
        balance,
        currency,
    } = book.check.book;
    let currency = match balance {
        BalanceType::Payments => currency.to_string(),
        side => format!("{currency} ({})", side.name()),
    };
    let account = book.check.owner.id.clone().unwrap_or_default();
    [provider.to_string(), account, currency]
        .map(Cell::Text)
        .into()
}

fn amount(amount: Option<Decimal>, places: usize) -> Cell {
    amount.map_or(Cell::Empty, |amount| Cell::Amount(amount, places))
}

fn state(book: &BookStatement, line: &Line) -> &'static str {
    match (book.check.outcome, line.basis) {
        (Outcome::Differs { .. }, _) | (_, Basis::Confirmed) => book.check.outcome.name(),
        (_, Basis::Derived) => "derived, not proven",
        (_, Basis::Unknown) => "no balance known",
    }
}
