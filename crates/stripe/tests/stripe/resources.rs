//! Every list, and several at once, against the simulator on paused time.

use std::{
    collections::BTreeSet,
    ops::Bound::{Excluded, Included, Unbounded},
    time::Duration,
};

use futures_util::future::try_join_all;
use paysluice_sim::{Change, Fault, Scenario, Simulator, StripeResource};
use paysluice_stripe::{
    Client, Config, Connector, Object, Query, Resource, Timestamp, TryStreamExt,
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

pub(crate) const T0: i64 = 1_780_000_000;

pub(crate) fn simulator() -> Simulator {
    let mut scenario = Scenario {
        latency: Duration::from_millis(250),
        ..Scenario::default()
    };
    scenario.stripe.issuing = true;
    Simulator::new(scenario)
}

pub(crate) fn config(sim: &Simulator, key: &str, page_size: usize) -> Config {
    let sim = sim.clone();
    Config::new(key)
        .unwrap()
        .api_base_url("http://127.0.0.1")
        .unwrap()
        .page_size(page_size)
        .unwrap()
        .connector(Connector::from_fn(move || sim.connect()))
}

pub(crate) fn client(sim: &Simulator, page_size: usize) -> Client {
    Client::new(config(sim, "sk_test_1", page_size))
}

pub(crate) async fn read(client: &Client, query: Query) -> Vec<Object> {
    client.list(query).try_collect().await.unwrap()
}

pub(crate) fn ids(objects: &[Object]) -> Vec<&str> {
    objects.iter().map(|object| object.id.as_str()).collect()
}

fn json(object: &Object) -> Value {
    serde_json::from_str(&object.content).unwrap()
}

fn between(resource: Resource, gte: i64, lt: i64) -> Query {
    Query::new(resource)
        .within_seconds(Some(gte), Some(lt))
        .unwrap()
}

/// One object for each change, a second apart, oldest first.
fn create(sim: &Simulator, name: &str, changes: impl IntoIterator<Item = Change>) -> Vec<String> {
    let create = |(change, second): (Change, _)| sim.stripe().create(name, change.at(second));
    changes
        .into_iter()
        .zip(T0..)
        .map(|it| create(it).unwrap())
        .collect()
}

#[tokio::test(start_paused = true)]
async fn every_list_of_the_simulator_is_read_whole_and_fits_its_table() {
    let sim = simulator();
    for listed in StripeResource::all() {
        let resource: Resource = listed.path.replace('/', "_").parse().unwrap();
        create(&sim, listed.path, vec![Change::new(); 7]);
        let objects = read(&client(&sim, 3), Query::new(resource)).await;
        let contents: Vec<_> = objects.iter().map(json).collect();
        assert_eq!(
            contents,
            sim.stripe().objects(listed.path).unwrap(),
            "{resource}"
        );
        let has_times = objects.iter().all(|object| object.created.is_some());
        assert_eq!(has_times, resource.time_field().is_some(), "{resource}");
        assert_eq!(resource.batch(objects).unwrap().len(), 7);
    }
}

#[tokio::test(start_paused = true)]
async fn every_nested_list_is_read_past_its_tenth_entry_under_its_parents_id() {
    let sim = simulator();
    for listed in StripeResource::all() {
        let parent: Resource = listed.path.replace('/', "_").parse().unwrap();
        let family = |size| {
            listed
                .lists()
                .fold(Change::new(), |it, list| it.items(list, size))
        };
        create(&sim, listed.path, [0, 10, 11, 25].map(family));
        assert_eq!(
            listed.lists().count(),
            parent.children().count(),
            "{parent}"
        );
        for list in listed.lists() {
            let named = parent.children().filter(|it| it.name().ends_with(list));
            let child = named.min_by_key(|it| it.name().len()).unwrap();
            let objects = read(&client(&sim, 20), Query::new(child)).await;
            let found = objects
                .iter()
                .map(|it| (it.parent.clone().unwrap(), json(it)));
            assert!(
                found.eq(sim.stripe().items(listed.path, list).unwrap()),
                "{child}"
            );
            assert_eq!(child.batch(objects).unwrap().len(), 46, "{child}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_child_costs_no_request_if_its_parent_carries_it_and_takes_its_time_and_currency() {
    let sim = simulator();
    let note = Change::new().items("lines", 10).set("currency", "jpy");
    create(&sim, "credit_notes", vec![note; 3]);
    let query = between(Resource::CREDIT_NOTE_LINES, T0 + 1, T0 + 2);
    let lines = read(&client(&sim, 100), query).await;
    assert_eq!((lines.len(), sim.stats().stripe_requests), (10, 1));
    assert_eq!(lines[0].created.unwrap().as_second(), T0 + 1);
    let yen = json(&lines[0])["amount"].to_string();
    assert_eq!(lines[0].amount.unwrap().to_string(), yen);
}

#[tokio::test(start_paused = true)]
async fn a_range_of_times_holds_exactly_the_seconds_in_it() {
    let sim = simulator();
    create(&sim, "charges", vec![Change::new(); 5]);
    let client = client(&sim, 100);
    let at = |ms: i64| Timestamp::from_millisecond(T0 * 1000 + ms).unwrap();
    for (times, expected) in [
        ((Included(at(1000)), Excluded(at(3000))), vec![2, 1]),
        ((Excluded(at(1000)), Included(at(3000))), vec![3, 2]),
        ((Included(at(1001)), Excluded(at(3001))), vec![3, 2]),
        ((Excluded(at(999)), Included(at(2999))), vec![2, 1]),
        ((Included(at(3000)), Unbounded), vec![4, 3]),
        ((Unbounded, Excluded(at(1000))), vec![0]),
    ] {
        let query = Query::new(Resource::CHARGES).within(times).unwrap();
        let charges = read(&client, query).await;
        let seconds = charges
            .iter()
            .map(|it| it.created.unwrap().as_second() - T0);
        assert_eq!(seconds.collect::<Vec<_>>(), expected, "{times:?}");
    }
    assert!(
        Query::new(Resource::CHARGES)
            .within(at(1)..at(999))
            .is_err()
    );
}

#[tokio::test(start_paused = true)]
async fn a_range_finds_the_new_child_of_an_old_parent() {
    let sim = simulator();
    let transfer = create(&sim, "transfers", [Change::new().items("reversals", 1)]).remove(0);
    let later = Change::new().items("reversals", 2).at(T0 + 500);
    sim.stripe().update("transfers", &transfer, later).unwrap();
    let query = between(Resource::TRANSFER_REVERSALS, T0 + 100, T0 + 1000);
    let reversals = read(&client(&sim, 100), query).await;
    assert!(
        reversals
            .iter()
            .map(|it| it.created.unwrap().as_second())
            .eq([T0 + 500])
    );
}

#[tokio::test(start_paused = true)]
async fn a_range_finds_a_child_that_is_older_than_its_parent() {
    // A card is commonly saved first, and its customer created afterwards.
    let sim = simulator();
    let customer = create(&sim, "customers", [Change::new()]).remove(0);
    let card = Change::new().items("payment_methods", 1).at(T0 - 50);
    sim.stripe().update("customers", &customer, card).unwrap();
    let query = between(Resource::CUSTOMER_PAYMENT_METHODS, T0 - 100, T0);
    let cards = read(&client(&sim, 100), query).await;
    let seconds = cards.iter().map(|it| it.created.unwrap().as_second());
    assert_eq!(seconds.collect::<Vec<_>>(), [T0 - 50]);
}

#[tokio::test(start_paused = true)]
async fn a_nested_list_has_no_lookup_by_id_and_a_top_level_one_no_parent() {
    let sim = simulator();
    let client = client(&sim, 100);
    let error = client.retrieve(Resource::INVOICE_LINES, "il_1").await;
    let message = error.unwrap_err().to_string();
    assert!(
        message.ends_with("Read the children of its parent."),
        "{message}"
    );

    let customer = Object::parse(Resource::CUSTOMERS, r#"{"id":"cus_1"}"#).unwrap();
    let error = client.children(Resource::CHARGES, &customer).await;
    let message = error.unwrap_err().to_string();
    assert_eq!(
        message,
        "charges is not a nested list. Read it with `list`."
    );
    assert_eq!(sim.stats().stripe_requests, 0);
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_is_gone_has_no_children() {
    let sim = simulator();
    let id = create(&sim, "invoices", [Change::new().items("lines", 11)]).remove(0);
    let client = client(&sim, 100);
    let invoices = read(&client, Query::new(Resource::INVOICES)).await;
    sim.stripe().delete("invoices", &id, Change::new()).unwrap();
    let lines = client.children(Resource::INVOICE_LINES, &invoices[0]).await;
    assert_eq!(lines.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn hidden_objects_come_in_their_place_by_time() {
    let sim = simulator();
    let prices = (0..20).map(|n| Change::new().set("active", n % 3 == 0 || n > 15));
    let subscriptions = ["active", "canceled"].map(|it| Change::new().set("status", it));
    for (resource, created) in [
        (Resource::PRICES, create(&sim, "prices", prices)),
        (
            Resource::SUBSCRIPTIONS,
            create(&sim, "subscriptions", subscriptions),
        ),
    ] {
        let objects = read(&client(&sim, 3), Query::new(resource)).await;
        assert!(
            ids(&objects).into_iter().eq(created.iter().rev()),
            "{resource}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_mark_covers_only_what_has_come_and_the_marks_add_up_to_the_range() {
    let sim = simulator();
    let range = T0 + 5..T0 + 95;
    for resource in [Resource::CHARGES, Resource::PRICES, Resource::QUOTES] {
        let account = sim.stripe();
        account
            .create_many(resource.name(), 300, T0..T0 + 100, Change::new())
            .unwrap();
        let mut held = account.objects(resource.name()).unwrap();
        let second = |object: &Value| object["created"].as_i64().unwrap();
        held.retain(|object| range.contains(&second(object)));

        for read in [Client::chunks, Client::pages] {
            let mut chunks = read(&client(&sim, 7), between(resource, range.start, range.end));
            let (mut come, mut covered) = (Vec::new(), BTreeSet::new());
            while let Some(chunk) = chunks.try_next().await.unwrap() {
                come.extend(chunk.rows.iter().map(json));
                let marked = chunk.mark.iter().map(|mark| &mark.covered);
                covered.extend(marked.flat_map(|it| it.start.as_second()..it.end.as_second()));
                let mut due = held.iter().filter(|it| covered.contains(&second(it)));
                assert!(due.all(|object| come.contains(object)), "{resource}");
            }
            assert_eq!(come.len(), held.len(), "{resource}");
            assert!(covered.into_iter().eq(range.clone()), "{resource}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_list_has_marks_before_its_end_only_if_it_comes_in_the_order_of_its_times() {
    let sim = simulator();
    for (child, list, is_in_order) in [
        (Resource::INVOICE_LINES, "lines", true),
        (Resource::TRANSFER_REVERSALS, "reversals", false),
    ] {
        let parents = vec![Change::new().items(list, 1); 4];
        create(&sim, child.parent().unwrap().name(), parents);
        let chunks = client(&sim, 2).chunks(between(child, T0, T0 + 9));
        let starts = chunks.map_ok(|it| it.mark.map(|it| it.covered.start.as_second()));
        let mut starts: Vec<_> = starts.try_collect().await.unwrap();
        assert_eq!(starts.pop(), Some(Some(T0)), "{child}");
        assert_eq!(starts.iter().any(Option::is_some), is_in_order, "{child}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_cursor_loses_and_repeats_nothing() {
    // Ties that outlast a page, no ties, and a list that has no filter to go on with.
    for (resource, seconds) in [
        (Resource::COUPONS, 2),
        (Resource::COUPONS, 30),
        (Resource::ACCOUNTS, 30),
    ] {
        let (sim, name) = (simulator(), resource.name());
        sim.stripe()
            .create_many(name, 30, T0..T0 + seconds, Change::new())
            .unwrap();
        let held = sim.stripe().ids(name).unwrap();
        let config = config(&sim, "sk_test_1", 4).concurrency(1).unwrap();
        // The third request is answered, but not yet delivered, when its objects are deleted.
        let delete = async {
            sleep(Duration::from_millis(600)).await;
            for id in &held[9..12] {
                sim.stripe().delete(name, id, Change::new()).unwrap();
            }
        };
        let client = Client::new(config);
        let (objects, ()) = tokio::join!(read(&client, Query::new(resource)), delete);
        assert_eq!(ids(&objects), held, "{resource} over {seconds} s");
        assert!(sim.stats().stripe_requests > 8, "no cursor was lost");
    }
}

#[tokio::test(start_paused = true)]
async fn deletions_all_through_a_concurrent_read_cost_no_other_object_its_place() {
    let sim = simulator();
    let account = sim.stripe();
    account
        .create_many("coupons", 400, T0..T0 + 60, Change::new())
        .unwrap();
    let held = account.ids("coupons").unwrap();
    let delete = async {
        for step in 0..300 {
            sleep(Duration::from_millis(15)).await;
            account
                .delete("coupons", &held[step * 37 % 400], Change::new())
                .unwrap();
        }
    };
    let client = client(&sim, 3);
    let (objects, ()) = tokio::join!(read(&client, Query::new(Resource::COUPONS)), delete);
    let found = ids(&objects);
    assert!(
        held.iter()
            .filter(|id| found.contains(&id.as_str()))
            .eq(&found)
    );
    let survivors = account.ids("coupons").unwrap();
    assert!(survivors.iter().all(|id| found.contains(&id.as_str())));
    assert!(sim.stats().peak_in_flight > 1);
}

const SIDE_BY_SIDE: [Resource; 4] = [
    Resource::CHARGES,
    Resource::REFUNDS,
    Resource::PAYOUTS,
    Resource::DISPUTES,
];

/// Reads lists of 100 pages each side by side, and gives the requests a second.
async fn rate(
    scenario: Scenario,
    lists: &[Resource],
    config: impl FnOnce(&Simulator) -> Config,
) -> (f64, Simulator) {
    let sim = Simulator::new(scenario);
    for list in lists {
        sim.stripe()
            .create_many(list.name(), 100, T0..T0 + 100, Change::new())
            .unwrap();
    }
    let (client, start) = (Client::new(config(&sim)), Instant::now());
    let reads = lists
        .iter()
        .map(|&it| client.list(Query::new(it)).try_collect::<Vec<_>>());
    assert!(
        try_join_all(reads)
            .await
            .unwrap()
            .iter()
            .all(|it| it.len() == 100)
    );
    (
        sim.stats().stripe_requests as f64 / start.elapsed().as_secs_f64(),
        sim,
    )
}

#[tokio::test(start_paused = true)]
async fn lists_side_by_side_keep_to_the_endpoints_rate_and_to_the_runs() {
    for (key, per_endpoint, lists, expected) in [
        ("sk_test_1", 24, 4, 24),
        ("sk_live_1", 24, 4, 50),
        ("sk_live_1", 24, 1, 24),
        ("sk_live_1", 5, 4, 20),
        ("sk_test_1", 80, 4, 80),
    ] {
        let mut scenario = Scenario::default();
        scenario.stripe.rate_limit = Some(per_endpoint + 1);
        scenario.stripe.account_rate_limit = Some(expected + 4);
        let (rate, sim) = rate(scenario, &SIDE_BY_SIDE[..lists], |sim| {
            config(sim, key, 1)
                .max_requests_per_second(per_endpoint.into())
                .unwrap()
        })
        .await;
        assert!(
            (rate / f64::from(expected) - 1.0).abs() < 0.05,
            "{rate}, not {expected}"
        );
        assert_eq!(sim.stats().throttled, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn the_accounts_limit_replaces_the_runs_and_leaves_each_endpoint_its_own() {
    for (key, limit, lists, expected) in [
        ("sk_live_1", 75, 4, 75),
        ("sk_test_1", 75, 4, 75),
        ("sk_live_1", 75, 1, 24),
        ("sk_live_1", 10, 1, 10),
    ] {
        let mut scenario = Scenario::default();
        scenario.stripe.rate_limit = Some(25);
        let (rate, sim) = rate(scenario, &SIDE_BY_SIDE[..lists], |sim| {
            config(sim, key, 1)
                .max_account_requests_per_second(limit.into())
                .unwrap()
        })
        .await;
        assert!(
            (rate / f64::from(expected) - 1.0).abs() < 0.05,
            "{rate}, not {expected}"
        );
        assert_eq!(sim.stats().throttled, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_higher_limit_for_the_account_raises_only_a_default_concurrency() {
    for (limit, concurrency, expected) in [(75.0, None, 30), (75.0, Some(8), 8), (30.0, None, 20)] {
        let scenario = Scenario {
            latency: Duration::from_secs(3),
            ..Scenario::default()
        };
        let (_, sim) = rate(scenario, &SIDE_BY_SIDE, |sim| {
            let mut config = config(sim, "sk_live_1", 1);
            if let Some(requests) = concurrency {
                config = config.concurrency(requests).unwrap();
            }
            config = config.max_account_requests_per_second(limit).unwrap();
            config
        })
        .await;
        assert_eq!(sim.stats().peak_in_flight, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn files_keep_to_their_lower_limit() {
    let mut scenario = Scenario::default();
    scenario.stripe.rate_limit = Some(20);
    let (rate, sim) = rate(scenario, &[Resource::FILES], |sim| {
        config(sim, "sk_live_1", 1)
    })
    .await;
    assert_eq!(sim.stats().throttled, 0);
    assert!(rate > 18.0, "{rate}");
}

#[tokio::test(start_paused = true)]
async fn one_lists_429_slows_all_of_them() {
    let faults = vec![(10, Fault::status(429))];
    let scenario = Scenario {
        faults,
        ..Scenario::default()
    };
    let (rate, _) = rate(scenario, &SIDE_BY_SIDE, |sim| config(sim, "sk_live_1", 1)).await;
    assert!(rate < 47.0, "{rate}");
}

#[tokio::test(start_paused = true)]
async fn concurrency_bounds_all_of_a_clients_reads_together() {
    let scenario = Scenario {
        latency: Duration::from_secs(1),
        ..Scenario::default()
    };
    let (_, sim) = rate(scenario, &SIDE_BY_SIDE, |sim| {
        config(sim, "sk_live_1", 1).concurrency(3).unwrap()
    })
    .await;
    assert_eq!(sim.stats().peak_in_flight, 3);
}
