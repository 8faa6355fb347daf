//! Follows one book from each of the provider's readings to the next.

use std::ops::Range;

use jiff::Timestamp;
use paysluice_schema::{Currency, Decimal, DecimalError};

use crate::{
    Evidence, Movement, Obstacle, Outcome, Reading,
    openings::{Comparison, Doubt, Openings},
    periods::overlap,
};

/// One book's rows, summed between the readings.
#[derive(Debug)]
pub(crate) struct Trail {
    /// For each reading: the net of the rows that it is the first to include for sure, and those
    /// that it may include.
    steps: Vec<(Decimal, Doubt)>,
}

impl Trail {
    pub(crate) fn new(readings: &[Reading]) -> Self {
        Self {
            steps: vec![Default::default(); readings.len()],
        }
    }

    pub(crate) fn add(&mut self, readings: &[Reading], row: &Movement) -> Result<(), DecimalError> {
        let net = row.net()?;
        let moved_by = row.changed_at.unwrap_or(row.occurred_at);
        let first = readings.partition_point(|reading| reading.at < row.occurred_at);
        for (reading, (certain, doubt)) in readings.iter().zip(&mut self.steps).skip(first) {
            if moved_by < reading.certain_before {
                *certain = certain.checked_add(net)?;
                break;
            }
            if moved_by < reading.expected_before(row.book.provider) {
                doubt.add_expected(row.occurred_at, net)?;
            } else {
                doubt.add_close(row.occurred_at, net)?;
            }
        }
        Ok(())
    }

    pub(crate) fn follow(
        self,
        evidence: &Evidence,
        currency: Currency,
    ) -> Result<Findings, DecimalError> {
        let mut findings = Findings::default();
        let mut summed = Decimal::ZERO;
        let mut known = (evidence.covered.first())
            .filter(|covered| covered.start == Timestamp::MIN)
            .map(|_| Anchor {
                at: Timestamp::MIN,
                stretch: 0,
                openings: Openings::zero(),
            });
        findings.anchors.extend(known.as_ref().map(Anchor::summary));
        let mut previous = Timestamp::MIN;

        for (reading, (certain, doubt)) in evidence.readings.iter().zip(self.steps) {
            summed = summed.checked_add(certain)?;
            let mut stretches = evidence.covered.iter().enumerate();
            let Some((stretch, covered)) = stretches.find(|(_, range)| reading.is_about(range))
            else {
                continue;
            };
            findings.readings += 1;
            let amount = reading.amounts.get(&currency).copied().unwrap_or_default();
            let mut openings = doubt.openings(amount.checked_sub(summed)?)?;
            let before = std::mem::replace(&mut previous, reading.at);

            // Rows are missing in a gap of the coverage, so nothing is compared across one.
            if let Some(anchor) = known.as_ref().filter(|anchor| anchor.stretch == stretch) {
                let by = openings.likely().checked_sub(anchor.openings.likely())?;
                let settled = (reading.confirmed && anchor.at == before)
                    || covered.end.duration_since(reading.at) >= evidence.provider.lateness();
                // A reading that neither agrees nor differs is passed over, if the anchor is the better.
                let (verdict, next) = match anchor.openings.compare(&openings) {
                    Comparison::Agree(shared) => (Verdict::Agrees, Some(shared)),
                    Comparison::MayAgree(shared) => (Verdict::Open(Obstacle::Busy), Some(shared)),
                    Comparison::Conflict if settled => (Verdict::Differs(by), Some(openings)),
                    Comparison::Conflict => (Verdict::Open(Obstacle::Unsettled(by)), None),
                    Comparison::Unknown => (Verdict::Open(Obstacle::Busy), None),
                };
                findings.legs.push(Leg {
                    times: anchor.at..reading.at,
                    verdict,
                });
                let Some(next) = next else { continue };
                openings = next;
            }
            let anchor = known.insert(Anchor {
                at: reading.at,
                stretch,
                openings,
            });
            findings.anchors.push(anchor.summary());
        }
        Ok(findings)
    }
}

/// The latest reading that later ones are compared with.
struct Anchor {
    at: Timestamp,
    /// The position of its range in the coverage.
    stretch: usize,
    openings: Openings,
}

impl Anchor {
    fn summary(&self) -> Footing {
        Footing {
            at: self.at,
            stretch: self.stretch,
            opening: self.openings.likely(),
        }
    }
}

struct Footing {
    at: Timestamp,
    stretch: usize,
    opening: Decimal,
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Agrees,
    Differs(Decimal),
    Open(Obstacle),
}

/// From one reading to a later one.
struct Leg {
    times: Range<Timestamp>,
    verdict: Verdict,
}

/// What the readings say about one book.
#[derive(Default)]
pub(crate) struct Findings {
    legs: Vec<Leg>,
    anchors: Vec<Footing>,
    readings: usize,
}

impl Findings {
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

    /// What to add to the net of all earlier rows to get a balance in this range of the coverage.
    /// It rests on the last reading up to `from`, or else the first after.
    pub(crate) fn opening(&self, stretch: usize, from: Timestamp) -> Option<Decimal> {
        let own = || {
            self.anchors
                .iter()
                .filter(|anchor| anchor.stretch == stretch)
        };
        let nearest = own()
            .rfind(|anchor| anchor.at <= from)
            .or_else(|| own().next());
        nearest.map(|anchor| anchor.opening)
    }

    /// Whether the ledger leads from a reading up to `time` to one after it, and has not gone
    /// astray since `from`.
    pub(crate) fn confirms(&self, from: Timestamp, time: Timestamp) -> bool {
        let astray = |leg: &Leg| {
            matches!(leg.verdict, Verdict::Differs(_))
                && from < leg.times.end
                && leg.times.start <= time
        };
        let spans = |leg: &Leg| leg.verdict == Verdict::Agrees && leg.times.contains(&time);
        self.legs.iter().any(spans) && !self.legs.iter().any(astray)
    }

    /// Whether the ledger leads to the reading of this time.
    pub(crate) fn reaches(&self, reading: &Reading) -> bool {
        (self.legs.iter()).any(|leg| leg.times.end == reading.at && leg.verdict == Verdict::Agrees)
    }
}
