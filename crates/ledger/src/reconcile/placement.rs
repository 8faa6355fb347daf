//! Decides when a row moved the balance, if PayPal changed the row after it began.
//!
//! A bank debit moves the balance when it clears, and a sale that is refunded later moved it when it
//! began. Both have a later update time, so only the balances tell them apart.

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

use super::{findings::SumInDoubt, openings::MOST_ROWS_FOR_SUBSETS};
use crate::{
    Movement,
    window::{Posting, SECOND, Window},
};

/// What is known of the times of one book's rows in doubt.
#[derive(Debug, Default)]
pub(crate) struct Placement {
    /// Each row's window, narrowed as far as the readings prove.
    certain: Vec<Window>,
    /// Each row's window, narrowed further by one of the choices that fit the readings equally well.
    chosen: Vec<Window>,
    /// The times of the readings that the chosen windows add up to.
    matched: Vec<Timestamp>,
}

impl Placement {
    pub(crate) fn new(
        rows: &[Posting],
        sums_in_doubt: &[SumInDoubt],
    ) -> Result<Self, DecimalError> {
        let windows: Vec<_> = rows.iter().map(|row| row.window).collect();
        let mut placement = Self {
            certain: windows.clone(),
            chosen: windows,
            matched: Vec::new(),
        };
        for sum in sums_in_doubt {
            placement.narrow(rows, sum)?;
        }
        Ok(placement)
    }

    fn narrow(&mut self, rows: &[Posting], sum: &SumInDoubt) -> Result<(), DecimalError> {
        let is_in_doubt = |&number: &usize| {
            let row = rows[number];
            row.window.contains(sum.at) && (sum.counts_holds || !row.is_hold)
        };
        let mut doubtful: Vec<_> = (0..rows.len()).filter(is_in_doubt).collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        doubtful.sort_by_key(|&number| rows[number].window.earliest);
        let nets: Vec<_> = doubtful.iter().map(|&number| rows[number].net).collect();
        let allows = |windows: &[Window], choice: &[bool]| {
            let mut rows = doubtful.iter().zip(choice);
            rows.all(|(&number, &is_included)| windows[number].allows(sum.at, is_included))
        };
        let mut choices = choices(&nets, sum.net_in_doubt)?;
        choices.retain(|choice| allows(&self.certain, choice));
        let Some(chosen) = choices.iter().find(|it| allows(&self.chosen, it)) else {
            return Ok(());
        };

        let are_all_known = sum.is_certain && nets.len() <= MOST_ROWS_FOR_SUBSETS;
        for (place, (&number, &is_included)) in doubtful.iter().zip(chosen).enumerate() {
            self.chosen[number].narrow(sum.at, is_included);
            if are_all_known && choices.iter().all(|other| other[place] == is_included) {
                self.certain[number].narrow(sum.at, is_included);
            }
        }
        let is_of_its_second = |&number: &usize| {
            let window = rows[number].window;
            window.earliest == sum.at || window.latest == sum.at
        };
        if sum.counts_holds && !doubtful.iter().any(is_of_its_second) {
            self.matched.push(sum.at);
        }
        Ok(())
    }

    /// The time at which to book the row: when it began, unless the readings rule that out.
    pub(crate) fn time(&self, number: usize, row: &Movement) -> Timestamp {
        let (stated, chosen) = (Window::of(row), self.chosen[number]);
        if chosen.earliest != stated.earliest && chosen.latest == stated.latest {
            chosen.latest
        } else {
            chosen.earliest
        }
    }

    /// Whether some row may belong to either side of this time.
    pub(crate) fn is_undecided_at(&self, boundary: Timestamp) -> bool {
        self.certain.iter().any(|it| it.straddles(boundary))
    }

    /// Whether the rows placed before this time add up to a balance that PayPal gave for it.
    pub(crate) fn matches_a_balance_at(&self, boundary: Timestamp) -> bool {
        let is_at = |&at: &Timestamp| at == boundary || boundary.duration_since(at) == SECOND;
        self.matched.iter().any(is_at)
    }
}

/// The subsets of the rows that add up to `sum`, starting with the one that keeps the earliest rows.
/// With too many rows to try every subset, only those of the form "all before some time" are tried.
fn choices(nets: &[Decimal], sum: Decimal) -> Result<Vec<Vec<bool>>, DecimalError> {
    let mut choices = Vec::new();
    if nets.len() <= MOST_ROWS_FOR_SUBSETS {
        for bits in (0..1_usize << nets.len()).rev() {
            let places = (0..nets.len()).rev();
            let choice: Vec<_> = places.map(|place| bits >> place & 1 == 1).collect();
            let mut included = nets.iter().zip(&choice).filter(|(_, is_in)| **is_in);
            if included.try_fold(sum, |rest, (&net, _)| rest.checked_sub(net))? == Decimal::ZERO {
                choices.push(choice);
            }
        }
        return Ok(choices);
    }
    let mut rest = sum;
    for cut in 0..=nets.len() {
        if rest == Decimal::ZERO {
            choices.push((0..nets.len()).map(|place| place < cut).collect());
        }
        rest = rest.checked_sub(nets.get(cut).copied().unwrap_or_default())?;
    }
    choices.reverse();
    Ok(choices)
}
