//! The result of reconciling one book, and its wording.

use std::fmt;

use jiff::Timestamp;
use paysluice_schema::Decimal;

use crate::{Book, Owner, Provider};

/// Whether one book adds up to the provider's own balances. It displays as one sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Whose book it is.
    pub owner: Owner,
    /// What was checked.
    pub book: Book,
    /// The answer.
    pub outcome: Outcome,
}

/// The answer of a [`Check`]. A `since` of `None` is the account's first day, with a balance of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Outcome {
    /// The balance at `since`, plus the ledger's net, is the balance at `until`.
    Reconciled {
        since: Option<Timestamp>,
        until: Timestamp,
    },
    /// From `since` to `until`, the provider's balance rose `by` more than the ledger's net.
    /// If several intervals differ, this is the earliest.
    Differs {
        by: Decimal,
        since: Option<Timestamp>,
        until: Timestamp,
    },
    /// The stored balances prove neither.
    Unchecked(Obstacle),
}

/// Why a book cannot be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Obstacle {
    /// No balance is stored for the times that the ledger covers.
    NoReading,
    /// One balance proves nothing unless the ledger goes back to the account's first day.
    OneReading,
    /// The times asked for do not lie between two stored balances.
    OutsideReadings,
    /// The newest balance is off by this much, which rows that are not listed yet may explain.
    Unsettled(Decimal),
    /// Too many rows came just before the balance was read to tell which of them it includes.
    Busy,
    /// Only the payments balance is compared.
    SideBalance,
}

impl Outcome {
    /// `reconciled`, `differs` or `unchecked`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Reconciled { .. } => "reconciled",
            Self::Differs { .. } => "differs",
            Self::Unchecked(_) => "unchecked",
        }
    }
}

impl Check {
    /// Whether the ledger and the provider's balances disagree.
    pub fn differs(&self) -> bool {
        matches!(self.outcome, Outcome::Differs { .. })
    }

    /// Whether it differs, and syncing from an earlier time may end that: PayPal can list a payment
    /// outside the times in which it moved the balance.
    pub fn may_need_earlier_start(&self) -> bool {
        self.differs() && self.book.provider == Provider::PayPal
    }

    /// The book's name, with its account's id if there are several.
    pub fn subject(&self) -> String {
        match self.owner.shown_id() {
            Some(id) => format!("{} of {id}", self.book),
            None => self.book.to_string(),
        }
    }

    /// The answer in words, without the book's name.
    pub fn verdict(&self) -> String {
        self.verdict_with(&|time| time.to_string())
    }

    /// As [`Self::verdict`], with the times as `show` writes them.
    pub fn verdict_with(&self, show: &dyn Fn(Timestamp) -> String) -> String {
        let (provider, currency) = (self.book.provider, self.book.currency);
        let start =
            |since: Option<Timestamp>| since.map_or_else(|| "the account's start".to_owned(), show);
        match self.outcome {
            Outcome::Reconciled { since, until } => {
                format!("reconciled from {} to {}", start(since), show(until))
            }
            Outcome::Differs { by, since, until } => format!(
                "differs by {by} {currency} ({provider}'s balance less the ledger's) between {} and {}",
                start(since),
                show(until)
            ),
            Outcome::Unchecked(obstacle) => {
                format!("cannot be checked: {}", obstacle.reason(self.book))
            }
        }
    }
}

impl Obstacle {
    fn reason(self, book: Book) -> String {
        let (provider, currency) = (book.provider, book.currency);
        let more_balances = match provider {
            Provider::PayPal => "sync again later, with a --since before the range",
            // Stripe tells no past balance, so a later one proves nothing about earlier times.
            Provider::Stripe => "sync with a --since before the account's first payment",
        };
        match self {
            Self::NoReading => format!(
                "no balance of {provider}'s is stored for these times; sync, with credentials that may read it"
            ),
            Self::OneReading => format!(
                "only one balance of {provider}'s is stored, and not the whole history; {more_balances}"
            ),
            Self::OutsideReadings => format!(
                "the range does not lie between two stored balances of {provider}'s; {more_balances}"
            ),
            Self::Unsettled(by) => format!(
                "{provider}'s newest balance is {by} {currency} off, but it may not have listed \
                 every row yet; sync again {}",
                match provider {
                    Provider::PayPal => "in a day",
                    Provider::Stripe => "in an hour",
                }
            ),
            Self::Busy => "too much moved while the balance was read; sync again when it is quieter, or run `paysluice verify`".to_owned(),
            Self::SideBalance => "only the payments balance is compared".to_owned(),
        }
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject(), self.verdict())
    }
}
