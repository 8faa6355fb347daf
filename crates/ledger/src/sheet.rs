//! One book's sums by period, and the lines that they become.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use jiff::Timestamp;
use paysluice_schema::Decimal;

use crate::{
    Basis, Coverage, Error, Line, Movement, Periods, Sums,
    periods::overlap,
    reconcile::Reconciled,
    window::{SECOND, earlier},
};

#[derive(Debug, Default)]
pub(crate) struct Sheet {
    /// The net of the rows before the range.
    earlier: Decimal,
    /// By the period's start.
    periods: BTreeMap<Timestamp, Sums>,
    total: Sums,
    /// The starts of the periods that have rows from outside the coverage.
    with_strays: BTreeSet<Timestamp>,
}

impl Sheet {
    /// Adds a row of a time before the range.
    pub(crate) fn add_earlier(&mut self, row: &Movement) -> Result<(), Error> {
        self.earlier = self.earlier.checked_add(row.net()?)?;
        Ok(())
    }

    pub(crate) fn add(
        &mut self,
        row: &Movement,
        period: Timestamp,
        is_covered: bool,
    ) -> Result<(), Error> {
        if !is_covered {
            self.with_strays.insert(period);
        }
        self.periods.entry(period).or_default().add(row)?;
        Ok(self.total.add(row)?)
    }

    /// The lines and their total. `None` if the book has neither rows nor coverage in the range.
    pub(crate) fn finish(
        mut self,
        periods: &Periods,
        coverage: &Coverage,
        reconciled: &Reconciled,
    ) -> Result<Option<(Vec<Line>, Line)>, Error> {
        let range = periods.range();
        let mut covered = coverage.covered.iter().map(|it| overlap(it, &range));
        if self.periods.is_empty()
            && let Some(last) = covered.rfind(|covered| !covered.is_empty())
        {
            let period = periods.around(earlier(last.end, SECOND).max(last.start))?;
            self.periods.insert(period.start, Sums::default());
        }

        let line = |label, whole: Range<Timestamp>, earlier: Decimal, sums: Sums| {
            let (findings, times) = (&reconciled.findings, overlap(&whole, &range));
            let parts = coverage.covered.iter().map(|it| overlap(it, &times));
            let parts = parts.enumerate().filter(|(_, part)| !part.is_empty());
            let mut line = Line {
                label,
                times: times.clone(),
                partial: times != whole || !coverage.is_whole(&times),
                opening: None,
                basis: Basis::Unknown,
                sums,
                closing: None,
            };
            // Across a gap in the coverage, no balance follows from the rows.
            if let [(stretch, part)] = parts.collect::<Vec<_>>().as_slice()
                && let Some(start) = findings.opening(*stretch, range.start)
            {
                let opening = start.checked_add(earlier)?;
                line.opening = Some(opening);
                line.closing = Some(opening.checked_add(sums.net)?);
                // With a stray row, the line does not start and end where the coverage does.
                let is_confirmed = !self.with_strays.iter().any(|it| times.contains(it))
                    && findings.confirms(start, part, &reconciled.placement);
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
            earlier = earlier.checked_add(sums.net)?;
        }
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else {
            return Ok(None);
        };
        let times =
            periods.since.unwrap_or(first.times.start)..periods.until.unwrap_or(last.times.end);
        let total = line("total".to_owned(), times, self.earlier, self.total)?;
        Ok(Some((lines, total)))
    }
}
