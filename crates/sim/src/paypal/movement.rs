//! Rows whose contents a test or the shop chooses.

use std::time::Duration;

use serde_json::{Value, json};

use super::TimeSpelling;
use super::statement::Entry;

/// A row to add to a [`PayPalAccount`](crate::PayPalAccount). Amounts are in minor units, signed
/// by their effect on the account.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Movement {
    pub(super) code: String,
    pub(super) currency: String,
    pub(super) amount: i64,
    pub(super) fee: Option<(String, i64)>,
    pub(super) status: char,
    pub(super) moves_balance: bool,
    pub(super) at: Option<i64>,
    pub(super) late: Duration,
    pub(super) reference: Option<String>,
    subject: Option<String>,
}

/// How a report shows that a row has a new status. PayPal does not say which is true.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Settlement {
    /// The row keeps both of its times.
    InPlace,
    /// The row gets a new update time, which moves it if reports filter by that.
    Moved,
    /// The row stays as it was, and one with the same id appears now.
    SecondRow,
}

impl Movement {
    /// A completed row, now, with an event code such as `T0006` and no fee.
    pub fn new(code: &str, currency: &str, amount: i64) -> Self {
        Self {
            code: code.into(),
            currency: currency.into(),
            amount,
            fee: None,
            status: 'S',
            moves_balance: true,
            at: None,
            late: Duration::ZERO,
            reference: None,
            subject: None,
        }
    }

    /// Adds a fee, which is negative when it is charged.
    pub fn fee(self, amount: i64) -> Self {
        let currency = self.currency.clone();
        self.fee_in(&currency, amount)
    }

    /// Adds a fee that moves the balance of another currency.
    pub fn fee_in(mut self, currency: &str, amount: i64) -> Self {
        self.fee = Some((currency.into(), amount));
        self
    }

    /// Sets the status letter, which by itself says nothing of the balance.
    pub fn status(mut self, status: char) -> Self {
        self.status = status;
        self
    }

    /// Moves no balance, so only `balance_affecting_records_only=N` returns it.
    pub fn unbooked(mut self) -> Self {
        self.moves_balance = false;
        self
    }

    /// Sets both times to this Unix second.
    pub fn at(mut self, second: i64) -> Self {
        self.at = Some(second);
        self
    }

    /// Keeps the row out of reports until this long after its time. Balances count it at once.
    pub fn late(mut self, delay: Duration) -> Self {
        self.late = delay;
        self
    }

    /// Sets `paypal_reference_id`.
    pub fn refers_to(mut self, id: &str) -> Self {
        self.reference = Some(id.into());
        self
    }

    /// Sets `transaction_subject`.
    pub fn subject(mut self, text: &str) -> Self {
        self.subject = Some(text.into());
        self
    }

    /// Whether another party is involved, as in payments and refunds.
    pub(super) fn has_payer(&self) -> bool {
        self.code.starts_with("T00") || matches!(&*self.code, "T1106" | "T1107" | "T1300")
    }

    /// Whether the money stays in the total balance, as withheld.
    pub(super) fn is_hold(&self) -> bool {
        let group = self.code.get(..3);
        matches!(group, Some("T15" | "T21")) || matches!(&*self.code, "T1105" | "T1110" | "T1111")
    }

    /// The row's `transaction_info`.
    pub(super) fn info(
        &self,
        id: &str,
        entry: Entry,
        balance: Option<i64>,
        spelling: TimeSpelling,
    ) -> Value {
        let time = |second| {
            let mut text = String::new();
            spelling.push(second, &mut text);
            text
        };
        let mut info = json!({
            "transaction_id": id,
            "transaction_event_code": self.code,
            "transaction_initiation_date": time(entry.initiated),
            "transaction_updated_date": time(entry.updated),
            "transaction_amount": money(&self.currency, self.amount),
            "transaction_status": self.status,
            "protection_eligibility": "02",
        });
        if let Some((currency, fee)) = &self.fee {
            info["fee_amount"] = money(currency, *fee);
        }
        if let Some(reference) = &self.reference {
            info["paypal_reference_id"] = reference.as_str().into();
            info["paypal_reference_id_type"] = "TXN".into();
        }
        if let Some(subject) = &self.subject {
            info["transaction_subject"] = subject.as_str().into();
        }
        if let Some(balance) = balance {
            info["ending_balance"] = money(&self.currency, balance);
            info["available_balance"] = money(&self.currency, balance);
        }
        info
    }
}

pub(super) fn money(currency: &str, minor_units: i64) -> Value {
    let decimals = match currency {
        "JPY" | "HUF" | "TWD" => 0,
        "TND" => 3,
        _ => 2,
    };
    let width = decimals + 1;
    let mut value = format!("{:0width$}", minor_units.unsigned_abs());
    if decimals > 0 {
        value.insert(value.len() - decimals, '.');
    }
    if minor_units < 0 {
        value.insert(0, '-');
    }
    json!({ "currency_code": currency, "value": value })
}
