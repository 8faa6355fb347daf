//! No output replaces another file of its run, however the two are spelt.

use std::{
    fs::{self, File},
    os::unix::fs::symlink,
};

use paysluice_sim::STRIPE_SECRET_KEY;

use crate::support::{Bucket, Call, Sandbox};

/// Demands exit 2 with these words, and that nothing was sent or changed.
#[track_caller]
fn refused(sandbox: &Sandbox, call: Call, words: &str) {
    let file = |name: String| (fs::read(sandbox.path(&name)).ok(), name);
    let state = || {
        let files: Vec<_> = sandbox.tree("").into_iter().map(file).collect();
        (sandbox.requests(), files)
    };
    let before = state();
    call.fails(2, &["would replace", words]);
    assert!(state() == before);
}

fn link(sandbox: &Sandbox, name: &str, target: &str) {
    symlink(target, sandbox.path(name)).unwrap();
}

#[test]
fn the_summary_is_refused_as_the_exports_file_in_any_spelling() {
    let sandbox = Sandbox::march(1, 0);
    sandbox.write("out/deep/a.csv", "old");
    link(&sandbox, "short", "out/deep");
    link(&sandbox, "soft.json", "short/a.csv");
    link(&sandbox, "dangling.json", "out/new.csv");
    fs::hard_link(sandbox.path("out/deep/a.csv"), sandbox.path("hard.json")).unwrap();
    let absolute = sandbox.path("out/deep/a.csv").display().to_string();
    for (out, summary) in [
        ("--out out/deep/a.csv", absolute.as_str()),
        ("-oout/deep/a.csv", "out//deep/./a.csv"),
        ("--out=short/a.csv", "short/../deep/a.csv"),
        ("-o out/deep/a.csv", "soft.json"),
        ("-o out/deep/a.csv", "hard.json"),
        ("-o missing/../short/a.csv", "out/deep/a.csv"),
        ("-o short/new.csv", "tmp/../out/deep/new.csv"),
        ("-o out/new.csv", "dangling.json"),
        ("-o new/a.csv", "new"),
    ] {
        let export = format!("--summary {summary} export stripe {out}");
        refused(&sandbox, sandbox.reading(&export), "the file of --out");
    }
    let redirected = File::create(sandbox.path("rows.jsonl")).unwrap();
    let export = sandbox.reading("export stripe --summary rows.jsonl");
    refused(&sandbox, export.stdout(redirected), "standard output");

    // Its name is that of a command, and `..` leads elsewhere after a link.
    for summary in ["stripe", "short/../a.csv"] {
        let export = sandbox.reading("export stripe -o a.csv");
        export.arg("--summary").arg(summary).succeeds();
    }
}

#[test]
fn the_summary_is_refused_as_the_same_object_on_s3() {
    let sandbox = Sandbox::march(1, 0);
    let bucket = Bucket::new(&sandbox);
    let run = |call: Call, key: &str| {
        let summary = format!("--summary=s3://{}/{key}", bucket.name);
        bucket.open_to(call).arg(summary)
    };
    let export = || sandbox.reading(&format!("export stripe -o s3://{}/b/a.csv", bucket.name));
    for key in ["b/a.csv", "/b/a.csv", "b/a.csv/"] {
        refused(&sandbox, run(export(), key), "the file of --out");
    }
    let sink = "S3File { bucket = \"s3a://${BUCKET}\", path = /b/, file_name_expression = a, \
                is_enable_transaction = false }";
    refused(&sandbox, run(job(&sandbox, sink), "b/a_0.csv"), "sinks");
    assert_eq!(bucket.keys(), [""; 0]);
    run(export(), "b").succeeds();
}

#[test]
fn no_output_replaces_a_database_its_journals_or_credentials() {
    let sandbox = Sandbox::march(0, 2);
    sandbox
        .reading("sync paypal --since 2026-03 -o a.db")
        .succeeds();
    link(&sandbox, "b.db", "a.db");
    link(&sandbox, "a.csv", "a.db");
    for command in [
        "sync -o a.db --summary a.csv",
        "sync -o new.db --summary new.db-wal",
        "verify b.db --summary a.db-shm",
        "export paypal --month 2026-03 -o a.db --summary ./a.db-journal",
    ] {
        refused(&sandbox, sandbox.reading(command), "database");
    }
    sandbox.write("key.txt", STRIPE_SECRET_KEY);
    for (command, words) in [
        ("status a.db --summary a.csv", "the database"),
        ("export ledger b.db --out a.csv", "--out would"),
        ("report a.db --format csv -o a.db-wal", "--out would"),
        ("report a.db -o r.html --summary tmp/../r.html", "of --out"),
        ("report a.db -o key.txt", "credentials"),
        ("status a.db --summary tmp/../key.txt", "credentials"),
        ("status a.db --summary .pgpass", "credentials"),
        (
            "status postgres://me@127.0.0.1:9/x?passfile=p --summary p",
            "credentials",
        ),
    ] {
        let call = sandbox
            .paysluice(command)
            .env("STRIPE_SECRET_KEY_FILE", "key.txt");
        refused(&sandbox, call, words);
    }
    let status = sandbox.paysluice("status a.db --summary s.json");
    status.env("SUMMARY_FILE", "s.json").succeeds();
}

fn job(sandbox: &Sandbox, sink: &str) -> Call {
    let source =
        "Stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM}, page_size = ${?size} }";
    sandbox.write(
        "job.conf",
        format!("source {{ {source} }}\nsink {{ {sink} }}"),
    );
    sandbox.paysluice("-cjob.conf")
}

#[test]
fn the_summary_is_refused_as_a_jobs_file_a_variables_or_a_sinks() {
    let sandbox = Sandbox::march(1, 0);
    sandbox.write("size", "7");
    let unique = "LocalFile { path = out, file_format_type = json }";
    let fixed = "LocalFile { path = out, file_format_type = json, file_name_expression = rows, \
                 is_enable_transaction = false }";
    let database = "Jdbc { url = \"jdbc:sqlite:file:my%20rows\", generate_sink_sql = true }";
    for (sink, summary, words) in [
        (unique, "tmp/../job.conf", "the job file"),
        (unique, "size", "variables"),
        ("Unheard {}", "size", "variables"),
        (unique, "out", "sinks"),
        (unique, "out/T_1_2_0_1_0.json", "sinks"),
        (fixed, "./out/rows_0.json", "sinks"),
        (database, "my rows", "the database"),
        (database, "my rows-wal", "journal"),
    ] {
        let run = job(&sandbox, sink).args("-i size_FILE=size --summary");
        refused(&sandbox, run.arg(summary), words);
    }
    for sink in [unique, fixed] {
        job(&sandbox, sink)
            .args("--summary out/summary.json")
            .succeeds();
    }
}
