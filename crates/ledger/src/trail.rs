//! Follows one book from each of the provider's readings to the next.

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Decimal, DecimalError};

use crate::{
    Evidence, Obstacle, Reading,
    findings::{Findings, Footing, Guess, Verdict},
    openings::{Comparison, Doubt, Openings},
    window::{Posting, earlier},
};

/// One book's rows, summed between the readings.
#[derive(Clone, Debug)]
pub(crate) struct Trail {
    steps: Vec<Step>,
    /// Whether a reading may stop at a cut-off before its time.
    lags: bool,
}

/// The rows of one reading.
#[derive(Clone, Debug)]
struct Step {
    at: Timestamp,
    certain_before: Timestamp,
    expected_before: Timestamp,
    /// The net of the rows that it is the first to include for sure.
    certain: Decimal,
    doubt: Doubt,
}

/// The latest reading that later ones are compared with.
struct Anchor {
    at: Timestamp,
    /// The position of its range in the coverage.
    stretch: usize,
    openings: Openings,
}

impl Trail {
    /// Each reading may lack the rows of the last `lag` before it.
    pub(crate) fn new(evidence: &Evidence, lag: SignedDuration) -> Self {
        let step = |reading: &Reading| Step {
            at: reading.at,
            certain_before: earlier(reading.certain_before, lag),
            expected_before: earlier(reading.expected_before(evidence.provider), lag),
            certain: Decimal::ZERO,
            doubt: Doubt::default(),
        };
        Self {
            steps: evidence.readings.iter().map(step).collect(),
            lags: !lag.is_zero(),
        }
    }

    pub(crate) fn add(&mut self, row: &Posting) -> Result<(), DecimalError> {
        let (began, moved_by) = (row.window.earliest, row.window.latest);
        let first = self.steps.partition_point(|step| step.at < began);
        for step in &mut self.steps[first..] {
            if moved_by < step.certain_before {
                step.certain = step.certain.checked_add(row.net)?;
                break;
            }
            if self.lags && row.is_ordered {
                step.doubt.add_near_cut_off(began, row.net);
            } else if moved_by < step.expected_before {
                step.doubt.add_expected(began, row.net)?;
            } else {
                step.doubt.add_close(began, row.net)?;
            }
        }
        Ok(())
    }

    /// `amounts` has the balance of each of the evidence's readings.
    pub(crate) fn follow(
        self,
        evidence: &Evidence,
        amounts: &[Decimal],
    ) -> Result<Findings, DecimalError> {
        let mut findings = Findings::new(evidence);
        let mut known = None;
        if evidence.covered.first().map(|it| it.start) == Some(Timestamp::MIN) {
            let anchor = known.insert(Anchor {
                at: Timestamp::MIN,
                stretch: 0,
                openings: Openings::zero(),
            });
            findings.add_footing(anchor.footing(Decimal::ZERO, Decimal::ZERO));
        }
        let (mut summed, mut previous) = (Decimal::ZERO, Timestamp::MIN);

        for ((reading, amount), step) in evidence.readings.iter().zip(amounts).zip(self.steps) {
            summed = summed.checked_add(step.certain)?;
            let stretch = evidence.stretch_of(reading);
            let Some((stretch, covered)) = stretch.filter(|it| it.1.start <= step.certain_before)
            else {
                continue;
            };
            let rest = amount.checked_sub(summed)?;
            let mut openings = step.doubt.openings(rest)?;
            findings.add_guess(Guess {
                at: reading.at,
                stretch,
                opening: openings.likely(),
            });
            let before = std::mem::replace(&mut previous, reading.at);

            // Rows are missing in a gap of the coverage, so nothing is compared across one.
            if let Some(anchor) = known.as_ref().filter(|anchor| anchor.stretch == stretch) {
                let times = anchor.at..reading.at;
                let by = openings.likely().checked_sub(anchor.openings.likely())?;
                let settled = (reading.confirmed && anchor.at == before)
                    || covered.end.duration_since(reading.at) >= evidence.provider.lateness();
                // A reading that neither agrees nor differs is passed over, if the anchor is the better.
                let (verdict, next) = match anchor.openings.compare(&openings) {
                    Comparison::Agree(agreement, shared) => {
                        findings.add_agreement(times.clone(), agreement);
                        (Verdict::Agrees, Some(shared))
                    }
                    Comparison::MayAgree(shared) => (Verdict::Open(Obstacle::Busy), Some(shared)),
                    Comparison::Conflict if settled => (Verdict::Differs(by), Some(openings)),
                    Comparison::Conflict => (Verdict::Open(Obstacle::Unsettled(by)), None),
                    Comparison::Unknown => {
                        let is_better = openings.tells_more_than(&anchor.openings);
                        (Verdict::Open(Obstacle::Busy), is_better.then_some(openings))
                    }
                };
                findings.add_leg(times, verdict);
                let Some(next) = next else { continue };
                openings = next;
            }
            let anchor = known.insert(Anchor {
                at: reading.at,
                stretch,
                openings,
            });
            findings.add_footing(anchor.footing(*amount, rest));
        }
        findings.finish()
    }
}

impl Anchor {
    fn footing(&self, amount: Decimal, rest: Decimal) -> Footing {
        Footing {
            at: self.at,
            stretch: self.stretch,
            amount,
            opening: self.openings.likely(),
            is_certain: self.openings.is_certain(),
            rest,
        }
    }
}
