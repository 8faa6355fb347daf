//! An archive's transaction on a server.

use std::{collections::HashMap, pin::pin, sync::Arc};

use futures_util::TryStreamExt;
use paysluice_schema::{Batch, Column, Schema};
use tokio_postgres::{RowStream, error::SqlState, types::Type};

use super::{
    Postgres, catalog,
    encode::{self, Encoder, wire_type},
    error::redacted,
    text::without_nul,
    write::{self, Copying, HAS_ROW_ID},
};
use crate::{
    Error,
    archive::{
        reading::BatchBuilder,
        session::{Parameter, Statement, Transaction},
    },
    connection::{Connection, Written},
    existing::ExistingTable,
    sql::{Dialect, TableName, quote},
    table::Table,
};

/// Gives the name and the columns of a table's primary key. The name is null if a foreign key, a
/// view or replication relies on the key.
const UNUSED_PRIMARY_KEY: &str = "
    SELECT CASE WHEN NOT i.indisreplident AND NOT EXISTS (
            SELECT FROM pg_depend d WHERE d.deptype = 'n' AND (d.refclassid, d.refobjid)
                IN (('pg_constraint'::regclass, c.oid), ('pg_class'::regclass, c.conindid))
        ) AND NOT EXISTS (
            -- A publication's list of columns must have all of the key.
            SELECT FROM pg_depend d WHERE d.classid = 'pg_publication_rel'::regclass
                AND (d.refclassid, d.refobjid) = ('pg_class'::regclass, t.oid) AND d.refobjsubid > 0
        ) THEN c.conname::text END,
        ARRAY(SELECT a.attname::text FROM unnest(c.conkey) WITH ORDINALITY AS k (attnum, position)
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.conrelid, k.attnum) ORDER BY position)
    FROM to_regclass($1) AS t (oid)
        LEFT JOIN pg_constraint c ON c.conrelid = t.oid AND c.contype = 'p'
        LEFT JOIN pg_index i ON i.indexrelid = c.conindid";

const HAS_COMMENT: &str = "SELECT obj_description(to_regclass($1), 'pg_class') IS NOT NULL";

/// The plain tables that have been described, each with its version at that time.
pub(super) type CatalogCache = HashMap<TableName, (String, Arc<ExistingTable>)>;

pub(super) struct PostgresTransaction<'a> {
    server: &'a mut Postgres,
    catalog: &'a mut CatalogCache,
    /// The tables that nobody else can alter until the transaction ends.
    held: HashMap<TableName, Arc<ExistingTable>>,
}

impl<'a> PostgresTransaction<'a> {
    pub(super) fn new(server: &'a mut Postgres, catalog: &'a mut CatalogCache) -> Self {
        Self {
            server,
            catalog,
            held: HashMap::new(),
        }
    }

    /// Keeps others from altering the table, and gives its version if it exists.
    async fn lock(&self, table: &TableName) -> Result<Option<String>, Error> {
        let wire = &self.server.wire;
        let call = async {
            match catalog::lock_and_version(&wire.client, table).await {
                Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
                outcome => outcome.map(Some),
            }
        };
        wire.watch(call).await
    }
}

impl Transaction for PostgresTransaction<'_> {
    async fn lock_for_ddl(&mut self, table: &TableName) -> Result<(), Error> {
        self.server.lock(table).await?;
        self.server.create_schema(table).await
    }

    async fn undo_hosting_defaults(&mut self, tables: &[TableName]) -> Result<Vec<String>, Error> {
        self.server.undo_hosting_defaults(tables).await
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        self.server.describe(table).await
    }

    async fn lock_for_writing(
        &mut self,
        table: &TableName,
    ) -> Result<Option<Arc<ExistingTable>>, Error> {
        if let Some(existing) = self.held.get(table) {
            return Ok(Some(Arc::clone(existing)));
        }
        let Some(version) = self.lock(table).await? else {
            return Ok(None);
        };
        let existing = match self.catalog.remove(table) {
            Some((known, existing)) if known == version => existing,
            _ => match self.describe(table).await? {
                Some(existing) => Arc::new(existing),
                None => return Ok(None),
            },
        };
        if existing.is_plain {
            let known = (version, Arc::clone(&existing));
            self.catalog.insert(table.clone(), known);
        }
        self.held.insert(table.clone(), Arc::clone(&existing));
        Ok(Some(existing))
    }

    async fn alter(&mut self, table: &TableName, statement: Statement) -> Result<(), Error> {
        self.held.remove(table);
        self.execute(statement).await
    }

    async fn comment(&mut self, table: &TableName, text: &str) -> Result<(), Error> {
        let name = table.quoted();
        if self.server.ask(HAS_COMMENT, &name).await?.try_get(0)? {
            return Ok(());
        }
        let text = Dialect::Postgres.literal(&without_nul(text));
        let sql = format!("COMMENT ON TABLE {name} IS {text}");
        self.server.run(&sql).await
    }

    async fn replace_key(&mut self, table: &Table, old: &[String]) -> Result<bool, Error> {
        let name = table.name.quoted();
        let row = self.server.ask(UNUSED_PRIMARY_KEY, &name).await?;
        let (constraint, columns): (Option<&str>, Vec<String>) = (row.try_get(0)?, row.try_get(1)?);
        let Some(constraint) = constraint.filter(|_| columns == old).map(quote) else {
            return Ok(false);
        };
        let sql = format!(
            "ALTER TABLE {name} DROP CONSTRAINT {constraint}, ADD CONSTRAINT {constraint} PRIMARY KEY ({})",
            table.key_list()
        );
        self.server.run(&sql).await.map(|()| true)
    }

    async fn run_deferred_triggers(&mut self) -> Result<(), Error> {
        self.server.run("SET CONSTRAINTS ALL IMMEDIATE").await
    }

    async fn execute(&mut self, statement: Statement) -> Result<(), Error> {
        let mut no_rows = BatchBuilder::new(Schema::new([]));
        self.read(statement, &mut no_rows).await
    }

    async fn read(&mut self, statement: Statement, rows: &mut BatchBuilder) -> Result<(), Error> {
        let mut found = pin!(start(self.server, &statement).await?);
        let to_the_end = async {
            while let Some(row) = found.try_next().await.map_err(redacted)? {
                rows.push(&row)?;
            }
            Ok::<_, Error>(())
        };
        self.server.wire.watch(to_the_end).await
    }

    async fn insert(
        &mut self,
        table: &Table,
        existing: &ExistingTable,
        batches: &[Batch],
    ) -> Result<(), Error> {
        let wire = &self.server.wire;
        let copying = if self.server.is_pooled {
            Copying::Avoided
        } else {
            Copying::Allowed
        };
        let calls = write::insert(&wire.client, table, existing, batches, copying);
        warn_of_lossy_values(table, wire.watch(calls).await?);
        Ok(())
    }

    async fn update(
        &mut self,
        table: &Table,
        existing: &ExistingTable,
        row_ids: Column,
        batches: &[Batch],
    ) -> Result<(), Error> {
        let wire = &self.server.wire;
        let calls = write::update(&wire.client, table, existing, &row_ids, batches);
        warn_of_lossy_values(table, wire.watch(calls).await?);
        Ok(())
    }

    async fn delete(&mut self, table: &TableName, row_ids: Column) -> Result<(), Error> {
        let name = table.quoted();
        self.execute(Statement {
            sql: format!(
                "DELETE FROM {name} AS t USING unnest($1) AS incoming (row_id) WHERE {HAS_ROW_ID}"
            ),
            parameters: vec![Parameter::List(row_ids)],
        })
        .await
    }
}

fn warn_of_lossy_values(table: &Table, written: Written) {
    let name = &table.name.name;
    for ((at, change), count) in written.lossy {
        let column = &table.fields[at].name;
        tracing::warn!("in `{name}`, {count} of the values of `{column}` {change}");
    }
}

/// Sends the statement in one round trip, and leaves nothing prepared.
pub(super) async fn start(server: &Postgres, statement: &Statement) -> Result<RowStream, Error> {
    let mut encoder = Encoder::default();
    let encode = |parameter: &Parameter| -> (encode::Parameter, Type) {
        match parameter {
            Parameter::One(column) => {
                let ty = wire_type(column.ty());
                (encoder.parameter(0, column.get(0), &ty), ty)
            }
            Parameter::List(column) => encoder.array(0, &[column], &wire_type(column.ty())),
        }
    };
    let parameters: Vec<_> = statement.parameters.iter().map(encode).collect();
    let wire = &server.wire;
    let call = wire.client.query_typed_raw(&statement.sql, parameters);
    wire.watch(async { call.await.map_err(redacted) }).await
}
