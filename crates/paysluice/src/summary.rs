//! The closing lines: what a run read and wrote.

use std::collections::BTreeMap;

use paysluice_flow::{Monitor, SourceStatus, Traffic};
use paysluice_lake::Published;
use paysluice_mirror::Round;
use tokio::time::Instant;

/// After a failure, only what the user could not guess: which sinks were published all the same.
pub(crate) fn of_pipeline(monitor: &Monitor, is_complete: bool) -> Vec<String> {
    let sources = monitor.sources();
    let reads = sources.iter().filter(|_| is_complete).map(read);
    let sinks = monitor.sinks().into_iter().filter(|sink| sink.committed);
    let writes = sinks.map(|sink| wrote(sink.rows, &sink.destination));
    reads.chain(writes).collect()
}

pub(crate) fn of_sync(round: &Round) -> Vec<String> {
    let skips = round.skips().into_iter().map(|it| format!("Skipped {it}"));
    let reads = round.traffic.iter().map(|&(provider, sent)| {
        let tables = counted(round.complete_tables(provider) as u64, "table", "tables");
        format!("{provider}: {tables} up to date, {}", traffic(sent))
    });
    let writes = round
        .written
        .iter()
        .map(|(table, &count)| wrote(count, table));
    skips.chain(reads).chain(writes).collect()
}

/// After a failure, only the tables that were committed all the same.
pub(crate) fn of_publish(tables: &BTreeMap<String, Published>, is_complete: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, table) in tables
        .iter()
        .filter(|(_, it)| it.is_new && (it.rows > 0 || it.version > 0))
    {
        let (version, all, written) = (table.version, rows(table.rows), table.rows_written);
        lines.push(format!(
            "Published version {version} of {name}: {all}, {written} of them written"
        ));
    }
    if is_complete {
        lines.push(format!(
            "Lake: {} up to date",
            counted(tables.len() as u64, "table", "tables")
        ));
    }
    lines
}

pub(crate) fn complete(started: Instant) -> String {
    format!("Complete in {:.1} s", started.elapsed().as_secs_f64())
}

fn read(source: &SourceStatus) -> String {
    let covered = source.mark.as_ref().map(|mark| &mark.covered);
    let range = covered.map(|range| format!(" from {} to {}", range.start, range.end));
    format!(
        "Read {}{}: {}, {}",
        source.name,
        range.unwrap_or_default(),
        rows(source.rows),
        traffic(source.traffic),
    )
}

fn wrote(count: u64, destination: &str) -> String {
    format!("Wrote {} to {destination}", rows(count))
}

fn traffic(sent: Traffic) -> String {
    format!(
        "{}, {}, {:.1} s throttled",
        counted(sent.requests, "request", "requests"),
        counted(sent.retries, "retry", "retries"),
        sent.throttled.as_secs_f64(),
    )
}

pub(crate) fn rows(count: u64) -> String {
    counted(count, "row", "rows")
}

pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
