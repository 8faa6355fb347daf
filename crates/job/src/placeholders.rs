//! `${…}` inside text, and the names there that belong to sinks and are no variables.

use paysluice_schema::Schema;

use crate::error::{Position, Result};

/// One `${name}` or `${name:default}`.
pub(crate) struct Placeholder<'a> {
    pub(crate) name: &'a str,
    pub(crate) default: Option<&'a str>,
    /// Whether it is all of the text.
    pub(crate) stands_alone: bool,
}

/// Replaces each placeholder for which `value` has one. What it puts in is not searched again.
pub(crate) fn replace(
    text: &str,
    mut value: impl FnMut(Placeholder) -> Result<Option<String>>,
) -> Result<String> {
    let mut replaced = String::new();
    let mut rest = text;
    while let Some((before, opened)) = rest.split_once("${")
        && let Some((inside, after)) = opened.split_once('}')
    {
        let (name, default) = match inside.split_once(':') {
            Some((name, default)) => (name, Some(default.trim())),
            None => (inside, None),
        };
        replaced.push_str(before);
        match value(Placeholder {
            name: name.trim(),
            default,
            stands_alone: inside.len() + "${}".len() == text.len(),
        })? {
            Some(value) => replaced.push_str(&value),
            None => replaced.extend(["${", inside, "}"]),
        }
        rest = after;
    }
    Ok(replaced + rest)
}

/// Whether a file sink fills this name in a file's or a partition's name.
pub(crate) fn names_file_part(name: &str) -> bool {
    let is_partition = name
        .strip_prefix(['k', 'v'])
        .is_some_and(|index| !index.is_empty() && index.bytes().all(|b| b.is_ascii_digit()));
    is_partition || ["now", "uuid", "transactionId"].contains(&name)
}

/// What `${primary_key}` or `${unique_key}` becomes when it is all of a value.
pub(crate) const NO_KEY: &str = "";

/// A fact about the table that a sink reads, for which SeaTunnel has a placeholder.
pub(crate) enum TableFact {
    /// The sources call their database, schema and table `default`.
    Name(&'static str),
    Columns,
    Keys,
}

pub(crate) fn table_fact(name: &str) -> Option<TableFact> {
    Some(match name {
        "database_name" | "schema_name" | "table_name" => TableFact::Name("default"),
        "schema_full_name" => TableFact::Name("default.default"),
        "table_full_name" => TableFact::Name("default.default.default"),
        "field_names" => TableFact::Columns,
        "primary_key" | "unique_key" | "partition_keys" => TableFact::Keys,
        _ => return None,
    })
}

/// Fills in the facts of `table` that a sink's option mentions.
pub(crate) fn describe_table(text: &str, at: Position, table: &Schema) -> Result<String> {
    let mut room = crate::limits::JOB_BYTES;
    replace(text, |placeholder| match table_fact(placeholder.name) {
        None => Ok(None),
        Some(TableFact::Name(name)) => Ok(Some(name.to_owned())),
        Some(TableFact::Columns) => {
            let columns = table.names().collect::<Vec<_>>().join(",");
            room = room
                .checked_sub(columns.len())
                .ok_or_else(|| at.error("`${field_names}` makes this value too long"))?;
            Ok(Some(columns))
        }
        Some(TableFact::Keys) => match placeholder.default {
            Some(default) => Ok(Some(default.to_owned())),
            None if placeholder.stands_alone && placeholder.name != "partition_keys" => {
                Ok(Some(NO_KEY.to_owned()))
            }
            None => Err(at.error(format!(
                "`${{{}}}` has no value, since the sources declare no keys; name the columns",
                placeholder.name
            ))),
        },
    })
}
