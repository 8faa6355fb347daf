//! Files as Python's readers see them.

use std::process::Command;

use super::{Sandbox, from_xtask};

/// What a reader took a cell for, and its text.
pub(crate) type Cell = Option<(String, String)>;

pub(crate) struct Table {
    pub(crate) columns: Vec<String>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Table {
    #[track_caller]
    pub(crate) fn column(&self, name: &str) -> Vec<Cell> {
        let at = self.columns.iter().position(|column| column == name);
        let at = at.unwrap_or_else(|| panic!("no {name} among {:?}", self.columns));
        self.rows.iter().map(|row| row[at].clone()).collect()
    }

    /// A column in which every cell must be text.
    #[track_caller]
    pub(crate) fn texts(&self, name: &str) -> Vec<String> {
        let text = |cell: Cell| cell.filter(|(kind, _)| kind == "text").unwrap().1;
        self.column(name).into_iter().map(text).collect()
    }
}

/// Reads each of these files in the scratch folder by its suffix.
#[track_caller]
pub(crate) fn read_back(sandbox: &Sandbox, names: &[String]) -> Vec<Table> {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/read_back.py");
    let output = Command::new(from_xtask("PAYSLUICE_TEST_PYTHON"))
        .arg(script)
        .args(names.iter().map(|name| sandbox.path(name)))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", output.stderr.escape_ascii());
    let table = |line| {
        let (columns, rows) = serde_json::from_str(line).unwrap();
        Table { columns, rows }
    };
    str::from_utf8(&output.stdout)
        .unwrap()
        .lines()
        .map(table)
        .collect()
}
