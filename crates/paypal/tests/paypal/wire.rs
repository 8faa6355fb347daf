//! What goes over the wire, and what is made of replies that PayPal should never send.

use std::time::Duration;

use httpmock::{Mock, MockServer, Then};
use paysluice_flow::Event;
use paysluice_paypal::{Client, Error, Layout, RetryConfig, StreamExt, Transaction, TryStreamExt};
use paysluice_schema::Value as Cell;
use serde_json::{Value, json};

use crate::support::{mock_config, window};

pub(crate) const REPORT: &str = "/v1/reporting/transactions";

pub(crate) fn client(server: &MockServer) -> Client {
    let config = mock_config(&server.base_url(), 2)
        .retry(RetryConfig::constant(3, Duration::from_millis(1)))
        .max_response_bytes(4096)
        .unwrap();
    Client::new(config)
}

pub(crate) async fn issue_tokens(server: &MockServer) -> Mock<'_> {
    server
        .mock_async(|when, then| {
            when.method("POST")
                .path("/v1/oauth2/token")
                .header("authorization", "Basic bW9jay1jbGllbnQ6bW9jay1zZWNyZXQ=")
                .header("content-type", "application/x-www-form-urlencoded")
                .body("grant_type=client_credentials");
            then.json_body(
                json!({"access_token": "PLANTEDtoken", "token_type": "Bearer", "expires_in": 3600}),
            );
        })
        .await
}

/// A valid page of a report with this many rows in all.
pub(crate) fn page(number: usize, total: usize) -> Value {
    let row = json!({
        "transaction_info": {"transaction_id": "SAME", "transaction_amount": {"value": "1.00", "currency_code": "EUR"}},
        "payer_info": {"email_address": "PLANTED@example.com"},
    });
    json!({
        "account_number": "ACCOUNT", "start_date": "2026-01-01T00:00:00+0000", "end_date": "2026-01-02T00:00:00Z",
        "page": number, "total_items": total, "total_pages": total.div_ceil(2),
        "transaction_details": vec![row; (total - 2 * (number - 1)).min(2)],
    })
}

/// `body` with the value at `pointer` replaced, or removed.
fn edited(mut body: Value, pointer: &str, value: Option<Value>) -> Value {
    let (parent, key) = pointer.rsplit_once('/').unwrap();
    let parent = body.pointer_mut(parent).unwrap().as_object_mut().unwrap();
    match value {
        Some(value) => parent.insert(key.into(), value),
        None => parent.remove(key),
    };
    body
}

pub(crate) struct Outcome {
    rows: Vec<Transaction>,
    pub(crate) error: Option<Error>,
    pub(crate) pages: usize,
    pub(crate) tokens: usize,
}

impl Outcome {
    pub(crate) fn message(&self) -> String {
        self.error
            .as_ref()
            .map(Error::to_string)
            .unwrap_or_default()
    }
}

/// Reads a report whose page `n`, from 0, is answered by `reply`.
pub(crate) async fn read(page_count: usize, reply: impl Fn(usize, Then) -> Then) -> Outcome {
    let server = MockServer::start_async().await;
    let tokens = issue_tokens(&server).await;
    let mut mocks = Vec::new();
    for n in 0..page_count {
        let mock = server.mock_async(|when, then| {
            when.method("GET")
                .path(REPORT)
                .header("authorization", "Bearer PLANTEDtoken")
                .header("accept", "application/json")
                .header("paypal-enforce-iso8601-format", "true")
                .query_param("start_date", "2026-01-01T00:00:00Z")
                .query_param("end_date", "2026-01-02T00:00:00Z")
                .query_param("fields", "all")
                .query_param("balance_affecting_records_only", "N")
                .query_param("page_size", "2")
                .query_param("page", (n + 1).to_string());
            reply(n, then);
        });
        mocks.push(mock.await);
    }
    let client = client(&server);
    let items: Vec<_> = client.transactions(window()).collect().await;
    assert!(!format!("{client:?} {items:?}").contains("PLANTED"));
    assert!(!format!("{client:?}").contains("mock-secret"));
    let mut pages = 0;
    for mock in mocks {
        pages += mock.calls_async().await;
    }
    let error = items.iter().find_map(|item| item.clone().err());
    Outcome {
        rows: items.into_iter().flatten().collect(),
        error,
        pages,
        tokens: tokens.calls_async().await,
    }
}

async fn read_bodies(bodies: &[Value]) -> Outcome {
    read(bodies.len(), |n, then| then.json_body(bodies[n].clone())).await
}

#[tokio::test]
async fn one_token_serves_all_pages_and_rows_that_repeat_are_kept() {
    let outcome = read_bodies(&[page(1, 3), page(2, 3)]).await;
    assert_eq!(
        (
            outcome.message(),
            outcome.rows.len(),
            outcome.pages,
            outcome.tokens
        ),
        (String::new(), 3, 2, 1)
    );
}

#[tokio::test]
async fn the_eleven_columns_hold_exact_amounts_utc_times_nulls_and_the_rows_own_bytes() {
    const FULL: &str = r#"{"transaction_info":{"transaction_id":"1E5","transaction_event_code":"T0006","transaction_status":"F","transaction_initiation_date":"2026-01-01T05:00:00-0700","transaction_updated_date":"2026-01-01T12:00:00.5Z","transaction_amount":{"currency_code":"TND","value":"-99999999999999999999999999999.123456789"},"fee_amount":{"currency_code":"JPY","value":"-5"}},"rate":1.10}"#;
    const SPARSE: &str = r#"{"transaction_info":{"transaction_id":null,"fee_amount":null}}"#;
    let body = edited(page(1, 2), "/transaction_details", Some(json!("ROWS"))).to_string();
    let body = body.replace(
        "\"ROWS\"",
        &format!("[{},\n {SPARSE}]", FULL.replace(',', " ,\n ")),
    );
    let server = MockServer::start_async().await;
    issue_tokens(&server).await;
    server
        .mock_async(|when, then| drop((when.path(REPORT), then.body(body))))
        .await;

    let source = client(&server).source(window(), Layout::Contract);
    let Some(Event::Batch(batch)) = source.read().try_next().await.unwrap() else {
        panic!("no batch")
    };
    assert_eq!(
        (&*source.name(), source.traffic().requests),
        ("PayPal transactions", 2)
    );
    assert!(source.schema() == batch.schema() && batch.schema().rows_may_repeat());
    let cell = |cell| match cell {
        Cell::Text(text) => text.to_owned(),
        other => format!("{other:?}"),
    };
    let columns: Vec<_> = batch.schema().names().zip(batch.row(0).map(cell)).collect();
    let expected = [
        ("account_number", "ACCOUNT"),
        ("transaction_id", "1E5"),
        ("transaction_event_code", "T0006"),
        ("transaction_status", "F"),
        ("transaction_initiation_date", "2026-01-01T12:00:00Z"),
        ("transaction_updated_date", "2026-01-01T12:00:00.500Z"),
        (
            "transaction_amount",
            "Decimal(-99999999999999999999999999999.123456789)",
        ),
        ("transaction_currency", "TND"),
        ("fee_amount", "Decimal(-5)"),
        ("fee_currency", "JPY"),
        ("content", FULL),
    ];
    assert_eq!(
        columns,
        expected.map(|(name, cell)| (name, cell.to_owned()))
    );
    assert!(
        batch
            .row(1)
            .map(cell)
            .eq(["ACCOUNT"].into_iter().chain(["Null"; 9]).chain([SPARSE]))
    );
}

#[tokio::test]
async fn an_empty_report_may_lack_its_array_and_count_zero_or_one_page() {
    let empty = page(1, 0);
    for body in [
        edited(empty.clone(), "/transaction_details", None),
        edited(empty.clone(), "/total_pages", Some(json!(1))),
        empty,
    ] {
        let outcome = read_bodies(&[body]).await;
        assert_eq!((outcome.message(), outcome.rows.len()), (String::new(), 0));
    }
}

#[tokio::test]
async fn a_page_that_breaks_the_contract_fails_before_any_of_its_rows_leaves() {
    let info = |field: &str| format!("/transaction_details/1/transaction_info{field}");
    let amount = |value: Value| (info("/transaction_amount/value"), Some(value));
    let set = |pointer: &str, value: Value| (pointer.to_owned(), Some(value));
    let remove = |pointer: &str| (pointer.to_owned(), None);
    for ((pointer, value), cause) in [
        (remove("/account_number"), "`account_number` is missing"),
        (
            set("/account_number", json!("")),
            "`account_number` is empty",
        ),
        (remove("/start_date"), "`start_date` is missing"),
        (remove("/end_date"), "`end_date` is missing"),
        (remove("/page"), "`page` is missing"),
        (remove("/total_items"), "`total_items` is missing"),
        (remove("/total_pages"), "`total_pages` is missing"),
        (
            remove("/transaction_details"),
            "`transaction_details` is missing",
        ),
        (
            set("/start_date", json!("2026-01-01T00:00:01Z")),
            "not those asked for",
        ),
        (
            set("/end_date", json!("2026-01-03T00:00:00Z")),
            "not those asked for",
        ),
        (set("/page", json!(2)), "`page` is not the one asked for"),
        (
            set("/total_items", json!("2")),
            "`total_items` is not a whole number",
        ),
        (
            set("/total_items", json!(1)),
            "2 rows where its totals call for 1",
        ),
        (set("/total_pages", json!(2)), "`total_pages` does not fit"),
        (set("/total_items", json!(10_001)), "Narrow the date window"),
        (
            set("/name", json!("RESULTSET_TOO_LARGE")),
            "Narrow the date window",
        ),
        (
            set("/details", json!([{"issue": "RESULTSET_TOO_LARGE"}])),
            "Narrow the date window",
        ),
        (set("/name", json!("PLANTED")), "with an error, HTTP 200"),
        (set("/error", Value::Null), "with an error, HTTP 200"),
        (remove(&info("")), "`transaction_info` is missing"),
        (
            set(&info("/transaction_id"), json!(7)),
            "`transaction_id` is not a string",
        ),
        (
            set(&info("/transaction_updated_date"), json!("PLANTED")),
            "is not a time",
        ),
        (amount(json!(1.5)), "`value` is not a string"),
        (amount(json!("1e3")), "not a plain decimal"),
        (amount(json!("0.0000000001")), "more than 9 decimal places"),
        (amount(json!("1".repeat(30))), "more than 29 digits"),
        (
            set(&info("/fee_amount"), json!({"value": "1"})),
            "`currency_code` is missing",
        ),
        (
            set(&info("/transaction_amount/currency_code"), json!("eur")),
            "three capital letters",
        ),
        (
            set("/padding", json!("x".repeat(4096))),
            "larger than 4096 bytes. Lower `page_size`",
        ),
    ] {
        let outcome = read_bodies(&[edited(page(1, 2), &pointer, value)]).await;
        let message = outcome.message();
        assert!(
            message.contains(cause) && !message.contains("PLANTED"),
            "{pointer}: {message}"
        );
        assert_eq!(
            (
                outcome.rows.len(),
                outcome.pages,
                outcome.error.unwrap().is_retryable()
            ),
            (0, 1, false)
        );
    }
}

#[tokio::test]
async fn a_changed_account_or_total_and_a_short_page_fail() {
    for (second, cause) in [
        (
            edited(page(2, 3), "/account_number", Some(json!("OTHER"))),
            "`account_number` changed",
        ),
        (page(2, 4), "totals changed"),
        // A report that has shrunk leaves a page with no rows, and so with no array.
        (
            edited(page(2, 2), "/transaction_details", None),
            "totals changed",
        ),
        (
            edited(page(2, 3), "/transaction_details", Some(json!([]))),
            "0 rows where its totals call for 1",
        ),
    ] {
        let outcome = read_bodies(&[page(1, 3), second]).await;
        assert!(
            outcome.message().contains(cause) && outcome.rows.len() <= 2,
            "{}",
            outcome.message()
        );
        assert!(!outcome.error.unwrap().is_retryable(), "{cause}");
    }
}

#[tokio::test]
async fn a_report_that_ends_early_fails_and_is_worth_running_again() {
    let outcome = read_bodies(&[edited(
        page(1, 2),
        "/end_date",
        Some(json!("2026-01-01T20:29:59+0000")),
    )])
    .await;
    assert!(
        outcome
            .message()
            .contains("it reaches 2026-01-01T20:29:59Z. Transactions take three hours"),
        "{}",
        outcome.message()
    );
    assert!(outcome.rows.is_empty() && outcome.error.unwrap().is_retryable());
}
