//! Whole reads against the simulator, on paused time.

use std::{collections::HashSet, ops::Range, time::Duration};

use paysluice_sim::{Fault, History, Scenario, Shape, Simulator};
use paysluice_stripe::{
    Client, Config, Connector, Error, Objects, Query, Resource, RetryConfig, Timestamp,
    TryStreamExt,
};
use proptest::{collection::vec, option, prelude::*, test_runner::RngSeed};
use tokio::time::{Instant, sleep};

const T0: i64 = 1_740_000_000;
const YEAR: Range<i64> = T0..T0 + 365 * 86_400;
const LATENCY: Duration = Duration::from_millis(250);

/// A latency of 250 ms and a limit of 25 requests a second.
fn scenario(history: History) -> Scenario {
    let mut scenario = Scenario {
        latency: LATENCY,
        ..Scenario::default()
    };
    scenario.stripe.history = history;
    scenario.stripe.rate_limit = Some(25);
    scenario
}

fn config(sim: &Simulator, page_size: usize) -> Config {
    let sim = sim.clone();
    Config::new("sk_test_1")
        .unwrap()
        .api_base_url("http://127.0.0.1")
        .unwrap()
        .page_size(page_size)
        .unwrap()
        .connector(Connector::from_fn(move || sim.connect()))
}

fn list(config: Config) -> Objects {
    Client::new(config).list(Query::new(Resource::PAYMENT_INTENTS))
}

async fn contents(objects: Objects) -> Result<Vec<String>, Error> {
    objects.map_ok(|object| object.content).try_collect().await
}

fn paused<T>(test: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(test)
}

/// Clusters of ties and near ties, with gaps between, so that cuts fall on rows and into empty ranges.
fn history() -> impl Strategy<Value = Vec<i64>> {
    let cluster = (prop_oneof![0..40_i64, 0..100_000_i64], vec(0..4_i64, 0..25));
    vec(cluster, 0..8).prop_map(|clusters| {
        let seconds =
            |(at, offsets): (i64, Vec<i64>)| offsets.into_iter().map(move |it| T0 + at + it);
        clusters.into_iter().flat_map(seconds).collect()
    })
}

fn fault() -> impl Strategy<Value = Fault> {
    prop_oneof![
        4 => prop::sample::select(vec![429, 500, 503]).prop_map(Fault::status),
        4 => prop::sample::select(vec![Fault::Reset, Fault::Stall, Fault::CutBody]),
        4 => (0..5000_u64).prop_map(|ms| Fault::Delay(Duration::from_millis(ms))),
        1 => prop::sample::select(vec![Fault::Garbage, Fault::status(403)]),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 150, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn any_read_returns_exactly_the_data_set_or_an_error(
        seconds in history(),
        gte in option::of(T0..T0 + 20),
        lt in option::of(prop_oneof![T0 + 20..T0 + 44, T0 + 20..T0 + 100_000]),
        page_size in 1..8_usize,
        concurrency in 1..21_usize,
        jitter in 0..900_u64,
        faults in vec((1..40_u64, fault()), 0..5),
    ) {
        let is_fatal = |(_, fault): &(_, Fault)| [Fault::Garbage, Fault::status(403)].contains(fault);
        let may_fail = faults.len() > 3 || faults.iter().any(is_fatal);
        let (read, expected) = paused(async {
            let jitter = Duration::from_millis(jitter);
            let sim = Simulator::new(Scenario { jitter, faults, ..scenario(History::at(seconds)) });
            let config = config(&sim, page_size).concurrency(concurrency).unwrap();
            let query = Query::new(Resource::PAYMENT_INTENTS).within_seconds(gte, lt).unwrap();
            let read = contents(Client::new(config).list(query)).await;
            (read, sim.stripe_objects(gte, lt).collect::<Vec<_>>())
        });
        match read {
            Ok(read) => prop_assert!(read == expected),
            Err(error) => prop_assert!(may_fail, "{error}"),
        }
    }

    #[test]
    fn objects_created_during_a_read_displace_none_of_those_that_were_there(
        seconds in history(),
        newcomers in history(),
        page_size in 1..8_usize,
    ) {
        let (read, before, after) = paused(async {
            let sim = Simulator::new(scenario(History::at(seconds)));
            let before: HashSet<_> = sim.stripe_objects(None, None).collect();
            let create = async {
                for second in newcomers {
                    sleep(Duration::from_millis(40)).await;
                    sim.create_payment_intent(second);
                }
            };
            let (read, ()) = tokio::join!(contents(list(config(&sim, page_size))), create);
            (read.unwrap(), before, sim.stripe_objects(None, None).collect::<Vec<_>>())
        });
        let seen: HashSet<_> = read.iter().collect();
        prop_assert!(read.iter().eq(after.iter().filter(|it| before.contains(*it) || seen.contains(it))));
    }
}

#[tokio::test(start_paused = true)]
async fn up_to_three_pages_take_exactly_the_plain_walks_requests() {
    for objects in [0, 1, 10, 11, 30] {
        let mut requests = Vec::new();
        for concurrency in [1, 20] {
            let history = History::spread(objects, YEAR, Shape::Even);
            let sim = Simulator::new(Scenario {
                record_requests: true,
                ..scenario(history)
            });
            let config = config(&sim, 10).concurrency(concurrency).unwrap();
            assert_eq!(contents(list(config)).await.unwrap().len(), objects);
            requests.push(sim.requests());
        }
        assert_eq!(requests[0].len(), objects.div_ceil(10).max(1));
        assert_eq!(requests[0], requests[1]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_read_overlaps_its_requests_within_the_request_budget_and_the_rate_limit() {
    for shape in [
        Shape::Even,
        Shape::Sale,
        Shape::Monthly,
        Shape::Seasonal,
        Shape::Bursty,
    ] {
        let sim = Simulator::new(scenario(History::spread(2000, YEAR, shape)));
        let read = contents(list(config(&sim, 10))).await.unwrap();
        assert!(read.into_iter().eq(sim.stripe_objects(None, None)));
        let stats = sim.stats();
        assert!(
            stats.stripe_requests <= 240 && stats.throttled == 0,
            "{shape:?}: {stats:?}"
        );
        assert!(stats.peak_in_flight >= 6, "{shape:?}: {stats:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn thousands_of_objects_in_one_second_all_arrive() {
    let seconds = [T0 - 1; 150]
        .into_iter()
        .chain([T0; 2000])
        .chain([T0 + 1; 450]);
    let sim = Simulator::new(scenario(History::at(seconds)));
    let read = contents(list(config(&sim, 100))).await.unwrap();
    assert!(read.into_iter().eq(sim.stripe_objects(None, None)));
}

#[tokio::test(start_paused = true)]
async fn a_read_that_shares_the_account_with_a_busy_client_slows_down_and_finishes() {
    let sim = Simulator::new(scenario(History::spread(1000, YEAR, Shape::Even)));
    sim.set_stripe_background_requests(18);
    assert_eq!(contents(list(config(&sim, 2))).await.unwrap().len(), 1000);
    assert!(
        (1..100).contains(&sim.stats().throttled),
        "{:?}",
        sim.stats()
    );
}

#[tokio::test(start_paused = true)]
async fn clones_and_clients_paced_together_share_one_rate() {
    let sim = Simulator::new(scenario(History::spread(200, YEAR, Shape::Even)));
    let first = Client::new(config(&sim, 2));
    let clients = [
        first.clone(),
        Client::paced_with(config(&sim, 2), &first),
        first,
    ];
    let reads =
        clients.map(|it| tokio::spawn(contents(it.list(Query::new(Resource::PAYMENT_INTENTS)))));
    for read in reads {
        assert_eq!(read.await.unwrap().unwrap().len(), 200);
    }
    assert_eq!(sim.stats().throttled, 0);
}

#[tokio::test(start_paused = true)]
async fn waits_double_after_429_and_grow_by_fibonacci_after_a_fault() {
    for (fault, waited_ms) in [
        (Fault::status(429), 1000 + 2000 + 4000),
        (Fault::Reset, 100 + 100 + 200),
        (Fault::Stall, 3 * 60_000 + 400),
    ] {
        let faults = (1..=3).map(|request| (request, fault)).collect();
        let sim = Simulator::new(Scenario {
            faults,
            ..Scenario::default()
        });
        let start = Instant::now();
        contents(list(config(&sim, 100))).await.unwrap();
        assert_eq!(
            start.elapsed(),
            Duration::from_millis(waited_ms),
            "{fault:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn dropping_the_stream_stops_the_requests() {
    let sim = Simulator::new(scenario(History::spread(1000, YEAR, Shape::Even)));
    let mut objects = list(config(&sim, 1));
    for _ in 0..10 {
        objects.try_next().await.unwrap();
    }
    drop(objects);
    sleep(LATENCY).await;
    let sent = sim.stats().stripe_requests;
    sleep(100 * LATENCY).await;
    assert_eq!(sim.stats().stripe_requests, sent);
}

#[tokio::test(start_paused = true)]
async fn redacting_removes_every_client_secret_and_nothing_else() {
    let sim = Simulator::new(scenario(History::spread(200, YEAR, Shape::Even)));
    let config = config(&sim, 100).redact_secrets(true);
    let read = contents(list(config)).await.unwrap();
    assert_eq!(read.len(), 200);
    for (redacted, whole) in read.into_iter().zip(sim.stripe_objects(None, None)) {
        let object: serde_json::Value = serde_json::from_str(&whole).unwrap();
        assert_eq!(
            redacted,
            whole.replace(object["client_secret"].as_str().unwrap(), "")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_stripe_asks_for_is_kept_up_to_a_minute() {
    for (code, seconds, waited) in [(429, 60, Some(60)), (503, 7, Some(7)), (503, 61, None)] {
        let fault = Fault::Status {
            code,
            retry_after: Some(seconds),
            should_retry: None,
            html: false,
        };
        let sim = Simulator::new(Scenario {
            faults: vec![(1, fault)],
            ..Scenario::default()
        });
        let start = Instant::now();
        let outcome = contents(list(config(&sim, 100))).await;
        assert_eq!(outcome.ok().map(|_| start.elapsed().as_secs()), waited);
    }
}

#[tokio::test(start_paused = true)]
async fn retries_after_429_run_out_only_while_no_other_request_succeeds() {
    for (is_alone, is_read) in [(true, false), (false, true)] {
        let sim = Simulator::new(Scenario::default());
        let config = config(&sim, 100).rate_limit_retry(RetryConfig {
            max_retries: 1,
            ..Config::DEFAULT_RATE_LIMIT_RETRY
        });
        let client = Client::new(config);
        client.balance().await.unwrap();
        sim.fail(2, Fault::status(429));
        sim.fail(if is_alone { 3 } else { 4 }, Fault::status(429));
        let other = async {
            sleep(Duration::from_millis(500)).await;
            if !is_alone {
                client.balance().await.unwrap();
            }
        };
        let (read, ()) = tokio::join!(contents(client.list(Query::new(Resource::CHARGES))), other);
        assert_eq!(read.is_ok(), is_read);
        assert_eq!(client.traffic().retries, if is_read { 2 } else { 1 });
    }
}

#[tokio::test(start_paused = true)]
async fn a_response_may_take_the_connect_timeout_and_five_read_timeouts_of_any_length() {
    let time_to = async |fault, read_timeout| {
        let sim = Simulator::new(scenario(History::at([T0])));
        sim.fail(1, fault);
        let config = config(&sim, 100)
            .retry(RetryConfig::NEVER)
            .connect_timeout(Duration::from_millis(700))
            .read_timeout(read_timeout);
        let start = Instant::now();
        let outcome = contents(list(config)).await;
        outcome.map(drop).map_err(|_| start.elapsed().as_millis())
    };
    let second = Duration::from_secs(1);
    assert_eq!(time_to(Fault::Drip, second).await, Err(5700));
    assert_eq!(time_to(Fault::Stall, second).await, Err(1000));
    let month = Duration::from_secs(30 * 86_400);
    assert_eq!(time_to(Fault::Delay(month), Duration::MAX).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn without_bounds_the_marks_reach_from_the_oldest_object_to_past_the_newest() {
    let sim = Simulator::new(scenario(History::at([T0, T0 + 5, T0 + 5, T0 + 9])));
    let chunks = Client::new(config(&sim, 2)).chunks(Query::new(Resource::PAYMENT_INTENTS));
    let seconds =
        |times: Range<Timestamp>| times.start.as_second() - T0..times.end.as_second() - T0;
    let marks = chunks.map_ok(|chunk| {
        chunk
            .mark
            .map(|it| (seconds(it.covered), it.whole.map(seconds)))
    });
    assert_eq!(
        marks.try_collect::<Vec<_>>().await.unwrap(),
        [Some((6..10, None)), Some((0..10, Some(0..10)))]
    );
}

#[tokio::test(start_paused = true)]
async fn pages_do_not_wait_for_a_slow_request_and_their_marks_add_up_from_1970() {
    let sim = Simulator::new(scenario(History::at(T0..T0 + 100)));
    sim.fail(4, Fault::Delay(Duration::from_secs(50)));
    let query = Query::new(Resource::PAYMENT_INTENTS)
        .within_seconds(None, Some(T0 + 100))
        .unwrap();
    let (mut pages, start) = (Client::new(config(&sim, 2)).pages(query), Instant::now());
    let (mut early, mut covered) = (0, Vec::new());
    while let Some(page) = pages.try_next().await.unwrap() {
        if start.elapsed() < Duration::from_secs(50) {
            early += page.rows.len();
        }
        covered.extend(page.mark.map(|it| it.covered));
    }
    assert!((50..100).contains(&early), "{early}");

    covered.sort_by_key(|it| it.start);
    let extend = |end: Timestamp, it: &Range<_>| (it.start <= end).then(|| end.max(it.end));
    let end = covered.iter().try_fold(Timestamp::UNIX_EPOCH, extend);
    assert_eq!(end.map(Timestamp::as_second), Some(T0 + 100));
}
