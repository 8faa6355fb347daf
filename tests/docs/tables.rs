//! The manual's tables and SQL, against what a sync creates.

use std::collections::BTreeSet;

use super::{
    pages::{Page, code},
    stage::shop,
};
use crate::support::{Database, Sandbox};

const TABLES: [&str; 4] = [
    "stripe_*",
    "paypal_transactions",
    "ledger",
    "ledger_details",
];

#[test]
fn the_manual_describes_a_synced_sqlite_database() {
    let sandbox = Sandbox::new(shop());
    check(&sandbox, &Database::sqlite(&sandbox));
}

#[test]
fn the_manual_describes_a_synced_postgres_database() {
    let sandbox = Sandbox::new(shop());
    check(&sandbox, &Database::postgres(&sandbox));
}

fn check(sandbox: &Sandbox, database: &Database) {
    sandbox
        .reading("sync")
        .arg("--out")
        .arg(database.address())
        .succeeds();
    for table in TABLES {
        assert_eq!(
            created_columns(database, table),
            documented_columns(database, table)
        );
    }
    let page = Page::read("docs/columns.md");
    for table in database
        .tables()
        .iter()
        .filter(|it| it.starts_with("stripe_"))
    {
        let rows = page.rows.iter().filter(|row| row.heading == *table);
        let documented = rows
            .map(|row| &*row.cells[0])
            .chain(["deleted", "account_id"]);
        let created = created_columns(database, table);
        let created = created.iter().filter_map(|it| it.split('|').next());
        assert_eq!(
            BTreeSet::from_iter(created),
            documented.collect(),
            "{table}"
        );
    }

    // A block that suits only one of the two says so in its first line.
    let other = match database {
        Database::Sqlite(_) => "-- PostgreSQL",
        Database::Postgres { .. } => "-- SQLite",
    };
    for sql in code("sql").iter().filter(|sql| !sql.starts_with(other)) {
        if sql.contains("SELECT") {
            let rows = database.query(sql);
            assert!(
                rows.iter().any(|row| !row.contains("NULL")),
                "nothing found by:\n{sql}"
            );
        } else {
            // A role would outlive the test's database.
            database.execute(&format!("BEGIN; {sql} ROLLBACK;"));
        }
    }
}

/// `name|type|yes` or `name|type|no`, by whether it may be null, for each column on the page.
fn documented_columns(database: &Database, table: &str) -> BTreeSet<String> {
    let page = Page::read("docs/tables.md");
    let rows_under = |heading| {
        let rows = page.rows.iter().filter(move |row| row.heading == heading);
        rows.map(|row| &row.cells)
    };
    let cell = match database {
        Database::Postgres { .. } => 1,
        Database::Sqlite(_) => 2,
    };
    let column = |row: &Vec<String>| {
        let types = rows_under("Types")
            .find(|types| types[0] == row[1])
            .unwrap();
        format!("{}|{}|{}", row[0], types[cell], row[2])
    };
    let mut columns: BTreeSet<_> = rows_under(table).map(column).collect();
    if table == "ledger_details" {
        columns.extend(rows_under("ledger").map(column));
    }
    // The columns after `content` are on the generated page, and all may be null.
    let (generated, tables) = (Page::read("docs/columns.md"), database.tables());
    for name in tables
        .iter()
        .filter(|it| it.starts_with(table.trim_end_matches('*')))
    {
        let rows = generated.rows.iter().filter(|row| row.heading == *name);
        let added = rows.skip_while(|row| row.cells[0] != "content").skip(1);
        columns.extend(added.map(|row| column(&[&row.cells[..2], &["yes".to_owned()]].concat())));
    }
    columns
}

/// The same for the database's tables that match the pattern, less their book-keeping.
fn created_columns(database: &Database, pattern: &str) -> BTreeSet<String> {
    let pattern = pattern.replace('*', "%");
    let columns = database.query(&match database {
        Database::Sqlite(_) => format!(
            "SELECT c.name, c.type, iif(c.\"notnull\", 'no', 'yes')
             FROM sqlite_schema t, pragma_table_info(t.name) c
             WHERE t.type = 'table' AND t.name LIKE '{pattern}'"
        ),
        Database::Postgres { .. } => format!(
            "SELECT attname, format_type(atttypid, atttypmod),
                    CASE WHEN attnotnull THEN 'no' ELSE 'yes' END
             FROM pg_attribute JOIN pg_class ON oid = attrelid
             WHERE relkind = 'r' AND attnum > 0 AND relname LIKE '{pattern}'"
        ),
    });
    columns
        .into_iter()
        .filter(|column| !column.starts_with('_'))
        .collect()
}
