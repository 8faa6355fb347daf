use std::io::read_to_string;
use std::time::Duration;

use flate2::read::GzDecoder;
use hyper::Request;
use paysluice_sim::{Fault, History, Scenario, Simulator};
use serde_json::Value;
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use crate::{intents, send, send_over};

fn with(change: impl FnOnce(&mut Scenario)) -> Simulator {
    let mut scenario = Scenario::default();
    scenario.stripe.history = History::at(0..250);
    scenario.paypal.history = History::at(0..250);
    change(&mut scenario);
    Simulator::new(scenario)
}

#[tokio::test]
async fn a_status_fault_hits_only_its_request_in_that_providers_words() {
    let advised = Fault::Status {
        code: 502,
        retry_after: Some(3),
        should_retry: Some(false),
        html: true,
    };
    let sim = with(|scenario| {
        scenario.faults = vec![
            (1, Fault::status(500)),
            (2, Fault::status(503)),
            (3, advised),
        ];
    });
    assert_eq!(
        send(&sim, intents("")).await.json()["error"]["type"],
        "api_error"
    );
    assert_eq!(
        send(&sim, Request::post("/v1/oauth2/token")).await.json()["name"],
        "SERVICE_UNAVAILABLE"
    );
    let gateway = send(&sim, intents("")).await;
    assert!(gateway.status == 502 && gateway.text().starts_with("<html>"));
    assert_eq!(gateway.headers["retry-after"], "3");
    assert_eq!(gateway.headers["stripe-should-retry"], "false");
    assert_eq!(send(&sim, intents("")).await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn broken_connections_and_bodies_each_fail_in_their_own_way() {
    let sim = with(|_| {});
    for (number, fault) in (1..).zip([Fault::Reset, Fault::CutBody, Fault::Stall, Fault::Garbage]) {
        sim.fail(number, fault);
    }
    let attempt = || send_over(sim.connect(), intents(""), "");
    assert!(attempt().await.err().unwrap().is_incomplete_message());
    assert!(attempt().await.err().unwrap().to_string().contains("body"));
    assert!(timeout(Duration::from_hours(1), attempt()).await.is_err());
    tokio::time::sleep(Duration::from_millis(1)).await;
    let garbage = attempt().await.unwrap();
    assert!(garbage.status == 200 && serde_json::from_slice::<Value>(&garbage.body).is_err());
    assert_eq!(
        sim.stats().peak_in_flight,
        1,
        "hanging up ends a stalled request"
    );
}

#[tokio::test(start_paused = true)]
async fn replies_wait_for_latency_seeded_jitter_and_delay() {
    let waits = async |seed| {
        let sim = with(|scenario| {
            scenario.seed = seed;
            scenario.latency = Duration::from_millis(250);
            scenario.jitter = Duration::from_millis(100);
            scenario.faults = vec![(3, Fault::Delay(Duration::from_secs(1)))];
        });
        let mut waits = Vec::new();
        for extra in [0, 0, 1_000] {
            let sent = Instant::now();
            send(&sim, intents("")).await;
            waits.push(sent.elapsed().as_millis() - extra);
        }
        waits
    };
    let first = waits(1).await;
    assert!(first.iter().all(|wait| (250..=350).contains(wait)));
    assert_eq!(first, waits(1).await);
    assert_ne!(first, waits(2).await);
}

#[tokio::test]
async fn gzip_needs_both_the_switch_and_the_header() {
    let accepting = || intents("").header("accept-encoding", "gzip, br");
    let plain = send(&with(|_| {}), accepting()).await;
    let sim = with(|scenario| scenario.gzip = true);
    assert_eq!(send(&sim, intents("")).await.body, plain.body);
    let packed = send(&sim, accepting()).await;
    assert_eq!(packed.headers["content-encoding"], "gzip");
    assert_eq!(
        read_to_string(GzDecoder::new(&packed.body[..])).unwrap(),
        plain.text()
    );
}

#[tokio::test]
async fn a_port_serves_the_oracles_uncounted_until_the_server_is_dropped() {
    let sim = with(|scenario| scenario.record_requests = true);
    let server = sim.listen(0).await.unwrap();
    let address = server.url().replace("http://", "");
    let connect = async || TcpStream::connect(&address).await.unwrap();
    let idle = connect().await;
    let get = async |request| send_over(connect().await, request, "").await.unwrap();

    assert_eq!(get(intents("limit=1")).await.status, 200);
    let stripe = get(Request::get("/_sim/stripe")).await;
    assert!(stripe.text().lines().eq(sim.stripe_objects(None, None)));
    let paypal = get(Request::get(
        "/_sim/paypal?start=10&end=1970-01-01T00:02:00Z",
    ))
    .await;
    assert!(paypal.text().lines().eq(sim.paypal_rows(10, 120)));
    assert_eq!(
        get(Request::get("/_sim/paypal?start=soon")).await.status,
        400
    );
    assert_eq!(
        get(Request::get("/_sim/stats")).await.json()["stripe_requests"],
        1
    );
    assert_eq!(sim.requests(), ["/v1/payment_intents?limit=1"]);

    drop(server);
    idle.readable().await.unwrap();
    assert!(send_over(idle, intents(""), "").await.is_err());
}
