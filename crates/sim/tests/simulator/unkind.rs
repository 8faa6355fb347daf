use std::time::Duration;

use hyper::Request;
use paysluice_sim::{Change, Fault, History, STRIPE_SECRET_KEY, Simulator};
use serde_json::{Value, json};

use crate::{Answer, bearing, intents, send, stripe_get, stripe_with, texts, walk};

fn outcome(answer: &Answer) -> (u16, Value) {
    (answer.status, answer.json()["error"]["code"].take())
}

async fn outcome_of(sim: &Simulator, target: &str) -> (u16, Value) {
    outcome(&stripe_get(sim, target).await)
}

#[tokio::test]
async fn a_path_is_refused_until_it_is_allowed() {
    let sim = stripe_with(|_| {});
    sim.refuse_stripe_path("refunds", 404, None);
    sim.refuse_stripe_path("charges?customer=cus_1", 400, Some("odd"));
    for (target, expected) in [
        ("refunds?limit=1", (404, Value::Null)),
        ("refunds/re_1", (404, json!("resource_missing"))),
        ("charges?limit=1&customer=cus_1", (400, json!("odd"))),
        ("charges?customer=cus_2", (200, Value::Null)),
        ("charges", (200, Value::Null)),
    ] {
        assert_eq!(outcome_of(&sim, target).await, expected, "{target}");
    }
    sim.allow_stripe_path("refunds");
    assert_eq!(stripe_get(&sim, "refunds").await.status, 200);
}

#[tokio::test]
async fn an_account_that_left_is_unlisted_and_invalid() {
    let sim = stripe_with(|_| {});
    let id = sim.stripe().create("accounts", Change::new()).unwrap();
    let inside = || send(&sim, intents("").header("stripe-account", &id));
    assert_eq!(inside().await.status, 200);

    sim.stripe().leave_platform(&id).unwrap();
    let invalid = (403, json!("account_invalid"));
    assert_eq!(outcome(&inside().await), invalid);
    for rest in ["", "/persons", "/external_accounts"] {
        let target = format!("accounts/{id}{rest}");
        assert_eq!(outcome_of(&sim, &target).await, invalid);
    }
    assert!(walk(&sim, "accounts", 9).await.is_empty());
    assert!(sim.stripe().objects("accounts").unwrap().is_empty());
    assert!(sim.stripe().leave_platform("acct_1").is_err());
}

#[tokio::test]
async fn an_uncontrolled_account_is_listed_without_its_nested_lists() {
    let sim = stripe_with(|_| {});
    let id = sim.stripe().create("accounts", Change::new()).unwrap();
    sim.stripe().release_control(&id).unwrap();
    let listed = walk(&sim, "accounts", 9).await;
    assert_eq!(listed[0].get("external_accounts"), None);
    for (rest, status) in [("", 200), ("/persons", 403), ("/external_accounts", 403)] {
        let target = format!("accounts/{id}{rest}");
        assert_eq!(outcome_of(&sim, &target).await, (status, Value::Null));
    }
}

#[tokio::test]
async fn a_repeated_id_is_the_cursor_of_its_first_or_its_last_entry() {
    for (is_last, rest) in [(false, 2), (true, 4)] {
        let sim = stripe_with(|stripe| stripe.repeated_cursor_is_last = is_last);
        let lines = Change::new().items("lines", 5);
        let invoice = lines.repeat_item_id("lines", 3, 1);
        let invoice = sim.stripe().create("invoices", invoice).unwrap();
        let all = walk(&sim, &format!("invoices/{invoice}/lines"), 9).await;
        let ids = texts(&all, "id");
        assert!(ids[1] == ids[3] && ids[1].starts_with("sub_") && all[1] != all[3]);
        let after = format!("invoices/{invoice}/lines?starting_after={}", ids[1]);
        assert_eq!(walk(&sim, &after, 9).await, all[rest..]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_reply_of_either_provider_can_have_a_wrong_date() {
    let sim = stripe_with(|_| {});
    sim.fail(1, Fault::named("clock+3600").unwrap());
    sim.fail(2, Fault::named("clock-60").unwrap());
    let token = Request::post("/v1/oauth2/token");
    for (request, time) in [
        (intents(""), "13:00"),
        (token, "11:59"),
        (intents(""), "12:00"),
    ] {
        let date = format!("Mon, 01 Jun 2026 {time}:00 GMT");
        assert_eq!(send(&sim, request).await.headers["date"], date);
    }
}

#[tokio::test]
async fn a_missing_permission_can_be_a_401() {
    let sim = stripe_with(|stripe| stripe.permission_as_401 = true);
    sim.forbid_stripe("charges", true);
    let answer = stripe_get(&sim, "charges").await;
    assert_eq!(answer.status, 401);
    assert!(answer.text().contains("required permissions"));
    assert!(answer.text().contains("rak_charge_read"));
}

#[tokio::test]
async fn an_organization_key_needs_a_context_and_a_version() {
    let sim = stripe_with(|stripe| {
        stripe.account_id = Some("acct_1".into());
        stripe.connected_accounts = vec![("acct_2".into(), History::default())];
    });
    for (context, versioned, expected) in [
        (None, true, Err(400)),
        (Some("acct_1"), false, Err(400)),
        (Some("acct_3"), true, Err(403)),
        (Some("acct_1"), true, Ok("acct_1")),
        (Some("acct_1/acct_2"), true, Ok("acct_2")),
    ] {
        let mut request = bearing("sk_org_1", "/v1/account");
        if let Some(context) = context {
            request = request.header("stripe-context", context);
        }
        if versioned {
            request = request.header("stripe-version", "2026-12-16.endive");
        }
        let answer = send(&sim, request).await;
        let account = answer.json();
        assert_eq!(account["id"].as_str().ok_or(answer.status), expected);
    }
    let plain = send(&sim, bearing(STRIPE_SECRET_KEY, "/v1/account")).await;
    assert_eq!(plain.json()["id"], "acct_1");
}

#[tokio::test]
async fn an_event_that_aged_out_is_no_cursor() {
    for has_code in [false, true] {
        let sim = stripe_with(|stripe| stripe.expired_cursor_has_code = has_code);
        sim.stripe().create("customers", Change::new()).unwrap();
        let id = sim.stripe().ids("events").unwrap().concat();
        sim.advance(Duration::from_hours(31 * 24));
        let answer = stripe_get(&sim, &format!("events?starting_after={id}")).await;
        assert_eq!(answer.status, 400);
        for field in ["code", "param"] {
            assert_eq!(answer.json()["error"].get(field).is_some(), has_code);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_balance_transaction_moves_the_balance_at_once_or_when_it_appears() {
    let sim = stripe_with(|_| {});
    let (delay, charged) = (Duration::from_mins(40), sim.now().as_second());
    let row = |amount| Change::new().set("amount", amount).late(delay);
    for row in [row(7), row(500).balance_late(delay)] {
        sim.stripe().create("balance_transactions", row).unwrap();
    }
    for (rows, pending) in [(0, 7), (2, 507)] {
        let target = format!("balance_transactions?created={charged}");
        assert_eq!(walk(&sim, &target, 9).await.len(), rows);
        let balance = stripe_get(&sim, "balance").await.json();
        assert_eq!(balance["pending"][0]["amount"], pending);
        sim.advance(delay);
    }
}
