//! Plain SQL on either database. The mirror's tests include this file too.

use std::{env, path::PathBuf};

use rusqlite::{Connection, types::Value};
use tokio_postgres::{Client, NoTls, SimpleQueryMessage};

/// Declares a test for each database from each `async fn(Scratch)`.
macro_rules! in_both_databases {
    ($(async fn $name:ident($db:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            async fn check($db: Scratch) $body

            #[tokio::test]
            async fn in_sqlite() {
                check(Scratch::sqlite()).await;
            }

            #[tokio::test]
            async fn in_postgres() {
                check(Scratch::postgres().await).await;
            }
        }
    )*};
}
pub(crate) use in_both_databases;

pub(crate) fn from_xtask(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `cargo xtask test`"))
}

/// A test's own way into a database.
pub(crate) enum Sql {
    File(PathBuf),
    Server(Client),
}

impl Sql {
    /// A session that looks for its tables in `schema`, and the server's URL.
    pub(crate) async fn server(schema: &str) -> (Self, String) {
        let url = from_xtask("PAYSLUICE_TEST_POSTGRES_URL");
        let sql = Self::connect(&url).await;
        sql.run(&format!("SET search_path = {schema}; SET TIME ZONE 0"))
            .await;
        (sql, url)
    }

    pub(crate) async fn connect(url: &str) -> Self {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
        tokio::spawn(connection);
        Self::Server(client)
    }

    pub(crate) async fn run(&self, sql: &str) {
        match self {
            Self::File(path) => Connection::open(path).unwrap().execute_batch(sql).unwrap(),
            Self::Server(client) => client.batch_execute(sql).await.unwrap(),
        }
    }

    /// Each row as text, with `|` between its values.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        match self {
            Self::File(path) => file_rows(&Connection::open(path).unwrap(), sql),
            Self::Server(client) => {
                let messages = client.simple_query(sql).await.unwrap();
                messages.into_iter().filter_map(server_row).collect()
            }
        }
    }
}

fn file_rows(file: &Connection, sql: &str) -> Vec<String> {
    let mut statement = file.prepare(sql).unwrap();
    let width = statement.column_count();
    let rows = statement.query_map([], |row| {
        let values = (0..width).map(|at| match row.get(at).unwrap() {
            Value::Null => "NULL".to_owned(),
            Value::Text(text) => text,
            Value::Integer(number) => number.to_string(),
            other => format!("{other:?}"),
        });
        Ok(values.collect::<Vec<_>>().join("|"))
    });
    rows.unwrap().map(Result::unwrap).collect()
}

fn server_row(message: SimpleQueryMessage) -> Option<String> {
    let SimpleQueryMessage::Row(row) = message else {
        return None;
    };
    let values = (0..row.len()).map(|at| row.get(at).unwrap_or("NULL"));
    Some(values.collect::<Vec<_>>().join("|"))
}
