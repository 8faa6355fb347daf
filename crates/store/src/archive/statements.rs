//! Turns requests into SQL.

use paysluice_schema::{Column, Field, Schema, Type};

use super::{
    Filter, Select, TableDef,
    layout::Layout,
    request::Test,
    session::{Parameter, Statement},
};
use crate::{
    DataMode, Error, SchemaMode,
    sql::{Dialect, TableName, list, quote},
    table::{Table, check_name},
};

/// How one archive's tables are named and spoken to.
#[derive(Clone)]
pub(super) struct Names {
    pub(super) dialect: Dialect,
    pub(super) schema: Option<String>,
    pub(super) prefix: String,
    pub(super) layout: Layout,
}

impl Names {
    pub(super) fn of(&self, table: &str) -> TableName {
        TableName {
            schema: self.schema.clone(),
            name: format!("{}{table}", self.prefix),
        }
    }

    /// The table with the columns that this database has.
    pub(super) fn table(&self, table: &TableDef) -> Result<Table, Error> {
        for name in &table.identity {
            field(table, name)?;
        }
        let fields = self.stored_fields(table);
        let position = |name: &String| {
            let position = fields.iter().position(|field| field.name == *name);
            position.ok_or_else(|| no_column(table, name))
        };
        let key = table
            .key
            .iter()
            .map(position)
            .collect::<Result<Vec<_>, _>>()?;
        Ok(Table {
            dialect: self.dialect,
            name: self.of(&table.name),
            fields,
            upsert: !key.is_empty(),
            create_key: !key.is_empty(),
            key,
            rows_may_repeat: table.schema.rows_may_repeat(),
            schema_mode: SchemaMode::CreateWhenMissing,
            data_mode: DataMode::Append,
            custom_statements: Vec::new(),
        })
    }

    fn stored_fields(&self, table: &TableDef) -> Vec<Field> {
        let mut fields = table.schema.fields().to_vec();
        fields.retain(|field| !self.layout.lacks(table, &field.name));
        fields
    }

    pub(super) fn create(&self, table: &TableDef) -> Result<Statement, Error> {
        Ok(self.writer().finish(self.table(table)?.create_statement()))
    }

    /// Creates those of the table's indexes whose columns are there and `is_wanted`.
    pub(super) fn create_indexes(
        &self,
        table: &TableDef,
        is_wanted: impl Fn(&[String]) -> bool,
    ) -> Result<Vec<Statement>, Error> {
        let name = self.of(&table.name);
        let mut statements = Vec::new();
        for (number, columns) in (1..).zip(&table.indexes) {
            if !is_wanted(columns) || columns.iter().any(|it| self.layout.lacks(table, it)) {
                continue;
            }
            let index = format!("_{}_{number}", name.name);
            check_name("--prefix", "index", &index, self.dialect)
                .map_err(|error| Error::mismatch(error.to_string()))?;
            let filled = match columns.first() {
                Some(first) if field(table, first)?.nullable => {
                    format!("WHERE {} IS NOT NULL", quote(first))
                }
                _ => String::new(),
            };
            statements.push(self.writer().finish(format!(
                "CREATE INDEX IF NOT EXISTS {} ON {} ({}) {filled}",
                quote(&index),
                name.quoted(),
                list(columns.iter().map(|column| quote(column)))
            )));
        }
        Ok(statements)
    }

    pub(super) fn add_column(&self, table: &TableDef, column: &str) -> Result<Statement, Error> {
        Ok(self.writer().finish(format!(
            "ALTER TABLE {} ADD COLUMN {} {}",
            self.of(&table.name).quoted(),
            quote(column),
            self.dialect.column_type(field(table, column)?.ty)
        )))
    }

    pub(super) fn select(&self, select: Select) -> Result<(Statement, Schema), Error> {
        let table = &select.table;
        let schema = match &select.columns {
            Some(names) => {
                let fields = names.iter().map(|name| field(table, name).cloned());
                (table.schema).with_fields(fields.collect::<Result<Vec<_>, Error>>()?)
            }
            None => table.schema.clone(),
        };
        let lacks = |column: &str| self.layout.lacks(table, column);
        let mut writer = self.writer();
        let mut sql = format!(
            "SELECT {}{} FROM {} AS t{}",
            if select.distinct { "DISTINCT " } else { "" },
            list(
                schema
                    .fields()
                    .iter()
                    .map(|field| self.output(table, field))
            ),
            self.of(&table.name).quoted(),
            writer.conditions(select.filter, lacks)
        );
        let mut order = Vec::new();
        for (name, descends) in select.order.iter().filter(|(name, _)| !lacks(name)) {
            // The databases disagree on where nulls go, and an added column may hold some.
            let direction = match (descends, table.is_added(name)) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, false) => " DESC",
                (true, true) => " DESC NULLS LAST",
            };
            order.push(column(name) + direction);
        }
        if !order.is_empty() {
            sql += &format!(" ORDER BY {}", list(order));
        }
        // SQLite takes no offset without a limit.
        if select.limit.is_some() || select.offset > 0 {
            let [limit, offset] = [select.limit.unwrap_or(usize::MAX), select.offset]
                .map(|rows| i64::try_from(rows).unwrap_or(i64::MAX));
            sql += &format!(" LIMIT {} OFFSET {offset}", limit.min(i64::MAX - offset));
        }
        Ok((writer.finish(sql), schema))
    }

    /// Reads the columns that the database has, and then the rows' addresses if those are wanted.
    pub(super) fn select_stored(
        &self,
        table: &TableDef,
        filter: Filter,
        with_addresses: bool,
    ) -> (Statement, Vec<Field>) {
        let mut fields = self.stored_fields(table);
        let mut outputs: Vec<_> = fields.iter().map(|it| self.output(table, it)).collect();
        let mut lock = "";
        if with_addresses {
            fields.push(Field::required("address", Type::Text));
            outputs.push(self.dialect.row_address().to_owned());
            // Someone else's update would move the row to another address.
            if self.dialect == Dialect::Postgres {
                lock = " FOR NO KEY UPDATE";
            }
        }
        let mut writer = self.writer();
        let conditions = writer.conditions(filter, |it| self.layout.lacks(table, it));
        let name = self.of(&table.name).quoted();
        let sql = format!(
            "SELECT {} FROM {name} AS t{conditions}{lock}",
            list(outputs)
        );
        (writer.finish(sql), fields)
    }

    /// The expression that gives a column in the form that a driver reads.
    fn output(&self, table: &TableDef, field: &Field) -> String {
        let value = if self.layout.lacks(table, &field.name) {
            format!("CAST(NULL AS {})", self.dialect.column_type(field.ty))
        } else {
            column(&field.name)
        };
        let as_text = self.dialect == Dialect::Postgres
            && matches!(field.ty, Type::Json | Type::Decimal | Type::Date);
        value + if as_text { "::text" } else { "" }
    }

    pub(super) fn count(
        &self,
        table: &str,
        filter: Filter,
        lacks: impl Fn(&str) -> bool,
    ) -> (Statement, Schema) {
        let mut writer = self.writer();
        let (name, conditions) = (self.of(table).quoted(), writer.conditions(filter, lacks));
        (
            writer.finish(format!("SELECT count(*) FROM {name} AS t{conditions}")),
            Schema::new([Field::required("count", Type::Int)]),
        )
    }

    pub(super) fn delete(&self, table: &TableDef, filter: Filter) -> Statement {
        let mut writer = self.writer();
        let conditions = writer.conditions(filter, |it| self.layout.lacks(table, it));
        let name = self.of(&table.name).quoted();
        writer.finish(format!("DELETE FROM {name} AS t{conditions}"))
    }

    pub(super) fn update(
        &self,
        table: &TableDef,
        filter: Filter,
        column: &str,
        value: Option<Column>,
    ) -> Statement {
        let mut writer = self.writer();
        let sql = format!(
            "UPDATE {} AS t SET {} = {}{}",
            self.of(&table.name).quoted(),
            quote(column),
            value.map_or_else(|| "NULL".into(), |value| writer.one(value)),
            writer.conditions(filter, |it| self.layout.lacks(table, it))
        );
        writer.finish(sql)
    }

    fn writer(&self) -> Writer {
        Writer {
            dialect: self.dialect,
            parameters: Vec::new(),
        }
    }
}

fn field<'a>(table: &'a TableDef, name: &str) -> Result<&'a Field, Error> {
    let mut fields = table.schema.fields().iter();
    let found = fields.find(|field| field.name == name);
    found.ok_or_else(|| no_column(table, name))
}

fn no_column(table: &TableDef, name: &str) -> Error {
    Error::failed(format!("`{}` has no column `{name}`", table.name))
}

/// Without the table's alias, SQLite would take an unknown name for a string.
fn column(name: &str) -> String {
    format!("t.{}", quote(name))
}

/// Collects a statement's parameters.
struct Writer {
    dialect: Dialect,
    parameters: Vec<Parameter>,
}

impl Writer {
    /// A column that the table `lacks` counts as null.
    fn conditions(&mut self, filter: Filter, lacks: impl Fn(&str) -> bool) -> String {
        let mut sql = String::new();
        for (name, test) in filter.0 {
            let condition = match test {
                Test::Null | Test::OtherThan(_) if lacks(&name) => continue,
                _ if lacks(&name) => "1 = 0".to_owned(),
                test => format!("{} {}", column(&name), self.test(test)),
            };
            let joint = if sql.is_empty() { "WHERE" } else { "AND" };
            sql += &format!(" {joint} {condition}");
        }
        sql
    }

    fn test(&mut self, test: Test) -> String {
        match test {
            Test::Null => "IS NULL".to_owned(),
            Test::NotNull => "IS NOT NULL".to_owned(),
            Test::Equal(value) => format!("= {}", self.one(value)),
            Test::OtherThan(value) => format!("IS DISTINCT FROM {}", self.one(value)),
            Test::AtLeast(time) => format!(">= {}", self.bound(time)),
            Test::Below(time) => format!("< {}", self.bound(time)),
            Test::OneOf(values) => {
                let mark = self.mark(Parameter::List(values));
                match self.dialect {
                    Dialect::Sqlite => format!("IN rarray({mark})"),
                    Dialect::Postgres => format!("= ANY ({mark})"),
                }
            }
        }
    }

    /// SQLite compares times as text, in which a fraction of a second would sort before `Z`.
    fn bound(&mut self, time: Column) -> String {
        match self.dialect {
            Dialect::Sqlite => format!("rtrim({}, 'Z')", self.one(time)),
            Dialect::Postgres => self.one(time),
        }
    }

    fn one(&mut self, value: Column) -> String {
        self.mark(Parameter::One(value))
    }

    fn mark(&mut self, parameter: Parameter) -> String {
        self.parameters.push(parameter);
        match self.dialect {
            Dialect::Sqlite => format!("?{}", self.parameters.len()),
            Dialect::Postgres => format!("${}", self.parameters.len()),
        }
    }

    fn finish(self, sql: String) -> Statement {
        Statement {
            sql,
            parameters: self.parameters,
        }
    }
}
