//! The tests that `docs/contracts.md` names.

use std::{fs, path::Path};

use super::pages::ROOT;

/// The text of every file below `folder` that has this extension.
fn text_below(folder: &Path, extension: &str) -> String {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .map(|path| match path.extension() {
            _ if path.is_dir() => text_below(&path, extension),
            Some(own) if own == extension => fs::read_to_string(path).unwrap(),
            _ => String::new(),
        })
        .collect()
}

#[test]
fn every_clause_of_the_contracts_names_tests_that_exist() {
    let root = Path::new(ROOT);
    let source = text_below(&root.join("crates"), "rs") + &text_below(&root.join("tests"), "rs");
    let page = fs::read_to_string(root.join("docs/contracts.md")).unwrap();
    let cells = page
        .lines()
        .filter_map(|line| line.strip_suffix("` |")?.rsplit_once("| `"));
    let tests: Vec<_> = cells.flat_map(|(_, tests)| tests.split("`, `")).collect();
    assert!(tests.len() > 40);
    for test in tests {
        assert!(source.contains(&format!("fn {test}(")), "{test}");
    }
}
