//! Turns requests into SQL.

use paysluice_schema::{Column, Field, Schema, Type};

use super::{
    Change, Filter, Select, TableDef,
    request::Test,
    session::{Parameter, Statement, Step},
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
}

impl Names {
    pub(super) fn of(&self, table: &str) -> TableName {
        TableName {
            schema: self.schema.clone(),
            name: format!("{}{table}", self.prefix),
        }
    }

    pub(super) fn table(&self, table: &TableDef) -> Result<Table, Error> {
        let key = table.key.iter().map(|name| Ok(field(table, name)?.0));
        let key = key.collect::<Result<Vec<_>, Error>>()?;
        Ok(Table {
            dialect: self.dialect,
            name: self.of(&table.name),
            fields: table.schema.fields().to_vec(),
            upsert: !key.is_empty(),
            create_key: !key.is_empty(),
            key,
            rows_may_repeat: table.schema.rows_may_repeat(),
            schema_mode: SchemaMode::CreateWhenMissing,
            data_mode: DataMode::Append,
            custom_statements: Vec::new(),
        })
    }

    /// The other provider's sync may be creating the same table.
    pub(super) fn create(&self, definition: &TableDef) -> Result<Vec<Step>, Error> {
        let table = self.table(definition)?;
        let name = table.name.quoted();
        let mut statements = vec![format!(
            "CREATE TABLE IF NOT EXISTS {name} ({})",
            table.definition()
        )];
        for (number, columns) in (1..).zip(&definition.indexes) {
            let index = format!("_{}_{number}", table.name.name);
            check_name("--prefix", "index", &index, self.dialect)
                .map_err(|error| Error::mismatch(error.to_string()))?;
            let filled = match columns.first() {
                Some(first) if field(definition, first)?.1.nullable => {
                    format!("WHERE {} IS NOT NULL", quote(first))
                }
                _ => String::new(),
            };
            statements.push(format!(
                "CREATE INDEX IF NOT EXISTS {} ON {name} ({}) {filled}",
                quote(&index),
                list(columns.iter().map(|column| quote(column)))
            ));
        }
        let step = |sql| Step::Execute(self.writer().finish(sql));
        Ok(statements.into_iter().map(step).collect())
    }

    pub(super) fn select(&self, select: Select) -> Result<(Statement, Schema), Error> {
        let table = &select.table;
        let schema = match &select.columns {
            Some(names) => {
                let fields = names.iter().map(|name| Ok(field(table, name)?.1.clone()));
                (table.schema).with_fields(fields.collect::<Result<Vec<_>, Error>>()?)
            }
            None => table.schema.clone(),
        };
        let columns = schema.fields().iter().map(|field| {
            let as_text = self.dialect == Dialect::Postgres
                && matches!(field.ty, Type::Json | Type::Decimal | Type::Date);
            column(&field.name) + if as_text { "::text" } else { "" }
        });
        let mut writer = self.writer();
        let mut sql = format!(
            "SELECT {}{} FROM {} AS t{}",
            if select.distinct { "DISTINCT " } else { "" },
            list(columns),
            self.of(&table.name).quoted(),
            writer.conditions(select.filter)
        );
        if !select.order.is_empty() {
            let order = (select.order.iter())
                .map(|(name, descends)| column(name) + if *descends { " DESC" } else { "" });
            sql += &format!(" ORDER BY {}", list(order));
        }
        if let Some(limit) = select.limit {
            sql += &format!(" LIMIT {limit}");
        }
        Ok((writer.finish(sql), schema))
    }

    pub(super) fn count(&self, table: &str, filter: Filter) -> (Statement, Schema) {
        let mut writer = self.writer();
        let (name, conditions) = (self.of(table).quoted(), writer.conditions(filter));
        (
            writer.finish(format!("SELECT count(*) FROM {name} AS t{conditions}")),
            Schema::new([Field::required("count", Type::Int)]),
        )
    }

    pub(super) fn steps(&self, change: Change) -> Result<Vec<Step>, Error> {
        let mut writer = self.writer();
        let (table, statement, mut rows) = match change {
            Change::State { key, value } => return self.steps(super::state::change(key, value)?),
            Change::Upsert { table, rows } => (table, None, vec![rows]),
            Change::Replace {
                table,
                filter,
                rows,
            } => {
                let (name, conditions) = (self.of(&table.name).quoted(), writer.conditions(filter));
                let sql = format!("DELETE FROM {name} AS t{conditions}");
                (table, Some(sql), rows)
            }
            Change::Set {
                table,
                filter,
                column,
                value,
            } => {
                let sql = format!(
                    "UPDATE {} AS t SET {} = {}{}",
                    self.of(&table.name).quoted(),
                    quote(&column),
                    value.map_or_else(|| "NULL".into(), |value| writer.one(value)),
                    writer.conditions(filter)
                );
                (table, Some(sql), Vec::new())
            }
        };
        if (rows.iter()).any(|batch| batch.schema().fields() != table.schema.fields()) {
            return Err(Error::failed(format!(
                "the rows for `{}` do not have its columns",
                table.name
            )));
        }
        rows.retain(|batch| !batch.is_empty());
        let mut steps = Vec::from_iter(statement.map(|sql| Step::Execute(writer.finish(sql))));
        if !rows.is_empty() {
            steps.push(Step::Insert(self.table(&table)?, rows));
        }
        Ok(steps)
    }

    fn writer(&self) -> Writer {
        Writer {
            dialect: self.dialect,
            parameters: Vec::new(),
        }
    }
}

fn field<'a>(table: &'a TableDef, name: &str) -> Result<(usize, &'a Field), Error> {
    let at = (table.schema.position(name))
        .ok_or_else(|| Error::failed(format!("`{}` has no column `{name}`", table.name)))?;
    Ok((at, &table.schema.fields()[at]))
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
    fn conditions(&mut self, filter: Filter) -> String {
        let mut sql = String::new();
        for (name, test) in filter.0 {
            let test = match test {
                Test::Null => "IS NULL".to_owned(),
                Test::NotNull => "IS NOT NULL".to_owned(),
                Test::Equal(value) => format!("= {}", self.one(value)),
                Test::AtLeast(time) => format!(">= {}", self.bound(time)),
                Test::Below(time) => format!("< {}", self.bound(time)),
                Test::OneOf(values) => {
                    let mark = self.mark(Parameter::List(values));
                    match self.dialect {
                        Dialect::Sqlite => format!("IN rarray({mark})"),
                        Dialect::Postgres => format!("= ANY ({mark})"),
                    }
                }
            };
            let joint = if sql.is_empty() { "WHERE" } else { "AND" };
            sql += &format!(" {joint} {} {test}", column(&name));
        }
        sql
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
