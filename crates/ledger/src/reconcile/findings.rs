//! What the comparison of one book with its readings found.

use std::{collections::BTreeMap, ops::Range};

use jiff::Timestamp;
use paysluice_schema::{Decimal, DecimalError};

use super::{openings::Agreement, placement::Placement};
use crate::{
    AccountCoverage, Evidence, Obstacle, Outcome, ProviderBalance, Reading, periods::overlap,
    window::SECOND,
};

#[derive(Clone, Default)]
pub(crate) struct Findings {
    intervals: Vec<Interval>,
    spans: Vec<AgreeingSpan>,
    baselines: Vec<Baseline>,
    /// The opening that each reading suggests by itself, in order.
    guesses: Vec<Guess>,
    sums_in_doubt: Vec<SumInDoubt>,
    /// How many readings lie within the coverage.
    readings: usize,
    newest_reading: Option<Timestamp>,
}

/// The times from one reading to a later one, and whether the rows between them add up.
#[derive(Clone)]
struct Interval {
    times: Range<Timestamp>,
    verdict: Verdict,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verdict {
    Agrees,
    Differs(Decimal),
    Undecided(Obstacle),
}

/// Consecutive intervals whose readings all agree on the opening.
#[derive(Clone)]
struct AgreeingSpan {
    times: Range<Timestamp>,
    agreement: Agreement,
}

/// A reading that balances can be worked out from.
#[derive(Clone)]
pub(crate) struct Baseline {
    pub(crate) at: Timestamp,
    /// The position of the covered range that it lies in.
    pub(crate) range_index: usize,
    /// The provider's balance.
    pub(crate) amount: Decimal,
    pub(crate) opening: Decimal,
    /// Whether it allows no other opening.
    pub(crate) is_certain: bool,
    /// Its balance less the rows that it surely includes.
    pub(crate) rest: Decimal,
}

/// The opening that follows from one reading, if that includes every row dated before it.
#[derive(Clone)]
pub(crate) struct Guess {
    pub(crate) at: Timestamp,
    pub(crate) range_index: usize,
    pub(crate) opening: Decimal,
}

/// What the rows that a reading may or may not include must add up to.
#[derive(Clone)]
pub(crate) struct SumInDoubt {
    pub(crate) at: Timestamp,
    pub(crate) net_in_doubt: Decimal,
    /// Whether the readings allow no other sum.
    pub(crate) is_certain: bool,
    pub(crate) counts_holds: bool,
}

impl AgreeingSpan {
    fn contains(&self, time: Timestamp) -> bool {
        self.times.start <= time && time <= self.times.end
    }
}

impl Interval {
    fn conflicts(&self) -> bool {
        matches!(
            self.verdict,
            Verdict::Differs(_) | Verdict::Undecided(Obstacle::Unsettled(_))
        )
    }
}

impl Findings {
    pub(crate) fn new(evidence: &Evidence) -> Self {
        let readings = evidence.readings.iter();
        Self {
            readings: readings
                .filter_map(|it| evidence.covered_range_of(it))
                .count(),
            newest_reading: evidence.readings.last().map(|reading| reading.at),
            ..Self::default()
        }
    }

    pub(crate) fn add_interval(&mut self, times: Range<Timestamp>, verdict: Verdict) {
        self.intervals.push(Interval { times, verdict });
    }

    pub(crate) fn add_baseline(&mut self, baseline: Baseline) {
        self.baselines.push(baseline);
    }

    pub(crate) fn add_guess(&mut self, guess: Guess) {
        self.guesses.push(guess);
    }

    pub(crate) fn add_agreement(&mut self, times: Range<Timestamp>, agreement: Agreement) {
        if let Some(span) = self.spans.last_mut()
            && span.times.end == times.start
            && let Some(shared) = span.agreement.shared_with(&agreement)
        {
            (span.times.end, span.agreement) = (times.end, shared);
        } else {
            self.spans.push(AgreeingSpan { times, agreement });
        }
    }

    /// Corrects the openings of each agreeing span's earlier readings by what its later ones showed.
    pub(crate) fn finish(mut self) -> Result<Self, DecimalError> {
        for baseline in &mut self.baselines {
            let has_it = |span: &&AgreeingSpan| span.contains(baseline.at);
            if let Some(AgreeingSpan { agreement, .. }) = self.spans.iter().rfind(has_it) {
                baseline.opening = agreement.opening();
                self.sums_in_doubt.push(SumInDoubt {
                    at: baseline.at,
                    net_in_doubt: baseline.rest.checked_sub(baseline.opening)?,
                    is_certain: agreement.is_certain(),
                    counts_holds: true,
                });
            }
        }
        let opening_at = |time| {
            let baseline = self.baselines.iter().find(|it| it.at == time);
            baseline.map(|it| it.opening)
        };
        for interval in &mut self.intervals {
            if let Verdict::Differs(by) = &mut interval.verdict
                && let Some(from) = opening_at(interval.times.start)
                && let Some(to) = opening_at(interval.times.end)
            {
                *by = to.checked_sub(from)?;
            }
        }
        Ok(self)
    }

    /// Adapts the findings of balances that stop at a daily cut-off, and so say nothing exact about the
    /// rows near them. `totals` are the findings of the total balances, which have no cut-off.
    pub(crate) fn with_cut_off(mut self, totals: Option<Self>) -> Self {
        let Self {
            intervals,
            sums_in_doubt,
            ..
        } = totals.unwrap_or_default();
        let without_holds = |sum| SumInDoubt {
            counts_holds: false,
            ..sum
        };
        self.sums_in_doubt = sums_in_doubt.into_iter().map(without_holds).collect();
        let conflicts: Vec<_> = intervals.into_iter().filter(Interval::conflicts).collect();
        let is_clear = |times: &Range<Timestamp>| {
            let mut conflicts = conflicts.iter();
            conflicts.all(|conflict| overlap(&conflict.times, times).is_empty())
        };
        self.intervals.retain(|interval| is_clear(&interval.times));
        self.spans.retain(|span| is_clear(&span.times));
        self.intervals.extend(conflicts);
        self.intervals.sort_by_key(|it| it.times.end);
        self
    }

    pub(crate) fn sums_in_doubt(&self) -> &[SumInDoubt] {
        &self.sums_in_doubt
    }

    /// How many readings the rows do not lead to.
    pub(crate) fn misses(&self) -> usize {
        let intervals = self.intervals.iter();
        intervals.filter(|it| it.verdict != Verdict::Agrees).count()
    }

    /// The times between two readings that differ.
    pub(crate) fn differing(&self) -> impl Iterator<Item = Range<Timestamp>> {
        let differs = |interval: &&Interval| matches!(interval.verdict, Verdict::Differs(_));
        self.intervals
            .iter()
            .filter(differs)
            .map(|it| it.times.clone())
    }

    /// The answer for the times in `range`.
    pub(crate) fn outcome(&self, range: &Range<Timestamp>) -> Outcome {
        let since = |it: &Interval| Some(it.times.start).filter(|&start| start != Timestamp::MIN);
        let mut outcome = Outcome::Unchecked(match self.readings {
            0 => Obstacle::NoReading,
            1 if self.intervals.is_empty() => Obstacle::OneReading,
            _ => Obstacle::OutsideReadings,
        });
        // An interval of no length overlaps nothing, and so proves nothing.
        let is_in_range = |interval: &&Interval| !overlap(&interval.times, range).is_empty();
        for interval in self.intervals.iter().filter(is_in_range) {
            let until = interval.times.end;
            outcome = match (interval.verdict, outcome) {
                (Verdict::Differs(by), _) => {
                    return Outcome::Differs {
                        by,
                        since: since(interval),
                        until,
                    };
                }
                (Verdict::Agrees, Outcome::Reconciled { since, until: end })
                    if end == interval.times.start =>
                {
                    Outcome::Reconciled { since, until }
                }
                (Verdict::Agrees, _) => Outcome::Reconciled {
                    since: since(interval),
                    until,
                },
                (Verdict::Undecided(_), Outcome::Reconciled { .. }) => outcome,
                (Verdict::Undecided(obstacle), _) => Outcome::Unchecked(obstacle),
            };
        }
        outcome
    }

    /// The opening for the covered range at this position, as seen from the time `from`.
    pub(crate) fn opening(&self, range_index: usize, from: Timestamp) -> Option<Decimal> {
        self.base(range_index, from)
            .map(|baseline| self.best_opening(baseline))
    }

    /// Whether the openings of these times rest on more than one reading's guess: on the account's
    /// start, or on two readings that agree.
    pub(crate) fn is_anchored(&self, coverage: &AccountCoverage, times: &Range<Timestamp>) -> bool {
        let Some((range_index, _)) = coverage.only_part_of(times) else {
            return false;
        };
        let is_anchor = |it: &Baseline| it.at == Timestamp::MIN || self.is_in_agreeing_span(it);
        self.baselines
            .iter()
            .any(|it| it.range_index == range_index && is_anchor(it))
    }

    fn is_in_agreeing_span(&self, baseline: &Baseline) -> bool {
        self.spans.iter().any(|it| it.contains(baseline.at))
    }

    fn is_settled(&self, baseline: &Baseline) -> bool {
        baseline.is_certain || self.is_in_agreeing_span(baseline)
    }

    /// A reading may lack a row that was dated before it and listed later, and its own guess is then
    /// wrong. So the later readings decide, up to the first conflict: two that agree, or else a majority.
    fn best_opening(&self, baseline: &Baseline) -> Decimal {
        if self.is_settled(baseline) {
            return baseline.opening;
        }
        let conflict = self
            .intervals
            .iter()
            .find(|it| it.conflicts() && baseline.at < it.times.end);
        let times = baseline.at..conflict.map_or(Timestamp::MAX, |it| it.times.end);
        let is_near = |at, range_index| times.contains(&at) && range_index == baseline.range_index;
        let mut later = self
            .baselines
            .iter()
            .filter(|it| is_near(it.at, it.range_index));
        if let Some(settled) = later.find(|it| self.is_settled(it)) {
            return settled.opening;
        }
        let mut votes = BTreeMap::new();
        for guess in self
            .guesses
            .iter()
            .filter(|it| is_near(it.at, it.range_index))
        {
            // Of equal counts the newest wins, since it was read together with the newest rows.
            let (count, newest) = votes.entry(guess.opening).or_insert((0, guess.at));
            (*count, *newest) = (*count + 1, guess.at);
        }
        let winner = votes.into_iter().max_by_key(|&(_, support)| support);
        winner.map_or(baseline.opening, |(opening, _)| opening)
    }

    /// The reading on which an opening rests: the last up to `from`, or else the first after.
    fn base(&self, range_index: usize, from: Timestamp) -> Option<&Baseline> {
        let own = || {
            self.baselines
                .iter()
                .filter(|it| it.range_index == range_index)
        };
        own().rfind(|it| it.at <= from).or_else(|| own().next())
    }

    /// The first reading from the range's end on, or else the last, beside the ledger's balance then.
    pub(crate) fn provider_balance(
        &self,
        range: &Range<Timestamp>,
    ) -> Result<Option<ProviderBalance>, DecimalError> {
        let read = || self.baselines.iter().filter(|it| it.at != Timestamp::MIN);
        let at_end = read().find(|it| range.end.duration_since(it.at) <= SECOND);
        let Some(baseline) = at_end.or_else(|| read().next_back()) else {
            return Ok(None);
        };
        let rows = baseline.amount.checked_sub(baseline.opening)?;
        // A balance that is worked out from this very reading would agree with it whatever the rows are.
        let base = self.base(baseline.range_index, range.start);
        let base = base.filter(|base| base.at != baseline.at && self.is_settled(base));
        Ok(Some(ProviderBalance {
            at: baseline.at,
            amount: baseline.amount,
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
        let Some(span) = self.spans.iter().find(|it| it.times.contains(&times.start)) else {
            return false;
        };
        let reaches_end = times.end.duration_since(span.times.end) <= SECOND
            || self.newest_reading == Some(span.times.end);
        let is_known = |boundary| {
            placement.matches_a_balance_at(boundary)
                || span.agreement.is_certain() && !placement.is_undecided_at(boundary)
        };
        span.agreement.opening() == opening
            && reaches_end
            && is_known(times.start)
            && is_known(times.end)
    }

    /// Whether the ledger leads to the reading of this time.
    pub(crate) fn reaches(&self, reading: &Reading) -> bool {
        let mut intervals = self.intervals.iter();
        intervals.any(|it| it.times.end == reading.at && it.verdict == Verdict::Agrees)
    }
}
