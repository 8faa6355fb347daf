use std::time::Duration;

use hyper::Request;
use paysluice_sim::{History, Scenario, Simulator, StripeScenario};
use serde_json::Value;
use tokio::time::sleep;

use crate::{bearing, intents, parsed, send};

fn account(times: impl IntoIterator<Item = i64>) -> Simulator {
    with(StripeScenario {
        history: History::at(times),
        ..Default::default()
    })
}

fn with(stripe: StripeScenario) -> Simulator {
    Simulator::new(Scenario {
        stripe,
        ..Default::default()
    })
}

async fn page(sim: &Simulator, query: &str) -> (Vec<Value>, bool) {
    let list = send(sim, intents(query)).await.json();
    (
        list["data"].as_array().unwrap().clone(),
        list["has_more"] == true,
    )
}

fn id(object: &Value) -> &str {
    object["id"].as_str().unwrap()
}

#[tokio::test]
async fn a_cursor_walk_through_ties_and_insertions_equals_the_oracle() {
    let sim = account((0..300).map(|index| index / 130));
    let (mut walked, mut more) = page(&sim, "limit=100").await;
    let newer = sim.create_payment_intent(2);
    sim.create_payment_intent(0);
    while more {
        let query = format!("limit=67&starting_after={}", id(walked.last().unwrap()));
        let (objects, has_more) = page(&sim, &query).await;
        walked.extend(objects);
        more = has_more;
    }
    let all = parsed(sim.stripe_objects(None, None));
    assert_eq!((id(&all[0]), &all[1..]), (newer.as_str(), &walked[..]));
    assert_eq!(
        sim.stats().stripe_requests,
        4,
        "an exactly full last page ends the list"
    );
    assert!(!walked.iter().map(id).is_sorted() && !walked.iter().rev().map(id).is_sorted());
}

#[tokio::test]
async fn each_created_filter_treats_its_edge_as_named() {
    let sim = account([1, 2, 2, 3]);
    for (query, expected) in [
        ("created=2", vec![2, 2]),
        ("created[gt]=2", vec![3]),
        ("created[gte]=2", vec![3, 2, 2]),
        ("created%5Blt%5D=2", vec![1]),
        ("created[lte]=2&created[gt]=1", vec![2, 2]),
        ("created[gte]=3&created[lt]=2", vec![]),
    ] {
        let (objects, more) = page(&sim, query).await;
        let times: Vec<_> = objects
            .iter()
            .map(|object| object["created"].as_i64().unwrap())
            .collect();
        assert_eq!((times, more), (expected, false), "{query}");
    }
    assert_eq!(sim.stripe_objects(Some(2), Some(3)).count(), 2);
}

#[tokio::test]
async fn ending_before_gives_the_ten_just_newer_still_newest_first() {
    let sim = account(0..30);
    let all = parsed(sim.stripe_objects(None, None));
    let query = format!("ending_before={}", id(&all[25]));
    assert_eq!(page(&sim, &query).await, (all[15..25].to_vec(), true));
}

#[tokio::test]
async fn bad_requests_are_refused_with_a_code_and_a_request_id() {
    let sim = account([1]);
    for (query, code) in [
        ("limit=101", "parameter_invalid_integer"),
        ("created[gte]=1.5", "parameter_invalid_integer"),
        ("total_count=true", "parameter_unknown"),
        (
            "starting_after=pi_000000000000000000000000",
            "resource_missing",
        ),
        ("starting_after=a&ending_before=b", "parameters_exclusive"),
    ] {
        let answer = send(&sim, intents(query)).await;
        assert_eq!(
            (answer.status, &answer.json()["error"]["code"]),
            (400, &code.into())
        );
        assert!(answer.headers["request-id"].as_bytes().starts_with(b"req_"));
    }
    assert_eq!(
        send(&sim, bearing("rk_test_1", "/v1/nothing")).await.status,
        404
    );
    assert_eq!(
        send(&sim, Request::get("/v1/payment_intents")).await.status,
        401
    );
    let wrong = send(&sim, bearing("pk_test_abcdefgh", "/v1/payment_intents")).await;
    assert_eq!(wrong.status, 401);
    assert!(wrong.text().contains("pk_test_****efgh"));
}

#[tokio::test]
async fn the_version_is_echoed_or_refused() {
    let sim = account([]);
    let answer = send(
        &sim,
        intents("").header("stripe-version", "2026-02-25.clover"),
    )
    .await;
    assert_eq!(answer.headers["stripe-version"], "2026-02-25.clover");
    assert_eq!(
        send(&sim, intents("").header("stripe-version", "latest"))
            .await
            .status,
        400
    );
}

#[tokio::test]
async fn a_connected_account_has_its_own_objects() {
    let sim = with(StripeScenario {
        history: History::at([1]),
        connected_accounts: vec![("acct_1".into(), History::at([1]))],
        ..Default::default()
    });
    let account = sim.stripe_connected("acct_1").unwrap();
    let theirs = account.objects("payment_intents").unwrap();
    let answer = send(&sim, intents("").header("stripe-account", "acct_1")).await;
    assert_eq!(answer.json()["data"].as_array().unwrap(), &theirs);
    assert_ne!(id(&page(&sim, "").await.0[0]), id(&theirs[0]));
    assert_eq!(
        send(&sim, intents("").header("stripe-account", "acct_2"))
            .await
            .status,
        403
    );
}

#[tokio::test]
async fn pages_are_indented_and_objects_hold_what_trips_readers() {
    let sim = account(0..1_000);
    let answer = send(&sim, intents("")).await;
    assert!(answer.text().contains("[\n    {\n      \"id\": \"pi_"));
    assert!(answer.text().contains("{\n        \"tip\": {}\n      },\n"));

    let texts: Vec<_> = sim.stripe_objects(None, None).collect();
    assert!(
        texts
            .iter()
            .all(|text| (1_800..2_500).contains(&text.len()) && !text.contains('\n'))
    );
    for part in [
        "\"jpy\"",
        "\"kwd\"",
        "\"customer\":null",
        "\"description\":\"=",
        "抹茶",
        "\\ud83d",
        "_client_secret=pi_",
    ] {
        assert!(texts.iter().any(|text| text.contains(part)), "{part}");
    }
    let objects = parsed(texts.into_iter());
    assert!(
        objects
            .iter()
            .any(|object| object["amount"].as_u64() > Some(1 << 32))
    );
}

#[tokio::test(start_paused = true)]
async fn the_rate_limit_slides_and_is_shared_with_background_traffic() {
    let sim = with(StripeScenario {
        rate_limit: Some(2),
        ..Default::default()
    });
    for (wait, status) in [(0, 200), (600, 200), (399, 429), (1, 200), (1, 429)] {
        sleep(Duration::from_millis(wait)).await;
        assert_eq!(send(&sim, intents("")).await.status, status);
    }
    sleep(Duration::from_secs(1)).await;
    sim.set_stripe_background_requests(1);
    assert_eq!(send(&sim, intents("")).await.status, 200);
    let refused = send(&sim, intents("")).await;
    assert_eq!(refused.headers["stripe-rate-limited-reason"], "global-rate");
    assert!(!refused.headers.contains_key("retry-after"));
    assert_eq!(sim.stats().throttled, 3);
}

#[tokio::test(start_paused = true)]
async fn a_request_past_the_concurrency_limit_is_throttled() {
    let mut scenario = Scenario {
        latency: Duration::from_secs(1),
        ..Default::default()
    };
    scenario.stripe.concurrency_limit = Some(1);
    let sim = Simulator::new(scenario);
    let (one, other) = tokio::join!(send(&sim, intents("")), send(&sim, intents("")));
    assert_eq!((one.status, other.status), (200, 429));
    assert_eq!(send(&sim, intents("")).await.status, 200);
    assert_eq!(sim.stats().peak_in_flight, 2);
}
