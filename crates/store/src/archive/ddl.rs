//! The SQL that makes and alters tables.

use paysluice_schema::Field;

use super::{
    TableDef,
    definition::Index,
    session::Statement,
    statements::{Names, field},
};
use crate::{
    Error,
    sql::{Dialect, TableName, list, quote},
    table::{Table, check_name},
};

impl Names {
    pub(super) fn create(&self, table: &TableDef) -> Result<Statement, Error> {
        Ok(self.table(table)?.create_statement().into())
    }

    /// Creates those of the table's indexes that are wanted and missing. A column that the table
    /// lacks is left out of them.
    pub(super) fn create_indexes(
        &self,
        table: &TableDef,
        is_wanted: impl Fn(&Index) -> bool,
    ) -> Result<Vec<Statement>, Error> {
        let (name, mut statements) = (self.of(&table.name), Vec::new());
        for (number, index) in (1..).zip(&table.indexes).filter(|(_, it)| is_wanted(it)) {
            let mut columns = index.columns.clone();
            columns.retain(|column| !self.layout.lacks(table, column));
            let Some(first) = columns.first() else {
                continue;
            };
            let rows = match &index.only_without {
                Some(column) => format!("WHERE {} IS NULL", quote(column)),
                None if field(table, first).is_ok_and(|it| it.nullable) => {
                    format!("WHERE {} IS NOT NULL", quote(first))
                }
                None => String::new(),
            };
            let sql = format!(
                "CREATE INDEX IF NOT EXISTS {} ON {} ({}) {rows}",
                quote(&self.index_name(&name, number)?),
                name.quoted(),
                list(columns.iter().map(|column| quote(column)))
            );
            statements.push(sql.into());
        }
        Ok(statements)
    }

    /// Gives an upgraded table its indexes. One with a new column replaces that of its number.
    pub(super) fn renew_indexes(&self, table: &TableDef) -> Result<Vec<Statement>, Error> {
        let (name, mut statements) = (self.of(&table.name), Vec::new());
        for (number, index) in (1..).zip(&table.indexes) {
            if index.columns.iter().any(|column| table.is_added(column)) {
                let old = TableName {
                    schema: name.schema.clone(),
                    name: self.index_name(&name, number)?,
                };
                statements.push(format!("DROP INDEX IF EXISTS {}", old.quoted()).into());
            }
        }
        statements.extend(self.create_indexes(table, |_| true)?);
        Ok(statements)
    }

    /// An index that serves as the table's key.
    pub(super) fn create_unique_index(&self, table: &Table) -> Result<Statement, Error> {
        let (index, name) = (
            quote(&self.index_name(&table.name, 0)?),
            table.name.quoted(),
        );
        Ok(format!(
            "CREATE UNIQUE INDEX {index} ON {name} ({})",
            table.key_list()
        )
        .into())
    }

    fn index_name(&self, table: &TableName, number: usize) -> Result<String, Error> {
        let index = format!("_{}_{number}", table.name);
        let checked = check_name("--prefix", "index", &index, self.dialect);
        checked.map_err(|error| Error::mismatch(error.to_string()))?;
        Ok(index)
    }

    /// Adds a column, which has `value` in every row. Neither database rewrites a row for that.
    pub(super) fn add_column(
        &self,
        table: &TableDef,
        field: &Field,
        value: Option<String>,
    ) -> Vec<Statement> {
        let alter = format!("ALTER TABLE {}", self.of(&table.name).quoted());
        let (column, ty) = (quote(&field.name), self.dialect.column_type(field.ty));
        let add = format!("{alter} ADD COLUMN {column} {ty}");
        let Some(value) = value.map(|text| text.replace('\'', "''")) else {
            return vec![add.into()];
        };
        match self.dialect {
            Dialect::Sqlite => vec![format!("{add} NOT NULL DEFAULT '{value}'").into()],
            Dialect::Postgres => vec![
                format!("{add} NOT NULL DEFAULT E'{}'", value.replace('\\', r"\\")).into(),
                format!("{alter} ALTER COLUMN {column} DROP DEFAULT").into(),
            ],
        }
    }
}
