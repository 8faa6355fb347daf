//! A platform and its connected accounts as one source, against the simulator on paused time.

use std::{ops::Range, time::Duration};

use paysluice_flow::{Error, ErrorKind, Event, Events};
use paysluice_schema::Value;
use paysluice_sim::{Change, Fault, Scenario, Simulator};
use paysluice_stripe::{Client, Connected, Query, Resource, Timestamp, TryStreamExt};
use tokio::time::{Instant, sleep};

use crate::resources::{T0, client, config};

const NOW: i64 = T0 + 1_000_000;

/// A platform with no charges of its own, and its sellers' sorted ids. Each has `charges`.
fn platform(sellers: u32, charges: u32, change: &Change) -> (Simulator, Vec<String>) {
    let mut scenario = Scenario {
        latency: Duration::from_millis(200),
        jitter: Duration::from_millis(100),
        now: time(NOW),
        ..Scenario::default()
    };
    scenario.stripe.rate_limit = Some(25);
    let sim = Simulator::new(scenario);
    let created = sim
        .stripe()
        .create_many("accounts", sellers, T0..T0 + 1000, Change::new());
    let mut ids = created.unwrap();
    ids.sort();
    for id in &ids {
        let seller = sim.stripe_connected(id).unwrap();
        seller
            .create_many("charges", charges, T0..T0 + 100_000, change.clone())
            .unwrap();
    }
    (sim, ids)
}

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn charges() -> Query {
    Query::new(Resource::CHARGES)
}

fn events(client: &Client, query: Query) -> Events {
    client
        .connected_source(query, Connected::All)
        .unwrap()
        .read()
}

#[derive(Debug, Default)]
struct Output {
    /// Each row's account and id.
    rows: Vec<(String, String)>,
    marks: Vec<Range<Timestamp>>,
}

async fn output(mut events: Events) -> Result<Output, Error> {
    let mut output = Output::default();
    while let Some(event) = events.try_next().await? {
        match event {
            Event::Mark(mark) => output.marks.push(mark.covered),
            Event::Batch(batch) => {
                for row in 0..batch.len() {
                    let cell =
                        |name| batch.columns()[batch.schema().position(name).unwrap()].get(row);
                    let [Value::Text(id), Value::Text(account)] = ["id", "account_id"].map(cell)
                    else {
                        panic!("a row has no id or no account");
                    };
                    output.rows.push((account.into(), id.into()));
                }
            }
        }
    }
    Ok(output)
}

fn expected(sim: &Simulator, sellers: &[String]) -> Vec<(String, String)> {
    let mut rows = Vec::new();
    for seller in sellers {
        let ids = sim
            .stripe_connected(seller)
            .unwrap()
            .ids("charges")
            .unwrap();
        rows.extend(ids.into_iter().map(|id| (seller.clone(), id)));
    }
    rows
}

/// Charges of 20 KB, so that few of them fill the buffer.
fn heavy() -> Change {
    Change::new().set("description", "x".repeat(20_000))
}

/// Reads all sellers, and demands their rows in order at this many pages a second.
async fn assert_pace(sellers: u32, pages_each: u32, change: &Change, least_rate: f64) {
    let (sim, ids) = platform(sellers, 10 * pages_each, change);
    let start = Instant::now();
    let read = output(events(&client(&sim, 10), charges())).await.unwrap();
    // The accounts are listed first, by one cursor.
    let listing = f64::from(sellers / 10) * 0.25;
    let rate = f64::from(sellers * pages_each) / (start.elapsed().as_secs_f64() - listing);
    assert!(read.rows == expected(&sim, &ids));
    assert!(rate > least_rate, "{rate}");
    assert_eq!(sim.stats().throttled, 0);
    assert!(sim.stats().peak_in_flight <= 20);
}

#[tokio::test(start_paused = true)]
async fn a_thousand_small_accounts_come_in_order_at_the_rate_limit() {
    assert_pace(1000, 1, &Change::new(), 23.0).await;
}

#[tokio::test(start_paused = true)]
async fn large_accounts_that_wait_do_not_starve_the_current_one() {
    assert_pace(5, 200, &heavy(), 17.0).await;
}

#[tokio::test(start_paused = true)]
async fn only_so_much_is_read_ahead_of_an_account_that_hangs() {
    // 500 accounts may wait, or 16 MiB and a few pages for each of those that are under way.
    for (sellers, charges_each, change, most_requests) in
        [(1000, 0, Change::new(), 620), (30, 1000, heavy(), 150)]
    {
        let (sim, _) = platform(sellers, charges_each, &change);
        let platforms_charges = 2 + u64::from(sellers / 10);
        sim.fail(platforms_charges, Fault::Delay(Duration::from_secs(55)));
        let mut events = events(&client(&sim, 10), charges());
        events.try_next().await.unwrap();
        let requests = sim.stats().stripe_requests;
        assert!(
            (most_requests / 2..most_requests).contains(&requests),
            "{requests}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn an_account_that_leaves_halfway_keeps_the_rows_that_it_gave() {
    let (sim, ids) = platform(2, 3, &Change::new());
    let config = config(&sim, "sk_test_1", 1).concurrency(1).unwrap();
    let read = tokio::spawn(output(events(&Client::new(config), charges())));
    // The platform's id, two pages of accounts, its own charges, and the first seller's first.
    while sim.stats().stripe_requests < 6 {
        sleep(Duration::from_millis(1)).await;
    }
    let whole = expected(&sim, &ids);
    sim.stripe().leave_platform(&ids[0]).unwrap();
    let rows = read.await.unwrap().unwrap().rows;
    let (partial, others) = rows.split_at(rows.len() - 3);
    assert!((1..3).contains(&partial.len()) && whole.starts_with(partial));
    assert_eq!(others, &whole[3..]);
}

#[tokio::test(start_paused = true)]
async fn the_one_mark_spans_all_accounts_but_ends_where_the_read_began() {
    let (sim, ids) = platform(2, 2, &Change::new());
    let marks = async || {
        output(events(&client(&sim, 10), charges()))
            .await
            .unwrap()
            .marks
    };
    assert_eq!(marks().await, [time(T0)..time(T0 + 50_001)]);

    let last = sim.stripe_connected(&ids[1]).unwrap();
    last.create("charges", Change::new().at(T0 - 5)).unwrap();
    let began = sim.now();
    sim.fail(
        sim.stats().requests() + 3,
        Fault::Delay(Duration::from_secs(30)),
    );
    let config = config(&sim, "sk_test_1", 10).concurrency(1).unwrap();
    let read = tokio::spawn(output(events(&Client::new(config), charges())));
    sleep(Duration::from_secs(20)).await;
    last.create("charges", Change::new().at(sim.now().as_second()))
        .unwrap();
    let read = read.await.unwrap().unwrap();
    assert_eq!((read.rows.len(), read.marks.len()), (6, 1));
    assert_eq!(read.marks[0].start, time(T0 - 5));
    assert!(read.marks[0].end.duration_since(began).as_secs().abs() <= 1);
}

#[tokio::test(start_paused = true)]
async fn the_end_of_a_range_is_waited_for_once_or_is_too_far_off() {
    let (sim, _) = platform(3, 1, &Change::new());
    let until = async |end| {
        let query = charges().within(time(T0)..time(end)).unwrap();
        output(events(&client(&sim, 10), query)).await
    };
    assert_eq!(until(NOW).await.unwrap_err().kind(), ErrorKind::TryLater);
    assert_eq!(sim.stats().stripe_requests, 1);

    let read = until(NOW - 570).await.unwrap();
    assert_eq!(read.marks, [time(T0)..time(NOW - 570)]);
    assert!(sim.now() >= time(NOW + 30));
    // No list is asked twice.
    assert_eq!(sim.stats().stripe_requests, 1 + 2 + 4);
}

#[tokio::test(start_paused = true)]
async fn a_client_of_one_connected_account_has_no_such_source() {
    let (sim, ids) = platform(1, 0, &Change::new());
    let seller = client(&sim, 10).connected_account(&ids[0]).unwrap();
    let refused = seller.connected_source(charges(), Connected::All).err();
    assert_eq!(refused.unwrap().option, "stripe_account");
}
