use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_schema::Decimal;

use crate::{
    AccountCoverage, Backlog, BalanceType, Book, BookStatement, Category, Check, Error, Evidence,
    Movement, Obstacle, Outcome, Periods, Provider, Statement,
    book_sums::{BookSums, CheckedBook},
    reconcile::{Findings, Reconciler},
    window::Window,
};

/// Sums the ledger in one pass. It keeps the sums, and only those rows whose time is in doubt.
#[derive(Debug)]
pub struct Tally {
    calendar: Calendar,
    evidence: [Evidence; Provider::ALL.len()],
    backlogs: BTreeMap<Provider, Backlog>,
    books: BTreeMap<Book, (Reconciler, BookSums)>,
}

/// How a provider's rows and readings fit together, in every currency.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Audit {
    /// For each reading, whether the rows lead to it from the one before. See
    /// [`Reading::confirmed`](crate::Reading::confirmed).
    pub confirmed: Vec<bool>,
    /// The times between two readings that the rows do not add up to. They may overlap.
    pub differing: Vec<Range<Timestamp>>,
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
            let currencies = own.readings.iter().flat_map(|it| it.amounts.keys());
            for &currency in currencies {
                let book = Book {
                    provider: own.provider,
                    balance: BalanceType::Payments,
                    currency,
                };
                books.entry(book).or_insert_with(|| new_book(own));
            }
        }
        Self {
            calendar: Calendar {
                periods,
                current: Timestamp::MAX..Timestamp::MAX,
                watched: Vec::new(),
                edges: Vec::new(),
            },
            evidence,
            backlogs: BTreeMap::new(),
            books,
        }
    }

    /// Says that the ledger is meant to hold this provider's rows, and which it may still lack.
    pub fn set_backlog(&mut self, provider: Provider, backlog: Backlog) {
        self.backlogs.insert(provider, backlog);
    }

    /// Asks for the balances of one more range, which may lie anywhere, in [`Statement::watched`].
    /// Call it before any row is added.
    pub fn watch(&mut self, times: Range<Timestamp>) {
        let Calendar { watched, edges, .. } = &mut self.calendar;
        edges.extend([times.start, times.end]);
        edges.sort_unstable();
        watched.push(times);
    }

    /// Adds one row. Their order does not matter.
    ///
    /// # Errors
    /// If a sum is beyond DECIMAL(38,9), or the row's time beyond the calendar.
    pub fn add(&mut self, row: &Movement) -> Result<(), Error> {
        self.add_in_order(row, None)
    }

    /// Adds one row with its [`ending_balance`](crate::Entry::ending_balance), which helps to tell
    /// when a changed row moved the balance. Such rows must come by `occurred_at`, and within a second
    /// in the provider's order.
    ///
    /// # Errors
    /// As [`Tally::add`].
    pub fn add_in_order(
        &mut self,
        row: &Movement,
        ending_balance: Option<Decimal>,
    ) -> Result<(), Error> {
        let evidence = &self.evidence[row.book.provider as usize];
        let book = self.books.entry(row.book);
        let (reconciler, book_sums) = book.or_insert_with(|| new_book(evidence));
        let straddles = self.calendar.divides(Window::of(row), evidence)?;
        if !reconciler.add(evidence, row, ending_balance, straddles)? {
            self.calendar
                .book(book_sums, row, row.occurred_at, evidence)?;
        }
        Ok(())
    }

    /// The statement of all that was added.
    ///
    /// # Errors
    /// As [`Tally::add`].
    pub fn finish(mut self) -> Result<Statement, Error> {
        let mut statement = Statement::empty(self.calendar.periods.clone());
        for evidence in &self.evidence {
            let (provider, periods) = (evidence.provider, self.calendar.periods.clone());
            let backlog = self.backlogs.remove(&provider);
            let mut is_held =
                backlog.is_some() || !evidence.covered.is_empty() || !evidence.readings.is_empty();
            let (covered, backlog) = (evidence.covered.clone(), backlog.unwrap_or_default());
            let coverage = AccountCoverage::new(provider, covered, backlog, &periods);

            let own = self.books.extract_if(.., |it, _| it.provider == provider);
            for (book, (reconciler, mut book_sums)) in own {
                let mut reconciled = reconciler.finish(evidence, book.currency)?;
                for (number, (row, ending_balance)) in reconciled.rows.iter().enumerate() {
                    let time = reconciled.placement.time(number, row);
                    self.calendar.book(&mut book_sums, row, time, evidence)?;
                    statement.bookings.add(row, *ending_balance, time);
                }
                let mut outcome = reconciled.findings.outcome(&periods.range());
                if book.balance != BalanceType::Payments {
                    reconciled.findings = Findings::default();
                    outcome = Outcome::Unchecked(Obstacle::SideBalance);
                }
                let findings = &reconciled.findings;
                for times in &self.calendar.watched {
                    if let Some(balances) = book_sums.balances(times, &coverage, findings)? {
                        statement.watched.push((times.clone(), book, balances));
                    }
                }
                let checked = CheckedBook {
                    currency: book.currency,
                    evidence,
                    coverage: &coverage,
                    reconciled: &reconciled,
                };
                if let Some((lines, total)) = book_sums.finish(&periods, &checked)? {
                    is_held = true;
                    statement.books.push(BookStatement {
                        check: Check {
                            owner: Default::default(),
                            book,
                            outcome,
                        },
                        is_anchored: findings.is_anchored(&coverage, &total.times),
                        lines,
                        total,
                        provider_balance: findings.provider_balance(&periods.range())?,
                    });
                }
            }
            statement.coverage.extend(is_held.then_some(coverage));
        }
        Ok(statement)
    }

    /// Compares one provider's rows with its readings.
    ///
    /// # Errors
    /// If a sum is beyond DECIMAL(38,9).
    pub fn audit(self, provider: Provider) -> Result<Audit, Error> {
        let evidence = &self.evidence[provider as usize];
        let mut audit = Audit {
            confirmed: vec![true; evidence.readings.len()],
            differing: Vec::new(),
        };
        for (book, (reconciler, _)) in self.books {
            if (book.provider, book.balance) == (provider, BalanceType::Payments) {
                let findings = reconciler.finish(evidence, book.currency)?.findings;
                for (so_far, reading) in audit.confirmed.iter_mut().zip(&evidence.readings) {
                    *so_far &= findings.reaches(reading);
                }
                audit.differing.extend(findings.differing());
            }
        }
        Ok(audit)
    }
}

fn new_book(evidence: &Evidence) -> (Reconciler, BookSums) {
    (Reconciler::new(evidence), BookSums::default())
}

/// Sorts times into periods.
#[derive(Debug)]
struct Calendar {
    periods: Periods,
    /// The period of the last row, which is usually that of the next.
    current: Range<Timestamp>,
    watched: Vec<Range<Timestamp>>,
    /// The starts and ends of the watched ranges, in order.
    edges: Vec<Timestamp>,
}

impl Calendar {
    /// The period that holds `time`. All times before the range count as one period, as do all after it.
    fn around(&mut self, time: Timestamp) -> Result<Range<Timestamp>, Error> {
        let range = self.periods.range();
        if time < range.start {
            return Ok(Timestamp::MIN..range.start);
        }
        if time >= range.end {
            return Ok(range.end..Timestamp::MAX);
        }
        if !self.current.contains(&time) {
            self.current = self.periods.around(time)?;
        }
        Ok(self.current.clone())
    }

    /// Whether a period, a range or the coverage starts or ends within the window.
    fn divides(&mut self, window: Window, evidence: &Evidence) -> Result<bool, Error> {
        if window.is_instant() {
            return Ok(false);
        }
        let edges = evidence.covered.iter().flat_map(|it| [it.start, it.end]);
        let edges = edges.chain([self.around(window.earliest)?.end]);
        let mut edges = edges.chain(self.edge_after(window.earliest));
        Ok(edges.any(|edge| window.straddles(edge)))
    }

    fn edge_after(&self, time: Timestamp) -> Option<Timestamp> {
        let next = self.edges.partition_point(|&edge| edge <= time);
        self.edges.get(next).copied()
    }

    fn book(
        &mut self,
        book_sums: &mut BookSums,
        row: &Movement,
        time: Timestamp,
        evidence: &Evidence,
    ) -> Result<(), Error> {
        if let Some(edge) = self.edge_after(time) {
            book_sums.net_by_edge.add(edge, row.net()?)?;
        }
        if row.category == Category::Hold {
            let readings = &evidence.readings;
            if let Some(reading) = readings.get(readings.partition_point(|it| it.at < time)) {
                book_sums.holds_by_reading.add(reading.at, row.gross)?;
            }
        }
        let range = self.periods.range();
        if time < range.start {
            book_sums.add_earlier(row)?;
        } else if time < range.end {
            let is_covered = evidence.covered.iter().any(|it| it.contains(&time));
            book_sums.add(row, self.around(time)?.start, is_covered)?;
        }
        Ok(())
    }
}
