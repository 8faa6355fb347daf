//! Stripe's sync, export and verification.

mod access;
mod bad_items;
mod clocks;
mod connected;
mod convergence;
mod cost;
mod following;
mod ranges;
mod references;
mod stale;
mod verifying;

use std::time::Duration;

use jiff::Timestamp;
use paysluice_mirror::{Client, Ending, Endings, SyncOptions};
use paysluice_sim::{
    Change, STRIPE_SECRET_KEY, Scenario, Simulator, StripeResource, StripeScenario,
    USUAL_MONTHLY_PRICE, USUAL_PRICE, USUAL_PRODUCT,
};
use paysluice_stripe::{Config, Connector, Resource, RetryConfig};

use crate::support::{Scratch, json_values};

const HOUR: Duration = Duration::from_hours(1);

/// For a client that never waits, so that a fault ends its run.
fn config(sim: &Simulator, key: &str) -> Config {
    let sim = sim.clone();
    Config::new(key)
        .unwrap()
        .api_base_url("http://127.0.0.1:1")
        .unwrap()
        .max_requests_per_second(10_000.0)
        .unwrap()
        .retry(RetryConfig::NEVER)
        .connector(Connector::from_fn(move || sim.connect()))
}

fn client_of(config: Config) -> Client {
    Client::Stripe(paysluice_stripe::Client::new(config))
}

pub(crate) fn client(sim: &Simulator) -> Client {
    client_of(config(sim, STRIPE_SECRET_KEY))
}

fn simulator() -> Simulator {
    Simulator::new(Scenario::default())
}

/// One that serves every list.
fn simulator_with(quirks: impl FnOnce(&mut StripeScenario)) -> Simulator {
    let mut scenario = Scenario::default();
    scenario.stripe.issuing = true;
    quirks(&mut scenario.stripe);
    Simulator::new(scenario)
}

/// One of the simulator's lists, with its nested lists and their names there.
struct Family {
    list: Resource,
    path: &'static str,
    is_deletable: bool,
    nested: Vec<(Resource, &'static str)>,
}

impl Family {
    fn all() -> impl Iterator<Item = Self> {
        StripeResource::all().map(|served| {
            let list: Resource = served.path.replace('/', "_").parse().unwrap();
            let with_name = |child: Resource| {
                let names = served.lists().filter(|name| child.name().ends_with(name));
                (child, names.max_by_key(|name| name.len()).unwrap())
            };
            Self {
                list,
                path: served.path,
                is_deletable: served.deletable,
                nested: list.children().map(with_name).collect(),
            }
        })
    }

    fn resources(&self) -> impl Iterator<Item = Resource> {
        [self.list].into_iter().chain(self.list.children())
    }
}

fn days_ago(sim: &Simulator, days: i64) -> i64 {
    sim.now().as_second() - days * 86_400
}

fn time(second: i64) -> Option<Timestamp> {
    Timestamp::from_second(second).ok()
}

/// Creates an object that is this old.
fn create(sim: &Simulator, resource: &str, days: i64) -> String {
    let change = Change::new().at(days_ago(sim, days));
    sim.stripe().create(resource, change).unwrap()
}

/// Creates objects with no events, over these days ago.
fn history(sim: &Simulator, resource: &str, count: u32, (from, to): (i64, i64)) -> Vec<String> {
    let seconds = days_ago(sim, from)..days_ago(sim, to);
    sim.stripe()
        .create_many(resource, count, seconds, Change::new().silent())
        .unwrap()
}

fn only(resources: &[Resource]) -> SyncOptions {
    SyncOptions {
        resources: resources.to_vec(),
        ..Default::default()
    }
}

fn failed(endings: &Endings) -> Vec<&str> {
    let failed = endings
        .iter()
        .filter(|(_, it)| matches!(it, Ending::Failed(_)));
    failed.map(|(table, _)| table.as_str()).collect()
}

/// A sync in which nothing fails. Gives the number of its requests.
async fn sync(db: &Scratch, sim: &Simulator, options: &SyncOptions) -> u64 {
    sync_by(&client(sim), db, sim, options).await
}

async fn sync_by(client: &Client, db: &Scratch, sim: &Simulator, options: &SyncOptions) -> u64 {
    let before = sim.stats().stripe_requests;
    let endings = db.try_sync(client, options).await.unwrap();
    assert!(failed(&endings).is_empty(), "{endings:?}");
    sim.stats().stripe_requests - before
}

/// The simulator's objects name its usual prices, which a sync fetches and no list of the truth has.
fn is_not_usual() -> String {
    format!("id NOT IN ('{USUAL_PRODUCT}', '{USUAL_PRICE}', '{USUAL_MONTHLY_PRICE}')")
}

async fn present(db: &Scratch, resource: &str, column: &str) -> Vec<String> {
    let sql = format!(
        "SELECT {column} FROM stripe_{resource} WHERE NOT deleted AND {} ORDER BY created",
        is_not_usual()
    );
    db.rows(&sql).await
}

async fn assert_equal(db: &Scratch, sim: &Simulator, resource: &str) {
    let objects = sim.stripe().objects(resource).unwrap();
    let truth = json_values(objects.iter().map(ToString::to_string));
    assert_same(
        resource,
        json_values(present(db, resource, "content").await),
        truth,
    );
}

async fn assert_equal_children(
    db: &Scratch,
    sim: &Simulator,
    table: &str,
    (parent, list): (&str, &str),
) {
    let items = sim.stripe().items(parent, list).unwrap();
    let truth = json_values(
        items
            .iter()
            .map(|(parent, item)| format!("[\"{parent}\",{item}]")),
    );
    let pair = "'[\"' || parent_id || '\",' || CAST(content AS text) || ']'";
    assert_same(table, json_values(present(db, table, pair).await), truth);
}

fn assert_same(table: &str, stored: Vec<String>, truth: Vec<String>) {
    let first = stored
        .iter()
        .zip(&truth)
        .find(|(stored, truth)| stored != truth);
    assert_eq!((stored.len(), first), (truth.len(), None), "{table}");
}
