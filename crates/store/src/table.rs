//! A table whose options have been checked, and the SQL that the databases share for it.

use std::sync::Arc;

use paysluice_schema::{Field, Schema, Type};

use crate::{
    ConfigError, TableOptions,
    connection::Driver,
    existing::REPEATS,
    sql::{Dialect, TableName, list, quote},
};

/// MySQL's keys have 3,072 bytes at most, and it reckons four for a character.
const MYSQL_KEY_CHARACTERS: usize = 768;

#[derive(Clone)]
pub(crate) struct Table {
    pub(crate) dialect: Dialect,
    pub(crate) name: TableName,
    /// The rows' columns, as the database spells them.
    pub(crate) fields: Arc<[Field]>,
    /// The positions in `fields` of the key's columns.
    pub(crate) key: Vec<usize>,
    pub(crate) upsert: bool,
    pub(crate) create_key: bool,
    pub(crate) rows_may_repeat: bool,
}

impl Table {
    pub(crate) fn new(
        options: &TableOptions,
        schema: &Schema,
        driver: &dyn Driver,
    ) -> Result<Self, ConfigError> {
        let dialect = driver.dialect();
        let key = key_positions(&options.primary_keys, schema)?;
        let mut fields: Vec<Field> = Vec::new();
        for (position, field) in schema.fields().iter().enumerate() {
            let name = options.field_ide.apply(&field.name);
            check_name("table", "column", &name, dialect)?;
            if fields
                .iter()
                .any(|earlier| dialect.same_name(&earlier.name, &name))
            {
                let requirement = format!("would have two columns named `{name}`; rename one");
                return Err(ConfigError::new("table", requirement));
            }
            fields.push(Field {
                name,
                ty: field.ty,
                nullable: field.nullable && !key.contains(&position),
            });
        }
        Ok(Self {
            dialect,
            name: table_name(options, driver)?,
            fields: fields.into(),
            upsert: !key.is_empty() && options.enable_upsert,
            create_key: !key.is_empty() && (options.enable_upsert || options.create_index),
            key,
            rows_may_repeat: schema.rows_may_repeat(),
        })
    }

    /// Whether these columns are the key, in any order.
    pub(crate) fn is_key(&self, columns: &[String]) -> bool {
        let is_listed = |&at: &usize| {
            columns
                .iter()
                .any(|name| self.dialect.same_name(name, &self.fields[at].name))
        };
        columns.len() == self.key.len() && self.key.iter().all(is_listed)
    }

    pub(crate) fn writes(&self, column: &str) -> bool {
        let mut names = self.fields.iter().map(|field| &field.name);
        names.any(|name| self.dialect.same_name(name, column))
    }

    pub(crate) fn quoted_name(&self) -> String {
        self.name.quoted_in(self.dialect)
    }

    /// The type with which we create this column.
    pub(crate) fn column_type(&self, field: &Field) -> String {
        let is_in_key = self.create_key && self.key.iter().any(|&at| self.fields[at] == *field);
        if self.dialect == Dialect::MySql
            && is_in_key
            && matches!(field.ty, Type::Text | Type::Json)
        {
            let length = (MYSQL_KEY_CHARACTERS / self.key.len()).min(255);
            return format!("varchar({length})");
        }
        self.dialect.column_type(field.ty).to_owned()
    }

    pub(crate) fn column_list(&self) -> String {
        list(
            self.fields
                .iter()
                .map(|field| self.dialect.quote(&field.name)),
        )
    }

    pub(crate) fn key_list(&self) -> String {
        list(
            self.key
                .iter()
                .map(|&at| self.dialect.quote(&self.fields[at].name)),
        )
    }

    pub(crate) fn create_statement(&self) -> String {
        format!(
            "CREATE TABLE {} ({})",
            self.quoted_name(),
            self.definition()
        )
    }

    /// The columns and the key, as they stand in `CREATE TABLE`.
    pub(crate) fn definition(&self) -> String {
        let columns = self.fields.iter().map(|field| {
            let ty = self.column_type(field);
            let rule = if field.nullable { "" } else { " NOT NULL" };
            format!("{} {ty}{rule}", self.dialect.quote(&field.name))
        });
        let key = self
            .create_key
            .then(|| format!("PRIMARY KEY ({})", self.key_list()));
        list(columns.chain(key))
    }

    /// What ends an `INSERT` in SQLite and PostgreSQL: nothing, unless rows replace those with
    /// their key.
    pub(crate) fn conflict_clause(&self) -> String {
        if !self.upsert {
            return String::new();
        }
        let updates = self
            .fields
            .iter()
            .map(|field| format!("{0} = excluded.{0}", quote(&field.name)));
        format!(
            "ON CONFLICT ({}) DO UPDATE SET {}",
            self.key_list(),
            list(updates)
        )
    }
}

fn key_positions(names: &[String], schema: &Schema) -> Result<Vec<usize>, ConfigError> {
    let refuse = |requirement| ConfigError::new("primary_keys", requirement);
    if !names.is_empty() && schema.rows_may_repeat() {
        return Err(refuse(format!("must not be set: {REPEATS}")));
    }
    let mut key = Vec::new();
    for name in names {
        let position = schema
            .position(name)
            .or_else(|| {
                schema
                    .names()
                    .position(|own| own.eq_ignore_ascii_case(name))
            })
            .ok_or_else(|| {
                let columns = list(schema.names().map(str::to_owned));
                refuse(format!("names `{name}`, but the columns are: {columns}"))
            })?;
        if key.contains(&position) {
            return Err(refuse(format!("names `{name}` twice")));
        }
        key.push(position);
    }
    Ok(key)
}

fn table_name(options: &TableOptions, driver: &dyn Driver) -> Result<TableName, ConfigError> {
    let dialect = driver.dialect();
    let (prefix, name) = match options.table.split('.').collect::<Vec<_>>()[..] {
        [name] => (None, name),
        [schema, name] => (Some(schema), name),
        [database, schema, name] if database == driver.database_name() => (Some(schema), name),
        _ => {
            let requirement = "must be `name` or `schema.name`, in the database of the URL";
            return Err(ConfigError::new("table", requirement));
        }
    };
    let name = [&options.name_prefix, name, &options.name_suffix].concat();
    let name = options.field_ide.apply(&name);
    check_name("table", "table", &name, dialect)?;
    let (option, schema) = match &options.schema {
        Some(schema) => ("schema", Some(schema.as_str())),
        None => ("table", prefix),
    };
    let schema = match (dialect, schema) {
        (Dialect::MySql, None) => Some(driver.database_name().to_owned()),
        (_, None) | (Dialect::Sqlite, Some("main")) => None,
        (Dialect::Sqlite, Some(_)) => {
            let requirement = "must not name a schema: SQLite has only `main`";
            return Err(ConfigError::new(option, requirement));
        }
        (Dialect::Postgres | Dialect::MySql, Some(schema)) => {
            check_name(option, "schema", schema, dialect)?;
            Some(schema.to_owned())
        }
    };
    Ok(TableName { schema, name })
}

pub(crate) fn check_name(
    option: &'static str,
    what: &str,
    name: &str,
    dialect: Dialect,
) -> Result<(), ConfigError> {
    let limit = dialect.max_name_bytes();
    if (1..=limit).contains(&name.len()) && !name.contains('\0') {
        return Ok(());
    }
    Err(ConfigError::new(
        option,
        format!(
            "cannot have the {what} name `{:.80}`: a name has 1 to {limit} bytes and no NUL",
            name.escape_debug().to_string()
        ),
    ))
}
