//! Formats and destinations that commit or leave nothing.
//!
//! | Sink | Built from |
//! |---|---|
//! | [`Console`] | [`ConsoleOptions`] |
//! | [`FileSink::file`]: one file that is replaced | [`Location`], [`FormatOptions`] |
//! | [`FileSink::folder`]: a job's `LocalFile` or `S3File` | those, and [`FolderOptions`] |
//! | `database::DatabaseSink`: SQLite or PostgreSQL | `database::DatabaseOptions` |
//!
//! Options are plain structs. A sink's constructor checks them against each other and the columns,
//! and writes nothing. The features `parquet`, `xlsx`, `s3` and `database` are on by default.
//!
//! ```
//! use paysluice_flow::Sink;
//! use paysluice_schema::{Batch, Column, Field, Schema, Type};
//! use paysluice_sinks::{FileSink, FormatOptions, Location};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let path = folder.path().join("march.csv");
//! let schema = Schema::new([Field::required("amount", Type::Decimal)]);
//! let amounts = Column::Decimal(vec![Some("-19.99".parse()?)]);
//!
//! let format = FormatOptions::for_file_name("march.csv")?;
//! let mut sink = FileSink::file(Location::local(&path)?, &format, &schema)?;
//! sink.open().await?;
//! sink.write(Batch::new(schema, [amounts])?).await?;
//! sink.prepare().await?;
//! assert!(!path.exists());
//! sink.commit().await?;
//! assert_eq!(std::fs::read_to_string(path)?, "amount\n-19.99\n");
//! # Ok(())
//! # }
//! ```

mod console;
#[cfg(feature = "database")]
pub mod database;
mod failure;
mod files;
mod format;
mod place;
mod time_pattern;
mod worker;

pub use console::{Console, ConsoleOptions};
pub use files::{DataMode, FileSink, FolderMode, FolderOptions};
pub use format::{Codec, FileType, FormatOptions, QuoteMode, csv_row, json_object};
pub use place::Location;
#[cfg(feature = "s3")]
pub use place::S3Options;
