//! From format 1 to format 2.

use paysluice_schema::{Batch, Column, Field, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef, Upgrade, UpgradeStep};

use crate::{
    archive::{address, filled, rows, sales},
    support::{Scratch, in_both_databases},
};

const FORMAT: &str = "SELECT value FROM _paysluice WHERE key = 'format'";

/// `sales` with a column that format 1 lacks.
fn ranked() -> TableDef {
    let old = sales().schema().clone();
    let fields = old.fields().iter().cloned();
    let schema = old.with_fields(fields.chain([Field::nullable("rank", Type::Int)]));
    let table = TableDef::new("sales", schema).key(&["id"]).added(&["rank"]);
    table
        .index(&["created"])
        .index(&["amount"])
        .index(&["rank"])
}

fn ranked_row(id: i64, rank: Option<i64>) -> Batch {
    let mut columns = rows(id..id + 1, "1").columns().to_vec();
    columns.push(Column::Int(vec![rank]).into());
    Batch::new(ranked().schema().clone(), columns).unwrap()
}

fn rank(id: i64, rank: i64) -> Change {
    let (table, rows) = (ranked(), ranked_row(id, Some(rank)));
    Change::Upsert { table, rows }
}

pub(crate) fn upgrade(tables: &[TableDef], changes: Vec<Change>) -> Upgrade {
    Upgrade {
        tables: tables.to_vec(),
        steps: vec![UpgradeStep::changing(changes)],
        ..Upgrade::default()
    }
}

pub(crate) async fn in_format_1(db: &Scratch) {
    drop(filled(db, 3).await);
    assert_eq!(db.rows(FORMAT).await, ["2"]);
    db.run("UPDATE _paysluice SET value = '1' WHERE key = 'format'")
        .await;
}

in_both_databases! {
    async fn format_1_reads_null_for_added_columns_and_is_written_without_them(db) {
        in_format_1(&db).await;
        let reader = Archive::snapshot(&address(&db, "")).await.unwrap();
        let unranked = Filter::all().is("rank", Value::Null);
        let in_order = Select::new(&ranked(), unranked.clone()).ascending("rank").descending("id");
        assert_eq!(reader.select(in_order.offset(2)).await.unwrap(), [ranked_row(0, None)]);
        let with_rank = Select::new(&ranked(), Filter::all().not_null("rank"));
        assert_eq!(reader.select(with_rank).await.unwrap(), []);
        assert_eq!(reader.count_in(&ranked(), unranked).await.unwrap(), 3);

        let writer = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        writer.create(&[ranked()]).await.unwrap();
        writer.commit(vec![rank(3, 7)]).await.unwrap();
        assert_eq!(db.rows("SELECT * FROM sales WHERE id = 3").await[0].split('|').count(), 3);
        assert!(writer.needs_upgrade().await.unwrap());
    }

    async fn an_upgrade_happens_once_and_keeps_what_the_user_has_added(db) {
        in_format_1(&db).await;
        db.run(
            "ALTER TABLE sales ADD COLUMN note text; UPDATE sales SET note = 'mine';
             CREATE INDEX by_note ON sales (note); CREATE VIEW notes AS SELECT id, note FROM sales",
        ).await;
        let first = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        let second = Archive::write(&address(&db, ""), "paypal").await.unwrap();
        let tables = [ranked(), TableDef::new("absent", ranked().schema().clone()).added(&["rank"])];
        let (one, other) = tokio::join!(
            first.upgrade(upgrade(&tables, vec![rank(0, 7)])),
            second.upgrade(upgrade(&tables, vec![rank(1, 7)])),
        );
        one.and(other).unwrap();

        assert_eq!(db.rows("SELECT count(rank) FROM sales").await, ["1"]);
        assert_eq!(db.rows(FORMAT).await, ["2"]);
        for (writer, id) in [(&first, 3), (&second, 4)] {
            writer.commit(vec![rank(id, 1)]).await.unwrap();
        }
        let second_last = Select::new(&ranked(), Filter::all()).descending("rank").ascending("id");
        assert_eq!(first.select(second_last.offset(1).limit(1)).await.unwrap(), [ranked_row(3, Some(1))]);
        assert_eq!(db.rows("SELECT count(note) FROM notes").await, ["3"]);
        db.run("DROP INDEX by_note; DROP INDEX _sales_3").await;
    }

    async fn an_upgrade_that_fails_leaves_format_1(db) {
        in_format_1(&db).await;
        let writer = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        let breach = Change::set(&ranked(), Filter::all(), "created", Value::Null);
        writer.upgrade(upgrade(&[ranked()], vec![rank(0, 7), breach])).await.unwrap_err();

        assert_eq!(db.rows(FORMAT).await, ["1"]);
        assert_eq!(db.rows("SELECT * FROM sales").await[0].split('|').count(), 3);
        writer.commit(vec![rank(5, 1)]).await.unwrap();
        writer.upgrade(upgrade(&[ranked()], vec![rank(0, 7)])).await.unwrap();
        assert_eq!(db.rows("SELECT id FROM sales WHERE rank = 7").await, ["0"]);
    }

    async fn a_users_column_with_the_name_of_an_added_one_stays_theirs(db) {
        in_format_1(&db).await;
        db.run("ALTER TABLE sales ADD COLUMN rank text; UPDATE sales SET rank = 'mine'").await;
        let writer = Archive::write(&address(&db, ""), "stripe").await.unwrap();
        writer.upgrade(upgrade(&[ranked()], vec![rank(0, 7)])).await.unwrap();
        writer.create(&[ranked()]).await.unwrap();
        writer.commit(vec![rank(1, 7)]).await.unwrap();

        assert_eq!(db.rows("SELECT DISTINCT rank FROM sales").await, ["mine"]);
        let first = Select::new(&ranked(), Filter::all()).ascending("id").limit(1);
        assert_eq!(writer.select(first).await.unwrap(), [ranked_row(0, None)]);
    }
}
