//! A set of tables that many runs keep up to date, with what they remember between runs.

mod address;
mod rehearsal;
mod request;
pub(crate) mod session;
mod state;
mod statements;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::{
    FutureExt, StreamExt, TryFutureExt, TryStreamExt, future,
    stream::{self, BoxStream},
};
use paysluice_schema::{Batch, Schema, Value};
use tokio::{
    sync::{Mutex, mpsc},
    time::{Instant, sleep},
};

pub use self::{
    address::Address,
    request::{Change, Filter, Select, TableDef},
    state::State,
};
use self::{
    session::{Access, Session, Statement, Step},
    statements::Names,
};
use crate::{Error, ErrorKind};

/// A server takes a moment to notice that a lock's holder has died.
const CLAIM_PATIENCE: Duration = Duration::from_secs(1);
const CLAIM_POLL: Duration = Duration::from_millis(20);

/// The rows of a scan. It ends after its first error.
pub type Batches = BoxStream<'static, Result<Batch, Error>>;

/// An open archive. Clones share one connection, and its lock if it has one.
///
/// JSON that is read back is equal as a value: PostgreSQL changes its spacing and order.
#[derive(Clone)]
pub struct Archive {
    address: Address,
    access: Access,
    names: Names,
    session: Arc<Mutex<Box<dyn Session>>>,
    /// Whether the table of state is known to exist. The first commit makes it.
    is_founded: Arc<AtomicBool>,
}

impl Archive {
    /// Opens an archive for writing, new or not, and takes the lock named `writer`, which ends with
    /// the last clone or the process. Writers of other names may work at the same time.
    ///
    /// # Errors
    /// [`ErrorKind::Unavailable`] if the lock is taken; [`ErrorKind::Mismatch`] if the format is newer.
    pub async fn write(address: &Address, writer: &str) -> Result<Self, Error> {
        let archive = Self::connect(address, Access::Write).await?;
        let anchor = archive.names.of(state::NAME);
        let deadline = Instant::now() + CLAIM_PATIENCE;
        while !(archive.session.lock().await.try_claim(&anchor, writer)).await? {
            if Instant::now() >= deadline {
                let message = format!(
                    "another run is writing the {writer} tables; run again when it has finished"
                );
                return Err(Error::new(ErrorKind::Unavailable, message));
            }
            sleep(CLAIM_POLL).await;
        }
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
        Self::find(address).await?.ok_or_else(absent)
    }

    /// Like [`Self::read`], but every read sees the same moment. Finish or drop a scan of it
    /// before any other call, which would wait for the scan.
    ///
    /// # Errors
    /// As [`Self::read`].
    pub async fn snapshot(address: &Address) -> Result<Self, Error> {
        (Self::existing(address, Access::Snapshot).await?).ok_or_else(absent)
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
        let mut names = Names {
            dialect: driver.dialect(),
            schema: address.schema.clone(),
            prefix: address.prefix.clone(),
        };
        names.schema = session.locate(&names.of(state::NAME)).await?.schema;
        Ok(Self {
            address: address.clone(),
            access,
            names,
            session: Arc::new(Mutex::new(session)),
            is_founded: Arc::default(),
        })
    }

    /// All remembered values. The keys `format` and `table.*` are the archive's own.
    ///
    /// # Errors
    /// If the database fails, or its format is newer.
    pub async fn state(&self) -> Result<State, Error> {
        let (table, name) = (state::table(), self.names.of(state::NAME));
        if !self.is_founded.load(Ordering::Relaxed) {
            let Some(existing) = self.session.lock().await.inspect(&name).await? else {
                return Ok(State::new());
            };
            (existing.check_table(&self.names.table(&table)?))
                .map_err(|_| state::foreign(&name.name))?;
        }
        let state = state::read(&self.select(Select::new(&table, Filter::all())).await?);
        state::check_format(&state, &name.name)?;
        self.is_founded.store(true, Ordering::Relaxed);
        Ok(state)
    }

    /// The tables that the archive made and still has, without the prefix.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn tables(&self) -> Result<Vec<String>, Error> {
        let state = self.state().await?;
        let mut session = self.session.lock().await;
        let mut tables = Vec::new();
        for name in (state.keys()).filter_map(|key| key.strip_prefix(state::OWNED)) {
            if session.inspect(&self.names.of(name)).await?.is_some() {
                tables.push(name.to_owned());
            }
        }
        Ok(tables)
    }

    /// Makes those of these tables that are missing, and forgets their keys of state, `NAME.*`:
    /// a table that someone dropped starts afresh.
    ///
    /// # Errors
    /// [`ErrorKind::Mismatch`], with nothing made, if one is not the archive's or has been altered.
    pub async fn create(&self, tables: &[TableDef]) -> Result<(), Error> {
        let mut found = Vec::new();
        for table in tables {
            let name = self.names.of(&table.name);
            found.push(self.session.lock().await.inspect(&name).await?);
        }
        // Read second, so that a table which the other writer has just made is known as ours.
        let state = self.state().await?;
        let mut steps = Vec::new();
        for (definition, existing) in tables.iter().zip(found) {
            let table = self.names.table(definition)?;
            let owned = format!("{}{}", state::OWNED, definition.name);
            match existing {
                Some(existing) if state.contains_key(&owned) => (existing.check_table(&table))
                    .map_err(|error| error.during(format!("`{}`", table.name.name)))?,
                Some(_) => return Err(state::foreign(&table.name.name)),
                None => {
                    steps.push(Step::MakeRoom(self.names.of(state::NAME)));
                    steps.extend(self.names.create(definition)?);
                    let own = format!("{}.", definition.name);
                    for key in state.keys().filter(|key| key.starts_with(&own)) {
                        steps.extend(self.names.steps(state::change(key.clone(), None)?)?);
                    }
                    steps.extend(self.names.steps(Change::state(owned, ""))?);
                }
            }
        }
        self.transact(steps).await
    }

    /// Makes all of these changes, in order, or none.
    ///
    /// # Errors
    /// If the database fails, or the archive was opened for reading.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<(), Error> {
        let mut steps = Vec::new();
        for change in changes {
            steps.extend(self.names.steps(change)?);
        }
        self.transact(steps).await
    }

    async fn transact(&self, mut steps: Vec<Step>) -> Result<(), Error> {
        if steps.is_empty() {
            return Ok(());
        }
        if self.access != Access::Write {
            return Err(Error::failed("the database is open for reading only"));
        }
        if !self.is_founded.load(Ordering::Relaxed) {
            let mut founding = vec![Step::MakeRoom(self.names.of(state::NAME))];
            founding.extend(self.names.create(&state::table())?);
            founding.extend((self.names).steps(Change::state(state::FORMAT_KEY, state::FORMAT))?);
            steps.splice(..0, founding);
        }
        self.session.lock().await.transact(steps).await?;
        self.is_founded.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Reads rows that fit in memory.
    ///
    /// # Errors
    /// If the database fails, or holds a value of the wrong type.
    pub async fn select(&self, select: Select) -> Result<Vec<Batch>, Error> {
        let (statement, schema) = self.names.select(select)?;
        self.query(statement, schema).try_collect().await
    }

    /// Streams any number of rows, as they were when it began. Except on a snapshot it opens a
    /// connection of its own, so that the archive can be used meanwhile.
    pub fn scan(&self, select: Select) -> Batches {
        let mut archive = self.clone();
        let start = async move {
            if archive.access != Access::Snapshot {
                archive = Self::connect(&archive.address, Access::Read).await?;
            }
            let (statement, schema) = archive.names.select(select)?;
            Ok(archive.query(statement, schema))
        };
        start.try_flatten_stream().boxed()
    }

    /// How many rows of the table with this name `filter` finds.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn count(&self, table: &str, filter: Filter) -> Result<u64, Error> {
        let (statement, schema) = self.names.count(table, filter);
        let batches: Vec<_> = self.query(statement, schema).try_collect().await?;
        match batches.first().and_then(|batch| batch.row(0).next()) {
            Some(Value::Int(count)) => Ok(count.unsigned_abs()),
            _ => Err(Error::failed("the database gave no count")),
        }
    }

    fn query(&self, statement: Statement, schema: Schema) -> Batches {
        let (sender, mut receiver) = mpsc::channel(2);
        let (session, columns) = (Arc::clone(&self.session), schema.clone());
        let reading = async move { session.lock().await.query(statement, columns, sender).await };
        let failure = (reading.into_stream()).filter_map(|end| future::ready(end.err().map(Err)));
        let batches = stream::poll_fn(move |context| receiver.poll_recv(context))
            .map(move |columns| Ok(Batch::new(schema.clone(), columns)?));
        let mut is_sound = true;
        stream::select(batches, failure)
            .take_while(move |item| future::ready(std::mem::replace(&mut is_sound, item.is_ok())))
            .boxed()
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({})", self.address)
    }
}

fn absent() -> Error {
    Error::mismatch(
        "no sync has written there; check the name, --schema and --prefix, or run `paysluice sync` first",
    )
}
