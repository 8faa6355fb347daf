use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use paysluice_flow::Layout;
use paysluice_json::{Field, Kind, Value};
use paysluice_schema::{Currency, Decimal, Money};

use crate::{currency, error::BadPage, redact::redact};

/// One object of a list. `Debug` leaves out its content.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Object {
    /// Its id.
    pub id: String,
    /// When it was created.
    pub created: Option<Timestamp>,
    /// Its amount, in currency units.
    pub amount: Option<Decimal>,
    /// The currency of its amounts.
    pub currency: Option<Currency>,
    /// Its status.
    pub status: Option<String>,
    /// Its customer's id.
    pub customer: Option<String>,
    /// The whole object as Stripe sent it, less the white space between tokens.
    pub content: String,
}

/// How an object is read.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) layout: Layout,
    pub(crate) redact_secrets: bool,
}

impl Object {
    /// Its amount with its currency.
    pub fn money(&self) -> Option<Money> {
        Some(Money {
            amount: self.amount?,
            currency: self.currency?,
        })
    }

    pub(crate) fn second(&self) -> Option<i64> {
        self.created.map(Timestamp::as_second)
    }

    pub(crate) fn read(item: Value<'_>, reading: Reading) -> Result<Self, BadPage> {
        let [id, created, amount, currency, status, customer] =
            item.fields(["id", "created", "amount", "currency", "status", "customer"])?;
        let id = id.required()?.text()?.into_owned();
        if id.is_empty() {
            return Err(BadPage::EmptyId);
        }
        let content = if reading.redact_secrets {
            redact(item.json())
        } else {
            item.json().into()
        };
        let created = time(created);
        let mut object = Self {
            id,
            created: created.unwrap_or_default(),
            amount: None,
            currency: None,
            status: None,
            customer: None,
            content,
        };
        // The contract asks nothing of an object but its id.
        if reading.layout == Layout::Typed {
            object.created = created?;
            object.currency = currency_code(currency)?;
            object.amount = units(amount, object.currency)?;
            object.status = status.optional_text()?.map(Cow::into_owned);
            object.customer = customer.optional().map(expandable_id).transpose()?;
        }
        Ok(object)
    }
}

fn time(field: Field<'_>) -> Result<Option<Timestamp>, BadPage> {
    let Some(value) = field.optional() else {
        return Ok(None);
    };
    Timestamp::from_second(value.integer()?)
        .map(Some)
        .map_err(|_| BadPage::Created)
}

fn currency_code(field: Field<'_>) -> Result<Option<Currency>, BadPage> {
    let parse = |code: Cow<str>| {
        code.to_ascii_uppercase()
            .parse()
            .map_err(|_| BadPage::Currency)
    };
    field.optional_text()?.map(parse).transpose()
}

fn units(amount: Field<'_>, currency: Option<Currency>) -> Result<Option<Decimal>, BadPage> {
    let Some(amount) = amount.optional() else {
        return Ok(None);
    };
    let exponent = currency::exponent(currency.ok_or(BadPage::Currency)?);
    Decimal::from_minor_units(amount.integer()?, exponent)
        .map(Some)
        .map_err(BadPage::Amount)
}

fn expandable_id(mut value: Value<'_>) -> Result<String, BadPage> {
    if value.kind() == Kind::Object {
        let [id] = value.fields(["id"])?;
        value = id.required()?;
    }
    Ok(value.text()?.into_owned())
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Object")
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}
