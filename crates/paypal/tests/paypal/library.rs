//! The crate as a dependency: its example, its typed rows, and what may cross threads.

use std::{collections::BTreeMap, error::Error as _, time::Duration};

use paysluice_paypal::{Client, HttpError, Query, Reason, RetryConfig, Transaction, TryStreamExt};
use paysluice_schema::Value;
use paysluice_sim::{Fault, Movement, Scenario, Simulator};

use crate::support::{DAY, T0, at, client, config, read, rows_in_a_day, split, window};

#[allow(dead_code, reason = "its `main` only reads the environment")]
#[path = "../../examples/paypal_totals.rs"]
mod example;

#[tokio::test(start_paused = true)]
async fn the_example_counts_the_rows_and_sums_them_by_currency() {
    let sim = Simulator::new(Scenario::default());
    for (currency, minor_units, second) in [
        ("USD", 999, T0 - 1),
        ("EUR", 4010, T0),
        ("JPY", 500, T0 + DAY),
        ("EUR", -1000, T0 + 90 * DAY),
    ] {
        let movement = Movement::new("T0006", currency, minor_units).at(second);
        sim.paypal().add(movement);
    }
    let totals = example::totals(&client(&sim, 500), at(T0)).await.unwrap();
    assert_eq!(totals, "3 records\n30.1 EUR\n500 JPY\n");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_client_its_calls_its_streams_and_their_errors_may_move_to_another_task() {
    async fn count(client: Client) -> Result<usize, Box<dyn std::error::Error + Send + Sync>> {
        let report = client.report().await?;
        client.balances(report.readable_until).await?;
        let query = Query::split(at(T0), None)?;
        let rows: Vec<_> = client.transactions(query).try_collect().await?;
        Ok(rows.len())
    }
    let mut scenario = rows_in_a_day(9);
    scenario.latency = Default::default();
    let task = tokio::spawn(count(client(&Simulator::new(scenario), 2)));
    assert_eq!(task.await.unwrap().unwrap(), 9);
}

#[test]
fn a_stored_row_is_parsed_into_the_typed_table_and_debug_shows_only_its_id() {
    let json = r#"{"transaction_info":{"transaction_id":"1","transaction_updated_date":"2026-01-01T00:00:00Z"}}"#;
    let row = Transaction::parse("ACCOUNT", json).unwrap();
    assert_eq!(format!("{row:?}"), r#"Transaction { id: Some("1"), .. }"#);
    let batch = Transaction::batch(vec![row]).unwrap();
    let filled: Vec<_> = batch.row(0).filter(|&cell| cell != Value::Null).collect();
    let [account, id] = ["ACCOUNT", "1"].map(Value::Text);
    assert_eq!(
        filled,
        [account, id, Value::Timestamp(at(T0)), Value::Json(json)]
    );
    assert!(Transaction::parse("ACCOUNT", "{}").is_err());
}

#[test]
fn a_program_gets_a_column_by_its_name_or_the_content_as_its_own_type() {
    let json = r#"{"transaction_info":{"invoice_id":"A-1"}}"#;
    let row = Transaction::parse("ACCOUNT", json).unwrap();
    assert_eq!(row.get("invoice_id"), Ok(Some("A-1".to_owned())));
    let content: BTreeMap<&str, BTreeMap<&str, &str>> = row.deserialize().unwrap();
    assert_eq!(content["transaction_info"]["invoice_id"], "A-1");
}

#[tokio::test(start_paused = true)]
async fn each_failure_has_its_reason_and_a_broken_connection_its_source() {
    // The first request is for the token.
    for (request, fault, reason) in [
        (1, Fault::status(401), Reason::BadCredentials),
        (2, Fault::status(403), Reason::MissingPermission),
        (2, Fault::status(429), Reason::RateLimited),
        (2, Fault::status(503), Reason::Unavailable),
        (2, Fault::Reset, Reason::Unavailable),
        (2, Fault::Garbage, Reason::BadResponse),
    ] {
        let sim = Simulator::new(Scenario::default());
        let is_reset = fault == Fault::Reset;
        sim.fail(request, fault);
        let config = config(&sim, 100).retry(RetryConfig::NEVER);
        let error = read(config, window()).await.unwrap_err();
        assert_eq!(error.reason(), reason, "{error}");
        assert_eq!(
            error.source().is_some_and(|it| it.is::<HttpError>()),
            is_reset
        );
    }
}

#[tokio::test(start_paused = true)]
async fn with_no_wait_between_retries_a_rate_limit_still_ends_a_split_read() {
    let sim = Simulator::new(Scenario::default());
    for request in 2..100 {
        sim.fail(request, Fault::status(429));
    }
    let config = config(&sim, 100).retry(RetryConfig::constant(3, Duration::ZERO));
    let error = read(config, split(T0, T0 + DAY)).await.unwrap_err();
    assert_eq!(error.reason(), Reason::RateLimited);
}
