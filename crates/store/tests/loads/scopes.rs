//! Scopes, stamps and the record of changed days.

use paysluice_schema::Value;
use paysluice_store::{Archive, Change, Filter, Select, TableDef};

use crate::{
    archive::{address, rows, sales},
    support::{Scratch, in_both_databases},
};

const DAY: i64 = 86_400;

fn table() -> TableDef {
    sales().scoped_by("shop").stamped("created")
}

fn upsert(ids: std::ops::Range<i64>, amount: &str) -> Vec<Change> {
    let (table, rows) = (table(), rows(ids, amount));
    vec![Change::Upsert { table, rows }]
}

async fn writer(db: &Scratch, scope: &str) -> Archive {
    let archive = Archive::write(&address(db, ""), scope).await.unwrap();
    archive.create(&[table()]).await.unwrap();
    archive.scoped(scope)
}

/// The ids and the days that a commit stamps.
async fn stamped_by(db: &Scratch, archive: &Archive, changes: Vec<Change>) -> [Vec<String>; 2] {
    let last = db
        .rows("SELECT max(changed_at) FROM _changed_days")
        .await
        .remove(0);
    archive.commit(changes).await.unwrap();
    [
        db.rows(&format!(
            "SELECT id FROM sales WHERE _synced_at > '{last}' ORDER BY 1"
        ))
        .await,
        db.rows(&format!(
            "SELECT day FROM _changed_days WHERE changed_at > '{last}' ORDER BY 1"
        ))
        .await,
    ]
}

in_both_databases! {
    async fn scopes_with_the_same_keys_never_see_or_change_each_other(db) {
        let (first, second) = (writer(&db, "a").await, writer(&db, "b").await);
        first.commit(upsert(0..3, "1")).await.unwrap();
        second.commit(upsert(0..3, "2")).await.unwrap();
        second.commit(vec![
            Change::set(&table(), Filter::all(), "amount", Value::Null),
            Change::Replace { table: table(), filter: Filter::all(), rows: vec![rows(2..4, "3")] },
            Change::Rescope { table: table(), to: "c".into() },
        ]).await.unwrap();

        let all = Select::new(&table(), Filter::all()).ascending("id");
        assert_eq!(first.select(all.clone()).await.unwrap(), [rows(0..3, "1")]);
        assert_eq!(first.scoped("c").select(all).await.unwrap(), [rows(2..4, "3")]);
        assert_eq!(second.count_in(&table(), Filter::all()).await.unwrap(), 0);
    }

    async fn each_kind_of_change_stamps_its_rows_and_days_and_no_others(db) {
        let archive = writer(&db, "a").await;
        for id in [0, DAY, 2 * DAY] {
            archive.commit(upsert(id..id + 2, "1")).await.unwrap();
        }
        let with_id = |id| Filter::all().is("id", Value::Int(id));
        let set = |id| vec![Change::set(&table(), with_id(id), "amount", Value::Null)];
        let delete = |id| vec![Change::Replace { table: table(), filter: with_id(id), rows: Vec::new() }];
        let moved = Change::set(&table(), with_id(1), "created", Value::Timestamp("1970-02-01T00:00:00Z".parse().unwrap()));
        for (changes, ids, days) in [
            (upsert(0..2, "1"), &[][..], &[][..]),
            (upsert(1..3, "2"), &["1", "2"], &["1970-01-01"]),
            (set(DAY), &["86400"], &["1970-01-02"]),
            (set(DAY), &[], &[]),
            (delete(2 * DAY), &[], &["1970-01-03"]),
            (delete(2 * DAY), &[], &[]),
            (vec![moved], &["1"], &["1970-01-01", "1970-02-01"]),
        ] {
            assert_eq!(stamped_by(&db, &archive, changes).await, [ids, days]);
        }
    }

    async fn a_deferred_index_is_built_when_it_is_asked_for(db) {
        let table = sales().deferred_index(&["id", "amount"]);
        let archive = Archive::write(&address(&db, ""), "a").await.unwrap();
        archive.create(std::slice::from_ref(&table)).await.unwrap();
        db.run("CREATE INDEX _sales_3 ON sales (id); DROP INDEX _sales_3").await;
        archive.complete_indexes(&table).await.unwrap();
        db.run("DROP INDEX _sales_3").await;
    }
}

#[tokio::test]
async fn no_writer_commits_a_later_stamp_before_an_earlier_one() {
    let db = Scratch::postgres().await;
    let (slow, quick) = (writer(&db, "slow").await, writer(&db, "quick").await);
    db.run(
        "CREATE TABLE arrivals (position serial, shop text);
         CREATE FUNCTION arrive() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
            IF new.shop = ''slow'' THEN PERFORM pg_sleep(0.5); END IF;
            INSERT INTO arrivals (shop) VALUES (new.shop); RETURN new; END';
         CREATE TRIGGER arrive AFTER INSERT ON sales FOR EACH ROW EXECUTE FUNCTION arrive()",
    )
    .await;
    let overtaking = async {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        quick.commit(upsert(DAY..DAY + 1, "1")).await
    };
    let (one, other) = tokio::join!(slow.commit(upsert(0..1, "1")), overtaking);
    one.and(other).unwrap();
    assert_eq!(
        db.rows("SELECT shop FROM sales ORDER BY _synced_at").await,
        db.rows("SELECT shop FROM arrivals ORDER BY position").await
    );
}
