//! What each database's driver provides.

use std::{collections::BTreeMap, fmt, time::Duration};

use async_trait::async_trait;
use paysluice_schema::Batch;

use crate::{
    Error,
    archive::session::{Access, Session},
    existing::ExistingTable,
    sql::{Dialect, Query, TableName},
    table::Table,
};

/// How long a load waits for a lock, unless its URL says otherwise.
pub(crate) const LOCK_TIMEOUT: Duration = Duration::from_secs(60);

/// How long logging in to a server may take, unless its URL says otherwise.
pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long we wait for an answer that a server is not working on, unless its URL says otherwise.
pub(crate) const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long closing a connection in good order may take, before its socket is simply dropped.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// Why MySQL cannot hold an archive, worded to follow "the URL".
pub(crate) const NO_ARCHIVE: &str = "names MySQL or MariaDB, which only a job's Jdbc sink can \
    fill; a sync needs SQLite or PostgreSQL";

/// One database's settings, which know how to connect. It displays as its path or URL, with no
/// secret.
#[async_trait]
pub(crate) trait Driver: fmt::Display + Send + Sync {
    fn dialect(&self) -> Dialect;

    /// The name that may stand first in a table's full name.
    fn database_name(&self) -> &str;

    /// Reaches the database and takes no lock.
    async fn connect(&self) -> Result<(Identity, Box<dyn Connection>), Error>;

    /// Whether the database is known not to exist, without reaching it.
    fn is_absent(&self) -> bool {
        false
    }

    async fn open_session(&self, access: Access) -> Result<Box<dyn Session>, Error>;
}

/// Equal for two connections if one can do the work of both, however their URLs were spelled.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub(crate) database: String,
    /// The role and the settings that affect its statements.
    pub(crate) session: String,
}

/// A load's connection, which lasts for one transaction. Dropping it rolls back.
#[async_trait]
pub(crate) trait Connection: Send {
    async fn begin(&mut self) -> Result<(), Error>;

    /// Begins a small transaction that will be rolled back, and must leave no trace.
    async fn begin_dry_run(&mut self) -> Result<(), Error> {
        self.begin().await
    }

    /// Fills in the schema that the database would pick.
    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error>;

    /// Keeps other loads away from a table, which need not exist, until the transaction ends.
    async fn lock(&mut self, table: &TableName) -> Result<(), Error>;

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error>;

    /// Makes sure that the table's schema exists.
    async fn create_schema(&mut self, table: &TableName) -> Result<(), Error>;

    async fn create_table(&mut self, table: &Table) -> Result<(), Error> {
        self.execute(&table.create_statement()).await?;
        self.undo_defaults_of_new_table(&table.name).await
    }

    /// Creates the table in place of the one that has its name.
    async fn replace_table(&mut self, table: &Table) -> Result<(), Error> {
        self.execute(&format!("DROP TABLE {}", table.quoted_name()))
            .await?;
        self.create_table(table).await
    }

    /// Undoes what the server's defaults have done to a table that was just created.
    async fn undo_defaults_of_new_table(&mut self, _table: &TableName) -> Result<(), Error> {
        Ok(())
    }

    /// Runs exactly one statement, and tells whether it gave any row.
    async fn execute(&mut self, statement: &str) -> Result<bool, Error>;

    /// Inserts into a table that fits. With no batches, it only proves that it may.
    async fn insert(
        &mut self,
        table: &Table,
        existing: &ExistingTable,
        batches: Vec<Batch>,
    ) -> Result<Written, Error>;

    /// Runs the query for each row. With no batches, it only proves that the query is valid.
    async fn run_query(&mut self, query: &Query, batches: Vec<Batch>) -> Result<Written, Error>;

    /// Does all that can fail short of committing, such as checking deferred constraints.
    async fn prepare(&mut self) -> Result<(), Error>;

    async fn commit(self: Box<Self>) -> Result<(), Error>;

    async fn roll_back(self: Box<Self>);
}

#[derive(Default)]
pub(crate) struct Written {
    /// The rows that the database says it stored.
    pub(crate) rows: u64,
    pub(crate) lossy: LossyValues,
}

/// Counts the values that the database could not store exactly. The key is the column's position
/// and the words that say what happened to them.
pub(crate) type LossyValues = BTreeMap<(usize, &'static str), u64>;
