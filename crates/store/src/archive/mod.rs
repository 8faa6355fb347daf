//! A set of tables that many runs keep up to date, with what they remember between runs.

mod address;
mod queries;
pub(crate) mod reading;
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

use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

pub use self::{
    address::Address,
    queries::Batches,
    request::{Change, Filter, Select, TableDef},
    state::State,
};
use self::{
    session::{Access, Session, Step},
    statements::Names,
};
use crate::{Error, ErrorKind};

/// A server takes a moment to notice that a lock's holder has died.
const CLAIM_PATIENCE: Duration = Duration::from_secs(1);
const CLAIM_POLL: Duration = Duration::from_millis(20);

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
    /// Nothing is created before the first commit.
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
        Self::find(address).await?.ok_or_else(|| absent(address))
    }

    /// Like [`Self::read`], but every read sees the same moment. Finish or drop a scan of it
    /// before any other call, which would wait for the scan.
    ///
    /// # Errors
    /// As [`Self::read`].
    pub async fn snapshot(address: &Address) -> Result<Self, Error> {
        (Self::existing(address, Access::Snapshot).await?).ok_or_else(|| absent(address))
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

    /// For a writer's pause: keeps the lock, and closes an SQLite file, which may then be copied,
    /// moved or deleted. The next call finds whatever is at the path, so read the state again.
    pub async fn rest(&self) {
        if self.access != Access::Snapshot {
            self.session.lock().await.rest().await;
            self.is_founded.store(false, Ordering::Relaxed);
        }
    }
}

impl fmt::Debug for Archive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Archive({})", self.address)
    }
}

fn absent(address: &Address) -> Error {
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
