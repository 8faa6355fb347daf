//! What one reading says about the balance before the ledger's first row.
//!
//! That is the reading less the rows before it. Rows from the moment of the reading may or may not
//! be in it, so there can be several answers. A book differs when two readings share none.
//!
//! It adds up only when they share one that is also expected. Leaving out a row from minutes before
//! a reading would explain a doubled row of the same amount just as well, and so proves nothing.

use std::collections::BTreeSet;

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

/// With up to this many rows in doubt, every subset of them is tried.
pub(crate) const MOST_ROWS_FOR_SUBSETS: usize = 10;
/// With up to this many, the reading is taken to have all rows before some time, and each time is tried.
const MOST_ROWS_FOR_PREFIXES: usize = 200;
/// Each subset is tried with each daily cut-off, unless that would give more sums than this.
const MOST_CANDIDATES: usize = 100_000;

/// The rows that one reading may or may not include.
#[derive(Clone, Debug, Default)]
pub(crate) struct RowsInDoubt {
    all: Rows,
    /// The rows so close to the reading that they are as likely to be out as in.
    close: Rows,
    /// The net of the other rows, which the reading is expected to include.
    expected: Decimal,
    /// The rows that the reading includes if they came before its daily cut-off.
    near_cut_off: Vec<(Timestamp, Decimal)>,
}

impl RowsInDoubt {
    pub(crate) fn add_near_cut_off(&mut self, time: Timestamp, net: Decimal) {
        self.near_cut_off.push((time, net));
    }

    pub(crate) fn add_close(&mut self, time: Timestamp, net: Decimal) -> Result<(), DecimalError> {
        self.close.add(time, net)?;
        self.all.add(time, net)
    }

    pub(crate) fn add_expected(
        &mut self,
        time: Timestamp,
        net: Decimal,
    ) -> Result<(), DecimalError> {
        self.expected = self.expected.checked_add(net)?;
        self.all.add(time, net)
    }

    /// `rest` is the reading less the rows that it surely includes.
    pub(crate) fn openings(mut self, rest: Decimal) -> Result<Openings, DecimalError> {
        self.near_cut_off.sort_by_key(|&(time, _)| time);
        let expected = self.close.candidates(rest.checked_sub(self.expected)?)?;
        let expected = expected.with_cut_offs(&self.near_cut_off)?;
        let possible = self.all.candidates(rest)?;
        let mut possible = possible.with_cut_offs(&self.near_cut_off)?;
        possible.tried.extend(&expected.tried);
        Ok(Openings { possible, expected })
    }
}

/// The opening balances that a reading allows.
#[derive(Clone, Debug)]
pub(crate) struct Openings {
    possible: Candidates,
    expected: Candidates,
}

/// The opening balances that some readings all expect.
#[derive(Clone, Debug)]
pub(crate) struct Agreement(Candidates);

impl Agreement {
    /// The best guess.
    pub(crate) fn opening(&self) -> Decimal {
        self.0.likely
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.0.is_single()
    }

    pub(crate) fn shared_with(&self, later: &Self) -> Option<Self> {
        self.0.intersection(&later.0).map(Self)
    }
}

pub(crate) enum Comparison {
    /// Both readings expect the same opening. It holds the openings that both allow.
    Agree(Agreement, Openings),
    /// They share an opening only if a balance lagged more than is expected.
    MayAgree(Openings),
    /// No opening fits both.
    Conflict,
    /// There are too many rows in doubt to tell, or only the later reading's lag would explain it.
    Unknown,
}

impl Openings {
    /// An account starts with nothing.
    pub(crate) fn zero() -> Self {
        let zero = Candidates {
            tried: BTreeSet::from([Decimal::ZERO]),
            exhaustive: true,
            likely: Decimal::ZERO,
        };
        Self {
            possible: zero.clone(),
            expected: zero,
        }
    }

    pub(crate) fn is_certain(&self) -> bool {
        self.possible.is_single()
    }

    pub(crate) fn tells_more_than(&self, other: &Self) -> bool {
        self.possible.exhaustive && !other.possible.exhaustive
    }

    /// The best guess.
    pub(crate) fn likely(&self) -> Decimal {
        self.possible.likely
    }

    pub(crate) fn compare(&self, later: &Self) -> Comparison {
        let Some(possible) = self.possible.shared_with(&later.possible) else {
            let may_fit =
                self.possible.touches(&later.possible) || later.possible.touches(&self.possible);
            return if may_fit {
                Comparison::Unknown
            } else {
                Comparison::Conflict
            };
        };
        let expected = if possible.is_single() {
            &possible
        } else {
            &later.expected
        };
        let together = Self {
            expected: expected.clone(),
            possible,
        };
        if let Some(shared) = self.expected.intersection(&later.expected) {
            Comparison::Agree(Agreement(shared), together)
        } else if self.possible.is_single() {
            Comparison::Unknown
        } else {
            Comparison::MayAgree(together)
        }
    }
}

#[derive(Clone, Debug, Default)]
struct Rows {
    rows: Vec<(Timestamp, Decimal)>,
    credits: Decimal,
    debits: Decimal,
}

impl Rows {
    fn add(&mut self, time: Timestamp, net: Decimal) -> Result<(), DecimalError> {
        let side = if net < Decimal::ZERO {
            &mut self.debits
        } else {
            &mut self.credits
        };
        *side = side.checked_add(net)?;
        if self.rows.len() <= MOST_ROWS_FOR_PREFIXES {
            self.rows.push((time, net));
        }
        Ok(())
    }

    /// The openings that result from taking each tried subset of the rows from `rest`.
    fn candidates(mut self, rest: Decimal) -> Result<Candidates, DecimalError> {
        let lowest = rest.checked_sub(self.credits)?;
        let likely = lowest.checked_sub(self.debits)?;
        let mut tried = BTreeSet::from([rest]);
        let exhaustive = self.rows.len() <= MOST_ROWS_FOR_SUBSETS;
        if exhaustive {
            for &(_, net) in &self.rows {
                for opening in tried.clone() {
                    tried.insert(opening.checked_sub(net)?);
                }
            }
        } else if self.rows.len() <= MOST_ROWS_FOR_PREFIXES {
            self.rows.sort_unstable();
            let mut opening = rest;
            for &(_, net) in &self.rows {
                opening = opening.checked_sub(net)?;
                tried.insert(opening);
            }
        }
        tried.extend([lowest, likely, rest.checked_sub(self.debits)?]);
        Ok(Candidates {
            tried,
            exhaustive,
            likely,
        })
    }
}

#[derive(Clone, Debug)]
struct Candidates {
    /// The openings that were tried. The lowest and the highest possible are always among them.
    tried: BTreeSet<Decimal>,
    /// Whether every possible opening was tried.
    exhaustive: bool,
    /// The best guess: the reading includes every row in doubt.
    likely: Decimal,
}

impl Candidates {
    fn is_single(&self) -> bool {
        self.exhaustive && self.tried.len() == 1
    }

    fn allows(&self, opening: &Decimal) -> bool {
        if self.exhaustive {
            return self.tried.contains(opening);
        }
        self.tried.first() <= Some(opening) && Some(opening) <= self.tried.last()
    }

    fn touches(&self, other: &Self) -> bool {
        self.tried.iter().any(|opening| other.allows(opening))
    }

    fn intersection(&self, later: &Self) -> Option<Self> {
        let tried = &self.tried & &later.tried;
        let mut guesses = [self.likely, later.likely].into_iter();
        let likely = guesses.find(|guess| tried.contains(guess));
        Some(Self {
            likely: likely.or(tried.first().copied())?,
            exhaustive: self.exhaustive && later.exhaustive
                || self.is_single()
                || later.is_single(),
            tried,
        })
    }

    fn shared_with(&self, later: &Self) -> Option<Self> {
        let shared = self.intersection(later)?;
        // A match with a partial list may be chance, so it rules nothing out.
        let tried = match (self.exhaustive, later.exhaustive) {
            (true, true) => shared.tried,
            (true, false) => self.tried.clone(),
            (false, _) => later.tried.clone(),
        };
        Some(Self {
            tried,
            exhaustive: self.exhaustive || later.exhaustive,
            likely: shared.likely,
        })
    }

    /// Adds the openings for a cut-off after each of `rows`, which are in order of time.
    fn with_cut_offs(mut self, rows: &[(Timestamp, Decimal)]) -> Result<Self, DecimalError> {
        let mut openings: Vec<_> = self.tried.iter().copied().collect();
        if openings.len() > 1 && openings.len().saturating_mul(rows.len()) > MOST_CANDIDATES {
            let extremes = self.tried.first().into_iter().chain(self.tried.last());
            openings = extremes.copied().chain([self.likely]).collect();
            self.exhaustive = false;
        }
        for &(_, net) in rows {
            self.likely = self.likely.checked_sub(net)?;
            for opening in &mut openings {
                *opening = opening.checked_sub(net)?;
            }
            self.tried.extend(&openings);
        }
        Ok(self)
    }
}
