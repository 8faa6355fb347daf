//! SQL as text: quoting ours, and reading the user's.

mod insert;
mod query;
mod script;
mod tokens;

use std::fmt;

use paysluice_schema::Type;

pub(crate) use query::Query;
pub(crate) use script::{committing_truncation, statements};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
    /// This also stands for MariaDB. No archive has this dialect.
    MySql,
}

impl Dialect {
    /// The type of a column that we create, as the database spells it back.
    pub(crate) fn column_type(self, ty: Type) -> &'static str {
        match (self, ty) {
            (Self::Sqlite, Type::Bool | Type::Int) => "INTEGER",
            (Self::Sqlite, Type::Float) => "REAL",
            (Self::Sqlite, _) => "TEXT",
            (Self::Postgres, Type::Text) => "text",
            (Self::Postgres, Type::Json) => "jsonb",
            (Self::Postgres, Type::Bool) => "boolean",
            (Self::Postgres, Type::Int) => "bigint",
            (Self::Postgres, Type::Float) => "double precision",
            (Self::Postgres, Type::Decimal) => "numeric(38,9)",
            (Self::Postgres, Type::Date) => "date",
            (Self::Postgres, Type::Timestamp) => "timestamp with time zone",
            // MySQL's `json` would turn numbers into floats.
            (Self::MySql, Type::Text | Type::Json) => "longtext",
            (Self::MySql, Type::Bool) => "tinyint(1)",
            (Self::MySql, Type::Int) => "bigint",
            (Self::MySql, Type::Float) => "double",
            (Self::MySql, Type::Decimal) => "decimal(38,9)",
            (Self::MySql, Type::Date) => "date",
            (Self::MySql, Type::Timestamp) => "datetime(6)",
        }
    }

    pub(crate) fn quote(self, name: &str) -> String {
        match self {
            Self::Sqlite | Self::Postgres => quote(name),
            Self::MySql => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// Text as a constant, for the statements that take no parameters.
    pub(crate) fn literal(self, text: &str) -> String {
        let text = text.replace('\'', "''");
        match self {
            Self::Sqlite => format!("'{text}'"),
            // Only this form means the same whatever `standard_conforming_strings` says.
            Self::Postgres => format!("E'{}'", text.replace('\\', r"\\")),
            Self::MySql => format!("'{}'", text.replace('\\', r"\\")),
        }
    }

    /// An expression for the row id in the table `t`, which says where the row is stored.
    pub(crate) fn row_id(self) -> &'static str {
        match self {
            Self::Sqlite => "CAST(t._rowid_ AS TEXT)",
            // Each partition numbers its rows by itself.
            Self::Postgres | Self::MySql => "concat(t.tableoid, ' ', t.ctid)",
        }
    }

    /// Whether two quoted names mean the same thing.
    pub(crate) fn same_name(self, a: &str, b: &str) -> bool {
        match self {
            Self::Sqlite | Self::MySql => a.eq_ignore_ascii_case(b),
            Self::Postgres => a == b,
        }
    }

    /// PostgreSQL cuts longer names short without an error. SQLite has no limit of its own.
    pub(crate) fn max_name_bytes(self) -> usize {
        match self {
            Self::Sqlite => 255,
            Self::Postgres => 63,
            Self::MySql => 64,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TableName {
    pub(crate) schema: Option<String>,
    pub(crate) name: String,
}

impl TableName {
    /// The name in quotes, as SQLite and PostgreSQL both write it.
    pub(crate) fn quoted(&self) -> String {
        self.quoted_in(Dialect::Postgres)
    }

    pub(crate) fn quoted_in(&self, dialect: Dialect) -> String {
        let name = dialect.quote(&self.name);
        match &self.schema {
            Some(schema) => format!("{}.{name}", dialect.quote(schema)),
            None => name,
        }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{schema}.")?;
        }
        f.write_str(&self.name)
    }
}

pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
