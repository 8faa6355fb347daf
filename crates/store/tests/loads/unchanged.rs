//! An archive writes only what has changed, whatever users have done to its tables.

use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
use paysluice_store::{Archive, Change, Filter, Select, TableDef};
use proptest::{
    collection::vec,
    strategy::{Strategy, ValueTree},
    test_runner::TestRunner,
};

use crate::{
    archive::{address, filled, rows, sales, upsert},
    support::{Scratch, assert_says, in_both_databases},
};

/// A table whose rows may repeat.
pub(crate) fn lines() -> TableDef {
    let schema = Schema::new([
        Field::nullable("id", Type::Text),
        Field::required("amount", Type::Decimal),
        Field::required("content", Type::Json),
    ]);
    TableDef::new("lines", schema.with_repeating_rows()).identified_by(&["id"])
}

/// JSON that `jsonb` gives back in another spelling.
const CONTENT: &str = r#"{"bb":1e2,"a":"\u00e9\u0000"}"#;

/// Makes these ids and amounts all the rows of [`lines`].
pub(crate) fn lines_are(rows: &[(&str, &str)]) -> Vec<Change> {
    let columns = [
        Column::Text(rows.iter().map(|row| Some(row.0.into())).collect()),
        Column::Decimal(rows.iter().map(|row| row.1.parse().ok()).collect()),
        Column::Json(vec![Some(CONTENT.into()); rows.len()]),
    ];
    vec![Change::Replace {
        table: lines(),
        filter: Filter::all(),
        rows: vec![Batch::new(lines().schema().clone(), columns).unwrap()],
    }]
}

const FIRST: [(&str, &str); 4] = [("a", "1"), ("a", "1"), ("b", "2"), ("c", "3")];
/// Takes a deletion, an update and an insertion.
const SECOND: [(&str, &str); 4] = [("a", "1"), ("b", "2.125"), ("c", "3"), ("d", "4.125")];

pub(crate) async fn with_lines(db: &Scratch) -> Archive {
    let archive = filled(db, 3).await;
    archive.create(&[lines()]).await.unwrap();
    archive.commit(lines_are(&FIRST)).await.unwrap();
    archive
}

/// The ids and amounts, in order.
async fn stored(archive: &Archive) -> Vec<String> {
    let batches = archive
        .select(Select::new(&lines(), Filter::all()))
        .await
        .unwrap();
    let text = |batch: &Batch, row| match Vec::from_iter(batch.row(row))[..] {
        [Value::Text(id), Value::Decimal(amount), _] => format!("{id} {amount}"),
        _ => panic!("a null"),
    };
    let mut rows = Vec::from_iter(
        batches
            .iter()
            .flat_map(|it| (0..it.len()).map(|row| text(it, row))),
    );
    rows.sort();
    rows
}

fn texts(rows: &[(&str, &str)]) -> Vec<String> {
    let mut texts = Vec::from_iter(rows.iter().map(|(id, amount)| format!("{id} {amount}")));
    texts.sort();
    texts
}

impl Scratch {
    pub(crate) fn is_sqlite(&self) -> bool {
        self.url.starts_with("jdbc:sqlite")
    }

    /// `when` is as in `AFTER INSERT ON lines`. `body` is one statement.
    pub(crate) async fn add_trigger(&self, name: &str, when: &str, body: &str) {
        let sql = if self.is_sqlite() {
            format!("CREATE TRIGGER {name} {when} BEGIN {body}; END")
        } else {
            format!(
                "CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql
                    AS $$ BEGIN {body}; RETURN NULL; END $$;
                 CREATE TRIGGER {name} {when} FOR EACH ROW EXECUTE FUNCTION {name}()"
            )
        };
        self.run(&sql).await;
    }

    /// A trigger that keeps the row from being written.
    pub(crate) async fn skip(&self, event: &str, table: &str) {
        let body = if self.is_sqlite() {
            "SELECT RAISE(IGNORE)"
        } else {
            "NULL"
        };
        self.add_trigger("hook", &format!("BEFORE {event} ON {table}"), body)
            .await;
    }

    pub(crate) async fn drop_hook(&self) {
        let sql = if self.is_sqlite() {
            "DROP TRIGGER hook"
        } else {
            "DROP FUNCTION hook CASCADE"
        };
        self.run(sql).await;
    }

    /// Notes each write to the table in `audit`.
    async fn audit(&self, table: &str) {
        self.run("CREATE TABLE audit (event text)").await;
        for event in ["insert", "update", "delete"] {
            let body = format!("INSERT INTO audit VALUES ('{event}')");
            let when = format!("AFTER {event} ON {table}");
            self.add_trigger(&format!("on_{event}"), &when, &body).await;
        }
    }

    async fn audited(&self) -> Vec<String> {
        self.rows("SELECT event FROM audit ORDER BY event").await
    }
}

async fn assert_refused(archive: &Archive, changes: Vec<Change>, parts: &[&str]) {
    let error = archive.commit(changes).await.unwrap_err();
    for part in parts {
        assert_says(&error, part);
    }
}

in_both_databases! {
    async fn an_upsert_or_a_set_writes_only_the_rows_that_differ(db) {
        let archive = filled(&db, 3).await;
        db.audit("sales").await;
        let one = Value::Decimal("1".parse().unwrap());
        let set_all = || Change::set(&sales(), Filter::all(), "amount", one);
        archive.commit(vec![upsert(rows(0..3, "1.00")), set_all()]).await.unwrap();
        assert_eq!(db.audited().await, [""; 0]);

        archive.commit(vec![upsert(rows(2..4, "2"))]).await.unwrap();
        assert_eq!(db.audited().await, ["insert", "update"]);
        archive.commit(vec![set_all()]).await.unwrap();
        assert_eq!(db.audited().await, ["insert", "update", "update", "update"]);
    }

    async fn a_replacement_by_key_writes_only_the_rows_that_differ(db) {
        let archive = filled(&db, 3).await;
        db.audit("sales").await;
        let fresh = vec![rows(1..3, "1"), rows(2..4, "2")];
        let change = Change::Replace { table: sales(), filter: Filter::all(), rows: fresh };
        archive.commit(vec![change]).await.unwrap();

        assert_eq!(db.audited().await, ["delete", "insert", "update"]);
        let stored = db.rows("SELECT id, CAST(amount AS integer) FROM sales ORDER BY id").await;
        assert_eq!(stored, ["1|1", "2|2", "3|2"]);
    }

    async fn a_replacement_keeps_a_users_column_in_equal_and_in_changed_rows(db) {
        let archive = with_lines(&db).await;
        db.run("ALTER TABLE lines ADD COLUMN note text; UPDATE lines SET note = 'on ' || id").await;
        db.audit("lines").await;
        archive.commit(lines_are(&FIRST)).await.unwrap();
        assert_eq!(db.audited().await, [""; 0]);

        archive.commit(lines_are(&SECOND)).await.unwrap();
        assert_eq!(db.audited().await, ["delete", "insert", "update"]);
        assert_eq!(stored(&archive).await, texts(&SECOND));
        assert_eq!(db.rows("SELECT note FROM lines ORDER BY id").await, ["on a", "on b", "on c", "NULL"]);
    }

    async fn any_replacement_leaves_exactly_the_fresh_rows(db) {
        let archive = with_lines(&db).await;
        let mut runner = TestRunner::deterministic();
        let multisets = vec(("[a-c]", "[1-3]"), 0..9);
        for _ in 0..60 {
            let fresh = multisets.new_tree(&mut runner).unwrap().current();
            let fresh = Vec::from_iter(fresh.iter().map(|(id, amount)| (&**id, &**amount)));
            archive.commit(lines_are(&fresh)).await.unwrap();
            assert_eq!(stored(&archive).await, texts(&fresh));
        }
    }

    async fn a_trigger_that_fills_a_users_column_in_all_rows_does_no_harm(db) {
        let archive = with_lines(&db).await;
        db.run("ALTER TABLE lines ADD COLUMN total integer").await;
        let body = "UPDATE lines SET total = (SELECT count(*) FROM lines)";
        db.add_trigger("on_delete", "AFTER DELETE ON lines", body).await;
        db.add_trigger("on_insert", "AFTER INSERT ON lines", body).await;
        archive.commit(lines_are(&SECOND)).await.unwrap();

        assert_eq!(stored(&archive).await, texts(&SECOND));
        assert_eq!(db.rows("SELECT DISTINCT total FROM lines").await, ["4"]);
    }

    async fn a_trigger_that_skips_a_write_fails_the_commit(db) {
        let archive = with_lines(&db).await;
        for (event, fault) in [("DELETE", "too many"), ("UPDATE", "other values"), ("INSERT", "missing")] {
            db.skip(event, "lines").await;
            assert_refused(&archive, lines_are(&SECOND), &["`lines`", fault, "trigger"]).await;
            assert_eq!(stored(&archive).await, texts(&FIRST));
            db.drop_hook().await;
        }
        let clear = Change::Replace { table: sales(), filter: Filter::all(), rows: Vec::new() };
        let unset = Change::set(&sales(), Filter::all().not_null("amount"), "amount", Value::Null);
        for (event, change) in [
            ("DELETE", clear),
            ("UPDATE", unset),
            ("UPDATE", upsert(rows(0..1, "2"))),
            ("INSERT", upsert(rows(5..6, "2"))),
        ] {
            db.skip(event, "sales").await;
            assert_refused(&archive, vec![change], &["`sales`", "trigger"]).await;
            db.drop_hook().await;
        }
    }

    async fn a_trigger_that_doubles_or_alters_a_row_fails_the_commit(db) {
        let archive = with_lines(&db).await;
        for body in [
            "INSERT INTO lines SELECT 'copy', amount, content FROM lines WHERE id = 'd' AND NEW.id = 'd'",
            "UPDATE lines SET amount = '4.13' WHERE id = NEW.id",
        ] {
            db.add_trigger("hook", "AFTER INSERT ON lines", body).await;
            assert_refused(&archive, lines_are(&SECOND), &["`lines`", "trigger"]).await;
            assert_eq!(stored(&archive).await, texts(&FIRST));
            db.drop_hook().await;
        }
    }
}

#[tokio::test]
async fn postgres_makes_no_new_version_of_an_equal_row() {
    let db = Scratch::postgres().await;
    let archive = with_lines(&db).await;
    let versions = "SELECT xmin::text FROM lines UNION ALL SELECT xmin::text FROM sales
        UNION ALL SELECT xmin::text FROM _paysluice";
    let before = db.rows(versions).await;
    let mut changes = lines_are(&FIRST);
    changes.extend([upsert(rows(0..3, "1")), Change::state("sales.at", 1)]);
    archive.commit(changes).await.unwrap();
    assert_eq!(db.rows(versions).await, before);
}

/// Each alteration comes while the writer is open, as between the rounds of a repeating sync.
#[tokio::test]
async fn an_altered_postgres_table_takes_the_rows_exactly_or_is_refused() {
    let retype = |column, ty| {
        format!("ALTER TABLE lines ALTER {column} TYPE {ty} USING {column}::text::{ty}")
    };
    let partition = "ALTER TABLE lines RENAME TO old;
        CREATE TABLE lines (LIKE old) PARTITION BY LIST (id);
        CREATE TABLE some_lines PARTITION OF lines FOR VALUES IN ('a');
        CREATE TABLE other_lines PARTITION OF lines DEFAULT; INSERT INTO lines SELECT * FROM old";
    let soft_delete = "ALTER TABLE lines ADD gone bool;
        CREATE RULE keep AS ON DELETE TO lines DO INSTEAD UPDATE lines SET gone = true WHERE id = OLD.id";
    for (alteration, refusal) in [
        (retype("amount", "numeric"), None),
        (retype("amount", "text"), None),
        (retype("content", "json"), None),
        (retype("content", "text"), None),
        (retype("id", "varchar(1)"), None),
        (partition.into(), None),
        (retype("amount", "numeric(10,2)"), Some("make it numeric(38,9)")),
        (retype("amount", "real"), Some("make it numeric(38,9)")),
        (retype("id", "char(3)"), Some("make it text")),
        (soft_delete.into(), Some("too many")),
        ("ALTER TABLE lines DROP amount".into(), Some("add it as")),
        ("ALTER TABLE lines ADD mine int NOT NULL DEFAULT 0; ALTER TABLE lines ALTER mine DROP DEFAULT".into(), Some("give it a default")),
    ] {
        let db = Scratch::postgres().await;
        let archive = with_lines(&db).await;
        db.run(&alteration).await;
        if let Some(refusal) = refusal {
            assert_refused(&archive, lines_are(&SECOND), &["`lines`", refusal]).await;
            assert_eq!(db.rows("SELECT count(*) FROM lines WHERE id = 'a'").await, ["2"]);
        } else {
            archive.commit(lines_are(&SECOND)).await.unwrap();
            let stored = db.rows("SELECT id, trim_scale(amount::numeric) FROM lines ORDER BY id").await;
            assert_eq!(stored, ["a|1", "b|2.125", "c|3", "d|4.125"], "{alteration}");
        }
    }
}

#[tokio::test]
async fn a_postgres_column_that_would_cut_a_value_and_a_lost_key_are_refused() {
    let mut db = Scratch::postgres().await;
    db.url += "&options=-c%20TimeZone%3DAsia/Tokyo";
    let archive = with_lines(&db).await;
    db.run("ALTER TABLE lines ALTER id TYPE varchar(1)").await;
    for id in ["long", "a "] {
        assert_refused(
            &archive,
            lines_are(&[(id, "1")]),
            &["`lines`", "column type"],
        )
        .await;
    }

    db.run("ALTER TABLE sales ALTER created TYPE timestamp")
        .await;
    archive.commit(vec![upsert(rows(3..4, "1"))]).await.unwrap();
    let last = Filter::all().since("created", jiff::Timestamp::from_second(3).unwrap());
    assert_eq!(
        archive.select(Select::new(&sales(), last)).await.unwrap(),
        [rows(3..4, "1")]
    );

    db.run("ALTER TABLE sales DROP CONSTRAINT sales_pkey").await;
    assert_refused(
        &archive,
        vec![upsert(rows(0..9, "1"))],
        &["`sales`", "add a primary key"],
    )
    .await;
    db.run("ALTER TABLE sales ALTER created TYPE date").await;
    let reader = Archive::read(&address(&db, "")).await.unwrap();
    let unread = reader.select(Select::new(&sales(), Filter::all())).await;
    assert_says(unread.unwrap_err(), "`created` is date");
}

#[tokio::test]
async fn row_security_is_refused_only_if_it_may_hide_a_row() {
    let mut db = Scratch::postgres().await;
    drop(with_lines(&db).await);
    let role = db.become_role().await;
    db.run(&format!(
        "GRANT ALL ON ALL TABLES IN SCHEMA {role} TO {role}; ALTER TABLE lines ENABLE ROW LEVEL SECURITY;
         CREATE POLICY some_rows ON lines USING (id <> 'c') WITH CHECK (true)"
    ))
    .await;
    let archive = Archive::write(&address(&db, ""), "stripe").await.unwrap();
    assert_refused(&archive, lines_are(&SECOND), &["`lines`", "row security"]).await;

    db.run(&format!(
        "CREATE POLICY all_rows ON lines TO {role} USING (true)"
    ))
    .await;
    archive.commit(lines_are(&SECOND)).await.unwrap();
    assert_eq!(stored(&archive).await, texts(&SECOND));
    db.run("CREATE POLICY fewer ON lines AS RESTRICTIVE FOR SELECT USING (id <> 'c')")
        .await;
    assert_refused(&archive, lines_are(&SECOND), &["row security"]).await;
}

#[tokio::test]
async fn a_rebuilt_sqlite_table_takes_the_rows_exactly_or_is_refused() {
    for (columns, refusal) in [
        (
            "id INTEGER, created, amount, PRIMARY KEY (id)) WITHOUT ROWID",
            None,
        ),
        (
            "id INTEGER PRIMARY KEY, created DATETIME, amount VARCHAR(1))",
            None,
        ),
        (
            "id INTEGER PRIMARY KEY, created TEXT, amount DECIMAL(10,2))",
            Some("make it TEXT"),
        ),
        (
            "id INTEGER, created TEXT, amount TEXT)",
            Some("add a primary key"),
        ),
    ] {
        let db = Scratch::sqlite();
        let archive = filled(&db, 3).await;
        db.run(&format!(
            "ALTER TABLE sales RENAME TO old; CREATE TABLE sales ({columns}; INSERT INTO sales SELECT * FROM old"
        ))
        .await;
        let fresh = vec![rows(1..4, "0.1")];
        let changes = vec![Change::Replace {
            table: sales(),
            filter: Filter::all(),
            rows: fresh.clone(),
        }];
        if let Some(refusal) = refusal {
            assert_refused(&archive, changes, &["`sales`", refusal]).await;
        } else {
            archive.commit(changes).await.unwrap();
            let all = Select::new(&sales(), Filter::all()).ascending("id");
            assert_eq!(archive.select(all).await.unwrap(), fresh);
        }
    }
}

#[tokio::test]
async fn a_cell_that_someone_has_garbled_is_written_over() {
    let db = Scratch::sqlite();
    let archive = with_lines(&db).await;
    db.run("UPDATE lines SET amount = 'lots'; UPDATE sales SET amount = 'lots'")
        .await;
    let mut changes = lines_are(&FIRST);
    changes.push(upsert(rows(0..3, "none")));
    archive.commit(changes).await.unwrap();

    assert_eq!(stored(&archive).await, texts(&FIRST));
    assert_eq!(db.rows("SELECT count(amount) FROM sales").await, ["0"]);
}
