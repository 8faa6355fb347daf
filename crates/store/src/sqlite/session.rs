//! A lasting connection to one file.

use std::{
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
    rc::Rc,
    str::FromStr,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use paysluice_schema::{Column, Schema, Value};
use rusqlite::{
    CachedStatement, Connection, OpenFlags, Row, TransactionBehavior, types::Value as Stored,
    vtab::array,
};
use tokio::{
    sync::{Mutex, mpsc},
    task::spawn_blocking,
};

use super::{
    Settings, bind, catalog, draft::Draft, error::invalid_statement, insert_statement, patiently,
    run_for_each_row,
};
use crate::{
    Error,
    archive::session::{
        Access, BATCH_ROWS, Parameter, Session, Statement, Step, empty_columns, unreadable,
    },
    fit::Existing,
    sql::TableName,
};

/// In WAL mode, NORMAL may lose the last commits in a power cut, and never tears one.
const FOR_WRITING: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384";

/// How long closing waits for a statement that is still running.
const GOODBYE: Duration = Duration::from_secs(2);

pub(super) struct FileSession {
    link: Arc<Mutex<Link>>,
    path: PathBuf,
    lock_timeout: Duration,
}

struct Link {
    connection: Connection,
    has_written: bool,
    leave_in_wal: bool,
    // Declared after `connection`, so that the lock outlasts the last write.
    claim: Option<Draft>,
}

impl Drop for Link {
    /// Out of WAL mode, reading needs no right to write the folder. The switch fails, and does no
    /// harm, while someone else has the file open.
    fn drop(&mut self) {
        if self.has_written && !self.leave_in_wal {
            let _ = (self.connection).pragma_update(None, "journal_mode", "DELETE");
        }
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

impl FileSession {
    pub(super) async fn open(settings: &Settings, access: Access) -> Result<Self, Error> {
        let path = settings.real_path()?;
        // Closing any handle of a file ends the process's locks on it, so only a new one is opened.
        if access == Access::Write {
            match (File::options().write(true).create_new(true).mode(0o640)).open(&path) {
                Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                    return Err(error.into());
                }
                _ => {}
            }
        }
        // A reader opens for writing where it may, or it would leave its `-wal` file behind.
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&path, flags)?;
        connection.busy_timeout(Duration::ZERO)?;
        connection.pragma_update(None, "query_only", access != Access::Write)?;
        array::load_module(&connection)?;
        if access == Access::Snapshot {
            connection.execute_batch("BEGIN")?;
        }
        let link = Link {
            connection,
            has_written: false,
            leave_in_wal: settings.wal == Some(true),
            claim: None,
        };
        Ok(Self {
            link: Arc::new(Mutex::new(link)),
            path,
            lock_timeout: settings.lock_timeout,
        })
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

#[async_trait]
impl Session for FileSession {
    async fn locate(&mut self, table: &TableName) -> Result<TableName, Error> {
        Ok(table.clone())
    }

    async fn try_claim(&mut self, table: &TableName, purpose: &str) -> Result<bool, Error> {
        let mut link = self.link.lock().await;
        link.claim = Draft::claim(&self.path, &format!(".{}.{purpose}.lock", table.name))?;
        Ok(link.claim.is_some())
    }

    async fn inspect(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        let name = table.name.clone();
        self.with_link(move |link| Ok(catalog::describe(&link.connection, &name)?))
            .await
    }

    async fn transact(&mut self, steps: Vec<Step>) -> Result<(), Error> {
        self.with_link(move |link| {
            if !link.has_written {
                link.connection.execute_batch(FOR_WRITING)?;
                link.has_written = true;
            }
            let transaction =
                (link.connection).transaction_with_behavior(TransactionBehavior::Immediate)?;
            for step in &steps {
                match step {
                    Step::MakeRoom(_) => {}
                    Step::Execute(statement) => {
                        bound(&transaction, statement)?.raw_execute()?;
                    }
                    Step::Insert(table, batches) => {
                        let columns: Vec<_> = (0..table.fields.len()).collect();
                        let sql = insert_statement(table);
                        run_for_each_row(&transaction, &sql, &columns, batches)?;
                    }
                }
            }
            Ok(transaction.commit()?)
        })
        .await
    }

    async fn query(
        &mut self,
        statement: Statement,
        schema: Schema,
        out: mpsc::Sender<Vec<Column>>,
    ) -> Result<(), Error> {
        // A lock can stop a read only before its first row, so none is sent twice.
        self.with_link(move |link| {
            let mut statement = bound(&link.connection, &statement)?;
            let mut rows = statement.raw_query();
            loop {
                let (mut columns, mut count) = (empty_columns(&schema), 0);
                while count < BATCH_ROWS
                    && let Some(row) = rows.next()?
                {
                    for (at, (column, name)) in columns.iter_mut().zip(schema.names()).enumerate() {
                        push(column, row, at).ok_or_else(|| unreadable(name))?;
                    }
                    count += 1;
                }
                if count == 0 || out.blocking_send(columns).is_err() || count < BATCH_ROWS {
                    return Ok(());
                }
            }
        })
        .await
    }
}

fn bound<'a>(
    connection: &'a Connection,
    statement: &Statement,
) -> Result<CachedStatement<'a>, Error> {
    let mut compiled = (connection.prepare_cached(&statement.sql)).map_err(invalid_statement)?;
    for (number, parameter) in (1_usize..).zip(&statement.parameters) {
        match parameter {
            Parameter::One(column) => bind(&mut compiled, number, column.get(0))?,
            Parameter::List(column) => {
                let values = (0..column.len()).map(|row| stored(column.get(row)));
                compiled.raw_bind_parameter(number, Rc::new(values.collect::<Vec<_>>()))?;
            }
        }
    }
    Ok(compiled)
}

fn stored(value: Value<'_>) -> Stored {
    match value {
        Value::Null => Stored::Null,
        Value::Text(text) | Value::Json(text) => Stored::Text(text.to_owned()),
        Value::Bool(value) => Stored::Integer(value.into()),
        Value::Int(value) => Stored::Integer(value),
        Value::Float(value) => Stored::Real(value),
        Value::Decimal(value) => Stored::Text(value.to_string()),
        Value::Date(value) => Stored::Text(value.to_string()),
        Value::Timestamp(value) => Stored::Text(value.to_string()),
    }
}

/// Appends one cell, unless it is of another type.
fn push(column: &mut Column, row: &Row<'_>, at: usize) -> Option<()> {
    fn parsed<T: FromStr>(row: &Row<'_>, at: usize) -> Option<Option<T>> {
        let text = row.get_ref(at).ok()?.as_str_or_null().ok()?;
        text.map(str::parse).transpose().ok()
    }
    match column {
        Column::Text(cells) | Column::Json(cells) => cells.push(parsed(row, at)?),
        Column::Bool(cells) => cells.push(row.get(at).ok()?),
        Column::Int(cells) => cells.push(row.get(at).ok()?),
        Column::Float(cells) => cells.push(row.get(at).ok()?),
        Column::Decimal(cells) => cells.push(parsed(row, at)?),
        Column::Date(cells) => cells.push(parsed(row, at)?),
        Column::Timestamp(cells) => cells.push(parsed(row, at)?),
    }
    Some(())
}
