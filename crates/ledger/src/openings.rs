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

/// Up to this many rows in doubt, every combination of them is tried.
pub(crate) const COMBINED: usize = 10;
/// Up to this many, every cut in time through them is tried.
const KEPT: usize = 200;
/// Up to this many sums, each combination of rows in doubt is tried with each cut-off.
const CROSSED: usize = 100_000;

/// The rows that one reading may or may not include.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doubt {
    all: Rows,
    /// Those that are as likely to be out as in.
    close: Rows,
    /// The net of the others.
    expected: Decimal,
    /// Those that it includes up to its cut-off, and lacks from there on.
    near_cut_off: Vec<(Timestamp, Decimal)>,
}

impl Doubt {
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
    /// With what the two allow together.
    Agree(Agreement, Openings),
    /// They fit only by an unexpected lag, perhaps the earlier one's. With what to go on from.
    MayAgree(Openings),
    Conflict,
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
        if self.rows.len() <= KEPT {
            self.rows.push((time, net));
        }
        Ok(())
    }

    /// `rest` less some of the rows.
    fn candidates(mut self, rest: Decimal) -> Result<Candidates, DecimalError> {
        let lowest = rest.checked_sub(self.credits)?;
        let likely = lowest.checked_sub(self.debits)?;
        let mut tried = BTreeSet::from([rest]);
        let exhaustive = self.rows.len() <= COMBINED;
        if exhaustive {
            for &(_, net) in &self.rows {
                for opening in tried.clone() {
                    tried.insert(opening.checked_sub(net)?);
                }
            }
        } else if self.rows.len() <= KEPT {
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
    /// Always holds the lowest and the highest.
    tried: BTreeSet<Decimal>,
    /// Whether there are no others between them.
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

    /// Each of these less the first few of `rows`, however many.
    fn with_cut_offs(mut self, rows: &[(Timestamp, Decimal)]) -> Result<Self, DecimalError> {
        let mut openings: Vec<_> = self.tried.iter().copied().collect();
        if openings.len() > 1 && openings.len().saturating_mul(rows.len()) > CROSSED {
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
