//! The PostgreSQL driver.

mod catalog;
mod connect;
mod encode;
mod error;
mod password_file;
mod session;
mod settings;
mod text;
mod tls;
mod write;

use std::time::Duration;

use async_trait::async_trait;
use paysluice_schema::Batch;
use tokio::{task::JoinSet, time::timeout};
use tokio_postgres::Client;
use tokio_postgres_rustls::MakeRustlsConnect;

use self::error::withheld;
use crate::{
    Error, ErrorKind,
    connection::{Connection, LOCK_TIMEOUT, Written},
    fit::Existing,
    sql::{Query, TableName, quote},
    table::Table,
};
pub(crate) use settings::Settings;

/// How long a polite goodbye may take before the socket is simply closed.
const GOODBYE: Duration = Duration::from_secs(2);

/// READ COMMITTED lets a load that waited for a lock see, and delete, what its holder wrote.
/// The transaction is idle whenever the source is slow, which is no reason to end it.
/// The server's default compression would take most of the time of loading `content`.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = 0;
    SET LOCAL TIME ZONE 0;
    SELECT set_config(name, 'lz4', true) FROM pg_settings
    WHERE name = 'default_toast_compression' AND source = 'default' AND 'lz4' = ANY (enumvals)";

const CONFIGURE: &str = "
    SELECT set_config('search_path', coalesce($1, current_setting('search_path')), true),
        set_config('lock_timeout', coalesce(nullif(current_setting('lock_timeout'), '0'), $2), true)";

const SCHEMA_OF: &str = "
    SELECT coalesce((SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = to_regclass($1)), current_schema())::text";

struct Postgres {
    client: Client,
    tls: MakeRustlsConnect,
    search_path: Option<String>,
    /// The task that drives the socket. Dropping it hangs up, and the server rolls back.
    socket: JoinSet<()>,
}

impl Postgres {
    /// An advisory lock needs no privilege, works before the object exists and stops no reader.
    async fn lock_name(&self, name: &str) -> Result<(), Error> {
        let sql = "SELECT pg_advisory_xact_lock(hashtextextended('paysluice ' || $1, 0))";
        self.client.execute(sql, &[&name]).await?;
        Ok(())
    }

    async fn has_schema(&self, name: &str) -> Result<bool, Error> {
        let sql = "SELECT FROM pg_namespace WHERE nspname = $1";
        Ok(self.client.execute(sql, &[&name]).await? > 0)
    }

    async fn hang_up(mut self) {
        drop(self.client);
        let _ = timeout(GOODBYE, self.socket.join_next()).await;
    }
}

#[async_trait]
impl Connection for Postgres {
    async fn begin(&mut self) -> Result<(), Error> {
        self.client.batch_execute(BEGIN).await?;
        let lock_timeout = LOCK_TIMEOUT.as_millis().to_string();
        (self
            .client
            .execute(CONFIGURE, &[&self.search_path, &lock_timeout]))
        .await?;
        Ok(())
    }

    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error> {
        if table.schema.is_some() {
            return Ok(table.clone());
        }
        let row = self.client.query_one(SCHEMA_OF, &[&table.quoted()]).await?;
        let schema = row.try_get::<_, Option<String>>(0)?.ok_or_else(|| {
            Error::mismatch("no schema on the search path exists; write the table as `schema.name`")
        })?;
        Ok(TableName {
            schema: Some(schema),
            name: table.name.clone(),
        })
    }

    async fn lock(&mut self, table: &TableName) -> Result<(), Error> {
        self.lock_name(&table.quoted()).await
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<Existing>, Error> {
        Ok(catalog::describe(&self.client, table).await?)
    }

    /// `IF NOT EXISTS` would need the right to create schemas even when there is nothing to do.
    async fn create_schema(&mut self, table: &TableName) -> Result<(), Error> {
        if let Some(schema) = &table.schema
            && !self.has_schema(schema).await?
        {
            self.lock_name(&quote(schema)).await?;
            if !self.has_schema(schema).await? {
                let sql = format!("CREATE SCHEMA {}", quote(schema));
                self.client.execute(&sql, &[]).await?;
            }
        }
        Ok(())
    }

    async fn execute(&mut self, statement: &str) -> Result<bool, Error> {
        let compiled = self.client.prepare(statement).await?;
        let rows = (self.client.execute(&compiled, &[]).await).map_err(withheld)?;
        Ok(rows > 0 && !compiled.columns().is_empty())
    }

    async fn insert(
        &mut self,
        table: &Table,
        existing: &Existing,
        batches: Vec<Batch>,
    ) -> Result<Written, Error> {
        write::insert(&self.client, table, existing, &batches).await
    }

    async fn run_query(&mut self, query: &Query, batches: Vec<Batch>) -> Result<Written, Error> {
        write::run_query(&self.client, query, &batches).await
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        (self
            .client
            .batch_execute("SET CONSTRAINTS ALL IMMEDIATE")
            .await)
            .map_err(withheld)
    }

    async fn commit(self: Box<Self>) -> Result<(), Error> {
        match self.client.batch_execute("COMMIT").await.map_err(withheld) {
            // Running again blindly could load the rows twice.
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(Error::failed(format!(
                "the commit was not confirmed, so look whether the rows arrived: {error}"
            ))),
            outcome => {
                self.hang_up().await;
                outcome
            }
        }
    }

    async fn roll_back(self: Box<Self>) {
        // A server that is busy or waits for a lock would not notice that we have gone.
        let token = self.client.cancel_token();
        let _ = timeout(GOODBYE, token.cancel_query(self.tls.clone())).await;
        self.hang_up().await;
    }
}
