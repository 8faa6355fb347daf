//! Secrets and personal data are planted everywhere, and standard error shows none.
//!
//! All that is planted holds `hush`, except PayPal's credentials, which `mock_mode` fixes.

use httpmock::MockServer;
use paysluice_sim::Scenario;
use serde_json::{Value, json};

use crate::support::{Bucket, Call, Database, Outcome, Sandbox};

/// The last is how `mock-client:mock-secret` starts in a Basic header.
const PLANTED: [&str; 4] = ["hush", "mock-client", "mock-secret", "bw9jay1jbgll"];

const STRIPE: &str = "Stripe {
    secret_key = ${STRIPE_SECRET_KEY}, api_base_url = ${URL}
    retry = 1, retry_backoff_multiplier_ms = 1, rate_limit_max_retries = 1, rate_limit_backoff_ms = 1
}";
const PAYPAL: &str = r#"PayPal {
    client_id = ${PAYPAL_CLIENT_ID}, client_secret = ${PAYPAL_CLIENT_SECRET}
    api_base_url = ${URL}, mock_mode = true, max_retries = 1, retry_delay_ms = 1
    start_date = "2026-03-01T00:00:00Z", end_date = "2026-03-02T00:00:00Z"
}"#;
const TOKEN: &str = r#"{"access_token":"hush-token","token_type":"Bearer","expires_in":9000}"#;
const CONSOLE: &str = "sink { Console {} }";

fn stripe_page() -> String {
    let object = |id| {
        json!({
            "id": id, "created": 1_772_323_200, "amount": 100, "currency": "usd",
            "client_secret": "pi_1_secret_hush", "receipt_email": "hush@example.com",
            "description": "hush\u{1}\u{0}/../hush", "metadata": { "hush": "hush".repeat(99) },
        })
    };
    json!({ "object": "list", "has_more": false, "data": [object("pi_1"), object("pi_2")] })
        .to_string()
}

fn paypal_page() -> String {
    let info = json!({
        "transaction_id": "4XK1", "transaction_initiation_date": "2026-03-01T09:00:00Z",
        "transaction_amount": { "currency_code": "USD", "value": "1.00" },
    });
    let row =
        json!({ "transaction_info": info, "payer_info": { "email_address": "hush@example.com" } });
    let page = json!({
        "account_number": "HUSH", "transaction_details": [row],
        "start_date": "2026-03-01T00:00:00Z", "end_date": "2026-03-02T00:00:00Z",
        "page": 1, "total_items": 1, "total_pages": 1,
    });
    page.to_string()
}

fn error_bodies() -> [Value; 3] {
    [
        json!({ "error": { "type": "hush", "code": "hush", "message": "bad key sk_test_hush" } }),
        json!({ "name": "HUSH", "message": "mock-secret", "debug_id": "hush@example.com",
                "details": [{ "issue": "hush", "value": "hush-token" }] }),
        json!({ "error": "hush", "error_description": "mock-client" }),
    ]
}

struct Stage {
    sandbox: Sandbox,
    provider: MockServer,
}

impl Stage {
    /// The provider's next replies: `token` to a request for one, and `reply` to any other.
    fn answer(&self, token: (u16, &str), reply: (u16, &str)) {
        self.provider.reset();
        for (method, (status, body)) in [("POST", token), ("GET", reply)] {
            self.provider.mock(|when, then| {
                when.method(method);
                let headers = [
                    "request-id",
                    "paypal-debug-id",
                    "www-authenticate",
                    "set-cookie",
                ];
                let then = headers
                    .iter()
                    .fold(then, |then, name| then.header(*name, "hush@example.com"));
                then.header("location", "/hush").status(status).body(body);
            });
        }
    }

    fn prepare(&self, call: Call) -> Call {
        call.arg("-v")
            .env("URL", self.provider.base_url())
            .env("STRIPE_SECRET_KEY", "sk_test_hush")
            .env("RUST_LOG", "trace")
            .env("RUST_BACKTRACE", "full")
    }

    fn job(&self, source: &str, rest: &str) -> Call {
        self.sandbox
            .write("job.conf", format!("source {{ {source} }}\n{rest}"));
        self.prepare(self.sandbox.paysluice("run job.conf"))
    }

    /// A job that loads the description of each PaymentIntent as the column `note`.
    fn notes(&self, column: &str, sink: &str) -> Call {
        let column =
            format!("{{ src_field = content, dest_field = note, path = description, {column} }}");
        self.job(
            STRIPE,
            &format!("transform {{ JsonPath {{ columns = [{column}] }} }}\nsink {{ {sink} }}"),
        )
    }
}

/// Runs it, and demands this exit code, these words and nothing that was planted.
#[track_caller]
fn discreet(call: Call, code: i32, words: &str) -> Outcome {
    let run = call.run();
    let stderr = run.stderr.to_lowercase();
    for planted in PLANTED {
        assert!(
            !stderr.contains(planted),
            "{planted} leaked:\n{}",
            run.stderr
        );
    }
    run.exited(code).said(words)
}

#[test]
fn nothing_that_was_planted_reaches_standard_error() {
    let stage = Stage {
        sandbox: Sandbox::new(Scenario::default()),
        provider: MockServer::start(),
    };
    in_rows_and_error_replies(&stage);
    in_malformed_replies(&stage);
    stage.answer((200, TOKEN), (200, &stripe_page()));
    in_values_that_a_step_refuses(&stage);
    in_database_logins_and_refusals(&stage);
    in_s3_and_proxy_logins(&stage);
    in_broken_jobs_and_command_lines(&stage);
}

fn in_rows_and_error_replies(stage: &Stage) {
    for (source, page) in [(STRIPE, stripe_page()), (PAYPAL, paypal_page())] {
        stage.answer((200, TOKEN), (200, &page));
        let run = discreet(stage.job(source, CONSOLE), 0, "DEBUG");
        assert!(run.stdout.contains("hush@example.com"));
    }
    let [stripe, paypal, token] = error_bodies().map(|body| body.to_string());
    for (status, code) in [(302, 1), (400, 1), (401, 1), (403, 1), (429, 75), (503, 75)] {
        for (source, token, reply) in [
            (STRIPE, (200, TOKEN), (status, stripe.as_str())),
            (PAYPAL, (200, TOKEN), (status, &paypal)),
            (PAYPAL, (status, &token), (200, "")),
        ] {
            stage.answer(token, reply);
            discreet(stage.job(source, CONSOLE), code, &format!("HTTP {status}"));
        }
    }
}

fn in_malformed_replies(stage: &Stage) {
    let (stripe, paypal) = (stripe_page(), paypal_page());
    for (source, body) in [
        (STRIPE, "<html>hush</html>".to_owned()),
        (
            STRIPE,
            stripe.replace("hush@example.com\"", "hush@example.com"),
        ),
        (STRIPE, stripe.replace("false", "\"hush\"")),
        (STRIPE, stripe.replace("\"pi_1\"", "[\"hush\"]")),
        (
            STRIPE,
            stripe.replace("false", "true").replace("pi_2", "hush"),
        ),
        (PAYPAL, paypal.replace("\"4XK1\"", "hush")),
        // A bad row is named by its id, unless that is no id.
        (
            PAYPAL,
            paypal
                .replace("4XK1", "hush@example.com")
                .replace("1.00", "x"),
        ),
        (PAYPAL, paypal.replace("1.00", "hush")),
        (PAYPAL, paypal.replace("USD", "hush")),
        (PAYPAL, paypal.replace("2026-03-01T09:00:00Z", "hush")),
        (PAYPAL, paypal.replace("2026-03-02T00:00:00Z", "hush")),
    ] {
        stage.answer((200, TOKEN), (200, &body));
        discreet(stage.job(source, CONSOLE), 1, "cannot be trusted");
    }
    for (right, wrong) in [
        ("Bearer", "hush"),
        ("hush-token", "hush token"),
        ("9000", "hush"),
    ] {
        stage.answer((200, &TOKEN.replace(right, wrong)), (200, &paypal));
        discreet(stage.job(PAYPAL, CONSOLE), 1, "token cannot be used");
    }
}

fn in_values_that_a_step_refuses(stage: &Stage) {
    let skip = "dest_type = date, column_error_handle_way = SKIP";
    discreet(stage.notes(skip, "Console {}"), 0, "WARN");
    discreet(
        stage.notes("dest_type = decimal", "Console {}"),
        1,
        "JsonPath cannot fill",
    );
    for (options, code, words) in [
        ("file_format_type = text", 1, "column `note`"),
        ("partition_by = [content]", 1, "cannot write out"),
        ("partition_by = [note]", 0, "Wrote 2 rows"),
    ] {
        discreet(
            stage.notes("", &format!("LocalFile {{ path = out, {options} }}")),
            code,
            words,
        );
    }
}

fn in_database_logins_and_refusals(stage: &Stage) {
    let load = |url: &str, options: &str| {
        stage.notes(
            "",
            &format!("Jdbc {{ url = \"{url}\", generate_sink_sql = true, {options} }}"),
        )
    };
    let postgres = Database::postgres(&stage.sandbox);
    let address = postgres.jdbc_url();
    let (server, password) = address.split_once("&password=").unwrap();
    discreet(
        load(&format!("{server}&password=hush"), "table = a"),
        1,
        "password",
    );
    discreet(load(server, "table = a, password = hush"), 1, "password");
    discreet(
        load(server, "table = a").env("PGPASSWORD", "hush"),
        1,
        "password",
    );
    discreet(
        load(&address.replace("://", "://ann:hush:@["), "table = a"),
        2,
        "url",
    );
    let run = discreet(load(&address, "table = a"), 0, "U+FFFD");
    assert!(!run.stderr.contains(password));

    for database in [Database::sqlite(&stage.sandbox), postgres] {
        database.execute(
            "CREATE TABLE checked (content text, note text CHECK (note = ''));
             CREATE TABLE keyed (content text, note text UNIQUE)",
        );
        let url = database.jdbc_url();
        discreet(load(&url, "table = checked"), 1, "cannot load");
        discreet(load(&url, "table = keyed"), 1, "cannot load");
        let sql = "table = a, data_save_mode = CUSTOM_PROCESSING, custom_sql = \"DELETE 'hush'\"";
        discreet(load(&url, sql), 2, "syntax error");
    }
}

fn in_s3_and_proxy_logins(stage: &Stage) {
    let bucket = Bucket::new(&stage.sandbox);
    let sink = "S3File { bucket = ${BUCKET}, path = out, partition_by = [note] }";
    let upload = || {
        let call = bucket.open_to(stage.notes("", sink));
        let names = [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ];
        names.iter().fold(call, |call, name| call.env(name, "hush"))
    };
    discreet(upload(), 0, "Wrote 2 rows");

    let url = stage.provider.base_url();
    let refusal = "<Error><Code>AccessDenied</Code><Message>hush</Message></Error>";
    stage.answer((403, refusal), (403, refusal));
    discreet(upload().env("AWS_ENDPOINT_URL", &url), 1, "AccessDenied");
    let with_login = stage.sandbox.url.replace("://", "://ann:hush@");
    discreet(upload().env("AWS_ENDPOINT_URL", &with_login), 2, "endpoint");

    // The simulator is no proxy, and refuses the tunnel.
    let call = stage
        .job(STRIPE, CONSOLE)
        .env("URL", url.replace("http:", "https:"));
    discreet(call.env("HTTPS_PROXY", with_login), 75, "could not connect");
}

fn in_broken_jobs_and_command_lines(stage: &Stage) {
    for options in [
        "secret_key = \"sk_live_hush",
        "secret_key = sk_live_hush!",
        "secret_key = \"hush\\q\"",
        "secret_key = \"sk_live_hush\\nhush\"",
        "secret_key = [sk_live_hush]",
        "secret_key sk_live_hush",
        "sk_live_hush",
        "sk_live_hush = secret_key",
        "secret_key = ${sk_live_hush}",
        "secret_key = sk_live_hush, page_size = sk_live_hush",
        "secret_key = sk_live_hush, api_base_url = \"http://ann:hush@127.0.0.1\"",
    ] {
        let call = stage.job(&format!("Stripe {{ {options} }}"), CONSOLE);
        discreet(call.arg("--check"), 2, "job.conf:1:");
    }
    stage
        .sandbox
        .write("job.json", r#"{"source": [{"secret_key": hush}]}"#);
    let misplaced = [
        "run job.json --check",
        "run job.conf --check -i sk_live_hush",
        "run job.conf --check sk_live_hush",
        "sk_live_hush",
    ];
    for command in misplaced {
        discreet(
            stage.prepare(stage.sandbox.paysluice(command)),
            2,
            "error: ",
        );
    }
    for arguments in [
        "stripe sk_live_hush",
        "stripe --api-key=sk_live_hush",
        "stripe --set stripe.secret_key=sk_live_hush",
        "stripe --set sk_live_hush",
        "stripe --out postgres://ann:hush@[/books",
        "stripe --out mysql://ann:hush@127.0.0.1/books",
        "paypal --since sk_live_hush",
    ] {
        let call = stage.sandbox.reading(&format!("export {arguments}"));
        discreet(stage.prepare(call), 2, "error: ");
    }
    let call = stage.sandbox.reading("export paypal --month 2026-03");
    // This message states the two public credentials that `mock_mode` takes.
    let run = call
        .env("PAYPAL_CLIENT_SECRET", "hush")
        .fails(2, &["mock_mode"]);
    assert!(!run.stderr.contains("hush"));
    let call = stage
        .prepare(stage.sandbox.reading("export stripe"))
        .without_env("STRIPE_SECRET_KEY");
    discreet(
        call.env("STRIPE_SECRET_KEY_FILE", "sk_live_hush"),
        2,
        "STRIPE_SECRET_KEY_FILE",
    );
}
