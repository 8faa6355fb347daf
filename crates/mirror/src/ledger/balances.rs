//! Which of the providers' balances a sync asks for and keeps.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp, ToSpan, tz::Offset};
use paysluice_ledger::{Evidence, Provider, Reading};
use paysluice_schema::Decimal;

use super::readings;
use crate::{Error, run::Run};

const DAY: i64 = 86_400;
/// PayPal's three years, less a margin at their moving edge.
const PAYPAL_KEEPS: SignedDuration = SignedDuration::from_hours(3 * 365 * 24);
/// A late row changes PayPal's balances from its own time on, so recent ones are asked for again.
const PAYPAL_LOOK_BACK: SignedDuration = SignedDuration::from_hours(8 * 24);
const AT_ONCE: usize = 4;

/// Stripe's answer to a request for the balance.
pub(crate) struct StripeBalance {
    asked_at: Option<Timestamp>,
    answer: Result<paysluice_stripe::Balance, paysluice_stripe::Error>,
}

impl StripeBalance {
    /// Ask first, and list the balance transactions up to the answer's time.
    pub(crate) async fn ask(client: &paysluice_stripe::Client) -> Self {
        Self {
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
        let evidence = readings::evidence(&run.archive, Provider::Stripe).await?;
        let balance = match self.answer {
            Err(error) if error.is_withheld() => {
                return refused(&evidence, error.into());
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
        let unwanted = surplus(&evidence.readings, reading.certain_before);
        readings::store(run, evidence, vec![reading], unwanted).await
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

/// Asks for the balances that are missing or recent; with `again`, for all that PayPal still has.
pub(crate) async fn note_paypal_balances(
    run: &Run,
    client: &paysluice_paypal::Client,
    again: bool,
) -> Result<(), Error> {
    let evidence = readings::evidence(&run.archive, Provider::PayPal).await?;
    let wanted: BTreeSet<_> = evidence.covered.iter().flat_map(paypal_times).collect();
    let stored: BTreeSet<_> = evidence.readings.iter().map(|reading| reading.at).collect();
    let now = client.clock();
    let is_due = |&&time: &&Timestamp| {
        let is_recent = stored
            .last()
            .is_some_and(|last| last.duration_since(time) < PAYPAL_LOOK_BACK);
        let is_served = now.is_none_or(|now| now.duration_since(time) < PAYPAL_KEEPS);
        is_served && (again || is_recent || !stored.contains(&time))
    };
    let due: Vec<_> = wanted.iter().filter(is_due).copied().collect();
    let mut answers = stream::iter(due)
        .map(|time| client.balances(time))
        .buffered(AT_ONCE);
    let mut new = Vec::new();
    while let Some(answer) = answers.next().await {
        match answer {
            Ok(balances) => {
                // Holds are rows of the ledger, and only the available balance follows them.
                let amounts = (balances.currencies.iter())
                    .map(|it| (it.currency, it.available.unwrap_or(it.total)));
                new.push(Reading::new(
                    Provider::PayPal,
                    balances.as_of..=balances.as_of,
                    amounts,
                ));
            }
            Err(error) if error.is_not_ready() || error.is_too_old() => {}
            Err(error) if error.is_forbidden() || error.status() == Some(404) => {
                return refused(&evidence, error.into());
            }
            Err(error) => return Err(error.into()),
        }
    }
    let unwanted = stored.difference(&wanted).copied().collect();
    readings::store(run, evidence, new, unwanted).await
}

/// Both ends of a range, the start of each month, and a time so old that no row before it is late.
fn paypal_times(covered: &Range<Timestamp>) -> Vec<Timestamp> {
    let last = covered.end.as_second() - 1;
    let recent = [last - last.rem_euclid(DAY) - DAY, last].map(Timestamp::from_second);
    let first_month = Offset::UTC
        .to_datetime(covered.start)
        .date()
        .first_of_month();
    let months = (first_month.series(1.month()))
        .map_while(|first| Offset::UTC.to_timestamp(first.into()).ok())
        .take_while(|&time| time < covered.end);
    let times = months
        .chain(recent.into_iter().flatten())
        .chain([covered.start]);
    times.filter(|time| covered.contains(time)).collect()
}

/// Losing the balance is an error; never having been allowed to read it is only worth a warning.
fn refused(evidence: &Evidence, refusal: Error) -> Result<(), Error> {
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
        assert_eq!(seconds, [0, DAY, 2 * DAY, 3 * DAY - 1800, 3 * DAY - 900]);
    }
}
