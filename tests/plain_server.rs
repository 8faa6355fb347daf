//! `sync` against a test server as users write them: no `Date` header, a few paths, sparse records.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use crate::support::{Call, Database, Sandbox};

/// One record of each kind, made at this time.
fn answer(target: &str, made: Timestamp) -> Option<Value> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let query = query
        .replace("%3A", ":")
        .replace("%5B", "[")
        .replace("%5D", "]");
    let asked = |name| {
        query
            .split('&')
            .find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
    };
    let created = made.as_second();
    let list = |object: Value| {
        let bound = |name| asked(name).map(|it| it.parse::<i64>().unwrap());
        let is_wanted = bound("created[gte]") <= Some(created)
            && bound("created[lt]").is_none_or(|end| created < end);
        json!({"data": Vec::from_iter(is_wanted.then_some(object)), "has_more": false})
    };
    Some(match path {
        "/v1/customers" => list(json!({"id": "cus_1", "created": created})),
        "/v1/balance_transactions" => list(json!({
            "id": "txn_1", "created": created, "amount": 500, "fee": 20, "net": 480,
            "currency": "usd", "type": "charge", "reporting_category": "charge",
        })),
        "/v1/oauth2/token" => {
            json!({"access_token": "t", "token_type": "Bearer", "expires_in": 999})
        }
        "/v1/reporting/transactions" => {
            let (start, end) = (asked("start_date")?, asked("end_date")?);
            let row = json!({"transaction_info": {
                "transaction_id": "A", "transaction_initiation_date": made.to_string(),
                "transaction_amount": {"currency_code": "USD", "value": "1.00"},
            }});
            let window = start.parse().unwrap()..=end.parse::<Timestamp>().unwrap();
            let rows = Vec::from_iter(window.contains(&made).then_some(row));
            json!({
                "account_number": "X", "start_date": start, "end_date": end, "page": 1,
                "total_items": rows.len(), "total_pages": rows.len(), "transaction_details": rows,
            })
        }
        _ => return None,
    })
}

fn serve(sandbox: &Sandbox, answer: fn(&str, Timestamp) -> Option<Value>) -> u16 {
    let today = Timestamp::from_second(Timestamp::now().as_second()).unwrap();
    let made = today - SignedDuration::from_hours(50);
    sandbox.serve(move |client| async move {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while client.read_line(&mut head).await? > "\r\n".len() {}
        let (status, body) = match answer(head.split(' ').nth(1).unwrap_or_default(), made) {
            Some(body) => (200, body.to_string()),
            None => (404, "Not found".to_owned()),
        };
        let reply = format!("HTTP/1.0 {status} \r\n\r\n{body}");
        client.write_all(reply.as_bytes()).await?;
        client.shutdown().await?;
        // Closing with a request's body unread would reset the connection.
        client.read_to_end(&mut Vec::new()).await.map(drop)
    })
}

fn at(port: u16, call: Call) -> Call {
    let url = format!("http://127.0.0.1:{port}");
    call.args(&format!(
        "--set stripe.api_base_url={url} --set paypal.api_base_url={url}"
    ))
}

#[test]
fn what_the_server_has_is_synced_and_what_it_lacks_is_named() {
    let sandbox = Sandbox::march(0, 0);
    let (port, db) = (serve(&sandbox, answer), Database::sqlite(&sandbox));
    for is_first in [true, false] {
        let run = at(port, sandbox.reading("sync --since 9d --out books.db"))
            .succeeds()
            .said("no `Date` header")
            .said("without Stripe's balance")
            .said("without PayPal's balance");
        assert_eq!(run.stderr.contains("Skipped stripe_charges"), is_first);
        assert_eq!(db.query("SELECT id FROM stripe_customers"), ["cus_1"]);
        let booked = db.query("SELECT source_id FROM ledger ORDER BY provider");
        assert_eq!(booked, ["A", "txn_1"]);
    }
    at(port, sandbox.reading("verify books.db")).succeeds();
    let named = sandbox.reading("sync stripe --resources charges --out books.db");
    at(port, named).fails(1, &["stripe_charges", "404"]);
}

#[test]
fn a_server_that_knows_no_path_is_1_and_the_right_one_is_read_at_once() {
    let sandbox = Sandbox::march(0, 0);
    let sync = |port| at(port, sandbox.reading("sync stripe --out books.db"));
    sync(serve(&sandbox, |_, _| None))
        .fails(1, &["nothing"])
        .said("api_base_url");
    sync(serve(&sandbox, answer)).succeeds();
    let customers = Database::sqlite(&sandbox).query("SELECT id FROM stripe_customers");
    assert_eq!(customers, ["cus_1"]);
}
