//! Changes a table's primary key, which SQLite can only do by making the table anew.

use rusqlite::{Connection, Result};

use crate::{
    sql::{list, quote},
    table::Table,
};

const DEFINITION: &str =
    "SELECT sql FROM sqlite_schema WHERE type = 'table' AND name = ?1 COLLATE NOCASE";
const INDEXES_AND_TRIGGERS: &str = "SELECT sql FROM sqlite_schema
    WHERE type IN ('index', 'trigger') AND tbl_name = ?1 COLLATE NOCASE AND sql IS NOT NULL
    ORDER BY rowid";
const REFERRERS: &str = r#"SELECT t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k
    WHERE t.type = 'table' AND k."table" = ?1 COLLATE NOCASE"#;
/// Generated columns are not among them.
const COLUMNS: &str = "SELECT name FROM pragma_table_info(?1)";

/// The new table comes from the text that defines the old one, so it has the user's columns with
/// their defaults and checks. Does nothing if a foreign key needs the old key, or the user has
/// defined the table in other words.
pub(super) fn replace_key(connection: &Connection, table: &Table, old: &[String]) -> Result<bool> {
    let texts = |sql| -> Result<Vec<String>> {
        let mut statement = connection.prepare(sql)?;
        let rows = statement.query_map([&table.name.name], |row| row.get(0))?;
        rows.collect()
    };
    let old_key = format!("PRIMARY KEY ({}))", list(old.iter().map(|it| quote(it))));
    let definition = texts(DEFINITION)?.concat();
    let Some(columns) = definition.strip_suffix(&old_key) else {
        return Ok(false);
    };
    if !texts(REFERRERS)?.is_empty() {
        return Ok(false);
    }
    let name = table.name.quoted();
    let aside = quote(&format!("{}_format_1", table.name.name));
    let copied = list(texts(COLUMNS)?.iter().map(|it| quote(it)));
    let attached = texts(INDEXES_AND_TRIGGERS)?;

    // Only the legacy rule leaves views and other tables' triggers pointing to the old name.
    connection.pragma_update(None, "legacy_alter_table", true)?;
    let renamed = connection.execute(&format!("ALTER TABLE {name} RENAME TO {aside}"), []);
    connection.pragma_update(None, "legacy_alter_table", false)?;
    renamed?;
    // A row that already breaks one of the user's foreign keys is no worse for being copied.
    connection.pragma_update(None, "defer_foreign_keys", true)?;
    let rebuilding = [
        format!("{columns}PRIMARY KEY ({}))", table.key_list()),
        format!("INSERT INTO {name} (_rowid_, {copied}) SELECT _rowid_, {copied} FROM {aside}"),
        format!("DROP TABLE {aside}"),
    ];
    for sql in rebuilding.iter().chain(&attached) {
        connection.execute(sql, [])?;
    }
    Ok(true)
}
