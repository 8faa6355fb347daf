//! What a run read and wrote.

use std::time::Duration;

use paysluice_flow::{Monitor, SourceStatus, Traffic};

/// After a failure, only what the user could not guess: which sinks were published all the same.
pub(crate) fn lines(monitor: &Monitor, is_complete: bool, elapsed: Duration) -> Vec<String> {
    let sources = monitor.sources();
    let reads = sources.iter().filter(|_| is_complete).map(read);
    let sinks = monitor.sinks().into_iter().filter(|sink| sink.committed);
    let writes = sinks.map(|sink| {
        format!(
            "Wrote {} to {}",
            counted(sink.rows, "row", "rows"),
            sink.destination
        )
    });
    let end = is_complete.then(|| format!("Complete in {:.1} s", elapsed.as_secs_f64()));
    reads.chain(writes).chain(end).collect()
}

fn read(source: &SourceStatus) -> String {
    let covered = source.mark.as_ref().map(|mark| &mark.covered);
    let range = covered.map(|range| format!(" from {} to {}", range.start, range.end));
    format!(
        "Read {}{}: {}, {}",
        source.name,
        range.unwrap_or_default(),
        counted(source.rows, "row", "rows"),
        traffic(source.traffic),
    )
}

pub(crate) fn traffic(
    Traffic {
        requests,
        retries,
        throttled,
    }: Traffic,
) -> String {
    format!(
        "{}, {}, {:.1} s throttled",
        counted(requests, "request", "requests"),
        counted(retries, "retry", "retries"),
        throttled.as_secs_f64(),
    )
}

pub(crate) fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
