//! Publishes that are killed, that fail, or that run side by side.

use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use paysluice_sim::Movement;
use rustix::process::Signal;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy},
    net::TcpStream,
    sync::Notify,
};

use super::*;
use crate::support::{Bucket, Running, wait_until};

/// Stands between a run and S3, and holds up one of its writes.
struct Relay {
    url: String,
    writes: Arc<AtomicUsize>,
    release: Arc<Notify>,
}

impl Relay {
    fn new(sandbox: &Sandbox, bucket: &Bucket, held_write: usize, edit: fn(&mut [u8])) -> Self {
        let (writes, release) = (Arc::new(AtomicUsize::new(0)), Arc::new(Notify::new()));
        let shared = (
            bucket.endpoint.replace("http://", ""),
            writes.clone(),
            release.clone(),
        );
        let port = sandbox.serve(move |client| {
            let (server, writes, release) = shared.clone();
            async move {
                let (mut requests, mut to_client) = client.into_split();
                let (mut replies, mut to_server) = TcpStream::connect(server).await?.into_split();
                tokio::spawn(async move { copy(&mut replies, &mut to_client).await });
                let mut bytes = Vec::with_capacity(1 << 16);
                while requests.read_buf(&mut bytes).await? > 0 {
                    let is_write = bytes.starts_with(b"PUT /") || bytes.starts_with(b"POST /");
                    if is_write && writes.fetch_add(1, SeqCst) + 1 == held_write {
                        release.notified().await;
                    }
                    edit(&mut bytes);
                    to_server.write_all(&bytes).await?;
                    bytes.clear();
                }
                Ok(())
            }
        });
        let url = format!("http://127.0.0.1:{port}");
        Self {
            url,
            writes,
            release,
        }
    }

    /// Starts a publish, and returns when that write is held.
    fn holding(sandbox: &Sandbox, db: &Database, bucket: &Bucket, write: usize) -> (Self, Running) {
        let relay = Self::new(sandbox, bucket, write, |_| {});
        let mut running = to_s3(sandbox, db, bucket)
            .env("AWS_ENDPOINT_URL", &relay.url)
            .spawn();
        running.reaches("the write", || relay.writes.load(SeqCst) >= write);
        (relay, running)
    }
}

fn to_s3(sandbox: &Sandbox, db: &Database, bucket: &Bucket) -> Call {
    bucket.open_to(publish(
        sandbox,
        db,
        &format!("s3://{}/{LAKE}", bucket.name),
    ))
}

/// Copies the bucket's lake into a folder of this name.
fn download(sandbox: &Sandbox, bucket: &Bucket, folder: &str) {
    bucket.download_into(sandbox);
    fs::rename(sandbox.path(LAKE), sandbox.path(folder)).unwrap();
}

#[test]
fn killed_before_any_of_its_writes_to_s3_it_leaves_the_old_version_and_the_next_clears_up() {
    let sandbox = shop();
    let (db, bucket) = (Database::sqlite(&sandbox), Bucket::new(&sandbox));
    sync_customers(&sandbox, &db);
    to_s3(&sandbox, &db, &bucket).succeeds();
    download(&sandbox, &bucket, "0");
    add_customer(&sandbox, "Ada");
    sync_customers(&sandbox, &db);

    // The data file, three steps to try the server's conditions, the commit, and the clearing up.
    for write in 1..=6 {
        drop(Relay::holding(&sandbox, &db, &bucket, write));
        download(&sandbox, &bucket, &write.to_string());
    }
    let seen = read(
        &sandbox,
        &Vec::from_iter((0..=6).map(|it| format!("{it}/stripe_customers"))),
    );
    assert!(seen[..6].iter().all(|table| *table == seen[0]));
    to_s3(&sandbox, &db, &bucket).succeeds();
    download(&sandbox, &bucket, "last");
    assert_eq!(assert_equal(&sandbox, &db, "last")[0], seen[6]);
    assert_nothing_left_over(&sandbox, "last");
}

#[test]
fn a_slow_publish_that_is_overtaken_does_not_take_the_table_back() {
    let sandbox = shop();
    let (db, bucket) = (Database::postgres(&sandbox), Bucket::new(&sandbox));
    sync_customers(&sandbox, &db);
    let (relay, slow) = Relay::holding(&sandbox, &db, &bucket, 5);
    add_customer(&sandbox, "Ada");
    sync_customers(&sandbox, &db);
    to_s3(&sandbox, &db, &bucket).succeeds();
    relay.release.notify_one();
    assert!(!slow.wait().exited(0).stderr.contains("Published"));

    download(&sandbox, &bucket, "last");
    assert_eq!(assert_equal(&sandbox, &db, "last")[0].version, 0);
    assert_nothing_left_over(&sandbox, "last");
}

#[test]
fn a_server_that_ignores_conditions_gets_no_commit() {
    let sandbox = shop();
    let (db, bucket) = (Database::sqlite(&sandbox), Bucket::new(&sandbox));
    sync_customers(&sandbox, &db);
    let relay = Relay::new(&sandbox, &bucket, 0, |request| {
        if let Some(at) = request.windows(14).position(|it| it == b"if-none-match:") {
            request[at] = b'x';
        }
    });
    let publish = to_s3(&sandbox, &db, &bucket).env("AWS_ENDPOINT_URL", &relay.url);
    publish.fails(1, &["ignores `If-None-Match`"]);
    assert!(bucket.keys().iter().all(|key| !key.contains("_delta_log")));
}

#[test]
fn a_full_disk_leaves_the_table_as_it_was() {
    let sandbox = shop();
    let db = Database::postgres(&sandbox);
    sync_customers(&sandbox, &db);
    publish(&sandbox, &db, LAKE).succeeds();
    let before = files_of(&sandbox, LAKE);
    add_customer(&sandbox, "Ada");
    sync_customers(&sandbox, &db);
    publish(&sandbox, &db, LAKE)
        .disk_full_at(2048)
        .fails(1, &["free some space"]);
    assert!(files_of(&sandbox, LAKE) == before);
}

#[test]
fn after_any_sequence_of_syncs_publishes_and_crashes_the_lake_equals_the_database() {
    for (seed, new_database) in [
        (1_u64, Database::sqlite as fn(&_) -> _),
        (2, Database::postgres),
    ] {
        let sandbox = shop();
        let (db, stripe) = (new_database(&sandbox), sandbox.sim.stripe());
        let mut state = seed;
        let mut draw = |below: u64| {
            state = state
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1);
            (state >> 33) % below
        };
        let sync = || sync(&sandbox, &db, "--resources customers,balance_transactions").succeeds();
        sync();
        for step in 0..16 {
            let customers = stripe.ids("customers").unwrap();
            let customer = &customers[draw(customers.len() as u64) as usize];
            match draw(4) {
                0 => drop(add_customer(&sandbox, "Ada")),
                1 => drop(stripe.update(
                    "customers",
                    customer,
                    Change::new().set("name", format!("No. {step}")),
                )),
                2 => drop(stripe.delete("customers", customer, Change::new())),
                _ => drop(
                    sandbox
                        .sim
                        .paypal()
                        .add(Movement::new("T0006", "EUR", 100 + step)),
                ),
            }
            sandbox.sim.advance(Duration::from_hours(4));
            sync();

            let files = || sandbox.path(LAKE).exists().then(|| count_files(&sandbox));
            let before = files();
            let mut runs =
                Vec::from_iter((0..=draw(3)).map(|_| publish(&sandbox, &db, LAKE).spawn()));
            let mut killed = runs.remove(0);
            // The kill is aimed at the time when files are being written.
            wait_until("a write or the end", || {
                files() != before || killed.has_ended()
            });
            thread::sleep(Duration::from_micros(draw(8_000)));
            if !killed.has_ended() {
                killed.signal(Signal::KILL);
            }
            for run in runs {
                let outcome = run.wait();
                assert!([0, 75].contains(&outcome.code), "{}", outcome.stderr);
            }
        }
        publish(&sandbox, &db, LAKE).succeeds();
        assert_equal(&sandbox, &db, LAKE);
        assert_nothing_left_over(&sandbox, LAKE);
    }
}

/// In the tables' folders, which may be changing.
fn count_files(sandbox: &Sandbox) -> usize {
    let tables = fs::read_dir(sandbox.path(LAKE)).unwrap().flatten();
    tables
        .map(|table| fs::read_dir(table.path()).unwrap().count())
        .sum()
}
