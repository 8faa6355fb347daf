//! Turns reads and writes into SQL.

use std::sync::Arc;

use jiff::Timestamp;
use paysluice_schema::{Column, Field, Schema, Type, Value};

use super::{
    Filter, Select, TableDef,
    layout::Layout,
    request::{Condition, single},
    session::{Parameter, Statement},
    stamps::SYNCED_AT,
};
use crate::{
    Error,
    sql::{Dialect, TableName, list, quote},
    table::Table,
};

/// Builds the SQL for one archive, from its dialect, its tables' names and the columns that they
/// have.
#[derive(Clone)]
pub(super) struct SqlBuilder {
    pub(super) dialect: Dialect,
    pub(super) schema: Option<String>,
    pub(super) prefix: String,
    pub(super) layout: Layout,
    /// The only scope whose rows are read and written, if there is one.
    pub(super) scope: Option<Arc<str>>,
}

impl SqlBuilder {
    pub(super) fn full_name(&self, table: &str) -> TableName {
        TableName {
            schema: self.schema.clone(),
            name: format!("{}{table}", self.prefix),
        }
    }

    /// The table with the columns that this database has.
    pub(super) fn table(&self, table: &TableDef) -> Result<Table, Error> {
        self.table_with(table, self.stored_fields(table))
    }

    /// The table with these columns, among which are those of its key.
    pub(super) fn table_with(
        &self,
        table: &TableDef,
        fields: Arc<[Field]>,
    ) -> Result<Table, Error> {
        for name in table.identity() {
            field(table, name)?;
        }
        let position = |name: &str| {
            let position = fields.iter().position(|field| field.name == *name);
            position.ok_or_else(|| no_column(table, name))
        };
        let mut key = table
            .key_columns()
            .iter()
            .map(|name| position(name))
            .collect::<Result<Vec<_>, _>>()?;
        if !key.is_empty() {
            key.extend(table.scope_column().and_then(|it| position(it).ok()));
        }
        Ok(Table {
            dialect: self.dialect,
            name: self.full_name(table.name()),
            fields,
            upsert: !key.is_empty(),
            create_key: !key.is_empty(),
            key,
            rows_may_repeat: table.schema().rows_may_repeat(),
        })
    }

    /// Those of [`TableDef::all_fields`] that this database has.
    pub(super) fn stored_fields(&self, table: &TableDef) -> Arc<[Field]> {
        let all = table.all_fields();
        let is_stored = |field: &&Field| !self.layout.lacks(table, &field.name);
        if all.iter().all(|field| is_stored(&field)) {
            return Arc::clone(all);
        }
        all.iter().filter(is_stored).cloned().collect()
    }

    pub(super) fn select(&self, select: Select) -> Result<(Statement, Schema), Error> {
        let table = &select.table;
        let schema = match &select.columns {
            Some(columns) => {
                let find = |name: &String| {
                    let found = table.all_fields().iter().find(|it| it.name == *name);
                    found.cloned().ok_or_else(|| no_column(table, name))
                };
                let fields = columns.iter().map(find);
                let fields = fields.collect::<Result<Vec<_>, Error>>()?;
                table.schema().with_fields(fields)
            }
            None => table.schema().clone(),
        };
        let lacks = |column: &str| self.layout.lacks(table, column);
        let distinct = if select.distinct { "DISTINCT " } else { "" };
        let outputs = list(schema.fields().iter().map(|it| self.output(table, it)));
        let expressions = format!("{distinct}{outputs}");
        let mut statement = self.select_expressions(table, &expressions, select.filter);
        let mut order = Vec::new();
        for (name, descends) in select.order.iter().filter(|(name, _)| !lacks(name)) {
            // The databases disagree on where nulls go, and an added column may hold some.
            let direction = match (descends, table.is_added(name) || table.is_derived(name)) {
                (false, false) => "",
                (false, true) => " NULLS FIRST",
                (true, false) => " DESC",
                (true, true) => " DESC NULLS LAST",
            };
            order.push(column(name) + direction);
        }
        if !order.is_empty() {
            statement.sql += &format!(" ORDER BY {}", list(order));
        }
        // SQLite takes no offset without a limit.
        if select.limit.is_some() || select.offset > 0 {
            let [limit, offset] = [select.limit.unwrap_or(usize::MAX), select.offset]
                .map(|rows| i64::try_from(rows).unwrap_or(i64::MAX));
            statement.sql += &format!(" LIMIT {} OFFSET {offset}", limit.min(i64::MAX - offset));
        }
        Ok((statement, schema))
    }

    /// Reads all the columns that the database has, except the stamp. If row ids are wanted, they
    /// come last, and the rows are locked.
    pub(super) fn select_stored(
        &self,
        table: &TableDef,
        filter: Filter,
        with_row_ids: bool,
    ) -> (Statement, Vec<Field>) {
        let mut fields = self.stored_fields(table).to_vec();
        fields.retain(|field| field.name != SYNCED_AT);
        let mut outputs: Vec<_> = fields.iter().map(|it| self.output(table, it)).collect();
        let mut lock = "";
        if with_row_ids {
            fields.push(Field::required("row_id", Type::Text));
            outputs.push(self.dialect.row_id().to_owned());
            // Someone else's update would give the row another id.
            if self.dialect == Dialect::Postgres {
                lock = " FOR NO KEY UPDATE";
            }
        }
        let mut statement = self.select_expressions(table, &list(outputs), filter);
        statement.sql += lock;
        (statement, fields)
    }

    /// Reads the distinct UTC days of one column's times.
    pub(super) fn select_days(&self, table: &TableDef, column: &str) -> Result<Statement, Error> {
        let time = self.output(table, field(table, column)?);
        let days = match self.dialect {
            Dialect::Sqlite => format!("DISTINCT substr({time}, 1, length('YYYY-MM-DD'))"),
            Dialect::Postgres | Dialect::MySql => format!("DISTINCT {time}::date::text"),
        };
        Ok(self.select_expressions(table, &days, Filter::all()))
    }

    /// Selects these expressions, which call the table `t`.
    pub(super) fn select_expressions(
        &self,
        table: &TableDef,
        expressions: &str,
        filter: Filter,
    ) -> Statement {
        let mut bindings = self.bindings();
        let where_clause = self.where_clause(&mut bindings, table, filter);
        let name = self.full_name(table.name()).quoted();
        bindings.finish(format!(
            "SELECT {expressions} FROM {name} AS t{where_clause}"
        ))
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

    pub(super) fn count(&self, table: &TableDef, filter: Filter) -> (Statement, Schema) {
        (
            self.select_expressions(table, "count(*)", filter),
            Schema::new([Field::required("count", Type::Int)]),
        )
    }

    pub(super) fn delete(&self, table: &TableDef, filter: Filter) -> Statement {
        let mut bindings = self.bindings();
        let where_clause = self.where_clause(&mut bindings, table, filter);
        let name = self.full_name(table.name()).quoted();
        bindings.finish(format!("DELETE FROM {name} AS t{where_clause}"))
    }

    pub(super) fn update(
        &self,
        table: &TableDef,
        filter: Filter,
        column: &str,
        value: Option<Column>,
        stamp: Option<Timestamp>,
    ) -> Statement {
        let mut bindings = self.bindings();
        let value = value.map_or_else(|| "NULL".into(), |value| bindings.one(value));
        let mut assignments = format!("{} = {value}", quote(column));
        if stamp.is_some() {
            let stamp = bindings.one(Column::Timestamp(vec![stamp]));
            assignments += &format!(", {} = {stamp}", quote(SYNCED_AT));
        }
        let where_clause = self.where_clause(&mut bindings, table, filter);
        let name = self.full_name(table.name()).quoted();
        bindings.finish(format!(
            "UPDATE {name} AS t SET {assignments}{where_clause}"
        ))
    }

    /// The `WHERE` clause for the scope and the filter. A column that the table lacks counts as
    /// null.
    fn where_clause(&self, bindings: &mut Bindings, table: &TableDef, filter: Filter) -> String {
        let lacks = |column: &str| self.layout.lacks(table, column);
        let mut conditions = Vec::new();
        if let (Some(name), Some(scope)) = (table.scope_column(), &self.scope)
            && !self.layout.is_format_1
            && !lacks(name)
        {
            let test = scope_cell(table, scope).map_or(Condition::Null, Condition::Equal);
            let condition = format!("{} {}", column(name), bindings.test(test));
            // Without statistics, a planner would walk all of the scope's rows in their index.
            // `IS TRUE` hides the condition from that index.
            conditions.push(match table.is_found_without_scope(&filter) {
                true => format!("({condition}) IS TRUE"),
                false => condition,
            });
        }
        for (name, test) in filter.0 {
            conditions.push(match test {
                Condition::Null | Condition::OtherThan(_) if lacks(&name) => continue,
                _ if lacks(&name) => "1 = 0".to_owned(),
                test => format!("{} {}", column(&name), bindings.test(test)),
            });
        }
        match conditions.is_empty() {
            true => String::new(),
            false => format!(" WHERE {}", conditions.join(" AND ")),
        }
    }

    fn bindings(&self) -> Bindings {
        Bindings {
            dialect: self.dialect,
            parameters: Vec::new(),
        }
    }
}

/// What the table's scope column holds for this scope: one cell, or none for null.
pub(super) fn scope_cell(table: &TableDef, scope: &str) -> Option<Column> {
    let own = table.scope_column().and_then(|it| field(table, it).ok());
    let is_null = scope.is_empty() && own.is_some_and(|field| field.nullable);
    single(if is_null {
        Value::Null
    } else {
        Value::Text(scope)
    })
}

pub(super) fn field<'a>(table: &'a TableDef, name: &str) -> Result<&'a Field, Error> {
    let mut fields = table.schema().fields().iter();
    let found = fields.find(|field| field.name == name);
    found.ok_or_else(|| no_column(table, name))
}

fn no_column(table: &TableDef, name: &str) -> Error {
    Error::failed(format!("`{}` has no column `{name}`", table.name()))
}

/// Without the table's alias, SQLite would take an unknown name for a string.
fn column(name: &str) -> String {
    format!("t.{}", quote(name))
}

/// Collects a statement's parameters, and gives the placeholder for each.
struct Bindings {
    dialect: Dialect,
    parameters: Vec<Parameter>,
}

impl Bindings {
    fn test(&mut self, test: Condition) -> String {
        match test {
            Condition::Null => "IS NULL".to_owned(),
            Condition::NotNull => "IS NOT NULL".to_owned(),
            Condition::Equal(value) => format!("= {}", self.one(value)),
            Condition::OtherThan(value) => format!("IS DISTINCT FROM {}", self.one(value)),
            Condition::AtLeast(time) => format!(">= {}", self.time_bound(time)),
            Condition::Below(time) => format!("< {}", self.time_bound(time)),
            Condition::OneOf(values) => {
                let list = self.bind(Parameter::List(values));
                match self.dialect {
                    Dialect::Sqlite => format!("IN rarray({list})"),
                    Dialect::Postgres | Dialect::MySql => format!("= ANY ({list})"),
                }
            }
        }
    }

    /// SQLite compares times as text, in which a fraction of a second would sort before `Z`.
    fn time_bound(&mut self, time: Column) -> String {
        match self.dialect {
            Dialect::Sqlite => format!("rtrim({}, 'Z')", self.one(time)),
            Dialect::Postgres | Dialect::MySql => self.one(time),
        }
    }

    fn one(&mut self, value: Column) -> String {
        self.bind(Parameter::One(value))
    }

    fn bind(&mut self, parameter: Parameter) -> String {
        self.parameters.push(parameter);
        match self.dialect {
            Dialect::Sqlite => format!("?{}", self.parameters.len()),
            Dialect::Postgres | Dialect::MySql => format!("${}", self.parameters.len()),
        }
    }

    fn finish(self, sql: String) -> Statement {
        Statement {
            sql,
            parameters: self.parameters,
        }
    }
}
