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
use tokio::{
    sync::{Mutex, mpsc},
    task::spawn_blocking,
};

use super::{
    Settings, catalog,
    draft::Draft,
    error::invalid_statement,
    handle::{Handle, JournalMode},
    patiently, purge,
    transaction::{Catalog, FileTransaction},
    values::{bind, bind_list},
};
use crate::{
    Error,
    archive::{
        Commit,
        reading::Gathered,
        session::{Access, Claim, Parameter, Session, Statement},
    },
    fit::Existing,
    sql::TableName,
};

/// In WAL mode, NORMAL may lose the last commits in a power cut, and never tears one.
const FOR_WRITING: &str = "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384";

/// Random ids touch a page of their index for nearly every row, and each checkpoint waits for the
/// disk twice. So the log may grow to this size, and not the usual 4 MiB.
const LOG_BYTES: i64 = 64 << 20;

/// For a new file. A row of just over 2 KiB would have one of the usual 4 KiB pages to itself.
const PAGE_BYTES: i64 = 16 << 10;

/// A sync takes turns among dozens of tables, and a statement for a wide one is slow to compile.
const CACHED_STATEMENTS: usize = 128;

/// How long closing waits for a statement that is still running.
const GOODBYE: Duration = Duration::from_secs(2);

pub(super) struct FileSession {
    link: Arc<Mutex<Link>>,
    lock_timeout: Duration,
}

/// The session's blocking half.
struct Link {
    settings: Settings,
    access: Access,
    handle: Option<Handle>,
    catalog: Catalog,
    // Declared after `handle`, so that the lock outlasts the last write.
    claim: Option<Draft>,
}

impl Link {
    fn with_handle<T>(
        &mut self,
        work: impl FnOnce(&mut Handle) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut handle = self.handle.take().map_or_else(|| self.open(), Ok)?;
        let outcome = handle.checked(work);
        if !handle.is_frozen() || self.access == Access::Snapshot {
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

    fn inspect(&mut self, table: &str) -> Result<Option<Existing>, Error> {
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
        let parting_mode = self.settings.journal_mode.unwrap_or(JournalMode::Wal);
        // It is kept only after a commit, since a rollback may take a change of the schema back.
        let mut catalog = mem::take(&mut self.catalog);
        let warnings = self.with_handle(|handle| {
            if handle.parting_mode.is_none() {
                catalog = Catalog::default();
                prepare_for_writing(handle)?;
                handle.parting_mode = Some(parting_mode);
            }
            let transaction = handle
                .connection
                .transaction_with_behavior(TransactionBehavior::Immediate)?;
            let mut open = FileTransaction {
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
    connection.execute_batch(FOR_WRITING)?;
    let page_bytes: i64 = connection.pragma_query_value(None, "page_size", |row| row.get(0))?;
    connection.pragma_update(None, "wal_autocheckpoint", LOG_BYTES / page_bytes.max(1))
}

impl FileSession {
    /// Opens nothing yet.
    pub(super) fn new(settings: Settings, access: Access) -> Self {
        Self {
            lock_timeout: settings.lock_timeout,
            link: Arc::new(Mutex::new(Link {
                settings,
                access,
                handle: None,
                catalog: Catalog::default(),
                claim: None,
            })),
        }
    }

    /// Runs off the async threads, and again for as long as the file is locked.
    async fn with_link<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Link) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let work = Arc::new(work);
        patiently(self.lock_timeout, || {
            let (link, work) = (Arc::clone(&self.link), Arc::clone(&work));
            async move {
                let mut link = link.lock_owned().await;
                spawn_blocking(move || work(&mut link)).await?
            }
        })
        .await
    }
}

impl Drop for FileSession {
    /// Lets a call that was dropped midway end, so that the file is closed before the process is.
    fn drop(&mut self) {
        let deadline = Instant::now() + GOODBYE;
        while Arc::strong_count(&self.link) > 1 && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

#[async_trait]
impl Session for FileSession {
    async fn locate(&mut self, table: &TableName) -> Result<TableName, Error> {
        Ok(table.clone())
    }

    async fn try_claim(&mut self, table: &TableName, purpose: &str) -> Result<Claim, Error> {
        let mut link = self.link.lock().await;
        let suffix = format!(".{}.{purpose}.lock", table.name);
        link.claim = Draft::claim(&link.settings.path, &suffix)?;
        Ok(link.claim.as_ref().map_or(Claim::Locked, |_| Claim::Taken))
    }

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        let name = table.name.clone();
        self.with_link(move |link| link.inspect(&name)).await
    }

    async fn rest(&mut self) {
        let _ = self
            .with_link(|link| Ok(link.handle.take().map(drop)))
            .await;
    }

    async fn transact(&mut self, commit: Commit) -> Result<Vec<String>, Error> {
        self.with_link(move |link| link.transact(&commit)).await
    }

    async fn purge(&mut self, _tables: &[TableName]) -> Result<(), Error> {
        if self.with_link(|link| Ok(link.is_absent())).await? {
            return Ok(());
        }
        // Each step waits by itself, so that a slow reader does not have the file rebuilt many times.
        for step in [purge::rebuild, purge::empty_log] {
            let outcome = self.with_link(move |link| link.with_handle(step)).await;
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
        self.with_link(move |link| {
            link.with_handle(|handle| send_rows(&handle.connection, &statement, &schema, &out))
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
    let mut gathered = Gathered::new(schema.clone());
    loop {
        while !gathered.is_full()
            && let Some(row) = rows.next()?
        {
            gathered.push(row)?;
        }
        let Some(batch) = gathered.take()? else {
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
