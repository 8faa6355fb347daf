//! What each database's driver provides for an archive.

use async_trait::async_trait;
use paysluice_schema::{Batch, Column, Schema};
use tokio::sync::mpsc;

use crate::{Error, fit::Existing, sql::TableName, table::Table};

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

pub(crate) enum Parameter {
    One(Column),
    List(Column),
}

pub(crate) enum Step {
    /// Comes before tables are created beside this one: makes its schema, and others wait their turn.
    MakeRoom(TableName),
    Execute(Statement),
    Insert(Table, Vec<Batch>),
}

/// A connection that lasts for many transactions. Any call may be dropped midway.
#[async_trait]
pub(crate) trait Session: Send {
    /// Fills in the schema that the database would pick.
    async fn locate(&mut self, table: &TableName) -> Result<TableName, Error>;

    /// Takes a lock that ends with the session, unless another session has it.
    async fn try_claim(&mut self, table: &TableName, purpose: &str) -> Result<bool, Error>;

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error>;

    /// Closes what can be opened again without losing the lock.
    async fn rest(&mut self) {}

    /// Does all steps or none.
    async fn transact(&mut self, steps: Vec<Step>) -> Result<(), Error>;

    /// Sends the rows in batches, until they end or nobody listens.
    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Batch>,
    ) -> Result<(), Error>;
}
