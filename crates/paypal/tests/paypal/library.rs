//! The crate as a dependency: its example, its typed rows, and what may cross threads.

use paysluice_paypal::{Client, Query, Transaction, TryStreamExt};
use paysluice_schema::Value;
use paysluice_sim::{Movement, Scenario, Simulator};

use crate::support::{DAY, T0, at, client, rows_in_a_day};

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
