use hyper::Request;
use paysluice_sim::{STRIPE_SECRET_KEY, Scenario, Simulator};
use serde_json::Value;

use crate::{bearing, parsed, send, texts, walk};

async fn post(sim: &Simulator, command: &str) -> u16 {
    let request = Request::post(format!("/_sim/stripe/{command}"));
    send(sim, request).await.status
}

async fn inventory(sim: &Simulator) -> Vec<Value> {
    let answer = send(sim, Request::get("/_sim/stripe/ids")).await;
    parsed(answer.text().lines().map(String::from))
}

/// The length of each list at this endpoint.
fn lengths(inventory: &[Value], endpoint: &str) -> Vec<usize> {
    let lists = inventory.iter().filter(|list| list["endpoint"] == endpoint);
    lists
        .map(|it| it["ids"].as_array().unwrap().len())
        .collect()
}

#[tokio::test]
async fn a_business_has_its_exact_numbers_and_its_payouts_take_all_its_money() {
    let sim = Simulator::new(Scenario::default());
    let business = "business?count=90&long=4&customers=7&payouts=3&events=50&seconds=9000000";
    assert_eq!(post(&sim, business).await, 200);

    let inventory = inventory(&sim).await;
    for (endpoint, expected) in [
        ("invoices", &[90][..]),
        ("invoice_payments", &[90]),
        ("payment_intents", &[90]),
        ("charges", &[90]),
        ("balance_transactions", &[93, 31, 31, 31]),
        ("subscriptions", &[7]),
        ("events", &[50]),
        ("refunds", &[0]),
    ] {
        assert_eq!(lengths(&inventory, endpoint), expected, "{endpoint}");
    }
    let lines = lengths(&inventory, "invoices/{}/lines");
    assert_eq!(lines.iter().sum::<usize>(), 86 * 2 + 4 * 25);
    for payout in texts(&walk(&sim, "payouts", 100).await, "id") {
        let rows = walk(&sim, &format!("balance_transactions?payout={payout}"), 7).await;
        let net: i64 = rows.iter().map(|row| row["net"].as_i64().unwrap()).sum();
        assert_eq!((rows.len(), net), (31, 0));
    }
}

#[tokio::test]
async fn each_connected_account_can_have_a_business_and_its_requests_count_apart() {
    let sim = Simulator::new(Scenario::default());
    assert_eq!(post(&sim, "create?resource=accounts&count=2").await, 200);
    assert_eq!(post(&sim, "business?connected=true&count=5").await, 200);
    assert_eq!(lengths(&inventory(&sim).await, "invoices"), [0, 5, 5]);

    let sellers = walk(&sim, "accounts", 100).await;
    for path in ["/v1/invoices", "/v1/issuing/cards"] {
        let request = bearing(STRIPE_SECRET_KEY, path);
        send(
            &sim,
            request.header("stripe-account", texts(&sellers, "id")[0]),
        )
        .await;
    }
    let stats = send(&sim, Request::get("/_sim/stats")).await.json();
    assert_eq!(stats["stripe_connected_requests"], 2);
}

#[tokio::test]
async fn a_business_that_cannot_be_is_refused() {
    let sim = Simulator::new(Scenario::default());
    for wrong in ["count=1&payouts=2", "count=300001", "connected=yes"] {
        let status = post(&sim, &format!("business?{wrong}")).await;
        assert_eq!(status, 400, "{wrong}");
    }
}
