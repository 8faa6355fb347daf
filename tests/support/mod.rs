//! What all end-to-end tests share.

mod bucket;
mod database;
mod process;
mod reader;
mod sandbox;
pub(crate) mod tables;

use std::{
    env, thread,
    time::{Duration, Instant},
};

use serde_json::Value;

pub(crate) use self::{
    bucket::Bucket,
    database::Database,
    process::{Call, Outcome, Running},
    reader::{Cell, Table, read_back},
    sandbox::Sandbox,
};

/// Only a test that is about to fail waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn from_xtask(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run `cargo xtask test`"))
}

/// Returns once `happened` says so.
#[track_caller]
pub(crate) fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}

/// The Unix second of an RFC 3339 time.
pub(crate) fn second(time: &str) -> i64 {
    time.parse::<jiff::Timestamp>().unwrap().as_second()
}

#[track_caller]
pub(crate) fn json(text: impl AsRef<str>) -> Value {
    serde_json::from_str(text.as_ref()).unwrap()
}

/// The rows of JSON Lines, the last of which must be whole too.
#[track_caller]
pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    assert!(text.is_empty() || text.ends_with('\n'), "a row is cut");
    text.lines().map(json).collect()
}

/// The `content` of each row that a job wrote as JSON Lines.
#[track_caller]
pub(crate) fn contents(text: &str) -> Vec<String> {
    let content = |row: Value| row["content"].as_str().unwrap().to_owned();
    json_lines(text).into_iter().map(content).collect()
}

pub(crate) fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

/// As `assert_eq!`, but shows only the first difference.
#[track_caller]
pub(crate) fn assert_same<T: PartialEq + std::fmt::Debug>(found: &[T], expected: &[T]) {
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert_eq!(found, expected, "row {index} differs");
    }
    assert_eq!(found.len(), expected.len(), "the numbers of rows differ");
}
