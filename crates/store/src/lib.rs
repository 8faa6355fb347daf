//! Loads rows into SQLite, PostgreSQL or MySQL: all of them, exactly, or none.
//!
//! A [`Load`] is one transaction, from the creation of its table to its last row. Its errors never
//! quote a row or a password. No wait for a lock or for a silent server lasts for ever, and no
//! commit is reported into a file that has left its path.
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
//! An [`Archive`] is a set of tables that many runs keep up to date, in SQLite or PostgreSQL. Rows
//! and the position that they reach commit together.
//!
//! ```
//! use paysluice_schema::{Batch, Column, Field, Schema, Type};
//! use paysluice_store::{Address, Archive, Change, Database, Filter, TableDef};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("shop.db");
//! let address = Address::new(Database::file(path), None, String::new())?;
//! let schema = Schema::new([Field::required("id", Type::Int)]);
//! let table = TableDef::new("sales", schema.clone()).key(&["id"]);
//! let rows = Batch::new(schema, [Column::Int(vec![Some(1), Some(2), Some(2)])])?;
//!
//! let writer = Archive::write(&address, "till").await?;
//! writer.create(&[table.clone()]).await?;
//! writer.commit(vec![Change::Upsert { table, rows }, Change::state("sales.last", 2)]).await?;
//!
//! let reader = Archive::read(&address).await?;
//! assert_eq!(reader.count("sales", Filter::all()).await?, 2);
//! assert_eq!(reader.state().await?["sales.last"], "2");
//! # Ok(())
//! # }
//! ```
//!
//! An archive has a few words of its own:
//!
//! | Word | Meaning |
//! |---|---|
//! | state | The keys and values in the table `_paysluice`, which last from one run to the next |
//! | scope | One account's share of a table's rows; see [`Archive::scoped`] |
//! | stamp | The time in `_synced_at`, which rises in the order of commits; see [`TableDef::stamped`] |
//! | derived column | One that is computed from the others; see [`TableDef::derived`] |
//! | format | The version of the tables' layout; see [`Archive::upgrade`] |
//!
//! The features `sqlite`, `postgres` and `mysql`, all on by default, bring in one driver each.
//! The last also serves MariaDB.

// The code that the drivers share is not cut up by feature.
#![cfg_attr(
    not(all(feature = "mysql", feature = "postgres", feature = "sqlite")),
    allow(dead_code, unused)
)]

mod archive;
mod connection;
mod database;
mod dedicated_thread;
mod error;
mod existing;
mod load;
#[cfg(feature = "mysql")]
mod mysql;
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

pub use archive::{
    Address, Archive, Batches, Change, Filter, History, LazyRows, Rewrite, Select, State, TableDef,
    TableHistory, Upgrade, UpgradeStep,
};
pub use database::{Database, Login};
pub use dedicated_thread::DedicatedThread;
pub use error::{ConfigError, Error, ErrorKind};
pub use load::Load;
pub use options::{DataMode, NameCase, SchemaMode, TableOptions, Target};
pub use transactions::Transactions;
