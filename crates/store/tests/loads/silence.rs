//! A server that stops answering and does not hang up.

use std::{future::pending, time::Duration};

use futures_util::TryStreamExt;
use paysluice_store::{Archive, Error, ErrorKind, Filter, Load, Select, Transactions};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
    time::{self, timeout},
};
use url::Url;

use crate::{archive, support::*};

/// Has the server asked about a statement after a tenth of a second.
const WATCHFUL: &str = "&socketTimeout=0.2";

/// Stands between a scratch database's URL and its server. Dropping it closes all connections.
struct Relay {
    accepted: watch::Receiver<usize>,
    /// Connections up to this number carry nothing more.
    silenced: watch::Sender<usize>,
    _listener: JoinSet<()>,
}

impl Relay {
    async fn before(db: &mut Scratch) -> Self {
        let url = Url::parse(db.url.trim_start_matches("jdbc:")).unwrap();
        let server = ("127.0.0.1", url.port().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let near = listener.local_addr().unwrap().to_string();
        db.url = db.url.replace(&format!("127.0.0.1:{}", server.1), &near);
        let (count, accepted) = watch::channel(0);
        let (silenced, limit) = watch::channel(0);
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut connections = JoinSet::new();
            for number in 1.. {
                let (mut near, _) = listener.accept().await.unwrap();
                let mut far = TcpStream::connect(server).await.unwrap();
                near.set_nodelay(true).and(far.set_nodelay(true)).unwrap();
                count.send_replace(number);
                let mut limit = limit.clone();
                connections.spawn(async move {
                    tokio::select! {
                        biased;
                        _ = limit.wait_for(|&limit| number <= limit) => {}
                        _ = copy_bidirectional(&mut near, &mut far) => return,
                    }
                    pending().await
                });
            }
        });
        Self {
            accepted,
            silenced,
            _listener: task,
        }
    }

    fn silence_open_connections(&self) {
        self.silenced.send_replace(*self.accepted.borrow());
    }

    /// Silences new connections too, and lets the clock run until `work` has failed.
    async fn outage<T>(&self, work: impl Future<Output = Result<T, Error>>) -> Error {
        self.silenced.send_replace(usize::MAX);
        time::pause();
        let outcome = timeout(Duration::from_mins(3), work).await;
        time::resume();
        outcome.expect("it still waits").err().unwrap()
    }
}

async fn replacing(db: &Scratch) -> Load {
    let mut load = plan(
        &db.url,
        replace(),
        &notes_schema(),
        &Transactions::default(),
    );
    load.open().await.unwrap();
    load
}

#[tokio::test]
async fn a_server_that_is_silent_from_the_start_means_try_later() {
    let mut db = Scratch::postgres().await;
    let relay = Relay::before(&mut db).await;
    let error = relay.outage(db.load(append(), notes(&[]))).await;
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(error, "did not answer");
}

#[tokio::test]
async fn a_load_that_meets_silence_means_try_later_and_changes_nothing() {
    for mut db in [Scratch::postgres().await, Scratch::mysql().await] {
        db.load(append(), notes(&[("1", "old")])).await.unwrap();
        let relay = Relay::before(&mut db).await;
        let mut load = replacing(&db).await;
        let rest = async {
            load.write(many_notes()).await?;
            let outcome = load.prepare().await;
            load.abort().await;
            outcome
        };
        let error = relay.outage(rest).await;
        assert_eq!(error.kind(), ErrorKind::Unavailable);
        assert_says(error, "stopped answering");
        assert_eq!(db.notes().await, ["1|old"]);
    }
}

#[tokio::test]
async fn a_commit_that_meets_silence_is_not_offered_for_a_blind_retry() {
    for mut db in [Scratch::postgres().await, Scratch::mysql().await] {
        let relay = Relay::before(&mut db).await;
        let mut load = replacing(&db).await;
        load.prepare().await.unwrap();
        let error = relay.outage(load.commit()).await;
        assert_eq!(error.kind(), ErrorKind::Failed);
        assert_says(error, "not confirmed");
    }
}

#[tokio::test]
async fn each_call_of_an_archive_ends_in_silence_and_the_last_commit_stands() {
    let mut db = Scratch::postgres().await;
    let relay = Relay::before(&mut db).await;
    let writer = archive::filled(&db, 2).await;
    let address = archive::address(&db, "");
    let counter = Archive::read(&address).await.unwrap();
    let scanner = Archive::snapshot(&address).await.unwrap();
    let change = archive::upsert(archive::rows(2..5, "1"));
    let scan = scanner.scan(Select::new(&archive::sales(), Filter::all()));
    for error in [
        relay.outage(writer.commit(vec![change])).await,
        relay.outage(writer.state()).await,
        relay.outage(counter.count("sales", Filter::all())).await,
        relay.outage(scan.try_collect::<Vec<_>>()).await,
    ] {
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    }
    assert_eq!(db.rows("SELECT count(*) FROM sales").await, ["2"]);
}

#[tokio::test]
async fn a_silent_connection_is_given_up_although_the_server_takes_new_ones() {
    let mut db = Scratch::postgres().await;
    let relay = Relay::before(&mut db).await;
    db.url += WATCHFUL;
    let mut load = replacing(&db).await;
    relay.silence_open_connections();
    let outcome = timeout(Duration::from_secs(20), load.prepare()).await;
    let error = outcome.expect("it still waits").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert_says(error, "stopped answering");
}

#[tokio::test]
async fn a_statement_that_the_server_is_still_working_on_is_waited_for() {
    let mut db = Scratch::postgres().await;
    let mut holder = replacing(&db).await;
    let mut relay = Relay::before(&mut db).await;
    db.url += WATCHFUL;
    let release = async {
        // The waiter's own connection, and two more that ask about it.
        let asked_twice = relay.accepted.wait_for(|&count| count >= 3);
        let asked_twice = timeout(Duration::from_secs(20), asked_twice).await.is_ok();
        holder.abort().await;
        asked_twice
    };
    let (outcome, asked_twice) = tokio::join!(db.load(append(), notes(&[("1", "a")])), release);
    outcome.unwrap();
    assert!(asked_twice);
    assert_eq!(db.notes().await, ["1|a"]);
}

#[tokio::test]
async fn a_slow_reader_of_a_scan_is_not_taken_for_a_silent_server() {
    let db = Scratch::postgres().await;
    let archive = archive::filled(&db, 6000).await;
    let mut scan = archive.scan(Select::new(&archive::sales(), Filter::all()));
    let mut rows = 0;
    while let Some(batch) = scan.try_next().await.unwrap() {
        rows += batch.len();
        time::pause();
        time::advance(Duration::from_hours(1)).await;
        time::resume();
    }
    assert_eq!(rows, 6000);
}

#[tokio::test]
async fn a_slow_statement_in_mysql_is_waited_for() {
    let mut db = Scratch::mysql().await;
    db.url += "&socketTimeout=600";
    let rows = notes(&[("1", "a")]);
    db.load(after("SELECT sleep(1.5)"), rows).await.unwrap();
    assert_eq!(db.notes().await, ["1|a"]);
}
