//! What each database's driver provides for an archive.

use async_trait::async_trait;
use paysluice_schema::{Batch, Column, Schema};
use tokio::sync::mpsc;

use crate::{Error, fit::Existing, sql::TableName, table::Table};

/// The rows in each batch of a read.
pub(crate) const BATCH_ROWS: usize = 1024;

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

    /// Does all steps or none.
    async fn transact(&mut self, steps: Vec<Step>) -> Result<(), Error>;

    /// Sends the columns of each [`BATCH_ROWS`] rows, until they end or nobody listens.
    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Vec<Column>>,
    ) -> Result<(), Error>;
}

pub(crate) fn empty_columns(schema: &Schema) -> Vec<Column> {
    use paysluice_schema::Type;
    let empty = |ty| match ty {
        Type::Text => Column::Text(Vec::new()),
        Type::Json => Column::Json(Vec::new()),
        Type::Bool => Column::Bool(Vec::new()),
        Type::Int => Column::Int(Vec::new()),
        Type::Float => Column::Float(Vec::new()),
        Type::Decimal => Column::Decimal(Vec::new()),
        Type::Date => Column::Date(Vec::new()),
        Type::Timestamp => Column::Timestamp(Vec::new()),
    };
    (schema.fields().iter().map(|field| empty(field.ty))).collect()
}

pub(crate) fn unreadable(column: &str) -> Error {
    Error::failed(format!(
        "the column `{column}` holds a value that paysluice did not write; correct or delete that row"
    ))
}
