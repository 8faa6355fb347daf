//! The steps of a load, which are the same in every database.

use paysluice_schema::{Batch, Schema, Value};

use crate::{
    ConfigError, DataMode, Error, SchemaMode, TableOptions, Target,
    connection::{Connection, Driver, LossyValues},
    sql::{Dialect, Query, TableName, committing_truncation, statements},
    table::Table,
};

const MAY_NOT_CREATE: &str = "permission denied: the role may not create the table there; write it as \
    `schema.name` with a schema that the role owns, or grant the role CREATE";

/// A checked [`Target`].
#[derive(Clone)]
pub(crate) enum Plan {
    Table(Table, SaveModes),
    Query {
        query: Query,
        dialect: Dialect,
        rows_may_repeat: bool,
    },
}

/// What a load does to its table before the first row.
#[derive(Clone)]
pub(crate) struct SaveModes {
    schema: SchemaMode,
    data: DataMode,
    custom_statements: Vec<String>,
}

impl SaveModes {
    fn new(options: TableOptions, dialect: Dialect) -> Result<Self, ConfigError> {
        let custom_statements = match &options.data_save_mode {
            DataMode::Custom(sql) => statements(sql, dialect)
                .map_err(|requirement| ConfigError::new("custom_sql", requirement))?,
            _ => Vec::new(),
        };
        Ok(Self {
            schema: options.schema_save_mode,
            custom_statements: custom_statements.into_iter().map(str::to_owned).collect(),
            data: options.data_save_mode,
        })
    }
}

impl Plan {
    pub(crate) fn new(
        target: Target,
        schema: &Schema,
        driver: &dyn Driver,
    ) -> Result<Self, ConfigError> {
        let dialect = driver.dialect();
        Ok(match target {
            Target::Table(options) => Self::Table(
                Table::new(&options, schema, driver)?,
                SaveModes::new(options, dialect)?,
            ),
            Target::Query(sql) => Self::Query {
                query: Query::parse(&sql, dialect, schema)
                    .map_err(|requirement| ConfigError::new("query", requirement))?,
                dialect,
                rows_may_repeat: schema.rows_may_repeat(),
            },
        })
    }

    /// The table that gets the rows, where that is known.
    pub(crate) fn table_name(&mut self) -> Option<&mut TableName> {
        match self {
            Self::Table(table, _) => Some(&mut table.name),
            Self::Query { query, .. } => query.insert.as_mut().map(|insert| &mut insert.table),
        }
    }

    /// Applies the save modes and proves that the rows can be written.
    pub(crate) async fn open(&self, connection: &mut dyn Connection) -> Result<(), Error> {
        match self {
            Self::Table(table, modes) => open_table(table, modes, connection).await,
            Self::Query { .. } => self.write(connection, Vec::new()).await.map(drop),
        }
    }

    /// The table is checked on every write, because another load of the transaction may alter it.
    pub(crate) async fn write(
        &self,
        connection: &mut dyn Connection,
        batches: Vec<Batch>,
    ) -> Result<LossyValues, Error> {
        match self {
            Self::Table(table, _) => insert(table, connection, batches).await,
            Self::Query {
                query,
                dialect,
                rows_may_repeat,
            } => {
                if let Some(insert) = &query.insert {
                    let existing = connection.describe(&insert.table).await?;
                    existing
                        .ok_or_else(missing)?
                        .check_query(query, *dialect, *rows_may_repeat)?;
                }
                let written = connection.run_query(query, batches).await;
                Ok(written.map_err(|error| error.during("`query`"))?.lossy)
            }
        }
    }
}

async fn open_table(
    table: &Table,
    modes: &SaveModes,
    connection: &mut dyn Connection,
) -> Result<(), Error> {
    let name = table.quoted_name();
    // TRUNCATE would make readers wait, and show older snapshots an empty table.
    let delete = format!("DELETE FROM {name}");
    let existing = connection.describe(&table.name).await?;
    if let Some(existing) = &existing
        && (modes.schema == SchemaMode::Recreate || modes.data == DataMode::Drop)
    {
        existing.check_deletion_does_not_cascade()?;
    }
    match (modes.schema, existing) {
        (SchemaMode::CreateWhenMissing | SchemaMode::Recreate, None) => {
            let created = create(table, connection).await;
            created.map_err(|error| error.if_denied(MAY_NOT_CREATE))?;
        }
        // Dropping it would make PostgreSQL's readers wait for the whole load.
        (SchemaMode::Recreate, Some(old)) if old.is_as_created(table) => {
            connection.execute(&delete).await?;
        }
        (SchemaMode::Recreate, Some(_)) => {
            connection.replace_table(table).await?;
        }
        (SchemaMode::ErrorWhenMissing, None) => return Err(missing()),
        _ => {}
    }
    for (number, statement) in (1..).zip(&modes.custom_statements) {
        run_custom(statement, table.dialect, connection)
            .await
            .map_err(|error| error.during(format!("statement {number} of `custom_sql`")))?;
    }
    insert(table, connection, Vec::new()).await?;
    if modes.data == DataMode::Drop {
        connection.execute(&delete).await?;
    }
    if modes.data == DataMode::ErrorWhenExists
        && connection
            .execute(&format!("SELECT 1 FROM {name} LIMIT 1"))
            .await?
    {
        return Err(Error::failed(
            "the table already holds rows, and `data_save_mode` is ERROR_WHEN_DATA_EXISTS; empty \
             it, or choose another mode",
        ));
    }
    Ok(())
}

async fn create(table: &Table, connection: &mut dyn Connection) -> Result<(), Error> {
    connection.create_schema(&table.name).await?;
    connection.create_table(table).await
}

async fn run_custom(
    statement: &str,
    dialect: Dialect,
    connection: &mut dyn Connection,
) -> Result<(), Error> {
    let Some(truncated) = committing_truncation(statement, dialect) else {
        return connection.execute(statement).await.map(drop);
    };
    let table = connection.resolve(&truncated).await?;
    if let Some(existing) = connection.describe(&table).await? {
        existing.check_is_table()?;
        existing.check_deletion_does_not_cascade()?;
    }
    let delete = format!("DELETE FROM {}", table.quoted_in(dialect));
    connection.execute(&delete).await.map(drop)
}

async fn insert(
    table: &Table,
    connection: &mut dyn Connection,
    batches: Vec<Batch>,
) -> Result<LossyValues, Error> {
    let existing = connection
        .describe(&table.name)
        .await?
        .ok_or_else(missing)?;
    existing.check_table(table)?;
    check_keys_are_filled(table, &batches)?;
    let rows: u64 = batches.iter().map(|batch| batch.len() as u64).sum();
    let written = connection.insert(table, &existing, batches).await?;
    if !table.upsert && written.rows != rows {
        return Err(Error::failed(format!(
            "the table took {} of {rows} rows; look for a trigger or a rule that diverts them",
            written.rows
        )));
    }
    Ok(written.lossy)
}

/// A unique key lets nulls repeat, and SQLite even makes up a number for one.
fn check_keys_are_filled(table: &Table, batches: &[Batch]) -> Result<(), Error> {
    for &at in &table.key {
        let mut columns = batches.iter().map(|batch| &batch.columns()[at]);
        if columns.any(|column| (0..column.len()).any(|row| column.get(row) == Value::Null)) {
            return Err(Error::failed(format!(
                "a row has no value for `{}`, which is in `primary_keys`; name only columns that \
                 every row fills",
                table.fields[at].name
            )));
        }
    }
    Ok(())
}

fn missing() -> Error {
    Error::mismatch(
        "the table does not exist; create it, or have it created with `generate_sink_sql` and \
         `schema_save_mode` CREATE_SCHEMA_WHEN_NOT_EXIST",
    )
}
