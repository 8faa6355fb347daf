//! Times as PayPal reads and writes them.

use std::fmt::Write;

use jiff::{Timestamp, ToSpan};

use super::TimeSpelling;
use crate::calendar::civil;

/// The Unix second of a query's date, which needs seconds, an offset and at most milliseconds.
pub(super) fn parse(text: &str) -> Option<i64> {
    let shape: String = text
        .chars()
        .map(|character| match character {
            '0'..='9' => '0',
            '+' => '-',
            other => other,
        })
        .collect();
    let rest = shape.strip_prefix("0000-00-00T00:00:00")?;
    let offset = [".000", ".00", ".0", ""]
        .iter()
        .find_map(|fraction| rest.strip_prefix(fraction))?;
    let time: Timestamp = text.parse().ok()?;
    matches!(offset, "Z" | "-0000" | "-00:00").then(|| time.as_second())
}

/// Whether a second is more than three years ago.
pub(super) fn is_forgotten(second: i64, now: Timestamp) -> bool {
    civil(second) < civil(now.as_second()).saturating_sub(3.years())
}

impl TimeSpelling {
    pub(super) fn push(self, second: i64, out: &mut String) {
        let (shift, suffix) = match self {
            Self::Compact => (0, "+0000"),
            Self::Zulu => (0, "Z"),
            Self::Colon => (0, "+00:00"),
            Self::Pacific => (-7 * 3_600, "-0700"),
        };
        // Writing to a string cannot fail.
        let _ = write!(out, "{}{suffix}", civil(second.saturating_add(shift)));
    }

    /// A time outside the rows, where it is always UTC.
    pub(super) fn outside_rows(self, second: i64) -> String {
        let mut text = String::new();
        match self {
            Self::Pacific => Self::Compact.push(second, &mut text),
            utc => utc.push(second, &mut text),
        }
        text
    }
}
