//! Whole reads, on paused time, of lists that behave as the simulator's never do.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use paysluice_stripe::{
    Chunk, Client, Config, Connector, Error, Object, Query, Resource, TryStreamExt,
};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::{Instant, sleep},
};

const LATENCY: Duration = Duration::from_millis(250);

/// One request, and its number from 1.
struct Asked(String, usize);

impl Asked {
    fn number(&self, parameter: &str) -> Option<i64> {
        let mut parts = self.0.split(['?', '&', ' ']);
        let value = parts.find_map(|it| it.strip_prefix(parameter)?.strip_prefix('='))?;
        value.parse().ok()
    }

    fn cursor(&self) -> Option<i64> {
        self.number("starting_after")
    }

    /// The page of a list of objects with these times, whose ids are their places in it.
    fn page(&self, seconds: &[i64]) -> (u16, Value) {
        let gte = self.number("created%5Bgte%5D").unwrap_or(0);
        let lt = self.number("created%5Blt%5D").unwrap_or(i64::MAX);
        let mut rest = (0..)
            .zip(seconds)
            .filter(|&(id, second)| Some(id) > self.cursor() && (gte..lt).contains(second))
            .map(|(id, second)| json!({"id": id.to_string(), "created": second}));
        let data: Vec<_> = rest.by_ref().take(2).collect();
        (
            200,
            json!({"data": data, "has_more": rest.next().is_some()}),
        )
    }
}

fn lost_cursor() -> (u16, Value) {
    let error = json!({"code": "resource_missing", "param": "starting_after"});
    (400, json!({"error": error}))
}

/// A client with pages of two objects, whose requests `script` answers.
fn client(
    concurrency: usize,
    latency: Duration,
    script: impl Fn(Asked) -> (u16, Value) + Send + Sync + 'static,
) -> Client {
    let shared = Arc::new((script, AtomicUsize::new(1)));
    let connect = move || {
        let (near, far) = tokio::io::duplex(1 << 16);
        let (shared, mut lines) = (shared.clone(), BufReader::new(far).lines());
        tokio::spawn(async move {
            let (script, count) = &*shared;
            while let Ok(Some(line)) = lines.next_line().await {
                if line.starts_with("GET ") {
                    let (status, body) = script(Asked(line, count.fetch_add(1, Relaxed)));
                    let body = body.to_string();
                    let head = format!("HTTP/1.1 {status} X\r\ncontent-length: {}", body.len());
                    let response = format!("{head}\r\n\r\n{body}");
                    sleep(latency).await;
                    let _ = lines.get_mut().write_all(response.as_bytes()).await;
                }
            }
        });
        near
    };
    let config = Config::new("sk_test_1")
        .unwrap()
        .api_base_url("http://127.0.0.1")
        .unwrap()
        .page_size(2)
        .unwrap()
        .concurrency(concurrency)
        .unwrap()
        .connector(Connector::from_fn(connect));
    Client::new(config)
}

async fn ids(client: &Client, resource: Resource) -> Result<Vec<usize>, Error> {
    let objects = client.list(Query::new(resource));
    let ids = objects.map_ok(|it| it.id.parse::<usize>().unwrap());
    ids.try_collect().await
}

/// One object a second, newest first.
fn ordered(count: i64) -> Vec<i64> {
    (1..=count).rev().collect()
}

#[tokio::test(start_paused = true)]
async fn a_busy_object_is_retried_without_slowing_the_run() {
    let time = async |code: &'static str| {
        let client = client(1, Duration::ZERO, move |asked| match asked.1 {
            1 => (429, json!({"error": {"code": code}})),
            _ => asked.page(&ordered(26)),
        });
        let start = Instant::now();
        assert_eq!(ids(&client, Resource::CHARGES).await.unwrap().len(), 26);
        start.elapsed().as_millis()
    };
    // The wait, and twelve more requests at 24 a second or at about half of that.
    assert!((1500..1510).contains(&time("lock_timeout").await));
    assert!((1800..2000).contains(&time("rate_limit").await));
}

#[tokio::test(start_paused = true)]
async fn disorder_fails_a_read_that_has_been_cut_and_keeps_any_other_a_plain_walk() {
    // Within a page and between two before the first cut, and then far down the list.
    for (reversed, concurrency, is_read) in [
        (0..2, 20, true),
        (1..3, 20, true),
        (100..200, 1, true),
        (100..200, 20, false),
    ] {
        let mut seconds = ordered(200);
        seconds[reversed.clone()].reverse();
        let client = client(concurrency, LATENCY, move |asked| asked.page(&seconds));
        match ids(&client, Resource::CHARGES).await {
            Ok(ids) => {
                assert!(is_read && ids.into_iter().eq(0..200), "{reversed:?}");
                assert_eq!(client.traffic().requests, 100);
            }
            Err(error) => assert!(
                !is_read && error.to_string().contains("newest first"),
                "{error}"
            ),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_in_disorder_has_a_mark_only_at_its_end() {
    let client = client(1, LATENCY, |asked| asked.page(&[5, 6, 2, 1, 9, 3]));
    let chunks = client.chunks(Query::new(Resource::CHARGES));
    let covered = |chunk: Chunk<Object>| {
        let covered = chunk.mark?.covered;
        Some(covered.start.as_second()..covered.end.as_second())
    };
    let marks: Vec<_> = chunks.map_ok(covered).try_collect().await.unwrap();
    assert_eq!(marks, [None, None, Some(1..10)]);
}

#[tokio::test(start_paused = true)]
async fn a_range_of_a_list_that_stripe_cannot_filter_holds_only_its_own_objects() {
    let unfiltered = Resource::ACCOUNTS;
    assert!(!unfiltered.takes_created());
    let client = client(1, LATENCY, |asked| asked.page(&[5, 6, 2, 1, 9, 3]));
    let query = Query::new(unfiltered)
        .within_seconds(Some(3), Some(6))
        .unwrap();
    let objects = client.list(query).map_ok(|object| object.id);
    assert_eq!(objects.try_collect::<Vec<_>>().await.unwrap(), ["0", "5"]);
}

#[tokio::test(start_paused = true)]
async fn a_long_list_that_stripe_cannot_filter_is_never_cut() {
    let client = client(20, LATENCY, |asked| match asked.0.contains("created") {
        true => (400, json!({})),
        false => asked.page(&ordered(200)),
    });
    let ids = ids(&client, Resource::ACCOUNTS).await.unwrap();
    assert!(ids.into_iter().eq(0..200));
}

#[tokio::test(start_paused = true)]
async fn an_objects_debug_output_is_its_id_and_nothing_of_its_contents() {
    let customer = json!({"id": "cus_1", "created": 1, "email": "ann@example.com"});
    let page = json!({"data": [customer], "has_more": false});
    let client = client(1, LATENCY, move |_| (200, page.clone()));
    let objects = client.list(Query::new(Resource::CUSTOMERS));
    let objects: Vec<_> = objects.try_collect().await.unwrap();
    assert_eq!(format!("{objects:?}"), r#"[Object { id: "cus_1", .. }]"#);
}

#[tokio::test(start_paused = true)]
async fn a_lost_cursor_is_made_good_only_where_that_is_sure_to_lose_nothing() {
    let (sorted, unsorted) = ([6, 5, 4, 3, 2, 1], [1, 6, 4, 3, 5, 2]);
    for (resource, seconds, is_read) in [
        (Resource::COUPONS, sorted, true),
        // It would go on from a second that says nothing of what is left.
        (Resource::COUPONS, unsorted, false),
        // This list has no filter, and starts again.
        (Resource::ACCOUNTS, unsorted, true),
        // No charge is ever deleted.
        (Resource::CHARGES, sorted, false),
    ] {
        let client = client(1, LATENCY, move |asked| match asked.1 {
            3 => lost_cursor(),
            _ => asked.page(&seconds),
        });
        let expected = is_read.then(|| Vec::from_iter(0..6));
        assert_eq!(ids(&client, resource).await.ok(), expected, "{resource}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pass_goes_on_when_its_cursor_changes_state() {
    let has_failed = AtomicUsize::new(0);
    let client = client(1, LATENCY, move |asked| match asked.cursor() {
        _ if asked.0.contains("active=false") => asked.page(&[]),
        Some(_) if has_failed.fetch_add(1, Relaxed) == 0 => lost_cursor(),
        _ => asked.page(&ordered(6)),
    });
    let ids = ids(&client, Resource::TAX_RATES).await.unwrap();
    assert!(ids.into_iter().eq(0..6));
}

#[tokio::test(start_paused = true)]
async fn an_object_that_both_passes_list_comes_once() {
    let client = client(1, LATENCY, |asked| asked.page(&[3, 2, 2, 2, 1]));
    let ids = ids(&client, Resource::TAX_RATES).await.unwrap();
    assert_eq!(ids, [0, 1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_cursor_that_is_lost_twice_or_a_fault_of_another_kind_ends_the_read() {
    for (failure, requests) in [(lost_cursor(), 4), ((400, json!({})), 2)] {
        let client = client(1, LATENCY, move |asked| match asked.cursor() {
            Some(_) => failure.clone(),
            None => asked.page(&[1; 6]),
        });
        let error = ids(&client, Resource::COUPONS).await.unwrap_err();
        assert_eq!(
            (error.status(), client.traffic().requests),
            (Some(400), requests)
        );
    }
}
