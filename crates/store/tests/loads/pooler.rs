//! PostgreSQL behind the real PgBouncer, in transaction mode.

use std::time::Duration;

use futures_util::{FutureExt, TryStreamExt, future::join_all};
use paysluice_store::{Archive, Change, ErrorKind, Filter, Select, Target, Transactions};
use tokio::time::{sleep, timeout};

use crate::{
    archive::{address, filled, rows, sales, upsert},
    sql::Sql,
    support::*,
    unchanged::{lines_are, with_lines},
};

const EXPIRE: &str = "UPDATE _paysluice_lease SET expires_at = now() - interval '1s'";
const LEASES: &str = "SELECT writer FROM _paysluice_lease ORDER BY 1";

async fn writer(db: &Scratch) -> Result<Archive, paysluice_store::Error> {
    Archive::write(&address(db, ""), "stripe").await
}

async fn until_any(db: &Scratch, query: &str) {
    let polling = async {
        while db.rows(query).await.is_empty() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(Duration::from_secs(60), polling).await.unwrap();
}

/// Looks at each of the pool's three sessions, as another program would get them.
pub(crate) async fn assert_nothing_is_left(db: &Scratch) {
    let left = "SELECT name FROM pg_settings WHERE source = 'session'
            AND name NOT IN ('application_name', 'client_encoding')
        UNION ALL SELECT statement FROM pg_prepared_statements
        UNION ALL SELECT name FROM pg_cursors
        UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()";
    let mut others = Vec::new();
    for _ in 0..3 {
        let url = from_xtask("PAYSLUICE_TEST_PGBOUNCER_URL");
        let other = Sql::connect(&db.in_own_database(&url)).await;
        other.run("BEGIN").await;
        assert_eq!(other.rows(left).await, [""; 0]);
        others.push(other);
    }
}

#[tokio::test]
async fn an_archive_is_written_and_read_and_leaves_nothing_on_a_session() {
    let mut db = Scratch::pooled().await;
    db.url += "&options=-c%20DateStyle%3DGerman";
    let archive = with_lines(&db).await;
    archive
        .commit(lines_are(&[("a", "2"), ("e", "1")]))
        .await
        .unwrap();
    let breach = Change::set(
        &sales(),
        Filter::all(),
        "created",
        paysluice_schema::Value::Null,
    );
    archive.commit(vec![breach]).await.unwrap_err();
    // A call that is dropped midway, as by a signal.
    assert!(
        archive
            .commit(vec![upsert(rows(9..99, "1"))])
            .now_or_never()
            .is_none()
    );
    archive.pause().await;

    let all = || Select::new(&sales(), Filter::all()).ascending("id");
    let reader = Archive::read(&address(&db, "")).await.unwrap();
    assert_eq!(reader.select(all()).await.unwrap(), [rows(0..3, "1")]);
    let snapshot = Archive::snapshot(&address(&db, "")).await.unwrap();
    archive.commit(vec![upsert(rows(3..4, "1"))]).await.unwrap();
    let scanned: Vec<_> = snapshot.scan(all()).try_collect().await.unwrap();
    assert_eq!(scanned, [rows(0..3, "1")]);
    drop(snapshot);
    Archive::check_writable(&address(&db, "")).await.unwrap();
    assert_eq!(db.rows("SELECT id FROM lines ORDER BY 1").await, ["a", "e"]);
    assert_nothing_is_left(&db).await;
}

#[tokio::test]
async fn loads_leave_nothing_prepared_and_follow_options_that_the_pooler_refuses() {
    let mut db = Scratch::pooled().await;
    db.url += "&options=-c%20search_path%3Dshop";
    db.run(
        "CREATE SCHEMA shop; SET search_path = shop; CREATE TYPE mood AS ENUM ('glad');
         CREATE TABLE moods (id text, note mood)",
    )
    .await;
    for _ in 0..2 {
        db.load(replace(), many_notes()).await.unwrap();
        let query = || Target::Query("INSERT INTO moods VALUES (?, ?)".into());
        db.load(query(), notes(&[("1", "sad")])).await.unwrap_err();
        db.load(query(), notes(&[("1", "glad")])).await.unwrap();
    }
    let counts = "SELECT (SELECT count(*) FROM t), count(*) FROM moods";
    assert_eq!(db.rows(counts).await, ["4000|2"]);
    assert_nothing_is_left(&db).await;
}

#[tokio::test]
async fn a_load_that_is_given_up_in_a_slow_statement_frees_its_table() {
    let db = Scratch::pooled().await;
    let job = Transactions::default();
    let mut slow = plan(
        &db.url,
        after("SELECT pg_sleep(600)"),
        &notes_schema(),
        &job,
    );
    let is_sleeping = "SELECT 1 FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'";
    tokio::select! {
        outcome = slow.open() => panic!("{outcome:?}"),
        () = until_any(&db, is_sleeping) => {}
    }
    slow.abort().await;
    db.load(append(), notes(&[("1", "one")])).await.unwrap();
}

#[tokio::test]
async fn one_of_many_first_runs_gets_the_lock_and_none_leaves_a_table() {
    let db = Scratch::pooled().await;
    let outcomes = join_all([(); 4].map(|()| writer(&db))).await;
    let refusals: Vec<_> = outcomes.iter().filter_map(|it| it.as_ref().err()).collect();
    assert_eq!(refusals.len(), 3);
    assert!(
        refusals
            .iter()
            .all(|it| it.kind() == ErrorKind::Unavailable)
    );
    drop(Archive::write(&address(&db, ""), "paypal").await.unwrap());
    assert_eq!(db.rows(LEASES).await, ["stripe"]);

    drop(outcomes);
    let tables = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'";
    assert_eq!(db.rows(tables).await, [""; 0]);
}

#[tokio::test]
async fn direct_and_pooled_writers_keep_each_other_out_until_they_end() {
    let pooled = Scratch::pooled().await;
    let direct = pooled.without_pooler();
    for (first, second) in [(&pooled, &direct), (&direct, &pooled)] {
        let holder = filled(first, 1).await;
        assert_says(writer(second).await.unwrap_err(), "another run");
        drop(holder);
        assert_eq!(pooled.rows(LEASES).await, [""; 0]);
    }
    writer(&pooled).await.unwrap();
}

#[tokio::test]
async fn a_run_whose_lease_has_been_taken_over_can_never_commit() {
    let pooled = Scratch::pooled().await;
    for successor in [&pooled, &pooled.without_pooler()] {
        let stalled = filled(&pooled, 1).await;
        // Its keeper may just have renewed it.
        loop {
            pooled.run(EXPIRE).await;
            if writer(successor).await.is_ok() {
                break;
            }
        }
        let error = stalled
            .commit(vec![upsert(rows(1..2, "1"))])
            .await
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_says(error, "lost its lock");
        // This is how a repeating sync learns that it must open the archive again.
        stalled.state().await.unwrap_err();
        assert_eq!(pooled.rows("SELECT count(*) FROM sales").await, ["1"]);
    }
}

#[tokio::test]
async fn an_expired_lease_is_not_taken_over_in_the_middle_of_a_commit() {
    let db = Scratch::pooled().await;
    let archive = filled(&db, 1).await;
    db.run(&format!("{EXPIRE}; COMMIT; BEGIN; LOCK TABLE sales"))
        .await;
    let rival = async {
        let waiting = "SELECT 1 FROM pg_locks WHERE relation = 'sales'::regclass AND NOT granted";
        until_any(&db, waiting).await;
        let outcome = writer(&db).await;
        db.run("COMMIT").await;
        outcome
    };
    let (commit, rival) = tokio::join!(archive.commit(vec![upsert(rows(1..2, "1"))]), rival);
    commit.unwrap();
    assert_says(rival.unwrap_err(), "another run");
}

#[tokio::test]
async fn a_resting_writer_renews_its_lease_for_less_than_a_minute() {
    let db = Scratch::pooled().await;
    let archive = filled(&db, 1).await;
    archive.pause().await;
    let valid = "SELECT 1 FROM _paysluice_lease WHERE expires_at BETWEEN now() AND now() + '1min'";
    assert_eq!(db.rows(valid).await, ["1"]);
    db.run(EXPIRE).await;
    until_any(&db, valid).await;
}
