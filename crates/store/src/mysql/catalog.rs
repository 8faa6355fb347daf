//! A table as `information_schema` has it.

use std::{collections::BTreeMap, sync::OnceLock};

use paysluice_schema::{Decimal, Type};

use super::wire::Wire;
use crate::{
    Error,
    existing::{ExistingColumn, ExistingTable},
    sql::{Query, TableName},
};

const TABLE: &str = "
    SELECT t.table_type, t.engine, e.transactions, t.create_options
    FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
    WHERE t.table_schema = ? AND t.table_name = ?";

/// An invisible column takes no place in an `INSERT` without a list of columns.
const COLUMNS: &str = "
    SELECT column_name, column_type, data_type, is_nullable, extra, collation_name,
        CAST(numeric_scale AS CHAR), IF(column_default IS NULL OR column_default = 'NULL', '', 'YES')
    FROM information_schema.columns
    WHERE table_schema = ? AND table_name = ? AND lower(extra) NOT LIKE '%invisible%'
    ORDER BY ordinal_position";

const UNIQUE_KEYS: &str = "
    SELECT index_name, column_name, CAST(sub_part AS CHAR) FROM information_schema.statistics
    WHERE table_schema = ? AND table_name = ? AND non_unique = 0 ORDER BY seq_in_index";

/// The other tables whose foreign keys lead here.
const REFERRERS: &str = "
    SELECT table_name, delete_rule FROM information_schema.referential_constraints
    WHERE unique_constraint_schema = ? AND referenced_table_name = ?
        AND (constraint_schema, table_name) <> (unique_constraint_schema, referenced_table_name)";

const RULES: &str = "
    SELECT 'trigger' FROM information_schema.triggers
    WHERE event_object_schema = ? AND event_object_table = ?
    UNION ALL SELECT 'constraint' FROM information_schema.table_constraints
    WHERE table_schema = ? AND table_name = ? AND constraint_type IN ('CHECK', 'FOREIGN KEY')";

#[derive(Clone)]
pub(super) struct Description {
    pub(super) existing: ExistingTable,
    /// A table with a foreign key that leads here.
    pub(super) referrer: Option<String>,
    /// A column in which a unique key ignores case, or all but the start.
    pub(super) loosely_compared: Option<String>,
}

impl Description {
    /// Refuses what the checks of the query's columns would miss.
    pub(super) fn check_takes(&self, query: &Query) -> Result<(), Error> {
        if !self.existing.is_table {
            return Err(Error::mismatch(
                "that is a view, which hides its table's engine and keys; name the table",
            ));
        }
        match self
            .loosely_compared
            .as_ref()
            .filter(|_| query.deduplicates)
        {
            None => Ok(()),
            Some(column) => Err(Error::mismatch(format!(
                "a unique key ignores the case or the end of `{column}`, so the statement could \
                 take two records for one; give the column a binary collation and index all of it"
            ))),
        }
    }
}

/// Refuses a table whose engine cannot roll back, before any statement can reach it.
pub(super) async fn describe(
    wire: &mut Wire,
    table: &TableName,
) -> Result<Option<Description>, Error> {
    let path = path(table);
    let Some([kind, engine, transactions, options]) = wire.ask(TABLE, &path).await?.pop() else {
        return Ok(None);
    };
    let is_table = !kind.contains("VIEW");
    if is_table && transactions != "YES" {
        return Err(Error::mismatch(format!(
            "the table's engine, {engine}, cannot undo a load that fails; change it with \
             ALTER TABLE … ENGINE=InnoDB"
        )));
    }
    let columns = wire.ask(COLUMNS, &path).await?;
    let key_parts = wire.ask(UNIQUE_KEYS, &path).await?;
    let referrers: Vec<[_; 2]> = wire.ask(REFERRERS, &path).await?;
    let has_rules = !wire
        .ask::<0>(RULES, &[path, path].concat())
        .await?
        .is_empty();

    let mut unique_keys = BTreeMap::<_, Vec<_>>::new();
    let mut loosely_compared = None;
    for [key, name, prefix_length] in key_parts {
        let ignores_case = |[own, _, _, _, _, collation, ..]: &[String; 8]| {
            *own == name && collation.ends_with("_ci")
        };
        if !prefix_length.is_empty() || columns.iter().any(ignores_case) {
            loosely_compared = Some(name.clone());
        }
        // An expression has no name.
        let named = Some(name).filter(|name| !name.is_empty());
        unique_keys.entry(key).or_default().extend(named);
    }
    let is_binary_unicode = |[_, _, _, _, _, collation, ..]: &[String; 8]| {
        collation.is_empty() || collation.starts_with("utf8mb4") && collation.ends_with("_bin")
    };
    let cascading = referrers
        .iter()
        .find(|[_, rule]| !["RESTRICT", "NO ACTION"].contains(&rule.as_str()));
    Ok(Some(Description {
        existing: ExistingTable {
            is_plain: is_table
                && !has_rules
                && !options.contains("partitioned")
                && loosely_compared.is_none()
                && columns.iter().all(is_binary_unicode),
            columns: columns.into_iter().map(column).collect(),
            positions: OnceLock::new(),
            unique_keys: unique_keys.into_values().collect(),
            cascades_to: cascading.map(|[table, _]| table.clone()),
            is_table,
            has_hooks: has_rules,
            hides_rows: false,
        },
        referrer: referrers.first().map(|[table, _]| table.clone()),
        loosely_compared,
    }))
}

fn path(table: &TableName) -> [&str; 2] {
    [table.schema.as_deref().unwrap_or_default(), &table.name]
}

fn column(row: [String; 8]) -> ExistingColumn {
    let [name, declared, storage, nullable, extra, _, scale, default] = row;
    let extra = extra.to_ascii_lowercase();
    let numbers_itself = extra.contains("auto_increment");
    let not_null = nullable == "NO";
    // The server puts a new number in place of 0, and may put the time in place of null.
    let replaces_values = numbers_itself || storage == "timestamp" && not_null;
    ExistingColumn {
        name,
        holds: if replaces_values {
            &[]
        } else {
            holds(&storage, &declared, scale.parse().unwrap_or(0))
        },
        // MariaDB adds a width for display.
        declared: declared.replace("bigint(20)", "bigint"),
        storage,
        not_null,
        has_default: numbers_itself || !default.is_empty(),
        generated: extra.contains("virtual generated") || extra.contains("stored generated"),
    }
}

/// In strict mode, a value that is too long or too large is an error; one that is too fine is
/// rounded. MySQL's `json` keeps numbers as floats, while MariaDB's is `longtext`.
fn holds(storage: &str, declared: &str, scale: u32) -> &'static [Type] {
    match storage {
        "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
            &[Type::Text, Type::Json, Type::Decimal, Type::Int]
        }
        "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => &[Type::Text, Type::Json],
        "char" => &[Type::Text],
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => &[Type::Int, Type::Bool],
        "bit" => &[Type::Bool],
        "double" if declared == "double" => &[Type::Float],
        "decimal" if scale >= Decimal::SCALE => &[Type::Decimal, Type::Int],
        "decimal" => &[Type::Int],
        "date" => &[Type::Date],
        "datetime" | "timestamp" if declared.ends_with("(6)") => &[Type::Timestamp],
        _ => &[],
    }
}
