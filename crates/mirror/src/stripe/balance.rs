//! Which of Stripe's balances a sync keeps.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paysluice_ledger::{Provider, Reading};
use paysluice_schema::Decimal;

use super::{clock::Clock, first_row, list_position::DAY};
use crate::{Destination, Error, books};

/// Stripe's answer to a request for the balance.
pub(super) struct StripeBalance {
    client: paysluice_stripe::Client,
    asked_at: Option<Timestamp>,
    answer: Result<paysluice_stripe::Balance, paysluice_stripe::Error>,
    is_misdated: bool,
}

impl StripeBalance {
    /// Ask first, and list the balance transactions up to the answer's time.
    pub(super) async fn ask(client: &paysluice_stripe::Client) -> Self {
        Self {
            client: client.clone(),
            asked_at: client.clock(),
            answer: client.balance().await,
            is_misdated: false,
        }
    }

    /// A balance with a wrong time would contradict the ledger for good, so it is not used.
    pub(super) fn agreeing_with(self, clock: &Clock) -> Self {
        let is_misdated = self
            .at()
            .is_some_and(|at| !clock.agrees_with(at.as_second()));
        Self {
            is_misdated,
            ..self
        }
    }

    /// Stripe's clock when it answered.
    pub(super) fn at(&self) -> Option<Timestamp> {
        Some(self.answer.as_ref().ok()?.at).filter(|_| !self.is_misdated)
    }

    /// Stores the balance, once the balance transactions are in.
    pub(super) async fn note(self, destination: &Destination) -> Result<(), Error> {
        let evidence = async || books::evidence(destination, &destination.positions().await?).await;
        let balance = match self.answer {
            Err(error) if error.is_withheld() => {
                return books::refused_balance(&evidence().await?, error.into());
            }
            Ok(_) if self.is_misdated => return Ok(()),
            other => other?,
        };
        let mut amounts = BTreeMap::<_, Decimal>::new();
        for part in balance.available.iter().chain(&balance.pending) {
            let sum = amounts.entry(part.currency).or_default();
            *sum = sum.checked_add(part.amount)?;
        }
        let asked_at = self
            .asked_at
            .map_or(balance.at, |time| time.min(balance.at));
        let reading = Reading::new(Provider::Stripe, asked_at..=balance.at, amounts);
        let probed = first_row::probe(destination, &self.client, reading.certain_before).await;
        let evidence = evidence().await?;
        let unwanted = surplus(&evidence.readings, reading.certain_before);
        let changes = books::note_balances(destination, evidence, vec![reading], unwanted).await?;
        destination.commit(changes).await.and(probed)
    }
}

/// Of the readings before `settled`, the first of each day and the last of all are enough.
fn surplus(readings: &[Reading], settled: Timestamp) -> Vec<Timestamp> {
    let day = |reading: &Reading| reading.at.as_second().div_euclid(DAY);
    let is_surplus =
        |[before, own, after]: &[Reading; 3]| day(before) == day(own) && after.at < settled;
    readings
        .array_windows()
        .filter(|three| is_surplus(three))
        .map(|[_, own, _]| own.at)
        .collect()
}

/// Removes the balances that a clock which was ahead has dated.
pub(super) async fn forget_later_than(
    destination: &Destination,
    now: Timestamp,
) -> Result<(), Error> {
    let evidence = books::evidence(destination, &destination.positions().await?).await?;
    let later = evidence
        .readings
        .iter()
        .map(|it| it.at)
        .filter(|&at| at > now);
    books::forget_balances(destination, later.collect()).await
}

/// Call it once every row is known to be Stripe's. Balances that they contradict, while they join an
/// earlier one to a later one, then came with a wrong time, or before a row that Stripe dated back.
pub(super) async fn forget_misdated(destination: &Destination) -> Result<(), Error> {
    let evidence = books::evidence(destination, &destination.positions().await?).await?;
    let differing = books::audit(destination, evidence.clone(), None)
        .await?
        .differing;
    let (readings, mut misdated) = (&evidence.readings, Vec::new());
    for times in &differing {
        if misdated.contains(&times.start) {
            continue;
        }
        // The balances can only come right again where they differ once more, or in the newest.
        let may_be_right = |it: &&Reading| {
            differing.iter().any(|other| other.end == it.at) || readings.last() == Some(it)
        };
        for later in readings
            .iter()
            .filter(|it| times.end < it.at)
            .filter(may_be_right)
        {
            let mut around = evidence.clone();
            around
                .readings
                .retain(|it| it.at == times.start || it.at == later.at);
            let since = around.narrow_to(later.at);
            if books::audit(destination, around, since)
                .await?
                .confirmed
                .last()
                == Some(&true)
            {
                let between = readings.iter().map(|it| it.at);
                misdated.extend(between.filter(|at| (times.end..later.at).contains(at)));
                break;
            }
        }
    }
    for at in &misdated {
        tracing::warn!(
            "removed Stripe's balance of {at}, which came with a wrong time or before a late row"
        );
    }
    books::forget_balances(destination, misdated).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frequent_syncs_leave_one_balance_a_day_and_the_latest_few() {
        let mut readings = Vec::new();
        for second in (0..3 * DAY).step_by(900) {
            let at = Timestamp::from_second(second).unwrap();
            let new = Reading::new(Provider::Stripe, at..=at, []);
            let unwanted = surplus(&readings, new.certain_before);
            readings.retain(|reading| !unwanted.contains(&reading.at));
            readings.push(new);
        }
        let seconds: Vec<_> = readings
            .iter()
            .map(|reading| reading.at.as_second())
            .collect();
        let last_hour = (1..=6).rev().map(|quarters| 3 * DAY - quarters * 900);
        let expected = [0, DAY, 2 * DAY].into_iter().chain(last_hour);
        assert_eq!(seconds, expected.collect::<Vec<_>>());
    }
}
