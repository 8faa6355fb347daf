//! Keeps Delta Lake tables equal to the tables of a synced database, in a folder or on S3.
//!
//! Each data file holds a run of whole days, and its name has a fingerprint of when those days last
//! changed in the database. A publish keeps the files whose fingerprint still holds, writes all
//! other days anew, and commits once for each table. It only reads the database, and trusts no
//! record of how far it has come, so a crash, a restored backup or another engine's compaction all
//! lead to the right table.
//!
//! ```
//! use paysluice_lake::{Lake, Location, Progress};
//! use paysluice_schema::{Batch, Column, Field, Schema, Type};
//! use paysluice_store::{Address, Archive, Change, Database, TableDef};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let (file, lake) = (folder.path().join("shop.db"), folder.path().join("lake"));
//! let address = Address::new(Database::file(file), None, String::new())?;
//! let schema = Schema::new([Field::required("sold_at", Type::Timestamp)]);
//! // For a database that a sync has filled, take `paysluice_mirror::tables()`.
//! let tables = [TableDef::new("sales", schema.clone()).stamped("sold_at")];
//! # let writer = Archive::write(&address, "till").await?;
//! # writer.create(&tables).await?;
//! # let rows = Batch::new(schema, [Column::Timestamp(vec![Some("2026-03-01T09:30Z".parse()?)])])?;
//! # writer.commit(vec![Change::Upsert { table: tables[0].clone(), rows }]).await?;
//!
//! let progress = Progress::default();
//! Lake::new(Location::local(lake)?)?.publish(&address, &tables, &progress).await?;
//! assert_eq!(progress.tables()["sales"].rows, 1);
//! # Ok(())
//! # }
//! ```

mod days;
mod delta;
mod failure;
mod lake;
mod names;
mod progress;
mod table;
mod writing;

pub use lake::Lake;
pub use paysluice_sinks::Location;
pub use progress::{Progress, Published, Writing};
