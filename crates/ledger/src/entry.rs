use std::fmt;

use jiff::Timestamp;
use paysluice_schema::{Currency, Decimal, DecimalError};

use crate::{BalanceType, Category, Provider};

/// One balance in one currency: the only thing within which amounts are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Book {
    /// Who holds it.
    pub provider: Provider,
    /// Which of the account's balances it is.
    pub balance: BalanceType,
    /// Its currency.
    pub currency: Currency,
}

impl Book {
    /// How many decimal places its currency's amounts are usually written with.
    pub fn decimal_places(self) -> usize {
        let smallest = paysluice_stripe::from_minor_units(1, self.currency).unwrap_or_default();
        smallest.to_string().len().saturating_sub("0.".len())
    }
}

impl fmt::Display for Book {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.provider, self.currency)?;
        match self.balance {
            BalanceType::Payments => Ok(()),
            side => write!(f, " ({} balance)", side.name()),
        }
    }
}

/// The part of an [`Entry`] that sums need. Amounts are signed by their effect on the balance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Movement {
    /// The balance that moved.
    pub book: Book,
    /// When the movement began.
    pub occurred_at: Timestamp,
    /// When the provider last changed its record, if that was later. The balance may have moved
    /// only then, as with a bank debit that cleared.
    pub changed_at: Option<Timestamp>,
    /// What the movement was for.
    pub category: Category,
    /// The amount before the fee.
    pub gross: Decimal,
    /// Negative when charged, positive when given back.
    pub fee: Decimal,
}

impl Movement {
    /// `gross + fee`.
    ///
    /// # Errors
    /// If that is beyond DECIMAL(38,9).
    pub fn net(&self) -> Result<Decimal, DecimalError> {
        self.gross.checked_add(self.fee)
    }
}

/// One row of the ledger. `Debug` shows only its source's id.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// What it does to a balance.
    pub movement: Movement,
    /// The merchant's account at the provider, if known.
    pub account: Option<String>,
    /// The id of the provider's record. PayPal's may repeat.
    pub source_id: Option<String>,
    /// PayPal's event code, or Stripe's reporting category.
    pub code: Option<String>,
    /// The id of the related object.
    pub reference: Option<String>,
    /// Free text, perhaps a payer's.
    pub description: Option<String>,
    /// The balance that it left, if its record tells.
    pub ending_balance: Option<Decimal>,
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("source_id", &self.source_id)
            .finish_non_exhaustive()
    }
}
