//! What a tally ends in: each book's sums by period, and how far they can be trusted.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
};

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

use crate::{
    AccountCoverage, Book, Category, Check, ClosedMonth, Movement, Owner, Payout, Periods,
};

/// The ledger's sums, and how far they can be trusted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Statement {
    /// What was asked for.
    pub periods: Periods,
    /// What the ledger holds of each account.
    pub coverage: Vec<AccountCoverage>,
    /// One for each provider, account and currency, in that order.
    pub books: Vec<BookStatement>,
    /// To which time each row was taken to belong.
    pub bookings: Bookings,
    /// Each book's known balances over each [watched](crate::Tally::watch) range. They do not say whose
    /// they are, so [`Self::append`] leaves them out.
    pub watched: Vec<(Range<Timestamp>, Book, Balances)>,
    /// Payouts that were sent, due or returned in the range, by account and time. At least those that
    /// differ are there.
    pub payouts: Vec<Payout>,
    /// The closed months that the range touches, for each account.
    pub closed_months: Vec<ClosedMonth>,
    /// When the rows were summed.
    pub made_at: Timestamp,
}

impl Statement {
    /// A statement of no account.
    pub fn empty(periods: Periods) -> Self {
        Self {
            periods,
            coverage: Vec::new(),
            books: Vec::new(),
            bookings: Bookings::default(),
            watched: Vec::new(),
            payouts: Vec::new(),
            closed_months: Vec::new(),
            made_at: Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default(),
        }
    }

    /// Adds the sums and the coverage of one more account.
    pub fn append(&mut self, mut other: Self, owner: &Owner) {
        for mut coverage in other.coverage {
            coverage.owner = owner.clone();
            // No sync can bring any more of its rows, so it must not fail every report of the others.
            coverage.falls_short &=
                !owner.has_left || coverage.is_cut_short() && owner.is_asked_for;
            self.coverage.push(coverage);
        }
        for mut book in other.books {
            book.check.owner = owner.clone();
            self.books.push(book);
        }
        for payout in &mut other.payouts {
            payout.owner = owner.clone();
        }
        // There can be tens of thousands, and a copy would double their memory.
        if self.payouts.is_empty() {
            self.payouts = other.payouts;
        } else {
            self.payouts.extend(other.payouts);
        }
        for mut month in other.closed_months {
            month.owner = owner.clone();
            self.closed_months.push(month);
        }
    }

    /// How many rows of the ledger are behind its sums.
    pub fn rows(&self) -> u64 {
        self.books.iter().map(|book| book.total.sums.rows).sum()
    }
}

/// A book's balance at the start and at the end of a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Balances {
    pub opening: Decimal,
    pub closing: Decimal,
}

/// A balance that the provider gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProviderBalance {
    /// When the provider had this balance.
    pub at: Timestamp,
    /// What the provider said.
    pub amount: Decimal,
    /// What the rows lead to, if there is another known balance to start from.
    pub in_ledger: Option<Decimal>,
}

/// The sums of one balance in one currency.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BookStatement {
    /// Which book this is, and whether it adds up.
    pub check: Check,
    /// The periods in which anything moved, in order; if there is none, the last that is covered.
    pub lines: Vec<Line>,
    /// All of them together.
    pub total: Line,
    /// Whether its balances follow from the account's start, or from two of the provider's that agree.
    /// If not, a row that is listed late may move them.
    pub is_anchored: bool,
    /// The provider's first stored balance from the range's end on, or else its last.
    pub provider_balance: Option<ProviderBalance>,
}

/// The sums of one period.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// `2026-03-01`, `2026-03`, `2026-Q1`, `2026` or `total`.
    pub label: String,
    /// Its times, cut to the range asked for.
    pub times: Range<Timestamp>,
    /// Whether the range cuts the period, or the ledger may lack some of its rows.
    pub partial: bool,
    /// The balance before its first row, if any reading tells.
    pub opening: Option<Decimal>,
    /// How far `opening` and `closing` can be trusted.
    pub basis: Basis,
    /// Its rows.
    pub sums: Sums,
    /// `opening` plus the net of its rows.
    pub closing: Option<Decimal>,
    /// Where its rows end: at the end of `times`, or earlier with the coverage.
    pub end: Timestamp,
    /// What had been paid out at its end and had not reached the bank, if the provider tells.
    pub in_transit: Option<Decimal>,
    /// What the provider held back at its end, beside `closing`, if it tells.
    pub withheld: Option<Decimal>,
}

/// How far a line's opening and closing balances can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// They lie between two known balances, and the rows add up from one to the other.
    Confirmed,
    /// They were worked out from a known balance, and no second balance confirms both.
    Derived,
    /// No balance is known to work them out from.
    Unknown,
}

/// The sums of some rows of one book.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sums {
    gross: [Decimal; Category::ALL.len()],
    /// The `fee` column, of all categories.
    pub fees: Decimal,
    /// Every category's gross, plus `fees`.
    pub net: Decimal,
    /// The part of the category `payout` that came back from the bank.
    pub payouts_returned: Decimal,
    /// How many rows there are.
    pub rows: u64,
}

impl Sums {
    /// The `gross` column of one category.
    pub fn gross(&self, category: Category) -> Decimal {
        self.gross[category as usize]
    }

    /// All that the provider charged, as hundredths of a percent of the sales, to the nearest.
    /// `None` without sales.
    pub fn fee_basis_points(&self) -> Option<i128> {
        let all_fees = self.fees.checked_add(self.gross(Category::Fee)).ok()?;
        let sales = Some(self.gross(Category::Sale).unscaled()).filter(|&sales| sales > 0)?;
        let scaled = all_fees.unscaled().checked_mul(-10_000)?;
        Some(scaled.checked_add(sales / 2)?.div_euclid(sales))
    }

    /// The part of the category `payout` that went to the bank. It is negative.
    pub fn payouts_sent(&self) -> Decimal {
        let all = self.gross(Category::Payout);
        all.checked_sub(self.payouts_returned).unwrap_or(all)
    }

    /// Adds one row.
    ///
    /// # Errors
    /// If a sum is beyond DECIMAL(38,9).
    pub fn add(&mut self, row: &Movement) -> Result<(), DecimalError> {
        self.rows += 1;
        if row.category == Category::Payout && row.gross > Decimal::ZERO {
            self.payouts_returned = self.payouts_returned.checked_add(row.gross)?;
        }
        let gross = &mut self.gross[row.category as usize];
        *gross = gross.checked_add(row.gross)?;
        self.fees = self.fees.checked_add(row.fee)?;
        self.net = self.net.checked_add(row.net()?)?;
        Ok(())
    }
}

/// The times by which a [`Statement`] sorted rows into its range and periods.
#[derive(Clone, Debug, Default)]
pub struct Bookings(HashMap<(Movement, Option<Decimal>), VecDeque<Timestamp>>);

impl Bookings {
    /// The time that decides this row's period. Equal rows may have different ones, so ask once for
    /// each, in the order in which the tally got them.
    pub fn take(&mut self, row: &Movement, ending_balance: Option<Decimal>) -> Timestamp {
        let times = self.0.get_mut(&(*row, ending_balance));
        times
            .and_then(VecDeque::pop_front)
            .unwrap_or(row.occurred_at)
    }

    pub(crate) fn add(&mut self, row: &Movement, ending_balance: Option<Decimal>, at: Timestamp) {
        let times = self.0.entry((*row, ending_balance)).or_default();
        times.push_back(at);
    }
}
