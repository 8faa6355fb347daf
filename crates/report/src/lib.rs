//! Renders a [`Statement`] of the ledger for people and for programs.
//!
//! A statement holds sums, times, ids and fixed words only, so no payer's text reaches a report.
//! Only a [`BankFormat`], which lists the rows for accounting software, has names.
//!
//! ```
//! use paysluice_report::{Format, require_sound};
//! # use paysluice_mirror::{Address, Client, Database, Mirror};
//! # use paysluice_sim::{Movement, Simulator};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let simulator = Simulator::new(Default::default());
//! # simulator.paypal().add(Movement::new("T0006", "EUR", 199_950).at(1_767_225_600));
//! # let (server, folder) = (simulator.listen(0).await?, tempfile::tempdir()?);
//! # let mut config = paysluice_paypal::Config::new("mock-client", "mock-secret")?;
//! # config.mock_mode(true)?.api_base_url(&server.url())?;
//! # let client = Client::PayPal(paysluice_paypal::Client::new(config));
//! # let address = Address::new(Database::file(folder.path().join("shop.db")), None, String::new())?;
//! # Mirror::open(&address, client).await?.sync(&Default::default(), &Default::default()).await?;
//! // `address` is that of a database which `paysluice-mirror` has synced.
//! let statement = paysluice_mirror::statement(&address, Default::default()).await?;
//!
//! let table = Format::Table.render(&statement)?;
//! print!("{table}");
//! assert!(table.contains("PayPal EUR: reconciled") && table.contains("1,999.50"));
//! require_sound(&statement)?;
//! # Ok(()) }
//! ```

mod accounts;
mod bank;
mod chart;
mod closes;
mod data;
mod evidence;
mod grid;
mod html;
mod payouts;
mod table;
mod verdict;
mod words;
mod workbook;

use std::{io, path::Path};

use paysluice_ledger::Statement;

pub use self::{
    bank::{BankFormat, BankStatements},
    verdict::{EARLIER_START, require_covered, require_explained, require_sound},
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
            Self::Csv => data::csv(statement, layout),
            Self::Json => data::json(statement, layout),
            Self::Html => Ok(html::render(statement, layout)),
        }
    }
}
