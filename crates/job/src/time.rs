//! The times, ages, months and zones that the commands take.

use std::{fmt, time::Duration};

use jiff::{
    Timestamp, ToSpan,
    civil::{Date, DateTime},
    fmt::temporal::DateTimeParser,
    tz::TimeZone,
};

use crate::error::{Error, Result};

/// The times that a command is about, in whole seconds. It is never empty.
///
/// ```
/// use paysluice_job::{TimeRange, parse_zone};
///
/// let december = TimeRange::month("2026-12", parse_zone("-03:00")?)?;
/// assert_eq!(
///     december.to_string(),
///     "from 2026-12-01T03:00:00Z (inclusive) to 2027-01-01T03:00:00Z (exclusive)"
/// );
/// # Ok::<(), paysluice_job::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeRange {
    /// The inclusive start.
    pub since: Option<Timestamp>,
    /// The exclusive end.
    pub until: Option<Timestamp>,
    /// Where its dates start at midnight.
    pub zone: TimeZone,
}

impl TimeRange {
    /// The range of `--since` and `--until`, each as [`parse_time`] reads it.
    ///
    /// # Errors
    /// If one cannot be read, or the start is not before the end.
    pub fn parse(
        since: Option<&str>,
        until: Option<&str>,
        zone: TimeZone,
        now: Timestamp,
    ) -> Result<Self> {
        let read = |flag: &str, text: &str| {
            parse_time(text, &zone, now).ok_or_else(|| {
                Error::new(format!(
                    "{flag} must be a time with its offset (2026-03-01T09:30:00+01:00), a date \
                     (2026-03-01), a month (2026-03) or an age (7d, 12h, 30m)"
                ))
            })
        };
        let since = since.map(|text| read("--since", text)).transpose()?;
        let until = until.map(|text| read("--until", text)).transpose()?;
        match since.zip(until) {
            Some((since, until)) if since >= until => Err(Error::new(format!(
                "--since ({since}) must be before --until ({until})"
            ))),
            _ => Ok(Self { since, until, zone }),
        }
    }

    /// One calendar month, such as `2026-03`, or `last` for the one before today's in `zone`.
    ///
    /// # Errors
    /// If the text is no month.
    pub fn month(text: &str, zone: TimeZone) -> Result<Self> {
        let ends = |first: Date| {
            let next = first.checked_add(1.month()).ok()?;
            midnight(first, &zone).zip(midnight(next, &zone))
        };
        let first = match text.trim() {
            last if last.eq_ignore_ascii_case("last") => {
                let today = zone.to_datetime(Timestamp::now()).date();
                today.first_of_month().checked_sub(1.month()).ok()
            }
            month => first_of_month(month),
        };
        let (since, until) = first.and_then(ends).ok_or_else(|| {
            Error::new("--month must be a year and a month, such as 2026-03, or `last`")
        })?;
        Ok(Self {
            since: Some(since),
            until: Some(until),
            zone,
        })
    }
}

impl fmt::Display for TimeRange {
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

/// Reads an RFC 3339 time, an age before `now`, or a month, date or time of day in `zone`, and cuts
/// it to a whole second. A time of day that a change of the clocks skips or repeats is refused.
pub fn parse_time(text: &str, zone: &TimeZone, now: Timestamp) -> Option<Timestamp> {
    let text = text.trim();
    let time = text
        .parse::<Timestamp>()
        .ok()
        .or_else(|| now.checked_sub(parse_age(text)?).ok())
        .or_else(|| midnight(first_of_month(text)?, zone))
        .or_else(|| local_time(text, zone))?;
    Timestamp::from_second(time.as_second()).ok()
}

/// Reads a whole number of weeks, days, hours, minutes or seconds, such as `7d` or `15m`.
/// `M` could mean months, so it is refused.
pub fn parse_age(text: &str) -> Option<Duration> {
    let text = text.trim();
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let seconds = match unit {
        "w" | "W" => 7 * 86_400,
        "d" | "D" => 86_400,
        "h" | "H" => 3600,
        "m" => 60,
        "s" | "S" => 1,
        _ => return None,
    };
    let count: u32 = count.parse().ok()?;
    Some(Duration::from_secs(u64::from(count) * seconds))
}

/// Reads a zone's name or an offset. Blank text, as an empty variable gives, is UTC.
///
/// # Errors
/// If it is neither.
pub fn parse_zone(text: &str) -> Result<TimeZone> {
    match text.trim() {
        "" => Ok(TimeZone::UTC),
        name => DateTimeParser::new().parse_time_zone(name).map_err(|_| {
            Error::new(
                "--timezone must be a zone's name, such as Europe/Berlin, or an offset, such as +02:00",
            )
        }),
    }
}

fn local_time(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    // jiff would skip a zone in brackets, as in `09:00[Asia/Tokyo]`.
    let local: DateTime = text.parse().ok().filter(|_| !text.contains('['))?;
    // jiff reads a date alone as its midnight, which a change of the clocks may skip.
    if text.len() <= "2026-03-01".len() {
        midnight(local.date(), zone)
    } else {
        zone.to_ambiguous_timestamp(local).unambiguous().ok()
    }
}

fn first_of_month(text: &str) -> Option<Date> {
    let (year, month) = text.split_once('-').filter(|(year, _)| year.len() == 4)?;
    Date::new(year.parse().ok()?, month.parse().ok()?, 1).ok()
}

fn midnight(date: Date, zone: &TimeZone) -> Option<Timestamp> {
    zone.to_timestamp(date.into()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn in_berlin(text: &str) -> Option<String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now = "2026-06-10T12:00:00.9Z".parse().unwrap();
        parse_time(text, &zone, now).map(|time| time.to_string())
    }

    #[test]
    fn each_form_of_a_time_is_read_in_the_zone_and_cut_to_a_second() {
        for (text, utc) in [
            ("2026-03-01T09:30:00.75-05:00", "2026-03-01T14:30:00Z"),
            ("2026-03-01 09:30:00z", "2026-03-01T09:30:00Z"),
            ("2026-03-01T09:30:00+0000", "2026-03-01T09:30:00Z"),
            ("2026-03-01 09:30:00-0700", "2026-03-01T16:30:00Z"),
            ("2026-03-01 09:30:00", "2026-03-01T08:30:00Z"),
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
            "2026-03-01T09:00[Asia/Tokyo]",
        ] {
            assert_eq!(in_berlin(text), None, "{text}");
        }
    }
}
