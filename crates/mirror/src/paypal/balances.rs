//! Which of PayPal's balances a sync asks for and keeps.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use futures_util::{StreamExt, stream};
use jiff::{SignedDuration, Timestamp, ToSpan, tz::Offset};
use paysluice_ledger::{Evidence, Provider, Reading};
use paysluice_paypal::{Balances, Client, Reason};

use serde::{Deserialize, Serialize};

use super::clock::{DAY, KEPT_FOR};
use crate::{
    Change, Coverage, Destination, Error,
    books::{self, BALANCES, Differs},
    positions::Position,
};

/// A late row changes PayPal's balances from its own time on, so recent ones are asked for again.
const LOOK_BACK: SignedDuration = SignedDuration::from_hours(8 * 24);
/// A daily job may start a little early.
const DAILY: SignedDuration = SignedDuration::from_secs(DAY - 1_800);
const AT_ONCE: usize = 4;

/// What earlier syncs have done about the balances.
#[derive(Default, Serialize, Deserialize)]
struct BalanceHistory {
    /// When all rows were last compared with the balances.
    checked_at: Option<Timestamp>,
    /// When balances were last asked for again because the rows differed from them.
    asked_again_at: Option<Timestamp>,
    /// The times for which PayPal gave the balance of a later one.
    answered_later: BTreeSet<Timestamp>,
}

impl Position for BalanceHistory {
    const NAME: &'static str = "inquiries";
}

/// Asks for the balances that are missing or recent; with `again`, for all that PayPal still has.
///
/// It compares all rows with them daily, and in every sync while they differ. A difference may lie
/// in the balances, so those around it are then asked for again, at most daily.
pub(super) async fn note_balances(
    destination: &Destination,
    client: &Client,
    again: bool,
) -> Result<(), Error> {
    let mut inquiry = BalanceRequests::new(destination, client).await?;
    let due = inquiry.times(|time| again || inquiry.is_recent(time) || !inquiry.is_answered(time));
    inquiry.ask(due).await?;

    let Differs(differed) = destination.positions().await?.or_default(BALANCES)?;
    let Some(now) = client.clock().filter(|_| !inquiry.stored().is_empty()) else {
        return Ok(());
    };
    let is_due =
        |last: Option<Timestamp>| last.is_none_or(|last| now.duration_since(last).abs() >= DAILY);
    if !differed && !is_due(inquiry.earlier.checked_at) {
        return Ok(());
    }
    let mut differing = books::find_differences(destination).await?;
    let mut around = inquiry.around(&differing);
    if !around.is_empty() && is_due(inquiry.earlier.asked_again_at) {
        while !around.is_empty() {
            inquiry.ask(around).await?;
            differing = books::find_differences(destination).await?;
            around = inquiry.around(&differing);
            // The difference has moved on, so any other balance may be stale too.
            if !around.is_empty() {
                around = inquiry.times(|_| true);
            }
        }
        inquiry.earlier.asked_again_at = Some(now);
    }
    inquiry.earlier.checked_at = Some(now);
    let differs = !differing.is_empty();
    let changes = vec![
        Change::save(BALANCES, &inquiry.earlier)?,
        Change::save(BALANCES, &Differs(differs))?,
    ];
    destination.commit(changes).await
}

/// One run's requests for balances.
struct BalanceRequests<'a> {
    destination: &'a Destination,
    client: &'a Client,
    evidence: Evidence,
    wanted: BTreeSet<Timestamp>,
    asked: BTreeSet<Timestamp>,
    earlier: BalanceHistory,
}

impl<'a> BalanceRequests<'a> {
    async fn new(destination: &'a Destination, client: &'a Client) -> Result<Self, Error> {
        let positions = destination.positions().await?;
        let evidence = books::evidence(destination, &positions).await?;
        let wanted: BTreeSet<_> = evidence.covered.iter().flat_map(wanted_times).collect();
        let mut earlier: BalanceHistory = positions.or_default(BALANCES)?;
        earlier.answered_later.retain(|time| wanted.contains(time));
        Ok(Self {
            earlier,
            destination,
            client,
            evidence,
            wanted,
            asked: BTreeSet::new(),
        })
    }

    fn stored(&self) -> &[Reading] {
        &self.evidence.readings
    }

    /// The stored reading that stands for a wanted time.
    fn reading_for(&self, time: Timestamp) -> Option<&Reading> {
        self.stored().iter().find(|reading| reading.at >= time)
    }

    /// A reading without its totals is asked for again.
    fn is_answered(&self, time: Timestamp) -> bool {
        self.reading_for(time).is_some_and(|reading| {
            (reading.at == time || self.earlier.answered_later.contains(&time))
                && reading.totals.len() == reading.amounts.len()
        })
    }

    fn is_covered(&self, time: Timestamp) -> bool {
        self.evidence.covered.iter().any(|it| it.contains(&time))
    }

    fn is_recent(&self, time: Timestamp) -> bool {
        let last = self.stored().last();
        last.is_some_and(|last| last.at.duration_since(time) < LOOK_BACK)
    }

    /// The wanted times that `pick` accepts, that PayPal still serves and this run has not asked for.
    fn times(&self, pick: impl Fn(Timestamp) -> bool) -> Vec<Timestamp> {
        let now = self.client.clock();
        let is_served = |time| now.is_none_or(|now| now.duration_since(time) < KEPT_FOR);
        let unasked = self.wanted.difference(&self.asked).copied();
        unasked.filter(|&it| is_served(it) && pick(it)).collect()
    }

    /// Those [`Self::times`] whose readings bound these stretches or lie within them.
    fn around(&self, stretches: &Coverage) -> Vec<Timestamp> {
        let touches = |reading: &Reading| {
            let mut stretches = stretches.ranges().iter();
            stretches.any(|it| it.start <= reading.at && reading.at <= it.end)
        };
        self.times(|time| self.reading_for(time).is_some_and(touches))
    }

    /// Stores the answers, and removes the readings that stand for no wanted time any more.
    async fn ask(&mut self, times: Vec<Timestamp>) -> Result<(), Error> {
        self.asked.extend(&times);
        let client = self.client;
        let mut answers = stream::iter(times)
            .map(|time| async move { (time, client.balances(time).await) })
            .buffered(AT_ONCE);
        let (mut new, mut needing_old) = (BTreeMap::new(), self.wanted.clone());
        while let Some((time, answer)) = answers.next().await {
            match answer {
                Ok(balances) => {
                    let at = balances.as_of;
                    self.earlier
                        .answered_later
                        .extend((at != time).then_some(time));
                    // One from beyond the coverage is of use only to a later sync.
                    if self.is_covered(at) {
                        needing_old.remove(&time);
                    }
                    new.insert(at, reading(&balances));
                }
                Err(error) if matches!(error.reason(), Reason::NotReady | Reason::TooOld) => {}
                Err(error)
                    if error.reason() == Reason::MissingPermission
                        || error.status() == Some(404) =>
                {
                    return books::refused_balance(&self.evidence, error.into());
                }
                Err(error) => return Err(error.into()),
            }
        }
        if new.is_empty() {
            return Ok(());
        }

        let kept = needing_old.iter().filter_map(|&it| self.reading_for(it));
        let mut kept: BTreeSet<_> = kept.map(|reading| reading.at).collect();
        let stored = || self.stored().iter().map(|reading| reading.at);
        if needing_old == self.wanted {
            kept.extend(stored().rfind(|&at| self.is_covered(at)));
        }
        let unwanted = stored().filter(|at| !kept.contains(at)).collect();
        let (destination, new) = (self.destination, new.into_values().collect());
        let mut changes =
            books::note_balances(destination, self.evidence.clone(), new, unwanted).await?;
        changes.push(Change::save(BALANCES, &self.earlier)?);
        destination.commit(changes).await?;
        self.evidence = books::evidence(destination, &destination.positions().await?).await?;
        Ok(())
    }
}

fn reading(balances: &Balances) -> Reading {
    let mut reading = Reading::new(Provider::PayPal, balances.as_of..=balances.as_of, []);
    for balance in &balances.currencies {
        let currency = balance.currency;
        // Holds are rows of the ledger, and only the available balance follows them.
        let available = balance.available.unwrap_or(balance.total);
        reading.amounts.insert(currency, available);
        reading.totals.insert(currency, balance.total);
        let withheld = balance.withheld.map(|amount| (currency, amount));
        reading.withheld.extend(withheld);
    }
    reading
}

/// Both ends of a range, the start of each month, the first time whose daily cut-off lies within
/// the range, and a time so old that no row before it is late.
fn wanted_times(covered: &Range<Timestamp>) -> Vec<Timestamp> {
    let last = covered.end.as_second() - 1;
    let recent = [last - last.rem_euclid(DAY) - DAY, last].map(Timestamp::from_second);
    let first_month = Offset::UTC
        .to_datetime(covered.start)
        .date()
        .first_of_month();
    let months = first_month
        .series(1.month())
        .map_while(|first| Offset::UTC.to_timestamp(first.into()).ok())
        .take_while(|&time| time < covered.end);
    let times = months
        .chain(recent.into_iter().flatten())
        .chain([covered.start])
        .chain(covered.start.checked_add(Provider::PayPal.cut_off_lag()));
    times.filter(|time| covered.contains(time)).collect()
}
