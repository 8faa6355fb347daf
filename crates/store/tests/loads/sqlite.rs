//! What only SQLite has: affinities, and a file.

use std::{fs, os::unix::fs::PermissionsExt};

use paysluice_store::Transactions;

use crate::support::*;

#[tokio::test]
async fn every_type_arrives_and_amounts_are_text() {
    let db = Scratch::sqlite();
    db.load(append(), every_type()).await.unwrap();
    let values = "007 'é'|[1.10]|1|-9223372036854775808|Real(0.25)|-12345678901234567890.000000001\
                  |1999-12-31|1969-07-20T20:17:40.5Z";
    assert_eq!(
        db.rows("SELECT * FROM t").await,
        [values, &["NULL"; 8].join("|")]
    );
}

#[tokio::test]
async fn nul_is_kept() {
    let db = Scratch::sqlite();
    db.load(append(), notes(&[("1", "a\0b")])).await.unwrap();
    assert_eq!(db.notes().await, ["1|a\0b"]);
}

#[tokio::test]
async fn a_column_whose_name_promises_exactness_is_still_refused_for_amounts() {
    let db = Scratch::sqlite();
    for declared in ["DECIMAL(38,9)", "NUMERIC", "STRING", "ANY"] {
        db.run(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (AMOUNT {declared})"
        ))
        .await;
        assert_says(
            db.mismatch(append(), amounts(&[]).schema()).await,
            "make it TEXT",
        );
    }
}

#[tokio::test]
async fn a_new_database_is_hidden_until_it_commits_and_a_failed_one_leaves_nothing() {
    let db = Scratch::sqlite();
    let mut load = plan(&db.url, append(), &notes_schema(), &Transactions::default());
    load.open().await.unwrap();
    load.write(many_notes()).await.unwrap();
    load.prepare().await.unwrap();
    assert_eq!(db.files(), [".books.db.new"]);
    load.abort().await;
    assert_eq!(db.files(), [""; 0]);

    db.load(append(), notes(&[])).await.unwrap();
    assert_eq!(db.files(), ["books.db"]);
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let less_umask = db.folder.path().join("probe");
    fs::create_dir(&less_umask).unwrap();
    assert_eq!(mode(&db.path()), 0o640 & mode(&less_umask));
}

#[tokio::test]
async fn what_a_dead_run_left_behind_is_cleared() {
    let db = Scratch::sqlite();
    for name in [".books.db.new", "books.db-wal"] {
        fs::write(db.folder.path().join(name), "half written").unwrap();
    }
    db.load(append(), notes(&[("1", "a")])).await.unwrap();
    assert_eq!(db.files(), ["books.db"]);
    assert_eq!(db.notes().await, ["1|a"]);
}

#[tokio::test]
async fn the_journal_mode_stays_as_it_was_unless_the_url_sets_it() {
    let mut db = Scratch::sqlite();
    let plain = db.url.clone();
    for (parameter, mode) in [
        ("journal_mode=wal", "wal"),
        ("", "wal"),
        ("journal_mode=DELETE", "delete"),
        ("", "delete"),
    ] {
        db.url = format!("{plain}{parameter}");
        db.load(append(), notes(&[("1", "a")])).await.unwrap();
        db.mismatch(append(), amounts(&[]).schema()).await;
        assert_eq!(db.files(), ["books.db"]);
        assert_eq!(db.rows("PRAGMA journal_mode").await, [mode]);
    }
    assert_eq!(db.notes().await, ["1|a"; 4]);
}

#[tokio::test]
async fn a_file_that_is_no_database_is_left_alone() {
    let db = Scratch::sqlite();
    let text = "a year of notes\n".repeat(100);
    fs::write(db.path(), &text).unwrap();
    assert_says(
        db.mismatch(append(), &notes_schema()).await,
        "not an SQLite database",
    );
    assert_eq!(fs::read_to_string(db.path()).unwrap(), text);
}

#[tokio::test]
async fn a_table_cannot_drop_rows_quietly_or_put_them_in_an_error() {
    let db = Scratch::sqlite();
    db.run("CREATE TABLE t (id TEXT UNIQUE ON CONFLICT REPLACE, note TEXT)")
        .await;
    let twice = notes(&[("1", "a"), ("1", "b")]);
    assert_says(db.load(append(), twice).await.unwrap_err(), "UNIQUE");
    for (action, reason) in [
        ("IGNORE", "took 0 of 1 rows"),
        ("ABORT, new.note", "SQLite"),
    ] {
        let trigger =
            format!("CREATE TRIGGER x BEFORE INSERT ON t BEGIN SELECT RAISE({action}); END");
        let error = db
            .load(after(&trigger), notes(&[("1", "Ada")]))
            .await
            .unwrap_err();
        assert!(!error.to_string().contains("Ada"), "{error}");
        assert_says(error, reason);
    }
}

#[tokio::test]
async fn a_load_whose_file_was_deleted_does_not_report_a_commit() {
    let db = Scratch::sqlite();
    db.load(append(), notes(&[("1", "old")])).await.unwrap();
    let mut load = plan(&db.url, append(), &notes_schema(), &Transactions::default());
    load.open().await.unwrap();
    load.write(notes(&[("2", "new")])).await.unwrap();
    load.prepare().await.unwrap();
    fs::remove_file(db.path()).unwrap();
    assert_says(load.commit().await.unwrap_err(), "deleted or replaced");
    assert_eq!(db.files(), [""; 0]);
}
