//! One transaction for all of a job's loads into one database.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Weak},
};

use tokio::sync::Mutex;

use crate::{
    Database, Error,
    connection::{Connection, Identity},
    sql::TableName,
};

/// The transactions of one job. Give a clone to each of its [`Load`](crate::Load)s.
///
/// Loads that reach the same database in the same way share a transaction, so they never wait for
/// each other's locks, and they commit or roll back together.
#[derive(Clone, Default)]
pub struct Transactions(Arc<Mutex<Registry>>);

#[derive(Default)]
struct Registry {
    open: HashMap<Identity, Weak<Mutex<SharedTransaction>>>,
    /// Which session of which database writes each table.
    writers: HashMap<(String, TableName), String>,
}

impl Transactions {
    /// The job's transaction in this database, begun if need be.
    pub(crate) async fn join(
        &self,
        database: &Database,
    ) -> Result<(Identity, Arc<Mutex<SharedTransaction>>), Error> {
        let (identity, mut connection) = database.driver.connect().await?;
        let mut registry = self.0.lock().await;
        if let Some(shared) = registry.open.get(&identity).and_then(Weak::upgrade) {
            shared.lock().await.unprepared += 1;
            return Ok((identity, shared));
        }
        connection.begin().await?;
        let shared = Arc::new(Mutex::new(SharedTransaction {
            connection: Some(connection),
            status: Status::Open,
            unprepared: 1,
        }));
        registry
            .open
            .insert(identity.clone(), Arc::downgrade(&shared));
        Ok((identity, shared))
    }

    /// Refuses a table that another of the job's transactions writes: each would wait for the
    /// other.
    pub(crate) async fn claim(&self, identity: Identity, table: &TableName) -> Result<(), Error> {
        let mut registry = self.0.lock().await;
        let writer = registry
            .writers
            .entry((identity.database, table.clone()))
            .or_insert_with(|| identity.session.clone());
        if *writer != identity.session {
            return Err(Error::mismatch(
                "another sink of this job writes the table with another user, schema path or \
                 sslmode; give both the same connection settings",
            ));
        }
        Ok(())
    }
}

impl fmt::Debug for Transactions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transactions").finish_non_exhaustive()
    }
}

pub(crate) struct SharedTransaction {
    connection: Option<Box<dyn Connection>>,
    status: Status,
    /// How many loads still have rows to write.
    unprepared: usize,
}

enum Status {
    Open,
    /// A step failed or was dropped midway, so only a rollback is safe.
    Broken(Error),
    Committed,
}

impl SharedTransaction {
    /// Starts a step, which counts as failed until [`Self::end_step`] says otherwise.
    pub(crate) fn start_step(&mut self) -> Result<&mut (dyn Connection + 'static), Error> {
        if let Status::Broken(cause) = &self.status {
            return Err(cause.clone());
        }
        let connection = self.connection.as_deref_mut().ok_or_else(Error::ended)?;
        self.status = Status::Broken(Error::ended());
        Ok(connection)
    }

    pub(crate) fn end_step<T>(&mut self, result: Result<T, Error>) -> Result<T, Error> {
        self.status = match &result {
            Ok(_) => Status::Open,
            Err(error) => Status::Broken(error.clone().during("another sink failed")),
        };
        result
    }

    /// Notes that one load is complete. Deferred constraints can hold only once all are.
    pub(crate) async fn prepare(&mut self) -> Result<(), Error> {
        self.unprepared = self.unprepared.saturating_sub(1);
        if self.unprepared > 0 {
            return Ok(());
        }
        let result = self.start_step()?.prepare().await;
        self.end_step(result)
    }

    /// The first load to commit does so for all.
    pub(crate) async fn commit(&mut self) -> Result<(), Error> {
        if matches!(self.status, Status::Committed) {
            return Ok(());
        }
        if self.unprepared > 0 {
            return Err(Error::failed(
                "every load of a transaction must be prepared before one commits",
            ));
        }
        self.start_step()?;
        let connection = self.connection.take().ok_or_else(Error::ended)?;
        connection.commit().await?;
        self.status = Status::Committed;
        Ok(())
    }

    pub(crate) async fn roll_back(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.roll_back().await;
        }
    }
}
