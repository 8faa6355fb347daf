use std::fs;

use jiff::{Timestamp, tz::TimeZone};
use paysluice_job::{Export, Job, Provider, Variables};

use crate::{PAYPAL_ROWS, START, World, idle_variables, json_lines, run};

fn stripe() -> Provider {
    let resource = "payment_intents".to_owned();
    Provider::Stripe { resource }
}

fn export(provider: Provider, url: &str, out: &str) -> Export {
    Export {
        provider,
        since: Timestamp::from_second(START).ok(),
        until: None,
        settings: vec![
            format!("stripe.api_base_url={url}"),
            format!("paypal.api_base_url={url}"),
            "paypal.mock_mode=true".to_owned(),
        ],
        out: out.to_owned(),
        timezone: TimeZone::UTC,
    }
}

async fn exported(world: &World, provider: Provider, name: &str, settings: &[&str]) -> String {
    let path = world.folder.path().join(name);
    let mut export = export(provider, &world.server.url(), path.to_str().unwrap());
    export
        .settings
        .extend(settings.iter().map(|it| it.to_string()));
    run(Job::export(export, &world.variables()).unwrap()).await;
    fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn a_stripe_export_is_typed_and_redacted_unless_a_setting_says_otherwise() {
    let world = World::new().await;
    let original = &world.stripe_objects()[0];
    let rows = json_lines(&exported(&world, stripe(), "a.JSONL", &[]).await);
    assert_eq!(rows[0]["id"], original["id"]);
    assert_eq!(rows[0]["content"]["id"], original["id"]);
    assert_ne!(
        rows[0]["content"]["client_secret"],
        original["client_secret"]
    );

    let kept = exported(
        &world,
        stripe(),
        "a.jsonl",
        &["stripe.redact_secrets=false"],
    )
    .await;
    assert_eq!(&json_lines(&kept)[0]["content"], original);
}

#[tokio::test]
async fn a_paypal_export_with_no_end_reads_past_one_window_in_large_pages() {
    let world = World::new().await;
    let csv = exported(&world, Provider::PayPal, "a.csv", &[]).await;
    assert_eq!(csv.lines().count(), 1 + PAYPAL_ROWS);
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
    type Change = fn(&mut Export);
    fn set(export: &mut Export, setting: &str) {
        export.settings.push(setting.to_owned());
    }
    let cases: [(Change, &str); 14] = [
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
        (|it| it.until = it.since, "--since must be before --until"),
        (|it| it.out = "books.DB".into(), "paysluice-mirror"),
        (
            |it| it.out = "postgres://me:hush@127.0.0.1/a.csv".into(),
            "paysluice-mirror",
        ),
        (
            |it| it.out = "a.txt".into(),
            "--out must end in one of .jsonl",
        ),
        (
            |it| {
                it.provider = Provider::Stripe {
                    resource: "hush".into(),
                }
            },
            "`resource` must be one of: payment_intents",
        ),
    ];
    for (change, expected) in cases {
        let mut export = export(Provider::PayPal, "http://127.0.0.1:9", "-");
        change(&mut export);
        let message = Job::export(export, &idle_variables())
            .unwrap_err()
            .to_string();
        assert!(
            message.contains(expected) && !message.contains("hush"),
            "{message}"
        );
    }
}

#[test]
fn only_the_exported_provider_needs_credentials() {
    let variables = Variables::from_map([("STRIPE_SECRET_KEY", "sk_test_example")]);
    let build = |provider| Job::export(export(provider, "http://127.0.0.1:9", "-"), &variables);
    assert_eq!(build(stripe()).unwrap().name(), "Stripe payment_intents");
    let message = build(Provider::PayPal).unwrap_err().to_string();
    assert!(
        message.starts_with("PAYPAL_CLIENT_ID is unset"),
        "{message}"
    );
}
