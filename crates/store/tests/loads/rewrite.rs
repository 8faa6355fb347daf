//! Passing all of a table's rows through a function.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Error, Rewrite, TableDef};

use crate::{
    archive::address,
    pooler::assert_nothing_is_left,
    support::{Scratch, assert_says, in_both_databases},
    unchanged::{lines, with_lines},
};

pub(crate) const NAME: usize = 2;
pub(crate) const CONTENT: usize = 3;

pub(crate) fn people_fields() -> Vec<Field> {
    vec![
        Field::required("id", Type::Int),
        Field::required("created", Type::Timestamp),
        Field::nullable("name", Type::Text),
        Field::required("content", Type::Json),
    ]
}

pub(crate) fn people_with(fields: Vec<Field>) -> TableDef {
    let table = TableDef::new("people", Schema::new(fields)).key(&["id"]);
    table.scoped_by("shop").stamped("created")
}

pub(crate) fn people() -> TableDef {
    people_with(people_fields())
}

/// Each is called `n`, and is created on the day of their id.
pub(crate) fn persons(ids: Range<i64>) -> Batch {
    let created = ids.clone().map(|id| Timestamp::from_second(id * 86_400));
    let content = ids.clone().map(|id| format!(r#"{{"id":{id},"a":1e2}}"#));
    let columns = [
        Column::Int(ids.clone().map(Some).collect()),
        Column::Timestamp(created.map(Result::ok).collect()),
        Column::Text(ids.map(|_| Some("n".into())).collect()),
        Column::Json(content.map(Some).collect()),
    ];
    Batch::new(people().schema().clone(), columns).unwrap()
}

/// A writer for the scope, which has these people.
pub(crate) async fn shop(db: &Scratch, scope: &str, ids: Range<i64>) -> Archive {
    let archive = Archive::write(&address(db, ""), scope).await.unwrap();
    archive.create(&[people()]).await.unwrap();
    let (archive, table, rows) = (archive.scoped(scope), people(), persons(ids));
    let upsert = Change::Upsert { table, rows };
    archive.commit(vec![upsert]).await.unwrap();
    archive
}

pub(crate) fn with_column(rows: &Batch, at: usize, column: Column) -> Batch {
    let mut columns = rows.columns().to_vec();
    columns[at] = column.into();
    Batch::new(rows.schema().clone(), columns).unwrap()
}

/// Replaces the texts or JSON of one column. `edit` also gets the first cell of the row.
pub(crate) fn editing(at: usize, edit: fn(Value<'_>, &str) -> String) -> Rewrite {
    Arc::new(move |rows| {
        let cell = |row| match rows.columns()[at].get(row) {
            Value::Text(text) | Value::Json(text) => Some(edit(rows.columns()[0].get(row), text)),
            _ => None,
        };
        let cells = (0..rows.len()).map(cell).collect();
        Ok(match rows.columns()[at].ty() {
            Type::Json => with_column(rows, at, Column::Json(cells)),
            _ => with_column(rows, at, Column::Text(cells)),
        })
    })
}

fn exclaiming() -> Rewrite {
    editing(NAME, |_, name| format!("{name}!"))
}

pub(crate) async fn rewrite(
    archive: &Archive,
    table: TableDef,
    rewrite: Rewrite,
) -> Result<(), Error> {
    let change = Change::Rewrite { table, rewrite };
    archive.commit(vec![change]).await
}

/// The ids and the days that a step stamps.
pub(crate) async fn stamped_by(db: &Scratch, step: impl Future) -> [Vec<String>; 2] {
    let last = db.rows("SELECT max(changed_at) FROM _changed_days").await;
    step.await;
    let since = format!("> '{}' ORDER BY 1", last[0]);
    let ids = format!("SELECT id FROM people WHERE _synced_at {since}");
    let days = format!("SELECT day FROM _changed_days WHERE changed_at {since}");
    [db.rows(&ids).await, db.rows(&days).await]
}

async fn names(db: &Scratch) -> Vec<String> {
    let sql = "SELECT shop, name, count(*) FROM people GROUP BY 1, 2 ORDER BY 1, 2";
    db.rows(sql).await
}

in_both_databases! {
    async fn each_row_of_the_scope_or_of_all_is_passed_once_a_page_at_a_time(db) {
        let first = shop(&db, "a", 0..2500).await;
        shop(&db, "b", 0..1000).await;
        db.run(
            "ALTER TABLE people ADD COLUMN note text; UPDATE people SET note = 'mine';
             CREATE INDEX by_name ON people (shop, name)",
        ).await;
        let largest = Arc::new(AtomicUsize::new(0));
        let seen = Arc::clone(&largest);
        let measuring: Rewrite = Arc::new(move |rows| {
            seen.fetch_max(rows.len(), Ordering::Relaxed);
            exclaiming()(rows)
        });
        rewrite(&first, people(), measuring).await.unwrap();
        assert_eq!(names(&db).await, ["a|n!|2500", "b|n|1000"]);
        assert_eq!(largest.load(Ordering::Relaxed), 1000);

        let unscoped = Archive::write(&address(&db, ""), "all").await.unwrap();
        let twice = vec![Change::Rewrite { table: people(), rewrite: exclaiming() }; 2];
        unscoped.commit(twice).await.unwrap();
        assert_eq!(names(&db).await, ["a|n!!!|2500", "b|n!!|1000"]);
        assert_eq!(db.rows("SELECT DISTINCT note FROM people").await, ["mine"]);
    }

    async fn equal_rows_of_a_table_with_no_key_are_each_rewritten(db) {
        let archive = with_lines(&db).await;
        rewrite(&archive, lines(), editing(0, |_, id| id.repeat(2))).await.unwrap();
        assert_eq!(db.rows("SELECT id FROM lines ORDER BY 1").await, ["aa", "aa", "bb", "cc"]);
    }

    async fn only_rows_whose_values_change_are_stamped_with_their_old_and_new_days(db) {
        let archive = shop(&db, "a", 0..3).await;
        db.add_trigger("hook", "AFTER DELETE ON people", "DELETE FROM people").await;
        let respelling = editing(CONTENT, |id, _| match id {
            Value::Int(1) => r#"{"a":101,"id":1}"#.into(),
            Value::Int(id) => format!(r#"{{"\u0061":100.0,"id":{id}}}"#),
            _ => unreachable!(),
        });
        let step = async { rewrite(&archive, people(), respelling).await.unwrap() };
        assert_eq!(stamped_by(&db, step).await, [["1"], ["1970-01-02"]]);

        let moving: Rewrite = Arc::new(|rows| {
            let time = |row| match rows.columns()[0].get(row) {
                Value::Int(2) => Timestamp::from_second(9 * 86_400).ok(),
                Value::Int(id) => Timestamp::from_second(id * 86_400).ok(),
                _ => None,
            };
            Ok(with_column(rows, 1, Column::Timestamp((0..rows.len()).map(time).collect())))
        });
        let step = async { rewrite(&archive, people(), moving).await.unwrap() };
        assert_eq!(stamped_by(&db, step).await, [&["2"][..], &["1970-01-03", "1970-01-10"]]);
    }

    async fn only_the_columns_that_change_in_a_row_are_set(db) {
        let archive = shop(&db, "a", 0..3).await;
        db.run("CREATE TABLE log (id bigint)").await;
        db.add_trigger("hook", "AFTER UPDATE OF content ON people", "INSERT INTO log VALUES (new.id)").await;
        let emptying = editing(CONTENT, |id, old| if id == Value::Int(1) { "{}" } else { old }.into());
        rewrite(&archive, people(), Arc::new(move |rows| exclaiming()(&emptying(rows)?))).await.unwrap();
        assert_eq!(names(&db).await, ["a|n!|3"]);
        assert_eq!(db.rows("SELECT id FROM log").await, ["1"]);
    }

    async fn the_key_and_the_scope_never_change(db) {
        let table = people().scoped_by("name");
        let archive = Archive::write(&address(&db, ""), "a").await.unwrap();
        archive.create(std::slice::from_ref(&table)).await.unwrap();
        archive.commit(vec![Change::Upsert { table: table.clone(), rows: persons(0..1) }]).await.unwrap();
        let moving = |rows: &Batch| exclaiming()(&with_column(rows, 0, Column::Int(vec![Some(7)])));
        rewrite(&archive, table, Arc::new(moving)).await.unwrap();
        assert_eq!(db.rows("SELECT id, name FROM people").await, ["0|n"]);
    }

    async fn a_function_that_fails_or_gives_other_rows_changes_nothing(db) {
        let archive = shop(&db, "a", 0..1001).await;
        let on_last_page = |fault: fn(&Batch) -> Result<Batch, String>| -> Rewrite {
            Arc::new(move |rows| if rows.len() == 1 { fault(rows) } else { exclaiming()(rows) })
        };
        for (faulty, message) in [
            (on_last_page(|_| Err("no salt".into())), "`people`: no salt"),
            (on_last_page(|rows| Ok(rows.take(&[]))), "their number or their columns"),
            (on_last_page(|_| Ok(crate::archive::rows(0..1, "1"))), "their number or their columns"),
        ] {
            assert_says(rewrite(&archive, people(), faulty).await.unwrap_err(), message);
            assert_eq!(names(&db).await, ["a|n|1001"]);
        }
        rewrite(&archive, people(), Arc::new(|rows| Ok(persons(0..rows.len() as i64)))).await.unwrap();
    }

    async fn a_trigger_may_do_anything_but_keep_rows_from_being_as_they_were_written(db) {
        let archive = shop(&db, "a", 0..1500).await;
        db.skip("UPDATE", "people").await;
        assert_says(rewrite(&archive, people(), exclaiming()).await.unwrap_err(), "did not take the rows");
        db.drop_hook().await;
        for body in [
            "UPDATE people SET content = '[]' WHERE id = new.id AND id = 3",
            "UPDATE people SET content = '[]' WHERE id = 1499 AND new.id = 0",
            "DELETE FROM people WHERE id = 1499 AND new.id = 0",
            "INSERT INTO people SELECT -1, new.created, 'n', new.content, 'a', new.created WHERE new.id = 0",
        ] {
            db.add_trigger("hook", "AFTER UPDATE OF name ON people", body).await;
            let error = rewrite(&archive, people(), exclaiming()).await.unwrap_err();
            assert_says(&error, "did not take the rows");
            assert_says(&error, "has a trigger");
            db.drop_hook().await;
        }
        assert_eq!(names(&db).await, ["a|n|1500"]);

        db.run("ALTER TABLE people ADD COLUMN note text").await;
        let noting = "UPDATE people SET note = 'seen' WHERE id = new.id";
        db.add_trigger("hook", "AFTER UPDATE OF content ON people", noting).await;
        rewrite(&archive, people(), editing(CONTENT, |_, _| r#"{"bb":1e2,"a":"\u00e9"}"#.into())).await.unwrap();
        assert_eq!(db.rows("SELECT count(note) FROM people").await, ["1500"]);
    }
}

#[tokio::test]
async fn a_damaged_cell_is_given_as_null_and_stays_unless_it_gets_a_value() {
    let db = Scratch::sqlite();
    let archive = shop(&db, "a", 0..2).await;
    db.run("UPDATE people SET created = 'soon', name = x'00' WHERE id = 1")
        .await;
    let mending: Rewrite = Arc::new(|rows| {
        assert_eq!(rows.columns()[1].get(1), Value::Null);
        let names = Column::Text(vec![Some("m".into()); 2]);
        Ok(with_column(rows, NAME, names))
    });
    rewrite(&archive, people(), mending).await.unwrap();
    let damaged = db.rows("SELECT created, name FROM people WHERE id = 1");
    assert_eq!(damaged.await, ["soon|m"]);
}

#[tokio::test]
async fn a_rewrite_works_behind_a_pooler_and_leaves_no_cursor() {
    let db = Scratch::pooled().await;
    let archive = shop(&db, "a", 0..2001).await;
    let failing = Arc::new(|_: &Batch| Err("no salt".into()));
    rewrite(&archive, people(), failing).await.unwrap_err();
    rewrite(&archive, people(), exclaiming()).await.unwrap();
    assert_eq!(names(&db).await, ["a|n!|2001"]);
    drop(archive);
    assert_nothing_is_left(&db).await;
}
