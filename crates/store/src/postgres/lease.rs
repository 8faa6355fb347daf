//! A writer's lock behind a pooler, where nothing of a session lasts: a row that expires.
//!
//! Each transaction that writes locks the row first, and the row is only taken over while nobody
//! has it locked. So a run that has lost its lease can never commit, whatever any clock says.
//!
//! A direct connection holds an advisory lock instead, which ends the moment that its process does.
//! Each kind of writer looks for the other's lock before it starts.

use std::{
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::Duration,
};

use futures_util::future::select;
use tokio::{runtime, sync::oneshot, time::sleep};
use tokio_postgres::{SimpleQueryMessage, error::SqlState, types::Type};

use super::{BEGIN, Postgres, Settings, error::redacted};
use crate::{Error, ErrorKind, connection::Connection, sql::TableName};

/// How long a killed run keeps others out.
const DURATION: &str = "45s";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(5);
/// How long the end of a run waits for its lease to be given back.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

/// The table with one archive's leases. Its calls belong in a transaction.
#[derive(Clone)]
pub(super) struct Leases {
    table: TableName,
    state_table: TableName,
}

impl Leases {
    pub(super) fn beside(state_table: &TableName) -> Self {
        let table = TableName {
            schema: state_table.schema.clone(),
            name: format!("{}_lease", state_table.name),
        };
        Self {
            table,
            state_table: state_table.clone(),
        }
    }

    /// Whether a run has this writer's lease. One that has expired is taken from its holder.
    pub(super) async fn is_held(&self, server: &mut Postgres, writer: &str) -> Result<bool, Error> {
        server.lock(&self.table).await?;
        if !server.has_table(&self.table).await? {
            return Ok(false);
        }
        let table = self.table.quoted();
        server.run(&self.clear_expired()).await?;
        let sql = format!("SELECT EXISTS (SELECT FROM {table} WHERE writer = $1)");
        Ok(server.ask(&sql, writer).await?.try_get(0)?)
    }

    /// Adds a lease that [`Self::is_held`] has found free, and gives the number of its holder.
    pub(super) async fn add(&self, server: &mut Postgres, writer: &str) -> Result<i64, Error> {
        let table = self.table.quoted();
        if !server.has_table(&self.table).await? {
            server.create_schema(&self.table).await?;
            let columns =
                "writer text PRIMARY KEY, holder bigint NOT NULL, expires_at timestamptz NOT NULL";
            server
                .run(&format!("CREATE TABLE {table} ({columns})"))
                .await?;
            server.undo_defaults_of_new_table(&self.table).await?;
        }
        let sql = format!(
            "INSERT INTO {table} VALUES ($1, txid_current(), clock_timestamp() + '{DURATION}') RETURNING holder"
        );
        Ok(server.ask(&sql, writer).await?.try_get(0)?)
    }

    fn clear_expired(&self) -> String {
        let table = self.table.quoted();
        format!(
            "DELETE FROM {table} WHERE writer IN (SELECT writer FROM {table} \
             WHERE expires_at < clock_timestamp() FOR UPDATE SKIP LOCKED)"
        )
    }

    /// Clears expired leases. It drops their table if the archive has no table of state, so that a
    /// failed first run leaves nothing behind.
    async fn tidy(&self, server: &mut Postgres) -> Result<(), Error> {
        server.lock(&self.table).await?;
        server.run(&self.clear_expired()).await?;
        let table = self.table.quoted();
        let sql = format!("SELECT to_regclass($1) IS NULL AND NOT EXISTS (SELECT FROM {table})");
        if server
            .ask(&sql, &self.state_table.quoted())
            .await?
            .try_get(0)?
        {
            server.run(&format!("DROP TABLE {table}")).await?;
        }
        Ok(())
    }
}

/// A lease that this run has. It is renewed until it is dropped, and then given back.
pub(super) struct Lease {
    table: TableName,
    holder: i64,
    is_lost: Arc<AtomicBool>,
    /// Dropping it tells the renewer to give the lease back.
    stop: Option<oneshot::Sender<()>>,
    /// Its sender is dropped when the renewer has finished.
    finished: Mutex<mpsc::Receiver<()>>,
}

impl Lease {
    /// The renewer has a thread of its own, so that no long step of the run holds up a renewal, and
    /// so that it can give the lease back while `drop` waits.
    pub(super) fn keep(leases: Leases, holder: i64, settings: Settings) -> Result<Self, Error> {
        let (stop, stopped) = oneshot::channel();
        let (working, finished) = mpsc::channel();
        let lease = Self {
            table: leases.table.clone(),
            holder,
            is_lost: Arc::default(),
            stop: Some(stop),
            finished: finished.into(),
        };
        let renewer = Renewer {
            leases,
            holder,
            is_lost: Arc::clone(&lease.is_lost),
            settings,
            server: None,
        };
        let work = move || {
            let mut builder = runtime::Builder::new_current_thread();
            if let Ok(runtime) = builder.enable_all().build() {
                runtime.block_on(renewer.run(stopped));
            }
            drop(working);
        };
        let spawned = thread::Builder::new().name("lease".into()).spawn(work);
        spawned.map_err(|error| Error::failed(format!("cannot start a thread: {error}")))?;
        Ok(lease)
    }

    /// Fails once the lease is known to be lost.
    pub(super) fn check(&self) -> Result<(), Error> {
        if !self.is_lost.load(Ordering::Relaxed) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            "this run has lost its lock, which it could not renew in time, and another may have \
             written since; run again",
        ))
    }

    /// Keeps the lease from being taken over until the open transaction ends. The server ends one
    /// whose client has vanished.
    pub(super) async fn lock(&self, server: &Postgres) -> Result<(), Error> {
        let sql = format!(
            "SELECT set_config('idle_in_transaction_session_timeout', '{DURATION}', true) \
             FROM {} WHERE holder = $1 FOR KEY SHARE",
            self.table.quoted()
        );
        let parameters = [(&self.holder as _, Type::INT8)];
        let call = async {
            let row = server.wire.client.query_typed_opt(&sql, &parameters).await;
            unless_dropped(row.map(|row| row.is_some()))
        };
        if !server.wire.watch(call).await? {
            self.is_lost.store(true, Ordering::Relaxed);
        }
        self.check()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.stop = None;
        if let Ok(finished) = self.finished.get_mut() {
            let _ = finished.recv_timeout(RELEASE_TIMEOUT);
        }
    }
}

struct Renewer {
    leases: Leases,
    holder: i64,
    is_lost: Arc<AtomicBool>,
    settings: Settings,
    /// The connection of the last renewal, unless that failed.
    server: Option<Postgres>,
}

impl Renewer {
    async fn run(mut self, stopped: oneshot::Receiver<()>) {
        select(pin!(self.renew_until_lost()), stopped).await;
        // A lease that cannot be given back expires.
        if !self.is_lost.load(Ordering::Relaxed) {
            let _ = self.release().await;
        }
    }

    async fn renew_until_lost(&mut self) {
        let expiry = format!("clock_timestamp() + '{DURATION}'");
        loop {
            sleep(RENEWAL_INTERVAL).await;
            // After an error, the next turn tries again on a new connection.
            if matches!(self.expire_at(&expiry).await, Ok(false)) {
                self.is_lost.store(true, Ordering::Relaxed);
                return;
            }
        }
    }

    /// A transaction that was dropped midway may still have the row locked, which keeps it from
    /// being deleted but not from expiring.
    async fn release(&mut self) -> Result<(), Error> {
        self.expire_at("'-infinity'").await?;
        let mut server = self.server.take().ok_or_else(Error::ended)?;
        server.begin().await?;
        self.leases.tidy(&mut server).await?;
        Box::new(server).commit().await
    }

    /// Sets the lease's expiry, and tells whether the lease is still ours. The whole transaction is
    /// one message, so that a run which vanishes cannot leave the row locked.
    async fn expire_at(&mut self, time: &str) -> Result<bool, Error> {
        let server = match self.server.take() {
            Some(server) => server,
            None => self.settings.reach().await?.1,
        };
        let sql = format!(
            "{BEGIN}; {} UPDATE {} SET expires_at = {time} WHERE holder = {} RETURNING holder; COMMIT",
            server.options,
            self.leases.table.quoted(),
            self.holder
        );
        let is_lease = |message: &SimpleQueryMessage| match message {
            SimpleQueryMessage::Row(row) => row.try_get("holder").is_ok(),
            _ => false,
        };
        let call = async {
            let messages = server.wire.client.simple_query(&sql).await;
            unless_dropped(messages.map(|messages| messages.iter().any(is_lease)))
        };
        let is_ours = server.wire.watch(call).await?;
        self.server = is_ours.then_some(server);
        Ok(is_ours)
    }
}

/// A lease whose table has been dropped is lost.
fn unless_dropped(is_ours: Result<bool, tokio_postgres::Error>) -> Result<bool, Error> {
    let dropped = [SqlState::UNDEFINED_TABLE, SqlState::INVALID_SCHEMA_NAME];
    match is_ours {
        Err(error) if error.code().is_some_and(|code| dropped.contains(code)) => Ok(false),
        outcome => outcome.map_err(redacted),
    }
}
