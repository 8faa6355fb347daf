//! An archive's SQLite file: its making, its readers, and its loss.

use std::fs;

use paysluice_store::{Archive, ErrorKind};

use crate::{
    archive::{address, filled, rows, sales, upsert},
    support::{Scratch, assert_says},
};

const COUNT: &str = "SELECT count(*) FROM sales";

#[tokio::test]
async fn only_a_commit_creates_the_file_and_nothing_is_left_beside_it() {
    let db = Scratch::sqlite();
    let absent = Archive::read(&address(&db, "")).await.unwrap_err();
    assert_says(absent, "books.db does not exist");
    let idle = Archive::write(&address(&db, ""), "stripe").await.unwrap();
    assert!(idle.tables().await.unwrap().is_empty());
    drop(idle);
    assert_eq!(db.files(), [""; 0]);

    drop(filled(&db, 1).await);
    Archive::read(&address(&db, "")).await.unwrap();
    assert_eq!(db.files(), ["books.db"]);
}

#[tokio::test]
async fn writers_that_start_without_a_file_share_the_one_that_is_made() {
    let db = Scratch::sqlite();
    let fill = async |writer, id| {
        let archive = Archive::write(&address(&db, ""), writer).await.unwrap();
        archive.create(&[sales()]).await.unwrap();
        let change = upsert(rows(id..id + 1, "1"));
        archive.commit(vec![change]).await.unwrap();
    };
    tokio::join!(fill("stripe", 1), fill("paypal", 2));
    assert_eq!(db.rows(COUNT).await, ["2"]);
}

#[tokio::test]
async fn a_reader_in_the_middle_of_a_query_does_not_hold_up_a_writer() {
    let mut db = Scratch::sqlite();
    db.url = db.impatient_url();
    drop(filled(&db, 1).await);
    let reader = db.open_file();
    let count = || reader.query_one(COUNT, [], |row| row.get::<_, i64>(0));
    reader.execute_batch("BEGIN").unwrap();
    assert_eq!(count().unwrap(), 1);

    drop(filled(&db, 3).await);
    assert_eq!(count().unwrap(), 1);
    assert_eq!(db.rows(COUNT).await, ["3"]);
}

#[tokio::test]
async fn the_url_can_have_the_file_taken_out_of_wal_mode() {
    let mut db = Scratch::sqlite();
    db.url += "journal_mode=DELETE";
    drop(filled(&db, 1).await);
    assert_eq!(db.rows("PRAGMA journal_mode").await, ["delete"]);
}

#[tokio::test]
async fn a_writer_whose_file_was_deleted_commits_nothing_and_spares_its_successor() {
    let db = Scratch::sqlite();
    let orphan = Archive::write(&address(&db, ""), "paypal").await.unwrap();
    orphan.create(&[sales()]).await.unwrap();
    fs::remove_file(db.path()).unwrap();
    let successor = filled(&db, 3).await;

    let outcome = orphan.commit(vec![upsert(rows(7..8, "1"))]).await;
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(error, "deleted or replaced");
    orphan.state().await.unwrap_err();
    drop(orphan);
    assert_eq!(db.rows(COUNT).await, ["3"]);
    drop(successor);
    assert_eq!(db.rows(COUNT).await, ["3"]);
}

#[tokio::test]
async fn a_file_that_is_swapped_for_a_backup_keeps_its_rows_and_leaves_the_backup_whole() {
    let (db, backup, aside) = (Scratch::sqlite(), Scratch::sqlite(), Scratch::sqlite());
    drop(filled(&backup, 2).await);
    let stripe = filled(&db, 500).await;
    let paypal = Archive::write(&address(&db, ""), "paypal").await.unwrap();
    fs::rename(db.path(), aside.path()).unwrap();
    fs::rename(backup.path(), db.path()).unwrap();

    drop(paypal);
    let reopened = Archive::write(&address(&db, ""), "paypal").await.unwrap();
    let change = upsert(rows(-1..0, "1"));
    reopened.commit(vec![change]).await.unwrap();
    drop(stripe);
    drop(reopened);
    for (file, count) in [(db, "3"), (aside, "500")] {
        assert_eq!(file.rows(COUNT).await, [count]);
        assert_eq!(file.rows("PRAGMA integrity_check").await, ["ok"]);
    }
}

#[tokio::test]
async fn a_resting_writer_keeps_its_lock_and_goes_on_with_whatever_is_at_the_path() {
    let (db, aside) = (Scratch::sqlite(), Scratch::sqlite());
    let archive = filled(&db, 3).await;
    archive.pause().await;
    fs::rename(db.path(), aside.path()).unwrap();
    assert_eq!(db.files(), [".books.db._paysluice.stripe.lock"]);
    assert_eq!(aside.rows(COUNT).await, ["3"]);

    assert!(archive.state().await.unwrap().is_empty());
    archive.create(&[sales()]).await.unwrap();
    archive.commit(vec![upsert(rows(0..1, "1"))]).await.unwrap();
    assert_eq!(db.rows(COUNT).await, ["1"]);
    Archive::read(&address(&db, "")).await.unwrap();
}
