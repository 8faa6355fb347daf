use std::ops::Range;

use jiff::{Timestamp, ToSpan, tz::TimeZone};

use crate::{By, Error};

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
    pub(crate) fn range(&self) -> Range<Timestamp> {
        self.since.unwrap_or(Timestamp::MIN)..self.until.unwrap_or(Timestamp::MAX)
    }

    /// The period that holds `time`, cut to the range.
    pub(crate) fn around(&self, time: Timestamp) -> Result<Range<Timestamp>, Error> {
        Ok(overlap(&self.whole_around(time)?, &self.range()))
    }

    /// The period that holds `time`.
    pub(crate) fn whole_around(&self, time: Timestamp) -> Result<Range<Timestamp>, Error> {
        let date = self.zone.to_datetime(time).date();
        let (first, length) = match self.by {
            By::Day => (date, 1.day()),
            By::Month => (date.first_of_month(), 1.month()),
            By::Year => (date.first_of_year(), 1.year()),
        };
        let period = || -> Result<_, jiff::Error> {
            let midnight = |date: jiff::civil::Date| self.zone.to_timestamp(date.into());
            Ok(midnight(first)?..midnight(first.checked_add(length)?)?)
        };
        period().map_err(|_| Error::Calendar)
    }

    /// The name of the period that holds `time`: `2026-03-01`, `2026-03` or `2026`.
    pub(crate) fn label(&self, time: Timestamp) -> String {
        let pattern = match self.by {
            By::Day => "%Y-%m-%d",
            By::Month => "%Y-%m",
            By::Year => "%Y",
        };
        self.zone.to_datetime(time).strftime(pattern).to_string()
    }
}

/// The times in both ranges; empty if there are none.
pub(crate) fn overlap(a: &Range<Timestamp>, b: &Range<Timestamp>) -> Range<Timestamp> {
    a.start.max(b.start)..a.end.min(b.end)
}
