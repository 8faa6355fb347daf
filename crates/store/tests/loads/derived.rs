//! Columns that are computed from others, and that later releases add.

use std::{ops::Range, slice, sync::Arc};

use paysluice_schema::{Batch, Column, Field, Type, Value};
use paysluice_store::{Archive, Change, ErrorKind, Filter, Select, TableDef, Upgrade, UpgradeStep};

use crate::{
    archive::address,
    rewrite::{people, people_fields, people_with, persons, shop, stamped_by},
    support::{Log, Scratch, assert_says, in_both_databases},
};

const OWN_COLUMNS: usize = 4;

/// `people` with derived columns, which its schema has before `name`. Each holds ten times the id,
/// and null where that is 0.
fn release(derived: &[&str]) -> TableDef {
    let mut fields = people_fields();
    fields.splice(
        2..2,
        derived.iter().map(|&it| Field::nullable(it, Type::Decimal)),
    );
    let fill = |rows: &Batch| {
        let mut columns = rows.columns().to_vec();
        columns[2..rows.columns().len() - 2].fill(tenfold(rows));
        Ok(Batch::new(rows.schema().clone(), columns).unwrap())
    };
    people_with(fields).derived(derived.iter().copied(), Arc::new(fill))
}

fn tenfold(rows: &Batch) -> Arc<Column> {
    let cell = |row| match rows.columns()[0].get(row) {
        Value::Int(id @ 1..) => (id * 10).to_string().parse().ok(),
        _ => None,
    };
    Column::Decimal((0..rows.len()).map(cell).collect()).into()
}

fn rows_of(table: &TableDef, ids: Range<i64>) -> Batch {
    let (rows, derived) = (persons(ids), table.schema().fields().len() - OWN_COLUMNS);
    let mut columns = rows.columns().to_vec();
    columns.splice(2..2, vec![tenfold(&rows); derived]);
    Batch::new(table.schema().clone(), columns).unwrap()
}

fn upsert(table: &TableDef, ids: Range<i64>) -> Vec<Change> {
    let (table, rows) = (table.clone(), rows_of(table, ids));
    vec![Change::Upsert { table, rows }]
}

async fn writer(db: &Scratch, name: &str) -> Archive {
    let archive = Archive::write(&address(db, ""), name).await.unwrap();
    archive.scoped(name)
}

async fn create(archive: &Archive, table: &TableDef) {
    archive.create(slice::from_ref(table)).await.unwrap();
}

async fn columns(db: &Scratch, table: &str) -> String {
    let sql = match db.is_sqlite() {
        true => format!("SELECT name FROM pragma_table_info('{table}')"),
        false => format!(
            "SELECT attname FROM pg_attribute WHERE attrelid = '{table}'::regclass \
             AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        ),
    };
    db.rows(&sql).await.join(" ")
}

/// One column's values by scope and id, through SQL.
async fn values(db: &Scratch, column: &str) -> String {
    let sql = format!("SELECT CAST({column} AS integer) FROM people ORDER BY shop, id");
    db.rows(&sql).await.join(" ")
}

/// How many values the archive reads from one column.
async fn count_read(archive: &Archive, table: &TableDef, column: &str) -> usize {
    let select = Select::new(table, Filter::all()).columns(&[column]);
    let batches = archive.select(select).await.unwrap();
    let cells = batches
        .iter()
        .flat_map(|it| (0..it.len()).flat_map(|row| it.row(row)));
    cells.filter(|cell| *cell != Value::Null).count()
}

async fn in_format_1(db: &Scratch) {
    let table = TableDef::new("people", people().schema().clone()).key(&["id"]);
    let archive = writer(db, "a").await;
    create(&archive, &table).await;
    archive.commit(upsert(&table, 0..3)).await.unwrap();
    db.run("UPDATE _paysluice SET value = '1' WHERE key = 'format'")
        .await;
}

fn upgrade(table: &TableDef, steps: Vec<UpgradeStep>) -> Upgrade {
    Upgrade {
        tables: vec![table.clone()],
        scope: "a".into(),
        steps,
        ..Upgrade::default()
    }
}

in_both_databases! {
    async fn missing_columns_read_as_null_until_they_are_added_and_filled_in_all_scopes(db) {
        let (archive, table) = (shop(&db, "a", 0..2).await, release(&["fee"]));
        shop(&db, "b", 2..3).await;
        db.run(
            "CREATE VIEW named AS SELECT name FROM people; CREATE INDEX by_name ON people (name);
             CREATE TABLE log (id bigint)",
        ).await;
        db.add_trigger("hook", "AFTER UPDATE ON people", "INSERT INTO log VALUES (new.id)").await;
        assert!(table.is_derived("fee") && !table.is_derived("name"));
        assert_eq!(["name", "fee", "other"].map(|it| archive.has_column(&table, it)), [true, false, false]);
        archive.commit(upsert(&table, 3..4)).await.unwrap();
        assert_eq!(count_read(&archive, &table, "fee").await, 0);

        let stamped = stamped_by(&db, create(&archive, &table)).await;
        assert_eq!(stamped, [["1", "2", "3"], ["1970-01-02", "1970-01-03", "1970-01-04"]]);
        assert!(archive.has_column(&table, "fee"));
        archive.commit(upsert(&table, 4..5)).await.unwrap();
        assert_eq!(values(&db, "fee").await, "NULL 10 30 40 20");
        assert_eq!(count_read(&archive, &table, "fee").await, 3);
        assert_eq!(db.rows("SELECT count(*) FROM log").await, ["3"]);
        db.run("DROP VIEW named; DROP INDEX by_name").await;

        let later = release(&["fee", "tax"]).index(&["tax"]);
        archive.pause().await;
        assert!(!archive.ensure(slice::from_ref(&later), |_| Some(Change::state("reset", 1))).await.unwrap());
        assert!(!archive.state().await.unwrap().contains_key("reset"));
        assert_eq!(values(&db, "tax").await, "NULL 10 30 40 20");
        db.run("DROP INDEX _people_1").await;
    }

    async fn a_new_and_an_upgraded_table_have_the_same_columns_and_all_their_days(db) {
        in_format_1(&db).await;
        let (archive, table) = (writer(&db, "a").await, release(&["fee", "tax"]));
        assert!(!archive.has_column(&table, "fee"));
        let with_fee = Select::new(&table, Filter::all().not_null("fee"));
        let counting = UpgradeStep::rewriting(vec![with_fee], |read| {
            Ok(vec![Change::state("filled", read[0].iter().map(Batch::len).sum::<usize>())])
        });
        archive.upgrade(upgrade(&table, vec![counting])).await.unwrap();

        assert_eq!(archive.state().await.unwrap()["filled"], "2");
        assert_eq!(values(&db, "tax").await, "NULL 10 20");
        let days = db.rows("SELECT day FROM _changed_days ORDER BY 1").await;
        assert_eq!(days, ["1970-01-01", "1970-01-02", "1970-01-03"]);
        let new = Archive::write(&address(&db, "new_"), "a").await.unwrap();
        create(&new, &table).await;
        assert!(new.has_column(&table, "tax"));
        for name in ["people", "new_people"] {
            assert_eq!(columns(&db, name).await, "id created name content shop _synced_at fee tax");
        }
    }

    async fn a_fill_that_fails_adds_nothing(db) {
        let archive = shop(&db, "a", 0..2).await;
        let failing = release(&["fee"]).derived(["fee"], Arc::new(|_| Err("no luck".into())));
        assert_says(archive.create(slice::from_ref(&failing)).await.unwrap_err(), "no luck");
        assert!(!archive.has_column(&failing, "fee"));
        create(&archive, &release(&["fee"])).await;
        assert_eq!(values(&db, "fee").await, "NULL 10");
    }

    async fn a_users_column_with_the_name_of_a_new_one_stays_theirs_for_good(db) {
        let (archive, table) = (shop(&db, "a", 0..2).await, release(&["fee", "tax"]));
        db.run("ALTER TABLE people ADD COLUMN FEE text; UPDATE people SET fee = '7'").await;
        let log = Log::start();
        for _ in 0..2 {
            create(&archive, &table).await;
        }
        archive.commit(upsert(&table, 1..3)).await.unwrap();
        assert_eq!(log.text().matches("a column `fee` of your own").count(), 1);
        assert_eq!([values(&db, "fee").await, values(&db, "tax").await], ["7 7 NULL", "NULL 10 20"]);
        assert_eq!(count_read(&archive, &table, "fee").await, 0);

        db.run("ALTER TABLE people DROP COLUMN fee").await;
        create(&archive, &table).await;
        assert!(!archive.has_column(&table, "fee"));
        db.run("DROP TABLE people").await;
        create(&archive, &table).await;
        assert!(archive.has_column(&table, "fee"));
    }

    async fn an_older_release_reads_but_does_not_write_even_if_it_was_running(db) {
        let (older, table) = (writer(&db, "a").await, release(&["fee"]));
        create(&older, &table).await;
        older.commit(upsert(&table, 0..2)).await.unwrap();
        create(&writer(&db, "b").await, &release(&["fee", "tax"])).await;

        let writing = older.commit(upsert(&table, 2..3)).await.unwrap_err();
        for error in [writing, older.create(slice::from_ref(&table)).await.unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::Mismatch);
            assert_says(error, "`tax`, which this one cannot keep up to date; upgrade paysluice");
        }
        let reader = Archive::read(&address(&db, "")).await.unwrap();
        assert_eq!(count_read(&reader, &table, "fee").await, 1);
    }

    async fn a_dropped_column_stops_nobody_and_is_filled_again(db) {
        let (archive, table) = (writer(&db, "a").await, release(&["fee", "tax"]));
        create(&archive, &table).await;
        archive.commit(upsert(&table, 0..2)).await.unwrap();
        db.run("ALTER TABLE people DROP COLUMN fee").await;

        archive.commit(upsert(&table, 2..3)).await.unwrap();
        let reader = Archive::snapshot(&address(&db, "")).await.unwrap();
        for reader in [reader, archive.clone()] {
            for _ in 0..2 {
                assert_eq!(count_read(&reader, &table, "fee").await, 0);
                assert_eq!(count_read(&reader, &table, "tax").await, 2);
                reader.state().await.unwrap();
            }
        }
        create(&archive, &table).await;
        assert_eq!(values(&db, "fee").await, "NULL 10 20");
        assert_eq!(count_read(&archive, &table, "fee").await, 2);
    }

    async fn of_several_writers_one_fills_and_all_then_write_the_columns(db) {
        let (first, second) = (shop(&db, "a", 1..2).await, shop(&db, "b", 2..3).await);
        let unaware = shop(&db, "c", 3..4).await;
        let fill = crate::rewrite::editing(3, |_, name| format!("{name}!"));
        let table = release(&["fee"]).derived(["fee"], fill);
        tokio::join!(create(&first, &table), create(&second, &table));

        assert_eq!(db.rows("SELECT DISTINCT name FROM people").await, ["n!"]);
        assert!(first.has_column(&table, "fee") && second.has_column(&table, "fee"));
        for archive in [first, second, unaware] {
            archive.commit(upsert(&table, 4..5)).await.unwrap();
        }
        assert_eq!(values(&db, "fee").await, "NULL 40 NULL 40 NULL 40");
    }

    async fn a_wide_table_is_filled_written_and_read(db) {
        check_wide_table(&db).await;
    }
}

/// PostgreSQL's functions take at most 100 arguments.
async fn check_wide_table(db: &Scratch) {
    let names = Vec::from_iter((0..130).map(|number| format!("c{number}")));
    let table = release(&Vec::from_iter(names.iter().map(String::as_str)));
    let archive = shop(db, "a", 0..300).await;
    create(&archive, &table).await;
    archive.commit(upsert(&table, 300..900)).await.unwrap();
    db.run("UPDATE people SET c129 = NULL WHERE id > 600").await;
    archive.commit(upsert(&table, 600..900)).await.unwrap();
    assert_eq!(count_read(&archive, &table, "c129").await, 899);
}

#[tokio::test]
async fn a_wide_table_works_behind_a_pooler() {
    check_wide_table(&Scratch::pooled().await).await;
}

#[tokio::test]
async fn only_the_owner_adds_columns_and_grants_survive() {
    let mut db = Scratch::postgres().await;
    let (owner, table) = (shop(&db, "a", 0..2).await, release(&["fee"]));
    let role = db.become_role().await;
    db.run(&format!(
        "GRANT ALL ON ALL TABLES IN SCHEMA {role} TO {role}"
    ))
    .await;
    let guest = writer(&db, "b").await;
    let error = guest.create(slice::from_ref(&table)).await.unwrap_err();
    assert_says(error, "only the table's owner may add");

    create(&owner, &table).await;
    create(&guest, &table).await;
    guest.commit(upsert(&table, 2..3)).await.unwrap();
    assert_eq!(values(&db, "fee").await, "NULL 10 20");
}

#[tokio::test]
async fn a_description_becomes_the_comment_of_a_table_that_has_none() {
    const COMMENT: &str = "SELECT obj_description('people'::regclass)";
    const TEXT: &str = r"The shop's people, \' $1; --";
    let db = Scratch::postgres().await;
    in_format_1(&db).await;
    let (archive, table) = (writer(&db, "a").await, people().described(TEXT));
    archive.upgrade(upgrade(&table, Vec::new())).await.unwrap();
    assert_eq!(db.rows(COMMENT).await, [TEXT]);

    for (sql, derived, comment) in [
        ("COMMENT ON TABLE people IS 'mine'", &["fee"][..], "mine"),
        ("COMMENT ON TABLE people IS NULL", &["fee", "tax"], TEXT),
        ("DROP TABLE people", &[], TEXT),
    ] {
        db.run(sql).await;
        create(&archive, &release(derived).described(TEXT)).await;
        assert_eq!(db.rows(COMMENT).await, [comment]);
    }
    let file = Scratch::sqlite();
    create(&writer(&file, "a").await, &table).await;
}
