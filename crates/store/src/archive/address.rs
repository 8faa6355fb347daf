use std::fmt;

use crate::{ConfigError, Database, connection::NO_ARCHIVE, sql::Dialect, table::check_name};

/// Leaves room for the longest table and its indexes in PostgreSQL's 63 bytes.
const PREFIX_BYTES: usize = 20;

/// Where an [`Archive`](crate::Archive) is. `Display` and `Debug` show no secret.
#[derive(Clone, Debug)]
pub struct Address {
    pub(super) database: Database,
    pub(super) schema: Option<String>,
    pub(super) prefix: String,
}

impl Address {
    /// The tables of `schema` whose names start with `prefix`. Nothing is opened.
    ///
    /// # Errors
    /// If the database is MySQL, SQLite is given a schema, or the prefix would need quotes in SQL.
    pub fn new(
        database: Database,
        schema: Option<String>,
        prefix: String,
    ) -> Result<Self, ConfigError> {
        match (&schema, database.driver.dialect()) {
            (_, Dialect::MySql) => return Err(ConfigError::new("url", NO_ARCHIVE)),
            (None, _) => {}
            (Some(name), Dialect::Postgres) => {
                check_name("--schema", "schema", name, Dialect::Postgres)?;
            }
            (Some(_), Dialect::Sqlite) => {
                let requirement = "is for PostgreSQL; in SQLite, keep accounts apart with --prefix";
                return Err(ConfigError::new("--schema", requirement));
            }
        }
        let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if prefix.len() > PREFIX_BYTES
            || !prefix.bytes().all(is_plain)
            || prefix.starts_with(|first: char| first.is_ascii_digit())
        {
            let requirement = format!(
                "must be at most {PREFIX_BYTES} small letters, digits and `_`, and not start with a digit"
            );
            return Err(ConfigError::new("--prefix", requirement));
        }
        Ok(Self {
            database,
            schema,
            prefix,
        })
    }

    /// What the names of all its tables start with.
    pub fn prefix(&self) -> &str {
        &self.prefix
    }
}

/// The tables of the default schema, with no prefix.
impl TryFrom<Database> for Address {
    type Error = ConfigError;

    fn try_from(database: Database) -> Result<Self, ConfigError> {
        Self::new(database, None, String::new())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.database.fmt(f)?;
        if let Some(schema) = &self.schema {
            write!(f, ", schema {}", schema.escape_debug())?;
        }
        if !self.prefix.is_empty() {
            write!(f, ", prefix {}", self.prefix)?;
        }
        Ok(())
    }
}
