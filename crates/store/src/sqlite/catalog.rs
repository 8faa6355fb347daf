use std::sync::OnceLock;

use paysluice_schema::Type;
use rusqlite::{Connection, OptionalExtension, Result};

use crate::existing::{ExistingColumn, ExistingTable};

const TABLE: &str =
    "SELECT type = 'table', strict FROM pragma_table_list(?1) WHERE schema = 'main'";

/// A sole INTEGER primary key has no index of its own, and fills itself.
const COLUMNS: &str = "
    SELECT name, type, \"notnull\", dflt_value IS NOT NULL, hidden > 0,
        pk > 0 AND NOT EXISTS (SELECT 1 FROM pragma_index_list(?1) WHERE origin = 'pk')
    FROM pragma_table_xinfo(?1) ORDER BY cid";

const UNIQUE_KEYS: &str = "
    SELECT i.seq, c.name FROM pragma_index_list(?1) AS i, pragma_index_info(i.name) AS c
    WHERE i.\"unique\" ORDER BY i.seq, c.seqno";

const CASCADES_TO: &str = "
    SELECT s.name FROM sqlite_schema AS s, pragma_foreign_key_list(s.name) AS k
    WHERE s.type = 'table' AND k.\"table\" = ?1 COLLATE NOCASE AND s.name <> ?1 COLLATE NOCASE
        AND k.on_delete NOT IN ('NO ACTION', 'RESTRICT') AND (SELECT * FROM pragma_foreign_keys)";

/// A foreign key of the table's own can delete or change its rows too.
const HAS_HOOKS: &str = "
    SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE)
        OR EXISTS (SELECT 1 FROM pragma_foreign_key_list(?1))";

pub(super) fn describe(connection: &Connection, table: &str) -> Result<Option<ExistingTable>> {
    let found = connection.query_row(TABLE, [table], |row| Ok((row.get(0)?, row.get(1)?)));
    let Some((is_table, strict)) = found.optional()? else {
        return Ok(None);
    };
    let indexed: Vec<(i64, Option<String>)> = connection
        .prepare(UNIQUE_KEYS)?
        .query_map([table], |row| row.try_into())?
        .collect::<Result<_>>()?;
    let mut unique_keys: Vec<Vec<String>> = indexed
        .chunk_by(|a, b| a.0 == b.0)
        .map(|key| key.iter().filter_map(|(_, name)| name.clone()).collect())
        .collect();
    let columns = connection
        .prepare(COLUMNS)?
        .query_map([table], |row| {
            let (name, declared, not_null, has_default, generated, is_rowid) =
                <(String, String, bool, bool, bool, bool)>::try_from(row)?;
            if is_rowid {
                unique_keys.push(vec![name.clone()]);
            }
            let (storage, holds) = affinity(&declared, strict);
            Ok(ExistingColumn {
                name,
                declared,
                storage: storage.to_owned(),
                holds,
                not_null,
                has_default: has_default || is_rowid,
                generated,
            })
        })?
        .collect::<Result<_>>()?;
    Ok(Some(ExistingTable {
        columns,
        positions: OnceLock::new(),
        unique_keys,
        cascades_to: connection
            .query_row(CASCADES_TO, [table], |row| row.get(0))
            .optional()?,
        is_table,
        is_plain: false,
        has_hooks: connection.query_one(HAS_HOOKS, [table], |row| row.get(0))?,
        hides_rows: false,
    }))
}

/// SQLite's rules for a column's affinity. All but TEXT and BLOB turn text that looks like a number
/// into one, so an amount would become a float and an id would lose its leading zeros.
fn affinity(declared: &str, strict: bool) -> (&'static str, &'static [Type]) {
    use Type::{Bool, Date, Decimal, Float, Int, Json, Text, Timestamp};
    let declared = declared.to_ascii_uppercase();
    let has_any = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
    if has_any(&["INT"]) {
        ("INTEGER", &[Bool, Int])
    } else if has_any(&["CHAR", "CLOB", "TEXT"]) {
        ("TEXT", &[Text, Json, Decimal, Date, Timestamp, Int])
    } else if has_any(&["BLOB"]) || declared.is_empty() || strict && declared == "ANY" {
        let all = &[Text, Json, Bool, Int, Float, Decimal, Date, Timestamp];
        ("BLOB", all)
    } else if has_any(&["REAL", "FLOA", "DOUB"]) {
        ("REAL", &[Float])
    } else {
        ("NUMERIC", &[Bool, Int, Float, Date, Timestamp])
    }
}
