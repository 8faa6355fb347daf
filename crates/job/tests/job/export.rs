use std::fs;

use jiff::{Timestamp, tz::TimeZone};
use paysluice_job::{Clients, Dataset, Error, Export, Job, TimeRange, Variables, parse_resource};

use crate::{PAYPAL_ROWS, World, idle_variables, json_lines, run};

/// An export's command line.
struct Flags {
    /// `paypal`, or one of Stripe's lists.
    what: &'static str,
    since: Option<&'static str>,
    until: Option<&'static str>,
    settings: Vec<String>,
    out: String,
}

const PAYPAL: &str = "paypal";
const STRIPE: &str = "payment_intents";

impl Flags {
    fn new(what: &'static str, url: &str, out: &str) -> Self {
        Self {
            what,
            since: Some("2026-03-01"),
            until: None,
            settings: vec![
                format!("stripe.api_base_url={url}"),
                format!("paypal.api_base_url={url}"),
                "paypal.mock_mode=true".to_owned(),
            ],
            out: out.to_owned(),
        }
    }

    fn idle(what: &'static str) -> Self {
        Self::new(what, "http://127.0.0.1:9", "-")
    }

    fn export(&self) -> Result<Export, Error> {
        let dataset = match self.what {
            PAYPAL => Dataset::PayPal,
            list => Dataset::Stripe(parse_resource(list)?),
        };
        let range = TimeRange::parse(self.since, self.until, TimeZone::UTC, Timestamp::MAX)?;
        Export::new(dataset, range)
    }

    fn job(&self, variables: Variables) -> Result<Job, Error> {
        let clients = Clients::new(&self.settings, variables)?;
        Job::export(&self.export()?, &clients, &self.out)
    }
}

async fn exported(world: &World, what: &'static str, name: &str, settings: &[&str]) -> String {
    let path = world.folder.path().join(name);
    let mut flags = Flags::new(what, &world.server.url(), path.to_str().unwrap());
    flags
        .settings
        .extend(settings.iter().map(|it| it.to_string()));
    let job = flags.job(world.variables()).unwrap();
    assert!(!job.prints_rows());
    run(job).await;
    fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn a_stripe_export_is_typed_and_redacted_unless_a_setting_says_otherwise() {
    let world = World::new().await;
    let original = &world.stripe_objects()[0];
    let rows = json_lines(&exported(&world, STRIPE, "a.JSONL", &[]).await);
    assert_eq!(rows[0]["id"], original["id"]);
    assert_eq!(rows[0]["content"]["id"], original["id"]);
    assert_ne!(
        rows[0]["content"]["client_secret"],
        original["client_secret"]
    );

    let kept = exported(&world, STRIPE, "a.jsonl", &["stripe.redact_secrets=false"]).await;
    assert_eq!(&json_lines(&kept)[0]["content"], original);
}

#[tokio::test]
async fn a_paypal_export_with_no_end_reads_past_one_window_in_large_pages() {
    let world = World::new().await;
    let csv = exported(&world, PAYPAL, "a.csv", &[]).await;
    assert_eq!(csv.matches("transaction_info").count(), PAYPAL_ROWS);
    assert!(
        world
            .sim
            .requests()
            .iter()
            .any(|it| it.contains("page_size=500"))
    );
}

#[test]
fn wrong_flags_are_refused_with_the_next_step_and_no_secret() {
    type Change = fn(&mut Flags);
    fn set(flags: &mut Flags, setting: &str) {
        flags.settings.push(setting.to_owned());
    }
    let cases: [(Change, &str); 15] = [
        (
            |it| set(it, "stripe.secret_key=hush"),
            "set STRIPE_SECRET_KEY or",
        ),
        (
            |it| set(it, "paypal.client_secret=hush"),
            "set PAYPAL_CLIENT_SECRET or",
        ),
        (|it| set(it, "paypal.end_date=hush"), "use --until"),
        (|it| set(it, "hush"), "--set takes PROVIDER.OPTION=VALUE"),
        (|it| set(it, "strip.retry=hush"), "did you mean `stripe`?"),
        (
            |it| set(it, "paypal.pagesize=hush"),
            "did you mean `page_size`?",
        ),
        (
            |it| set(it, "stripe.page_size=101"),
            "Stripe: `page_size` must be from 1 to 100",
        ),
        (
            |it| set(it, "paypal.split_window=false"),
            "must be true without --until",
        ),
        (|it| it.since = None, "PayPal needs --since"),
        (|it| it.until = it.since, "must be before --until"),
        (|it| it.out = "books.DB".into(), "filled by a sync"),
        (
            |it| it.out = "postgres://me:hush@127.0.0.1/a.csv".into(),
            "filled by a sync",
        ),
        (
            |it| it.out = "a.txt".into(),
            "--out must end in one of .jsonl",
        ),
        (|it| it.what = "hush", "its lists are: payment_intents"),
        (
            |it| it.what = "payment-intent",
            "did you mean `payment_intents`?",
        ),
    ];
    for (change, expected) in cases {
        let mut flags = Flags::idle(PAYPAL);
        change(&mut flags);
        let message = flags.job(idle_variables()).unwrap_err().to_string();
        assert!(
            message.contains(expected) && !message.contains("hush"),
            "{message}"
        );
    }
}

#[test]
fn a_client_for_a_database_refuses_a_setting_that_changes_the_records_shape() {
    let client = |setting| Clients::new([setting], idle_variables()).unwrap().stripe();
    assert!(client("stripe.parallelism=2").is_ok());
    let message = client("stripe.expand=customer").unwrap_err().to_string();
    assert!(
        message.starts_with("--set `expand` is for exports to files"),
        "{message}"
    );
}

#[test]
fn only_the_exported_provider_needs_credentials() {
    let variables = Variables::from_map([("STRIPE_SECRET_KEY", "sk_test_example")]);
    let build = |what| Flags::idle(what).job(variables.clone());
    assert_eq!(build(STRIPE).unwrap().name(), "Stripe payment_intents");
    let message = build(PAYPAL).unwrap_err().to_string();
    assert!(
        message.starts_with("PAYPAL_CLIENT_ID is unset"),
        "{message}"
    );
}

#[test]
fn a_job_knows_whether_it_prints_rows() {
    assert!(
        Flags::idle(STRIPE)
            .job(idle_variables())
            .unwrap()
            .prints_rows()
    );
    for (sink, prints) in [
        ("Console {}", true),
        ("Console { log.print.data = false }", false),
        (r#"LocalFile { path = "standard output" }"#, false),
    ] {
        let text = format!("source {{ {} }} }}, sink {{ {sink} }}", crate::STRIPE);
        let job = Job::parse("job.conf", &text, &idle_variables()).unwrap();
        assert_eq!(job.prints_rows(), prints, "{sink}");
    }
}
