//! The PostgreSQL driver.

mod catalog;
mod connect;
mod encode;
mod error;
mod hosting;
mod lease;
mod options;
mod password_file;
mod pooler;
mod session;
mod settings;
mod text;
mod tls;
mod transaction;
mod wire;
mod write;

use std::{slice, time::Duration};

use async_trait::async_trait;
use futures_util::{TryFutureExt, future::try_join};
use paysluice_schema::Batch;
use tokio_postgres::{
    Row,
    types::{ToSql, Type},
};

use self::{error::redacted, wire::Wire, write::Copying};
use crate::{
    Error, ErrorKind,
    connection::{Connection, LOCK_TIMEOUT, Written},
    existing::ExistingTable,
    sql::{Query, TableName, quote},
    table::Table,
};
pub(crate) use settings::Settings;

/// Both ends probe an idle connection this often, so that no firewall forgets it, and so that the
/// server frees the locks of a client that has vanished.
const KEEPALIVE: Duration = Duration::from_secs(15);

/// READ COMMITTED lets a load that waited for a lock see, and delete, what its holder wrote.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";

/// Makes our settings, and gives the id of the server's process.
///
/// - Idle timeouts are off, because the connection is idle whenever the source is slow.
/// - Compression is lz4, because the default would take most of the time of loading `content`.
/// - The server checks on its client, so that a statement ends and frees its locks once that has
///   gone. Not every system can tell, so this is asked only of Linux.
const CONFIGURE: &str = "
    SELECT pg_backend_pid(), count(set_config(name, wanted, $1))
    FROM pg_settings, LATERAL (SELECT CASE
        WHEN name = 'search_path' THEN $2
        WHEN name = 'DateStyle' THEN 'ISO'
        WHEN name = 'TimeZone' THEN 'UTC'
        WHEN name IN ('idle_session_timeout', 'idle_in_transaction_session_timeout') THEN '0'
        WHEN name = 'lock_timeout' AND setting = '0' THEN $3
        WHEN source <> 'default' THEN NULL
        WHEN name IN ('tcp_keepalives_idle', 'tcp_keepalives_interval') THEN $4
        WHEN name = 'client_connection_check_interval' AND version() LIKE '%linux%' THEN '1s'
        WHEN name = 'default_toast_compression' AND 'lz4' = ANY (enumvals) THEN 'lz4'
    END) AS choice (wanted) WHERE wanted IS NOT NULL";

const SCHEMA_OF: &str = "
    SELECT coalesce((SELECT n.nspname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
        WHERE c.oid = to_regclass($1)), current_schema())::text";

/// Gives the SQL that frees the statements with which the client library has looked up a user's
/// types. Behind a pooler they would stay on a session that others get.
const LEFT_PREPARED: &str = "
    SELECT coalesce(string_agg(format('DEALLOCATE %I', name), ';'), '') FROM pg_prepared_statements
    WHERE prepare_time >= now() AND name ~ $1";
/// Matches the names that the client library gives to its statements.
const OUR_STATEMENTS: &str = "^s[0-9]+$";

/// How long settings last.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lifetime {
    Transaction,
    /// This is never used behind a pooler, where other programs get the session.
    Session,
}

struct Postgres {
    wire: Wire,
    search_path: Option<String>,
    /// Whether each transaction may have another of the server's sessions.
    is_pooled: bool,
    /// Statements for each transaction, in place of the `options` that a pooler has refused.
    options: String,
}

impl Postgres {
    /// Runs statements of our own that give no rows.
    async fn run(&self, sql: &str) -> Result<(), Error> {
        let call = self.wire.client.batch_execute(sql);
        self.wire.watch(call.map_err(redacted)).await
    }

    /// Runs a query of our own that takes one name as `$1` and gives one row.
    async fn ask(&self, sql: &str, name: &str) -> Result<Row, Error> {
        let parameters = [(&name as _, Type::TEXT)];
        let call = self.wire.client.query_typed_one(sql, &parameters);
        self.wire.watch(call).await
    }

    /// Runs `opening` and makes our settings, in one round trip. If those are to last for a
    /// transaction, `opening` must begin it.
    async fn configure(&mut self, opening: &str, lifetime: Lifetime) -> Result<(), Error> {
        let is_local = lifetime == Lifetime::Transaction;
        let [lock_timeout, keepalive] =
            [LOCK_TIMEOUT, KEEPALIVE].map(|time| format!("{}s", time.as_secs()));
        let parameters: [(&(dyn ToSql + Sync), _); 4] = [
            (&is_local, Type::BOOL),
            (&self.search_path, Type::TEXT),
            (&lock_timeout, Type::TEXT),
            (&keepalive, Type::TEXT),
        ];
        let (client, opening) = (&self.wire.client, format!("{opening}; {}", self.options));
        let calls = try_join(
            client.batch_execute(&opening).map_err(redacted),
            client.query_typed_one(CONFIGURE, &parameters).err_into(),
        );
        let ((), row) = self.wire.watch(calls).await?;
        // Behind a pooler, each transaction may have another process.
        self.wire.server_process = row.try_get(0)?;
        Ok(())
    }

    /// An advisory lock needs no privilege, works before the object exists and stops no reader.
    async fn lock_name(&self, name: &str) -> Result<(), Error> {
        self.advisory("pg_advisory_xact_lock", name).await.map(drop)
    }

    /// Calls one of the server's functions for advisory locks, on the lock with this name.
    async fn advisory(&self, function: &str, name: &str) -> Result<Row, Error> {
        let sql = format!("SELECT {function}(hashtextextended('paysluice ' || $1, 0))");
        self.ask(&sql, name).await
    }

    async fn has_table(&mut self, table: &TableName) -> Result<bool, Error> {
        Ok(self.describe(table).await?.is_some())
    }

    async fn has_schema(&self, name: &str) -> Result<bool, Error> {
        let sql = "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)";
        Ok(self.ask(sql, name).await?.try_get(0)?)
    }
}

#[async_trait]
impl Connection for Postgres {
    async fn begin(&mut self) -> Result<(), Error> {
        self.configure(BEGIN, Lifetime::Transaction).await
    }

    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error> {
        if table.schema.is_some() {
            return Ok(table.clone());
        }
        let row = self.ask(SCHEMA_OF, &table.quoted()).await?;
        let schema = row.try_get::<_, Option<String>>(0)?.ok_or_else(|| {
            Error::mismatch(
                "no schema on the search path exists, or the role may use none; name one with \
                 --schema, or in a job write the table as `schema.name`",
            )
        })?;
        Ok(TableName {
            schema: Some(schema),
            name: table.name.clone(),
        })
    }

    async fn lock(&mut self, table: &TableName) -> Result<(), Error> {
        self.lock_name(&table.quoted()).await
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        let calls = catalog::describe(&self.wire.client, table);
        self.wire.watch(calls).await
    }

    /// `IF NOT EXISTS` would need the right to create schemas even when there is nothing to do.
    async fn create_schema(&mut self, table: &TableName) -> Result<(), Error> {
        if let Some(schema) = &table.schema
            && !self.has_schema(schema).await?
        {
            self.lock_name(&quote(schema)).await?;
            if !self.has_schema(schema).await? {
                let sql = format!("CREATE SCHEMA {}", quote(schema));
                self.wire
                    .watch(self.wire.client.batch_execute(&sql))
                    .await?;
            }
        }
        Ok(())
    }

    async fn undo_defaults_of_new_table(&mut self, table: &TableName) -> Result<(), Error> {
        self.undo_hosting_defaults(slice::from_ref(table))
            .await
            .map(drop)
    }

    async fn execute(&mut self, statement: &str) -> Result<bool, Error> {
        let compiled = self.wire.watch(self.wire.client.prepare(statement)).await?;
        let call = self.wire.client.execute(&compiled, &[]);
        let rows = self.wire.watch(call.map_err(redacted)).await?;
        Ok(rows > 0 && !compiled.columns().is_empty())
    }

    async fn insert(
        &mut self,
        table: &Table,
        existing: &ExistingTable,
        batches: Vec<Batch>,
    ) -> Result<Written, Error> {
        let calls = write::insert(
            &self.wire.client,
            table,
            existing,
            &batches,
            Copying::Allowed,
        );
        self.wire.watch(calls).await
    }

    async fn run_query(&mut self, query: &Query, batches: Vec<Batch>) -> Result<Written, Error> {
        let calls = write::run_query(&self.wire.client, query, &batches);
        self.wire.watch(calls).await
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        if self.is_pooled {
            let row = self.ask(LEFT_PREPARED, OUR_STATEMENTS).await?;
            self.run(row.try_get(0)?).await?;
        }
        self.run("SET CONSTRAINTS ALL IMMEDIATE").await
    }

    async fn commit(self: Box<Self>) -> Result<(), Error> {
        match self.run("COMMIT").await {
            Err(error) if error.kind() == ErrorKind::Unavailable => Err(error.unconfirmed_commit()),
            outcome => {
                self.wire.close().await;
                outcome
            }
        }
    }

    async fn roll_back(self: Box<Self>) {
        // The client library does not wait for a request to cancel to be passed on, and that
        // crashes PgBouncer 1.18.
        if !self.is_pooled {
            self.wire.cancel().await;
        }
        self.wire.close().await;
    }
}
