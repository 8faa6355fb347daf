//! Compares one book with the provider's balances.
//!
//! The *opening* is the balance before the ledger's first row. Each reading implies one: its amount
//! less the rows before it. A book adds up if its readings imply the same opening. A row is *in doubt*
//! if a reading may or may not include it, so a reading can allow several openings.
//!
//! PayPal's `available_balance` follows the rows, but may stop at a daily cut-off. Its total has no
//! cut-off, but does not follow holds. The book is compared under each interpretation, and a cut-off
//! is assumed only where it explains more than a missing or doubled row would.

mod chain;
mod findings;
mod openings;
mod placement;
mod reading_sums;

use std::{cmp, collections::HashMap};

use jiff::SignedDuration;
use paysluice_schema::{Currency, Decimal, DecimalError};

pub(crate) use self::findings::Findings;
use self::{
    chain::{Chain, Link},
    placement::Placement,
    reading_sums::ReadingSums,
};
use crate::{
    Evidence, Movement, Provider,
    window::{Posting, Window, earlier},
};

/// One book's rows, as far as its balances need them.
#[derive(Debug)]
pub(crate) struct Reconciler {
    interpretations: Interpretations,
    chain: Chain,
    /// The rows whose time matters and is not known yet, with their ending balances.
    unplaced: Vec<(Movement, Option<Decimal>)>,
}

/// The book's sums under each interpretation of the provider's balances.
#[derive(Clone, Debug)]
struct Interpretations {
    exact: ReadingSums,
    /// For a provider that may have a cut-off.
    cut_off: Option<CutOff>,
}

#[derive(Clone, Debug)]
struct CutOff {
    available: ReadingSums,
    /// The rows that are no holds.
    total: ReadingSums,
}

/// What the balances say about a book, and about the times of its rows in doubt.
pub(crate) struct Reconciled {
    pub(crate) findings: Findings,
    pub(crate) placement: Placement,
    /// The rows that were kept back, by their number in the placement.
    pub(crate) rows: Vec<(Movement, Option<Decimal>)>,
}

impl Reconciler {
    pub(crate) fn new(evidence: &Evidence) -> Self {
        let exact = ReadingSums::new(evidence, SignedDuration::ZERO);
        let lag = evidence.provider.cut_off_lag();
        let cut_off = (!lag.is_zero()).then(|| CutOff {
            available: ReadingSums::new(evidence, lag),
            total: exact.clone(),
        });
        Self {
            interpretations: Interpretations { exact, cut_off },
            chain: Chain::default(),
            unplaced: Vec::new(),
        }
    }

    /// Returns whether the row is held back until [`Self::finish`] has decided its time. That happens
    /// to a PayPal row that `straddles` two periods, or that a reading may or may not include.
    pub(crate) fn add(
        &mut self,
        evidence: &Evidence,
        row: &Movement,
        ending_balance: Option<Decimal>,
        straddles: bool,
    ) -> Result<bool, DecimalError> {
        let posting = Posting::of(row)?;
        let is_kept = evidence.provider == Provider::PayPal
            && (straddles || is_near_a_reading(evidence, posting.window));
        if let Some(after) = ending_balance {
            self.chain.add(Link {
                window: posting.window,
                before: after.checked_sub(posting.net)?,
                after,
                number: is_kept.then_some(self.unplaced.len()),
            });
        }
        if is_kept {
            self.unplaced.push((*row, ending_balance));
        } else {
            self.interpretations.add(&posting)?;
        }
        Ok(is_kept)
    }

    pub(crate) fn finish(
        self,
        evidence: &Evidence,
        currency: Currency,
    ) -> Result<Reconciled, DecimalError> {
        let stated = self.unplaced.iter().map(|(row, _)| Posting::of(row));
        let stated = stated.collect::<Result<Vec<_>, _>>()?;
        let compare = |postings: &[Posting]| {
            let mut interpretations = self.interpretations.clone();
            postings
                .iter()
                .try_for_each(|row| interpretations.add(row))?;
            interpretations.compare(evidence, currency)
        };
        let places = self.chain.finish();
        let mut postings = placed(&stated, &places);
        let mut findings = compare(&postings)?;
        // If the rows' own ending balances make the readings fit worse, the readings are believed.
        if findings.misses() > 0 && !places.is_empty() {
            let unchained = compare(&stated)?;
            if unchained.misses() < findings.misses() {
                (findings, postings) = (unchained, stated);
            }
        }
        Ok(Reconciled {
            placement: Placement::new(&postings, findings.sums_in_doubt())?,
            findings,
            rows: self.unplaced,
        })
    }
}

fn is_near_a_reading(evidence: &Evidence, window: Window) -> bool {
    let readings = &evidence.readings;
    let next = readings.get(readings.partition_point(|it| it.at < window.earliest));
    let lag = if window.is_brief() {
        SignedDuration::ZERO
    } else {
        evidence.provider.cut_off_lag()
    };
    next.is_some_and(|reading| earlier(reading.at, lag) <= window.latest)
}

fn placed(rows: &[Posting], places: &HashMap<usize, Window>) -> Vec<Posting> {
    let place = |(number, &row): (usize, &Posting)| match places.get(&number) {
        Some(&window) => Posting {
            window,
            is_ordered: true,
            ..row
        },
        None => row,
    };
    rows.iter().enumerate().map(place).collect()
}

impl Interpretations {
    fn add(&mut self, row: &Posting) -> Result<(), DecimalError> {
        if let Some(CutOff { available, total }) = &mut self.cut_off {
            available.add(row)?;
            if !row.is_hold {
                total.add(row)?;
            }
        }
        self.exact.add(row)
    }

    fn compare(self, evidence: &Evidence, currency: Currency) -> Result<Findings, DecimalError> {
        let readings = || evidence.readings.iter();
        let not_withheld = readings().map(|it| it.not_withheld(currency));
        let not_withheld = not_withheld.collect::<Result<Vec<_>, _>>()?;
        let mut best = self.exact.compare(evidence, &not_withheld)?;
        let Some(cut_off) = self.cut_off.filter(|_| best.misses() > 0) else {
            return Ok(best);
        };

        let available: Vec<_> = readings().map(|it| it.amount(currency)).collect();
        let lagging = cut_off.available.compare(evidence, &available)?;
        let totals = readings().map(|it| it.total(currency));
        if let Some(totals) = totals.collect::<Option<Vec<_>>>() {
            let totals = cut_off.total.compare(evidence, &totals)?;
            let with_totals = lagging.clone().with_cut_off(Some(totals));
            best = cmp::min_by_key(best, with_totals, Findings::misses);
        }
        // One miss could as well be a wrong row, so with no total to tell, a cut-off must explain two.
        if lagging.misses() + 1 < best.misses() {
            best = lagging.with_cut_off(None);
        }
        Ok(best)
    }
}
