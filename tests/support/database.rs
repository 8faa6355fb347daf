//! Scratch databases, read through their own clients.

use std::path::PathBuf;

use rusqlite::{Connection, types::Value};
use tokio::runtime::Handle;
use tokio_postgres::{NoTls, SimpleQueryMessage};

use super::{Sandbox, from_xtask};

pub(crate) enum Database {
    Sqlite(PathBuf),
    Postgres { url: String, runtime: Handle },
}

impl Database {
    /// `books.db` in the scratch folder, which does not exist yet.
    pub(crate) fn sqlite(sandbox: &Sandbox) -> Self {
        Self::Sqlite(sandbox.path("books.db"))
    }

    /// The PostgreSQL database at this URL.
    pub(crate) fn at(sandbox: &Sandbox, url: String) -> Self {
        let runtime = sandbox.runtime.handle().clone();
        Self::Postgres { url, runtime }
    }

    /// A new, empty database on the test server.
    pub(crate) fn postgres(sandbox: &Sandbox) -> Self {
        let at = |url| Self::at(sandbox, url);
        let (server, name) = (from_xtask("PAYSLUICE_TEST_POSTGRES_URL"), sandbox.name());
        at(server.clone()).execute(&format!("CREATE DATABASE \"{name}\""));
        at(server.replace("/postgres?", &format!("/{name}?")))
    }

    /// What the commands take as `DB`.
    pub(crate) fn address(&self) -> String {
        match self {
            Self::Sqlite(path) => path.display().to_string(),
            Self::Postgres { url, .. } => url.clone(),
        }
    }

    /// What a job takes as `url`.
    pub(crate) fn jdbc_url(&self) -> String {
        match self {
            Self::Sqlite(_) => format!("jdbc:sqlite:{}", self.address()),
            Self::Postgres { url, .. } => format!("jdbc:{url}"),
        }
    }

    /// Runs statements that `;` separates.
    #[track_caller]
    pub(crate) fn execute(&self, sql: &str) {
        match self {
            Self::Sqlite(path) => Connection::open(path).unwrap().execute_batch(sql).unwrap(),
            Self::Postgres { .. } => drop(self.query(sql)),
        }
    }

    /// Each row as text, with `|` between its values and `NULL` for none.
    #[track_caller]
    pub(crate) fn query(&self, sql: &str) -> Vec<String> {
        match self {
            Self::Sqlite(path) => {
                assert!(path.exists(), "there is no database");
                let connection = Connection::open(path).unwrap();
                let mut statement = connection.prepare(sql).unwrap();
                let columns = 0..statement.column_count();
                let rows = statement.query_map([], |row| {
                    let values = columns.clone().map(|at| shown(row.get_unwrap(at)));
                    Ok(values.collect::<Vec<_>>().join("|"))
                });
                rows.unwrap().map(Result::unwrap).collect()
            }
            Self::Postgres { url, runtime } => {
                let connected = runtime.block_on(tokio_postgres::connect(url, NoTls));
                let (client, connection) = connected.unwrap();
                runtime.spawn(connection);
                let messages = runtime.block_on(client.simple_query(sql)).unwrap();
                let line = |message| {
                    let SimpleQueryMessage::Row(row) = message else {
                        return None;
                    };
                    let values = (0..row.len()).map(|at| row.get(at).unwrap_or("NULL"));
                    Some(values.collect::<Vec<_>>().join("|"))
                };
                messages.into_iter().filter_map(line).collect()
            }
        }
    }

    /// The names of its tables, in order.
    pub(crate) fn tables(&self) -> Vec<String> {
        match self {
            Self::Sqlite(path) if !path.exists() => Vec::new(),
            Self::Sqlite(_) => {
                self.query("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1")
            }
            Self::Postgres { .. } => {
                self.query("SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1")
            }
        }
    }
}

fn shown(value: Value) -> String {
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Integer(number) => number.to_string(),
        Value::Text(text) => text,
        other => format!("{other:?}"),
    }
}
