//! What each database's driver provides for an archive.

use std::sync::Arc;

use async_trait::async_trait;
use paysluice_schema::{Batch, Column, Schema};
use tokio::sync::mpsc;

use super::{Commit, reading::BatchBuilder};
use crate::{Error, existing::ExistingTable, sql::TableName, table::Table};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    /// Every read sees the database as the first did.
    Snapshot,
    Write,
}

pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<Parameter>,
}

impl From<String> for Statement {
    fn from(sql: String) -> Self {
        Self {
            sql,
            parameters: Vec::new(),
        }
    }
}

pub(crate) enum Parameter {
    One(Column),
    List(Column),
}

/// What has come of asking for a writer's lock.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LockOutcome {
    Acquired,
    /// Another run, which is alive, has it.
    Locked,
    /// Another run has it until its lease expires, even if that run was killed.
    Leased,
}

/// A connection that lasts for many transactions. Any call may be dropped midway.
#[async_trait]
pub(crate) trait Session: Send {
    /// Fills in the schema that the database would pick.
    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error>;

    /// Takes a lock that ends with the session, unless another session has it.
    async fn try_lock_writer(
        &mut self,
        table: &TableName,
        writer: &str,
    ) -> Result<LockOutcome, Error>;

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error>;

    /// Closes what can be opened again without losing the lock.
    async fn pause(&mut self);

    /// Applies all of the commit or none. Gives the warnings that it has for the user.
    async fn transact(&mut self, commit: Commit) -> Result<Vec<String>, Error>;

    /// Removes what is left of overwritten and deleted values, where that is in our power.
    async fn purge(&mut self, tables: &[TableName]) -> Result<(), Error>;

    /// Sends the rows in batches, until they end or nobody listens.
    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Batch>,
    ) -> Result<(), Error>;
}

/// An open transaction that writes.
///
/// A *row id* is the text that `Dialect::row_id` selects. It holds until the row is next written.
pub(crate) trait Transaction {
    /// Waits until no other writer is creating or altering tables beside this one, keeps them out,
    /// and creates the table's schema if that is missing.
    async fn lock_for_ddl(&mut self, table: &TableName) -> Result<(), Error>;

    /// Keeps a server from opening those of these tables that exist to the public, and from
    /// refusing their updates. Gives warnings about privileges that they had.
    async fn undo_hosting_defaults(&mut self, _tables: &[TableName]) -> Result<Vec<String>, Error> {
        Ok(Vec::new())
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error>;

    /// Describes a table that is about to be written, and keeps others from altering it.
    async fn lock_for_writing(
        &mut self,
        table: &TableName,
    ) -> Result<Option<Arc<ExistingTable>>, Error>;

    /// Runs a statement that changes the table's columns.
    async fn alter(&mut self, _table: &TableName, statement: Statement) -> Result<(), Error> {
        self.execute(statement).await
    }

    /// Gives the table this comment, if the database keeps comments and the table has none.
    async fn comment(&mut self, _table: &TableName, _text: &str) -> Result<(), Error> {
        Ok(())
    }

    /// Gives the table its key in place of the primary key on `old`, unless something relies on
    /// that one or it is not there. Tells whether it did.
    async fn replace_key(&mut self, table: &Table, old: &[String]) -> Result<bool, Error>;

    /// Runs now the triggers that would otherwise wait for the commit.
    async fn run_deferred_triggers(&mut self) -> Result<(), Error> {
        Ok(())
    }

    async fn execute(&mut self, statement: Statement) -> Result<(), Error>;

    /// Adds all of the statement's rows to `rows`.
    async fn read(&mut self, statement: Statement, rows: &mut BatchBuilder) -> Result<(), Error>;

    async fn insert(
        &mut self,
        table: &Table,
        existing: &ExistingTable,
        batches: &[Batch],
    ) -> Result<(), Error>;

    /// Gives the rows with these ids the values of `batches`, in order.
    async fn update(
        &mut self,
        table: &Table,
        existing: &ExistingTable,
        row_ids: Column,
        batches: &[Batch],
    ) -> Result<(), Error>;

    async fn delete(&mut self, table: &TableName, row_ids: Column) -> Result<(), Error>;
}
