//! Formats and destinations that commit or leave nothing.
//!
//! A sink stages its rows out of sight, and readers see what was there before until it commits,
//! even if the process is killed. Amounts are written digit for digit. A value that a format cannot
//! hold fails the run, and no message shows a row's contents. Only [`Console`] prints rows as they
//! come.
//!
//! | Sink | Built from |
//! |---|---|
//! | [`Console`] | [`ConsoleOptions`] |
//! | [`FileSink::file`]: one file that is replaced | [`Location`], [`FormatOptions`] |
//! | [`FileSink::folder`]: a job's `LocalFile` or `S3File` | those, and [`FolderOptions`] |
//! | `database::DatabaseSink`: SQLite, PostgreSQL or MySQL | `database::DatabaseOptions` |
//!
//! For a table format such as Delta Lake, which writes its files one by one, there are
//! [`Directory`] and `ParquetWriter`.
//!
//! Options are plain structs. A sink's constructor checks them against each other and the columns,
//! and writes nothing. The features `parquet`, `xlsx`, `s3` and `database` are on by default.
//!
//! ```
//! use paysluice_flow::{Layout, Pipeline};
//! use paysluice_sinks::{FileSink, FormatOptions, Location};
//! use paysluice_stripe::{Client, Config, Query, Resource};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = paysluice_sim::Scenario::default();
//! # scenario.stripe.history = paysluice_sim::History::at([1_767_225_600, 1_767_225_660]);
//! # let simulator = paysluice_sim::Simulator::new(scenario).listen(0).await?;
//! # let folder = tempfile::tempdir()?;
//! // Leave out `api_base_url` to read from Stripe.
//! let config = Config::new("sk_test_example")?.api_base_url(&simulator.url())?;
//! let payments = Client::new(config).source(Query::new(Resource::PAYMENT_INTENTS), Layout::Typed);
//!
//! let path = folder.path().join("payments.csv");
//! let format = FormatOptions::for_file_name("payments.csv")?;
//! let file = FileSink::file(Location::local(&path)?, &format, payments.schema())?;
//!
//! let mut pipeline = Pipeline::default();
//! let rows = pipeline.source(payments);
//! pipeline.sink(&[rows], Box::new(file));
//! pipeline.run(std::future::pending()).await?;
//!
//! let csv = std::fs::read_to_string(path)?;
//! assert!(csv.starts_with("id,created,amount,currency,"));
//! assert_eq!(csv.lines().count(), 1 + 2);
//! # Ok(()) }
//! ```

mod console;
#[cfg(feature = "database")]
pub mod database;
mod failure;
mod files;
mod format;
mod location;
mod time_pattern;
mod worker;

pub use console::{Console, ConsoleOptions};
pub use files::{DataMode, FileSink, FolderMode, FolderOptions, Footprint};
#[cfg(feature = "parquet")]
pub use format::ParquetWriter;
#[cfg(feature = "xlsx")]
pub use format::{Cell, Sheet, SheetRow};
pub use format::{Codec, FileType, FormatOptions, QuoteMode, csv_document, json_object};
#[cfg(feature = "s3")]
pub use location::S3Options;
pub use location::{Directory, Draft, FileInfo, IfExists, Location};
