//! A lasting connection to one file, which the first commit creates.

use std::{
    mem,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use futures_util::FutureExt;
use paysluice_schema::{Batch, Schema};
use rusqlite::{CachedStatement, Connection, TransactionBehavior, vtab::array};
use tokio::sync::{Mutex, mpsc};

use super::{
    Settings, catalog,
    draft::Draft,
    error::invalid_statement,
    handle::{Handle, JournalMode},
    purge, retry_while_locked,
    transaction::{CatalogCache, SqliteTransaction},
    values::{bind, bind_list},
};
use crate::{
    DedicatedThread, Error,
    archive::{
        Commit,
        reading::BatchBuilder,
        session::{Access, LockOutcome, Parameter, Session, Statement},
    },
    connection::CLOSE_TIMEOUT,
    existing::ExistingTable,
    sql::TableName,
};

/// In WAL mode, NORMAL may lose the last commits in a power cut, and never tears one.
const WRITER_PRAGMAS: &str = "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384";

/// Random ids touch a page of their index for nearly every row, and each checkpoint waits for the
/// disk twice. So the log may grow to this size, and not the usual 4 MiB.
const LOG_BYTES: i64 = 64 << 20;

/// The page size of a new file. A row of just over 2 KiB would have a usual 4 KiB page to itself.
const PAGE_BYTES: i64 = 16 << 10;

/// A sync takes turns among dozens of tables, and a statement for a wide one is slow to compile.
const CACHED_STATEMENTS: usize = 128;

pub(super) struct SqliteSession {
    inner: Arc<Mutex<BlockingSession>>,
    thread: DedicatedThread,
    lock_timeout: Duration,
}

/// The part of a session that runs on its thread.
struct BlockingSession {
    settings: Settings,
    access: Access,
    handle: Option<Handle>,
    catalog: CatalogCache,
    // Declared after `handle`, so that the lock outlasts the last write.
    writer_lock: Option<Draft>,
}

impl BlockingSession {
    fn with_handle<T>(
        &mut self,
        work: impl FnOnce(&mut Handle) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut handle = self.handle.take().map_or_else(|| self.open(), Ok)?;
        let outcome = handle.checked(work);
        if !handle.is_immutable() || self.access == Access::Snapshot {
            self.handle = Some(handle);
        }
        outcome
    }

    fn open(&self) -> Result<Handle, Error> {
        let handle = match self.access {
            Access::Write => Handle::open(&self.settings.path)?,
            Access::Read | Access::Snapshot => Handle::open_to_read(&self.settings.path)?,
        };
        let connection = &handle.connection;
        connection.pragma_update(None, "query_only", self.access != Access::Write)?;
        connection.pragma_update(None, "foreign_keys", self.settings.foreign_keys)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        array::load_module(connection)?;
        if self.access == Access::Snapshot {
            connection.execute_batch("BEGIN")?;
        }
        Ok(handle)
    }

    fn is_absent(&self) -> bool {
        self.handle.is_none() && matches!(self.settings.path.try_exists(), Ok(false))
    }

    fn describe(&mut self, table: &str) -> Result<Option<ExistingTable>, Error> {
        if self.is_absent() {
            return Ok(None);
        }
        self.with_handle(|handle| Ok(catalog::describe(&handle.connection, table)?))
    }

    fn transact(&mut self, commit: &Commit) -> Result<Vec<String>, Error> {
        if self.handle.is_none() {
            Draft::create_empty(&self.settings.path)?;
        }
        // Out of WAL mode, any open reader would keep the next run from starting.
        let mode_on_close = self.settings.journal_mode.unwrap_or(JournalMode::Wal);
        // The cache is kept only after a commit, since a rollback may take a change of the schema
        // back.
        let mut catalog = mem::take(&mut self.catalog);
        let warnings = self.with_handle(|handle| {
            if handle.mode_on_close.is_none() {
                catalog = CatalogCache::default();
                prepare_for_writing(handle)?;
                handle.mode_on_close = Some(mode_on_close);
            }
            let transaction = handle
                .connection
                .transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut open = SqliteTransaction {
                connection: &transaction,
                catalog: &mut catalog,
            };
            // Each of its calls blocks and never yields, so one poll runs it to its end.
            let warnings = commit.apply(&mut open).now_or_never();
            let warnings = warnings.ok_or_else(Error::ended)??;
            transaction.commit()?;
            Ok(warnings)
        })?;
        self.catalog = catalog;
        Ok(warnings)
    }
}

fn prepare_for_writing(handle: &Handle) -> rusqlite::Result<()> {
    let connection = &handle.connection;
    connection.pragma_update(None, "page_size", PAGE_BYTES)?;
    handle.set_journal_mode(JournalMode::Wal)?;
    connection.execute_batch(WRITER_PRAGMAS)?;
    let page_bytes: i64 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    connection.pragma_update(None, "wal_autocheckpoint", LOG_BYTES / page_bytes.max(1))
}

impl SqliteSession {
    /// The file is opened by the first call that needs it.
    pub(super) fn new(settings: Settings, access: Access) -> Self {
        Self {
            thread: DedicatedThread::default(),
            lock_timeout: settings.lock_timeout,
            inner: Arc::new(Mutex::new(BlockingSession {
                settings,
                access,
                handle: None,
                catalog: CatalogCache::default(),
                writer_lock: None,
            })),
        }
    }

    /// Runs off the async threads, and again for as long as the file is locked.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl Fn(&mut BlockingSession) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let work = Arc::new(work);
        retry_while_locked(self.lock_timeout, || {
            let (inner, work) = (Arc::clone(&self.inner), Arc::clone(&work));
            async move {
                let mut inner = inner.lock_owned().await;
                let outcome = self.thread.run(move || work(&mut inner)).await;
                outcome.map_err(|why| Error::failed(format!("a database task failed: {why}")))?
            }
        })
        .await
    }
}

impl Drop for SqliteSession {
    /// Lets a call that was dropped midway end, so that the file is closed before the process is.
    fn drop(&mut self) {
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while Arc::strong_count(&self.inner) > 1 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

#[async_trait]
impl Session for SqliteSession {
    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error> {
        Ok(table.clone())
    }

    async fn try_lock_writer(
        &mut self,
        table: &TableName,
        writer: &str,
    ) -> Result<LockOutcome, Error> {
        let mut inner = self.inner.lock().await;
        let suffix = format!(".{}.{writer}.lock", table.name);
        inner.writer_lock = Draft::try_lock(&inner.settings.path, &suffix)?;
        Ok(inner
            .writer_lock
            .as_ref()
            .map_or(LockOutcome::Locked, |_| LockOutcome::Acquired))
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        let name = table.name.clone();
        self.blocking(move |inner| inner.describe(&name)).await
    }

    async fn pause(&mut self) {
        let _ = self
            .blocking(|inner| Ok(inner.handle.take().map(drop)))
            .await;
    }

    async fn transact(&mut self, commit: Commit) -> Result<Vec<String>, Error> {
        self.blocking(move |inner| inner.transact(&commit)).await
    }

    async fn purge(&mut self, _tables: &[TableName]) -> Result<(), Error> {
        if self.blocking(|inner| Ok(inner.is_absent())).await? {
            return Ok(());
        }
        // Each step waits by itself, so that a slow reader does not have the file rebuilt many
        // times.
        for step in [purge::rebuild, purge::empty_log] {
            let outcome = self.blocking(move |inner| inner.with_handle(step)).await;
            outcome.map_err(purge::explain)?;
        }
        Ok(())
    }

    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Batch>,
    ) -> Result<(), Error> {
        // A lock can stop a read only before its first row, so none is sent twice.
        self.blocking(move |inner| {
            inner.with_handle(|handle| send_rows(&handle.connection, &statement, &schema, &out))
        })
        .await
    }
}

fn send_rows(
    connection: &Connection,
    statement: &Statement,
    schema: &Schema,
    out: &mpsc::Sender<Batch>,
) -> Result<(), Error> {
    let mut statement = bound(connection, statement)?;
    let mut rows = statement.raw_query();
    let mut builder = BatchBuilder::new(schema.clone());
    loop {
        while !builder.is_full()
            && let Some(row) = rows.next()?
        {
            builder.push(row)?;
        }
        let Some(batch) = builder.take()? else {
            return Ok(());
        };
        if out.blocking_send(batch).is_err() {
            return Ok(());
        }
    }
}

pub(super) fn bound<'a>(
    connection: &'a Connection,
    statement: &Statement,
) -> Result<CachedStatement<'a>, Error> {
    let mut compiled = connection
        .prepare_cached(&statement.sql)
        .map_err(invalid_statement)?;
    for (number, parameter) in (1_usize..).zip(&statement.parameters) {
        match parameter {
            Parameter::One(column) => bind(&mut compiled, number, column.get(0))?,
            Parameter::List(column) => bind_list(&mut compiled, number, column)?,
        }
    }
    Ok(compiled)
}
