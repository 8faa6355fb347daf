//! The transport, on loopback and on streams in memory.
#![cfg(test)]

use std::{io::Write, time::Duration};

use flate2::{Compression, write::GzEncoder};
use httpmock::MockServer;
use paysluice_http::{
    BaseUrl, Client, Connector, Error, Limits, Pacer, Pause, Rate, Request, Response, RetryAfter,
    Usage,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, DuplexStream},
    net::TcpListener,
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

const SECOND: Duration = Duration::from_secs(1);
const LIMITS: Limits = Limits {
    connect: Duration::from_secs(5),
    read: Duration::from_secs(10),
    request: Duration::from_secs(30),
    response_bytes: 1024,
};
const OK: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok";

fn client(url: &str, connector: Connector) -> Client {
    Client::new(url.parse().unwrap(), LIMITS, Pacer::default(), connector)
}

async fn get(client: &Client) -> Result<Response, Error> {
    client.call(None).send(&Request::get("/")).await
}

/// A client whose every connection is served by `serve`.
fn served_by<F>(serve: impl Fn(DuplexStream) -> F + Send + Sync + 'static) -> Client
where
    F: Future<Output = ()> + Send + 'static,
{
    let connector = Connector::from_fn(move || {
        let (near, far) = tokio::io::duplex(1 << 16);
        tokio::spawn(serve(far));
        near
    });
    client("http://127.0.0.1", connector)
}

/// Waits for a request. False if the client has hung up.
async fn receive(stream: &mut DuplexStream) -> bool {
    stream.read(&mut [0; 4096]).await.unwrap() > 0
}

async fn gzipped(body: &[u8], keep: fn(usize) -> usize) -> Result<Response, Error> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).unwrap();
    let mut compressed = encoder.finish().unwrap();
    compressed.truncate(keep(compressed.len()));
    let server = MockServer::start_async().await;
    server
        .mock_async(|when, then| {
            when.header("accept-encoding", "gzip");
            then.header("content-encoding", "gzip").body(compressed);
        })
        .await;
    get(&client(&server.base_url(), Connector::default())).await
}

#[tokio::test]
async fn gzip_is_decoded_and_the_cap_counts_decompressed_bytes() {
    assert_eq!(
        gzipped(&[b'x'; 1024], |all| all).await.unwrap().body(),
        [b'x'; 1024]
    );
    assert_eq!(
        gzipped(&[b'x'; 1025], |all| all).await.unwrap_err(),
        Error::TooLarge(1024)
    );
    assert!(matches!(
        gzipped(b"cut short", |all| all - 4).await,
        Err(Error::Interrupted(_))
    ));
}

#[tokio::test]
async fn a_redirect_is_returned_and_not_followed() {
    let server = MockServer::start_async().await;
    let mock = server
        .mock_async(|_, then| {
            then.status(302)
                .header("location", server.url("/next"))
                .header("retry-after", "7");
        })
        .await;
    let response = get(&client(&server.base_url(), Connector::default()))
        .await
        .unwrap();
    assert_eq!(
        (response.status(), response.retry_after()),
        (302, Some(RetryAfter::Wait(7 * SECOND)))
    );
    mock.assert_calls_async(1).await;
}

#[tokio::test]
async fn text_in_a_query_or_a_header_stays_text() {
    let server = MockServer::start_async().await;
    server
        .mock_async(|when, then| {
            when.path("/prefix/list")
                .query_param("after", "a&b=c #d")
                .query_param_missing("b");
            then.status(200);
        })
        .await;
    let client = client(&server.url("/prefix/"), Connector::default());
    let request = Request::get("/list").query("after", "a&b=c #d");
    assert_eq!(
        client.call(None).send(&request).await.unwrap().status(),
        200
    );
    let split = request.header("x-account", "a\r\nx-other: b");
    assert!(matches!(
        client.call(None).send(&split).await,
        Err(Error::Setup(_))
    ));
}

#[tokio::test(start_paused = true)]
async fn one_connection_serves_requests_that_follow_each_other() {
    let (opened, connections) = mpsc::unbounded_channel();
    let client = served_by(move |mut stream| {
        opened.send(()).unwrap();
        async move {
            while receive(&mut stream).await {
                stream.write_all(OK).await.unwrap();
            }
        }
    });
    for _ in 0..3 {
        assert_eq!(get(&client).await.unwrap().body(), b"ok");
        sleep(SECOND).await;
    }
    assert_eq!(connections.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn silence_a_drip_a_cut_and_an_endless_body_each_end_the_attempt() {
    const HEAD: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-length: 999\r\n\r\n";
    const ENDLESS: &[u8] = b"HTTP/1.1 200 OK\r\n\r\n";
    const BROTLI: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-encoding: br\r\n\r\n";
    let outcome = async |head: &'static [u8], byte_every: Duration, bytes: usize| {
        let client = served_by(move |mut stream| async move {
            receive(&mut stream).await;
            stream.write_all(head).await.unwrap();
            for _ in 0..bytes {
                sleep(byte_every).await;
                let _ = stream.write_all(b"x").await;
            }
        });
        get(&client).await.unwrap_err()
    };
    assert_eq!(
        outcome(b"", 99 * SECOND, 1).await,
        Error::ReadTimeout(LIMITS.read)
    );
    assert_eq!(
        outcome(HEAD, 99 * SECOND, 1).await,
        Error::ReadTimeout(LIMITS.read)
    );
    assert_eq!(
        outcome(HEAD, SECOND, 999).await,
        Error::Deadline(LIMITS.request)
    );
    assert!(matches!(
        outcome(HEAD, SECOND, 3).await,
        Error::Interrupted(_)
    ));
    assert_eq!(
        outcome(ENDLESS, Duration::ZERO, 2000).await,
        Error::TooLarge(1024)
    );
    assert_eq!(outcome(BROTLI, SECOND, 1).await, Error::Encoding);
}

#[tokio::test(start_paused = true)]
async fn the_connect_deadline_covers_a_handshake_that_is_never_answered() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let error = get(&client(&url, Connector::default())).await.unwrap_err();
    assert_eq!(error, Error::ConnectTimeout(LIMITS.connect));
}

#[tokio::test(start_paused = true)]
async fn dropping_a_request_closes_its_connection_at_once() {
    let (closed, mut closings) = mpsc::unbounded_channel();
    let client = served_by(move |mut stream| {
        let closed = closed.clone();
        async move {
            while receive(&mut stream).await {}
            closed.send(Instant::now()).unwrap();
        }
    });
    assert!(timeout(SECOND, get(&client)).await.is_err());
    let dropped = Instant::now();
    assert_eq!(closings.recv().await, Some(dropped));
}

#[tokio::test(start_paused = true)]
async fn handles_on_one_schedule_take_turns_at_its_rate() {
    let pacer = Pacer::default().with_limit(Rate::per_second(0.5).ok());
    let (other, start) = (pacer.clone(), Instant::now());
    tokio::join!(pacer.turn(), other.turn(), pacer.turn(), other.turn());
    assert_eq!(start.elapsed(), 6 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn retries_are_counted_and_overlapping_waits_count_once() {
    let client = served_by(|mut stream| async move {
        while receive(&mut stream).await {
            stream.write_all(OK).await.unwrap();
        }
    });
    let twice = async |wait| {
        let mut call = client.call(None);
        call.send(&Request::get("/")).await.unwrap();
        call.pause(Pause::Throttled(wait, None)).await;
        call.send(&Request::get("/")).await.unwrap();
    };
    tokio::join!(twice(2 * SECOND), twice(3 * SECOND));
    assert_eq!(
        client.usage(),
        Usage {
            requests: 4,
            retries: 2,
            throttled: 3 * SECOND
        }
    );
}

#[test]
fn a_base_url_holds_nothing_but_a_place() {
    for url in [
        "ftp://h",
        "h",
        "http://u:p@h",
        "http://u@h",
        "http://h?q",
        "http://h#f",
        "",
    ] {
        assert!(url.parse::<BaseUrl>().is_err(), "{url}");
    }
    let is_loopback = |url: &str| url.parse::<BaseUrl>().unwrap().is_loopback();
    assert!(
        ["http://127.0.0.2", "http://LOCALHOST:1", "http://[::1]"]
            .into_iter()
            .all(is_loopback)
    );
    assert!(
        !["http://127.0.0.1.example", "http://localhost.example"]
            .into_iter()
            .any(is_loopback)
    );
}
