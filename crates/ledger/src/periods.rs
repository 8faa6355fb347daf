use std::ops::Range;

use jiff::{Timestamp, ToSpan, civil::Date, tz::TimeZone};

use crate::{
    By, Error,
    window::{SECOND, earlier},
};

/// The times that a statement is about, and how it cuts them up.
#[derive(Clone, Debug)]
pub struct Periods {
    /// The length of a period. Default: a month.
    pub by: By,
    /// Where periods start at midnight. Default: UTC.
    pub zone: TimeZone,
    /// The first instant. Default: as far back as the ledger goes.
    pub since: Option<Timestamp>,
    /// The first instant that is left out. Default: as far as the ledger goes.
    pub until: Option<Timestamp>,
}

impl Default for Periods {
    fn default() -> Self {
        Self {
            by: By::Month,
            zone: TimeZone::UTC,
            since: None,
            until: None,
        }
    }
}

impl Periods {
    /// The times asked for. An open end is that of the calendar.
    pub fn range(&self) -> Range<Timestamp> {
        self.since.unwrap_or(Timestamp::MIN)..self.until.unwrap_or(Timestamp::MAX)
    }

    /// The period that holds `time`, cut to the range.
    pub(crate) fn around(&self, time: Timestamp) -> Result<Range<Timestamp>, Error> {
        Ok(overlap(&self.whole_around(time)?, &self.range()))
    }

    /// The period that holds `time`.
    pub(crate) fn whole_around(&self, time: Timestamp) -> Result<Range<Timestamp>, Error> {
        let date = self.date(time);
        let (first, length) = match self.by {
            By::Day => (date, 1.day()),
            By::Month => (date.first_of_month(), 1.month()),
            By::Quarter => {
                let months = ((date.month() - 1) / 3 * 3).months();
                (date.first_of_year().saturating_add(months), 3.months())
            }
            By::Year => (date.first_of_year(), 1.year()),
        };
        let period = || -> Result<_, jiff::Error> {
            let midnight = |date: Date| self.zone.to_timestamp(date.into());
            Ok(midnight(first)?..midnight(first.checked_add(length)?)?)
        };
        period().map_err(|_| Error::Calendar)
    }

    /// The name of the period that holds `time`: `2026-03-01`, `2026-03`, `2026-Q1` or `2026`.
    pub fn label(&self, time: Timestamp) -> String {
        let date = self.date(time);
        match self.by {
            By::Day => date.to_string(),
            By::Month => date.strftime("%Y-%m").to_string(),
            By::Quarter => format!("{}-Q{}", date.year(), (date.month() + 2) / 3),
            By::Year => date.strftime("%Y").to_string(),
        }
    }

    /// The date of `time` in the zone.
    pub fn date(&self, time: Timestamp) -> Date {
        self.zone.to_datetime(time).date()
    }

    /// The date of the last second before `end`.
    pub fn last_date(&self, end: Timestamp) -> Date {
        self.date(earlier(end, SECOND))
    }

    /// The zone's name, such as `Europe/Berlin`, or its offset.
    pub fn zone_name(&self) -> String {
        let offset = || self.zone.to_offset(Timestamp::UNIX_EPOCH).to_string();
        self.zone.iana_name().map_or_else(offset, str::to_owned)
    }
}

/// The times in both ranges; empty if there are none.
pub(crate) fn overlap(a: &Range<Timestamp>, b: &Range<Timestamp>) -> Range<Timestamp> {
    a.start.max(b.start)..a.end.min(b.end)
}
