//! Reading an archive's rows.

use std::{mem, sync::Arc};

use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt, future,
    stream::{self, BoxStream},
};
use paysluice_schema::{Batch, Schema, Value};
use tokio::sync::mpsc;

use super::{
    Archive, Filter, Select, TableDef, alterations,
    session::{Access, Statement},
};
use crate::Error;

/// The rows of a scan. It ends after its first error.
pub type Batches = BoxStream<'static, Result<Batch, Error>>;

impl Archive {
    /// Reads rows that fit in memory.
    ///
    /// # Errors
    /// If the database fails, or holds a value of the wrong type.
    pub async fn select(&self, select: Select) -> Result<Vec<Batch>, Error> {
        self.stream(select).try_collect().await
    }

    /// Streams rows over the archive's own connection. Finish or drop the stream before any other
    /// call, which would wait for it.
    pub fn stream(&self, select: Select) -> Batches {
        let archive = self.clone();
        let start = async move {
            let (statement, schema) = archive.prepare_select(select).await?;
            Ok(archive.query(statement, schema))
        };
        start.try_flatten_stream().boxed()
    }

    /// Streams any number of rows, as they were when it began. Except on a snapshot it opens a
    /// connection of its own, so that the archive can be used meanwhile.
    pub fn scan(&self, select: Select) -> Batches {
        let mut archive = self.clone();
        let start = async move {
            if archive.access != Access::Snapshot {
                archive.session = Self::connect(&archive.address, Access::Read).await?.session;
            }
            Ok(archive.stream(select))
        };
        start.try_flatten_stream().boxed()
    }

    /// How many rows of the table with this name `filter` finds, in all scopes.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn count(&self, table: &str, filter: Filter) -> Result<u64, Error> {
        self.count_in(&TableDef::new(table, Schema::new([])), filter)
            .await
    }

    /// How many rows a [`Select`] of this table and filter would give.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn count_in(&self, table: &TableDef, filter: Filter) -> Result<u64, Error> {
        self.notice_dropped(table).await?;
        let (statement, schema) = self.builder().count(table, filter);
        let batches: Vec<_> = self.query(statement, schema).try_collect().await?;
        match batches.first().and_then(|batch| batch.row(0).next()) {
            Some(Value::Int(count)) => Ok(count.unsigned_abs()),
            _ => Err(Error::failed("the database gave no count")),
        }
    }

    /// Builds the statement, and checks a reader's table. A writer's is checked when it is created
    /// or written.
    async fn prepare_select(&self, select: Select) -> Result<(Statement, Schema), Error> {
        self.notice_dropped(&select.table).await?;
        let (builder, table) = (self.builder(), select.table.clone());
        let (statement, schema) = builder.select(select)?;
        if self.access != Access::Write
            && !self.cache().checked.contains(table.name())
            && let Some(existing) = self.describe(table.name()).await?
        {
            alterations::check_reading(&existing, &builder.table(&table)?)?;
            self.cache().checked.insert(table.name().to_owned());
        }
        Ok((statement, schema))
    }

    fn query(&self, statement: Statement, schema: Schema) -> Batches {
        let (sender, mut receiver) = mpsc::channel(2);
        let session = Arc::clone(&self.session);
        let reading = async move { session.lock().await.query(statement, schema, sender).await };
        let failure = reading
            .into_stream()
            .filter_map(|end| future::ready(end.err().map(Err)));
        let batches = stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
        // The stream ends just after its first error.
        let mut is_sound = true;
        stream::select(batches, failure)
            .take_while(move |item| future::ready(mem::replace(&mut is_sound, item.is_ok())))
            .boxed()
    }
}
