//! Save modes, keys, queries and names, in every database.

use paysluice_schema::{Batch, Column, Field, Schema, Type};
use paysluice_store::{DataMode, NameCase, SchemaMode, Target, Transactions};

use crate::support::*;

in_every_database! {
    async fn the_last_row_of_a_key_wins_within_a_batch_and_across_chunks_and_runs(db) {
        db.load(upsert(), notes(&[("1", "old"), ("2", "kept")])).await.unwrap();
        let load = plan(&db.url, upsert(), &notes_schema(), &Transactions::default());
        let last = notes(&[("1", "z"), ("many", "last"), ("1", "a"), ("1", "m")]);
        complete(load, [many_notes(), last]).await.unwrap();
        assert_eq!(db.notes().await, ["1|m", "2|kept", "many|last"]);
    }

    async fn a_row_without_its_key_fails_the_load(db) {
        db.run("CREATE TABLE t (id varchar(99) UNIQUE, note text)").await;
        let batch = Batch::new(notes_schema(), [(); 2].map(|()| Column::Text(vec![None]))).unwrap();
        assert_says(db.load(upsert(), batch).await.unwrap_err(), "no value for `id`");
    }

    async fn with_upserts_off_a_repeated_key_fails_the_load(db) {
        let target = table(|options| {
            options.primary_keys = vec!["id".into()];
            options.enable_upsert = false;
        });
        db.load(target.clone(), notes(&[("1", "old")])).await.unwrap();
        db.load(target, notes(&[("2", "new"), ("1", "new")])).await.unwrap_err();
        assert_eq!(db.notes().await, ["1|old"]);
    }

    async fn the_save_modes_that_guard_a_table_refuse(db) {
        for mode in [SchemaMode::ErrorWhenMissing, SchemaMode::Ignore] {
            let target = table(|options| options.schema_save_mode = mode);
            assert_says(db.mismatch(target, &notes_schema()).await, "does not exist");
        }
        let once = table(|options| options.data_save_mode = DataMode::ErrorWhenExists);
        db.load(once.clone(), notes(&[])).await.unwrap();
        db.load(once.clone(), notes(&[("1", "a")])).await.unwrap();
        assert_says(db.load(once, notes(&[])).await.unwrap_err(), "already holds rows");
    }

    async fn recreating_replaces_a_table_of_another_shape(db) {
        db.run("CREATE TABLE t (other integer); INSERT INTO t VALUES (1)").await;
        let target = table(|options| options.schema_save_mode = SchemaMode::Recreate);
        db.load(target, notes(&[("1", "a")])).await.unwrap();
        assert_eq!(db.rows("SELECT * FROM t").await, ["1|a"]);
    }

    async fn a_table_that_does_not_fit_is_refused_on_opening(db) {
        let repeating = notes_schema().with_repeating_rows();
        let money = amounts(&[]).schema().clone();
        let query = |sql: &str| Target::Query(sql.into());
        for (columns, target, schema, reason) in [
            ("id text", append(), &repeating, "no column `note`"),
            ("id integer, note text", append(), &repeating, "`id` is"),
            ("id text, note text, x text NOT NULL", append(), &repeating, "`x` is NOT NULL"),
            ("id text, note text GENERATED ALWAYS AS (id) STORED", append(), &repeating, "generated"),
            ("id varchar(99) PRIMARY KEY, note text", append(), &repeating, "would lose some"),
            ("id varchar(99) UNIQUE, note text", query("INSERT INTO t VALUES (?, ?)"), &repeating, "would lose some"),
            ("id text, note varchar(99) UNIQUE", upsert(), &notes_schema(), "no unique key"),
            ("amount real", append(), &money, "could round"),
            ("amount numeric(10,2)", append(), &money, "could round"),
            ("amount bigint", append(), &money, "could round"),
            ("x text, amount real", query("INSERT INTO t VALUES (nullif('a', 'b'), ?)"), &money, "could round"),
            ("x text, amount real", query("INSERT INTO t (AMOUNT) VALUES (:amount)"), &money, "could round"),
            ("amount text", query("UPDATE t SET nope = ?"), &money, "nope"),
        ] {
            db.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t ({columns})")).await;
            assert_says(db.mismatch(target, schema).await, reason);
        }
    }

    async fn a_table_may_have_columns_and_a_key_of_its_own(db) {
        db.run("CREATE TABLE t (note varchar(9), x varchar(9) NOT NULL DEFAULT 'x', y varchar(99) UNIQUE, id text)").await;
        let rows = notes(&[("1", "a"), ("1", "a")]);
        let schema = notes_schema().with_repeating_rows();
        db.load(append(), Batch::new(schema, rows.columns().to_vec()).unwrap()).await.unwrap();
        assert_eq!(db.rows("SELECT * FROM t").await, ["a|x|NULL|1"; 2]);
    }

    async fn dropping_data_never_reaches_into_another_table(db) {
        db.run(
            "CREATE TABLE t (id varchar(99) PRIMARY KEY, note text);
             CREATE TABLE invoices (id varchar(99), FOREIGN KEY (id) REFERENCES t (id) ON DELETE CASCADE)",
        ).await;
        assert_says(db.mismatch(replace(), &notes_schema()).await, "invoices");
    }

    async fn a_prefix_and_a_suffix_go_around_the_name_in_its_case(db) {
        let target = table(|options| {
            options.name_prefix = "SINK_".into();
            options.name_suffix = "_1".into();
            options.field_ide = NameCase::Lower;
        });
        db.load(target, notes(&[("1", "a")])).await.unwrap();
        assert_eq!(db.rows("SELECT * FROM sink_t_1").await, ["1|a"]);
    }

    async fn names_and_values_that_look_like_sql_stay_text(db) {
        let odd = "x`\"); DROP TABLE t; --'?$1";
        let schema = Schema::new([Field::required(odd, Type::Text)]);
        let batch = Batch::new(schema, [Column::Text(vec![Some(odd.into())])]).unwrap();
        for primary_keys in [vec![odd.to_owned()], vec![]] {
            let target = table(|options| {
                options.table = odd.into();
                options.primary_keys = primary_keys;
                options.data_save_mode = DataMode::Drop;
                options.field_ide = NameCase::Upper;
            });
            db.load(target, batch.clone()).await.unwrap();
            let name = odd.to_uppercase().replace('"', "\"\"");
            assert_eq!(db.rows(&format!("SELECT \"{name}\" FROM \"{name}\"")).await, [odd]);
        }
    }
}

// MySQL lacks this syntax.
in_both_databases! {
    async fn a_query_may_spell_its_names_as_the_database_allows(db) {
        db.run("CREATE TABLE t (amount real)").await;
        let query = Target::Query("INSERT INTO T (\"amount\") VALUES (?)".into());
        assert_says(db.mismatch(query, amounts(&[]).schema()).await, "could round");
    }

    async fn a_query_binds_columns_in_order_or_by_name(db) {
        db.run("CREATE TABLE t (id text PRIMARY KEY, note text)").await;
        let by_order = "INSERT INTO t VALUES (?, ? || '?') RETURNING id;";
        db.load(Target::Query(by_order.into()), notes(&[("1", "a'")])).await.unwrap();
        let by_name = "INSERT INTO t (note, id) VALUES (:note, :id) ON CONFLICT (id) DO UPDATE SET note = :note";
        let counts: Vec<_> = (0..1200).map(|count| count.to_string()).collect();
        let rows: Vec<_> = counts.iter().map(|count| ("2", count.as_str())).collect();
        db.load(Target::Query(by_name.into()), notes(&rows)).await.unwrap();
        assert_eq!(db.notes().await, ["1|a'?", "2|1199"]);
    }

    async fn values_inside_a_select_are_not_taken_for_the_inserted_row(db) {
        db.run("CREATE TABLE t (id integer, note text)").await;
        let sql = "INSERT INTO t (id, note) SELECT length(column1), column2 FROM (VALUES (?, ?)) AS v";
        db.load(Target::Query(sql.into()), notes(&[("four", "a")])).await.unwrap();
        assert_eq!(db.notes().await, ["4|a"]);
    }
}
