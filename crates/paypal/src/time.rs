//! Times as PayPal writes them, and as the SeaTunnel contract emits them.

use jiff::Timestamp;

/// Reads a time as PayPal writes it: RFC 3339 with seconds, where the offset may lack its colon.
pub fn parse_reported(text: &str) -> Option<Timestamp> {
    const OFFSETS: [&str; 3] = ["Z", "+00:00", "+0000"];
    // jiff accepts much more than RFC 3339, so the shape is checked first.
    let (clock, mut rest) = text.split_at_checked(19)?;
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = fraction.trim_start_matches(|digit: char| digit.is_ascii_digit());
    }
    let well_formed = has_shape(clock, "0000-00-00T00:00:00")
        && !clock.ends_with("60")
        && OFFSETS.iter().any(|offset| has_shape(rest, offset));
    well_formed.then(|| text.parse().ok())?
}

/// In `shape`, `0` is any digit and `+` either sign.
fn has_shape(text: &str, shape: &str) -> bool {
    text.len() == shape.len()
        && text
            .bytes()
            .zip(shape.bytes())
            .all(|(byte, wanted)| match wanted {
                b'0' => byte.is_ascii_digit(),
                b'+' => byte == b'+' || byte == b'-',
                _ => byte == wanted,
            })
}

/// UTC with `Z`, and a fraction of 3, 6 or 9 digits unless it is zero.
pub(crate) fn format(time: Timestamp) -> String {
    let digits = match time.subsec_nanosecond() {
        0 => 0,
        nanos if nanos % 1_000_000 == 0 => 3,
        nanos if nanos % 1000 == 0 => 6,
        _ => 9,
    };
    format!("{time:.digits$}")
}

/// The time of a Unix second, or the nearest that exists.
pub(crate) fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(if second < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reported_times_are_normalised_to_utc() {
        for (reported, emitted) in [
            ("2026-01-01T00:00:00+0000", "2026-01-01T00:00:00Z"),
            ("2026-01-01T00:00:00-0700", "2026-01-01T07:00:00Z"),
            ("2026-01-01T00:00:00.5+05:30", "2025-12-31T18:30:00.500Z"),
            ("2026-01-01T00:00:00.0001Z", "2026-01-01T00:00:00.000100Z"),
            (
                "2026-01-01T00:00:00.0000001Z",
                "2026-01-01T00:00:00.000000100Z",
            ),
            ("2026-01-01T00:00:00.000Z", "2026-01-01T00:00:00Z"),
        ] {
            assert_eq!(format(parse_reported(reported).unwrap()), emitted);
        }
    }

    #[test]
    fn a_second_beyond_all_times_is_the_nearest_time() {
        assert_eq!(
            [i64::MIN, i64::MAX].map(at),
            [Timestamp::MIN, Timestamp::MAX]
        );
    }
}
