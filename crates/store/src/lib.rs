//! Loads rows into SQLite or PostgreSQL: all of them, exactly, or none.
//!
//! A [`Load`] is one transaction, from the creation of its table to its last row. Its errors never
//! quote a row or a password. An [`Archive`] is a set of tables that many runs keep up to date.
//!
//! ```
//! use paysluice_schema::{Batch, Column, Field, Schema, Type};
//! use paysluice_store::{Database, Load, Login, TableOptions, Target, Transactions};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("books.db");
//! let url = format!("jdbc:sqlite:{}", path.display());
//! let database = Database::from_url(&url, &Login::default(), &|name| std::env::var(name).ok())?;
//! let schema = Schema::new([Field::required("amount", Type::Decimal)]);
//! let target = Target::Table(TableOptions::new("sales"));
//!
//! let mut load = Load::new(database, target, &schema, &Transactions::default())?;
//! load.open().await?;
//! load.write(Batch::new(schema, [Column::Decimal(vec![Some("19.99".parse()?)])])?).await?;
//! load.prepare().await?;
//! assert!(!path.exists());
//! load.commit().await?;
//! assert!(path.exists());
//! # Ok(())
//! # }
//! ```
//!
//! The features `sqlite` and `postgres`, both on by default, bring in one driver each.

// The code that the drivers share is not cut up by feature.
#![cfg_attr(
    not(all(feature = "postgres", feature = "sqlite")),
    allow(dead_code, unused)
)]

mod archive;
mod connection;
mod database;
mod error;
mod fit;
mod load;
mod options;
mod parameters;
mod plan;
#[cfg(feature = "postgres")]
mod postgres;
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod table;
mod transactions;

pub use archive::{Address, Archive, Batches, Change, Filter, Select, State, TableDef};
pub use database::{Database, Login};
pub use error::{ConfigError, Error, ErrorKind};
pub use load::Load;
pub use options::{DataMode, NameCase, SchemaMode, TableOptions, Target};
pub use transactions::Transactions;
