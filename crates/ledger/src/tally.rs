use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_schema::Decimal;

use crate::{
    Balance, Basis, Book, BookStatement, Check, Coverage, Error, Evidence, Line, Movement,
    Obstacle, Outcome, Periods, Provider, Statement, Sums,
    periods::overlap,
    reconcile::{Findings, Trail},
};

/// Sums the ledger in one pass. Its memory follows the periods and readings, not the rows.
#[derive(Debug)]
pub struct Tally {
    periods: Periods,
    evidence: [Evidence; Provider::ALL.len()],
    books: BTreeMap<Book, Running>,
    /// The period of the last row, which is usually that of the next.
    current: Range<Timestamp>,
}

/// One book's sums so far.
#[derive(Debug)]
struct Running {
    trail: Trail,
    /// The net of the rows before the range.
    earlier: Decimal,
    /// By the period's start.
    periods: BTreeMap<Timestamp, Sums>,
    total: Sums,
}

impl Running {
    fn new(evidence: &Evidence) -> Self {
        Self {
            trail: Trail::new(&evidence.readings),
            earlier: Decimal::ZERO,
            periods: BTreeMap::new(),
            total: Sums::default(),
        }
    }
}

impl Tally {
    /// Starts with no rows. Give it every row, also those outside the range: balances need them.
    pub fn new(periods: Periods, mut evidence: Vec<Evidence>) -> Self {
        let evidence = Provider::ALL.map(|provider| {
            let own = evidence
                .extract_if(.., |own| own.provider == provider)
                .next();
            own.unwrap_or(Evidence {
                provider,
                covered: Vec::new(),
                readings: Vec::new(),
            })
        });
        // A balance with no row behind it must be checked too.
        let mut books = BTreeMap::new();
        for own in &evidence {
            for &currency in own
                .readings
                .iter()
                .flat_map(|reading| reading.amounts.keys())
            {
                let book = Book {
                    provider: own.provider,
                    balance: Balance::Payments,
                    currency,
                };
                books.entry(book).or_insert_with(|| Running::new(own));
            }
        }
        Self {
            periods,
            evidence,
            books,
            current: Timestamp::MAX..Timestamp::MAX,
        }
    }

    /// Adds one row. Their order does not matter.
    ///
    /// # Errors
    /// If a sum is beyond DECIMAL(38,9), or the row's time beyond the calendar.
    pub fn add(&mut self, row: &Movement) -> Result<(), Error> {
        let evidence = &self.evidence[row.book.provider as usize];
        let book = self
            .books
            .entry(row.book)
            .or_insert_with(|| Running::new(evidence));
        book.trail.add(&evidence.readings, row)?;
        let range = self.periods.range();
        if row.occurred_at < range.start {
            book.earlier = book.earlier.checked_add(row.net()?)?;
        } else if row.occurred_at < range.end {
            if !self.current.contains(&row.occurred_at) {
                self.current = self.periods.around(row.occurred_at)?;
            }
            book.periods
                .entry(self.current.start)
                .or_default()
                .add(row)?;
            book.total.add(row)?;
        }
        Ok(())
    }

    /// The statement of all that was added.
    ///
    /// # Errors
    /// As [`Tally::add`].
    pub fn finish(self) -> Result<Statement, Error> {
        let mut books = Vec::new();
        for (book, running) in self.books {
            let evidence = &self.evidence[book.provider as usize];
            books.extend(running.finish(book, evidence, &self.periods)?);
        }
        let coverage = (self.evidence.into_iter())
            .filter(|own| {
                !own.covered.is_empty()
                    || !own.readings.is_empty()
                    || books
                        .iter()
                        .any(|of| of.check.book.provider == own.provider)
            })
            .map(|own| Coverage {
                provider: own.provider,
                falls_short: falls_short(&own.covered, &self.periods),
                covered: own.covered,
            })
            .collect();
        Ok(Statement {
            periods: self.periods,
            coverage,
            books,
        })
    }

    /// For each of a provider's readings, whether the rows lead to it from the one before, in
    /// every currency. See [`Reading::confirmed`](crate::Reading::confirmed).
    ///
    /// # Errors
    /// If a sum is beyond DECIMAL(38,9).
    pub fn confirmations(self, provider: Provider) -> Result<Vec<bool>, Error> {
        let evidence = &self.evidence[provider as usize];
        let mut confirmed = vec![true; evidence.readings.len()];
        for (book, running) in self.books {
            if (book.provider, book.balance) == (provider, Balance::Payments) {
                let findings = running.trail.follow(evidence, book.currency)?;
                for (so_far, reading) in confirmed.iter_mut().zip(&evidence.readings) {
                    *so_far &= findings.reaches(reading);
                }
            }
        }
        Ok(confirmed)
    }
}

impl Running {
    /// `None` if the book has neither rows nor coverage in the range.
    fn finish(
        mut self,
        book: Book,
        evidence: &Evidence,
        periods: &Periods,
    ) -> Result<Option<BookStatement>, Error> {
        let range = periods.range();
        let (findings, outcome) = if book.balance == Balance::Payments {
            let findings = self.trail.follow(evidence, book.currency)?;
            let outcome = findings.outcome(&range);
            (findings, outcome)
        } else {
            (
                Findings::default(),
                Outcome::Unchecked(Obstacle::SideBalance),
            )
        };
        let mut covered = evidence
            .covered
            .iter()
            .map(|covered| overlap(covered, &range));
        if self.periods.is_empty()
            && let Some(last) = covered.rfind(|covered| !covered.is_empty())
        {
            let last_second = last.end.checked_sub(jiff::SignedDuration::from_secs(1));
            let period = periods.around(last_second.unwrap_or(last.start).max(last.start))?;
            self.periods.insert(period.start, Sums::default());
        }

        let line = |label, times: Range<Timestamp>, earlier: Decimal, sums: Sums| {
            let parts = (evidence
                .covered
                .iter()
                .map(|covered| overlap(covered, &times))
                .enumerate())
            .filter(|(_, part)| !part.is_empty());
            // Across a gap in the coverage, no balance follows from the rows.
            let (opening, part) = match parts.collect::<Vec<_>>().as_slice() {
                [(stretch, part)] => (findings.opening(*stretch, range.start), Some(part.clone())),
                _ => (None, None),
            };
            let opening = opening
                .map(|opening| opening.checked_add(earlier))
                .transpose()?;
            let basis = match (opening, &part) {
                (Some(_), Some(part)) if findings.confirms(range.start, part.start) => {
                    Basis::Confirmed
                }
                (Some(_), _) => Basis::Derived,
                (None, _) => Basis::Unknown,
            };
            let closing = opening
                .map(|opening| opening.checked_add(sums.net))
                .transpose()?;
            let partial = part.as_ref() != Some(&times);
            Ok::<_, Error>(Line {
                label,
                times,
                partial,
                opening,
                basis,
                sums,
                closing,
            })
        };
        let mut lines = Vec::new();
        let mut earlier = self.earlier;
        for (start, sums) in self.periods {
            lines.push(line(
                periods.label(start),
                periods.around(start)?,
                earlier,
                sums,
            )?);
            earlier = earlier.checked_add(sums.net)?;
        }
        let (Some(first), Some(last)) = (lines.first(), lines.last()) else {
            return Ok(None);
        };
        let times =
            periods.since.unwrap_or(first.times.start)..periods.until.unwrap_or(last.times.end);
        let total = line("total".to_owned(), times, self.earlier, self.total)?;
        Ok(Some(BookStatement {
            check: Check { book, outcome },
            lines,
            total,
        }))
    }
}

/// An end that was not asked for is wherever the coverage ends.
fn falls_short(covered: &[Range<Timestamp>], periods: &Periods) -> bool {
    if periods.since.is_none() && periods.until.is_none() {
        return false;
    }
    let (Some(first), Some(last)) = (covered.first(), covered.last()) else {
        return true;
    };
    let asked = periods.since.unwrap_or(first.start)..periods.until.unwrap_or(last.end);
    asked.is_empty()
        || !covered
            .iter()
            .any(|covered| overlap(covered, &asked) == asked)
}
