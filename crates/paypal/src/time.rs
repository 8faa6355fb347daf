//! The spellings of time that the contract accepts and emits.

use jiff::Timestamp;
use paysluice_flow::InvalidOption;

/// Reads the value of `start_date` or `end_date`.
///
/// # Errors
/// Unless it is a whole second in RFC 3339, with seconds and an offset. A space may stand for the
/// `T`, and the offset may lack its colon, as in PayPal's own times.
pub fn parse_date(option: &'static str, text: &str) -> Result<Timestamp, InvalidOption> {
    let time = parse_reported(&text.replacen(' ', "T", 1)).ok_or_else(|| {
        let requirement = "must be an RFC 3339 time with seconds and an offset, \
                           such as \"2026-01-01T00:00:00Z\" or \"2026-01-01T00:00:00+01:00\"";
        InvalidOption::new(option, requirement)
    })?;
    whole_second(option, time).map(|_| time)
}

pub(crate) fn whole_second(option: &'static str, time: Timestamp) -> Result<i64, InvalidOption> {
    match time.subsec_nanosecond() {
        0 => Ok(time.as_second()),
        _ => Err(InvalidOption::new(
            option,
            "must be a whole second, since PayPal drops fractions",
        )),
    }
}

/// Reads a time in a response, where PayPal also writes offsets without a colon.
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

    #[test]
    fn a_date_may_have_a_space_for_its_t_and_an_offset_without_a_colon() {
        for text in [
            "2026-01-01 00:00:00Z",
            "2026-01-01 01:00:00+01:00",
            "2026-01-01T00:00:00+0000",
            "2025-12-31 20:30:00.000-0330",
        ] {
            let date = parse_date("start_date", text).unwrap();
            assert_eq!(format(date), "2026-01-01T00:00:00Z", "{text}");
        }
    }

    #[test]
    fn a_date_needs_seconds_and_an_offset() {
        for text in [
            "2026-01-01",
            "2026-01-01T00:00Z",
            "2026-01-01T00:00:00",
            "2026-01-01 00:00:00",
            "2026-01-01  00:00:00Z",
            "2026-01-01T00:00:00 0100",
            "2026-01-01T00:00:00.Z",
            "2026-01-01T00:00:00.5Z",
            "2026-01-01T00:00:00+01",
            "2026-02-30T00:00:00Z",
            "2026-01-01T23:59:60Z",
            "2026-01-01T00:00:00Z[UTC]",
            "2026-01-01T00:00:0é",
        ] {
            assert!(parse_date("start_date", text).is_err(), "{text}");
        }
    }
}
