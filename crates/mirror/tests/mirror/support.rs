//! Scratch databases, clients of the simulator, and mishaps.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    task::Poll,
    time::Duration,
};

use paysluice_mirror::{
    Address, Client, Database, Ending, Endings, Error, Findings, Mirror, Progress, SyncOptions,
    VerifyOptions,
};
use paysluice_sim::{Fault, PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET, Simulator};
use paysluice_store::Login;
use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use tempfile::TempDir;

use crate::sql::Sql;
pub(crate) use crate::sql::in_both_databases;

pub(crate) const DAY: Duration = Duration::from_hours(24);

/// An SQLite file or a PostgreSQL schema that does not exist yet.
pub(crate) struct Scratch {
    pub(crate) address: Address,
    sql: Sql,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn sqlite() -> Self {
        let folder = TempDir::with_prefix("t").unwrap();
        let path = folder.path().join("shop.db");
        Self {
            address: Address::new(Database::file(&path), None, String::new()).unwrap(),
            sql: Sql::File(path),
            _folder: folder,
        }
    }

    pub(crate) async fn postgres() -> Self {
        let folder = TempDir::with_prefix("t").unwrap();
        let schema = folder
            .path()
            .file_name()
            .unwrap()
            .display()
            .to_string()
            .to_lowercase();
        let (sql, url) = Sql::server(&schema).await;
        let database = Database::from_url(&url, &Login::default(), &|_| None).unwrap();
        Self {
            address: Address::new(database, Some(schema), String::new()).unwrap(),
            sql,
            _folder: folder,
        }
    }

    pub(crate) async fn run(&self, sql: &str) {
        self.sql.run(sql).await;
    }

    /// Each row as text, with `|` between its values.
    pub(crate) async fn rows(&self, sql: &str) -> Vec<String> {
        self.sql.rows(sql).await
    }

    pub(crate) async fn try_sync(
        &self,
        client: &Client,
        options: &SyncOptions,
    ) -> Result<Endings, Error> {
        let mut mirror = Mirror::open(&self.address, client.clone()).await?;
        mirror.sync(options, &Progress::default()).await
    }

    /// A sync that must be complete.
    pub(crate) async fn sync(&self, client: &Client, options: &SyncOptions) {
        assert_complete(&self.try_sync(client, options).await.unwrap());
    }

    /// A verification of everything, which must come to its end.
    pub(crate) async fn verify(&self, client: &Client, repair: bool) -> Findings {
        let options = VerifyOptions {
            repair,
            ..Default::default()
        };
        let findings = paysluice_mirror::verify(&self.address, client, &options).await;
        let findings = findings.unwrap();
        assert_complete(&findings.endings);
        findings
    }
}

fn assert_complete(endings: &Endings) {
    let is_complete = |ending| matches!(ending, &Ending::Complete);
    assert!(endings.values().all(is_complete), "{endings:?}");
}

/// A client with no patience, so that a fault ends its run.
pub(crate) fn paypal_client(sim: &Simulator) -> Client {
    let sim = sim.clone();
    let config = paysluice_paypal::Config::new(PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET)
        .unwrap()
        .retry(paysluice_paypal::RetryConfig::NEVER)
        .api_base_url("http://127.0.0.1:1")
        .unwrap()
        .connector(paysluice_paypal::Connector::from_fn(move || sim.connect()));
    Client::PayPal(paysluice_paypal::Client::new(config))
}

/// Drops the work, as a crash would, unless it ends within so many polls.
pub(crate) async fn crash_after_polls<T>(
    mut polls: u32,
    work: impl Future<Output = T>,
) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| match polls.checked_sub(1) {
        Some(left) => {
            polls = left;
            work.as_mut().poll(context).map(Some)
        }
        None => Poll::Ready(None),
    })
    .await
}

/// Runs the work until it has sent so many requests.
pub(crate) async fn pause_after_requests(
    sim: &Simulator,
    requests: u64,
    mut work: Pin<&mut impl Future>,
) {
    let pause_at = sim.stats().requests() + requests;
    poll_fn(|context| {
        if sim.stats().requests() >= pause_at {
            return Poll::Ready(());
        }
        assert!(work.as_mut().poll(context).is_pending());
        Poll::Pending
    })
    .await;
}

pub(crate) fn any_fault() -> impl Strategy<Value = Fault> {
    let (refusal, outage) = (Fault::status(403), Fault::status(503));
    prop::sample::select(vec![
        refusal,
        outage,
        Fault::Reset,
        Fault::CutBody,
        Fault::Garbage,
    ])
}

/// The same on every run, unless `cargo xtask soak` sets another.
pub(crate) fn seed() -> u64 {
    std::env::var("PAYSLUICE_SEED").map_or(1, |seed| seed.parse().unwrap())
}

/// Runs a seeded property, each case on a new database.
pub(crate) fn for_any<S: Strategy>(
    cases: u32,
    strategy: S,
    scratch: impl AsyncFn() -> Scratch,
    check: impl AsyncFn(Scratch, S::Value),
) {
    let mut runner = TestRunner::new(ProptestConfig {
        cases,
        max_shrink_iters: 200,
        rng_seed: RngSeed::Fixed(seed()),
        failure_persistence: None,
        ..Default::default()
    });
    let outcome = runner.run(&strategy, |value| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        let runtime = runtime.enable_all().build().unwrap();
        runtime.block_on(async { check(scratch().await, value).await });
        Ok(())
    });
    outcome.unwrap();
}

/// The texts as JSON values, spelled alike and sorted.
pub(crate) fn json_values(texts: impl IntoIterator<Item = String>) -> Vec<String> {
    let spell = |text: String| {
        let mut value: serde_json::Value = serde_json::from_str(&text).unwrap();
        value.sort_all_objects();
        value.to_string()
    };
    let mut values: Vec<_> = texts.into_iter().map(spell).collect();
    values.sort();
    values
}
