//! The providers' own balances, and how far they may lag behind the rows.

use std::{
    collections::BTreeMap,
    ops::{Range, RangeInclusive},
};

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Currency, Decimal, DecimalError};
use paysluice_stripe::Resource;

use crate::{Provider, window::earlier};

/// How long a movement usually takes, at most, to reach the balance.
const USUAL_BALANCE_DELAY: SignedDuration = SignedDuration::from_secs(5);

/// What a provider's part of the ledger is checked against.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Evidence {
    /// Whose it is.
    pub provider: Provider,
    /// The times for which the ledger holds every row: in order, apart, and starting at
    /// [`Timestamp::MIN`] if it goes back to the account's first day.
    pub covered: Vec<Range<Timestamp>>,
    /// The provider's own balances, oldest first.
    pub readings: Vec<Reading>,
}

impl Evidence {
    /// Keeps only what is needed to compare each reading from `time` on with the one before it.
    /// Returns the time from which rows still matter, or `None` if all do.
    pub fn narrow_to(&mut self, time: Timestamp) -> Option<Timestamp> {
        let base = self.readings.iter().rposition(|it| it.at < time)?;
        let since = earlier(
            self.readings[base].certain_before,
            self.provider.cut_off_lag(),
        );
        self.readings.drain(..base);
        self.covered.retain(|covered| since < covered.end);
        for covered in &mut self.covered {
            covered.start = covered.start.max(since);
        }
        Some(since)
    }

    /// The covered range with whose rows a reading can be compared, and its position.
    pub(crate) fn covered_range_of(&self, reading: &Reading) -> Option<(usize, &Range<Timestamp>)> {
        let mut ranges = self.covered.iter().enumerate();
        ranges.find(|(_, covered)| covered.contains(&reading.certain_before))
    }
}

/// An account's balances, as the provider gave them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The time of the balances, by the provider's clock. Later movements are not in them.
    pub at: Timestamp,
    /// Earlier movements are in them. Those from here to `at` may or may not be.
    pub certain_before: Timestamp,
    /// The balance in each currency. It is 0 in all others.
    pub amounts: BTreeMap<Currency, Decimal>,
    /// PayPal's total balances, which also have what is withheld.
    pub totals: BTreeMap<Currency, Decimal>,
    /// What PayPal withheld, where it said.
    pub withheld: BTreeMap<Currency, Decimal>,
    /// Whether the rows added up from the previous reading to this one when it was stored. If so,
    /// rows that the provider lists late cannot explain a later difference.
    pub confirmed: bool,
}

impl Reading {
    /// Balances that the provider gave for some instant in `during`.
    pub fn new(
        provider: Provider,
        during: RangeInclusive<Timestamp>,
        amounts: impl IntoIterator<Item = (Currency, Decimal)>,
    ) -> Self {
        Self {
            at: *during.end(),
            certain_before: earlier(*during.start(), provider.longest_balance_delay()),
            amounts: amounts.into_iter().collect(),
            totals: BTreeMap::new(),
            withheld: BTreeMap::new(),
            confirmed: false,
        }
    }

    /// Earlier movements are expected in it, though they are certain only before `certain_before`.
    pub(crate) fn expected_before(&self, provider: Provider) -> Timestamp {
        let asked_at = self
            .certain_before
            .checked_add(provider.longest_balance_delay());
        let expected = asked_at.and_then(|time| time.checked_sub(USUAL_BALANCE_DELAY));
        expected
            .unwrap_or(self.certain_before)
            .max(self.certain_before)
    }

    pub(crate) fn amount(&self, currency: Currency) -> Decimal {
        self.amounts.get(&currency).copied().unwrap_or_default()
    }

    /// `None` if the reading has an amount in this currency and no total.
    pub(crate) fn total(&self, currency: Currency) -> Option<Decimal> {
        let unlisted = (!self.amounts.contains_key(&currency)).then_some(Decimal::ZERO);
        self.totals.get(&currency).copied().or(unlisted)
    }

    /// The total less what is withheld, since neither stops at a cut-off. If the reading lacks them,
    /// its amount.
    pub(crate) fn not_withheld(&self, currency: Currency) -> Result<Decimal, DecimalError> {
        match self.totals.get(&currency).zip(self.withheld.get(&currency)) {
            Some((total, &withheld)) => total.checked_sub(withheld),
            None => Ok(self.amount(currency)),
        }
    }
}

impl Provider {
    /// How long after its own time a row may first be in a balance.
    fn longest_balance_delay(self) -> SignedDuration {
        match self {
            Self::PayPal => SignedDuration::ZERO,
            // Nothing says that a row reaches the balance sooner than it reaches the list.
            Self::Stripe => self.lateness(),
        }
    }

    /// How long after its own time a row may first be listed.
    pub fn lateness(self) -> SignedDuration {
        match self {
            Self::PayPal => SignedDuration::from_hours(24),
            Self::Stripe => Resource::BALANCE_TRANSACTIONS.lateness(),
        }
    }

    /// How far a balance that stops at a daily cut-off may trail the rows.
    pub fn cut_off_lag(self) -> SignedDuration {
        match self {
            // A day is this long when the clocks go back.
            Self::PayPal => SignedDuration::from_hours(25),
            Self::Stripe => SignedDuration::ZERO,
        }
    }
}
