//! Whether the ledger holds all the rows of the times asked for.

use std::ops::Range;

use jiff::Timestamp;

use crate::{
    Owner, Periods, Provider,
    periods::overlap,
    window::{SECOND, earlier},
};

/// What the ledger may still lack of a provider, beside the gaps in what it covers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Backlog {
    /// How far back a sync set out to read.
    pub wanted_since: Option<Timestamp>,
    /// How far forward a first sync set out to read.
    pub wanted_until: Option<Timestamp>,
    /// Covered times that were read so soon that the provider may still list rows in them.
    pub unsettled: Vec<Range<Timestamp>>,
}

/// The times for which the ledger holds all of a provider's rows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccountCoverage {
    /// The provider that the rows are from.
    pub provider: Provider,
    /// Which of that provider's accounts.
    pub owner: Owner,
    /// The covered times, in order. [`Timestamp::MIN`] is the account's first day.
    pub covered: Vec<Range<Timestamp>>,
    /// The covered times in which the provider may still list rows late.
    pub unsettled: Vec<Range<Timestamp>>,
    /// The covered times in which the balance has moved although the provider has listed no row.
    pub unexplained: Vec<Range<Timestamp>>,
    /// Whether a sync has not come as far as it set out to.
    pub is_unfinished: bool,
    /// Whether rows of the range that was asked for may be missing. An open end of the range is as
    /// far as a sync has come or set out to.
    pub falls_short: bool,
}

impl AccountCoverage {
    pub(crate) fn new(
        provider: Provider,
        covered: Vec<Range<Timestamp>>,
        backlog: Backlog,
        periods: &Periods,
    ) -> Self {
        let mut coverage = Self {
            provider,
            owner: Owner::default(),
            unexplained: Vec::new(),
            covered,
            unsettled: backlog.unsettled,
            is_unfinished: false,
            falls_short: true,
        };
        if let (Some(first), Some(last)) = (coverage.covered.first(), coverage.covered.last()) {
            let start = first.start.min(backlog.wanted_since.unwrap_or(first.start));
            let end = last.end.max(backlog.wanted_until.unwrap_or(last.end));
            coverage.is_unfinished = (start, end) != (first.start, last.end);
            let asked = periods.since.unwrap_or(start)..periods.until.unwrap_or(end);
            coverage.falls_short = match periods.until {
                Some(_) => !coverage.is_whole(&asked),
                None => !coverage.has(&asked),
            };
        }
        coverage
    }

    /// Whether the account left its platform before a sync had read all of its past.
    pub fn is_cut_short(&self) -> bool {
        self.owner.has_left && (self.is_unfinished || self.covered.is_empty())
    }

    /// Records that the balance moved in these covered times, although they have no row.
    pub fn add_unexplained(&mut self, times: &Range<Timestamp>, periods: &Periods) {
        // A balance is that at the end of its second, so the ends of `times` may lie in other periods.
        let inside =
            times.start.checked_add(SECOND).unwrap_or(times.start)..earlier(times.end, SECOND);
        if !overlap(&inside, &periods.range()).is_empty() {
            self.unexplained.push(times.clone());
            self.falls_short = true;
        }
    }

    /// Whether these times are covered, and no row can still be listed in them.
    pub(crate) fn is_whole(&self, times: &Range<Timestamp>) -> bool {
        let mut unsettled = self.unsettled.iter();
        self.has(times) && unsettled.all(|it| overlap(it, times).is_empty())
    }

    /// The one covered range that these times touch, cut to them, and its position. Across a gap in
    /// the coverage, no balance follows from the rows.
    pub(crate) fn only_part_of(
        &self,
        times: &Range<Timestamp>,
    ) -> Option<(usize, Range<Timestamp>)> {
        let parts = self.covered.iter().map(|it| overlap(it, times));
        let mut parts = parts.enumerate().filter(|(_, part)| !part.is_empty());
        parts.next().filter(|_| parts.next().is_none())
    }

    /// Whether these times are covered.
    pub fn has(&self, times: &Range<Timestamp>) -> bool {
        !times.is_empty() && self.covered.iter().any(|it| overlap(it, times) == *times)
    }
}
