use std::{borrow::Cow, fmt};

use jiff::Timestamp;
use paysluice_flow::Layout;
use paysluice_json::{Field, Kind, Parser, Value};
use paysluice_schema::{Currency, Decimal, DecimalError, Money};

use crate::{Error, Resource, currency, error::BadPage, redact::redact};

/// One object of a list. `Debug` leaves out its content.
#[derive(Clone, PartialEq, Eq)]
pub struct Object {
    /// Its id.
    pub id: String,
    /// The id of the object in which it is nested.
    pub parent: Option<String>,
    /// When it was created. A nested object that has no time of its own has its parent's.
    pub created: Option<Timestamp>,
    /// Its amount, in currency units. Without a currency, those are unknown.
    pub amount: Option<Decimal>,
    /// The currency of its amounts.
    pub currency: Option<Currency>,
    /// Its status.
    pub status: Option<String>,
    /// Its customer's id.
    pub customer: Option<String>,
    /// The whole object as Stripe sent it, less the white space between tokens.
    pub content: String,
    defect: Option<Box<BadPage>>,
}

/// How an object is read.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(crate) resource: Resource,
    pub(crate) layout: Layout,
    pub(crate) redact_secrets: bool,
    pub(crate) keeps_unreadable: bool,
    pub(crate) parent: Option<Inherited>,
}

/// What a nested object takes from its parent.
#[derive(Clone, Debug)]
pub(crate) struct Inherited {
    pub(crate) id: String,
    created: Option<Timestamp>,
    currency: Option<Currency>,
}

impl From<&Object> for Inherited {
    fn from(parent: &Object) -> Self {
        Self {
            id: parent.id.clone(),
            created: parent.created,
            currency: parent.currency,
        }
    }
}

impl Object {
    /// An object of a top-level list from its JSON, such as a stored `content`.
    ///
    /// # Errors
    /// If it would not be accepted in a response.
    pub fn parse(resource: Resource, json: &str) -> Result<Self, Error> {
        let reading = Reading {
            resource,
            layout: Layout::Typed,
            redact_secrets: false,
            keeps_unreadable: false,
            parent: None,
        };
        let mut parser = Parser::default();
        let parsed = parser.parse(json.as_bytes()).map_err(BadPage::from);
        Ok(parsed.and_then(|item| Self::read(item, &reading))?)
    }

    /// Its amount with its currency.
    pub fn money(&self) -> Option<Money> {
        Some(Money {
            amount: self.amount?,
            currency: self.currency?,
        })
    }

    /// Why it could not be read, if it comes from a [`Query::keeping_unreadable`](crate::Query::keeping_unreadable).
    pub fn defect(&self) -> Option<Error> {
        Some(BadPage::clone(self.defect.as_ref()?).into())
    }

    pub(crate) fn second(&self) -> Option<i64> {
        self.created.map(Timestamp::as_second)
    }

    pub(crate) fn read(item: Value<'_>, reading: &Reading) -> Result<Self, BadPage> {
        let (spec, parent) = (reading.resource.0, reading.parent.as_ref());
        let [id, created, columns @ ..] = item.fields([
            "id",
            spec.time.unwrap_or("created"),
            spec.amount.unwrap_or("amount"),
            "currency",
            "status",
            "customer",
        ])?;
        let id = id.required()?.text()?.into_owned();
        if id.is_empty() {
            return Err(BadPage::EmptyId);
        }
        let content = if reading.redact_secrets {
            redact(item.json())
        } else {
            item.json().into()
        };
        let created = match spec.time {
            Some(_) => time(created),
            None => Ok(parent.and_then(|parent| parent.created)),
        };
        let mut object = Self {
            id,
            parent: parent.map(|parent| parent.id.clone()),
            created: created.clone().unwrap_or_default(),
            amount: None,
            currency: None,
            status: None,
            customer: None,
            content,
            defect: None,
        };
        // The contract asks nothing of an object but its id.
        if reading.layout == Layout::Contract {
            return Ok(object);
        }
        if let Err(why) = created.and_then(|_| object.read_columns(item, columns, reading)) {
            let (id, why) = (object.id.clone(), Box::new(why));
            let defect = BadPage::Object { id, why };
            if !reading.keeps_unreadable {
                return Err(defect);
            }
            object.defect = Some(Box::new(defect));
        }
        Ok(object)
    }

    fn read_columns(
        &mut self,
        item: Value<'_>,
        [amount, currency, status, customer]: [Field<'_>; 4],
        reading: &Reading,
    ) -> Result<(), BadPage> {
        let (resource, spec) = (reading.resource, reading.resource.0);
        if resource.has_column("currency") {
            let parent = reading.parent.as_ref().filter(|_| spec.amount.is_some());
            self.currency = currency_code(currency)?.or(parent.and_then(|it| it.currency));
        }
        self.amount = match (spec.amount.and(amount.optional()), self.currency) {
            (Some(amount), Some(currency)) => Some(units(amount, currency)?),
            (Some(_), None) if spec.needs_currency => return Err(BadPage::Currency),
            (None, Some(currency)) => match spec.fractional_amount {
                Some(name) => fractional_units(item, name, currency)?,
                None => None,
            },
            (_, None) => None,
        };
        if resource.has_column("status") {
            self.status = status.optional_text()?.map(Cow::into_owned);
        }
        if resource.has_column("customer") {
            self.customer = customer.optional().map(expandable_id).transpose()?;
        }
        Ok(())
    }
}

/// A price with a fraction of a cent. Stripe allows more decimal places than a column has; such a
/// price is only in `content`.
fn fractional_units(
    item: Value<'_>,
    name: &'static str,
    currency: Currency,
) -> Result<Option<Decimal>, BadPage> {
    let [field] = item.fields([name])?;
    let Some(text) = field.optional_text()? else {
        return Ok(None);
    };
    match currency::from_fractional_minor_units(&text, currency) {
        Err(DecimalError::TooPrecise) => Ok(None),
        amount => amount.map(Some).map_err(BadPage::Amount),
    }
}

pub(crate) fn time(field: Field<'_>) -> Result<Option<Timestamp>, BadPage> {
    let Some(value) = field.optional() else {
        return Ok(None);
    };
    Timestamp::from_second(value.integer()?)
        .map(Some)
        .map_err(|_| BadPage::Created)
}

pub(crate) fn currency_code(field: Field<'_>) -> Result<Option<Currency>, BadPage> {
    let parse = |code: Cow<str>| {
        code.to_ascii_uppercase()
            .parse()
            .map_err(|_| BadPage::Currency)
    };
    field.optional_text()?.map(parse).transpose()
}

pub(crate) fn units(amount: Value<'_>, currency: Currency) -> Result<Decimal, BadPage> {
    currency::from_minor_units(amount.integer()?, currency).map_err(BadPage::Amount)
}

pub(crate) fn expandable_id(mut value: Value<'_>) -> Result<String, BadPage> {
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
