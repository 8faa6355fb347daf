//! `paysluice run`.

use paysluice_sim::{Fault, History, STRIPE_SECRET_KEY, Scenario};
use serde_json::json;

use crate::support::{
    Database, Sandbox, assert_same, contents, json, json_lines, second, sorted,
    tables::PAYPAL_COLUMNS,
};

const STRIPE_JOB: &str = r#"
env {
  parallelism = 1
  job.mode = "BATCH"
}
source {
  Stripe {
    plugin_output = "intents"
    secret_key = "${STRIPE_SECRET_KEY}"
    api_base_url = "${SIM}"
    api_version = "2026-02-25.clover"
    page_size = 100
    created_gte = "${since:1772323200}"
    created_lt = 1775001600
    redact_secrets = false
  }
}
sink {
  Console {
    plugin_input = "intents"
  }
}"#;

const PAYPAL_JOB: &str = r#"
env {
  parallelism = 1
  job.mode = "BATCH"
}
source {
  PayPal {
    plugin_output = "report"
    client_id = ${PAYPAL_CLIENT_ID}
    client_secret = ${PAYPAL_CLIENT_SECRET}
    api_base_url = ${SIM}
    mock_mode = true
    start_date = "2026-03-01T00:00:00Z"
    end_date = "2026-04-01T00:00:00Z"
    page_size = 100
    retry_delay_ms = 1
  }
}
sink {
  LocalFile {
    plugin_input = "report"
    path = "out/paypal"
    file_format_type = "json"
  }
}"#;

fn with_job(sandbox: Sandbox, job: &str) -> Sandbox {
    sandbox.write("job.conf", job);
    sandbox
}

#[test]
fn a_job_shaped_like_the_stripe_contracts_prints_each_object_byte_for_byte() {
    let sandbox = with_job(Sandbox::march(250, 0), STRIPE_JOB);
    let run = sandbox.paysluice("run job.conf").succeeds();
    let line = |content| json!({ "content": content }).to_string();
    let expected: Vec<_> = sandbox.stripe_objects().iter().map(line).collect();
    assert_same(
        &run.stdout.lines().map(From::from).collect::<Vec<String>>(),
        &expected,
    );
    assert_eq!(sandbox.requests(), 3);
}

#[test]
fn a_job_shaped_like_the_paypal_contracts_writes_eleven_columns_with_one_token() {
    let sandbox = with_job(Sandbox::march(0, 250), PAYPAL_JOB);
    let run = sandbox.paysluice("run job.conf").succeeds();
    let [file] = sandbox.tree("out").try_into().unwrap();
    assert!(file.starts_with("out/paypal/T_") && file.ends_with(".json"));
    let text = sandbox.read(&file);
    assert_same(&contents(&text), &sandbox.paypal_rows());
    for line in text.lines() {
        let places = PAYPAL_COLUMNS.map(|name| line.find(&format!("\"{name}\":")).unwrap());
        assert!(places.is_sorted());
        assert_eq!(json(line).as_object().unwrap().len(), 11);
    }
    let stats = sandbox.sim.stats();
    assert_eq!((stats.token_requests, stats.paypal_requests), (1, 3));
    assert_eq!(run.stdout, "");
}

#[test]
fn a_stray_save_mode_deletes_nothing_and_options_without_effect_are_warned_of() {
    let job = PAYPAL_JOB
        .replace("PayPal {", "PayPal { metadata_datasource_id = shop")
        .replace("LocalFile {", "LocalFile { save_mode = overwrite");
    let sandbox = with_job(Sandbox::march(0, 3), &job);
    sandbox.write("out/paypal/earlier.json", "{}");
    let run = sandbox.paysluice("run job.conf").succeeds();
    run.said("PayPal: `metadata_datasource_id` has no effect")
        .said("LocalFile: `save_mode` has no effect; `data_save_mode`");
    let [written, earlier] = sandbox.tree("out").try_into().unwrap();
    assert_same(&contents(&sandbox.read(&written)), &sandbox.paypal_rows());
    assert_eq!(sandbox.read(&earlier), "{}");
}

#[test]
fn the_flags_of_seatunnel_sh_work_with_and_without_the_word_run() {
    let sandbox = with_job(Sandbox::march(3, 0), STRIPE_JOB);
    for (command, name) in [
        ("--config job.conf -m local", "job"),
        ("-c job.conf -e local -n nightly", "nightly"),
        ("run -c job.conf --name weekly", "weekly"),
    ] {
        let run = sandbox.paysluice(command).succeeds();
        assert_eq!(contents(&run.stdout), sandbox.stripe_objects());
        run.said(&format!("Running job {name}"));
    }
    sandbox
        .paysluice("-c job.conf -m cluster")
        .fails(2, &["cluster"]);
}

#[test]
fn a_variable_from_the_command_line_beats_the_environment_which_beats_the_default() {
    let start = second("2026-03-01T00:00:00Z");
    let mut scenario = Scenario::default();
    scenario.stripe.history = History::at(start..start + 5);
    let sandbox = with_job(Sandbox::new(scenario), STRIPE_JOB);
    let job = || sandbox.paysluice("run job.conf");
    let in_environment = || job().env("since", (start + 1).to_string());
    let in_both = in_environment().args(&format!("-i since={}", start + 3));
    let rows = [job(), in_environment(), in_both].map(|it| it.succeeds().stdout.lines().count());
    assert_eq!(rows, [5, 4, 2]);
}

#[test]
fn a_secret_can_come_from_a_file() {
    let sandbox = with_job(Sandbox::march(3, 0), STRIPE_JOB);
    sandbox.write("key", format!("{STRIPE_SECRET_KEY}\n"));
    for call in [
        sandbox.paysluice("run job.conf"),
        sandbox.reading("export stripe"),
    ] {
        let call = call.without_env("STRIPE_SECRET_KEY");
        let run = call.env("STRIPE_SECRET_KEY_FILE", "key").succeeds();
        assert_eq!(json_lines(&run.stdout).len(), 3);
    }
    let job = || sandbox.paysluice("run job.conf");
    job()
        .env("STRIPE_SECRET_KEY_FILE", "key")
        .fails(2, &["STRIPE_SECRET_KEY_FILE"]);
    let job = || job().without_env("STRIPE_SECRET_KEY");
    job()
        .env("STRIPE_SECRET_KEY_FILE", "lost")
        .fails(2, &["STRIPE_SECRET_KEY_FILE"]);
    job().fails(2, &["job.conf:9:", "STRIPE_SECRET_KEY"]);
}

#[test]
fn check_sends_nothing_and_writes_nothing() {
    let sandbox = with_job(Sandbox::march(0, 3), PAYPAL_JOB);
    let run = sandbox.paysluice("run job.conf --check").succeeds();
    assert_eq!(run.said("is valid").stdout, "");
    assert_eq!(sandbox.requests(), 0);
    assert_eq!(sandbox.tree(""), ["job.conf", "tmp"]);
}

#[test]
fn a_job_runs_with_a_byte_order_mark_and_crlf_and_as_json() {
    let job = format!("\u{feff}{}", STRIPE_JOB.replace('\n', "\r\n"));
    let sandbox = with_job(Sandbox::march(3, 0), &job);
    let source = json!({
        "plugin_name": "Stripe", "secret_key": "${STRIPE_SECRET_KEY}", "api_base_url": "${SIM}",
        "redact_secrets": false
    });
    let job = json!({ "source": [source], "sink": [{ "plugin_name": "Console" }] });
    sandbox.write("job.json", format!("\u{feff}{job:#}\r\n"));
    for command in ["run job.conf", "run job.json"] {
        let run = sandbox.paysluice(command).succeeds();
        assert_eq!(contents(&run.stdout), sandbox.stripe_objects());
    }
}

#[test]
fn sources_that_share_a_sink_come_in_the_jobs_order_and_every_sink_gets_every_row() {
    let job = r#"
        stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM}, redact_secrets = false }
        source {
          Stripe = ${stripe} { plugin_output = early, created_lt = 1773100000 }
          Stripe = ${stripe} { plugin_output = late, created_gte = 1773100000 }
        }
        sink {
          Console { plugin_input = [late, early] }
          LocalFile { plugin_input = late, path = out, file_format_type = json }
        }"#;
    let sandbox = with_job(Sandbox::march(40, 0), job);
    let run = sandbox.paysluice("run job.conf").succeeds();
    let cut = Some(1_773_100_000);
    let early: Vec<_> = sandbox.sim.stripe_objects(None, cut).collect();
    let late: Vec<_> = sandbox.sim.stripe_objects(cut, None).collect();
    assert!(!early.is_empty() && !late.is_empty());
    assert_same(&contents(&sandbox.read(&sandbox.tree("out")[0])), &late);
    assert_same(&contents(&run.stdout), &[early, late].concat());
}

#[test]
fn transforms_chain_and_a_database_takes_their_columns() {
    let job = r#"
        source { Stripe { plugin_output = a, secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} } }
        transform {
          FieldMapper { plugin_input = c, plugin_output = d, field_mapper { minor = "select", id = "it's" } }
          Filter { plugin_input = b, plugin_output = c, exclude_fields = [content] }
          JsonPath {
            plugin_input = a, plugin_output = b
            columns = [
              { src_field = content, path = "$.id", dest_field = id }
              { src_field = content, path = "$.amount", dest_field = minor, dest_type = bigint }
            ]
          }
        }
        sink { Jdbc { plugin_input = d, url = ${DB}, generate_sink_sql = true, table = "a; b" } }"#;
    let sandbox = with_job(Sandbox::march(40, 0), job);
    let row = |it: serde_json::Value| format!("{}|{}", it["amount"], it["id"].as_str().unwrap());
    let expected = sorted(sandbox.stripe_objects().iter().map(json).map(row));
    for database in [Database::sqlite(&sandbox), Database::postgres(&sandbox)] {
        let call = sandbox.paysluice("run job.conf");
        call.env("DB", database.jdbc_url()).succeeds();
        assert_same(&sorted(database.query("SELECT * FROM \"a; b\"")), &expected);
    }
}

#[test]
fn a_wrong_job_is_exit_2_with_its_place_and_sends_nothing() {
    let sandbox = Sandbox::march(0, 3);
    for (right, wrong, words) in [
        (
            "page_size",
            "pagesize",
            ["job.conf:15:5", "did you mean `page_size`"],
        ),
        ("= 100", "= 501", ["job.conf:15:", "1 to 500"]),
        ("04-01T", "04-02T", ["31 days", "split_window"]),
        ("LocalFile", "Kafka", ["job.conf:20:3", "S3File"]),
        ("\"json\"", "\"orc\"", ["job.conf:23:", "parquet"]),
        ("BATCH", "STREAMING", ["job.conf:4:", "sync --every"]),
        (
            "parallelism = 1",
            "parallelism = 2",
            ["parallelism", "concurrency"],
        ),
        (
            "input = \"report",
            "input = \"reprot",
            ["job.conf:21:", "report"],
        ),
        (
            "env {",
            "include \"a.conf\"\nenv {",
            ["job.conf:2:1", "include"],
        ),
        (
            "\"json\"\n  }",
            "\"json\"",
            ["job.conf:19:6", "never closed"],
        ),
        (
            "out/paypal",
            "job.conf/paypal",
            ["cannot write", "needs a folder"],
        ),
    ] {
        assert!(PAYPAL_JOB.contains(right));
        sandbox.write("job.conf", PAYPAL_JOB.replace(right, wrong));
        sandbox.paysluice("run job.conf").fails(2, &words);
    }
    sandbox.paysluice("run lost.conf").fails(2, &["lost.conf"]);
    sandbox.paysluice("run").fails(2, &["job file"]);
    assert_eq!(sandbox.requests(), 0);
    assert_eq!(sandbox.tree(""), ["job.conf", "tmp"]);
}

#[test]
fn a_table_that_does_not_fit_is_exit_2_before_any_request() {
    let (source, _) = PAYPAL_JOB.split_once("sink {").unwrap();
    let sink = "sink { Jdbc { url = ${DB}, generate_sink_sql = true, table = sales } }";
    let sandbox = with_job(Sandbox::march(0, 3), &format!("{source}{sink}"));
    for database in [Database::sqlite(&sandbox), Database::postgres(&sandbox)] {
        database.execute("CREATE TABLE sales (account_number text)");
        let call = sandbox.paysluice("run job.conf");
        call.env("DB", database.jdbc_url())
            .fails(2, &["sales", "transaction_id"]);
    }
    assert_eq!(sandbox.requests(), 0);
}

#[test]
fn a_bad_response_is_one_message_with_the_next_step_and_no_file() {
    let sandbox = with_job(Sandbox::march(0, 150), PAYPAL_JOB);
    let long_wait = Fault::Status {
        code: 429,
        retry_after: Some(600),
        should_retry: None,
        html: false,
    };
    // The token is the first request, so the third is the second page.
    for (requests, fault, code, words) in [
        (
            1..=1,
            Fault::status(401),
            1,
            ["client id and secret", "debug id"],
        ),
        (
            2..=2,
            Fault::status(403),
            1,
            ["Transaction Search", "debug id"],
        ),
        (3..=3, Fault::Garbage, 1, ["JSON", "run again"]),
        (3..=6, Fault::status(503), 75, ["4 attempts", "debug id"]),
        (3..=6, Fault::CutBody, 75, ["4 attempts", "Run again later"]),
        (3..=3, long_wait, 75, ["Retry-After", "Run again"]),
    ] {
        let last = requests.map(|nth| sandbox.fail_next(nth, fault)).max();
        sandbox.paysluice("run job.conf").fails(code, &words);
        assert_eq!(Some(sandbox.requests()), last);
        assert_eq!(sandbox.tree(""), ["job.conf", "tmp"]);
    }
}

#[test]
fn faults_that_pass_change_no_row_and_are_counted_in_the_summary() {
    let sandbox = with_job(Sandbox::march(0, 250), PAYPAL_JOB);
    for (nth, fault) in [
        (1, Fault::Reset),
        (3, Fault::status(502)),
        (5, Fault::CutBody),
    ] {
        sandbox.fail_next(nth, fault);
    }
    let run = sandbox.paysluice("run job.conf").succeeds();
    run.said("250 rows, 7 requests, 3 retries");
    let written = sandbox.read(&sandbox.tree("out")[0]);
    assert_same(&contents(&written), &sandbox.paypal_rows());
}

/// A PaymentIntent of the simulator's, whose secret stands only where its name tells.
fn blanked(object: &String) -> String {
    object.replace(json(object)["client_secret"].as_str().unwrap(), "")
}

#[test]
fn a_console_gets_no_client_secret_wherever_a_transform_put_it_and_other_sinks_get_all() {
    let job = r#"
        source { Stripe { plugin_output = a, secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} } }
        transform {
          JsonPath {
            plugin_input = a, plugin_output = b
            columns = [{ src_field = content, path = "$.client_secret", dest_field = moved }]
          }
          FieldMapper { plugin_input = b, plugin_output = c, field_mapper { content = raw, moved = code } }
        }
        sink {
          Console { plugin_input = c }
          LocalFile { plugin_input = c, path = out, file_format_type = json }
        }"#;
    let sandbox = with_job(Sandbox::march(120, 0), job);
    let run = sandbox.paysluice("run job.conf").succeeds();
    let row = |object: String| json!({ "code": json(&object)["client_secret"], "raw": object });
    let whole = sandbox.stripe_objects();
    let printed: Vec<_> = whole.iter().map(blanked).map(row).collect();
    assert_same(&json_lines(&run.stdout), &printed);
    let written: Vec<_> = whole.into_iter().map(row).collect();
    let file = sandbox.read(&sandbox.tree("out")[0]);
    assert_same(&json_lines(&file), &written);
    assert_eq!(sandbox.requests(), 2);
}

#[test]
fn each_source_decides_whether_a_console_shows_its_secrets() {
    let job = r#"
        stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} }
        source {
          Stripe = ${stripe} { plugin_output = a }
          Stripe = ${stripe} { plugin_output = b, redact_secrets = false }
          Stripe = ${stripe} { plugin_output = c, redact_secrets = true }
        }
        transform { Filter { plugin_input = [a, b, c], plugin_output = d, fields = [content] } }
        sink { Console { plugin_input = d } }"#;
    let sandbox = with_job(Sandbox::march(5, 0), job);
    let run = sandbox.paysluice("run job.conf").succeeds();
    let whole = sandbox.stripe_objects();
    let blanked: Vec<_> = whole.iter().map(blanked).collect();
    let expected = [blanked.clone(), whole, blanked].concat();
    assert_same(&contents(&run.stdout), &expected);
}

#[test]
fn seatunnels_spare_jdbc_options_name_the_table_or_do_nothing() {
    let sandbox = Sandbox::march(3, 0);
    let job = r#"
        source { Stripe { secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${SIM} } }
        sink { Jdbc {
          url = "jdbc:sqlite:books.db", generate_sink_sql = true, table = main.payments
          tablePrefix = raw_, tableSuffix = _eu, primary_keys = ["${primary_key}"]
          compatible_mode = mysql, save_mode = error, metadata_datasource_id = books
        } }"#;
    sandbox.write("job.conf", job);
    for count in ["3", "6"] {
        let run = sandbox.paysluice("run job.conf").succeeds();
        assert!(run.stderr.contains("declare no keys"), "{}", run.stderr);
        let rows = Database::sqlite(&sandbox).query("SELECT count(*) FROM raw_payments_eu");
        assert_eq!(rows, [count]);
    }
}
