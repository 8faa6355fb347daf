//! Removing what is left of overwritten and deleted values.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    time::Duration,
};

use paysluice_store::{Archive, ErrorKind};
use tokio::time::sleep;

use crate::{
    archive::address,
    rewrite::{NAME, editing, people, rewrite, shop},
    support::{Scratch, assert_says},
};

const MARKER: &str = "ada@example.com";

/// Leaves the marker in indexes, statistics, overflow pages and the log, but in no row.
async fn overwritten(db: &Scratch) -> Archive {
    let archive = shop(db, "a", 0..200).await;
    let planting = editing(NAME, |id, _| format!("{id:?}{}", MARKER.repeat(1500)));
    rewrite(&archive, people(), planting).await.unwrap();
    db.run("CREATE INDEX by_name ON people (name); ANALYZE; DELETE FROM people WHERE id < 50")
        .await;
    let scrubbing = editing(NAME, |_, _| "gone".into());
    rewrite(&archive, people(), scrubbing).await.unwrap();
    archive
}

fn files_with_marker(db: &Scratch) -> Vec<String> {
    let has_marker = |name: &String| {
        let bytes = fs::read(db.folder.path().join(name)).unwrap();
        String::from_utf8_lossy(&bytes).contains(MARKER)
    };
    db.files().into_iter().filter(has_marker).collect()
}

#[tokio::test]
async fn no_old_value_is_left_in_any_file_and_the_file_keeps_its_settings() {
    let db = Scratch::sqlite();
    db.run("PRAGMA page_size = 8192; CREATE TABLE mine (n)")
        .await;
    fs::set_permissions(db.path(), Permissions::from_mode(0o640)).unwrap();
    let archive = overwritten(&db).await;
    assert!(!files_with_marker(&db).is_empty());

    archive.purge().await.unwrap();
    assert_eq!(files_with_marker(&db), [""; 0]);
    drop(archive);
    let settings = db.rows("SELECT * FROM pragma_page_size, pragma_journal_mode");
    assert_eq!(settings.await, ["8192|wal"]);
    assert_eq!(
        db.path().metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
    assert_eq!(db.rows("SELECT count(name) FROM people").await, ["150"]);
}

#[tokio::test]
async fn a_file_with_a_rollback_journal_is_purged_and_keeps_that_mode() {
    let db = Scratch::sqlite();
    drop(overwritten(&db).await);
    db.run("PRAGMA journal_mode = DELETE").await;
    assert_eq!(files_with_marker(&db), ["books.db"]);
    let archive = Archive::write(&address(&db, ""), "a").await.unwrap();
    archive.purge().await.unwrap();
    assert_eq!(files_with_marker(&db), [""; 0]);
    assert_eq!(db.rows("PRAGMA journal_mode").await, ["delete"]);
}

#[tokio::test]
async fn it_waits_for_readers_and_writers_and_then_says_that_they_are_in_the_way() {
    let mut db = Scratch::sqlite();
    let patient = overwritten(&db).await;
    db.url = db.impatient_url();
    let impatient = Archive::write(&address(&db, ""), "b").await.unwrap();
    let other = db.open_file();
    for opening in ["BEGIN; SELECT count(*) FROM people", "BEGIN IMMEDIATE"] {
        other.execute_batch(opening).unwrap();
        let error = impatient.purge().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_says(error, "is reading or writing the file");

        let ending = async {
            sleep(Duration::from_millis(200)).await;
            other.execute_batch("COMMIT").unwrap();
        };
        tokio::join!(patient.purge(), ending).0.unwrap();
    }
    assert_eq!(files_with_marker(&db), [""; 0]);
}

#[tokio::test]
async fn it_makes_no_file_and_does_nothing_in_postgres_or_for_a_reader() {
    let db = Scratch::sqlite();
    let archive = Archive::write(&address(&db, ""), "a").await.unwrap();
    archive.purge().await.unwrap();
    assert!(!db.path().exists());

    let db = Scratch::postgres().await;
    shop(&db, "a", 0..1).await.purge().await.unwrap();
    let reader = Archive::read(&address(&db, "")).await.unwrap();
    assert_says(reader.purge().await.unwrap_err(), "reading only");
}
