//! `RANGE` and `--timezone`.

use std::fmt;

use jiff::{
    SignedDuration, Timestamp, ToSpan,
    civil::{Date, DateTime},
    fmt::temporal::DateTimeParser,
    tz::TimeZone,
};
use paysluice_flow::Error;

use crate::invalid;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct RangeFlags {
    /// The inclusive start: an RFC 3339 time, a date, a month, or an age such as 7d, 12h or 30m.
    #[arg(long, value_name = "T")]
    since: Option<String>,
    /// The exclusive end, in the same forms.
    #[arg(long, value_name = "T")]
    until: Option<String>,
    /// One calendar month, such as 2026-03.
    #[arg(long, conflicts_with_all = ["since", "until"])]
    month: Option<String>,
    #[command(flatten)]
    zone: ZoneFlag,
}

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub(crate) struct ZoneFlag {
    /// Where dates and months start at midnight, such as Europe/Berlin or +02:00 [default: UTC]
    #[arg(
        long,
        env = "PAYSLUICE_TIMEZONE",
        value_name = "ZONE",
        allow_hyphen_values = true
    )]
    timezone: Option<String>,
}

/// Whole seconds; the start is inclusive and the end exclusive.
#[derive(Debug, PartialEq)]
pub(crate) struct Range {
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
    pub(crate) zone: TimeZone,
}

impl ZoneFlag {
    pub(crate) fn resolve(&self) -> Result<TimeZone, Error> {
        let name = self
            .timezone
            .as_deref()
            .map(str::trim)
            .filter(|name| !name.is_empty());
        name.map_or(Ok(TimeZone::UTC), |name| DateTimeParser::new().parse_time_zone(name))
            .map_err(|_| invalid("--timezone must be a zone's name, such as Europe/Berlin, or an offset, such as +02:00"))
    }
}

impl RangeFlags {
    pub(crate) fn resolve(&self, now: Timestamp) -> Result<Range, Error> {
        let zone = self.zone.resolve()?;
        let (since, until) = match &self.month {
            Some(text) => {
                let month = || {
                    let first = first_of_month(text.trim())?;
                    midnight(first, &zone).zip(midnight(first.checked_add(1.month()).ok()?, &zone))
                };
                Some(month().ok_or_else(|| {
                    invalid("--month must be a year and a month, such as 2026-03")
                })?)
                .unzip()
            }
            None => {
                let end = |flag, text: &Option<String>| {
                    text.as_deref()
                        .map(|text| time(flag, text, &zone, now))
                        .transpose()
                };
                (end("--since", &self.since)?, end("--until", &self.until)?)
            }
        };
        match since.zip(until) {
            Some((since, until)) if since >= until => Err(invalid(format!(
                "--since ({since}) must be before --until ({until})"
            ))),
            _ => Ok(Range { since, until, zone }),
        }
    }
}

/// Reads a `T`, cut to a whole second.
pub(crate) fn time(
    flag: &str,
    text: &str,
    zone: &TimeZone,
    now: Timestamp,
) -> Result<Timestamp, Error> {
    let text = text.trim();
    let local = || {
        // jiff reads a date alone as its midnight, which a change of the clocks may skip.
        let local: DateTime = text.parse().ok()?;
        if text.len() <= "2026-03-01".len() {
            midnight(local.date(), zone)
        } else {
            zone.to_ambiguous_timestamp(local).unambiguous().ok()
        }
    };
    (text.parse::<Timestamp>().ok())
        .or_else(|| now.checked_sub(age(text)?).ok())
        .or_else(|| midnight(first_of_month(text)?, zone))
        .or_else(local)
        .and_then(|time| Timestamp::from_second(time.as_second()).ok())
        .ok_or_else(|| {
            invalid(format!(
                "{flag} must be a time with its offset (2026-03-01T09:30:00+01:00), a date \
                 (2026-03-01), a month (2026-03) or an age (7d, 12h, 30m)"
            ))
        })
}

/// A whole number of weeks, days, hours, minutes or seconds. `M` could mean months, so it is refused.
pub(crate) fn age(text: &str) -> Option<SignedDuration> {
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let seconds = match unit {
        "w" | "W" => 7 * 86_400,
        "d" | "D" => 86_400,
        "h" | "H" => 3600,
        "m" => 60,
        "s" | "S" => 1,
        _ => return None,
    };
    Some(SignedDuration::from_secs(
        i64::from(count.parse::<u32>().ok()?) * seconds,
    ))
}

fn first_of_month(text: &str) -> Option<Date> {
    let (year, month) = text.split_once('-').filter(|(year, _)| year.len() == 4)?;
    Date::new(year.parse().ok()?, month.parse().ok()?, 1).ok()
}

fn midnight(date: Date, zone: &TimeZone) -> Option<Timestamp> {
    zone.to_timestamp(date.into()).ok()
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.since {
            Some(since) => write!(f, "from {since} (inclusive)")?,
            None => f.write_str("from the first record")?,
        }
        match self.until {
            Some(until) => write!(f, " to {until} (exclusive)"),
            None => f.write_str(" to the latest record"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_berlin(text: &str) -> Option<String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-06-10T12:00:00.9Z".parse().unwrap();
        time("--since", text, &zone, now)
            .ok()
            .map(|time| time.to_string())
    }

    #[test]
    fn each_form_of_a_time_is_read_in_the_zone_and_cut_to_a_second() {
        for (text, utc) in [
            ("2026-03-01T09:30:00.75-05:00", "2026-03-01T14:30:00Z"),
            ("2026-03-01 09:30:00z", "2026-03-01T09:30:00Z"),
            ("2026-03-01T09:30", "2026-03-01T08:30:00Z"),
            ("2026-07-01", "2026-06-30T22:00:00Z"),
            (" 2026-03 ", "2026-02-28T23:00:00Z"),
            ("7d", "2026-06-03T12:00:00Z"),
            ("90m", "2026-06-10T10:30:00Z"),
        ] {
            assert_eq!(in_berlin(text).as_deref(), Some(utc), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_or_impossible_time_is_refused() {
        for text in [
            "01/02/2026",
            "2026",
            "2026-13",
            "2026-02-30",
            "3M",
            "-7d",
            "",
            "é",
            "2026-10-25T02:30",
        ] {
            assert_eq!(in_berlin(text), None, "{text}");
        }
    }

    #[test]
    fn a_month_runs_from_one_local_midnight_to_another() {
        let zone = ZoneFlag {
            timezone: Some("-03:00".into()),
        };
        let flags = RangeFlags {
            since: None,
            until: None,
            month: Some("2026-12".into()),
            zone,
        };
        assert_eq!(
            flags.resolve(Timestamp::MAX).unwrap().to_string(),
            "from 2026-12-01T03:00:00Z (inclusive) to 2027-01-01T03:00:00Z (exclusive)"
        );
    }
}
