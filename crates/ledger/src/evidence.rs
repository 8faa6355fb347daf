use std::{
    collections::BTreeMap,
    ops::{Range, RangeInclusive},
};

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Currency, Decimal};

use crate::Provider;

/// How long a movement usually takes, at most, to reach the balance.
const MOMENT: SignedDuration = SignedDuration::from_secs(5);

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

/// An account's balances, as the provider gave them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// The time of the balances, by the provider's clock. Later movements are not in them.
    pub at: Timestamp,
    /// Earlier movements are in them. Those from here to `at` may or may not be.
    pub certain_before: Timestamp,
    /// The balance in each currency. It is 0 in all others.
    pub amounts: BTreeMap<Currency, Decimal>,
    /// Whether the ledger led here from the reading before when this one was stored. If so, rows
    /// that the provider lists late cannot explain a difference.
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
            certain_before: during
                .start()
                .checked_sub(provider.doubt())
                .unwrap_or(Timestamp::MIN),
            amounts: amounts.into_iter().collect(),
            confirmed: false,
        }
    }

    /// Earlier movements are expected in it, though they are certain only before `certain_before`.
    pub(crate) fn expected_before(&self, provider: Provider) -> Timestamp {
        let asked_at = self.certain_before.checked_add(provider.doubt());
        let expected = asked_at.and_then(|time| time.checked_sub(MOMENT));
        expected
            .unwrap_or(self.certain_before)
            .max(self.certain_before)
    }

    /// Whether it can be compared with the rows of this covered range.
    pub(crate) fn is_about(&self, covered: &Range<Timestamp>) -> bool {
        covered.start <= self.certain_before && self.certain_before <= covered.end
    }
}

impl Provider {
    /// How long after its own time a row may first be in a balance.
    fn doubt(self) -> SignedDuration {
        match self {
            Self::PayPal => SignedDuration::ZERO,
            // Nothing says that a row reaches the balance sooner than it reaches the list.
            Self::Stripe => self.lateness(),
        }
    }

    /// How long after its own time a row may first be listed.
    pub(crate) fn lateness(self) -> SignedDuration {
        match self {
            Self::PayPal => SignedDuration::from_hours(24),
            Self::Stripe => SignedDuration::from_mins(10),
        }
    }
}
