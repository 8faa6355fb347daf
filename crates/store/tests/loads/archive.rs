use futures_util::TryStreamExt;
use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{
    Address, Archive, Change, Database, ErrorKind, Filter, Login, Select, TableDef,
};

use crate::support::{Scratch, in_both_databases};

pub(crate) fn address(db: &Scratch, prefix: &str) -> Address {
    let database = Database::from_url(&db.url, &Login::default(), &|_| None).unwrap();
    Address::new(database, None, prefix.into()).unwrap()
}

pub(crate) fn sales() -> TableDef {
    let schema = Schema::new([
        Field::required("id", Type::Int),
        Field::required("created", Type::Timestamp),
        Field::nullable("amount", Type::Decimal),
    ]);
    let table = TableDef::new("sales", schema).key(&["id"]);
    table.index(&["created"]).index(&["amount"])
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Each row is created half a second after the second of its id.
pub(crate) fn rows(ids: std::ops::Range<i64>, amount: &str) -> Batch {
    let created = ids.clone().map(|id| Timestamp::new(id, 500_000_000).ok());
    let columns = [
        Column::Int(ids.clone().map(Some).collect()),
        Column::Timestamp(created.collect()),
        Column::Decimal(ids.map(|_| amount.parse().ok()).collect()),
    ];
    Batch::new(sales().schema().clone(), columns).unwrap()
}

pub(crate) fn upsert(rows: Batch) -> Change {
    let table = sales();
    Change::Upsert { table, rows }
}

pub(crate) async fn filled(db: &Scratch, count: i64) -> Archive {
    let archive = Archive::write(&address(db, ""), "stripe").await.unwrap();
    archive.create(&[sales()]).await.unwrap();
    let changes = vec![upsert(rows(0..count, "1")), Change::state("sales.at", 1)];
    archive.commit(changes).await.unwrap();
    archive
}

in_both_databases! {
    async fn every_type_is_read_back_as_it_was_written(db) {
        let columns = [
            Column::Text(vec![Some("it's é".into()), None]),
            Column::Json(vec![Some("[1]".into()), None]),
            Column::Bool(vec![Some(true), None]),
            Column::Int(vec![Some(i64::MIN), None]),
            Column::Float(vec![Some(0.1), None]),
            Column::Decimal(vec!["-99999999999999999999999999999.000000001".parse().ok(), None]),
            Column::Date(vec!["2026-03-01".parse().ok(), None]),
            Column::Timestamp(vec![Some(at(1)), None]),
        ];
        let fields = columns.iter().map(|it| Field::nullable(format!("{:?}", it.ty()), it.ty()));
        let table = TableDef::new("all", Schema::new(fields));
        let rows = Batch::new(table.schema().clone(), columns).unwrap();
        let archive = Archive::write(&address(&db, "eu_"), "stripe").await.unwrap();
        archive.create(std::slice::from_ref(&table)).await.unwrap();
        let change = Change::Upsert { table: table.clone(), rows: rows.clone() };
        archive.commit(vec![change]).await.unwrap();

        assert_eq!(archive.select(Select::new(&table, Filter::all())).await.unwrap(), [rows]);
        assert_eq!(db.rows("SELECT count(*) FROM eu_all").await, ["2"]);
    }

    async fn changes_apply_in_order_and_filters_find_their_rows(db) {
        let archive = filled(&db, 10).await;
        let ids = |ids: &[i64]| Filter::all().one_of("id", Column::Int(ids.iter().copied().map(Some).collect()));
        let changes = vec![
            upsert(rows(8..12, "2")),
            Change::Replace {
                table: sales(),
                filter: Filter::all().within("created", &(at(2)..at(9))),
                rows: vec![rows(5..6, "3")],
            },
            Change::set(&sales(), ids(&[0, 11, 99]), "amount", Value::Null),
            Change::set(&sales(), ids(&[]), "amount", Value::Null),
            Change::State { key: "sales.at".into(), value: None },
        ];
        archive.commit(changes).await.unwrap();

        let stored = db.rows("SELECT id, CAST(amount AS integer) FROM sales ORDER BY id").await;
        assert_eq!(stored, ["0|NULL", "1|1", "5|3", "9|2", "10|2", "11|NULL"]);
        assert!(!archive.state().await.unwrap().contains_key("sales.at"));
        let newest = Select::new(&sales(), Filter::all().not_null("amount")).descending("created");
        assert_eq!(archive.select(newest.limit(1)).await.unwrap(), [rows(10..11, "2")]);
        assert_eq!(archive.count("sales", Filter::all().is("amount", Value::Null)).await.unwrap(), 2);
    }

    async fn a_commit_that_fails_leaves_neither_rows_nor_state_and_the_next_works(db) {
        let archive = filled(&db, 1).await;
        let breach = Change::set(&sales(), Filter::all(), "created", Value::Null);
        let changes = vec![upsert(rows(1..5, "1")), Change::state("sales.at", 5), breach];
        archive.commit(changes).await.unwrap_err();

        assert_eq!(archive.state().await.unwrap()["sales.at"], "1");
        archive.commit(vec![upsert(rows(7..8, "1"))]).await.unwrap();
        assert_eq!(db.rows("SELECT id FROM sales ORDER BY id").await, ["0", "7"]);
    }

    async fn a_lock_keeps_out_only_the_same_writer_of_the_same_tables(db) {
        let first = filled(&db, 1).await;
        let second = Archive::write(&address(&db, ""), "stripe").await;
        assert_eq!(second.unwrap_err().kind(), ErrorKind::Unavailable);

        let beside = Archive::write(&address(&db, ""), "paypal").await.unwrap();
        beside.commit(vec![upsert(rows(1..2, "1"))]).await.unwrap();
        Archive::write(&address(&db, "eu_"), "stripe").await.unwrap();
        drop(first);
        Archive::write(&address(&db, ""), "stripe").await.unwrap();
    }

    async fn a_scan_streams_beside_commits_and_a_snapshot_sees_none_of_them(db) {
        let archive = filled(&db, 9000).await;
        let snapshot = Archive::snapshot(&address(&db, "")).await.unwrap();
        let (mut scan, mut scanned) = (archive.scan(Select::new(&sales(), Filter::all())), 0);
        while let Some(batch) = scan.try_next().await.unwrap() {
            scanned += batch.len() as i64;
            archive.commit(vec![upsert(rows(-scanned..1 - scanned, "1"))]).await.unwrap();
        }
        assert_eq!(scanned, 9000);

        let mut unfinished = snapshot.scan(Select::new(&sales(), Filter::all()));
        unfinished.try_next().await.unwrap();
        drop(unfinished);
        assert_eq!(snapshot.count("sales", Filter::all()).await.unwrap(), 9000);
        assert_eq!(archive.count("sales", Filter::all()).await.unwrap(), 9009);
        snapshot.commit(vec![Change::state("a", 1)]).await.unwrap_err();
    }

    async fn a_table_of_someone_elses_is_refused_and_nothing_is_made(db) {
        db.run("CREATE TABLE sales (id integer); INSERT INTO sales VALUES (7)").await;
        let archive = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        let error = archive.create(&[sales()]).await.unwrap_err();

        assert!(error.to_string().contains("no sync made it"), "{error}");
        assert_eq!(db.rows("SELECT * FROM sales").await, ["7"]);
        assert!(Archive::find(&address(&db, "")).await.unwrap().is_none());
    }

    async fn a_dropped_table_is_made_again_and_its_position_forgotten(db) {
        drop(filled(&db, 1).await);
        db.run("DROP TABLE sales").await;
        let archive = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        assert!(archive.tables().await.unwrap().is_empty());
        archive.create(&[sales()]).await.unwrap();

        assert_eq!(archive.tables().await.unwrap(), ["sales"]);
        assert!(!archive.state().await.unwrap().contains_key("sales.at"));
    }

    async fn a_newer_format_is_refused_by_readers_and_writers(db) {
        drop(filled(&db, 1).await);
        db.run("UPDATE _paysluice SET value = '3' WHERE key = 'format'").await;
        let (address, before) = (address(&db, ""), std::fs::read(db.path()).ok());

        for outcome in [Archive::read(&address).await, Archive::write(&address, "stripe").await] {
            assert!(outcome.unwrap_err().to_string().contains("format 3"));
        }
        assert!(std::fs::read(db.path()).ok() == before);
    }
}

#[tokio::test]
async fn a_server_session_bounds_its_waits_and_reads_dates_in_any_date_style() {
    let mut db = Scratch::postgres().await;
    db.url += "&options=-c%20DateStyle%3DGerman";
    let archive = filled(&db, 1).await;
    db.run(
        "CREATE VIEW own AS SELECT date '2026-03-01' AS day,
            current_setting('lock_timeout') AS lock, current_setting('tcp_keepalives_idle') AS idle",
    )
    .await;
    let schema = Schema::new([
        Field::required("day", Type::Date),
        Field::required("lock", Type::Text),
        Field::required("idle", Type::Text),
    ]);
    let select = Select::new(&TableDef::new("own", schema), Filter::all());
    let batches = archive.select(select).await.unwrap();
    let day = Value::Date("2026-03-01".parse().unwrap());
    let expected = [day, Value::Text("1min"), Value::Text("15")];
    assert_eq!(Vec::from_iter(batches[0].row(0)), expected);
}

#[test]
fn a_prefix_that_would_need_quotes_and_a_schema_in_sqlite_are_refused() {
    let option = |schema: Option<&str>, prefix: &str| {
        let address = Address::new(
            Database::file("a.db"),
            schema.map(Into::into),
            prefix.into(),
        );
        address.unwrap_err().option
    };
    for prefix in ["a-b", "A", "1", "a\"", &"a".repeat(21)] {
        assert_eq!(option(None, prefix), "--prefix");
    }
    assert_eq!(option(Some("eu"), ""), "--schema");
}
