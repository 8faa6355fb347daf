//! The jobs in `examples/`, pointed at the simulator.

use std::{fs, path::Path};

use crate::support::{
    Bucket, Call, Database, Sandbox, assert_same, json, json_lines, read_back, second, sorted,
};

const MARCH: &str = "-i since=2026-03-01T00:00:00Z -i until=2026-04-01T00:00:00Z";

fn folder() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"))
}

fn example(sandbox: &Sandbox, name: &str) -> Call {
    let url = &sandbox.url;
    let command = format!("run -i stripe_url={url} -i paypal_url={url} -i paypal_mock=true");
    sandbox.paysluice(&command).arg(folder().join(name))
}

fn stripe_ids(sandbox: &Sandbox) -> Vec<String> {
    let id = |object| json(object)["id"].as_str().unwrap().to_owned();
    sandbox.stripe_objects().into_iter().map(id).collect()
}

#[test]
fn every_example_has_a_test_here() {
    let names = fs::read_dir(folder())
        .unwrap()
        .map(|it| it.unwrap().file_name());
    let tests = include_str!("examples.rs");
    for name in names.filter(|name| Path::new(name).extension() == Some("conf".as_ref())) {
        assert!(tests.contains(&format!("{name:?})")), "{name:?} has none");
    }
}

#[test]
fn the_stripe_example_prints_a_range_without_its_secrets() {
    let sandbox = Sandbox::march(30, 0);
    let range = "-i since=1772323200 -i until=1775001600";
    let run = example(&sandbox, "stripe.conf").args(range).succeeds();
    assert_eq!(json_lines(&run.stdout).len(), 30);
    assert!(!run.stdout.contains("_secret_"));
}

#[test]
fn the_columns_example_replaces_its_own_files() {
    let sandbox = Sandbox::march(30, 0);
    for _ in 0..2 {
        example(&sandbox, "stripe-columns.conf").succeeds();
    }
    let [file] = sandbox.tree("out").try_into().unwrap();
    let rows = json_lines(&sandbox.read(&file));
    assert_eq!(rows.len(), 30);
    for (row, object) in rows.iter().zip(sandbox.stripe_objects().iter().map(json)) {
        assert_eq!(row["amount_minor"], object["amount"]);
        assert_eq!(row["order_id"], object["metadata"]["order_id"]);
        assert_eq!(row.get("content"), None);
    }
}

#[test]
fn the_paypal_example_replaces_its_one_csv_file() {
    let sandbox = Sandbox::march(0, 30);
    for _ in 0..2 {
        example(&sandbox, "paypal.conf").args(MARCH).succeeds();
    }
    assert_eq!(sandbox.tree("out"), ["out/paypal/transactions.csv"]);
    let table = &read_back(&sandbox, &sandbox.tree("out"))[0];
    assert_same(&table.texts("content"), &sandbox.paypal_rows());
}

#[test]
fn the_s3_example_replaces_a_periods_partitions() {
    let sandbox = Sandbox::march(0, 60);
    let bucket = Bucket::new(&sandbox);
    for _ in 0..2 {
        let call = example(&sandbox, "paypal-s3-parquet.conf").args(MARCH);
        let call = call.args(&format!("-i bucket={} -i period=2026-03", bucket.name));
        bucket.open_to(call).succeeds();
    }
    let keys = bucket.download_into(&sandbox);
    let mut rows = Vec::new();
    for (key, table) in keys.iter().zip(read_back(&sandbox, &keys)) {
        for content in table.texts("content") {
            let amount = &json(&content)["transaction_info"]["transaction_amount"];
            let currency = amount["currency_code"].as_str().unwrap();
            let folder = format!("paypal/period=2026-03/transaction_currency={currency}/");
            assert!(key.starts_with(&folder), "{key}");
            rows.push(content);
        }
    }
    assert!(keys.len() > 1);
    assert_same(&sorted(rows), &sorted(sandbox.paypal_rows()));
}

#[test]
fn the_nightly_example_can_run_twice_and_on_the_next_night_without_duplicates() {
    let sandbox = Sandbox::march(40, 40);
    for database in [Database::sqlite(&sandbox), Database::postgres(&sandbox)] {
        for until in ["2026-03-10", "2026-03-31", "2026-03-31"] {
            let call = example(&sandbox, "nightly-database.conf").args(&format!(
                "-i month=2026-03 -i until={until} -i month_unix={} -i until_unix={}",
                second("2026-03-01T00:00:00Z"),
                second(&format!("{until}T00:00:00Z")),
            ));
            call.env("database_url", database.jdbc_url()).succeeds();
        }
        let stripe = database.query("SELECT id FROM stripe_payments");
        assert_same(&sorted(stripe), &sorted(stripe_ids(&sandbox)));
        let paypal = database.query("SELECT content FROM \"paypal_2026-03\"");
        assert_same(&sorted(paypal), &sorted(sandbox.paypal_rows()));
    }
}
