//! `--summary`, `--log-format`, `--sandbox`, colour, completions and man pages.

use std::time::Duration;

use paysluice_sim::Fault;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Database, Sandbox, json, json_lines, wait_until};

const JOB: &str = "env { unheard_of = 1 }
    source { Stripe { api_base_url = ${SIM}, secret_key = ${STRIPE_SECRET_KEY} } }
    sink { Console {} }";

fn summary(sandbox: &Sandbox) -> Value {
    json(sandbox.read("s.json"))
}

#[track_caller]
fn table<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let mut tables = summary["tables"].as_array().unwrap().iter();
    tables.find(|it| it["table"] == name).unwrap()
}

#[test]
fn the_summary_of_an_export_has_its_range_rows_and_requests() {
    let sandbox = Sandbox::march(150, 0);
    sandbox.fail_next(1, Fault::status(503));
    let export = "export stripe --month 2026-03 --out a.csv --summary s.json";
    sandbox.reading(export).succeeds();
    let summary = summary(&sandbox);
    assert_eq!(summary["exit_code"], 0);
    assert_eq!(summary["error"], Value::Null);
    let source = &summary["sources"][0];
    assert_eq!(source["rows"], 150);
    assert_eq!(source["requests"], sandbox.requests());
    assert_eq!(source["retries"], 1);
    assert_eq!(source["since"], "2026-03-01T00:00:00Z");
    assert_eq!(source["until"], "2026-04-01T00:00:00Z");
    let output = json!({"destination": "a.csv", "rows": 150, "committed": true});
    assert_eq!(summary["outputs"], json!([output]));
    assert_eq!(sandbox.tree(""), ["a.csv", "s.json", "tmp"]);
}

#[test]
fn each_failure_of_a_job_replaces_the_summary_with_its_exit_code_and_error() {
    let sandbox = Sandbox::march(3, 0);
    sandbox.write("job.conf", JOB);
    let run = |job: &str| sandbox.paysluice("--summary s.json -c").arg(job);
    run("job.conf").succeeds();
    assert_eq!(summary(&sandbox)["outputs"][0]["rows"], 3);

    sandbox.fail_next(1, Fault::status(401));
    for (job, code) in [("job.conf", 1), ("missing.conf", 2)] {
        let outcome = run(job).run().exited(code);
        let summary = summary(&sandbox);
        assert_eq!(summary["exit_code"], code);
        outcome.said(&format!("error: {}\n", summary["error"].as_str().unwrap()));
    }

    let stalled = sandbox.fail_next(1, Fault::Stall);
    let mut running = run("job.conf").spawn();
    running.reaches("the request", || sandbox.requests() >= stalled);
    running.signal(Signal::TERM);
    running.wait().exited(143);
    assert_eq!(summary(&sandbox)["exit_code"], 143);
    assert_eq!(summary(&sandbox)["outputs"][0]["committed"], false);
}

#[test]
fn the_summaries_of_sync_and_verify_tell_each_table_and_difference() {
    let sandbox = Sandbox::march(4, 0);
    let sync = "sync stripe --resources payment_intents --out books.db --summary s.json";
    sandbox.reading(sync).succeeds();
    let synced = summary(&sandbox);
    let name = "stripe_payment_intents";
    let complete = json!({"table": name, "state": "complete", "rows": 4, "reason": null});
    assert_eq!(table(&synced, name), &complete);
    assert_eq!(synced["sources"][0]["requests"], sandbox.requests());

    Database::sqlite(&sandbox).execute(&format!(
        "DELETE FROM {name} WHERE created = (SELECT min(created) FROM {name})"
    ));
    let verify = sandbox.reading("verify books.db --summary s.json");
    verify.fails(1, &["differs"]);
    let verified = summary(&sandbox);
    assert_eq!(table(&verified, name), &complete);
    assert_eq!(verified["exit_code"], 1);
    assert_eq!(verified["differences"][0]["table"], name);
    assert_eq!(verified["differences"][0]["missing"], 1);
}

#[test]
fn a_repeating_sync_writes_its_summary_after_each_round_and_a_stop_between_two_is_no_error() {
    let sandbox = Sandbox::march(4, 0);
    let sync = "sync stripe --resources payment_intents -o a.db --every 1h --summary s.json";
    let mut running = sandbox.reading(sync).spawn();
    running.reaches("a summary", || sandbox.path("s.json").exists());
    let rows = |summary: &Value| table(summary, "stripe_payment_intents")["rows"].clone();
    let first = summary(&sandbox);
    assert_eq!([&first["exit_code"], &rows(&first)], [0, 4]);

    running.signal(Signal::TERM);
    let stderr = running.wait().exited(0).stderr;
    assert!(!stderr.contains("error"), "{stderr}");
    assert_eq!(summary(&sandbox), first);
}

#[test]
fn a_repeating_sync_that_is_stopped_after_a_failed_round_does_not_exit_0() {
    let sandbox = Sandbox::march(4, 0);
    sandbox.sim.fail_from(1, Fault::status(503));
    let sync = "sync stripe -o a.db --every 1h --summary s.json --set stripe.retry=0";
    let mut running = sandbox.reading(sync).spawn();
    running.reaches("a summary", || sandbox.path("s.json").exists());
    running.signal(Signal::TERM);
    running.wait().exited(143).said("HTTP 503");
}

#[test]
fn json_logs_carry_counts_as_fields() {
    let sandbox = Sandbox::march(150, 0);
    let sync = "sync stripe --resources payment_intents -o a.db --log-format json";
    let lines = json_lines(&sandbox.reading(sync).succeeds().stderr);
    let line_with = |key: &str| lines.iter().find(|it| it.get(key).is_some()).unwrap();
    assert_eq!(line_with("requests")["requests"], sandbox.requests());
    let wrote = line_with("destination");
    assert_eq!(wrote["destination"], "stripe_payment_intents");
    assert_eq!(wrote["rows"], 150);
}

#[test]
fn progress_names_the_table_with_its_share_and_the_time_left() {
    let sandbox = Sandbox::march(250, 0);
    let sync = |out| {
        let lists = "--resources payment_intents --since 2026-03 --set stripe.concurrency=1";
        sandbox.reading(&format!("sync stripe {lists} -o {out} --log-format json"))
    };
    sync("whole.db").succeeds();
    sandbox.fail_next(sandbox.requests(), Fault::Stall);
    let running = sync("books.db").spawn();
    wait_until("a line of progress", || {
        running.stderr().contains("percent")
    });
    running.signal(Signal::INT);

    let lines = json_lines(&running.wait().exited(130).stderr);
    let line = lines.iter().find(|it| it.get("percent").is_some()).unwrap();
    assert_eq!(line["task"], "stripe_payment_intents");
    assert_eq!(line["rows"], 200);
    assert!(
        (1..100).contains(&line["percent"].as_u64().unwrap()),
        "{line}"
    );
    assert!(line["seconds_left"].is_u64(), "{line}");
}

#[test]
fn the_summary_of_a_stopped_sync_counts_what_it_committed_also_to_the_ledger() {
    let sandbox = Sandbox::march(0, 9);
    let sync = |out: &str| {
        sandbox
            .reading("sync paypal --since 2026-03 --summary s.json")
            .args(&format!("--out {out}"))
    };
    sync("whole.db").succeeds();
    let booked = Database::Sqlite(sandbox.path("whole.db")).query("SELECT count(*) FROM ledger");
    assert_eq!(
        table(&summary(&sandbox), "ledger")["rows"].to_string(),
        booked[0]
    );

    // The last request is for a balance, which is asked for once all rows are committed.
    let stalled = sandbox.fail_next(sandbox.requests(), Fault::Stall);
    let mut running = sync("books.db").spawn();
    running.reaches("the last request", || sandbox.requests() >= stalled);
    running.signal(Signal::INT);
    running
        .wait()
        .exited(130)
        .said("Synced 9 rows in paypal_transactions");
    let summary = summary(&sandbox);
    let name = "paypal_transactions";
    let stopped = json!({"table": name, "state": "stopped", "rows": 9, "reason": null});
    assert_eq!(table(&summary, name), &stopped);
    assert_eq!(table(&summary, "ledger")["rows"].to_string(), booked[0]);
    let output = json!({"destination": name, "rows": 9, "committed": true});
    assert_eq!(summary["outputs"][1], output);
    assert_eq!(summary["sources"][0]["name"], "PayPal");
}

#[test]
fn a_summary_that_cannot_be_written_or_would_replace_data_stops_the_run_before_it_starts() {
    let sandbox = Sandbox::march(1, 0);
    sandbox.write("a.csv", "old");
    let export =
        |summary| sandbox.reading(&format!("export stripe --out=a.csv --summary {summary}"));
    export("./a.csv").fails(2, &["--summary would replace"]);
    export("books.db").fails(2, &["--summary names a database"]);
    export("-").fails(2, &["takes a file"]);
    export("tmp").fails(2, &["folder"]);
    assert_eq!(sandbox.requests(), 0);
    assert_eq!(sandbox.read("a.csv"), "old");
}

#[test]
fn with_json_logs_every_line_on_standard_error_is_one_object() {
    let sandbox = Sandbox::march(3, 0);
    sandbox.write("job.conf", JOB);
    let levels = |arguments: &str, code| {
        let call = sandbox.paysluice(arguments).args("--log-format json");
        let lines = json_lines(&call.run().exited(code).stderr);
        let level = |line: Value| {
            let time = line["time"].as_str().unwrap();
            time.parse::<jiff::Timestamp>().unwrap();
            assert_ne!(line["message"].as_str().unwrap(), "");
            line["level"].as_str().unwrap().to_owned()
        };
        let mut levels: Vec<_> = lines.into_iter().map(level).collect();
        levels.dedup();
        levels
    };
    assert_eq!(
        levels("run job.conf -v", 0),
        ["warn", "info", "debug", "info"]
    );
    assert_eq!(levels("run job.conf -q", 0), ["warn"]);
    assert_eq!(levels("run \"missing\\.conf", 2), ["error"]);
    assert_eq!(levels("run --unheard-of", 2), ["error"]);
}

#[test]
fn no_color_beats_a_request_for_colour() {
    let sandbox = Sandbox::march(0, 0);
    for arguments in ["--help", "export --unheard-of"] {
        let has_colour = |no_color: &str| {
            let call = sandbox.paysluice(arguments).env("CLICOLOR_FORCE", "1");
            let outcome = call.env("NO_COLOR", no_color).run();
            (outcome.stdout + &outcome.stderr).contains('\x1b')
        };
        assert!(has_colour("") && !has_colour("1"), "{arguments}");
    }
}

#[test]
fn every_command_that_takes_settings_takes_the_sandbox_flag() {
    let sandbox = Sandbox::march(0, 0);
    for command in ["doctor", "export stripe", "export paypal", "sync", "verify"] {
        let help = sandbox.paysluice(command).arg("--help").succeeds().stdout;
        let mut flags = help.lines().map(str::trim_start);
        assert!(flags.any(|line| line.starts_with("--sandbox")), "{help}");
    }
}

#[test]
fn completions_know_the_commands_and_their_flags() {
    let sandbox = Sandbox::march(0, 0);
    for shell in ["bash", "zsh", "fish"] {
        let script = sandbox.paysluice("completions").arg(shell).succeeds();
        for word in ["doctor", "log-format", "repair"] {
            assert!(script.stdout.contains(word), "{shell}: no {word}");
        }
    }
    sandbox.paysluice("completions dos").fails(2, &["dos"]);
}

#[test]
fn each_command_gets_a_man_page() {
    let sandbox = Sandbox::march(0, 0);
    sandbox.paysluice("manual pages").succeeds();
    assert!(sandbox.read("pages/paysluice.1").contains("summary"));
    assert!(
        sandbox
            .read("pages/paysluice-export-stripe.1")
            .contains("since")
    );
}

#[test]
fn a_destination_without_its_flag_is_pointed_to_out_and_not_shown() {
    let sandbox = Sandbox::march(0, 0);
    for arguments in [
        "sync postgres://me:hush@127.0.0.1:9/shop",
        "export paypal --month 2026-03 postgres://me:hush@127.0.0.1:9/shop",
        "export stripe --format csv",
    ] {
        let outcome = sandbox
            .reading(arguments)
            .fails(2, &[])
            .said("goes after --out");
        assert!(!outcome.stderr.contains("hush"), "{}", outcome.stderr);
    }
}

#[test]
fn a_stray_argument_is_named_by_its_position() {
    let sandbox = Sandbox::march(0, 0);
    for (arguments, position) in [
        ("status a.db a.db a.db", 3),
        ("sync --out a.db a.db", 4),
        ("report --month=2026-03 a.db -q sk_live_hush", 5),
        ("sk_live_hush", 1),
    ] {
        let stand_in = format!("'<argument {position}>'");
        let stderr = sandbox.reading(arguments).fails(2, &[&stand_in]).stderr;
        assert!(
            stderr.contains("is argument 1") && !stderr.contains("hush"),
            "{stderr}"
        );
    }
}

#[test]
fn a_sync_tells_of_many_missing_permissions_in_one_line_and_of_an_outage_in_one() {
    let sandbox = Sandbox::march(3, 0);
    let forbid = |forbidden| {
        for list in ["charges", "customers", "payouts"] {
            sandbox.sim.forbid_stripe(list, forbidden);
        }
    };
    let sync = |out| {
        sandbox
            .reading(&format!("sync stripe -o {out}"))
            .args("--set stripe.retry=0")
    };
    let permissions = "read Charges, Customers, Payouts, and";
    forbid(true);
    let stderr = sync("a.db").succeeds().said(permissions).stderr;
    assert_eq!(stderr.matches("HTTP 403").count(), 1, "{stderr}");
    // A later sync leaves that to its summary, also on the next day, when it asks again.
    for _ in 0..2 {
        let stderr = sync("a.db").args("--summary s.json").succeeds().stderr;
        assert!(!stderr.contains("Skipped"), "{stderr}");
        assert_eq!(
            table(&summary(&sandbox), "stripe_charges")["state"],
            "skipped"
        );
        sandbox.sim.advance(Duration::from_hours(25));
    }
    let named = sync("b.db").args("--resources charges,customers,payouts");
    named.fails(1, &["stripe_charges, stripe_customers", permissions]);

    forbid(false);
    sandbox
        .sim
        .fail_from(sandbox.requests() + 4, Fault::status(503));
    sync("c.db").fails(75, &["stripe_charges", "stripe_refunds", "HTTP 503"]);
}
