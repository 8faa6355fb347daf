//! The closing lines: what a run read and wrote.

use std::collections::BTreeMap;

use paysluice_flow::{Monitor, SourceStatus, Traffic};
use paysluice_lake::Published;
use paysluice_mirror::Round;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::terminal::Message;

/// After a failure, only what the user could not guess: which sinks were published all the same.
pub(crate) fn of_pipeline(monitor: &Monitor, is_complete: bool) -> Vec<Message> {
    let mut lines = Vec::new();
    if is_complete {
        lines.extend(monitor.sources().iter().map(read));
    }
    for sink in monitor.sinks().iter().filter(|sink| sink.committed) {
        lines.push(wrote(sink.rows, &sink.destination));
    }
    lines
}

pub(crate) fn of_sync(round: &Round) -> Vec<Message> {
    let mut lines = Vec::new();
    for skip in round.skips() {
        lines.push(Message::plain(format_args!("Skipped {skip}")));
    }
    for &(provider, sent) in &round.traffic {
        let count = round.complete_tables(provider) as u64;
        let text = format!("{provider}: {} up to date", tables(count));
        let fields = json!({"source": provider.to_string(), "tables": count});
        lines.push(with_traffic(text, fields, sent));
    }
    for (table, &count) in &round.written {
        // Most of a routine sync's rows were stored already, so "wrote" would mislead.
        let text = format!("Synced {} in {table}", rows(count));
        lines.push(Message::new(
            text,
            json!({"destination": table, "rows": count}),
        ));
    }
    lines
}

/// After a failure, only the tables that were committed all the same.
pub(crate) fn of_publish(
    published: &BTreeMap<String, Published>,
    is_complete: bool,
) -> Vec<Message> {
    let mut lines = Vec::new();
    for (name, table) in published {
        let (version, written) = (table.version, table.rows_written);
        let is_new_and_empty = version == 0 && table.rows == 0;
        if table.is_new && !is_new_and_empty {
            let all = rows(table.rows);
            lines.push(Message::new(
                format!("Published version {version} of {name}: {all}, {written} of them written"),
                json!({"table": name, "version": version, "rows": table.rows, "rows_written": written}),
            ));
        }
    }
    if is_complete {
        let count = published.len() as u64;
        let text = format!("Lake: {} up to date", tables(count));
        lines.push(Message::new(text, json!({"tables": count})));
    }
    lines
}

pub(crate) fn complete(started: Instant) -> Message {
    let seconds = started.elapsed().as_secs_f64();
    let text = format!("Complete in {seconds:.1} s");
    Message::new(text, json!({"seconds": seconds}))
}

fn read(source: &SourceStatus) -> Message {
    let covered = source.mark.as_ref().map(|mark| &mark.covered);
    let range = covered.map(|range| format!(" from {} to {}", range.start, range.end));
    let range = range.unwrap_or_default();
    let text = format!("Read {}{range}: {}", source.name, rows(source.rows));
    let fields = json!({"source": source.name, "rows": source.rows});
    with_traffic(text, fields, source.traffic)
}

fn wrote(count: u64, destination: &str) -> Message {
    let text = format!("Wrote {} to {destination}", rows(count));
    Message::new(text, json!({"destination": destination, "rows": count}))
}

fn with_traffic(text: String, mut fields: Value, sent: Traffic) -> Message {
    let throttled = sent.throttled.as_secs_f64();
    fields["requests"] = sent.requests.into();
    fields["retries"] = sent.retries.into();
    fields["throttled_seconds"] = throttled.into();
    let text = format!(
        "{text}, {}, {}, {throttled:.1} s throttled",
        counted(sent.requests, "request", "requests"),
        counted(sent.retries, "retry", "retries"),
    );
    Message::new(text, fields)
}

pub(crate) fn rows(count: u64) -> String {
    counted(count, "row", "rows")
}

pub(crate) fn tables(count: u64) -> String {
    counted(count, "table", "tables")
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
