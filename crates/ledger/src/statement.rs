use std::ops::Range;

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

use crate::{Bookings, Category, Check, Coverage, Movement, Owner, Periods};

/// The ledger's sums, and how far they can be trusted.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Statement {
    /// What was asked for.
    pub periods: Periods,
    /// What the ledger holds of each account.
    pub coverage: Vec<Coverage>,
    /// One for each provider, account and currency, in that order.
    pub books: Vec<BookStatement>,
    /// To which time each row was taken to belong.
    pub bookings: Bookings,
}

impl Statement {
    /// A statement of no account.
    pub fn empty(periods: Periods) -> Self {
        Self {
            periods,
            coverage: Vec::new(),
            books: Vec::new(),
            bookings: Bookings::default(),
        }
    }

    /// Adds the sums and the coverage of one more account.
    pub fn append(&mut self, other: Self, owner: &Owner) {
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
    }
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
}

/// The sums of one period.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Line {
    /// `2026-03-01`, `2026-03`, `2026` or `total`.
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
}

/// What a line's balances rest on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// The ledger leads from a known balance, through these, to another of the provider's.
    Confirmed,
    /// They were worked out from a known balance, and at least one has nothing to vouch for it.
    Derived,
    /// There are none.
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
}

impl Sums {
    /// The `gross` column of one category.
    pub fn gross(&self, category: Category) -> Decimal {
        self.gross[category as usize]
    }

    /// All that the provider charged, as hundredths of a percent of the sales, to the nearest.
    /// `None` without sales.
    pub fn fee_basis_points(&self) -> Option<i128> {
        let cost = -self
            .fees
            .checked_add(self.gross(Category::Fee))
            .ok()?
            .unscaled();
        let sales = Some(self.gross(Category::Sale).unscaled()).filter(|&sales| sales > 0)?;
        Some(
            cost.checked_mul(10_000)?
                .checked_add(sales / 2)?
                .div_euclid(sales),
        )
    }

    pub(crate) fn add(&mut self, row: &Movement) -> Result<(), DecimalError> {
        let gross = &mut self.gross[row.category as usize];
        *gross = gross.checked_add(row.gross)?;
        self.fees = self.fees.checked_add(row.fee)?;
        self.net = self.net.checked_add(row.net()?)?;
        Ok(())
    }
}
