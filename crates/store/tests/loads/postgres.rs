//! What only PostgreSQL has: binary values, schemas, and text that it cannot hold.

use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{Target, Transactions};
use proptest::{
    prelude::*,
    strategy::ValueTree,
    test_runner::{RngSeed, TestRunner},
};

use crate::support::*;

/// With a check, a table takes its rows from arrays and not by COPY.
const NO_COPY: &str = "ALTER TABLE t ADD CHECK (true)";

#[tokio::test]
async fn every_type_arrives_by_copy_by_arrays_and_by_query() {
    let db = Scratch::postgres().await;
    let query = Target::Query("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)".into());
    for target in [append(), after(NO_COPY), query] {
        db.load(target, every_type()).await.unwrap();
        let values = "007 'é'|[1.10]|t|-9223372036854775808|0.25|-12345678901234567890.000000001\
                      |1999-12-31|1969-07-20 20:17:40.5+00";
        let rows = db.rows("DELETE FROM t RETURNING *").await;
        assert_eq!(rows, [values, &["NULL"; 8].join("|")]);
    }
}

#[tokio::test]
async fn any_amount_arrives_exactly() {
    let mut runner = TestRunner::new(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    });
    let any = "-?[1-9][0-9]{0,28}(\\.[0-9]{0,8}[1-9])?|-?0\\.0{0,8}[1-9]|10{0,28}";
    let mut texts = vec!["0".to_owned()];
    texts.extend((0..3000).map(|_| any.new_tree(&mut runner).unwrap().current()));
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let db = Scratch::postgres().await;
    for declared in ["numeric", "text"] {
        db.run(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (n serial, amount {declared})"
        ))
        .await;
        db.load(append(), amounts(&texts)).await.unwrap();
        assert_eq!(db.rows("SELECT amount FROM t ORDER BY n").await, texts);
    }
}

#[tokio::test]
async fn text_goes_into_the_types_that_read_it_exactly() {
    let db = Scratch::postgres().await;
    db.run("CREATE TYPE state AS ENUM ('paid'); CREATE DOMAIN code AS char(3)")
        .await;
    for (declared, text, stored) in [
        ("jsonb", r#"{"a":1.10}"#, r#"{"a": 1.10}"#),
        ("json", r#"{"a":"\u0000"}"#, r#"{"a":"\u0000"}"#),
        (
            "timestamptz",
            "2026-03-01T01:00:00+0100",
            "2026-03-01 00:00:00+00",
        ),
        ("state", "paid", "paid"),
        ("code", "EUR", "EUR"),
    ] {
        db.run(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (id text UNIQUE, note {declared})"
        ))
        .await;
        db.load(append(), notes(&[("1", text)])).await.unwrap();
        db.load(upsert(), notes(&[("2", text)])).await.unwrap();
        assert_eq!(db.rows("SELECT note FROM t").await, [stored; 2]);
    }
    let error = db
        .load(upsert(), notes(&[("3", "EURO")]))
        .await
        .unwrap_err();
    assert_says(error, "too long");
}

#[tokio::test]
async fn a_domain_or_a_time_that_would_round_is_refused() {
    let db = Scratch::postgres().await;
    db.run("CREATE DOMAIN cents AS numeric(12,2); CREATE TABLE t (amount cents, id text, note timestamptz(0))").await;
    for schema in [amounts(&[]).schema(), &notes_schema()] {
        assert_says(db.mismatch(append(), schema).await, "could round");
    }
}

#[tokio::test]
async fn nul_and_half_surrogates_are_replaced_and_reported() {
    let db = Scratch::postgres().await;
    let log = Log::start();
    let schema = Schema::new([
        Field::nullable("name", Type::Text),
        Field::nullable("content", Type::Json),
    ]);
    let columns = [
        Column::Text(vec![Some("Ada\0".into()), Some(r"\u0000".into())]),
        Column::Json(vec![Some(r#""\u0000""#.into()), Some(r#""\ud800""#.into())]),
    ];
    let batch = Batch::new(schema, columns).unwrap();
    for target in [
        append(),
        Target::Query("INSERT INTO t VALUES (?, ?::jsonb)".into()),
    ] {
        db.load(target, batch.clone()).await.unwrap();
        let rows = db.rows("DELETE FROM t RETURNING *").await;
        assert_eq!(rows, ["Ada\u{fffd}|\"\u{fffd}\"", "\\u0000|\"\u{fffd}\""]);
    }
    let log = log.text();
    for warning in [
        "1 value(s) of column `name`",
        "2 value(s) of column `content`",
    ] {
        assert_eq!(log.matches(warning).count(), 2, "{log}");
    }
    assert!(!log.contains("Ada"));
}

#[tokio::test]
async fn a_missing_schema_is_created_within_the_transaction() {
    let db = Scratch::postgres().await;
    let name = format!("{}_new.t", db.unique);
    let target = table(|options| options.table = format!("postgres.{name}"));
    let mut load = plan(
        &db.url,
        target.clone(),
        &notes_schema(),
        &Transactions::default(),
    );
    load.open().await.unwrap();
    load.abort().await;
    let found = db
        .rows(&format!("SELECT to_regnamespace('{}_new')", db.unique))
        .await;
    assert_eq!(found, ["NULL"]);
    db.load(target, notes(&[("1", "a")])).await.unwrap();
    assert_eq!(db.rows(&format!("TABLE {name}")).await, ["1|a"]);
}

#[tokio::test]
async fn a_partitioned_table_takes_upserts() {
    let db = Scratch::postgres().await;
    db.run(
        "CREATE TABLE t (id text, note text, PRIMARY KEY (id) INCLUDE (note)) PARTITION BY LIST (id);
         CREATE TABLE rest PARTITION OF t DEFAULT",
    )
    .await;
    db.load(append(), notes(&[("1", "a")])).await.unwrap();
    db.load(upsert(), notes(&[("1", "b")])).await.unwrap();
    assert_eq!(db.notes().await, ["1|b"]);
}

#[tokio::test]
async fn a_procedure_cannot_commit_and_a_trigger_cannot_quote_a_row() {
    let db = Scratch::postgres().await;
    db.load(append(), notes(&[("1", "old")])).await.unwrap();
    let commits = after("DELETE FROM t; DO $$ BEGIN COMMIT; END $$");
    assert_says(
        db.load(commits, notes(&[])).await.unwrap_err(),
        "inside the load's transaction",
    );
    let raises = after(
        "CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS $$
         BEGIN RAISE '%', new.note USING ERRCODE = '42703', COLUMN = new.note; END $$;
         CREATE TRIGGER x BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()",
    );
    let error = db.load(raises, notes(&[("2", "Ada")])).await.unwrap_err();
    assert!(!error.to_string().contains("Ada"), "{error}");
    assert_says(error, "42703");
    assert_eq!(db.notes().await, ["1|old"]);
}

#[tokio::test]
async fn one_table_through_two_different_sessions_is_refused_instead_of_deadlocking() {
    let db = Scratch::postgres().await;
    let job = Transactions::default();
    let mut first = plan(&db.url, append(), &notes_schema(), &job);
    first.open().await.unwrap();
    let second = plan(
        &format!("{},public", db.url),
        append(),
        &notes_schema(),
        &job,
    );
    assert_says(
        complete(second, []).await.unwrap_err(),
        "same connection settings",
    );
}
