//! Plain SQL on MySQL or MariaDB. The conformance tests include this file too.

use sqlx::{AssertSqlSafe, Connection, Executor, MySqlConnection, Row, mysql::MySqlRow};

/// Lets the tests' SQL be that of the other databases. A reader that has to wait is a failure.
const SETTINGS: &str = "SET sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES', lock_wait_timeout = 5,
    default_storage_engine = InnoDB";

/// A database of one test's own.
pub(crate) struct MySql {
    pub(crate) url: String,
}

impl MySql {
    pub(crate) async fn create(server_url: &str, name: &str) -> Self {
        let server = Self {
            url: server_url.to_owned(),
        };
        let create = format!("CREATE DATABASE `{name}` CHARSET utf8mb4 COLLATE utf8mb4_bin");
        server.rows(&create).await;
        let (origin, _) = server_url.rsplit_once('/').unwrap();
        Self {
            url: format!("{origin}/{name}"),
        }
    }

    pub(crate) async fn connect(&self) -> MySqlConnection {
        let mut connection = MySqlConnection::connect(&self.url).await.unwrap();
        connection.execute(SETTINGS).await.unwrap();
        connection
    }

    /// Runs statements that `;` separates, and gives each row with `|` between its values.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        let mut connection = self.connect().await;
        let rows = connection.fetch_all(AssertSqlSafe(sql)).await.unwrap();
        connection.close().await.unwrap();
        rows.iter().map(line).collect()
    }

    /// The names of its tables, in order.
    pub(crate) async fn tables(&self) -> Vec<String> {
        self.rows("SHOW TABLES").await
    }
}

fn line(row: &MySqlRow) -> String {
    let text = |at| row.get_unchecked::<Option<&str>, _>(at).unwrap_or("NULL");
    (0..row.len()).map(text).collect::<Vec<_>>().join("|")
}
