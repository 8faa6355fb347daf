//! Money on its way to the merchant's bank, and the rows that it was made of.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp, civil::Date};
use paysluice_schema::{Decimal, DecimalError};

use crate::{Book, BookStatement, Error, Movement, Owner, Periods, Provider, Sums};

/// A payout whose arrival is unknown is taken to have arrived after this long.
const LONGEST_TRANSIT: SignedDuration = SignedDuration::from_hours(14 * 24);

/// One payout or withdrawal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Payout {
    /// Whose it is.
    pub owner: Owner,
    /// The balance that it left.
    pub book: Book,
    /// Its id at the provider.
    pub id: Option<String>,
    /// What made it.
    pub kind: PayoutKind,
    /// What the bank gets. It is negative if the provider drew money from the bank.
    pub amount: Decimal,
    /// When it left the balance. `None` if only its return is in the ledger.
    pub sent_at: Option<Timestamp>,
    /// When it came back, and how much of it.
    pub returned: Option<(Timestamp, Decimal)>,
    /// The day on which the provider expects it at the bank.
    pub arrival: Option<Date>,
    /// The provider's word for how it stands, if that is stored.
    pub stated_status: Option<String>,
    /// The rows that it paid out.
    pub sums: Sums,
    /// Whether they add up to it.
    pub explanation: Explanation,
}

/// What made a payout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PayoutKind {
    /// Stripe's schedule, which pays out whole rows.
    Automatic,
    /// Someone asked Stripe for a sum.
    Manual,
    /// A withdrawal from PayPal.
    Withdrawal,
    /// Stripe's list of payouts is not synced, and no row is linked to it.
    Unknown,
}

/// Whether a payout's rows add up to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Explanation {
    /// They do, to the last digit.
    AddsUp,
    /// It is this much more than they are.
    Differs(Decimal),
    /// It is a manual payout or a withdrawal: a sum that is made of no particular rows.
    NothingToMatch,
    /// The provider has not named its rows yet, or the key may not read them.
    NotLinked,
    /// Some of its rows are from times that are not synced.
    RowsNotSynced,
}

/// A row of the category `payout`.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct PayoutRow {
    pub movement: Movement,
    pub booked_at: Timestamp,
    pub source_id: Option<String>,
    pub code: Option<String>,
    pub reference: Option<String>,
}

impl PayoutRow {
    fn is_return(&self) -> bool {
        match self.movement.book.provider {
            Provider::Stripe => self.code.as_deref() != Some("payout"),
            Provider::PayPal => self.movement.gross > Decimal::ZERO,
        }
    }

    fn payout_id(&self) -> Option<&String> {
        match self.movement.book.provider {
            Provider::PayPal if !self.is_return() => self.source_id.as_ref(),
            _ => self.reference.as_ref().or(self.source_id.as_ref()),
        }
    }
}

impl PayoutKind {
    /// `automatic`, `manual`, `withdrawal` or `unknown`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Automatic => "automatic",
            Self::Manual => "manual",
            Self::Withdrawal => "withdrawal",
            Self::Unknown => "unknown",
        }
    }
}

impl Payout {
    /// The payouts behind one account's rows, oldest first, each with its return.
    pub fn from_rows(mut rows: Vec<PayoutRow>) -> Vec<Self> {
        rows.sort_by_key(|row| (row.is_return(), row.booked_at));
        let (mut payouts, mut unreturned) = (Vec::new(), HashMap::new());
        for row in &rows {
            let key = (row.movement.book, row.payout_id());
            if !row.is_return() {
                unreturned.insert(key, payouts.len());
                payouts.push(Self::new(row, Some(row.booked_at), -row.movement.gross));
                continue;
            }
            let position = unreturned.remove(&key).unwrap_or_else(|| {
                payouts.push(Self::new(row, None, row.movement.gross));
                payouts.len() - 1
            });
            payouts[position].returned = Some((row.booked_at, row.movement.gross));
        }
        // Unlike `sort_by_key`, this makes no second copy of these large values.
        payouts.sort_by_cached_key(|payout| payout.sent_at.or(payout.returned_at()));
        payouts
    }

    fn new(row: &PayoutRow, sent_at: Option<Timestamp>, amount: Decimal) -> Self {
        let (kind, explanation) = match row.movement.book.provider {
            Provider::Stripe => (PayoutKind::Unknown, Explanation::NotLinked),
            Provider::PayPal => (PayoutKind::Withdrawal, Explanation::NothingToMatch),
        };
        Self {
            owner: Owner::default(),
            book: row.movement.book,
            id: row.payout_id().cloned(),
            kind,
            amount,
            sent_at,
            returned: None,
            arrival: None,
            stated_status: None,
            sums: Sums::default(),
            explanation,
        }
    }

    /// Records that it is a manual payout, which has no rows to match.
    pub fn mark_manual(&mut self) {
        (self.kind, self.explanation) = (PayoutKind::Manual, Explanation::NothingToMatch);
    }

    /// Compares it with the rows that the provider names for it.
    ///
    /// # Errors
    /// If the difference is beyond DECIMAL(38,9).
    pub fn compare_with(&mut self, sums: Sums) -> Result<(), DecimalError> {
        (self.kind, self.sums) = (PayoutKind::Automatic, sums);
        self.explanation = match self.amount.checked_sub(sums.net)? {
            Decimal::ZERO => Explanation::AddsUp,
            by => Explanation::Differs(by),
        };
        Ok(())
    }

    /// How much more it is than its rows, if that is a difference.
    pub fn difference(&self) -> Option<Decimal> {
        match self.explanation {
            Explanation::Differs(by) => Some(by),
            _ => None,
        }
    }

    /// When it came back.
    pub fn returned_at(&self) -> Option<Timestamp> {
        self.returned.map(|(time, _)| time)
    }

    /// The provider's status; without that, `sent` or `returned`.
    pub fn status(&self) -> &str {
        let seen = self.returned.map_or("sent", |_| "returned");
        self.stated_status.as_deref().unwrap_or(seen)
    }

    /// Whether it was sent, came back or was due at the bank in the range.
    pub fn is_within(&self, periods: &Periods) -> bool {
        let is_in_range = |time| periods.range().contains(&time);
        self.is_sent_or_due_in(periods) || self.returned_at().is_some_and(is_in_range)
    }

    /// Whether it was sent or due at the bank in the range.
    pub fn is_sent_or_due_in(&self, periods: &Periods) -> bool {
        let midnight = |day: Date| periods.zone.to_timestamp(day.into()).ok();
        let times = [self.sent_at, self.arrival.and_then(midnight)];
        times
            .iter()
            .flatten()
            .any(|time| periods.range().contains(time))
    }
}

impl BookStatement {
    /// Gives each line what is in transit at its end. `payouts` are all of the account's.
    ///
    /// # Errors
    /// If a sum is beyond DECIMAL(38,9).
    pub fn set_in_transit(&mut self, payouts: &[Payout], periods: &Periods) -> Result<(), Error> {
        let book = self.check.book;
        // PayPal does not tell when a withdrawal arrives.
        if book.provider == Provider::PayPal {
            return Ok(());
        }
        let own = Vec::from_iter(payouts.iter().filter(|payout| payout.book == book));
        for line in self.lines.iter_mut().chain([&mut self.total]) {
            line.in_transit = in_transit(&own, line.end, periods.last_date(line.end))?;
        }
        Ok(())
    }
}

fn in_transit(
    payouts: &[&Payout],
    end: Timestamp,
    last_day: Date,
) -> Result<Option<Decimal>, DecimalError> {
    let mut sum = Decimal::ZERO;
    for payout in payouts {
        let has_returned = payout.returned_at().is_some_and(|time| time < end);
        let Some(sent_at) = payout.sent_at.filter(|&time| time < end && !has_returned) else {
            continue;
        };
        match payout.arrival {
            Some(arrival) if arrival > last_day => sum = sum.checked_add(payout.amount)?,
            None if end.duration_since(sent_at) < LONGEST_TRANSIT => return Ok(None),
            _ => {}
        }
    }
    Ok(Some(sum))
}
