use std::{borrow::Cow, fmt, sync::Arc};

use jiff::Timestamp;
use paysluice_json::{Field, Parser, Value};
use paysluice_schema::Money;

use crate::{Error, error::BadPage, time};

/// One row of the report. `Debug` shows only its id.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transaction {
    /// The account that the report is about.
    pub account_number: Arc<str>,
    /// The transaction's id, which several rows may share.
    pub id: Option<String>,
    /// The id of an earlier object that it relates to, such as the payment that it refunds.
    pub reference_id: Option<String>,
    /// What happened, such as `T0006`.
    pub event_code: Option<String>,
    /// `S` for completed, `P` for pending, `D` for denied, `V` for reversed, or another letter.
    pub status: Option<String>,
    /// When it began.
    pub initiated: Option<Timestamp>,
    /// When it last changed.
    pub updated: Option<Timestamp>,
    /// The gross amount.
    pub amount: Option<Money>,
    /// The fee, whose currency may be another.
    pub fee: Option<Money>,
    /// The balance that it left in its currency, if PayPal tells it in a form that can be read.
    pub ending_balance: Option<Money>,
    /// The whole row as PayPal sent it, less the white space between tokens.
    pub content: String,
}

impl Transaction {
    /// A row from its JSON, such as a stored `content`.
    ///
    /// # Errors
    /// If it would not be accepted in a response.
    pub fn parse(account_number: &str, json: &str) -> Result<Self, Error> {
        let mut parser = Parser::default();
        let parsed = parser.parse(json.as_bytes()).map_err(BadPage::from);
        let row = parsed.and_then(|item| Self::read(item, &account_number.into()));
        row.map_err(|why| Error::new(why.into(), None))
    }

    pub(crate) fn read(item: Value<'_>, account_number: &Arc<str>) -> Result<Self, BadPage> {
        let [info] = item.fields(["transaction_info"])?;
        let [
            id,
            reference_id,
            event_code,
            status,
            initiated,
            updated,
            amount,
            fee,
        ] = info.required()?.fields([
            "transaction_id",
            "paypal_reference_id",
            "transaction_event_code",
            "transaction_status",
            "transaction_initiation_date",
            "transaction_updated_date",
            "transaction_amount",
            "fee_amount",
        ])?;
        let text = |field: Field| field.optional_text().map(|text| text.map(Cow::into_owned));
        Ok(Self {
            account_number: account_number.clone(),
            id: text(id)?,
            // The contract does not read it, so it cannot make a row invalid.
            reference_id: text(reference_id).unwrap_or_default(),
            event_code: text(event_code)?,
            status: text(status)?,
            initiated: optional_time(initiated)?,
            updated: optional_time(updated)?,
            amount: optional_money(amount)?,
            fee: optional_money(fee)?,
            ending_balance: ending_balance(info.required()?),
            content: item.json().to_owned(),
        })
    }
}

/// The contract does not read it, so it cannot make a row invalid, even by appearing twice.
fn ending_balance(info: Value<'_>) -> Option<Money> {
    let [balance] = info.fields(["ending_balance"]).ok()?;
    optional_money(balance).ok()?
}

pub(crate) fn required_time(field: Field<'_>) -> Result<Timestamp, BadPage> {
    time::parse_reported(&field.required()?.text()?).ok_or(BadPage::Time(field.name()))
}

fn optional_time(field: Field<'_>) -> Result<Option<Timestamp>, BadPage> {
    field.optional().map(|_| required_time(field)).transpose()
}

pub(crate) fn optional_money(field: Field<'_>) -> Result<Option<Money>, BadPage> {
    let Some(money) = field.optional() else {
        return Ok(None);
    };
    let name = field.name();
    let [value, currency] = money.fields(["value", "currency_code"])?;
    let inside = |error| BadPage::Inside(name, error);
    let value = value.required().and_then(Value::text).map_err(inside)?;
    let currency = currency.required().and_then(Value::text).map_err(inside)?;
    Ok(Some(Money {
        amount: value.parse().map_err(|why| BadPage::Amount(name, why))?,
        currency: currency.parse().map_err(|_| BadPage::Currency(name))?,
    }))
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
