//! `DB`, `--schema` and `--prefix`.

use paysluice_flow::Error;
use paysluice_job::is_database;
use paysluice_store::{Address, Database, Login};

use crate::invalid;

#[derive(clap::Args, Default, PartialEq)]
#[command(about = None, long_about = None)]
pub(crate) struct DatabaseFlags {
    /// The PostgreSQL schema of the tables. A sync creates it if need be.
    #[arg(long)]
    schema: Option<String>,
    /// What the names of all tables start with, such as eu_.
    #[arg(long)]
    prefix: Option<String>,
}

impl DatabaseFlags {
    /// For a destination that is no database.
    pub(crate) fn require_none(&self) -> Result<(), Error> {
        if *self == Self::default() {
            return Ok(());
        }
        Err(invalid("--schema and --prefix need a database as --out"))
    }

    /// No message quotes `database`, which may be a URL with a password.
    pub(crate) fn address(&self, database: &str) -> Result<Address, Error> {
        let is_url = database.contains("://") || database.starts_with("jdbc:");
        let database = if is_url {
            let environment = |name: &str| std::env::var(name).ok();
            match Database::from_url(database, &Login::default(), &environment) {
                Ok(database) => database,
                Err(_) if !database.contains("postgres") => return Err(no_database()),
                Err(error) => return Err(invalid(format!("the database's {error}"))),
            }
        } else if is_database(database) {
            Database::file(database)
        } else {
            return Err(no_database());
        };
        let prefix = self.prefix.clone().unwrap_or_default();
        Address::new(database, self.schema.clone(), prefix).map_err(invalid)
    }
}

fn no_database() -> Error {
    invalid("a database is a local path that ends in .db or .sqlite, or a postgres:// URL")
}
