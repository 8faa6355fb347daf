//! Folders that hold something else, and other engines that write to a table.

use std::fs;

use super::*;

const CUSTOMERS: &str = "lake/stripe_customers";

#[test]
fn a_folder_that_holds_something_else_is_refused_and_the_whole_lake_stays_untouched() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    let other = Database::Sqlite(sandbox.path("other.db"));
    sync(&sandbox, &db, "--resources customers").succeeds();
    sync_customers(&sandbox, &other);
    sandbox.write("notes/ledger/2025.csv", "mine");
    engines(&sandbox, "create", &["theirs/ledger".into()]);
    publish(&sandbox, &other, "taken").succeeds();

    for (lake, why) in [
        ("notes", "notes/ledger holds files that are no Delta table"),
        (
            "theirs",
            "theirs/ledger is a Delta table that paysluice did not make",
        ),
        ("theirs/ledger", "is a Delta table itself"),
        (
            "taken",
            "taken/stripe_customers was published from another database",
        ),
    ] {
        let before = (sandbox.tree(lake), files_of(&sandbox, lake));
        publish(&sandbox, &db, lake).fails(1, &[why]);
        assert!(
            (sandbox.tree(lake), files_of(&sandbox, lake)) == before,
            "{lake}"
        );
    }
    // The other database has no ledger, so that folder is none of its business.
    publish(&sandbox, &other, "notes").succeeds();
    assert_eq!(sandbox.read("notes/ledger/2025.csv"), "mine");
}

#[test]
fn what_another_engine_does_to_a_table_is_mended_or_refused() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    for name in ["Ada", "Bob"] {
        add_customer(&sandbox, name);
        sync_customers(&sandbox, &db);
        publish(&sandbox, &db, LAKE).succeeds();
    }
    for commands in [&["restore"][..], &["append"], &["append", "compact"]] {
        for command in commands {
            engines(&sandbox, command, &[CUSTOMERS.into()]);
        }
        publish(&sandbox, &db, LAKE).succeeds().said("Published");
        assert_equal(&sandbox, &db, LAKE);
    }
    for name in names_in(&sandbox, CUSTOMERS)
        .iter()
        .filter(|it| it.starts_with("days-"))
    {
        fs::remove_file(sandbox.path(CUSTOMERS).join(name)).unwrap();
    }
    publish(&sandbox, &db, LAKE).succeeds();
    assert_equal(&sandbox, &db, LAKE);

    engines(&sandbox, "add-feature", &[CUSTOMERS.into()]);
    let before = files_of(&sandbox, LAKE);
    publish(&sandbox, &db, LAKE).fails(1, &["`deletionVectors`", "remove that folder"]);
    assert!(files_of(&sandbox, LAKE) == before);
}

#[test]
fn a_log_that_has_lost_a_commit_or_holds_a_torn_one_is_refused() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    for name in ["Ada", "Bob", "Cy"] {
        add_customer(&sandbox, name);
        sync_customers(&sandbox, &db);
        publish(&sandbox, &db, LAKE).succeeds();
    }
    let commit = format!("{CUSTOMERS}/_delta_log/{:020}.json", 1);
    sandbox.write(&commit, &sandbox.read(&commit)[..200]);
    publish(&sandbox, &db, LAKE).fails(1, &["is damaged", "01.json cannot be read"]);
    fs::remove_file(sandbox.path(&commit)).unwrap();
    publish(&sandbox, &db, LAKE).fails(1, &["is damaged", "a commit is missing"]);
    fs::remove_dir_all(sandbox.path(CUSTOMERS).join("_delta_log")).unwrap();
    publish(&sandbox, &db, LAKE).fails(1, &["files that are no Delta table"]);
}
