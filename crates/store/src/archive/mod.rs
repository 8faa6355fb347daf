//! A set of tables that many runs keep up to date, with what they remember between runs.

mod address;
mod alterations;
mod commit;
mod cursor;
mod ddl;
mod definition;
mod derived;
mod digest;
mod dry_run;
mod equality;
mod history;
mod layout;
mod pairing;
mod queries;
pub(crate) mod reading;
mod request;
pub(crate) mod session;
mod stamps;
mod state;
mod statements;
mod stored;
mod tables;
mod upgrade;
mod writing;

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::{self, Arc, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

pub(crate) use self::commit::Commit;
pub use self::{
    address::Address,
    definition::TableDef,
    history::{History, TableHistory},
    queries::Batches,
    request::{Change, Filter, LazyRows, Rewrite, Select},
    state::State,
    upgrade::{Upgrade, UpgradeStep},
};
use self::{
    commit::SchemaChange,
    layout::Layout,
    session::{Access, LockOutcome, Session},
    statements::SqlBuilder,
};
use crate::{Error, ErrorKind, existing::ExistingTable, sql::TableName};

/// A server takes a moment to notice that a lock's holder has died.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);
const LOCK_POLL: Duration = Duration::from_millis(20);

/// An open archive. Clones share one connection, and its lock if it has one.
///
/// JSON that is read back is equal as a value: PostgreSQL changes its spacing and order.
#[derive(Clone)]
pub struct Archive {
    address: Address,
    access: Access,
    builder: SqlBuilder,
    session: Arc<Mutex<Box<dyn Session>>>,
    cache: Arc<sync::Mutex<Cache>>,
}

/// What has been found out about the database.
#[derive(Default)]
struct Cache {
    /// The layout when the state was last read. There is none before the archive's first commit.
    layout: Option<Layout>,
    /// The tables that have been found fit to read or, by a writer, to write.
    checked: HashSet<String>,
    /// For each table that has been read: the derived columns that the user has dropped.
    dropped: HashMap<String, Vec<String>>,
    has_checked_privileges: bool,
}

impl Archive {
    /// Opens an archive for writing, new or not, and takes the lock named `writer`, which ends with
    /// the last clone or the process; behind a pooler, within a minute of a kill. Writers of other
    /// names may work at the same time. Nothing that stays is created before the first commit.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`] if the lock is taken; [`ErrorKind::Mismatch`] if the format is
    /// newer.
    pub async fn write(address: &Address, writer: &str) -> Result<Self, Error> {
        let archive = Self::connect(address, Access::Write).await?;
        let state_table = archive.builder.full_name(state::NAME);
        let deadline = Instant::now() + LOCK_PATIENCE;
        let mut session = archive.session.lock().await;
        loop {
            match session.try_lock_writer(&state_table, writer).await? {
                LockOutcome::Acquired => break,
                held if Instant::now() >= deadline => return Err(busy(writer, held)),
                _ => sleep(LOCK_POLL).await,
            }
        }
        drop(session);
        archive.state().await?;
        Ok(archive)
    }

    /// Opens an archive for reading, if there is one. It creates and changes nothing.
    ///
    /// # Errors
    /// If the database cannot be reached, or its format is newer.
    pub async fn find(address: &Address) -> Result<Option<Self>, Error> {
        Self::existing(address, Access::Read).await
    }

    /// Like [`Self::find`], but an archive must be there.
    ///
    /// # Errors
    /// Also [`ErrorKind::Mismatch`] if there is none.
    pub async fn read(address: &Address) -> Result<Self, Error> {
        Self::find(address)
            .await?
            .ok_or_else(|| no_archive(address))
    }

    /// Like [`Self::read`], but every read sees the same moment. Finish or drop a scan of it
    /// before any other call, which would wait for the scan.
    ///
    /// # Errors
    /// As [`Self::read`].
    pub async fn snapshot(address: &Address) -> Result<Self, Error> {
        Self::existing(address, Access::Snapshot)
            .await?
            .ok_or_else(|| no_archive(address))
    }

    async fn existing(address: &Address, access: Access) -> Result<Option<Self>, Error> {
        if address.database.driver.is_absent() {
            return Ok(None);
        }
        let archive = Self::connect(address, access).await?;
        Ok((!archive.state().await?.is_empty()).then_some(archive))
    }

    async fn connect(address: &Address, access: Access) -> Result<Self, Error> {
        let driver = &address.database.driver;
        let mut session = driver.open_session(access).await?;
        let mut builder = SqlBuilder {
            dialect: driver.dialect(),
            schema: address.schema.clone(),
            prefix: address.prefix.clone(),
            layout: Layout::default(),
            scope: None,
        };
        builder.schema = session
            .resolve(&builder.full_name(state::NAME))
            .await?
            .schema;
        Ok(Self {
            address: address.clone(),
            access,
            builder,
            session: Arc::new(Mutex::new(session)),
            cache: Arc::default(),
        })
    }

    /// A clone that reads and writes only one scope's rows of the tables that have
    /// [scopes](TableDef::scoped_by). In format 1, all rows are in every scope.
    pub fn scoped(&self, scope: &str) -> Self {
        let mut scoped = self.clone();
        scoped.builder.scope = Some(scope.into());
        scoped
    }

    /// Whether the table has its scope column. It lacks that if the upgrade found one of the user's
    /// with that name.
    pub fn can_scope(&self, table: &TableDef) -> bool {
        let layout = self.builder().layout;
        let column = table.scope_column();
        column.is_none_or(|column| !layout.lacks(table, column))
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn has_state_table(&self) -> bool {
        self.cache().layout.is_some()
    }

    /// A builder for the layout that was last seen.
    fn builder(&self) -> SqlBuilder {
        SqlBuilder {
            layout: self.cache().layout.clone().unwrap_or_default(),
            ..self.builder.clone()
        }
    }

    async fn describe(&self, table: &str) -> Result<Option<ExistingTable>, Error> {
        let name = self.builder.full_name(table);
        self.session.lock().await.describe(&name).await
    }

    /// All remembered values. The keys `format`, `id`, `synced_at`, `table.*`, `*.derived` and
    /// `*.left_out.*` are the archive's own.
    ///
    /// # Errors
    /// If the database fails, or its format is newer.
    pub async fn state(&self) -> Result<State, Error> {
        let (table, name) = (state::table(), self.builder.full_name(state::NAME));
        if !self.has_state_table() {
            let Some(existing) = self.describe(state::NAME).await? else {
                return Ok(State::new());
            };
            existing
                .check_table(&self.builder.table(&table)?)
                .map_err(|_| state::foreign(&name.name))?;
        }
        let state = state::read(&self.select(Select::new(&table, Filter::all())).await?);
        state::check_format(&state, &name.name)?;
        let (mut layout, mut cache) = (Layout::of(&state), self.cache());
        for (table, columns) in &cache.dropped {
            layout.remove_derived(table, columns);
        }
        cache.layout = Some(layout);
        Ok(state)
    }

    /// Makes all of these changes, in order, or none.
    ///
    /// # Errors
    /// If the database fails, a table does not take the rows exactly, or the archive was opened
    /// for reading.
    pub async fn commit(&self, mut changes: Vec<Change>) -> Result<(), Error> {
        changes.retain(|change| !matches!(change, Change::Upsert { rows, .. } if rows.is_empty()));
        if changes.is_empty() {
            return Ok(());
        }
        self.transact(SchemaChange::None, changes).await
    }

    /// Leaves no trace of overwritten or deleted values in an SQLite file or its journals, by
    /// writing the whole file anew. In PostgreSQL it only renews the tables' statistics.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`] if another connection goes on reading or writing the file.
    pub async fn purge(&self) -> Result<(), Error> {
        self.check_access()?;
        let tables = self.tables().await?;
        let tables = Vec::from_iter(tables.iter().map(|name| self.builder.full_name(name)));
        self.session.lock().await.purge(&tables).await
    }

    fn check_access(&self) -> Result<(), Error> {
        if self.access != Access::Write {
            return Err(Error::failed("the database is open for reading only"));
        }
        Ok(())
    }

    async fn transact(
        &self,
        schema_change: SchemaChange,
        changes: Vec<Change>,
    ) -> Result<(), Error> {
        self.check_access()?;
        let mut session = self.session.lock().await;
        let has_state_table = self.has_state_table();
        let changes_schema = !matches!(schema_change, SchemaChange::None);
        let has_checked_privileges = self.cache().has_checked_privileges;
        let commit = Commit {
            builder: self.builder(),
            has_state_table,
            has_checked_privileges,
            schema_change,
            changes,
        };
        for warning in session.transact(commit).await? {
            tracing::warn!("{warning}");
        }
        if changes_schema {
            let mut cache = self.cache();
            cache.has_checked_privileges = true;
            cache.dropped.clear();
        }
        drop(session);
        if !has_state_table || changes_schema {
            self.state().await?;
        }
        Ok(())
    }

    /// Closes an SQLite file between a writer's runs, and keeps the lock. The file may then be
    /// copied, moved or deleted. The next call finds whatever is at the path, so read the state
    /// again.
    pub async fn pause(&self) {
        if self.access != Access::Snapshot {
            self.session.lock().await.pause().await;
            *self.cache() = Cache::default();
        }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({})", self.address)
    }
}

fn busy(writer: &str, lock: LockOutcome) -> Error {
    let tables = writer.split('.').next().unwrap_or(writer);
    let mut message =
        format!("another run is writing the {tables} tables; run again when it has finished");
    if lock == LockOutcome::Leased {
        message += ", or in a minute if it was killed";
    }
    Error::new(ErrorKind::Unavailable, message)
}

/// Explains an error from creating this table or its schema.
pub(crate) fn cannot_create(error: Error, table: &TableName) -> Error {
    let schema = table.schema.as_deref().unwrap_or_default().escape_debug();
    error.if_denied(format!(
        "permission denied: the role may not create tables in the schema `{schema}`; have a schema \
         made for it, as in `CREATE SCHEMA payments AUTHORIZATION the_role`, and name that with --schema"
    ))
}

fn no_archive(address: &Address) -> Error {
    let database = &address.database;
    if database.driver.is_absent() {
        return Error::mismatch(format!(
            "{database} does not exist, so no sync has written there; check the name, or run \
             `paysluice sync` first"
        ));
    }
    Error::mismatch(
        "no sync has written there; check the name, --schema and --prefix, or run `paysluice sync` first",
    )
}
