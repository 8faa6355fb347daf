//! A lasting connection to one server.
//!
//! A direct connection has a session to itself, and is configured once. Behind a pooler, each call
//! is a transaction that makes its own settings, and nothing outlives it.

use std::{
    pin::pin,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use paysluice_schema::{Batch, Schema};
use tokio::{sync::mpsc, time::timeout};
use tokio_postgres::Row;

use super::{
    BEGIN, Lifetime, Postgres, Settings,
    error::redacted,
    lease::{Lease, Leases},
    transaction::{CatalogCache, PostgresTransaction, start},
};
use crate::{
    Error,
    archive::{
        Commit, cannot_create,
        reading::{BatchBuilder, Cell, DriverRow, Unreadable},
        session::{Access, LockOutcome, Session, Statement},
    },
    connection::Connection,
    existing::ExistingTable,
    sql::TableName,
};

/// Until a growing table is analyzed, the planner would scan all of it for each list of ids.
const USE_INDEXES: [&str; 2] = ["enable_seqscan = off", "jit = off"];

const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// How long a pause waits for a transaction that was dropped midway to be rolled back.
const ROLLBACK_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct PostgresSession {
    server: Postgres,
    settings: Settings,
    access: Access,
    /// If this is set between calls, the last one failed or was dropped midway.
    in_transaction: bool,
    catalog: CatalogCache,
    // Declared after `server`, so that an open transaction frees its place in the pool first.
    lease: Option<Lease>,
}

impl PostgresSession {
    pub(super) async fn open(
        mut server: Postgres,
        settings: Settings,
        access: Access,
    ) -> Result<Self, Error> {
        if access == Access::Snapshot {
            server
                .configure(BEGIN_SNAPSHOT, Lifetime::Transaction)
                .await?;
        } else if !server.is_pooled {
            let use_indexes = USE_INDEXES.map(|setting| format!("SET {setting}"));
            server
                .configure(&use_indexes.join(";"), Lifetime::Session)
                .await?;
        }
        Ok(Self {
            server,
            settings,
            access,
            in_transaction: false,
            catalog: CatalogCache::new(),
            lease: None,
        })
    }

    async fn roll_back_if_open(&mut self) -> Result<(), Error> {
        if self.in_transaction {
            self.server.run("ROLLBACK").await?;
            self.in_transaction = false;
        }
        Ok(())
    }

    async fn begin(&mut self) -> Result<(), Error> {
        self.roll_back_if_open().await?;
        self.lease.as_ref().map_or(Ok(()), Lease::check)?;
        self.in_transaction = true;
        if !self.server.is_pooled {
            return self.server.run(BEGIN).await;
        }
        let use_indexes = USE_INDEXES.map(|setting| format!("SET LOCAL {setting}"));
        let opening = format!("{BEGIN}; {}", use_indexes.join(";"));
        self.server.configure(&opening, Lifetime::Transaction).await
    }

    async fn begin_reading(&mut self) -> Result<(), Error> {
        if self.server.is_pooled && self.access != Access::Snapshot {
            self.begin().await
        } else {
            self.roll_back_if_open().await
        }
    }

    /// Ends the call's transaction, if it has one, as its outcome says.
    async fn end<T>(&mut self, outcome: Result<T, Error>) -> Result<T, Error> {
        if outcome.is_err() {
            // Others must not wait for its locks until our next call, which may be minutes away.
            let _ = self.roll_back_if_open().await;
        } else if self.in_transaction {
            self.server.run("COMMIT").await?;
            self.in_transaction = false;
        }
        outcome
    }

    async fn try_advisory_lock(&self, function: &str, name: &str) -> Result<bool, Error> {
        Ok(self.server.advisory(function, name).await?.try_get(0)?)
    }

    /// Tries to take a writer's lock. If it takes a lease, it also gives the holder's number.
    async fn lock_or_lease(
        &mut self,
        table: &TableName,
        writer: &str,
    ) -> Result<(LockOutcome, Option<i64>), Error> {
        self.begin().await?;
        let name = format!("{} {writer}", table.quoted());
        // Until the transaction ends, this keeps out everyone else who asks for the same lock.
        if !self
            .try_advisory_lock("pg_try_advisory_xact_lock", &name)
            .await?
        {
            return Ok((LockOutcome::Locked, None));
        }
        let leases = Leases::beside(table);
        if leases.is_held(&mut self.server, writer).await? {
            return Ok((LockOutcome::Leased, None));
        }
        if self.server.is_pooled {
            let added = leases.add(&mut self.server, writer).await;
            let holder = added.map_err(|error| cannot_create(error, table))?;
            return Ok((LockOutcome::Acquired, Some(holder)));
        }
        match self
            .try_advisory_lock("pg_try_advisory_lock", &name)
            .await?
        {
            true => Ok((LockOutcome::Acquired, None)),
            false => Ok((LockOutcome::Locked, None)),
        }
    }

    async fn apply(&mut self, commit: &Commit) -> Result<Vec<String>, Error> {
        self.begin().await?;
        if let Some(lease) = &self.lease {
            lease.lock(&self.server).await?;
        }
        let mut transaction = PostgresTransaction::new(&mut self.server, &mut self.catalog);
        commit.apply(&mut transaction).await
    }

    async fn send_rows(
        &self,
        statement: Statement,
        schema: Schema,
        out: &mpsc::Sender<Batch>,
    ) -> Result<(), Error> {
        let mut rows = pin!(start(&self.server, &statement).await?.fuse());
        let mut builder = BatchBuilder::new(schema);
        loop {
            let next_batch = async {
                while !builder.is_full()
                    && let Some(row) = rows.try_next().await.map_err(redacted)?
                {
                    builder.push(&row)?;
                }
                builder.take()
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

#[async_trait]
impl Session for PostgresSession {
    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error> {
        self.begin_reading().await?;
        let outcome = self.server.resolve(table).await;
        self.end(outcome).await
    }

    async fn try_lock_writer(
        &mut self,
        table: &TableName,
        writer: &str,
    ) -> Result<LockOutcome, Error> {
        let outcome = self.lock_or_lease(table, writer).await;
        let (lock, holder) = self.end(outcome).await?;
        if let Some(holder) = holder {
            let settings = self.settings.clone();
            self.lease = Some(Lease::keep(Leases::beside(table), holder, settings)?);
        }
        Ok(lock)
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        self.begin_reading().await?;
        let outcome = self.server.describe(table).await;
        self.end(outcome).await
    }

    async fn pause(&mut self) {
        let _ = timeout(ROLLBACK_TIMEOUT, self.roll_back_if_open()).await;
    }

    async fn transact(&mut self, commit: Commit) -> Result<Vec<String>, Error> {
        let outcome = self.apply(&commit).await;
        self.end(outcome).await
    }

    /// The planner's statistics hold samples of each column until they are taken anew.
    async fn purge(&mut self, tables: &[TableName]) -> Result<(), Error> {
        for table in tables {
            self.begin().await?;
            let outcome = self
                .server
                .run(&format!("ANALYZE {}", table.quoted()))
                .await;
            self.end(outcome).await?;
        }
        Ok(())
    }

    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Batch>,
    ) -> Result<(), Error> {
        self.begin_reading().await?;
        let outcome = self.send_rows(statement, schema, &out).await;
        self.end(outcome).await
    }
}

impl DriverRow for Row {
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
        time.map(Timestamp::try_from)
            .transpose()
            .map_err(|_| Unreadable)
    }
}
