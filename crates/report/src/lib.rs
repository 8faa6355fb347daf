//! Renders a [`Statement`] of the ledger for people and for programs.
//!
//! A statement holds sums, times and fixed words only, so no payer's text reaches a report.
//!
//! ```
//! use paysluice_ledger::{Entry, Periods, Tally};
//! use paysluice_report::Format;
//!
//! let charge = r#"{"id": "txn_1", "created": 1767225600, "reporting_category": "charge",
//!                  "currency": "usd", "amount": 199900, "fee": 5827}"#;
//! let mut tally = Tally::new(Periods::default(), Vec::new());
//! tally.add(&Entry::from_stripe(&mut Default::default(), None, charge)?.movement)?;
//!
//! let table = Format::Table.render(&tally.finish()?)?;
//! assert!(table.contains("1,999.00"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chart;
mod data;
mod grid;
mod html;
mod table;
mod words;

use std::io;

use paysluice_ledger::Statement;

pub use self::words::describe_coverage;

/// A way to show a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned text for a terminal.
    Table,
    /// One row for each period, provider and currency.
    Csv,
    /// One object: the CSV's rows, their totals, the reconciliation and the coverage.
    Json,
    /// One page with charts, which runs no script and loads nothing.
    Html,
}

impl Format {
    /// All of them.
    pub const ALL: [Self; 4] = [Self::Table, Self::Csv, Self::Json, Self::Html];

    /// `table`, `csv`, `json` or `html`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Csv => "csv",
            Self::Json => "json",
            Self::Html => "html",
        }
    }

    /// The whole report, with a line break at its end.
    ///
    /// # Errors
    /// If the encoder of CSV or JSON refuses a value.
    pub fn render(self, statement: &Statement) -> io::Result<String> {
        match self {
            Self::Table => Ok(table::render(statement)),
            Self::Csv => data::csv(statement),
            Self::Json => data::json(statement),
            Self::Html => Ok(html::render(statement)),
        }
    }
}
