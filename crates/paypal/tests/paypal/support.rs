//! A client of a simulator in the same process, so that a test can pause time.

use std::time::Duration;

use paysluice_paypal::{Client, Config, Connector, Error, Query, Timestamp, TryStreamExt};
use paysluice_sim::{History, PayPalRow, Scenario, Shape, Simulator};

pub(crate) const SECOND: Duration = Duration::from_secs(1);
pub(crate) const HOUR: i64 = 3600;
pub(crate) const DAY: i64 = 24 * HOUR;
/// 2026-01-01T00:00:00Z.
pub(crate) const T0: i64 = 1_767_225_600;

/// These rows, behind a second of latency.
pub(crate) fn scenario(rows: impl IntoIterator<Item = PayPalRow>) -> Scenario {
    let mut scenario = Scenario {
        latency: SECOND,
        ..Scenario::default()
    };
    scenario.paypal.rows = rows.into_iter().collect();
    scenario
}

/// Rows spread over the middle of the day that starts at `T0`.
pub(crate) fn rows_in_a_day(count: usize) -> Scenario {
    let mut scenario = scenario([]);
    scenario.paypal.history = History::spread(count, T0 + 100..T0 + DAY - 100, Shape::Even);
    scenario
}

pub(crate) fn mock_config(url: &str, page_size: usize) -> Config {
    Config::new("mock-client", "mock-secret")
        .unwrap()
        .api_base_url(url)
        .unwrap()
        .page_size(page_size)
        .unwrap()
}

pub(crate) fn config(sim: &Simulator, page_size: usize) -> Config {
    let sim = sim.clone();
    mock_config("http://127.0.0.1", page_size).connector(Connector::from_fn(move || sim.connect()))
}

pub(crate) fn client(sim: &Simulator, page_size: usize) -> Client {
    Client::new(config(sim, page_size))
}

pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// The day that starts at `T0`, as one window.
pub(crate) fn window() -> Query {
    Query::window(at(T0), at(T0 + DAY)).unwrap()
}

pub(crate) fn split(start: i64, end: i64) -> Query {
    Query::split(at(start), Some(at(end))).unwrap()
}

/// The `content` of each row.
pub(crate) async fn read(config: Config, query: Query) -> Result<Vec<String>, Error> {
    let rows = Client::new(config).transactions(query);
    rows.map_ok(|row| row.content).try_collect().await
}

/// What a read of these times must return.
pub(crate) fn rows(sim: &Simulator, start: i64, end: i64) -> Vec<String> {
    sim.paypal_rows(start, end).collect()
}

pub(crate) fn paused<T>(test: impl Future<Output = T>) -> T {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().start_paused(true).build().unwrap();
    runtime.block_on(test)
}
