use std::{fmt, mem, sync::Arc};

use paysluice_schema::{Batch, Schema, Value};
use tokio::{sync::Mutex, task::JoinSet};

use crate::{
    ConfigError, Database, Error, Target, Transactions, connection::LossyValues, plan::Plan,
    transactions::SharedTransaction,
};

/// Rows go to the database in chunks of about this size, so that round trips hardly count.
const CHUNK_BYTES: usize = 2 << 20;

/// Rows on their way into a database, which shows all of them or none.
///
/// Call [`open`](Self::open), [`write`](Self::write) any number of times,
/// [`prepare`](Self::prepare) and [`commit`](Self::commit). After an error, or after dropping a
/// call midway, call [`abort`](Self::abort). It displays as its table and database.
pub struct Load {
    database: Database,
    destination: String,
    schema: Schema,
    plan: Arc<Plan>,
    transactions: Transactions,
    transaction: Option<Arc<Mutex<SharedTransaction>>>,
    chunk: Vec<Batch>,
    chunk_bytes: usize,
    /// The chunk, at most one, that the database takes while the next one fills.
    sending: JoinSet<Result<LossyValues, Error>>,
    lossy: LossyValues,
    prepared: bool,
}

impl Load {
    /// Plans a load of rows with this schema. Nothing is opened.
    ///
    /// # Errors
    /// If the target cannot work: a name is too long, a key would lose rows, a query's marks do not
    /// match the columns, or the user's SQL would end the transaction.
    pub fn new(
        database: Database,
        target: Target,
        schema: &Schema,
        transactions: &Transactions,
    ) -> Result<Self, ConfigError> {
        let mut plan = Plan::new(target, schema, &*database.driver)?;
        Ok(Self {
            destination: match plan.table_name() {
                Some(table) => format!("{table} in {database}"),
                None => database.to_string(),
            },
            database,
            schema: schema.clone(),
            plan: Arc::new(plan),
            transactions: transactions.clone(),
            transaction: None,
            chunk: Vec::new(),
            chunk_bytes: 0,
            sending: JoinSet::new(),
            lossy: LossyValues::new(),
            prepared: false,
        })
    }

    /// Connects, waits for other loads of the table, applies the save modes and checks the table.
    ///
    /// # Errors
    /// If the database is out of reach or locked for too long, or the table does not fit.
    pub async fn open(&mut self) -> Result<(), Error> {
        let (identity, shared) = self.transactions.join(&self.database).await?;
        let shared = self.transaction.insert(shared);
        let plan = Arc::make_mut(&mut self.plan);
        if let Some(table) = plan.table_name() {
            let mut transaction = shared.lock().await;
            let resolved = transaction.start_step()?.resolve(table).await;
            *table = transaction.end_step(resolved)?;
            drop(transaction);
            self.transactions.claim(identity, table).await?;
        }
        let mut transaction = shared.lock().await;
        let connection = transaction.start_step()?;
        if let Some(table) = plan.table_name() {
            connection.lock(table).await?;
        }
        let result = plan.open(connection).await;
        transaction.end_step(result)
    }

    /// Adds rows, which no reader sees yet.
    ///
    /// # Errors
    /// If the batch has another schema, or the database refused these or earlier rows.
    pub async fn write(&mut self, batch: Batch) -> Result<(), Error> {
        if self.prepared || self.transaction.is_none() {
            return Err(Error::ended());
        }
        if batch.schema().fields() != self.schema.fields() {
            return Err(Error::failed("the rows' columns are not those of the load"));
        }
        self.chunk_bytes += estimated_bytes(&batch);
        self.chunk.push(batch);
        if self.chunk_bytes >= CHUNK_BYTES {
            self.send_chunk().await?;
        }
        Ok(())
    }

    /// Writes the last rows, checks deferred constraints and warns of values that had to change.
    ///
    /// # Errors
    /// If the database refuses a row.
    pub async fn prepare(&mut self) -> Result<(), Error> {
        if mem::replace(&mut self.prepared, true) {
            return Err(Error::ended());
        }
        self.send_chunk().await?;
        self.finish_sending().await?;
        self.shared()?.lock().await.prepare().await?;
        for (&(position, change), count) in &self.lossy {
            let column = &self.schema.fields()[position].name;
            tracing::warn!("{self}: {count} value(s) of column `{column}` {change}");
        }
        Ok(())
    }

    /// Publishes the rows, with those of all loads that share the transaction.
    ///
    /// # Errors
    /// If one of those loads failed or is not prepared, or the database fails.
    pub async fn commit(&mut self) -> Result<(), Error> {
        self.shared()?.lock().await.commit().await?;
        self.transaction = None;
        Ok(())
    }

    /// Rolls back, with all loads that share the transaction. After a commit it does nothing.
    pub async fn abort(&mut self) {
        self.sending.shutdown().await;
        if let Some(shared) = self.transaction.take() {
            shared.lock().await.roll_back().await;
        }
    }

    fn shared(&self) -> Result<Arc<Mutex<SharedTransaction>>, Error> {
        self.transaction.clone().ok_or_else(Error::ended)
    }

    async fn send_chunk(&mut self) -> Result<(), Error> {
        self.finish_sending().await?;
        let (shared, plan) = (self.shared()?, Arc::clone(&self.plan));
        let chunk = mem::take(&mut self.chunk);
        self.chunk_bytes = 0;
        self.sending.spawn(async move {
            let mut transaction = shared.lock().await;
            let result = plan.write(transaction.start_step()?, chunk).await;
            transaction.end_step(result)
        });
        Ok(())
    }

    async fn finish_sending(&mut self) -> Result<(), Error> {
        if let Some(sent) = self.sending.join_next().await {
            for (change, count) in sent?? {
                *self.lossy.entry(change).or_default() += count;
            }
        }
        Ok(())
    }
}

/// Roughly the memory that a batch takes.
fn estimated_bytes(batch: &Batch) -> usize {
    const CELL_BYTES: usize = 32;
    let cells = (0..batch.len()).flat_map(|row| batch.row(row));
    let sizes = cells.map(|value| match value {
        Value::Text(text) | Value::Json(text) => CELL_BYTES + text.len(),
        _ => CELL_BYTES,
    });
    CELL_BYTES * batch.columns().len() + sizes.sum::<usize>()
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.destination)
    }
}

impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Load({self})")
    }
}
