//! The driver for MySQL and MariaDB. It takes loads, and keeps no archive.

mod catalog;
mod drafts;
mod error;
mod settings;
mod wire;
mod write;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use async_trait::async_trait;
use paysluice_schema::Batch;

use self::{catalog::Description, drafts::Drafts, wire::Wire, write::Writer};
use crate::{
    Error, ErrorKind,
    archive::session::{Access, Session},
    connection::{Connection, Driver, Identity, NO_ARCHIVE, Written},
    existing::ExistingTable,
    sql::{Dialect, Query, TableName},
    table::Table,
};
pub(crate) use settings::Settings;

/// The first column tells a server from others, under any host name. The last is the collation
/// that compares bytes and pads nothing, which MySQL 5.7 lacks.
const SERVER: &str = "
    SELECT concat_ws(' ', @@hostname, @@port, @@server_id, @@datadir), current_user(),
        @@max_allowed_packet, @@lower_case_table_names, @@max_error_count >= 64,
        (SELECT coalesce(min(collation_name), 'utf8mb4_bin') FROM information_schema.collations
            WHERE collation_name = IF(version() LIKE '%MariaDB%', 'utf8mb4_nopad_bin', 'utf8mb4_0900_bin'))";

/// READ COMMITTED lets a load that waited for a lock see, and delete, what its holder wrote.
const BEGIN: &str = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; START TRANSACTION";

#[async_trait]
impl Driver for Settings {
    fn dialect(&self) -> Dialect {
        Dialect::MySql
    }

    fn database_name(&self) -> &str {
        &self.table_database
    }

    async fn connect(&self) -> Result<(Identity, Box<dyn Connection>), Error> {
        let mut wire = Wire::dial(&Arc::new(self.clone())).await?;
        let [
            server,
            user,
            max_packet_bytes,
            name_folding,
            lists_warnings,
            collation,
        ] = wire.read(SERVER).await?.pop().ok_or_else(wire::no_row)?;
        if lists_warnings != "1" {
            return Err(Error::mismatch(
                "the server's max_error_count is below 64, so it could round a value and not tell; raise that",
            ));
        }
        let identity = Identity {
            database: server,
            session: format!("{:?}", (user, &self.default_database, self.tls.mode)),
        };
        let connection = MySql {
            wire,
            max_packet_bytes: max_packet_bytes.parse().unwrap_or(usize::MAX),
            folds_names: name_folding != "0",
            collation,
            drafts: Drafts::default(),
            locked: HashSet::new(),
            written: HashMap::new(),
        };
        Ok((identity, Box::new(connection)))
    }

    async fn open_session(&self, _: Access) -> Result<Box<dyn Session>, Error> {
        Err(Error::mismatch(format!("the URL {NO_ARCHIVE}")))
    }
}

struct MySql {
    wire: Wire,
    max_packet_bytes: usize,
    /// Whether the server ignores the case of tables' names.
    folds_names: bool,
    /// The collation of new tables.
    collation: String,
    drafts: Drafts,
    locked: HashSet<TableName>,
    /// The descriptions of the tables that have taken rows, and so cannot be altered until the
    /// transaction ends. They are kept because MariaDB may open all its tables to describe one.
    written: HashMap<TableName, Description>,
}

impl MySql {
    async fn description(&mut self, table: &TableName) -> Result<Option<Description>, Error> {
        match self.written.get(table) {
            Some(known) => Ok(Some(known.clone())),
            None => catalog::describe(&mut self.wire, self.drafts.catalog_name(table)).await,
        }
    }

    async fn note_written(&mut self, table: &TableName, written: &Written) -> Result<(), Error> {
        if written.rows > 0
            && let Some(description) = self.description(table).await?
        {
            self.written.insert(table.clone(), description);
        }
        Ok(())
    }

    fn writer(&mut self) -> Writer<'_> {
        Writer {
            wire: &mut self.wire,
            max_packet_bytes: self.max_packet_bytes,
        }
    }
}

#[async_trait]
impl Connection for MySql {
    async fn begin(&mut self) -> Result<(), Error> {
        self.wire.run(BEGIN).await
    }

    async fn resolve(&mut self, table: &TableName) -> Result<TableName, Error> {
        let settings = self.wire.settings();
        let database = table.schema.as_ref().unwrap_or(&settings.default_database);
        let fold = |name: &String| {
            if self.folds_names {
                name.to_lowercase()
            } else {
                name.clone()
            }
        };
        Ok(TableName {
            schema: Some(fold(database)),
            name: fold(&table.name),
        })
    }

    /// A named lock needs no privilege, works before the table exists and stops no reader.
    async fn lock(&mut self, table: &TableName) -> Result<(), Error> {
        if !self.locked.insert(table.clone()) {
            return Ok(());
        }
        let name = drafts::prefix(&mut self.wire, table).await?;
        let seconds = self.wire.settings().lock_timeout.as_secs();
        let sql = format!(
            "SELECT get_lock({}, {seconds})",
            Dialect::MySql.literal(&name)
        );
        if self.wire.read(&sql).await? != [["1"]] {
            return Err(Error::locked());
        }
        drafts::clear_leftovers(&mut self.wire, table).await
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        Ok(self.description(table).await?.map(|found| found.existing))
    }

    /// A schema is a database here, and no rollback would undo its creation.
    async fn create_schema(&mut self, table: &TableName) -> Result<(), Error> {
        let sql = "SELECT 1 FROM information_schema.schemata WHERE schema_name = ?";
        let database = table.schema.as_deref().unwrap_or_default();
        if self.wire.ask::<0>(sql, &[database]).await?.is_empty() {
            return Err(Error::mismatch(format!(
                "the database `{database}` does not exist, or the user may not see it; create it first"
            )));
        }
        Ok(())
    }

    async fn create_table(&mut self, table: &Table) -> Result<(), Error> {
        self.drafts
            .create(&mut self.wire, table, &self.collation, false)
            .await
    }

    async fn replace_table(&mut self, table: &Table) -> Result<(), Error> {
        if let Some(old) = self.description(&table.name).await? {
            old.existing.check_is_table()?;
            // The foreign key would follow the old table to its new name.
            if let Some(other) = old.referrer {
                return Err(Error::mismatch(format!(
                    "the table cannot be replaced, since `{other}` has a foreign key to it; \
                     drop that key, or choose another `schema_save_mode`"
                )));
            }
        }
        self.written.remove(&table.name);
        self.drafts
            .create(&mut self.wire, table, &self.collation, true)
            .await
    }

    async fn execute(&mut self, statement: &str) -> Result<bool, Error> {
        self.wire.compile(statement).await?;
        self.wire.gives_rows(statement).await
    }

    async fn insert(
        &mut self,
        table: &Table,
        _: &ExistingTable,
        batches: Vec<Batch>,
    ) -> Result<Written, Error> {
        let written = self.writer().insert(table, &batches).await?;
        self.note_written(&table.name, &written).await?;
        Ok(written)
    }

    async fn run_query(&mut self, query: &Query, batches: Vec<Batch>) -> Result<Written, Error> {
        let table = query.insert.as_ref().map(|insert| &insert.table);
        if let Some(table) = table
            && let Some(description) = self.description(table).await?
        {
            description.check_takes(query)?;
        }
        let written = self.writer().run_query(query, &batches).await?;
        if let Some(table) = table {
            self.note_written(table, &written).await?;
        }
        Ok(written)
    }

    async fn prepare(&mut self) -> Result<(), Error> {
        self.drafts.fill(&mut self.wire).await
    }

    async fn commit(mut self: Box<Self>) -> Result<(), Error> {
        let outcome = match self.drafts.publishing_statement() {
            // The server commits first, and may then fail to rename.
            Some(sql) => self.wire.run(&sql).await.map_err(Error::unconfirmed_commit),
            None => self
                .wire
                .run("COMMIT")
                .await
                .map_err(|error| match error.kind() {
                    ErrorKind::Unavailable => error.unconfirmed_commit(),
                    _ => error,
                }),
        };
        self.drafts.close_and_tidy(self.wire).await;
        outcome
    }

    async fn roll_back(self: Box<Self>) {
        self.drafts.close_and_tidy(self.wire).await;
    }
}
