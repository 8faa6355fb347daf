//! What the log says of a file's rows, so that a reader can skip it. It holds only counts and
//! times.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Map, Value, json};

/// The log has times in milliseconds, and an upper bound must not be rounded down.
const ROUNDING: SignedDuration = SignedDuration::from_micros(999);

#[derive(Default)]
pub(crate) struct Statistics {
    rows: u64,
    columns: BTreeMap<String, Times>,
}

#[derive(Default)]
struct Times {
    nulls: u64,
    bounds: Option<(Timestamp, Timestamp)>,
}

impl Statistics {
    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    pub(crate) fn add_rows(&mut self, rows: usize) {
        self.rows += rows as u64;
    }

    pub(crate) fn add_times(
        &mut self,
        column: &str,
        cells: impl Iterator<Item = Option<Timestamp>>,
    ) {
        let mut cells = cells.peekable();
        if cells.peek().is_none() {
            return;
        }
        let times = self.columns.entry(column.to_owned()).or_default();
        for cell in cells {
            match (cell, times.bounds) {
                (None, _) => times.nulls += 1,
                (Some(time), None) => times.bounds = Some((time, time)),
                (Some(time), Some((least, most))) => {
                    times.bounds = Some((least.min(time), most.max(time)))
                }
            }
        }
    }

    pub(super) fn to_json(&self) -> String {
        let (mut least, mut most, mut nulls) = (Map::new(), Map::new(), Map::new());
        for (column, times) in &self.columns {
            nulls.insert(column.clone(), times.nulls.into());
            if let Some((first, last)) = times.bounds {
                let last = last.checked_add(ROUNDING).unwrap_or(last);
                least.insert(column.clone(), format!("{first:.3}").into());
                most.insert(column.clone(), format!("{last:.3}").into());
            }
        }
        json!({"numRecords": self.rows, "minValues": least, "maxValues": most, "nullCount": nulls})
            .to_string()
    }

    pub(super) fn rows_in(json: &str) -> Option<u64> {
        serde_json::from_str::<Value>(json).ok()?["numRecords"].as_u64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_are_rounded_outwards() {
        let mut statistics = Statistics::default();
        let times = ["2026-03-01T09:30:00.0019Z", "", "2026-03-02T00:00:00.0011Z"];
        statistics.add_rows(times.len());
        statistics.add_times("at", times.into_iter().map(|it| it.parse().ok()));
        let expected = json!({
            "numRecords": 3,
            "minValues": {"at": "2026-03-01T09:30:00.001Z"},
            "maxValues": {"at": "2026-03-02T00:00:00.002Z"},
            "nullCount": {"at": 1},
        });
        assert_eq!(statistics.to_json().parse::<Value>().unwrap(), expected);
    }
}
