//! A lasting connection to one server.

use std::{pin::pin, time::SystemTime};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paysluice_schema::{Batch, Schema};
use tokio::sync::mpsc;
use tokio_postgres::Row;

use super::{
    BEGIN, Postgres, Scope,
    error::withheld,
    transaction::{Catalog, ServerTransaction, start},
};
use crate::{
    Error,
    archive::{
        Commit,
        reading::{Cell, Gathered, StoredRow, Unreadable},
        session::{Access, Session, Statement},
    },
    connection::Connection,
    fit::Existing,
    sql::TableName,
};

/// Until a growing table is analyzed, the planner would scan all of it for each list of ids.
const USE_INDEXES: &str = "SET enable_seqscan = off; SET jit = off";

const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

pub(super) struct ServerSession {
    server: Postgres,
    /// Whether a transaction failed or was dropped midway.
    is_unsettled: bool,
    catalog: Catalog,
}

impl ServerSession {
    pub(super) async fn open(mut server: Postgres, access: Access) -> Result<Self, Error> {
        if access == Access::Snapshot {
            server.run(BEGIN_SNAPSHOT).await?;
            server.configure(Scope::Transaction).await?;
        } else {
            server.run(USE_INDEXES).await?;
            server.configure(Scope::Session).await?;
        }
        Ok(Self {
            server,
            is_unsettled: false,
            catalog: Catalog::new(),
        })
    }

    async fn settle(&mut self) -> Result<(), Error> {
        if self.is_unsettled {
            self.server.run("ROLLBACK").await?;
            self.is_unsettled = false;
        }
        Ok(())
    }
}

#[async_trait]
impl Session for ServerSession {
    async fn locate(&mut self, table: &TableName) -> Result<TableName, Error> {
        self.server.resolve(table).await
    }

    async fn try_claim(&mut self, table: &TableName, purpose: &str) -> Result<bool, Error> {
        let sql = "SELECT pg_try_advisory_lock(hashtextextended('paysluice ' || $1, 0))";
        let name = format!("{} {purpose}", table.quoted());
        Ok(self.server.ask(sql, &name).await?.try_get(0)?)
    }

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        self.settle().await?;
        self.server.describe(table).await
    }

    async fn transact(&mut self, commit: Commit) -> Result<Vec<String>, Error> {
        self.settle().await?;
        self.is_unsettled = true;
        self.server.run(BEGIN).await?;
        let mut transaction = ServerTransaction::new(&mut self.server, &mut self.catalog);
        let outcome = commit.apply(&mut transaction).await;
        if outcome.is_ok() {
            self.server.run("COMMIT").await?;
            self.is_unsettled = false;
        } else {
            // Its locks must not wait for the next call, which may be a round away.
            let _ = self.settle().await;
        }
        outcome
    }

    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Batch>,
    ) -> Result<(), Error> {
        self.settle().await?;
        let mut rows = pin!(start(&self.server, &statement).await?.fuse());
        let mut gathered = Gathered::new(schema);
        loop {
            let next_batch = async {
                while !gathered.is_full()
                    && let Some(row) = rows.try_next().await.map_err(withheld)?
                {
                    gathered.push(&row)?;
                }
                gathered.take()
            };
            // Only the server is watched: whoever takes the batches may be as slow as they like.
            let Some(batch) = self.server.wire.watch(next_batch).await? else {
                return Ok(());
            };
            if out.send(batch).await.is_err() {
                return Ok(());
            }
        }
    }
}

impl StoredRow for Row {
    fn text(&self, at: usize) -> Cell<&str> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn boolean(&self, at: usize) -> Cell<bool> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn integer(&self, at: usize) -> Cell<i64> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn float(&self, at: usize) -> Cell<f64> {
        self.try_get(at).map_err(|_| Unreadable)
    }

    fn time(&self, at: usize) -> Cell<Timestamp> {
        let time: Option<SystemTime> = self.try_get(at).map_err(|_| Unreadable)?;
        (time.map(Timestamp::try_from).transpose()).map_err(|_| Unreadable)
    }
}
