//! The time parsers of the commands and of PayPal's dates, against a plain reading of RFC 3339.

#![no_main]

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use paysluice_job::{TimeRange, parse_time};
use paysluice_paypal::parse_reported;

const NOW: Timestamp = Timestamp::constant(1_781_092_800, 900_000_000);
/// Its clocks skip midnight.
const SANTIAGO: &str = "<-04>4<-03>,M9.1.6/24,M4.1.6/24";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(zone) = TimeZone::posix(SANTIAGO) else {
        unreachable!("the zone is well formed")
    };
    let time = parse_time(text, &zone, NOW);
    if let Some(time) = time {
        assert_eq!(time.subsec_nanosecond(), 0);
        assert_eq!(parse_time(&time.to_string(), &zone, NOW), Some(time));
    }
    if text.contains(['[', 'Z', 'z']) {
        let elsewhere = parse_time(text, &TimeZone::UTC, NOW);
        assert_eq!(time, elsewhere, "the text's own zone was ignored");
    }
    if let Ok(month) = TimeRange::month(text, zone) {
        assert_eq!(month.since, time);
        assert!(month.since < month.until);
    }
    let date = parse_reported(&text.replacen(' ', "T", 1));
    if let Some(date) = date.filter(|it| it.subsec_nanosecond() == 0) {
        assert_eq!(Some(date.as_second()), unix_second(text));
        assert_eq!(Some(date), time);
    }
});

/// Reads the fields by their positions.
fn unix_second(text: &str) -> Option<i64> {
    let two_digits = |text: &str, at: usize| text.get(at..at + 2)?.parse::<i8>().ok();
    let [month, day, hour, minute, second] = [5, 8, 11, 14, 17].map(|at| two_digits(text, at));
    let year = text.get(..4)?.parse().ok()?;
    let clock = DateTime::new(year, month?, day?, hour?, minute?, second?, 0).ok()?;
    let offset = match text.get(19..)?.trim_start_matches(['.', '0']) {
        "Z" => 0,
        offset => {
            let offset = offset.replace(':', "");
            let minutes =
                i64::from(two_digits(&offset, 1)?) * 60 + i64::from(two_digits(&offset, 3)?);
            minutes * if offset.starts_with('-') { -60 } else { 60 }
        }
    };
    let epoch = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    Some(clock.duration_since(epoch).as_secs() - offset)
}
