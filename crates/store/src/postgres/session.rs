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
    BEGIN, Postgres, Scope, Settings,
    error::withheld,
    lease::{Lease, Leases},
    transaction::{Catalog, ServerTransaction, start},
};
use crate::{
    Error,
    archive::{
        Commit, cannot_create,
        reading::{Cell, Gathered, StoredRow, Unreadable},
        session::{Access, Claim, Session, Statement},
    },
    connection::Connection,
    fit::Existing,
    sql::TableName,
};

/// Until a growing table is analyzed, the planner would scan all of it for each list of ids.
const USE_INDEXES: [&str; 2] = ["enable_seqscan = off", "jit = off"];

const BEGIN_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// How long a pause waits for a transaction that was dropped midway to be rolled back.
const SETTLING: Duration = Duration::from_secs(1);

pub(super) struct ServerSession {
    server: Postgres,
    settings: Settings,
    access: Access,
    /// Whether a call's transaction is open. Between calls, it has failed or was dropped midway.
    is_unsettled: bool,
    catalog: Catalog,
    // Declared after `server`, so that an open transaction frees its place in the pool first.
    lease: Option<Lease>,
}

impl ServerSession {
    pub(super) async fn open(
        mut server: Postgres,
        settings: Settings,
        access: Access,
    ) -> Result<Self, Error> {
        if access == Access::Snapshot {
            server.configure(BEGIN_SNAPSHOT, Scope::Transaction).await?;
        } else if !server.is_pooled {
            let use_indexes = USE_INDEXES.map(|setting| format!("SET {setting}"));
            server
                .configure(&use_indexes.join(";"), Scope::Session)
                .await?;
        }
        Ok(Self {
            server,
            settings,
            access,
            is_unsettled: false,
            catalog: Catalog::new(),
            lease: None,
        })
    }

    async fn settle(&mut self) -> Result<(), Error> {
        if self.is_unsettled {
            self.server.run("ROLLBACK").await?;
            self.is_unsettled = false;
        }
        Ok(())
    }

    async fn begin(&mut self) -> Result<(), Error> {
        self.settle().await?;
        self.lease.as_ref().map_or(Ok(()), Lease::check)?;
        self.is_unsettled = true;
        if !self.server.is_pooled {
            return self.server.run(BEGIN).await;
        }
        let use_indexes = USE_INDEXES.map(|setting| format!("SET LOCAL {setting}"));
        let opening = format!("{BEGIN}; {}", use_indexes.join(";"));
        self.server.configure(&opening, Scope::Transaction).await
    }

    async fn begin_reading(&mut self) -> Result<(), Error> {
        if self.server.is_pooled && self.access != Access::Snapshot {
            self.begin().await
        } else {
            self.settle().await
        }
    }

    /// Ends the call's transaction, if it has one, as its outcome says.
    async fn end<T>(&mut self, outcome: Result<T, Error>) -> Result<T, Error> {
        if outcome.is_err() {
            // Its locks must not wait for the next call, which may be a round away.
            let _ = self.settle().await;
        } else if self.is_unsettled {
            self.server.run("COMMIT").await?;
            self.is_unsettled = false;
        }
        outcome
    }

    /// Calls one of the functions that try to take the advisory lock with this name.
    async fn advisory(&self, function: &str, name: &str) -> Result<bool, Error> {
        let sql = format!("SELECT {function}(hashtextextended('paysluice ' || $1, 0))");
        Ok(self.server.ask(&sql, name).await?.try_get(0)?)
    }

    /// Also gives the holder's number, if the lock is a lease.
    async fn claim(
        &mut self,
        table: &TableName,
        purpose: &str,
    ) -> Result<(Claim, Option<i64>), Error> {
        self.begin().await?;
        let name = format!("{} {purpose}", table.quoted());
        // Until the transaction ends, this keeps every other claim of the name out.
        if !self.advisory("pg_try_advisory_xact_lock", &name).await? {
            return Ok((Claim::Locked, None));
        }
        let leases = Leases::beside(table);
        if leases.is_held(&mut self.server, purpose).await? {
            return Ok((Claim::Leased, None));
        }
        if self.server.is_pooled {
            let added = leases.add(&mut self.server, purpose).await;
            let holder = added.map_err(|error| cannot_create(error, table))?;
            return Ok((Claim::Taken, Some(holder)));
        }
        let is_taken = self.advisory("pg_try_advisory_lock", &name).await?;
        Ok((
            if is_taken {
                Claim::Taken
            } else {
                Claim::Locked
            },
            None,
        ))
    }

    async fn apply(&mut self, commit: &Commit) -> Result<Vec<String>, Error> {
        self.begin().await?;
        if let Some(lease) = &self.lease {
            lease.lock(&self.server).await?;
        }
        let mut transaction = ServerTransaction::new(&mut self.server, &mut self.catalog);
        commit.apply(&mut transaction).await
    }

    async fn send_rows(
        &self,
        statement: Statement,
        schema: Schema,
        out: &mpsc::Sender<Batch>,
    ) -> Result<(), Error> {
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

#[async_trait]
impl Session for ServerSession {
    async fn locate(&mut self, table: &TableName) -> Result<TableName, Error> {
        self.begin_reading().await?;
        let outcome = self.server.resolve(table).await;
        self.end(outcome).await
    }

    async fn try_claim(&mut self, table: &TableName, purpose: &str) -> Result<Claim, Error> {
        let outcome = self.claim(table, purpose).await;
        let (claim, holder) = self.end(outcome).await?;
        if let Some(holder) = holder {
            let settings = self.settings.clone();
            self.lease = Some(Lease::keep(Leases::beside(table), holder, settings)?);
        }
        Ok(claim)
    }

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        self.begin_reading().await?;
        let outcome = self.server.describe(table).await;
        self.end(outcome).await
    }

    async fn rest(&mut self) {
        let _ = timeout(SETTLING, self.settle()).await;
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
        time.map(Timestamp::try_from)
            .transpose()
            .map_err(|_| Unreadable)
    }
}
