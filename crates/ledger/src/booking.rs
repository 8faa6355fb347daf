//! To which time a row belongs that PayPal changed after it began.
//!
//! A bank debit moves the balance when it clears, and a sale that is refunded later moved it when it
//! began. Both have a later update time, so only the balances tell them apart.

use std::collections::{HashMap, VecDeque};

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

use crate::{
    Movement,
    findings::Fit,
    openings::COMBINED,
    window::{Posting, SECOND, Window},
};

/// The times by which a [`Statement`](crate::Statement) sorted rows into its range and periods.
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

/// What is known of the times of one book's rows in doubt.
#[derive(Debug, Default)]
pub(crate) struct Placement {
    /// For each row, what is certain.
    certain: Vec<Window>,
    /// For each row, one choice among several that fit the balances equally well.
    chosen: Vec<Window>,
    /// The times of the balances that the chosen rows add up to, whichever are the true ones.
    matched: Vec<Timestamp>,
}

impl Placement {
    pub(crate) fn new(rows: &[Posting], fits: &[Fit]) -> Result<Self, DecimalError> {
        let windows: Vec<_> = rows.iter().map(|row| row.window).collect();
        let mut placement = Self {
            certain: windows.clone(),
            chosen: windows,
            matched: Vec::new(),
        };
        for fit in fits {
            placement.narrow(rows, fit)?;
        }
        Ok(placement)
    }

    fn narrow(&mut self, rows: &[Posting], fit: &Fit) -> Result<(), DecimalError> {
        let is_in_doubt = |&number: &usize| {
            let row = rows[number];
            row.window.contains(fit.at) && (fit.counts_holds || !row.is_hold)
        };
        let mut doubtful: Vec<_> = (0..rows.len()).filter(is_in_doubt).collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        doubtful.sort_by_key(|&number| rows[number].window.earliest);
        let nets: Vec<_> = doubtful.iter().map(|&number| rows[number].net).collect();
        let allows = |windows: &[Window], choice: &[bool]| {
            let mut rows = doubtful.iter().zip(choice);
            rows.all(|(&number, &is_included)| windows[number].allows(fit.at, is_included))
        };
        let mut choices = choices(&nets, fit.net_in_doubt)?;
        choices.retain(|choice| allows(&self.certain, choice));
        let Some(chosen) = choices.iter().find(|it| allows(&self.chosen, it)) else {
            return Ok(());
        };

        let are_all_known = fit.is_certain && nets.len() <= COMBINED;
        for (place, (&number, &is_included)) in doubtful.iter().zip(chosen).enumerate() {
            self.chosen[number].narrow(fit.at, is_included);
            if are_all_known && choices.iter().all(|other| other[place] == is_included) {
                self.certain[number].narrow(fit.at, is_included);
            }
        }
        let is_of_its_second = |&number: &usize| {
            let window = rows[number].window;
            window.earliest == fit.at || window.latest == fit.at
        };
        if fit.counts_holds && !doubtful.iter().any(is_of_its_second) {
            self.matched.push(fit.at);
        }
        Ok(())
    }

    /// When the row began, unless the balances rule that out.
    pub(crate) fn time(&self, number: usize, row: &Movement) -> Timestamp {
        let (stated, chosen) = (Window::of(row), self.chosen[number]);
        if chosen.earliest != stated.earliest && chosen.latest == stated.latest {
            chosen.latest
        } else {
            chosen.earliest
        }
    }

    /// Whether some row may belong to either side of this time.
    pub(crate) fn is_open_at(&self, boundary: Timestamp) -> bool {
        self.certain.iter().any(|it| it.straddles(boundary))
    }

    /// Whether the rows placed before this time add up to a balance that PayPal gave for it.
    pub(crate) fn matches_a_balance_at(&self, boundary: Timestamp) -> bool {
        let is_at = |&at: &Timestamp| at == boundary || boundary.duration_since(at) == SECOND;
        self.matched.iter().any(is_at)
    }
}

/// Which of the rows can make up `sum`, starting with the choice that keeps the earliest ones. Of
/// many rows, only cuts in time are tried.
fn choices(nets: &[Decimal], sum: Decimal) -> Result<Vec<Vec<bool>>, DecimalError> {
    let mut choices = Vec::new();
    if nets.len() <= COMBINED {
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
