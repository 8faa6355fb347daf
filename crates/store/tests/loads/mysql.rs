//! What MySQL and MariaDB would commit, round or merge if nobody minded.

use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{ErrorKind, SchemaMode, Target, Transactions};
use sqlx::Executor;

use crate::support::*;

fn recreate() -> Target {
    table(|options| options.schema_save_mode = SchemaMode::Recreate)
}

fn query(sql: &str) -> Target {
    Target::Query(sql.into())
}

#[tokio::test]
async fn every_type_arrives_exactly_and_a_table_as_created_keeps_its_indexes() {
    let db = Scratch::mysql().await;
    db.load(append(), every_type()).await.unwrap();
    db.run("CREATE INDEX mine ON t (d)").await;
    db.load(recreate(), every_type()).await.unwrap();
    let marks = query("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    db.load(marks, every_type()).await.unwrap();
    let filled = "007 'é'|[1.10]|1|-9223372036854775808|0.25|-12345678901234567890.000000001|\
                  1999-12-31|1969-07-20 20:17:40.500000";
    let empty = ["NULL"; 8].join("|");
    let rows = db.rows("SELECT * FROM t").await;
    assert_eq!(rows, [filled, &empty, filled, &empty]);
    assert_says(&db.rows("SHOW INDEXES FROM t").await[0], "mine");
}

#[tokio::test]
async fn any_text_and_the_largest_amount_arrive_unchanged() {
    let db = Scratch::mysql().await;
    let text = "😀 \0 \\' trailing ";
    db.load(append(), notes(&[("1", text)])).await.unwrap();
    assert_eq!(db.notes().await, [format!("1|{text}")]);
    let largest = "99999999999999999999999999999.999999999";
    db.load(recreate(), amounts(&[largest])).await.unwrap();
    let computed = query("INSERT INTO t VALUES (? - 1)");
    db.load(computed, amounts(&[largest])).await.unwrap();
    let less = "99999999999999999999999999998.999999999";
    assert_eq!(db.rows("SELECT * FROM t").await, [largest, less]);
}

#[tokio::test]
async fn a_time_is_utc_whatever_the_zone_and_is_cut_and_not_rounded() {
    let (db, log) = (Scratch::mysql().await, Log::start());
    db.run("CREATE TABLE t (at timestamp(6) NULL)").await;
    let schema = Schema::new([Field::nullable("at", Type::Timestamp)]);
    let time = "2026-12-31T23:59:59.9999999Z".parse().unwrap();
    let batch = Batch::new(schema.clone(), [Column::Timestamp(vec![Some(time)])]).unwrap();
    db.load(append(), batch).await.unwrap();
    let stored = db.rows("SELECT * FROM t").await;
    assert_eq!(stored, ["2026-12-31 23:59:59.999999"]);
    assert_says(log.text(), "1 value(s) of column `at` had a time finer");
    db.run("DROP TABLE t; CREATE TABLE t (at datetime)").await;
    assert_says(db.mismatch(append(), &schema).await, "make it datetime(6)");
}

#[tokio::test]
async fn a_value_that_does_not_fit_fails_the_load_even_under_ignore() {
    let db = Scratch::mysql().await;
    db.run("CREATE TABLE t (id varchar(3), note text CHARSET utf8mb3)")
        .await;
    for target in [append(), query("INSERT IGNORE t VALUES (?, ?)")] {
        for (row, reason) in [
            (("adam", "a"), "column"),
            (("ada  ", "a"), "cut"),
            (("1", "ada 😀"), "utf8mb4"),
        ] {
            let error = db
                .load(target.clone(), notes(&[("0", "fits"), row]))
                .await
                .unwrap_err();
            assert!(!error.to_string().contains("ada"), "{error}");
            assert_says(error, reason);
        }
    }
    assert_eq!(db.notes().await, [""; 0]);

    db.run("CREATE TABLE cents (amount decimal(10,2))").await;
    let rounding = db.load(query("INSERT INTO cents SELECT ?"), amounts(&["1.005"]));
    assert_says(rounding.await.unwrap_err(), "rounded");
}

#[tokio::test]
async fn every_spelling_of_an_insert_has_its_table_checked() {
    let db = Scratch::mysql().await;
    db.run(
        "CREATE TABLE t (note text, amount double); CREATE TABLE exact (note text, amount decimal(38,9));
         CREATE VIEW v AS SELECT * FROM exact;
         CREATE TABLE old (amount decimal(38,9)) ENGINE=MyISAM",
    )
    .await;
    let schema = amounts(&["1"]).schema().clone();
    for sql in [
        "INSERT t VALUES ('a', ?)",
        "INSERT LOW_PRIORITY IGNORE INTO `t` (t.amount) VALUE (?)",
        "REPLACE t (note, amount) VALUES ROW('a', ?)",
        "INSERT INTO t SET note = concat('a', 'b'), amount = ? ON DUPLICATE KEY UPDATE note = ''",
    ] {
        assert_says(db.mismatch(query(sql), &schema).await, "could round");
        let exact = sql
            .replace("`t`", "exact")
            .replace(" t ", " exact ")
            .replace("(t.", "(");
        // MariaDB does not know `ROW`.
        let exact = exact.replace("ROW", "");
        db.load(query(&exact), amounts(&["1.005"])).await.unwrap();
    }
    assert_eq!(
        db.rows("SELECT sum(amount) FROM exact").await,
        ["4.020000000"]
    );
    for (sql, reason) in [
        ("INSERT INTO v VALUES ('a', ?)", "is a view"),
        ("INSERT old (amount) SELECT ?", "MyISAM"),
    ] {
        assert_says(db.mismatch(query(sql), &schema).await, reason);
    }
    let unstorable = table(|options| options.table = "-".repeat(60));
    assert_says(db.mismatch(unstorable, &schema).await, "special characters");
}

#[tokio::test]
async fn a_column_that_changes_values_is_refused() {
    let db = Scratch::mysql().await;
    for (column, ty) in [
        ("bigint AUTO_INCREMENT PRIMARY KEY", Type::Int),
        ("enum('usd')", Type::Text),
        ("double(10,2)", Type::Float),
        ("timestamp(6) NOT NULL", Type::Timestamp),
    ] {
        db.run(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t (a {column})"
        ))
        .await;
        let schema = Schema::new([Field::nullable("a", ty)]);
        assert_says(
            db.mismatch(append(), &schema).await,
            "could round or change",
        );
    }
}

#[tokio::test]
async fn a_new_key_tells_apart_case_and_trailing_spaces() {
    let db = Scratch::mysql().await;
    let rows = [("pi_A", "1"), ("pi_a", "2"), ("pi_a ", "3")];
    for _ in 0..2 {
        db.load(upsert(), notes(&rows)).await.unwrap();
    }
    assert_eq!(db.notes().await, ["pi_A|1", "pi_a|2", "pi_a |3"]);
}

#[tokio::test]
async fn an_upsert_never_overwrites_another_record() {
    let db = Scratch::mysql().await;
    for (columns, other) in [
        (
            "id varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, note text",
            "pi_A",
        ),
        (
            "id varchar(9) COLLATE utf8mb4_bin UNIQUE, note text",
            "pi_a ",
        ),
        ("id varchar(9), note text, UNIQUE (id(3))", "pi_b"),
        ("id varchar(9) PRIMARY KEY, note varchar(9) UNIQUE", "pi_b"),
    ] {
        db.run(&format!(
            "DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})"
        ))
        .await;
        db.load(upsert(), notes(&[("pi_a", "old"), ("pi_a", "new")]))
            .await
            .unwrap();
        let error = db
            .load(upsert(), notes(&[(other, "new")]))
            .await
            .unwrap_err();
        assert_says(error, "two different records");
        assert_eq!(db.notes().await, ["pi_a|new"]);
    }
}

#[tokio::test]
async fn a_query_may_merge_rows_only_by_a_key_that_minds_case() {
    let db = Scratch::mysql().await;
    db.run("CREATE TABLE t (id varchar(9) PRIMARY KEY, note text)")
        .await;
    let merging = [
        "INSERT INTO `t` (note, id) VALUES (:note, :id) ON DUPLICATE KEY UPDATE note = :note # ?",
        "INSERT INTO t VALUES (?, concat(?, \"?\")) ON DUPLICATE KEY UPDATE note = VALUES(note)",
        "INSERT IGNORE INTO t VALUES (?, ?)",
    ];
    for (sql, note) in merging.into_iter().zip(["1|b", "1|b?", "1|b?"]) {
        db.load(query(sql), notes(&[("1", "a"), ("1", "b")]))
            .await
            .unwrap();
        assert_eq!(db.notes().await, [note]);
    }
    db.run("ALTER TABLE t MODIFY id varchar(9) COLLATE utf8mb4_general_ci")
        .await;
    for sql in merging {
        assert_says(
            db.mismatch(query(sql), &notes_schema()).await,
            "ignores the case",
        );
    }
}

#[tokio::test]
async fn a_table_that_cannot_roll_back_is_refused_untouched() {
    let db = Scratch::mysql().await;
    db.run("CREATE TABLE t (id text, note text) ENGINE=MyISAM; INSERT INTO t VALUES (1, 'old')")
        .await;
    for target in [
        replace(),
        after("DELETE FROM t"),
        query("INSERT INTO t VALUES (?, ?)"),
    ] {
        assert_says(db.mismatch(target, &notes_schema()).await, "MyISAM");
    }
    assert_eq!(db.notes().await, ["1|old"]);
}

#[tokio::test]
async fn creating_replacing_and_truncating_wait_for_the_commit() {
    let db = Scratch::mysql().await;
    db.run(
        "CREATE TABLE t (id text, note text); INSERT INTO t VALUES (1, 'old');
         CREATE TABLE other (x int); INSERT INTO other VALUES (7)",
    )
    .await;
    let elsewhere = |name: &str| {
        table(|options| {
            options.table = name.into();
            options.schema_save_mode = SchemaMode::Recreate;
        })
    };
    let into_new = query("INSERT INTO fresh VALUES (?, ?)");
    let targets = [
        after("truncate table `t`"),
        elsewhere("other"),
        elsewhere("fresh"),
        into_new,
    ];
    for commits in [false, true] {
        let job = Transactions::default();
        let mut loads = targets
            .clone()
            .map(|target| plan(&db.url, target, &notes_schema(), &job));
        for load in &mut loads {
            load.open().await.unwrap();
        }
        for load in &mut loads {
            load.write(notes(&[("2", "new")])).await.unwrap();
            load.prepare().await.unwrap();
        }
        assert_eq!(db.notes().await, ["1|old"]);
        assert_eq!(db.rows("SELECT * FROM other").await, ["7"]);
        if commits {
            loads[0].commit().await.unwrap();
        } else {
            loads[0].abort().await;
            assert_eq!(db.mysql_client().tables().await, ["other", "t"]);
        }
    }
    assert_eq!(db.mysql_client().tables().await, ["fresh", "other", "t"]);
    let all = "SELECT * FROM t; SELECT * FROM other; SELECT * FROM fresh";
    assert_eq!(db.rows(all).await, ["2|new"; 4]);
}

#[tokio::test]
async fn a_replacement_that_a_reader_holds_up_leaves_the_old_table() {
    let db = Scratch::mysql().await;
    db.run("CREATE TABLE t (x int); INSERT INTO t VALUES (7)")
        .await;
    let mut reader = db.mysql_client().connect().await;
    reader.execute("BEGIN; SELECT * FROM t").await.unwrap();
    let load = plan(
        &db.impatient_url(),
        recreate(),
        &notes_schema(),
        &Transactions::default(),
    );
    let error = complete(load, [notes(&[("1", "a")])]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Failed);
    assert_says(error, "holds a lock");
    assert_eq!(db.rows("SELECT * FROM t").await, ["7"]);
    assert_eq!(db.mysql_client().tables().await, ["t"]);
}

#[tokio::test]
async fn a_table_that_others_refer_to_is_neither_replaced_nor_truncated_into_them() {
    let db = Scratch::mysql().await;
    db.run(
        "CREATE TABLE t (x int PRIMARY KEY); CREATE TABLE u (x int PRIMARY KEY);
         CREATE TABLE invoices (x int, FOREIGN KEY (x) REFERENCES t (x),
            FOREIGN KEY (x) REFERENCES u (x) ON DELETE CASCADE)",
    )
    .await;
    for target in [recreate(), after("TRUNCATE u")] {
        assert_says(db.mismatch(target, &notes_schema()).await, "`invoices`");
    }
}

#[tokio::test]
async fn statements_stay_within_the_servers_limits() {
    let db = Scratch::mysql().await;
    let limit: usize = db.rows("SELECT @@max_allowed_packet").await[0]
        .parse()
        .unwrap();
    let large = "x".repeat(limit - 200);
    let mut rows = vec![("", ""); 40_000];
    rows.extend([("large", large.as_str()); 2]);
    db.load(append(), notes(&rows)).await.unwrap();
    let too_large = notes(&[("1", &"x".repeat(limit))]);
    assert_says(
        db.load(replace(), too_large).await.unwrap_err(),
        "max_allowed_packet",
    );
    let stored = db.rows("SELECT count(*), max(length(note)) FROM t").await;
    assert_eq!(stored, [format!("40002|{}", large.len())]);
}

#[tokio::test]
async fn a_trigger_that_quotes_a_row_is_not_repeated() {
    let db = Scratch::mysql().await;
    db.run(
        "CREATE TABLE t (id text, note text); CREATE TRIGGER refuse BEFORE INSERT ON t
         FOR EACH ROW SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'Column ''ada'' is bad'",
    )
    .await;
    let error = db.load(append(), notes(&[("1", "ada")])).await.unwrap_err();
    assert!(!error.to_string().contains("ada"), "{error}");
    assert_says(error, "trigger");
}

#[tokio::test]
async fn a_json_column_is_used_only_where_it_keeps_numbers_as_written() {
    let db = Scratch::mysql().await;
    db.run("CREATE TABLE t (content json)").await;
    let schema = Schema::new([Field::nullable("content", Type::Json)]);
    if db.rows("SELECT version()").await[0].contains("MariaDB") {
        let batch = Batch::new(schema, [Column::Json(vec![Some("[1.10]".into())])]).unwrap();
        db.load(append(), batch).await.unwrap();
        assert_eq!(db.rows("SELECT * FROM t").await, ["[1.10]"]);
    } else {
        assert_says(db.mismatch(append(), &schema).await, "make it longtext");
    }
}

#[tokio::test]
async fn a_new_table_may_be_replaced_within_its_job() {
    let db = Scratch::mysql().await;
    let job = Transactions::default();
    let keyed = table(|options| {
        options.primary_keys = vec!["id".into()];
        options.enable_upsert = false;
    });
    let mut loads = [keyed, recreate()].map(|target| plan(&db.url, target, &notes_schema(), &job));
    for load in &mut loads {
        load.open().await.unwrap();
    }
    for load in &mut loads {
        load.write(notes(&[("1", "twice")])).await.unwrap();
        load.prepare().await.unwrap();
    }
    loads[0].commit().await.unwrap();
    assert_eq!(db.notes().await, ["1|twice"; 2]);
    assert_eq!(db.mysql_client().tables().await, ["t"]);
}
