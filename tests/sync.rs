//! `sync`, `status`, `verify` and `export --out DB`.

use std::{fs, io::Write};

use paysluice_sim::{Fault, STRIPE_SECRET_KEY};
use rustix::process::Signal;

use crate::support::{Call, Database, Sandbox, assert_same, json, sorted};

const SYNC: &str = "sync --since 2026-03-01 --resources payment_intents";

fn both(sandbox: &Sandbox) -> [Database; 2] {
    [Database::sqlite(sandbox), Database::postgres(sandbox)]
}

fn sync(sandbox: &Sandbox, db: &Database) -> Call {
    sandbox.reading(SYNC).arg("--out").arg(db.address())
}

#[track_caller]
fn assert_holds_everything(db: &Database, sandbox: &Sandbox) {
    let ids = sandbox
        .stripe_objects()
        .into_iter()
        .map(|it| json(it)["id"].as_str().unwrap().to_owned());
    assert_same(
        &sorted(db.query("SELECT id FROM stripe_payment_intents")),
        &sorted(ids),
    );
    let rows = db.query("SELECT content FROM paypal_transactions ORDER BY _cell, _position");
    let values = |texts: Vec<String>| texts.into_iter().map(json).collect::<Vec<_>>();
    assert_same(&values(rows), &values(sandbox.paypal_rows()));
}

#[test]
fn a_sync_fills_both_providers_tables_and_a_second_changes_nothing() {
    let sandbox = Sandbox::march(250, 120);
    for db in both(&sandbox) {
        sync(&sandbox, &db)
            .succeeds()
            .said("Synced 120 rows in paypal_transactions");
        sync(&sandbox, &db).succeeds();
        assert_holds_everything(&db, &sandbox);

        let status = sandbox.paysluice("status --format json").arg(db.address());
        let status = json(status.succeeds().stdout);
        let mut tables = status["tables"].as_array().unwrap().iter();
        let table = tables
            .find(|it| it["table"] == "paypal_transactions")
            .unwrap();
        assert_eq!(table["rows"], 120);
        assert_eq!(table["covered"][0]["since"], "2026-03-01T00:00:00Z");
        assert!(
            table["last_success"]
                .as_str()
                .unwrap()
                .starts_with("2026-06-01")
        );
    }
    assert_eq!(sandbox.tree("."), ["books.db", "tmp"]);
}

#[test]
fn after_kill_9_at_any_request_the_next_sync_ends_with_the_same_tables() {
    for nth in [3, 11, 17, 22] {
        let sandbox = Sandbox::march(1200, 200);
        for db in both(&sandbox) {
            // The stalled request keeps the run alive, while the others go on committing.
            let stalled = sandbox.fail_next(nth, Fault::Stall);
            let mut run = sync(&sandbox, &db).spawn();
            run.reaches("the stalled request", || sandbox.requests() >= stalled);
            run.signal(Signal::KILL);
            run.wait().exited(-9);

            sync(&sandbox, &db).succeeds();
            assert_holds_everything(&db, &sandbox);
        }
    }
}

#[test]
fn a_second_sync_of_one_provider_is_75_while_the_other_provider_may_run() {
    let sandbox = Sandbox::march(10, 10);
    for db in both(&sandbox) {
        let only = |provider: &str| {
            let call = sandbox.reading(&format!("sync {provider} --since 2026-03-01"));
            call.arg("--out").arg(db.address())
        };
        let stalled = sandbox.fail_next(1, Fault::Stall);
        let mut first = only("paypal").spawn();
        first.reaches("the stalled request", || sandbox.requests() >= stalled);

        only("paypal").fails(75, &["another run"]);
        only("stripe").succeeds();
        first.signal(Signal::TERM);
        first.wait().exited(143);
    }
}

#[test]
fn verify_lists_differences_without_contents_and_repair_mends_them() {
    let sandbox = Sandbox::march(30, 30);
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db).succeeds();
    db.execute("DELETE FROM paypal_transactions WHERE rowid = 1; DELETE FROM stripe_payment_intents WHERE rowid = 1");

    let listing = sandbox
        .reading("verify books.db")
        .fails(1, &["2 rows", "--repair"])
        .stdout;
    let words = |line: &str| {
        line.split_whitespace()
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let lines: Vec<_> = listing.lines().map(words).collect();
    assert_eq!(
        [&lines[1][0], &lines[2][0]],
        ["paypal_transactions", "stripe_payment_intents"]
    );
    assert_eq!(lines[1][2..], ["1", "0", "0"]);
    sandbox
        .reading("verify books.db --month 2026-04")
        .succeeds();
    sandbox
        .reading("verify books.db --repair")
        .succeeds()
        .said("Repaired 2 rows");
    assert_holds_everything(&db, &sandbox);
}

#[test]
fn an_export_to_a_database_adds_nothing_the_second_time() {
    let sandbox = Sandbox::march(30, 30);
    for db in both(&sandbox) {
        for provider in ["paypal", "stripe", "paypal", "stripe"] {
            let export = sandbox.reading(&format!("export {provider} --month 2026-03"));
            export.arg("--out").arg(db.address()).succeeds();
        }
        assert_holds_everything(&db, &sandbox);
    }
    let late = sandbox.reading("export paypal --month 2026-06 --out books.db");
    late.fails(75, &["reaches only"]);
}

#[test]
fn a_schema_and_a_prefix_keep_tables_apart() {
    let sandbox = Sandbox::march(3, 0);
    let db = Database::postgres(&sandbox);
    sync(&sandbox, &db)
        .args("--schema books --prefix eu_")
        .succeeds();
    assert_eq!(
        db.query("SELECT count(*) FROM books.eu_stripe_payment_intents"),
        ["3"]
    );
    assert!(db.tables().is_empty());
    sandbox
        .paysluice("status")
        .arg(db.address())
        .fails(1, &["no sync has written"]);
}

#[test]
fn a_provider_that_was_synced_and_has_lost_its_credentials_is_1_after_the_rest() {
    let sandbox = Sandbox::march(3, 3);
    let db = Database::sqlite(&sandbox);
    sync(&sandbox, &db).succeeds();
    sandbox
        .sim
        .create_payment_intent(sandbox.sim.now().as_second());
    sandbox.sim.advance(std::time::Duration::from_mins(5));

    let call = sync(&sandbox, &db).without_env("PAYPAL_CLIENT_ID");
    call.without_env("PAYPAL_CLIENT_SECRET")
        .fails(1, &["PayPal", "PAYPAL_CLIENT_ID"]);
    assert_holds_everything(&db, &sandbox);
}

#[test]
fn every_states_its_cost_survives_an_outage_and_stops_on_a_signal() {
    let sandbox = Sandbox::march(3, 3);
    let db = Database::sqlite(&sandbox);
    sandbox.fail_next(1, Fault::status(503));
    let impatient = "--every 1s --set stripe.retry=0 --set paypal.max_retries=0";
    let mut run = sync(&sandbox, &db).args(impatient).spawn();
    run.reaches("both providers are synced", || {
        let status = sandbox
            .paysluice("status books.db --format json")
            .run()
            .stdout;
        ["paypal_transactions", "stripe_payment_intents"]
            .iter()
            .all(|name| {
                let tables = serde_json::from_str(&status).unwrap_or(serde_json::Value::Null);
                let mut tables = tables["tables"].as_array().into_iter().flatten();
                tables.any(|it| it["table"] == *name && it["last_success"].is_string())
            })
    });
    run.signal(Signal::INT);
    run.wait().stopped(130).said("reads a month").said("503");
    assert_eq!(sandbox.tree("."), ["books.db", "tmp"]);
    assert_holds_everything(&db, &sandbox);
}

#[test]
fn every_goes_on_after_the_database_has_hung_up() {
    let sandbox = Sandbox::march(3, 0);
    let db = Database::postgres(&sandbox);
    sync(&sandbox, &db).succeeds();
    let mut run = sync(&sandbox, &db).args("--every 1s").spawn();
    for count in ["4", "5"] {
        sandbox
            .sim
            .create_payment_intent(sandbox.sim.now().as_second());
        run.reaches("the new object is stored", || {
            db.query("SELECT count(*) FROM stripe_payment_intents") == [count]
        });
        db.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity \
             WHERE datname = current_database() AND application_name = 'paysluice'",
        );
    }
    run.signal(Signal::TERM);
    run.wait().stopped(143);
}

#[test]
fn every_fills_its_file_anew_after_it_is_deleted() {
    let sandbox = Sandbox::march(3, 3);
    let db = Database::sqlite(&sandbox);
    let mut run = sync(&sandbox, &db)
        .args("--every 1s --summary s.json")
        .spawn();
    run.reaches("a first summary", || sandbox.path("s.json").exists());
    fs::remove_file(sandbox.path("books.db")).unwrap();
    let deleted_at = format!("{:.3}", jiff::Timestamp::now());
    run.reaches("a later round has succeeded", || {
        let summary = json(sandbox.read("s.json"));
        summary["exit_code"] == 0 && summary["started_at"].as_str() > Some(&deleted_at)
    });
    assert_holds_everything(&db, &sandbox);
}

#[test]
fn a_key_that_comes_through_a_pipe_is_read_once() {
    let sandbox = Sandbox::march(3, 3);
    let db = Database::sqlite(&sandbox);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writeln!(writer, "{STRIPE_SECRET_KEY}").unwrap();
    drop(writer);
    let call = sandbox.reading("sync --since 2026-03-01 --out books.db");
    let call = call.without_env("STRIPE_SECRET_KEY").stdin(reader);
    call.env("STRIPE_SECRET_KEY_FILE", "/dev/stdin").succeeds();
    assert_holds_everything(&db, &sandbox);
}

#[test]
fn a_wrong_command_line_is_2_and_sends_and_creates_nothing() {
    let sandbox = Sandbox::march(0, 0);
    for (arguments, word) in [
        ("sync --out books.csv", ".sqlite"),
        ("sync --out s3://bucket/books.db", "local path"),
        ("sync --out sqlite:books.db", "path alone"),
        ("sync --out books.db --every 0m", "--every"),
        ("sync --out books.db --resources chargs", "charges"),
        (
            "sync paypal --out books.db --resources charges",
            "--resources",
        ),
        ("sync --out books.db --schema eu", "--prefix"),
        ("sync --out books.db --set stripe.page_size=0", "page_size"),
        ("export paypal --out books.db", "--since"),
        ("export stripe --out books.csv --prefix eu_", "database"),
    ] {
        sandbox.reading(arguments).fails(2, &[word]);
    }
    sandbox
        .paysluice("status books.db")
        .fails(1, &["no sync has written"]);
    sandbox
        .reading("verify books.db --repair")
        .fails(1, &["no sync has written"]);
    assert_eq!(
        (sandbox.requests(), sandbox.tree(".")),
        (0, vec!["tmp".into()])
    );
}
