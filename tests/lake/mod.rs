//! `publish` and `sync --publish`.

mod crashes;
mod files;
mod neighbours;
mod rows;

use std::{fs, process::Command, time::Duration};

use paysluice_sim::{Change, Scenario, Shop};
use serde::Deserialize;

use crate::support::{Call, Database, Sandbox, assert_same, from_xtask, sorted};

const LAKE: &str = "lake";

/// A table as `deltalake` and polars both read it.
#[derive(Debug, Deserialize, PartialEq)]
struct LakeTable {
    version: u64,
    /// Names and types.
    columns: Vec<(String, String)>,
    rows: Vec<String>,
}

fn shop() -> Sandbox {
    Sandbox::new(Scenario {
        shop: Some(Shop {
            sales: 30,
            days: 40,
        }),
        ..Scenario::default()
    })
}

fn sync(sandbox: &Sandbox, db: &Database, flags: &str) -> Call {
    let call = sandbox.reading(&format!("sync --since 2026-04-01 {flags}"));
    call.arg("--out").arg(db.address())
}

/// A database of one table, which keeps a test quick.
fn sync_customers(sandbox: &Sandbox, db: &Database) {
    sync(sandbox, db, "stripe --resources customers").succeeds();
}

fn add_customer(sandbox: &Sandbox, name: &str) -> String {
    let id = sandbox
        .sim
        .stripe()
        .create("customers", Change::new().set("name", name));
    sandbox.sim.advance(Duration::from_mins(10));
    id.unwrap()
}

fn publish(sandbox: &Sandbox, db: &Database, lake: &str) -> Call {
    sandbox
        .paysluice("publish --out")
        .arg(lake)
        .arg(db.address())
}

/// Runs a command of engines.py on these folders in the scratch folder.
#[track_caller]
fn engines(sandbox: &Sandbox, command: &str, folders: &[String]) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/lake/engines.py");
    let mut python = Command::new(from_xtask("PAYSLUICE_TEST_PYTHON"));
    let python = python
        .args([script, command])
        .args(folders.iter().map(|it| sandbox.path(it)));
    let output = python.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn read(sandbox: &Sandbox, folders: &[String]) -> Vec<LakeTable> {
    let lines = engines(sandbox, "read", folders);
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// The rows of a database's table, in the spelling of engines.py.
fn stored_rows(db: &Database, table: &str, columns: &[(String, String)]) -> Vec<String> {
    let spelt = |(name, ty): &(String, String)| match (db, ty.as_str()) {
        (Database::Postgres { .. }, "boolean") => format!(r#""{name}"::int"#),
        (Database::Postgres { .. }, "decimal(38,9)") => format!(r#"trim_scale("{name}")"#),
        (Database::Postgres { .. }, "timestamp") => {
            format!(r#"(to_jsonb("{name}" AT TIME ZONE 'UTC') #>> '{{}}') || 'Z'"#)
        }
        _ => format!(r#"t."{name}""#),
    };
    let columns = Vec::from_iter(columns.iter().map(spelt)).join(", ");
    sorted(db.query(&format!("SELECT {columns} FROM {table} t")))
}

fn stored_columns(db: &Database, table: &str) -> Vec<String> {
    db.query(&match db {
        Database::Sqlite(_) => format!("SELECT name FROM pragma_table_info('{table}')"),
        Database::Postgres { .. } => format!(
            "SELECT column_name FROM information_schema.columns WHERE table_name = '{table}' \
             ORDER BY ordinal_position"
        ),
    })
}

/// Demands that the folder has all of the database's tables, with their columns and rows.
#[track_caller]
fn assert_equal(sandbox: &Sandbox, db: &Database, lake: &str) -> Vec<LakeTable> {
    let mut names = db.tables();
    names.retain(|name| !name.starts_with('_'));
    let folders = fs::read_dir(sandbox.path(lake)).unwrap();
    let folders = folders.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    assert_eq!(sorted(folders), sorted(names.clone()));

    let tables = read(
        sandbox,
        &Vec::from_iter(names.iter().map(|name| format!("{lake}/{name}"))),
    );
    for (name, table) in names.iter().zip(&tables) {
        let mut columns = stored_columns(db, name);
        columns.retain(|name| !name.starts_with('_') || name == "_synced_at");
        let published = table.columns.iter().map(|(name, _)| name.clone());
        assert_eq!(sorted(published), sorted(columns), "{name}");
        assert_same(
            &sorted(table.rows.clone()),
            &stored_rows(db, name, &table.columns),
        );
    }
    tables
}

/// The paths of the files below a folder, from there.
fn names_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let paths = sandbox.tree(folder).into_iter();
    let files = paths.filter(|path| sandbox.path(path).is_file());
    files
        .map(|path| path[folder.len() + 1..].to_owned())
        .collect()
}

/// Every file below a folder, with its bytes. There must be some.
#[track_caller]
fn files_of(sandbox: &Sandbox, folder: &str) -> Vec<(String, Vec<u8>)> {
    let with_bytes = |name: String| {
        let bytes = fs::read(sandbox.path(folder).join(&name)).unwrap();
        (name, bytes)
    };
    let files = Vec::from_iter(names_in(sandbox, folder).into_iter().map(with_bytes));
    assert!(!files.is_empty(), "{folder} is empty");
    files
}

/// Demands that each file beside a table's log is named in one of its commits.
#[track_caller]
fn assert_nothing_left_over(sandbox: &Sandbox, lake: &str) {
    let files = files_of(sandbox, lake);
    let commits = files.iter().filter(|(name, _)| name.ends_with(".json"));
    let log = String::from_iter(commits.map(|(_, bytes)| String::from_utf8_lossy(bytes)));
    for (name, _) in files
        .iter()
        .filter(|(name, _)| !name.contains("/_delta_log/"))
    {
        assert!(
            log.contains(name.rsplit('/').next().unwrap()),
            "{name} is left over"
        );
    }
}
