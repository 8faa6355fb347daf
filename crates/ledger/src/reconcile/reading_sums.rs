//! Sums one book's rows between the readings, and compares each reading with the one before.

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Decimal, DecimalError};

use super::{
    findings::{Baseline, Findings, Guess, Verdict},
    openings::{Comparison, Openings, RowsInDoubt},
};
use crate::{
    Evidence, Obstacle, Reading,
    window::{Posting, earlier},
};

/// One book's rows, summed between the readings.
#[derive(Clone, Debug)]
pub(crate) struct ReadingSums {
    steps: Vec<ReadingRows>,
    /// Whether a reading may stop at a cut-off before its time.
    lags: bool,
}

/// The rows of one reading.
#[derive(Clone, Debug)]
struct ReadingRows {
    at: Timestamp,
    certain_before: Timestamp,
    expected_before: Timestamp,
    /// The net of the rows that this reading surely includes, and no earlier one surely does.
    certain: Decimal,
    doubt: RowsInDoubt,
}

/// The latest reading that later ones are compared with.
struct Anchor {
    at: Timestamp,
    /// The position of the covered range that it lies in.
    range_index: usize,
    openings: Openings,
}

impl ReadingSums {
    /// Each reading may lack the rows of the last `lag` before it.
    pub(crate) fn new(evidence: &Evidence, lag: SignedDuration) -> Self {
        let step = |reading: &Reading| ReadingRows {
            at: reading.at,
            certain_before: earlier(reading.certain_before, lag),
            expected_before: earlier(reading.expected_before(evidence.provider), lag),
            certain: Decimal::ZERO,
            doubt: RowsInDoubt::default(),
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
    pub(crate) fn compare(
        self,
        evidence: &Evidence,
        amounts: &[Decimal],
    ) -> Result<Findings, DecimalError> {
        let mut findings = Findings::new(evidence);
        let mut known = None;
        if evidence.covered.first().map(|it| it.start) == Some(Timestamp::MIN) {
            let anchor = known.insert(Anchor {
                at: Timestamp::MIN,
                range_index: 0,
                openings: Openings::zero(),
            });
            findings.add_baseline(anchor.baseline(Decimal::ZERO, Decimal::ZERO));
        }
        let (mut summed, mut previous) = (Decimal::ZERO, Timestamp::MIN);

        for ((reading, amount), step) in evidence.readings.iter().zip(amounts).zip(self.steps) {
            summed = summed.checked_add(step.certain)?;
            let range_index = evidence.covered_range_of(reading);
            let Some((range_index, covered)) =
                range_index.filter(|it| it.1.start <= step.certain_before)
            else {
                continue;
            };
            let rest = amount.checked_sub(summed)?;
            let mut openings = step.doubt.openings(rest)?;
            findings.add_guess(Guess {
                at: reading.at,
                range_index,
                opening: openings.likely(),
            });
            let before = std::mem::replace(&mut previous, reading.at);

            // Rows are missing in a gap of the coverage, so nothing is compared across one.
            if let Some(anchor) = known
                .as_ref()
                .filter(|anchor| anchor.range_index == range_index)
            {
                let times = anchor.at..reading.at;
                let by = openings.likely().checked_sub(anchor.openings.likely())?;
                let settled = (reading.confirmed && anchor.at == before)
                    || covered.end.duration_since(reading.at) >= evidence.provider.lateness();
                // A reading that neither agrees nor differs becomes the anchor only if it is more exact.
                let (verdict, next) = match anchor.openings.compare(&openings) {
                    Comparison::Agree(agreement, shared) => {
                        findings.add_agreement(times.clone(), agreement);
                        (Verdict::Agrees, Some(shared))
                    }
                    Comparison::MayAgree(shared) => {
                        (Verdict::Undecided(Obstacle::Busy), Some(shared))
                    }
                    Comparison::Conflict if settled => (Verdict::Differs(by), Some(openings)),
                    Comparison::Conflict => (Verdict::Undecided(Obstacle::Unsettled(by)), None),
                    Comparison::Unknown => {
                        let is_better = openings.tells_more_than(&anchor.openings);
                        (
                            Verdict::Undecided(Obstacle::Busy),
                            is_better.then_some(openings),
                        )
                    }
                };
                findings.add_interval(times, verdict);
                let Some(next) = next else { continue };
                openings = next;
            }
            let anchor = known.insert(Anchor {
                at: reading.at,
                range_index,
                openings,
            });
            findings.add_baseline(anchor.baseline(*amount, rest));
        }
        findings.finish()
    }
}

impl Anchor {
    fn baseline(&self, amount: Decimal, rest: Decimal) -> Baseline {
        Baseline {
            at: self.at,
            range_index: self.range_index,
            amount,
            opening: self.openings.likely(),
            is_certain: self.openings.is_certain(),
            rest,
        }
    }
}
