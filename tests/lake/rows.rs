//! What reaches the lake.

use std::{fs, time::Duration};

use paysluice_sim::{Change, Movement};
use rustix::process::Signal;

use super::*;
use crate::support::{Bucket, json};

const CUSTOMERS: &str = "lake/stripe_customers";

#[test]
fn every_table_arrives_with_its_types_and_a_publish_with_nothing_new_touches_nothing() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db, "--publish lake")
        .succeeds()
        .said("Published version 0 of ledger");
    let tables = assert_equal(&sandbox, &db, LAKE);
    assert!(tables.len() > 40 && tables.iter().any(|it| it.rows.is_empty()));
    let charges = &read(&sandbox, &["lake/stripe_charges".into()])[0];
    for (name, ty) in [
        ("amount", "decimal(38,9)"),
        ("created", "timestamp"),
        ("_synced_at", "timestamp"),
        ("deleted", "boolean"),
        ("content", "string"),
    ] {
        assert!(
            charges.columns.contains(&(name.into(), ty.into())),
            "{name}"
        );
    }

    let before = files_of(&sandbox, LAKE);
    sync(&sandbox, &db, "--publish lake").succeeds();
    let again = publish(&sandbox, &db, LAKE)
        .args("--summary summary.json")
        .succeeds();
    assert!(!again.stderr.contains("Published"));
    assert_eq!(json(sandbox.read("summary.json"))["outputs"], json("[]"));
    assert!(files_of(&sandbox, LAKE) == before);
}

#[test]
fn updated_deleted_erased_replaced_and_repeated_rows_arrive_from_either_database() {
    for new_database in [Database::sqlite, Database::postgres] {
        let sandbox = shop();
        let db = new_database(&sandbox);
        let stripe = sandbox.sim.stripe();
        let paypal = sandbox.sim.paypal();
        let [renamed, deleted, erased] =
            ["Ada", "Bob", "Zoraida"].map(|it| add_customer(&sandbox, it));
        let [rewritten, removed] =
            [1, 2].map(|cents| paypal.add(Movement::new("T0006", "EUR", cents)));
        for _ in 0..2 {
            paypal.add(Movement::new("T0006", "JPY", 500).id("TWIN"));
        }
        sandbox.sim.advance(Duration::from_hours(5));
        let flags = "--resources customers,balance_transactions --publish lake";
        sync(&sandbox, &db, flags).succeeds();

        stripe
            .update("customers", &renamed, Change::new().set("name", "Ada Roe"))
            .unwrap();
        stripe.delete("customers", &deleted, Change::new()).unwrap();
        paypal
            .rewrite(&rewritten, Movement::new("T0006", "EUR", 1234))
            .unwrap();
        paypal.remove(&removed).unwrap();
        // A row that PayPal leaves out is removed only if it stays away.
        for _ in 0..2 {
            sandbox.sim.advance(Duration::from_hours(25));
            sync(&sandbox, &db, flags).succeeds();
        }
        sandbox
            .paysluice(&format!("erase --customer {erased}"))
            .arg(db.address())
            .succeeds();
        publish(&sandbox, &db, LAKE)
            .succeeds()
            .said("version 2 of stripe_customers");

        let rows = Vec::from_iter(
            assert_equal(&sandbox, &db, LAKE)
                .into_iter()
                .flat_map(|it| it.rows),
        );
        let count = |text: &str| rows.iter().filter(|row| row.contains(text)).count();
        // PayPal's rows are in the ledger and its details too.
        assert_eq!(
            ["Ada Roe", "Zoraida", "|12.34|", &removed, "TWIN"].map(count),
            [1, 0, 3, 0, 6]
        );

        // The manual's step after an erase leaves only the files of the latest version.
        engines(&sandbox, "vacuum", &[CUSTOMERS.into()]);
        assert_eq!(
            names_in(&sandbox, CUSTOMERS)
                .iter()
                .filter(|it| it.starts_with("days-"))
                .count(),
            1
        );
    }
}

#[test]
fn a_table_that_gains_a_column_gains_it_in_the_lake() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    sync_customers(&sandbox, &db);
    db.execute("ALTER TABLE stripe_customers DROP COLUMN email");
    publish(&sandbox, &db, LAKE).succeeds();
    let narrow = assert_equal(&sandbox, &db, LAKE).remove(0);
    sync_customers(&sandbox, &db);
    publish(&sandbox, &db, LAKE).succeeds();
    let wide = assert_equal(&sandbox, &db, LAKE).remove(0);
    assert_eq!(
        (wide.version, wide.columns.len()),
        (1, narrow.columns.len() + 1)
    );
}

#[test]
fn a_restored_backup_a_dropped_table_and_a_rewrite_after_an_edit_lead_to_the_right_table() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    let first = add_customer(&sandbox, "Ada");
    sync_customers(&sandbox, &db);
    db.execute(&format!(
        "VACUUM INTO '{}'",
        sandbox.path("backup.db").display()
    ));
    sandbox
        .paysluice(&format!("erase books.db --customer {first}"))
        .succeeds();
    publish(&sandbox, &db, LAKE).succeeds();

    let restore = || _ = fs::copy(sandbox.path("backup.db"), sandbox.path("books.db")).unwrap();
    let refill = |table| {
        db.execute(&format!("DROP TABLE {table}"));
        sync_customers(&sandbox, &db);
    };
    let steps: [&dyn Fn(); 3] = [&restore, &|| refill("stripe_customers"), &|| {
        refill("_changed_days")
    }];
    for (version, step) in (1..).zip(steps) {
        step();
        publish(&sandbox, &db, LAKE).succeeds();
        assert_eq!(assert_equal(&sandbox, &db, LAKE)[0].version, version);
    }
    db.execute("UPDATE stripe_customers SET name = 'By hand'");
    publish(&sandbox, &db, LAKE).arg("--rewrite").succeeds();
    assert_equal(&sandbox, &db, LAKE);
    assert_nothing_left_over(&sandbox, LAKE);

    db.execute("DROP TABLE stripe_customers");
    publish(&sandbox, &db, LAKE)
        .succeeds()
        .said("no `stripe_customers` any more");
}

#[test]
fn each_round_of_a_running_sync_reaches_s3_under_the_databases_prefix() {
    let sandbox = shop();
    let (db, bucket) = (Database::sqlite(&sandbox), Bucket::new(&sandbox));
    let flags = format!(
        "stripe --resources customers --prefix eu_ --every 1s --publish S3A://{}/lake/",
        bucket.name
    );
    let mut running = bucket.open_to(sync(&sandbox, &db, &flags)).spawn();
    for version in 0..2 {
        let commit = format!("lake/eu_stripe_customers/_delta_log/{version:020}.json");
        running.reaches("the commit", || bucket.keys().contains(&commit));
        if version == 0 {
            add_customer(&sandbox, "Ada");
        }
    }
    running.signal(Signal::TERM);
    running.wait().stopped(143);

    bucket.download_into(&sandbox);
    let table = read(&sandbox, &["lake/eu_stripe_customers".into()]).remove(0);
    assert_eq!(
        sorted(table.rows),
        stored_rows(&db, "eu_stripe_customers", &table.columns)
    );
}

#[test]
fn one_providers_failure_does_not_keep_the_others_rows_from_the_lake() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    let sync = sync(&sandbox, &db, "stripe paypal --publish lake");
    sync.env("STRIPE_SECRET_KEY", "bad_key").fails(1, &["401"]);
    assert_eq!(assert_equal(&sandbox, &db, LAKE).len(), 3);
}

#[test]
fn a_destination_or_a_database_that_cannot_work_is_refused_with_the_next_step() {
    let sandbox = shop();
    let db = Database::sqlite(&sandbox);
    publish(&sandbox, &db, LAKE).fails(1, &["no sync has written"]);
    for lake in ["gs://hush/lake", "az://hush/lake", "abfss://hush@shop/lake"] {
        let refused = sync(&sandbox, &db, &format!("--publish {lake}"));
        let refused = refused.fails(2, &["--publish", "a local path", "s3://bucket/key"]);
        assert!(!refused.stderr.contains("hush"));
    }
    sandbox
        .reading("export stripe --out gs://books/charges")
        .fails(2, &["--out", "s3://bucket/key"]);
    publish(&sandbox, &db, "dbfs:/lake").fails(2, &["this kind of URL"]);
    publish(&sandbox, &db, "other.db").fails(2, &["--out must be a folder"]);
    assert_eq!(sandbox.requests(), 0);

    sandbox.write("books.db", include_bytes!("../fixtures/format-1.db"));
    publish(&sandbox, &db, LAKE).fails(1, &["run `paysluice sync`"]);
    assert!(!sandbox.path(LAKE).exists());
    sync(&sandbox, &db, "paypal").succeeds();
    sandbox.write("taken", "");
    publish(&sandbox, &db, "taken").fails(2, &["a file stands where it needs a folder"]);
    publish(&sandbox, &db, LAKE)
        .succeeds()
        .said("version 0 of stripe_charges: 17 rows");
}
