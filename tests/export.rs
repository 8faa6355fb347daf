//! `paysluice export`.

use httpmock::MockServer;
use jiff::{SignedDuration, Timestamp};
use paysluice_sim::{History, PayPalRow, Reading, Scenario};
use serde_json::{Value, json};

use crate::support::{Sandbox, assert_same, json, json_lines, second};

/// Both providers with one record in each of these seconds.
fn records_at(seconds: impl IntoIterator<Item = i64>) -> Scenario {
    let mut scenario = Scenario::default();
    scenario.stripe.history = History::at(seconds);
    scenario.paypal.history = scenario.stripe.history.clone();
    scenario
}

/// The seconds of the records that an export prints, oldest first.
#[track_caller]
fn seconds_of(stdout: &str) -> Vec<i64> {
    let time = |row: Value| {
        let time = row
            .get("created")
            .or(row.get("transaction_initiation_date"));
        second(time.unwrap().as_str().unwrap())
    };
    crate::support::sorted(json_lines(stdout).into_iter().map(time))
}

#[test]
fn stripe_amounts_are_in_currency_units_by_stripes_own_exponents() {
    let cases = [
        ("usd", 1999_i64, "19.99"),
        ("eur", 100_000, "1000"),
        ("gbp", 5, "0.05"),
        ("jpy", 500, "500"),
        ("kwd", 1250, "1.25"),
        // ISO 4217 says otherwise for these three.
        ("mga", 500, "500"),
        ("isk", 500, "5"),
        ("ugx", 500, "5"),
        ("usd", 9_007_199_254_740_993, "90071992547409.93"),
    ];
    let object = |(at, (currency, amount, _)): (usize, &(&str, i64, &str))| json!({ "id": format!("pi_{at}"), "created": 1_772_323_200, "amount": amount, "currency": currency });
    let data: Vec<_> = cases.iter().enumerate().map(object).collect();
    let stripe = MockServer::start();
    let page = json!({ "object": "list", "has_more": false, "data": data });
    stripe.mock(|_, then| drop(then.body(page.to_string())));

    let sandbox = Sandbox::new(Scenario::default());
    let url = format!("--set stripe.api_base_url={}", stripe.base_url());
    let run = sandbox.reading("export stripe").args(&url).succeeds();
    assert_eq!(run.stdout.lines().count(), cases.len());
    for (at, (line, (currency, _, units))) in run.stdout.lines().zip(cases).enumerate() {
        let currency = currency.to_uppercase();
        let start = format!(
            r#"{{"id":"pi_{at}","created":"2026-03-01T00:00:00Z","amount":{units},"currency":"{currency}","#
        );
        assert!(line.starts_with(&start), "{line}");
    }
}

#[test]
fn client_secrets_are_blanked_also_inside_urls_unless_a_setting_keeps_them() {
    let sandbox = Sandbox::march(200, 0);
    let objects = sandbox.stripe_objects();
    let secret = |object: &str| json(object)["client_secret"].as_str().unwrap().to_owned();
    assert!(objects.iter().any(|it| it.matches(&secret(it)).count() > 1));
    let contents = |settings| {
        let run = sandbox.reading("export stripe").args(settings).succeeds();
        let content = |line: &str| {
            let (_, from_content) = line.split_once("\"content\":").unwrap();
            let (content, _) = from_content.rsplit_once(",\"amount_capturable\":").unwrap();
            content.to_owned()
        };
        run.stdout.lines().map(content).collect::<Vec<_>>()
    };

    assert_same(&contents("--set stripe.redact_secrets=false"), &objects);
    let blanked: Vec<_> = objects
        .iter()
        .map(|it| it.replace(&secret(it), ""))
        .collect();
    assert_same(&contents(""), &blanked);
}

#[test]
fn adjacent_ranges_neither_overlap_nor_gap_however_paypal_reads_a_window() {
    let edge = second("2026-03-01T00:00:00Z");
    let seconds = [-2, -1, -1, 0, 0, 1, 2].map(|offset| edge + offset);
    for (index, reading) in Reading::ALL.into_iter().enumerate() {
        let mut scenario = records_at(seconds);
        scenario.paypal.reading = reading;
        let sandbox = Sandbox::new(scenario);
        // Stripe has one reading only.
        for provider in ["paypal", "stripe"]
            .iter()
            .take(if index == 0 { 2 } else { 1 })
        {
            let read = |range| {
                let run = sandbox
                    .reading(&format!("export {provider} {range}"))
                    .succeeds();
                seconds_of(&run.stdout)
            };
            assert_eq!(read("--month 2026-02"), seconds[..3], "{reading:?}");
            assert_eq!(
                read("--since 2026-03 --until 2026-03-02"),
                seconds[3..],
                "{reading:?}"
            );
        }
    }
}

#[test]
fn a_month_starts_at_midnight_in_the_time_zone_and_the_run_says_so() {
    // Berlin's clocks go forward within this month.
    let (start, end) = ("2026-02-28T23:00:00Z", "2026-03-31T22:00:00Z");
    let seconds = [
        second(start) - 1,
        second(start),
        second(end) - 1,
        second(end),
    ];
    let sandbox = Sandbox::new(records_at(seconds));
    for provider in ["stripe", "paypal"] {
        let export = || sandbox.reading(&format!("export {provider} --month 2026-03"));
        let by_variable = export().env("PAYSLUICE_TIMEZONE", "Europe/Berlin");
        let by_flag = export().env("PAYSLUICE_TIMEZONE", "Asia/Tokyo");
        for call in [by_variable, by_flag.args("--timezone Europe/Berlin")] {
            let run = call.succeeds().said(start).said(end);
            assert_eq!(seconds_of(&run.stdout), seconds[1..3]);
        }
        let in_utc = export().env("TZ", "Europe/Berlin").succeeds();
        assert_eq!(seconds_of(&in_utc.stdout), seconds[2..]);
    }
}

#[test]
fn an_age_counts_back_from_now_and_paypal_is_read_as_far_as_it_is_ready() {
    let now = Timestamp::now();
    let seconds = [8 * 24, 6 * 24, 1].map(|hours| now.as_second() - hours * 3600);
    let sandbox = Sandbox::new(Scenario {
        now,
        ..records_at(seconds)
    });
    let read = |command| seconds_of(&sandbox.reading(command).succeeds().stdout);
    assert_eq!(read("export stripe --since 7d"), seconds[1..]);
    assert_eq!(read("export paypal --since 7d"), seconds[1..2]);
}

#[test]
fn an_end_that_the_provider_has_not_reached_is_exit_75_and_no_file() {
    let now = Timestamp::now();
    let sandbox = Sandbox::new(Scenario {
        now,
        ..Scenario::default()
    });
    let hour = SignedDuration::from_hours(1);
    for (provider, until) in [
        ("stripe", now + hour),
        ("paypal", now + hour),
        ("paypal", now - hour),
    ] {
        let command = format!("export {provider} --since 7d --until {until} --out out/week.csv");
        sandbox.reading(&command).fails(75, &["run again"]);
    }
    assert_eq!(sandbox.tree(""), ["tmp"]);
}

#[test]
fn paypal_is_read_past_its_limits_on_a_window_with_repeats_kept() {
    let start = second("2025-01-01T00:00:00Z");
    let mut scenario = records_at((0..120).map(|day| start + day * 86_400));
    scenario.paypal.result_cap = 20;
    scenario.paypal.rows = vec![PayPalRow {
        copies: 3,
        ..PayPalRow::at(start + 31 * 86_400)
    }];
    let sandbox = Sandbox::new(scenario);
    let run = sandbox
        .reading("export paypal --since 2025-01 --until 2026-01")
        .succeeds();
    let found = json_lines(&run.stdout)
        .into_iter()
        .map(|mut row| row["content"].take());
    let expected: Vec<_> = sandbox.paypal_rows().iter().map(json).collect();
    assert_eq!(expected.len(), 123);
    assert_same(&found.collect::<Vec<_>>(), &expected);
}

#[test]
fn the_bytes_are_the_same_at_any_concurrency() {
    let sandbox = Sandbox::march(150, 150);
    for provider in ["stripe", "paypal"] {
        let [one, many] = [1, 8].map(|concurrency| {
            let command = format!(
                "export {provider} --month 2026-03 --set {provider}.page_size=7 \
                 --set {provider}.concurrency={concurrency}"
            );
            sandbox.reading(&command).succeeds().stdout
        });
        assert_eq!(one.lines().count(), 150);
        assert!(one == many, "{provider}'s rows differ");
    }
}

#[test]
fn the_closing_summary_counts_rows_and_requests_and_quiet_leaves_it_out() {
    let sandbox = Sandbox::march(25, 0);
    let export = || sandbox.reading("export stripe --month 2026-03 --out march.csv");
    let run = export().args("--set stripe.page_size=10").succeeds();
    let run = run.said("from 2026-03-01T00:00:00Z to 2026-04-01T00:00:00Z");
    let run = run.said("25 rows, 3 requests, 0 retries");
    let run = run.said("\nWrote 25 rows to march.csv\nComplete in ");
    assert_eq!((run.stdout.as_str(), sandbox.requests()), ("", 3));
    assert_eq!(export().arg("-q").succeeds().stderr, "");
}

#[test]
fn a_wrong_command_line_is_exit_2_and_sends_nothing() {
    let sandbox = Sandbox::march(3, 3);
    sandbox.write("taken.csv/inside", "");
    for (arguments, words) in [
        ("paypal", "--since or --month"),
        ("stripe payment_intent", "payment_intents"),
        ("stripe --since yesterday", "--since must be"),
        ("stripe --month 2026-13", "--month must be"),
        ("stripe --since 2026-04 --until 2026-03", "must be before"),
        ("stripe --month 2026-03 --timezone Mars/Base", "--timezone"),
        ("stripe --out march.txt", ".parquet"),
        ("stripe --out taken.csv", "it is a folder"),
        ("stripe --set stripe.pagesize=1", "did you mean `page_size`"),
        ("stripe --set stripe.page_size=101", "1 to 100"),
        ("stripe --set paypal.pagesize=1", "did you mean `page_size`"),
        ("stripe --set page_size=1", "PROVIDER.OPTION=VALUE"),
        (
            "stripe --set stripe.secret_key=sk_test_1",
            "STRIPE_SECRET_KEY",
        ),
    ] {
        sandbox
            .reading(&format!("export {arguments}"))
            .fails(2, &[words]);
    }
    let call = sandbox.reading("export paypal --month 2026-03");
    call.without_env("PAYPAL_CLIENT_SECRET")
        .fails(2, &["PAYPAL_CLIENT_SECRET"]);
    assert_eq!(sandbox.requests(), 0);
    assert_eq!(sandbox.tree(""), ["taken.csv/inside", "tmp"]);
}
