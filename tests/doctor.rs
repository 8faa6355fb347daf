//! `paysluice doctor`.

use std::fs;

use paysluice_sim::{Fault, STRIPE_SECRET_KEY, Scenario};

use crate::support::{Bucket, Call, Database, Outcome, Sandbox};

/// Demands a finding with this verdict that has each of these words.
#[track_caller]
fn found(outcome: &Outcome, verdict: &str, words: &[&str]) {
    let fits = |line: &str| {
        line.trim_start().starts_with(verdict) && words.iter().all(|word| line.contains(word))
    };
    let text = &outcome.stdout;
    assert!(text.lines().any(fits), "no {verdict} {words:?}:\n{text}");
}

/// The doctor, with only PayPal's credentials.
fn for_paypal(sandbox: &Sandbox, arguments: &str) -> Call {
    sandbox
        .reading("doctor")
        .args(arguments)
        .without_env("STRIPE_SECRET_KEY")
}

#[test]
fn working_credentials_are_told_with_their_mode_account_and_reach() {
    let sandbox = Sandbox::new(Scenario {
        now: "2026-06-01T12:10:00Z".parse().unwrap(),
        ..Scenario::default()
    });
    let outcome = sandbox.reading("doctor").succeeds();
    found(&outcome, "ok", &["test data", "acct_1SimulatedShop00"]);
    found(&outcome, "ok", &["may read payment_intents, charges"]);
    found(&outcome, "note", &["does not have", "issuing_cards"]);
    found(&outcome, "ok", &["test data", "W8HD3NQZ5LX2C"]);
    found(&outcome, "ok", &["2026-06-01T08:59:59Z", "3 h 10 min"]);
    found(&outcome, "ok", &["balances"]);
    assert_eq!(outcome.stderr, "");
    assert!(!outcome.stdout.contains(STRIPE_SECRET_KEY));

    let live = sandbox.reading("doctor");
    let live = live.env("STRIPE_SECRET_KEY", "rk_live_a").succeeds();
    found(&live, "ok", &["key works, for live data"]);
}

#[test]
fn a_restricted_key_passes_and_is_told_which_permissions_it_lacks() {
    let sandbox = Sandbox::march(3, 3);
    for resource in ["account", "refunds", "balance_transactions", "events"] {
        sandbox.sim.forbid_stripe(resource, true);
    }
    let outcome = sandbox.reading("doctor").succeeds();
    let lists = "may not read refunds, balance_transactions, events.";
    found(&outcome, "note", &[lists, "Balance, Charges, Events."]);
    found(&outcome, "note", &["ledger"]);
    found(&outcome, "ok", &["payment_intents, charges, disputes,"]);
}

#[test]
fn a_key_that_may_read_nothing_fails() {
    let sandbox = Sandbox::march(0, 0);
    let all = sandbox.reading("doctor").succeeds().stdout;
    let (_, lists) = all.split_once("It may read ").unwrap();
    for list in lists.split_once('.').unwrap().0.split(", ") {
        sandbox.sim.forbid_stripe(list, true);
    }
    let outcome = sandbox.reading("doctor").fails(1, &["1 check failed"]);
    found(&outcome, "FAILED", &["may read no list", "set Read"]);
}

#[test]
fn each_provider_s_failure_comes_with_the_step_that_mends_it() {
    let mut scenario = Scenario::default();
    scenario.paypal.scope_missing = true;
    let sandbox = Sandbox::new(scenario);
    sandbox.sim.revoke_stripe_key(STRIPE_SECRET_KEY);
    let outcome = sandbox.reading("doctor").fails(1, &["2 checks failed"]);
    found(&outcome, "FAILED", &["401", "API keys page"]);
    found(&outcome, "ok", &["credentials work"]);
    found(&outcome, "FAILED", &["403", "Transaction search", "nine"]);
}

#[test]
fn refused_paypal_credentials_point_to_the_sandbox_flag_and_an_outage_is_worth_another_try() {
    let sandbox = Sandbox::march(0, 0);
    sandbox.fail_next(1, Fault::status(401));
    let outcome = for_paypal(&sandbox, "").fails(1, &[]);
    found(&outcome, "FAILED", &["401", "--sandbox"]);

    sandbox.fail_next(1, Fault::status(503));
    let outcome = for_paypal(&sandbox, "--set paypal.max_retries=0").fails(75, &[]);
    found(&outcome, "FAILED", &["503", "later"]);
}

#[test]
fn one_provider_is_enough_but_half_of_one_or_none_is_not() {
    let sandbox = Sandbox::march(0, 0);
    let half = || for_paypal(&sandbox, "").without_env("PAYPAL_CLIENT_SECRET");
    found(&half().fails(1, &[]), "FAILED", &["PAYPAL_CLIENT_SECRET"]);
    let none = half().without_env("PAYPAL_CLIENT_ID");
    none.fails(2, &["no credentials"]);
    assert_eq!(sandbox.requests(), 0);

    let outcome = for_paypal(&sandbox, "").succeeds();
    found(&outcome, "note", &["Not configured", "STRIPE_SECRET_KEY"]);
}

#[test]
fn checking_a_file_changes_nothing() {
    let sandbox = Sandbox::march(0, 0);
    sandbox.write("out/old.csv", "old");
    for out in ["out/old.csv", "out/new/a.parquet", "out/a.xlsx", "out/a.db"] {
        let outcome = for_paypal(&sandbox, "--out").arg(out).succeeds();
        found(&outcome, "ok", &[out, "can be written"]);
    }
    for out in ["out/old.csv/a.csv", "out/new/a.db"] {
        let outcome = for_paypal(&sandbox, "--out").arg(out).fails(1, &[]);
        found(&outcome, "FAILED", &[out, "folder"]);
    }
    assert_eq!(sandbox.tree("out"), ["out/old.csv"]);
    assert_eq!(sandbox.read("out/old.csv"), "old");

    let before = sandbox.requests();
    for_paypal(&sandbox, "--out a.docx").fails(2, &["--out"]);
    for_paypal(&sandbox, "--out a.csv --prefix a_").fails(2, &["--prefix"]);
    assert_eq!(sandbox.requests(), before);
}

#[test]
fn checking_a_synced_sqlite_file_leaves_every_byte() {
    let sandbox = Sandbox::march(0, 5);
    let export = "export paypal --month 2026-03 --out a.db";
    sandbox.reading(export).succeeds();
    let state = || (fs::read(sandbox.path("a.db")).unwrap(), sandbox.tree(""));
    let before = state();
    for_paypal(&sandbox, "--out a.db").succeeds();
    for_paypal(&sandbox, "--out a.db --prefix eu_").succeeds();
    assert!(state() == before);

    sandbox.write("b.db", "no database".repeat(100));
    let outcome = for_paypal(&sandbox, "--out b.db").fails(1, &[]);
    found(&outcome, "FAILED", &["not an SQLite database"]);
}

#[test]
fn checking_postgresql_leaves_no_schema_and_notices_that_it_is_read_only() {
    let sandbox = Sandbox::march(0, 0);
    let database = Database::postgres(&sandbox);
    let check = || for_paypal(&sandbox, "--schema eu --out").arg(database.address());
    found(&check().succeeds(), "ok", &["schema eu can be written"]);
    let schemas = database.query("SELECT count(*) FROM pg_namespace WHERE nspname = 'eu'");
    assert_eq!(schemas, ["0"]);

    let name = &database.query("SELECT quote_ident(current_database())")[0];
    database.execute(&format!(
        "ALTER DATABASE {name} SET default_transaction_read_only = on"
    ));
    found(&check().fails(1, &[]), "FAILED", &["read-only"]);
}

#[test]
fn checking_s3_leaves_no_object_and_no_upload() {
    let sandbox = Sandbox::march(0, 0);
    let bucket = Bucket::new(&sandbox);
    let check = |name: &str| bucket.open_to(for_paypal(&sandbox, &format!("-o s3://{name}/a.csv")));
    found(&check(&bucket.name).succeeds(), "ok", &["can be written"]);
    assert!(bucket.keys().is_empty() && bucket.unfinished_uploads().is_empty());
}

#[test]
fn lists_that_fail_for_one_reason_share_one_line() {
    let sandbox = Sandbox::march(0, 0);
    // The first request asks for the account.
    sandbox.sim.fail_from(2, Fault::status(503));
    let doctor = sandbox.reading("doctor --set stripe.retry=0");
    let doctor = doctor.without_env("PAYPAL_CLIENT_ID");
    let doctor = doctor.without_env("PAYPAL_CLIENT_SECRET");
    let outcome = doctor.fails(75, &["1 check failed"]);
    found(&outcome, "FAILED", &["payment_intents, charges,", "503"]);
}

#[test]
fn a_mistyped_account_is_one_failure() {
    let sandbox = Sandbox::march(0, 0);
    let doctor = sandbox.reading("doctor --set stripe.stripe_account=acct_typo");
    let outcome = doctor.fails(1, &["1 check failed"]);
    found(&outcome, "FAILED", &["`stripe_account`", "account_invalid"]);
}
