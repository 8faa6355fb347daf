//! Renders a [`Statement`] of the ledger for people and for programs.
//!
//! A statement holds only sums, times, ids and fixed words, so no payer's text reaches a report.
//! Names appear only in a [`BankFormat`], which lists the rows for accounting software.
//!
//! `paysluice_mirror::statement` gives the statement of a synced database. This one is of a single
//! Stripe payment and the balance after it:
//!
//! ```
//! use paysluice_ledger::{Entry, Evidence, Parser, Periods, Provider, Reading, Tally, Timestamp};
//! use paysluice_report::{Format, require_sound};
//!
//! let now: Timestamp = "2026-02-01T12:00:00Z".parse()?;
//! let balance = ("EUR".parse()?, "1969.25".parse()?);
//! let evidence = Evidence {
//!     provider: Provider::Stripe,
//!     covered: vec![Timestamp::MIN..now],
//!     readings: vec![Reading::new(Provider::Stripe, now..=now, [balance])],
//! };
//! let payment = r#"{"id": "txn_1", "created": 1767225600, "reporting_category": "charge",
//!                   "currency": "eur", "amount": 199950, "fee": 3025}"#;
//! let mut tally = Tally::new(Periods::default(), vec![evidence]);
//! tally.add(&Entry::from_stripe(&mut Parser::default(), None, payment)?.movement)?;
//! let statement = tally.finish()?;
//!
//! let table = Format::Table.render(&statement)?;
//! assert!(table.contains("Stripe EUR: reconciled") && table.contains("1,999.50"));
//! require_sound(&statement)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accounts;
mod bank;
mod chart;
mod closes;
mod csv_json;
mod evidence;
mod grid;
mod html;
mod payouts;
mod require;
mod table;
mod words;
mod workbook;

use std::{io, path::Path};

use paysluice_ledger::Statement;

pub use self::{
    bank::{BankFormat, BankStatements},
    require::{EARLIER_START, require_covered, require_explained, require_sound},
    workbook::sheets,
};

/// What a report lists, and how it writes numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// Whether it has a line for each payout, in place of one for each period.
    pub by_payout: bool,
    /// Whether CSV has `;` between fields, a decimal comma and a byte order mark.
    pub decimal_comma: bool,
}

impl Layout {
    /// What each line stands for, as `--by` spells it.
    fn by(self, statement: &Statement) -> &'static str {
        if self.by_payout {
            "payout"
        } else {
            statement.periods.by.name()
        }
    }
}

/// A way to show a statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned text for a terminal.
    Table,
    /// One row for each period, account and currency.
    Csv,
    /// One object: the CSV's rows, their totals, the reconciliation, the coverage and the evidence.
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

    /// The one that a file of this name is expected to hold. With no suffix, that is a table.
    pub fn for_file_name(name: &str) -> Option<Self> {
        let suffix = Path::new(name).extension().unwrap_or_default();
        match suffix.to_ascii_lowercase().to_str()? {
            "" | "txt" => Some(Self::Table),
            "csv" => Some(Self::Csv),
            "json" => Some(Self::Json),
            "html" | "htm" => Some(Self::Html),
            _ => None,
        }
    }

    /// The whole report, with a line break at its end.
    ///
    /// # Errors
    /// If the encoder of CSV or JSON refuses a value.
    pub fn render(self, statement: &Statement) -> io::Result<String> {
        self.render_as(statement, Layout::default())
    }

    /// As [`Self::render`], in another layout.
    ///
    /// # Errors
    /// As [`Self::render`].
    pub fn render_as(self, statement: &Statement, layout: Layout) -> io::Result<String> {
        match self {
            Self::Table => Ok(table::render(statement, layout)),
            Self::Csv => csv_json::csv(statement, layout),
            Self::Json => csv_json::json(statement, layout),
            Self::Html => Ok(html::render(statement, layout)),
        }
    }
}
