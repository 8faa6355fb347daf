//! A load is one transaction, in every database.

use std::time::Duration;

use paysluice_store::{ErrorKind, SchemaMode, Target, Transactions};
use tokio::time::timeout;

use crate::support::*;

const GLANCE: Duration = Duration::from_millis(100);

in_every_database! {
    async fn readers_see_the_old_rows_until_the_commit(db) {
        let recreate = table(|options| options.schema_save_mode = SchemaMode::Recreate);
        for target in [replace(), recreate, after("DELETE FROM t")] {
            db.load(replace(), notes(&[("1", "old")])).await.unwrap();
            let mut load = plan(&db.url, target, &notes_schema(), &Transactions::default());
            load.open().await.unwrap();
            load.write(many_notes()).await.unwrap();
            load.prepare().await.unwrap();
            assert_eq!(db.notes().await, ["1|old"]);
            load.commit().await.unwrap();
            assert_eq!(db.rows("SELECT id, count(*) FROM t GROUP BY id").await, ["many|4000"]);
        }
    }

    async fn an_aborted_load_undoes_its_custom_sql_and_its_rows(db) {
        db.load(append(), notes(&[("1", "old")])).await.unwrap();
        let target = after("UPDATE t SET note = 'a;b'; INSERT INTO t VALUES ('0', 'made')");
        let mut load = plan(&db.url, target.clone(), &notes_schema(), &Transactions::default());
        load.open().await.unwrap();
        load.write(many_notes()).await.unwrap();
        load.abort().await;
        assert_eq!(db.notes().await, ["1|old"]);
        db.load(target, notes(&[("2", "new")])).await.unwrap();
        assert_eq!(db.notes().await, ["0|made", "1|a;b", "2|new"]);
    }

    async fn two_runs_of_a_delete_then_load_job_take_turns(db) {
        // The first round races to create the table, the second to delete its rows.
        for _ in 0..2 {
            let run = || plan(&db.url, after("DELETE FROM t"), &notes_schema(), &Transactions::default());
            let mut first = run();
            first.open().await.unwrap();
            first.write(notes(&[("1", "first")])).await.unwrap();
            first.prepare().await.unwrap();
            let mut second = tokio::spawn(complete(run(), [notes(&[("1", "second")])]));
            assert!(timeout(GLANCE, &mut second).await.is_err());
            first.commit().await.unwrap();
            second.await.unwrap().unwrap();
            assert_eq!(db.notes().await, ["1|second"]);
        }
    }

    async fn a_lock_that_is_held_too_long_means_try_later(db) {
        let mut holder = plan(&db.url, append(), &notes_schema(), &Transactions::default());
        holder.open().await.unwrap();
        let late = plan(&db.impatient_url(), append(), &notes_schema(), &Transactions::default());
        let error = complete(late, []).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_says(error, "holds a lock");
    }

    async fn a_load_that_waits_for_a_lock_can_be_aborted(db) {
        let run = || plan(&db.url, append(), &notes_schema(), &Transactions::default());
        let (mut holder, mut waiter) = (run(), run());
        holder.open().await.unwrap();
        assert!(timeout(GLANCE, waiter.open()).await.is_err());
        waiter.abort().await;
        holder.write(notes(&[("1", "held")])).await.unwrap();
        holder.prepare().await.unwrap();
        holder.commit().await.unwrap();
        assert_eq!(db.notes().await, ["1|held"]);
    }

    async fn loads_of_one_job_share_a_transaction_however_the_url_is_spelled(db) {
        let job = Transactions::default();
        let alias = db.url.replace("127.0.0.1", "localhost").replace("/books", "/./books");
        let mut loads = [&db.url, &alias].map(|url| plan(url, replace(), &notes_schema(), &job));
        for load in &mut loads {
            load.open().await.unwrap();
        }
        for (load, id) in loads.iter_mut().zip(["1", "2"]) {
            assert_says(load.commit().await.unwrap_err(), "must be prepared");
            load.write(notes(&[(id, "both")])).await.unwrap();
            load.prepare().await.unwrap();
        }
        for load in &mut loads {
            load.commit().await.unwrap();
        }
        assert_eq!(db.notes().await, ["1|both", "2|both"]);
    }

    async fn a_load_cannot_commit_after_another_of_its_transaction_failed(db) {
        db.run("CREATE TABLE t (id varchar(99) UNIQUE, note text)").await;
        let job = Transactions::default();
        let [mut good, mut bad] = [(); 2].map(|()| plan(&db.url, append(), &notes_schema(), &job));
        good.open().await.unwrap();
        bad.open().await.unwrap();
        for load in [&mut good, &mut bad] {
            load.write(notes(&[("1", "twice")])).await.unwrap();
        }
        good.prepare().await.unwrap();
        bad.prepare().await.unwrap_err();
        good.commit().await.unwrap_err();
        good.abort().await;
        assert_eq!(db.notes().await, [""; 0]);
    }

    async fn errors_name_the_constraint_and_never_a_value(db) {
        db.run("CREATE TABLE t (id varchar(99) UNIQUE, note text, CONSTRAINT short CHECK (length(note) < 9))").await;
        let query = Target::Query("INSERT INTO t VALUES (?, ?)".into());
        for target in [append(), query] {
            for (rows, named) in [
                (&[("ada@example.com", "a"), ("ada@example.com", "b")][..], "id"),
                (&[("1", "ada@example.com")], "short"),
            ] {
                let error = db.load(target.clone(), notes(rows)).await.unwrap_err();
                assert!(!format!("{error} {error:?}").contains("ada"), "{error}");
                assert_says(error, named);
            }
        }
        let error = db.mismatch(after("SELECT 1; DELETE 'sk_secret'"), &notes_schema()).await;
        assert!(!error.contains("sk_secret"), "{error}");
        assert_says(error, "statement 2 of `custom_sql`");
    }
}

// MySQL defers no constraint, and takes no DDL in `custom_sql`.
in_both_databases! {
    async fn an_aborted_load_undoes_the_tables_that_its_custom_sql_made(db) {
        let target = after("CREATE TABLE made (x text)");
        let mut load = plan(&db.url, target.clone(), &notes_schema(), &Transactions::default());
        load.open().await.unwrap();
        load.abort().await;
        db.load(target, notes(&[])).await.unwrap();
        assert_eq!(db.rows("SELECT count(*) FROM made").await, ["0"]);
    }

    async fn deferred_constraints_fail_before_the_commit(db) {
        db.run(
            "CREATE TABLE parent (id text PRIMARY KEY);
             CREATE TABLE t (id text REFERENCES parent DEFERRABLE INITIALLY DEFERRED, note text)",
        ).await;
        let mut load = plan(&db.url, append(), &notes_schema(), &Transactions::default());
        load.open().await.unwrap();
        load.write(notes(&[("1", "orphan")])).await.unwrap();
        assert_says(load.prepare().await.unwrap_err(), "foreign key");
    }
}
