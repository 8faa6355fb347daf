//! An archive's transaction in a file. Every call blocks.

use std::{collections::HashMap, sync::Arc};

use paysluice_schema::{Batch, Column};
use rusqlite::Connection;

use super::{catalog, error::invalid_statement, insert_rows, rekey, session::bound, values::bind};
use crate::{
    Error,
    archive::{
        reading::BatchBuilder,
        session::{Statement, Transaction},
    },
    existing::ExistingTable,
    sql::{TableName, list, quote},
    table::Table,
};

/// The tables that have been described since the file's schema last changed.
#[derive(Default)]
pub(super) struct CatalogCache {
    schema_version: i64,
    tables: HashMap<String, Arc<ExistingTable>>,
}

pub(super) struct SqliteTransaction<'a> {
    pub(super) connection: &'a Connection,
    pub(super) catalog: &'a mut CatalogCache,
}

impl Transaction for SqliteTransaction<'_> {
    /// The transaction has the whole file to itself.
    async fn lock_for_ddl(&mut self, _: &TableName) -> Result<(), Error> {
        Ok(())
    }

    async fn describe(&mut self, table: &TableName) -> Result<Option<ExistingTable>, Error> {
        Ok(catalog::describe(self.connection, &table.name)?)
    }

    async fn lock_for_writing(
        &mut self,
        table: &TableName,
    ) -> Result<Option<Arc<ExistingTable>>, Error> {
        let sql = "PRAGMA schema_version";
        let schema_version = self.connection.query_one(sql, [], |row| row.get(0))?;
        if self.catalog.schema_version != schema_version {
            self.catalog.schema_version = schema_version;
            self.catalog.tables.clear();
        }
        if !self.catalog.tables.contains_key(&table.name)
            && let Some(existing) = self.describe(table).await?
        {
            let name = table.name.clone();
            self.catalog.tables.insert(name, Arc::new(existing));
        }
        Ok(self.catalog.tables.get(&table.name).cloned())
    }

    async fn replace_key(&mut self, table: &Table, old: &[String]) -> Result<bool, Error> {
        Ok(rekey::replace_key(self.connection, table, old)?)
    }

    async fn execute(&mut self, statement: Statement) -> Result<(), Error> {
        bound(self.connection, &statement)?.raw_execute()?;
        Ok(())
    }

    async fn read(&mut self, statement: Statement, rows: &mut BatchBuilder) -> Result<(), Error> {
        let mut statement = bound(self.connection, &statement)?;
        let mut found = statement.raw_query();
        while let Some(row) = found.next()? {
            rows.push(row)?;
        }
        Ok(())
    }

    async fn insert(
        &mut self,
        table: &Table,
        _: &ExistingTable,
        batches: &[Batch],
    ) -> Result<(), Error> {
        insert_rows(self.connection, table, batches).map(drop)
    }

    async fn update(
        &mut self,
        table: &Table,
        _: &ExistingTable,
        row_ids: Column,
        batches: &[Batch],
    ) -> Result<(), Error> {
        let assignments = table
            .fields
            .iter()
            .map(|it| format!("{} = ?", quote(&it.name)));
        let (name, assignments) = (table.name.quoted(), list(assignments));
        let sql = format!("UPDATE {name} SET {assignments} WHERE _rowid_ = ?");
        let mut statement = self
            .connection
            .prepare_cached(&sql)
            .map_err(invalid_statement)?;
        let rows = batches
            .iter()
            .flat_map(|it| (0..it.len()).map(|row| it.row(row)));
        for (at, row) in rows.enumerate() {
            for (number, value) in (1..).zip(row.chain([row_ids.get(at)])) {
                bind(&mut statement, number, value)?;
            }
            statement.raw_execute()?;
        }
        Ok(())
    }

    async fn delete(&mut self, table: &TableName, row_ids: Column) -> Result<(), Error> {
        let sql = format!("DELETE FROM {} WHERE _rowid_ = ?", table.quoted());
        let mut statement = self.connection.prepare(&sql).map_err(invalid_statement)?;
        for at in 0..row_ids.len() {
            bind(&mut statement, 1, row_ids.get(at))?;
            statement.raw_execute()?;
        }
        Ok(())
    }
}
