//! The SQL that makes and alters tables.

use paysluice_schema::Field;

use super::{
    TableDef,
    definition::Index,
    session::Statement,
    statements::{SqlBuilder, field},
};
use crate::{
    Error,
    sql::{Dialect, TableName, list, quote},
    table::{Table, check_name},
};

impl SqlBuilder {
    pub(super) fn create(&self, table: &TableDef) -> Result<Statement, Error> {
        let table = self.table_with(table, self.fields_in_order(table).into())?;
        Ok(table.create_statement().into())
    }

    /// Derived columns go last, where a table that is older than they are has them too.
    pub(super) fn fields_in_order(&self, table: &TableDef) -> Vec<Field> {
        let mut fields = self.stored_fields(table).to_vec();
        fields.sort_by_key(|field| table.is_derived(&field.name));
        fields
    }

    /// Creates those of the table's indexes that are wanted and missing. A column that the table
    /// lacks is left out of them.
    pub(super) fn create_indexes(
        &self,
        table: &TableDef,
        is_wanted: impl Fn(&Index) -> bool,
    ) -> Result<Vec<Statement>, Error> {
        let (name, mut statements) = (self.full_name(table.name()), Vec::new());
        for (number, index) in (1..).zip(table.indexes()).filter(|(_, it)| is_wanted(it)) {
            let mut columns = index.columns.clone();
            columns.retain(|column| !self.layout.lacks(table, column));
            let Some(first) = columns.first() else {
                continue;
            };
            let rows = match &index.where_null {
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

    /// Drops the indexes whose definitions have a new column, and creates them anew.
    pub(super) fn renew_indexes(
        &self,
        table: &TableDef,
        is_new: impl Fn(&str) -> bool,
    ) -> Result<Vec<Statement>, Error> {
        let has_new_column = |index: &Index| index.columns.iter().any(|column| is_new(column));
        let (name, mut statements) = (self.full_name(table.name()), Vec::new());
        for (number, index) in (1..).zip(table.indexes()) {
            if has_new_column(index) {
                let old = TableName {
                    schema: name.schema.clone(),
                    name: self.index_name(&name, number)?,
                };
                statements.push(format!("DROP INDEX IF EXISTS {}", old.quoted()).into());
            }
        }
        statements.extend(self.create_indexes(table, has_new_column)?);
        Ok(statements)
    }

    /// Creates an index that serves as the table's key.
    pub(super) fn create_unique_index(&self, table: &Table) -> Result<Statement, Error> {
        let index = quote(&self.index_name(&table.name, 0)?);
        let (name, key) = (table.name.quoted(), table.key_list());
        Ok(format!("CREATE UNIQUE INDEX {index} ON {name} ({key})").into())
    }

    fn index_name(&self, table: &TableName, number: usize) -> Result<String, Error> {
        let index = format!("_{}_{number}", table.name);
        let checked = check_name("--prefix", "index", &index, self.dialect);
        checked.map_err(|error| Error::mismatch(error.to_string()))?;
        Ok(index)
    }

    /// Adds columns that are null in every row.
    pub(super) fn add_nullable_columns(
        &self,
        table: &TableDef,
        fields: &[&Field],
    ) -> Vec<Statement> {
        let name = self.full_name(table.name()).quoted();
        let alter = |clauses| format!("ALTER TABLE {name} {clauses}").into();
        let clauses = fields.iter().map(|field| self.add_clause(field));
        match self.dialect {
            Dialect::Sqlite => clauses.map(alter).collect(),
            Dialect::Postgres | Dialect::MySql => vec![alter(list(clauses))],
        }
    }

    /// Adds a column, which has `value` in every row. Neither database rewrites a row for that.
    pub(super) fn add_required_column(
        &self,
        table: &TableDef,
        field: &Field,
        value: &str,
    ) -> Vec<Statement> {
        let alter = format!("ALTER TABLE {}", self.full_name(table.name()).quoted());
        let (clause, value) = (self.add_clause(field), self.dialect.literal(value));
        let mut statements = vec![format!("{alter} {clause} NOT NULL DEFAULT {value}").into()];
        if self.dialect == Dialect::Postgres {
            let column = quote(&field.name);
            statements.push(format!("{alter} ALTER COLUMN {column} DROP DEFAULT").into());
        }
        statements
    }

    fn add_clause(&self, field: &Field) -> String {
        let ty = self.dialect.column_type(field.ty);
        format!("ADD COLUMN {} {ty}", quote(&field.name))
    }
}
