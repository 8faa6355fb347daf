use paysluice_flow::Sink;
use paysluice_schema::Schema;
use paysluice_sinks::database::{
    DataMode, DatabaseOptions, DatabaseSink, Login, NameCase, SchemaMode, TableOptions, Target,
};

use super::{DATASOURCE_ID, SinkContext};
use crate::{coerce::Pairs, error::Result, options::Options, placeholders::NO_KEY};

const SCHEMA_MODES: &[(&str, SchemaMode)] = &[
    (
        "CREATE_SCHEMA_WHEN_NOT_EXIST",
        SchemaMode::CreateWhenMissing,
    ),
    ("RECREATE_SCHEMA", SchemaMode::Recreate),
    ("ERROR_WHEN_SCHEMA_NOT_EXIST", SchemaMode::ErrorWhenMissing),
    ("IGNORE", SchemaMode::Ignore),
];

/// `None` stands for the mode that takes `custom_sql`.
const DATA_MODES: &[(&str, Option<&DataMode>)] = &[
    ("APPEND_DATA", Some(&DataMode::Append)),
    ("DROP_DATA", Some(&DataMode::Drop)),
    ("ERROR_WHEN_DATA_EXISTS", Some(&DataMode::ErrorWhenExists)),
    ("CUSTOM_PROCESSING", None),
];

const NAME_CASES: &[(&str, NameCase)] = &[
    ("ORIGINAL", NameCase::Original),
    ("UPPERCASE", NameCase::Upper),
    ("LOWERCASE", NameCase::Lower),
];

/// The URL picks the driver and a load is one transaction, so these cannot change what is stored.
/// SeaTunnel's Jdbc sink does not read `save_mode` either.
const WITHOUT_EFFECT: &[&str] = &[
    "driver",
    "auto_commit",
    "batch_size",
    "compatible_mode",
    "connection_check_timeout_sec",
    "is_exactly_once",
    "is_primary_key_updated",
    "max_commit_attempts",
    "max_retries",
    "save_mode",
    "support_upsert_by_query_primary_key_exist",
    "transaction_timeout_sec",
    "use_copy_statement",
    "xa_data_source_class_name",
];

pub(super) fn build(
    options: &mut Options,
    input: &Schema,
    context: &SinkContext,
) -> Result<Box<dyn Sink>> {
    let url = url(options)?;
    let Pairs(properties) = options.get("properties")?.unwrap_or_default();
    context.in_use.add_database(&url, context.variables);
    for (name, value) in &properties {
        context.in_use.add_connection_parameter(name, value);
    }
    let login = Login {
        user: options.get_any(&["username", "user"])?,
        password: options.get("password")?,
        database: options.get("database")?,
        properties: properties
            .into_iter()
            .map(|(name, value)| (name, value.into()))
            .collect(),
    };
    let query = options.get("query")?;
    let generates_sql = options.get("generate_sink_sql")? == Some(true);
    let table = table(options)?;
    options.ignore(WITHOUT_EFFECT);
    options.finish()?;

    let target = match query {
        Some(query) => {
            refuse_save_modes(options, &table)?;
            Target::Query(query)
        }
        None if generates_sql => Target::Table(table),
        None => return Err(options.must("generate_sink_sql", "true unless `query` is set")),
    };
    let environment = |name: &str| context.variables.environment(name);
    let sink = DatabaseOptions::new(&url, &login, &environment, target)
        .and_then(|database| DatabaseSink::new(database, input, &context.transactions));
    Ok(Box::new(options.check(sink)?))
}

/// SeaTunnel can ask a metadata service for the settings that a job leaves out. We ask none.
fn url(options: &mut Options) -> Result<String> {
    let datasource: Option<String> = options.get(DATASOURCE_ID)?;
    match (options.get("url")?, datasource) {
        (Some(url), _) => Ok(url),
        (None, Some(_)) => Err(options.must(
            DATASOURCE_ID,
            "set beside `url` and the login, since no metadata service is asked for them",
        )),
        (None, None) => Err(options.missing("url")),
    }
}

fn table(options: &mut Options) -> Result<TableOptions> {
    let mut table = TableOptions {
        schema: options.get("schema")?,
        schema_save_mode: options
            .choice("schema_save_mode", SCHEMA_MODES)?
            .unwrap_or_default(),
        data_save_mode: data_mode(options)?,
        field_ide: options.choice("field_ide", NAME_CASES)?.unwrap_or_default(),
        ..TableOptions::new("default")
    };
    options.fill("table", &mut table.table)?;
    options.fill("tablePrefix", &mut table.name_prefix)?;
    options.fill("tableSuffix", &mut table.name_suffix)?;
    options.fill("primary_keys", &mut table.primary_keys)?;
    if table.primary_keys == [NO_KEY] {
        tracing::warn!(
            "Jdbc: `primary_keys` names no column, since the sources declare no keys; rows are \
             added and none is replaced"
        );
        table.primary_keys.clear();
    }
    options.fill("enable_upsert", &mut table.enable_upsert)?;
    options.fill("create_index", &mut table.create_index)?;
    Ok(table)
}

fn data_mode(options: &mut Options) -> Result<DataMode> {
    let mode = options.choice("data_save_mode", DATA_MODES)?;
    match (mode, options.get("custom_sql")?) {
        (Some(None), Some(sql)) => Ok(DataMode::Custom(sql)),
        (Some(None), None) => Err(options.missing("custom_sql")),
        (_, Some(_)) => Err(options.must(
            "data_save_mode",
            "CUSTOM_PROCESSING, or `custom_sql` would not run",
        )),
        (mode, None) => Ok(mode.flatten().cloned().unwrap_or_default()),
    }
}

/// SeaTunnel skips the save modes beside a `query`, which leaves rows that the job meant to remove.
fn refuse_save_modes(options: &Options, table: &TableOptions) -> Result<()> {
    let name = if table.data_save_mode != DataMode::Append {
        "data_save_mode"
    } else if table.schema_save_mode == SchemaMode::Recreate {
        "schema_save_mode"
    } else {
        return Ok(());
    };
    Err(options.must(
        name,
        "left out beside `query`, where it has no effect; or use `generate_sink_sql` and `table`",
    ))
}
