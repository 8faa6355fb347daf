use std::{borrow::Cow, fmt, sync::Arc};

use jiff::Timestamp;
use paysluice_json::{DeserializeError, Field, Parser, Value};
use paysluice_schema::{CellError, FromCell, Money};
use serde::Deserialize;

use crate::{
    Error,
    error::{BadPage, Cause},
    time,
    window::Span,
};

/// PayPal's ids have up to 24 characters. Longer text in their place could be anything.
const LONGEST_SHOWN_ID: usize = 32;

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
    /// Set if the row is malformed. Such a row never reaches the caller.
    pub(crate) flaw: Option<Box<Flaw>>,
}

/// What is wrong with a row, and which response it came in.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Flaw {
    pub(crate) why: BadPage,
    pub(crate) debug_id: Option<String>,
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

    /// The value in one column of its table, as a `String`, [`Decimal`](crate::Decimal) or
    /// [`Timestamp`]. A null is `None`. [`Transaction::schema`] has the columns.
    ///
    /// It builds the whole row, so for many columns of many rows [`Transaction::batch`] is quicker.
    ///
    /// # Errors
    /// If there is no such column, or it holds another type.
    pub fn get<T: FromCell>(&self, column: &str) -> Result<Option<T>, CellError> {
        Self::batch(vec![self.clone()])?.get(0, column)
    }

    /// Its `content` as a type of your own.
    ///
    /// # Errors
    /// If it does not fit that type.
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T, DeserializeError> {
        paysluice_json::deserialize(&self.content)
    }

    /// How a message names it, such as `the transaction 4XK20917RM553081B`.
    pub fn label(&self) -> String {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        let is_id =
            |id: &&str| (1..=LONGEST_SHOWN_ID).contains(&id.len()) && id.bytes().all(is_plain);
        match self.id.as_deref().filter(is_id) {
            Some(id) => format!("the transaction {id}"),
            None => "a transaction with no usable id".into(),
        }
    }

    /// The error for a read that cannot leave a row out.
    pub(crate) fn error(&self, why: BadPage, debug_id: Option<String>) -> Error {
        let row = self.label();
        Error::new(Cause::BadRow { row, why }, debug_id)
    }

    /// Gives the row a flaw, unless one of its times lies in the window that gave it.
    pub(crate) fn require_time_in(&mut self, window: Span) {
        let mut times = self.initiated.into_iter().chain(self.updated);
        if !times.any(|time| window.contains(time.as_second())) {
            self.flaw.get_or_insert(Flaw::new(BadPage::Unplaceable));
            (self.initiated, self.updated) = (None, None);
        }
    }

    /// A malformed row gets a flaw, and keeps its id and its times so that it can be reported.
    pub(crate) fn read_or_salvage(item: Value<'_>, account_number: &Arc<str>) -> Self {
        let why = match Self::read(item, account_number) {
            Ok(row) => return row,
            Err(why) => why,
        };
        let field = |name| {
            let [info] = item.fields(["transaction_info"]).ok()?;
            let [field] = info.optional()?.fields([name]).ok()?;
            Some(field)
        };
        let id = field("transaction_id").and_then(|id| id.optional_text().ok()?);
        let time = |name| optional_time(field(name)?).ok();
        // PayPal may filter by the time that cannot be read, so the other alone places nothing.
        let times = time("transaction_initiation_date").zip(time("transaction_updated_date"));
        let (initiated, updated) = times.unwrap_or_default();
        Self {
            account_number: account_number.clone(),
            id: id.map(Cow::into_owned),
            reference_id: None,
            event_code: None,
            status: None,
            initiated,
            updated,
            amount: None,
            fee: None,
            ending_balance: None,
            content: item.json().to_owned(),
            flaw: Some(Flaw::new(why)),
        }
    }

    fn read(item: Value<'_>, account_number: &Arc<str>) -> Result<Self, BadPage> {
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
            flaw: None,
        })
    }
}

impl Flaw {
    fn new(why: BadPage) -> Box<Self> {
        Box::new(Self {
            why,
            debug_id: None,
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
