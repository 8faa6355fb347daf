//! `--connected`, on `export stripe` and on `doctor`.

use std::time::Duration;

use paysluice_sim::{Change, Fault, Scenario, StripeAccount};

use crate::support::{Sandbox, assert_same, json, json_lines, second, sorted};

const PLATFORM: &str = "acct_1SimulatedShop00";

/// A platform with three charges in March 2026, and the sorted ids of its sellers, who have as many.
fn platform(sellers: u32) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::new(Scenario {
        now: "2026-06-01T00:00:00Z".parse().unwrap(),
        ..Scenario::default()
    });
    let days = second("2026-03-02T00:00:00Z")..second("2026-03-20T00:00:00Z");
    let create = |account: StripeAccount, resource, count| {
        let ids = account.create_many(resource, count, days.clone(), Change::new());
        ids.unwrap()
    };
    create(sandbox.sim.stripe(), "charges", 3);
    let ids = sorted(create(sandbox.sim.stripe(), "accounts", sellers));
    for id in &ids {
        create(sandbox.sim.stripe_connected(id).unwrap(), "charges", 3);
    }
    (sandbox, ids)
}

/// The account and id of each charge: the platform's under `own_id`, and then these sellers'.
fn charges(sandbox: &Sandbox, own_id: &str, sellers: &[String]) -> Vec<(String, String)> {
    let mut accounts = vec![(own_id, sandbox.sim.stripe())];
    for id in sellers {
        accounts.push((id, sandbox.sim.stripe_connected(id).unwrap()));
    }
    let mut rows = Vec::new();
    for (id, account) in accounts {
        for charge in account.objects("charges").unwrap() {
            rows.push((id.to_owned(), charge["id"].as_str().unwrap().to_owned()));
        }
    }
    rows
}

fn exported(text: &str) -> Vec<(String, String)> {
    let cell = |row: &serde_json::Value, name: &str| row[name].as_str().unwrap().to_owned();
    let rows = json_lines(text).into_iter();
    rows.map(|row| (cell(&row, "account_id"), cell(&row, "id")))
        .collect()
}

#[test]
fn all_gives_the_platforms_rows_and_then_each_accounts_with_the_range_in_the_summary() {
    let (sandbox, sellers) = platform(30);
    let export = "export stripe charges --connected all --month 2026-03 --set stripe.page_size=2";
    let call = sandbox.reading(export).args("--summary run.json");
    assert_same(
        &exported(&call.succeeds().stdout),
        &charges(&sandbox, PLATFORM, &sellers),
    );

    let source = &json(sandbox.read("run.json"))["sources"][0];
    assert_eq!(source["since"], "2026-03-01T00:00:00Z");
    assert_eq!(source["until"], "2026-04-01T00:00:00Z");
    assert_eq!(source["rows"], 93);
    assert_eq!(source["requests"], sandbox.requests());
}

#[test]
fn account_id_comes_after_content_and_only_with_the_flag() {
    let (sandbox, _) = platform(1);
    let header = |flags| {
        let export = sandbox.reading("export stripe charges --out a.csv");
        export.args(flags).succeeds();
        sandbox.read("a.csv").lines().next().unwrap().to_owned()
    };
    assert_eq!(
        header("--connected all"),
        header("").replace(",content,", ",content,account_id,")
    );
    assert!(!header("").contains("account_id"));
}

#[test]
fn named_accounts_come_once_each_and_need_no_permission_for_accounts() {
    let (sandbox, sellers) = platform(3);
    let export = |ids: &[&str]| {
        let call = sandbox.reading("export stripe charges").arg("--connected");
        exported(&call.arg(ids.join(",")).succeeds().stdout)
    };
    let rows = export(&[&sellers[2], PLATFORM, &sellers[1], &sellers[2]]);
    assert_same(&rows, &charges(&sandbox, PLATFORM, &sellers[1..]));

    sandbox.sim.forbid_stripe("account", true);
    sandbox.sim.forbid_stripe("accounts", true);
    assert_same(
        &export(&[&sellers[0]]),
        &charges(&sandbox, "", &sellers[..1]),
    );
    let all = sandbox.reading("export stripe charges --connected all");
    all.fails(1, &["the list of connected accounts", "permission"]);
}

#[test]
fn an_account_that_leaves_after_it_was_listed_is_one_warning() {
    let (sandbox, sellers) = platform(3);
    // The third request is for the platform's charges, after its id and its accounts.
    let slow = sandbox.fail_next(3, Fault::Delay(Duration::from_secs(2)));
    let export = "export stripe charges --connected all --out a.jsonl --set stripe.concurrency=1";
    let mut run = sandbox.reading(export).spawn();
    run.reaches("the accounts are listed", || sandbox.requests() >= slow);
    sandbox.sim.stripe().leave_platform(&sellers[0]).unwrap();

    let outcome = run.wait().exited(0).said("has left the platform");
    assert_eq!(outcome.stderr.matches(&sellers[0]).count(), 1);
    let rows = exported(&sandbox.read("a.jsonl"));
    assert_same(&rows, &charges(&sandbox, PLATFORM, &sellers[1..]));
}

#[test]
fn any_other_failure_names_the_account_and_leaves_the_old_file() {
    let (sandbox, sellers) = platform(3);
    sandbox.write("a.csv", "old");
    let export = |chosen: &str| {
        let export = "export stripe charges --out a.csv --set stripe.concurrency=1";
        sandbox
            .reading(export)
            .args(&format!("--connected {chosen}"))
            .args("--set stripe.retry=0")
    };
    // The fifth request is for the second seller's charges.
    sandbox.fail_next(5, Fault::status(500));
    export("all").fails(75, &[&sellers[1], "HTTP 500"]);

    sandbox.sim.stripe().leave_platform(&sellers[2]).unwrap();
    export(&sellers.join(",")).fails(1, &[&sellers[2], "account_invalid"]);
    assert_eq!(sandbox.read("a.csv"), "old");
}

#[test]
fn a_wrong_choice_is_refused_before_anything_is_sent() {
    let (sandbox, _) = platform(0);
    for command in ["export stripe", "doctor"] {
        let both = sandbox.reading(command);
        let both = both.args("--connected all --set stripe.stripe_account=acct_1");
        both.fails(2, &["--connected", "stripe_account"]);

        let pasted = sandbox.reading(command).args("--connected sk_test_hush");
        let outcome = pasted.fails(2, &["--connected must be `all`"]);
        assert!(!outcome.stderr.contains("hush"));
    }
    assert_eq!(sandbox.requests(), 0);
}

#[test]
fn the_limit_for_the_whole_account_is_a_setting() {
    let (sandbox, _) = platform(0);
    let export = sandbox.reading("export stripe --set stripe.max_account_requests_per_second=0");
    export.fails(2, &["`max_account_requests_per_second` must be a number"]);
}

#[test]
fn the_doctor_tries_a_bounded_sample_and_says_so() {
    let (sandbox, sellers) = platform(25);
    let report = sandbox.reading("doctor --connected all").succeeds().stdout;
    assert!(
        report.contains("may list the platform's connected accounts"),
        "{report}"
    );
    assert!(report.contains("Only a sample"), "{report}");
    let named = sellers.iter().filter(|id| report.contains(*id));
    assert_eq!(
        (named.count(), sandbox.sim.stripe_reads()["events"]),
        (20, 21)
    );
}

#[test]
fn the_doctor_fails_for_an_account_that_cannot_be_read_and_notes_a_missing_permission() {
    let (sandbox, sellers) = platform(2);
    let doctor = |chosen: &str| sandbox.reading(&format!("doctor --connected {chosen}"));
    let found = |report: &str, text: String| assert!(report.contains(&text), "{text}\n{report}");
    let (stays, leaves) = (&sellers[0], &sellers[1]);
    sandbox.sim.stripe().leave_platform(leaves).unwrap();
    let report = doctor(&sellers.join(",")).fails(1, &["1 check"]).stdout;
    found(
        &report,
        format!("ok      It may read the events of {stays}."),
    );
    found(&report, format!("FAILED  {leaves}: "));
    assert!(!report.contains("sample"), "{report}");

    sandbox.sim.forbid_stripe("accounts", true);
    sandbox.sim.forbid_stripe("events", true);
    let report = doctor(stays).succeeds().stdout;
    found(
        &report,
        format!("note    It may not read the events of {stays}."),
    );
    let report = doctor("all").fails(1, &["1 check"]).stdout;
    found(&report, "FAILED  the list of connected accounts".into());

    let keyless = doctor("all").without_env("STRIPE_SECRET_KEY");
    found(
        &keyless.run().exited(1).stdout,
        "FAILED  STRIPE_SECRET_KEY".into(),
    );
}
