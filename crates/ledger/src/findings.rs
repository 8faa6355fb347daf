//! What the readings say about one book.
//!
//! An *opening* here is the balance before the ledger's first row: what to add to the net of all
//! earlier rows to get the balance at some time.

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

use crate::{
    Coverage, Evidence, Obstacle, Outcome, ProviderBalance, Reading, booking::Placement,
    openings::Agreement, periods::overlap, window::SECOND,
};

#[derive(Clone, Default)]
pub(crate) struct Findings {
    legs: Vec<Leg>,
    runs: Vec<Run>,
    footings: Vec<Footing>,
    /// The opening that each reading suggests by itself, in order.
    guesses: Vec<Guess>,
    fits: Vec<Fit>,
    /// How many readings lie within the coverage.
    readings: usize,
    newest_reading: Option<Timestamp>,
}

/// From one reading to a later one.
#[derive(Clone)]
struct Leg {
    times: Range<Timestamp>,
    verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Agrees,
    Differs(Decimal),
    Open(Obstacle),
}

/// Legs in a row that agree on the opening.
#[derive(Clone)]
struct Run {
    times: Range<Timestamp>,
    agreement: Agreement,
}

/// A reading that balances can be worked out from.
#[derive(Clone)]
pub(crate) struct Footing {
    pub(crate) at: Timestamp,
    /// The position of its range in the coverage.
    pub(crate) stretch: usize,
    /// The provider's balance.
    pub(crate) amount: Decimal,
    pub(crate) opening: Decimal,
    /// Whether it allows no other opening.
    pub(crate) is_certain: bool,
    /// Its balance less the rows that it surely includes.
    pub(crate) rest: Decimal,
}

/// The opening if a reading includes every row that is dated before it.
#[derive(Clone)]
pub(crate) struct Guess {
    pub(crate) at: Timestamp,
    pub(crate) stretch: usize,
    pub(crate) opening: Decimal,
}

/// What the rows that a reading may or may not include must add up to.
#[derive(Clone)]
pub(crate) struct Fit {
    pub(crate) at: Timestamp,
    pub(crate) net_in_doubt: Decimal,
    /// Whether the readings allow no other sum.
    pub(crate) is_certain: bool,
    pub(crate) counts_holds: bool,
}

impl Leg {
    fn conflicts(&self) -> bool {
        matches!(
            self.verdict,
            Verdict::Differs(_) | Verdict::Open(Obstacle::Unsettled(_))
        )
    }
}

impl Findings {
    pub(crate) fn new(evidence: &Evidence) -> Self {
        let readings = evidence.readings.iter();
        Self {
            readings: readings.filter_map(|it| evidence.stretch_of(it)).count(),
            newest_reading: evidence.readings.last().map(|reading| reading.at),
            ..Self::default()
        }
    }

    pub(crate) fn add_leg(&mut self, times: Range<Timestamp>, verdict: Verdict) {
        self.legs.push(Leg { times, verdict });
    }

    pub(crate) fn add_footing(&mut self, footing: Footing) {
        self.footings.push(footing);
    }

    pub(crate) fn add_guess(&mut self, guess: Guess) {
        self.guesses.push(guess);
    }

    pub(crate) fn add_agreement(&mut self, times: Range<Timestamp>, agreement: Agreement) {
        if let Some(run) = self.runs.last_mut()
            && run.times.end == times.start
            && let Some(shared) = run.agreement.shared_with(&agreement)
        {
            (run.times.end, run.agreement) = (times.end, shared);
        } else {
            self.runs.push(Run { times, agreement });
        }
    }

    /// Gives the earlier readings of each run what its later ones have told.
    pub(crate) fn finish(mut self) -> Result<Self, DecimalError> {
        for footing in &mut self.footings {
            let has_it = |run: &&Run| run.times.start <= footing.at && footing.at <= run.times.end;
            if let Some(Run { agreement, .. }) = self.runs.iter().rfind(has_it) {
                footing.opening = agreement.opening();
                self.fits.push(Fit {
                    at: footing.at,
                    net_in_doubt: footing.rest.checked_sub(footing.opening)?,
                    is_certain: agreement.is_certain(),
                    counts_holds: true,
                });
            }
        }
        let opening_at = |time| {
            let footing = self.footings.iter().find(|footing| footing.at == time);
            footing.map(|footing| footing.opening)
        };
        for leg in &mut self.legs {
            if let Verdict::Differs(by) = &mut leg.verdict
                && let Some(from) = opening_at(leg.times.start)
                && let Some(to) = opening_at(leg.times.end)
            {
                *by = to.checked_sub(from)?;
            }
        }
        Ok(self)
    }

    /// For balances that stop at a cut-off, and so tell nothing exact about the rows near them.
    /// `totals` are the findings of the total balances, which have none.
    pub(crate) fn with_cut_off(mut self, totals: Option<Self>) -> Self {
        let Self { legs, fits, .. } = totals.unwrap_or_default();
        let without_holds = |fit| Fit {
            counts_holds: false,
            ..fit
        };
        self.fits = fits.into_iter().map(without_holds).collect();
        let conflicts: Vec<_> = legs.into_iter().filter(Leg::conflicts).collect();
        let is_clear = |times: &Range<Timestamp>| {
            let mut conflicts = conflicts.iter();
            conflicts.all(|conflict| overlap(&conflict.times, times).is_empty())
        };
        self.legs.retain(|leg| is_clear(&leg.times));
        self.runs.retain(|run| is_clear(&run.times));
        self.legs.extend(conflicts);
        self.legs.sort_by_key(|leg| leg.times.end);
        self
    }

    pub(crate) fn fits(&self) -> &[Fit] {
        &self.fits
    }

    /// How many readings the rows do not lead to.
    pub(crate) fn misses(&self) -> usize {
        let legs = self.legs.iter();
        legs.filter(|leg| leg.verdict != Verdict::Agrees).count()
    }

    /// The times between two readings that differ.
    pub(crate) fn differing(&self) -> impl Iterator<Item = Range<Timestamp>> {
        let differs = |leg: &&Leg| matches!(leg.verdict, Verdict::Differs(_));
        self.legs.iter().filter(differs).map(|it| it.times.clone())
    }

    /// The answer for the times in `range`.
    pub(crate) fn outcome(&self, range: &Range<Timestamp>) -> Outcome {
        let since = |leg: &Leg| Some(leg.times.start).filter(|&start| start != Timestamp::MIN);
        let mut outcome = Outcome::Unchecked(match self.readings {
            0 => Obstacle::NoReading,
            1 if self.legs.is_empty() => Obstacle::OneReading,
            _ => Obstacle::OutsideReadings,
        });
        // A leg of no length proves nothing.
        for leg in self
            .legs
            .iter()
            .filter(|leg| !overlap(&leg.times, range).is_empty())
        {
            let until = leg.times.end;
            outcome = match (leg.verdict, outcome) {
                (Verdict::Differs(by), _) => {
                    return Outcome::Differs {
                        by,
                        since: since(leg),
                        until,
                    };
                }
                (Verdict::Agrees, Outcome::Reconciled { since, until: end })
                    if end == leg.times.start =>
                {
                    Outcome::Reconciled { since, until }
                }
                (Verdict::Agrees, _) => Outcome::Reconciled {
                    since: since(leg),
                    until,
                },
                (Verdict::Open(_), Outcome::Reconciled { .. }) => outcome,
                (Verdict::Open(obstacle), _) => Outcome::Unchecked(obstacle),
            };
        }
        outcome
    }

    /// The opening for this range of the coverage.
    pub(crate) fn opening(&self, stretch: usize, from: Timestamp) -> Option<Decimal> {
        self.base(stretch, from)
            .map(|footing| self.best_opening(footing))
    }

    /// Whether the openings of these times rest on more than one reading's guess: on the account's
    /// start, or on two readings that agree.
    pub(crate) fn is_anchored(&self, coverage: &Coverage, times: &Range<Timestamp>) -> bool {
        let Some((stretch, _)) = coverage.only_part_of(times) else {
            return false;
        };
        let is_anchor = |it: &Footing| it.at == Timestamp::MIN || self.is_in_a_run(it);
        self.footings
            .iter()
            .any(|it| it.stretch == stretch && is_anchor(it))
    }

    fn is_in_a_run(&self, footing: &Footing) -> bool {
        self.runs
            .iter()
            .any(|it| it.times.start <= footing.at && footing.at <= it.times.end)
    }

    fn is_settled(&self, footing: &Footing) -> bool {
        footing.is_certain || self.is_in_a_run(footing)
    }

    /// A reading may lack a row that was dated before it and listed later, and its own guess is then
    /// wrong. So later readings decide, up to the first that conflicts: two that agree, or else most.
    fn best_opening(&self, footing: &Footing) -> Decimal {
        if self.is_settled(footing) {
            return footing.opening;
        }
        let conflict = self
            .legs
            .iter()
            .find(|it| it.conflicts() && footing.at < it.times.end);
        let times = footing.at..conflict.map_or(Timestamp::MAX, |leg| leg.times.end);
        let is_near = |at, stretch| times.contains(&at) && stretch == footing.stretch;
        let mut later = self.footings.iter().filter(|it| is_near(it.at, it.stretch));
        if let Some(settled) = later.find(|it| self.is_settled(it)) {
            return settled.opening;
        }
        let mut votes = BTreeMap::new();
        for guess in self.guesses.iter().filter(|it| is_near(it.at, it.stretch)) {
            // Of equal counts the newest wins, since it was read together with the newest rows.
            let (count, newest) = votes.entry(guess.opening).or_insert((0, guess.at));
            (*count, *newest) = (*count + 1, guess.at);
        }
        let winner = votes.into_iter().max_by_key(|&(_, support)| support);
        winner.map_or(footing.opening, |(opening, _)| opening)
    }

    /// The reading on which an opening rests: the last up to `from`, or else the first after.
    fn base(&self, stretch: usize, from: Timestamp) -> Option<&Footing> {
        let own = || self.footings.iter().filter(|it| it.stretch == stretch);
        own().rfind(|it| it.at <= from).or_else(|| own().next())
    }

    /// The first reading from the range's end on, or else the last, beside the ledger's balance then.
    pub(crate) fn provider_balance(
        &self,
        range: &Range<Timestamp>,
    ) -> Result<Option<ProviderBalance>, DecimalError> {
        let read = || self.footings.iter().filter(|it| it.at != Timestamp::MIN);
        let at_end = read().find(|it| range.end.duration_since(it.at) <= SECOND);
        let Some(footing) = at_end.or_else(|| read().next_back()) else {
            return Ok(None);
        };
        let rows = footing.amount.checked_sub(footing.opening)?;
        // A balance that is worked out from this very reading would agree with it whatever the rows are.
        let base = self.base(footing.stretch, range.start);
        let base = base.filter(|base| base.at != footing.at && self.is_settled(base));
        Ok(Some(ProviderBalance {
            at: footing.at,
            amount: footing.amount,
            in_ledger: base.map(|it| it.opening.checked_add(rows)).transpose()?,
        }))
    }

    /// Whether the readings vouch for the balances that `opening` gives at both ends of these times.
    pub(crate) fn confirms(
        &self,
        opening: Decimal,
        times: &Range<Timestamp>,
        placement: &Placement,
    ) -> bool {
        let Some(run) = self.runs.iter().find(|it| it.times.contains(&times.start)) else {
            return false;
        };
        let reaches_end = times.end.duration_since(run.times.end) <= SECOND
            || self.newest_reading == Some(run.times.end);
        let is_known = |boundary| {
            placement.matches_a_balance_at(boundary)
                || run.agreement.is_certain() && !placement.is_open_at(boundary)
        };
        run.agreement.opening() == opening
            && reaches_end
            && is_known(times.start)
            && is_known(times.end)
    }

    /// Whether the ledger leads to the reading of this time.
    pub(crate) fn reaches(&self, reading: &Reading) -> bool {
        let mut legs = self.legs.iter();
        legs.any(|leg| leg.times.end == reading.at && leg.verdict == Verdict::Agrees)
    }
}
