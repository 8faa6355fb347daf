//! The SQLite driver.

mod catalog;
mod draft;
mod error;
mod file;
mod handle;
mod purge;
mod rekey;
mod session;
mod settings;
mod transaction;
mod values;

use std::{path, sync::Arc, time::Duration};

use async_trait::async_trait;
use paysluice_schema::Batch;
use rusqlite::InterruptHandle;
use tokio::{sync::Mutex, task::spawn_blocking, time};

use self::{error::invalid_statement, file::OpenFile, session::SqliteSession, values::bind};
use crate::{
    Error,
    archive::session::{Access, Session},
    connection::{Connection, Driver, Identity, Written},
    existing::ExistingTable,
    sql::{Dialect, Query, TableName, list},
    table::Table,
};
pub(crate) use settings::Settings;

const LOCK_POLL: Duration = Duration::from_millis(25);

#[async_trait]
impl Driver for Settings {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn database_name(&self) -> &str {
        "main"
    }

    async fn connect(&self) -> Result<(Identity, Box<dyn Connection>), Error> {
        let settings = self.resolved()?;
        let identity = Identity {
            database: settings.path.display().to_string(),
            session: String::new(),
        };
        let connection = Sqlite {
            settings,
            file: Arc::default(),
            interrupt: None,
        };
        Ok((identity, Box::new(connection)))
    }

    fn is_absent(&self) -> bool {
        self.path.try_exists().is_ok_and(|exists| !exists)
    }

    async fn open_session(&self, access: Access) -> Result<Box<dyn Session>, Error> {
        Ok(Box::new(SqliteSession::new(self.resolved()?, access)))
    }
}

impl Settings {
    /// The same settings with an absolute path that has no links, so that one file has one
    /// identity.
    fn resolved(&self) -> Result<Self, Error> {
        let path = path::absolute(&self.path)?;
        let path = match (path.canonicalize(), path.parent(), path.file_name()) {
            (Ok(real), ..) => real,
            (_, Some(folder), Some(name)) if folder.is_dir() => folder.canonicalize()?.join(name),
            _ => return Err(Error::mismatch("the folder does not exist; create it")),
        };
        Ok(Self {
            path,
            ..self.clone()
        })
    }
}

/// Tries again while the file is locked. Unlike SQLite's own waiting, this can be cancelled.
async fn retry_while_locked<T, F: Future<Output = Result<T, Error>>>(
    timeout: Duration,
    attempt: impl Fn() -> F,
) -> Result<T, Error> {
    let deadline = time::Instant::now() + timeout;
    loop {
        match attempt().await {
            Err(error) if error.is_locked() && time::Instant::now() < deadline => {}
            outcome => return outcome,
        }
        time::sleep(LOCK_POLL).await;
    }
}

struct Sqlite {
    settings: Settings,
    file: Arc<Mutex<Option<OpenFile>>>,
    interrupt: Option<InterruptHandle>,
}

impl Sqlite {
    /// Runs off the async threads, and after any earlier work whose future was dropped.
    async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Option<OpenFile>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut file = Arc::clone(&self.file).lock_owned().await;
        spawn_blocking(move || work(&mut file)).await?
    }

    async fn with_connection<T: Send + 'static>(
        &self,
        work: impl FnOnce(&rusqlite::Connection) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.blocking(|file| work(&file.as_ref().ok_or_else(Error::ended)?.handle.connection))
            .await
    }
}

#[async_trait]
impl Connection for Sqlite {
    async fn begin(&mut self) -> Result<(), Error> {
        let attempt = || {
            let settings = self.settings.clone();
            self.blocking(move |file| {
                let file = file.insert(OpenFile::begin(&settings)?);
                Ok(file.handle.connection.get_interrupt_handle())
            })
        };
        self.interrupt = Some(retry_while_locked(self.settings.lock_timeout, attempt).await?);
        Ok(())
    }

    async fn begin_dry_run(&mut self) -> Result<(), Error> {
        self.settings.keeps_journal = true;
        self.begin().await
    }

    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error> {
        Ok(table.clone())
    }

    /// The transaction has the whole file to itself.
    async fn lock(&mut self, _: &TableName) -> Result<(), Error> {
        Ok(())
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        let name = table.name.clone();
        self.with_connection(move |connection| Ok(catalog::describe(connection, &name)?))
            .await
    }

    /// SQLite has only the schema `main`.
    async fn create_schema(&mut self, _: &TableName) -> Result<(), Error> {
        Ok(())
    }

    async fn execute(&mut self, statement: &str) -> Result<bool, Error> {
        let sql = statement.to_owned();
        self.with_connection(move |connection| {
            let mut statement = connection.prepare(&sql).map_err(invalid_statement)?;
            Ok(statement.exists([])?)
        })
        .await
    }

    async fn insert(
        &mut self,
        table: &Table,
        _: &ExistingTable,
        batches: Vec<Batch>,
    ) -> Result<Written, Error> {
        let table = table.clone();
        self.with_connection(move |connection| insert_rows(connection, &table, &batches))
            .await
    }

    async fn run_query(&mut self, query: &Query, batches: Vec<Batch>) -> Result<Written, Error> {
        let sql = query.sql.clone();
        let columns: Vec<_> = query.parameters.iter().map(|(at, _)| *at).collect();
        self.with_connection(move |connection| {
            run_for_each_row(connection, &sql, &columns, &batches)
        })
        .await
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        self.blocking(|file| file.as_mut().ok_or_else(Error::ended)?.prepare())
            .await
    }

    async fn commit(self: Box<Self>) -> Result<(), Error> {
        self.blocking(|file| file.take().ok_or_else(Error::ended)?.commit())
            .await
    }

    async fn roll_back(self: Box<Self>) {
        if let Some(handle) = &self.interrupt {
            handle.interrupt();
        }
        let _ = self.blocking(|file| Ok(file.take().map(drop))).await;
    }
}

/// OR ABORT overrides a table's own ON CONFLICT IGNORE or REPLACE, which would lose rows.
fn insert_rows(
    connection: &rusqlite::Connection,
    table: &Table,
    batches: &[Batch],
) -> Result<Written, Error> {
    let sql = format!(
        "INSERT OR ABORT INTO {} ({}) VALUES ({}) {}",
        table.name.quoted(),
        table.column_list(),
        list(table.fields.iter().map(|_| "?".to_owned())),
        table.conflict_clause()
    );
    let columns: Vec<_> = (0..table.fields.len()).collect();
    run_for_each_row(connection, &sql, &columns, batches)
}

/// Runs `sql` for each row, with these of its columns as the parameters.
fn run_for_each_row(
    connection: &rusqlite::Connection,
    sql: &str,
    columns: &[usize],
    batches: &[Batch],
) -> Result<Written, Error> {
    let mut statement = connection.prepare_cached(sql).map_err(invalid_statement)?;
    let mut written = Written::default();
    for batch in batches {
        for row in 0..batch.len() {
            for (number, &column) in (1_usize..).zip(columns) {
                bind(&mut statement, number, batch.columns()[column].get(row))?;
            }
            let mut results = statement.raw_query();
            while results.next()?.is_some() {}
            written.rows += connection.changes();
        }
    }
    Ok(written)
}
