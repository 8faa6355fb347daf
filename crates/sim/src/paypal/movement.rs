//! Rows whose contents a test or the shop chooses.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::TimeSpelling;
use super::statement::Entry;
use crate::order::Person;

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
    pub(super) updated: Option<i64>,
    pub(super) id: Option<String>,
    pub(super) late: Duration,
    pub(super) reference: Option<String>,
    pub(super) person: Option<Person>,
    /// Fields of `transaction_info` as JSON text, or left out.
    fields: BTreeMap<String, Option<String>>,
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
            updated: None,
            id: None,
            late: Duration::ZERO,
            reference: None,
            person: None,
            fields: BTreeMap::new(),
        }
    }

    /// Adds a fee, which is negative when it is charged.
    pub fn fee(self, amount: i64) -> Self {
        let currency = self.currency.clone();
        self.fee_in(&currency, amount)
    }

    /// Adds a fee that moves the balance of another currency.
    pub(crate) fn fee_in(mut self, currency: &str, amount: i64) -> Self {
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

    /// Sets both times to this Unix second, unless [`updated`](Self::updated) gives one of them.
    pub fn at(mut self, second: i64) -> Self {
        self.at = Some(second);
        self
    }

    /// Sets `transaction_updated_date` to this Unix second.
    pub fn updated(mut self, second: i64) -> Self {
        self.updated = Some(second);
        self
    }

    /// Sets `transaction_id`, so that ids can repeat, or sort against the order of their rows.
    pub fn id(mut self, id: &str) -> Self {
        self.id = Some(id.into());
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
    pub fn subject(self, text: &str) -> Self {
        self.text("transaction_subject", text)
    }

    /// Sets a field of `transaction_info` that holds text, such as `invoice_id`.
    pub fn text(self, field: &str, text: &str) -> Self {
        self.raw(field, &json!(text).to_string())
    }

    /// Sets a field of `transaction_info` that tells a part of the amount, such as
    /// `sales_tax_amount`.
    pub fn part(self, field: &str, amount: i64) -> Self {
        let json = money(&self.currency, amount).to_string();
        self.raw(field, &json)
    }

    /// Sets a field of `transaction_info` to this JSON, byte for byte. The row keeps its place in
    /// the report and its effect on the balance, whatever the text says.
    ///
    /// ```
    /// use paysluice_sim::Movement;
    ///
    /// let sale = Movement::new("T0006", "USD", 500);
    /// let half_an_emoji = sale.clone().raw("transaction_note", r#""Thanks \ud83d""#);
    /// let no_number = sale.clone().raw("fee_amount", r#"{"currency_code":"USD","value":"n/a"}"#);
    /// let no_time = sale.raw("transaction_updated_date", r#""yesterday""#);
    /// ```
    pub fn raw(mut self, field: &str, json: &str) -> Self {
        self.fields.insert(field.into(), Some(json.into()));
        self
    }

    /// Leaves out a field of `transaction_info`, such as `ending_balance`.
    pub fn without(mut self, field: &str) -> Self {
        self.fields.insert(field.into(), None);
        self
    }

    /// Decides the payer of this row and of those that refer to it.
    pub(crate) fn by(mut self, person: Option<Person>) -> Self {
        self.person = person;
        self
    }

    /// Whether both have the same effect on the balances.
    pub(super) fn moves_as(&self, other: &Self) -> bool {
        (&self.currency, self.amount, &self.fee) == (&other.currency, other.amount, &other.fee)
            && (self.moves_balance, self.is_hold()) == (other.moves_balance, other.is_hold())
    }

    /// Whether another party is involved, as in payments and refunds.
    pub(super) fn has_payer(&self) -> bool {
        self.code.starts_with("T00") || matches!(&*self.code, "T1106" | "T1107" | "T1300")
    }

    /// Whether goods go to the payer.
    pub(super) fn is_shipped(&self) -> bool {
        self.fields.contains_key("shipping_amount")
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
    ) -> String {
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
        if let Some(balance) = balance {
            info["ending_balance"] = money(&self.currency, balance);
            info["available_balance"] = money(&self.currency, balance);
        }
        let usual = info.as_object().into_iter().flatten();
        let mut fields: BTreeMap<_, _> = usual
            .map(|(name, value)| (name.clone(), Some(value.to_string())))
            .collect();
        fields.extend(self.fields.clone());
        let members: Vec<_> = fields
            .into_iter()
            .filter_map(|(name, value)| Some(format!("{}:{}", json!(name), value?)))
            .collect();
        format!("{{{}}}", members.join(","))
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
