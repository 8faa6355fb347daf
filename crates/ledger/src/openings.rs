//! What one reading says about the balance before the ledger's first row.
//!
//! That is the reading less the rows before it. Rows from the moment of the reading may or may not
//! be in it, so there can be several answers. A book adds up when two readings share one.

use std::collections::BTreeSet;

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

/// Up to this many rows in doubt, every combination of them is tried.
const COMBINED: usize = 10;
/// Up to this many, every cut in time through them is tried.
const KEPT: usize = 200;

/// The rows that one reading may or may not include.
#[derive(Clone, Debug, Default)]
pub(crate) struct Doubt {
    rows: Vec<(Timestamp, Decimal)>,
    credits: Decimal,
    debits: Decimal,
}

impl Doubt {
    pub(crate) fn add(&mut self, time: Timestamp, net: Decimal) -> Result<(), DecimalError> {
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

    /// `rest` is the reading less the rows that it surely includes.
    pub(crate) fn openings(mut self, rest: Decimal) -> Result<Openings, DecimalError> {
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
        Ok(Openings {
            tried,
            exhaustive,
            likely,
        })
    }
}

/// The opening balances that a reading allows.
#[derive(Clone, Debug)]
pub(crate) struct Openings {
    /// Always holds the lowest and the highest.
    tried: BTreeSet<Decimal>,
    /// Whether there are no others between them.
    exhaustive: bool,
    /// The best guess: the reading includes every row in doubt.
    pub(crate) likely: Decimal,
}

pub(crate) enum Comparison {
    /// With what the two allow together.
    Agree(Openings),
    Conflict,
    Unknown,
}

impl Openings {
    /// An account starts with nothing.
    pub(crate) fn zero() -> Self {
        Self {
            tried: BTreeSet::from([Decimal::ZERO]),
            exhaustive: true,
            likely: Decimal::ZERO,
        }
    }

    fn allows(&self, opening: &Decimal) -> bool {
        if self.exhaustive {
            return self.tried.contains(opening);
        }
        self.tried.first() <= Some(opening) && Some(opening) <= self.tried.last()
    }

    pub(crate) fn compare(&self, later: &Self) -> Comparison {
        let shared = &self.tried & &later.tried;
        let Some(&first) = shared.first() else {
            let touches = |a: &Self, b: &Self| a.tried.iter().any(|opening| b.allows(opening));
            return if touches(self, later) || touches(later, self) {
                Comparison::Unknown
            } else {
                Comparison::Conflict
            };
        };
        let guesses = [self.likely, later.likely];
        let likely = guesses
            .into_iter()
            .find(|guess| shared.contains(guess))
            .unwrap_or(first);
        // A match with a partial list may be chance, so it rules nothing out.
        let tried = match (self.exhaustive, later.exhaustive) {
            (true, true) => shared,
            (true, false) => self.tried.clone(),
            (false, _) => later.tried.clone(),
        };
        let exhaustive = self.exhaustive || later.exhaustive;
        Comparison::Agree(Self {
            tried,
            exhaustive,
            likely,
        })
    }
}
