//! One book's sums by period, and the lines that they become.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use jiff::Timestamp;
use paysluice_schema::{Currency, Decimal, DecimalError};

use crate::{
    AccountCoverage, Balances, Basis, Category, Error, Evidence, Line, Movement, Periods, Sums,
    periods::overlap,
    reconcile::{Findings, Reconciled},
    window::{SECOND, earlier},
};

#[derive(Debug, Default)]
pub(crate) struct BookSums {
    /// The rows before the range.
    earlier: Earlier,
    /// By the period's start.
    periods: BTreeMap<Timestamp, Sums>,
    total: Sums,
    /// The starts of the periods that have rows from outside the coverage.
    with_uncovered_rows: BTreeSet<Timestamp>,
    /// The net of the rows before each start and end of a watched range.
    pub(crate) net_by_edge: RunningSum,
    /// The sum of the holds before each reading.
    pub(crate) holds_by_reading: RunningSum,
}

/// What a line needs of the rows before it.
#[derive(Clone, Copy, Debug, Default)]
struct Earlier {
    net: Decimal,
    holds: Decimal,
}

/// A total that is kept only for a few times, so that rows may come in any order.
#[derive(Debug, Default)]
pub(crate) struct RunningSum(BTreeMap<Timestamp, Decimal>);

impl RunningSum {
    pub(crate) fn add(&mut self, from: Timestamp, amount: Decimal) -> Result<(), DecimalError> {
        let sum = self.0.entry(from).or_default();
        *sum = sum.checked_add(amount)?;
        Ok(())
    }

    fn at(&self, time: Timestamp) -> Result<Decimal, DecimalError> {
        let mut parts = self.0.range(..=time);
        parts.try_fold(Decimal::ZERO, |sum, (_, &part)| sum.checked_add(part))
    }
}

/// What the provider has told of one book.
pub(crate) struct CheckedBook<'a> {
    pub(crate) currency: Currency,
    pub(crate) evidence: &'a Evidence,
    pub(crate) coverage: &'a AccountCoverage,
    pub(crate) reconciled: &'a Reconciled,
}

impl BookSums {
    /// Adds a row of a time before the range.
    pub(crate) fn add_earlier(&mut self, row: &Movement) -> Result<(), Error> {
        self.earlier.net = self.earlier.net.checked_add(row.net()?)?;
        if row.category == Category::Hold {
            self.earlier.holds = self.earlier.holds.checked_add(row.gross)?;
        }
        Ok(())
    }

    pub(crate) fn add(
        &mut self,
        row: &Movement,
        period: Timestamp,
        is_covered: bool,
    ) -> Result<(), Error> {
        if !is_covered {
            self.with_uncovered_rows.insert(period);
        }
        self.periods.entry(period).or_default().add(row)?;
        Ok(self.total.add(row)?)
    }

    /// The balances that a statement of a watched range would have.
    pub(crate) fn balances(
        &self,
        watched: &Range<Timestamp>,
        coverage: &AccountCoverage,
        findings: &Findings,
    ) -> Result<Option<Balances>, Error> {
        let part = coverage.only_part_of(watched);
        let Some(start) =
            part.and_then(|(range_index, _)| findings.opening(range_index, watched.start))
        else {
            return Ok(None);
        };
        Ok(Some(Balances {
            opening: start.checked_add(self.net_by_edge.at(watched.start)?)?,
            closing: start.checked_add(self.net_by_edge.at(watched.end)?)?,
        }))
    }

    /// The lines and their total. `None` if the book has neither rows nor coverage in the range.
    pub(crate) fn finish(
        mut self,
        periods: &Periods,
        checked: &CheckedBook<'_>,
    ) -> Result<Option<(Vec<Line>, Line)>, Error> {
        let range = periods.range();
        let mut covered = checked
            .coverage
            .covered
            .iter()
            .map(|it| overlap(it, &range));
        if self.periods.is_empty()
            && let Some(last) = covered.rfind(|covered| !covered.is_empty())
        {
            let period = periods.around(earlier(last.end, SECOND).max(last.start))?;
            self.periods.insert(period.start, Sums::default());
        }

        let line = |label, whole: Range<Timestamp>, earlier: Earlier, sums: Sums| {
            let (findings, times) = (&checked.reconciled.findings, overlap(&whole, &range));
            let mut line = Line {
                label,
                times: times.clone(),
                partial: times != whole || !checked.coverage.is_whole(&times),
                opening: None,
                basis: Basis::Unknown,
                sums,
                closing: None,
                end: times.end,
                in_transit: None,
                withheld: None,
            };
            let Some((range_index, part)) = checked.coverage.only_part_of(&times) else {
                return Ok(line);
            };
            line.end = part.end;
            let holds = earlier.holds.checked_add(sums.gross(Category::Hold))?;
            line.withheld = self.withheld(checked, range_index, part.end, holds)?;
            if let Some(start) = findings.opening(range_index, range.start) {
                let opening = start.checked_add(earlier.net)?;
                line.opening = Some(opening);
                line.closing = Some(opening.checked_add(sums.net)?);
                // With a row from outside the coverage, the line's balances are not those that were checked.
                let is_confirmed = !self.with_uncovered_rows.iter().any(|it| times.contains(it))
                    && findings.confirms(start, &part, &checked.reconciled.placement);
                line.basis = if is_confirmed {
                    Basis::Confirmed
                } else {
                    Basis::Derived
                };
            }
            Ok::<_, Error>(line)
        };
        let (mut lines, mut earlier) = (Vec::new(), self.earlier);
        for (&start, &sums) in &self.periods {
            let (label, whole) = (periods.label(start), periods.whole_around(start)?);
            lines.push(line(label, whole, earlier, sums)?);
            earlier.net = earlier.net.checked_add(sums.net)?;
            earlier.holds = earlier.holds.checked_add(sums.gross(Category::Hold))?;
        }
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else {
            return Ok(None);
        };
        let times =
            periods.since.unwrap_or(first.times.start)..periods.until.unwrap_or(last.times.end);
        let total = line("total".to_owned(), times, self.earlier, self.total)?;
        Ok(Some((lines, total)))
    }

    /// What the nearest reading has as withheld, moved by the holds between it and `end`.
    /// `holds` is the sum of all before `end`.
    fn withheld(
        &self,
        checked: &CheckedBook<'_>,
        range_index: usize,
        end: Timestamp,
        holds: Decimal,
    ) -> Result<Option<Decimal>, Error> {
        let evidence = checked.evidence;
        let told = evidence.readings.iter().filter_map(|reading| {
            let withheld = *reading.withheld.get(&checked.currency)?;
            (evidence.covered_range_of(reading)?.0 == range_index).then_some((reading.at, withheld))
        });
        let Some((at, withheld)) = told.min_by_key(|(at, _)| at.duration_since(end).abs()) else {
            return Ok(None);
        };
        let released = holds.checked_sub(self.holds_by_reading.at(at)?)?;
        Ok(Some(withheld.checked_sub(released)?))
    }
}
