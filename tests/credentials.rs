//! Organization keys, and credentials that change while `sync --every` runs.

use std::{fs, io::Write};

use paysluice_sim::{PAYPAL_CLIENT_SECRET, STRIPE_SECRET_KEY};
use serde_json::Value;

use crate::support::{Call, Database, Running, Sandbox, json, json_lines};

const ACCOUNT: &str = "acct_1SimulatedShop00";
const CONTEXT: &str = "--set stripe.stripe_context=acct_1SimulatedShop00";
const REPEAT: &str = "sync --resources payment_intents --since 2026-03 --out books.db \
                      --every 1s --summary s.json";

fn of_organization(call: Call) -> Call {
    call.env("STRIPE_SECRET_KEY", "sk_org_test_a")
}

#[test]
fn an_organization_key_without_a_context_is_refused_before_any_request() {
    let sandbox = Sandbox::march(3, 0);
    for command in ["export stripe", "sync stripe --out a.db"] {
        of_organization(sandbox.reading(command)).fails(2, &["--set stripe.stripe_context="]);
    }
    let job = "source { Stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM}
        stripe_context = ${?context} } }
        sink { Console {} }";
    sandbox.write("job.conf", job);
    let run = || of_organization(sandbox.paysluice("run job.conf"));
    run().fails(2, &["job.conf:1:", "`stripe_context` must name"]);
    assert_eq!(sandbox.requests(), 0);

    let printed = run().env("context", ACCOUNT).succeeds().stdout;
    assert_eq!(json_lines(&printed).len(), 3);
}

#[test]
fn an_organization_key_reads_the_account_of_its_context_in_the_databases_version() {
    let sandbox = Sandbox::march(3, 0);
    let command = |arguments| of_organization(sandbox.reading(arguments)).args(CONTEXT);
    let found = command("doctor").succeeds().stdout;
    assert!(found.contains(&format!("test data of the account {ACCOUNT}")));
    assert_eq!(
        json_lines(&command("export stripe").succeeds().stdout).len(),
        3
    );
    assert_eq!(
        sandbox.sim.stripe_asked_version().unwrap(),
        "2026-12-16.endive"
    );

    let sync = "sync stripe --resources payment_intents --out books.db";
    let older = "--set stripe.api_version=2024-06-20";
    sandbox.reading(sync).args(older).succeeds();
    command(sync).succeeds();
    assert_eq!(sandbox.sim.stripe_asked_version().unwrap(), "2024-06-20");
}

/// Replaces a file in one step, as a store of secrets does.
fn rotate(sandbox: &Sandbox, name: &str, text: &str) {
    sandbox.write("next", text);
    fs::rename(sandbox.path("next"), sandbox.path(name)).unwrap();
}

/// The summary of the next round that has this exit code, and these words in it.
#[track_caller]
fn next_round(sandbox: &Sandbox, running: &mut Running, code: i32, words: &[&str]) -> Value {
    let read = || fs::read_to_string(sandbox.path("s.json")).unwrap_or_default();
    let (before, mut text) = (read(), String::new());
    running.reaches(&format!("a round with {code} and {words:?}"), || {
        text = read();
        text != before
            && json(&text)["exit_code"] == code
            && words.iter().all(|it| text.contains(it))
    });
    json(text)
}

#[test]
fn a_repeating_sync_follows_its_files_of_credentials_and_keeps_its_token_and_its_lock() {
    let sandbox = Sandbox::march(3, 2);
    sandbox.write("key", STRIPE_SECRET_KEY);
    sandbox.write("secret", PAYPAL_CLIENT_SECRET);
    let mut running = sandbox
        .reading(REPEAT)
        .without_env("STRIPE_SECRET_KEY")
        .without_env("PAYPAL_CLIENT_SECRET")
        .env("STRIPE_SECRET_KEY_FILE", "key")
        .env("PAYPAL_CLIENT_SECRET_FILE", "secret")
        .spawn();
    let mut round = |code, words: &[&str]| next_round(&sandbox, &mut running, code, words);
    round(0, &[]);

    fs::remove_file(sandbox.path("key")).unwrap();
    let summary = round(1, &["cannot read", "STRIPE_SECRET_KEY_FILE"]);
    assert!(
        summary["tables"]
            .to_string()
            .contains("paypal_transactions")
    );
    sandbox.reading("sync stripe --out books.db").fails(75, &[]);

    sandbox.sim.revoke_stripe_key(STRIPE_SECRET_KEY);
    rotate(&sandbox, "key", "rk_test_rotated\n");
    rotate(&sandbox, "secret", "");
    round(
        1,
        &[
            "PAYPAL_CLIENT_SECRET_FILE names is empty",
            "stripe_payment_intents",
        ],
    );

    rotate(&sandbox, "secret", PAYPAL_CLIENT_SECRET);
    round(0, &[]);
    assert_eq!(sandbox.sim.stats().token_requests, 1);

    // The simulator's PayPal has one secret, and its address takes no other.
    rotate(&sandbox, "secret", "rotated");
    rotate(&sandbox, "key", "rk_live_other");
    round(1, &["mock_mode", "live"]);
    let rows = Database::sqlite(&sandbox).query("SELECT count(*) FROM stripe_payment_intents");
    assert_eq!(rows, ["3"]);
}

#[test]
fn a_key_that_came_through_a_pipe_serves_every_round() {
    let sandbox = Sandbox::march(3, 0);
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(STRIPE_SECRET_KEY.as_bytes()).unwrap();
    drop(writer);
    let sync = sandbox.reading(REPEAT).without_env("STRIPE_SECRET_KEY");
    let sync = sync.env("STRIPE_SECRET_KEY_FILE", "/dev/stdin");
    let mut running = sync.stdin(reader).spawn();
    for _ in 0..2 {
        next_round(&sandbox, &mut running, 0, &[]);
    }
}
