//! Split reads, cells, reports and balances against replies that the simulator never gives.

use httpmock::{HttpMockResponse, MockServer};
use paysluice_paypal::{
    Client, Error, Query, Reason, Records, Timestamp, TryStreamExt, sync::Cell,
};
use serde_json::{Value, json};

use crate::{
    support::{DAY, HOUR, T0, at, mock_config, split},
    wire::issue_tokens,
};

/// The server's clock.
const NOW: i64 = T0 + 100 * DAY;

/// A client whose every request but that for a token gets what `reply` makes of the window asked for.
async fn scripted(
    reply: impl Fn(i64, i64) -> Value + Send + Sync + 'static,
) -> (Client, MockServer) {
    let server = MockServer::start_async().await;
    issue_tokens(&server).await;
    let mock = server.mock_async(|when, then| {
        when.method("GET");
        then.respond_with(move |request| {
            let query = request.query_params();
            let second = |wanted| {
                let time = query.iter().find(|(name, _)| name == wanted);
                time.map_or(0, |(_, it)| it.parse::<Timestamp>().unwrap().as_second())
            };
            let body = reply(second("start_date"), second("end_date"));
            HttpMockResponse::builder()
                .status(if body["name"].is_null() { 200 } else { 400 })
                .header("date", at(NOW).strftime("%a, %d %b %Y %T GMT").to_string())
                .body(body.to_string())
                .build()
        });
    });
    mock.await;
    (Client::new(mock_config(&server.base_url(), 9)), server)
}

fn time(second: i64) -> Value {
    at(second).to_string().into()
}

/// The only page of a window, with one row for each pair of an initiation and an update time.
fn page(start: i64, end: i64, rows: &[[Option<i64>; 2]]) -> Value {
    let row = |[initiated, updated]: &[Option<i64>; 2]| {
        json!({"transaction_info": {
            "transaction_initiation_date": initiated.map(time),
            "transaction_updated_date": updated.map(time),
        }})
    };
    json!({
        "account_number": "ACCOUNT", "start_date": time(start), "end_date": time(end),
        "page": 1, "total_pages": 1, "total_items": rows.len(),
        "transaction_details": rows.iter().map(row).collect::<Vec<_>>(),
    })
}

fn not_available() -> Value {
    json!({"name": "INVALID_REQUEST", "message": "Data for the given start date is not available."})
}

async fn count(client: &Client, query: Query) -> Result<usize, Error> {
    let rows: Vec<_> = client.transactions(query).try_collect().await?;
    Ok(rows.len())
}

async fn cells(client: &Client, end: i64) -> Result<Vec<Cell>, Error> {
    let pieces = client.cells(at(T0)..at(end), Records::All);
    let pieces: Vec<_> = pieces.try_collect().await?;
    let rows = pieces.into_iter().flat_map(|piece| piece.rows);
    Ok(rows.map(|(cell, _)| cell).collect())
}

#[track_caller]
fn assert_says(error: &Error, words: &str) {
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn a_row_in_a_probe_with_no_time_near_it_fails_the_read() {
    let (client, _server) = scripted(|start, end| page(start, end, &[[Some(0), None]])).await;
    let error = count(&client, split(T0, T0 + DAY)).await.unwrap_err();
    assert_says(&error, "no time that places it");
}

#[tokio::test]
async fn an_open_ended_read_needs_to_be_told_how_far_the_report_reaches() {
    let (client, _server) = scripted(|start, end| page(start, end, &[])).await;
    let open_ended = Query::split(at(T0), None).unwrap();
    let error = count(&client, open_ended).await.unwrap_err();
    assert_says(&error, "Give the range an end");
}

#[tokio::test]
async fn a_window_that_is_too_large_is_cut_by_its_total_or_else_in_halves() {
    for (total, parts) in [(json!(30_000), 4), (Value::Null, 2)] {
        let (client, _server) = scripted(move |start, end| match end - start {
            DAY => json!({"name": "RESULTSET_TOO_LARGE", "total_items": total}),
            _ => page(start, end, &[]),
        })
        .await;
        count(&client, split(T0, T0 + DAY)).await.unwrap();
        // The token, two probes and the whole day come first.
        assert_eq!(client.traffic().requests, 4 + parts);
    }
}

#[tokio::test]
async fn a_row_with_only_one_time_has_the_cell_of_that_time() {
    let rows = [[Some(T0), None], [None, Some(T0 + HOUR)]];
    let (client, _server) = scripted(move |start, end| page(start, end, &rows)).await;
    let expected = [T0, T0 + HOUR].map(|second| Cell::of(at(second)));
    assert_eq!(cells(&client, T0 + DAY).await.unwrap(), expected);
}

#[tokio::test]
async fn a_row_that_fits_no_cell_of_its_window_is_told_with_the_times_of_that_window() {
    // The last lies in the range, but in cells that have left before its window comes.
    for row in [[None; 2], [Some(0); 2], [Some(T0); 2]] {
        let (client, _server) = scripted(move |start, end| {
            let rows = Vec::from_iter((start > T0).then_some(row));
            page(start, end, &rows)
        })
        .await;
        let pieces = client.cells(at(T0)..at(T0 + 40 * DAY), Records::All);
        let pieces: Vec<_> = pieces.try_collect().await.unwrap();
        assert!(pieces.iter().all(|piece| piece.rows.is_empty()));
        let [left_out] = &pieces[1].unreadable[..] else {
            panic!("{pieces:?}")
        };
        assert_eq!(left_out.times, pieces[1].covered);
        assert!(left_out.problem.contains("no time inside the window"));
    }
}

#[tokio::test]
async fn a_row_that_is_gone_when_it_is_looked_up_is_worth_running_again() {
    let (client, _server) = scripted(|start, end| {
        let rows = Vec::from_iter((end - start > HOUR).then_some([T0, T0 + HOUR].map(Some)));
        page(start, end, &rows)
    })
    .await;
    let error = cells(&client, T0 + DAY).await.unwrap_err();
    assert_says(
        &error,
        "changed during the read. The report was being refreshed",
    );
    assert!(error.is_retryable());
}

#[tokio::test]
async fn the_report_of_a_new_account_is_found_and_is_taken_to_lag_three_hours() {
    let (client, _server) = scripted(|start, end| match NOW - start {
        ..HOUR | DAY.. => not_available(),
        _ => page(start, end, &[]),
    })
    .await;
    assert_eq!(client.clock(), None);
    let report = client.report().await.unwrap();
    assert_eq!(report.horizon, at(NOW - 3 * HOUR));
    assert_eq!(client.clock(), Some(at(NOW)));
}

#[tokio::test]
async fn a_report_is_not_ready_if_no_window_is_and_any_other_refusal_ends_the_search() {
    for (body, requests) in [(not_available(), 4), (json!({"name": "OTHER"}), 2)] {
        let (client, _server) = scripted(move |_, _| body.clone()).await;
        let error = client.report().await.unwrap_err();
        assert_eq!(client.traffic().requests, requests);
        assert_eq!(error.reason() == Reason::NotReady, requests == 4);
    }
}

#[tokio::test]
async fn an_old_start_is_too_old_only_if_paypal_says_that_it_has_no_data() {
    // Three years before `NOW` hold a leap day, and four days at their edge count as too old.
    let edge = NOW - 1092 * DAY;
    for (body, second, is_too_old) in [
        (not_available(), edge - 1, true),
        (not_available(), edge, false),
        (json!({"name": "INVALID_REQUEST"}), edge - 1, false),
    ] {
        let (client, _server) = scripted(move |_, _| body.clone()).await;
        let error = client.balances(at(second)).await.unwrap_err();
        assert_eq!(error.reason() == Reason::TooOld, is_too_old, "{error}");
        let step = "Start the range a few days inside";
        assert_eq!(error.to_string().contains(step), is_too_old);
    }
}

#[tokio::test]
async fn balances_tell_their_time_and_each_is_in_one_currency() {
    let money = |value, currency| json!({"value": value, "currency_code": currency});
    let ask = async |as_of, balance: Value| {
        let body = json!({"as_of_time": time(as_of), "balances": [balance]});
        let (client, _server) = scripted(move |_, _| body.clone()).await;
        client.balances(at(T0)).await
    };
    let mut balance = json!({
        "total_balance": money("10.50", "EUR"),
        "available_balance": money("8.00", "EUR"),
        "withheld_balance": money("2.50", "EUR"),
    });
    let euros = ask(T0, balance.clone()).await.unwrap().currencies[0];
    assert_eq!(
        [Some(euros.total), euros.available, euros.withheld],
        ["10.5", "8", "2.5"].map(|amount| amount.parse().ok())
    );

    let later = ask(T0 + 1, balance.clone()).await.unwrap();
    assert_eq!(later.as_of, at(T0 + 1));
    balance["withheld_balance"] = money("2.50", "USD");
    for balance in [balance, json!({})] {
        let error = ask(T0, balance).await.unwrap_err();
        assert_says(&error, "no `total_balance`, or mixes currencies");
    }
}
