//! Which of Stripe's balances a sync keeps, and what it does when a balance is refused.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paysluice_ledger::{Evidence, Provider, Reading};
use paysluice_schema::Decimal;

use super::{first_row, readings};
use crate::{Error, run::Run};

pub(super) const DAY: i64 = 86_400;

/// Stripe's answer to a request for the balance.
pub(crate) struct StripeBalance {
    client: paysluice_stripe::Client,
    asked_at: Option<Timestamp>,
    answer: Result<paysluice_stripe::Balance, paysluice_stripe::Error>,
}

impl StripeBalance {
    /// Ask first, and list the balance transactions up to the answer's time.
    pub(crate) async fn ask(client: &paysluice_stripe::Client) -> Self {
        Self {
            client: client.clone(),
            asked_at: client.clock(),
            answer: client.balance().await,
        }
    }

    /// Stripe's clock when it answered.
    pub(crate) fn at(&self) -> Option<Timestamp> {
        Some(self.answer.as_ref().ok()?.at)
    }

    /// Stores the balance, once the balance transactions are in.
    pub(crate) async fn note(self, run: &Run) -> Result<(), Error> {
        let evidence = || readings::evidence(&run.archive, Provider::Stripe);
        let balance = match self.answer {
            Err(error) if error.is_withheld() => {
                return refused(&evidence().await?, error.into());
            }
            other => other?,
        };
        let mut amounts = BTreeMap::<_, Decimal>::new();
        for part in balance.available.iter().chain(&balance.pending) {
            let sum = amounts.entry(part.currency).or_default();
            *sum = sum
                .checked_add(part.amount)
                .map_err(paysluice_ledger::Error::from)?;
        }
        let asked_at = self
            .asked_at
            .map_or(balance.at, |time| time.min(balance.at));
        let reading = Reading::new(Provider::Stripe, asked_at..=balance.at, amounts);
        let probed = first_row::probe(run, &self.client, reading.certain_before).await;
        let evidence = evidence().await?;
        let unwanted = surplus(&evidence.readings, reading.certain_before);
        let changes = readings::changes(&run.archive, evidence, vec![reading], unwanted).await?;
        run.commit(changes).await.and(probed)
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

/// Losing the balance is an error; never having been allowed to read it is only worth a warning.
pub(super) fn refused(evidence: &Evidence, refusal: Error) -> Result<(), Error> {
    if !evidence.readings.is_empty() {
        return Err(refusal);
    }
    tracing::warn!(
        "the ledger cannot be reconciled without {}'s balance: {refusal}",
        evidence.provider
    );
    Ok(())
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
