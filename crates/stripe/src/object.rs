use std::{borrow::Cow, cell::RefCell, fmt, mem, sync::Arc};

use jiff::Timestamp;
use paysluice_columns::Row;
use paysluice_flow::Layout;
use paysluice_json::{DeserializeError, Edited, Editor, Field, Kind, Parser, Value};
use paysluice_schema::{CellError, Currency, Decimal, DecimalError, FromCell, Money};
use serde::Deserialize;

use crate::{
    Error, Query, Resource, Scrubber, currency, details,
    error::BadPage,
    harmless,
    redact::{redact, redacted},
};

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
    /// [`Resource::batch`] finds its cells by their offsets in it, so change it only afterwards.
    pub content: String,
    pub(crate) resource: Resource,
    /// The cells of [`Resource::columns`], which point into `content`.
    pub(crate) cells: Row,
    discounts: Vec<Object>,
    defect: Option<Box<BadPage>>,
}

/// How an object is read from its JSON.
#[derive(Clone, Debug)]
pub(crate) struct ReadOptions {
    pub(crate) resource: Resource,
    pub(crate) layout: Layout,
    pub(crate) redact_secrets: bool,
    pub(crate) keeps_unreadable: bool,
    pub(crate) skips_columns: bool,
    pub(crate) takes_discounts: bool,
    pub(crate) scrubber: Option<Arc<Scrubber>>,
    pub(crate) parent: Option<ParentFields>,
}

impl ReadOptions {
    pub(crate) fn of(query: &Query) -> Self {
        Self {
            resource: query.resource,
            layout: Layout::Typed,
            redact_secrets: false,
            keeps_unreadable: query.keeps_unreadable,
            skips_columns: query.skips_columns,
            takes_discounts: query.has_details,
            scrubber: query.scrubber.clone(),
            parent: None,
        }
    }
}

/// What a nested object takes from its parent.
#[derive(Clone, Debug)]
pub(crate) struct ParentFields {
    pub(crate) id: String,
    created: Option<Timestamp>,
    currency: Option<Currency>,
}

impl From<&Object> for ParentFields {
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
        let options = ReadOptions::of(&Query::new(resource));
        Ok(with_parser(json, |item| Self::read(item, &options))?)
    }

    /// The list that it was read from.
    pub fn resource(&self) -> Resource {
        self.resource
    }

    /// The value in one column of its table, as a `String`, `bool`, `i64`, [`Decimal`], [`Currency`]
    /// or [`Timestamp`]. [`Resource::schema`] has the columns. As in a table, it is `None` where the
    /// field is null, missing or not of the column's type; [`Self::deserialize`] tells those apart.
    ///
    /// It builds the whole row, so for many columns of many objects [`Resource::batch`] is quicker.
    ///
    /// # Errors
    /// If there is no such column, or it holds another type.
    pub fn get<T: FromCell>(&self, column: &str) -> Result<Option<T>, CellError> {
        // The caller may have changed `content`, and with it the offsets of the cells.
        let cells = with_parser(&self.content, |it| Ok(self.read_cells(it)));
        let object = Self {
            cells: cells.unwrap_or_default(),
            ..self.clone()
        };
        self.resource.batch(vec![object])?.get(0, column)
    }

    /// Its `content` as a type of your own. Amounts there are Stripe's integers of minor units.
    ///
    /// # Errors
    /// If it does not fit that type.
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T, DeserializeError> {
        paysluice_json::deserialize(&self.content)
    }

    /// Hashes or drops its personal data, and that of its discounts.
    pub fn scrub(&mut self, scrubber: &Scrubber) {
        let kind = self.resource.kind();
        let scrubbed = with_parser(&self.content, |it| Ok(scrubber.scrub(it, harmless(), kind)));
        (self.cells, self.content) = match scrubbed {
            Ok(scrubbed) => (self.read_cells(scrubbed.value()), scrubbed.into_json()),
            // Nothing tells which parts of it are harmless.
            Err(_) => (Row::default(), "{}".to_owned()),
        };
        for discount in &mut self.discounts {
            discount.scrub(scrubber);
        }
    }

    /// The discounts that it names, if it comes from a [`Query::with_details`]. One may come twice.
    pub fn take_discounts(&mut self) -> Vec<Self> {
        mem::take(&mut self.discounts)
    }

    /// Those discounts, without taking them.
    pub fn discounts(&self) -> &[Self] {
        &self.discounts
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let discounts: usize = self.discounts.iter().map(Self::bytes).sum();
        size_of::<Self>() + self.id.len() + self.content.len() + self.cells.bytes() + discounts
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

    pub(crate) fn read(item: Value<'_>, options: &ReadOptions) -> Result<Self, BadPage> {
        let mut object = Self::read_built_in(item, options)?;
        if options.layout == Layout::Contract && options.scrubber.is_none() {
            object.content = if options.redact_secrets {
                redact(item.json())
            } else {
                item.json().into()
            };
            return Ok(object);
        }
        // The columns come last, so that they hold nothing that `content` has lost.
        let mut edited = None;
        if options.takes_discounts {
            edited = object.read_discounts(item, options);
        }
        if options.redact_secrets {
            edited = redacted(latest(&edited, item)).or(edited);
        }
        if let Some(scrubber) = &options.scrubber {
            let kind = options.resource.kind();
            edited = Some(scrubber.scrub(latest(&edited, item), harmless(), kind));
        }
        if !options.skips_columns {
            object.cells = object.read_cells(latest(&edited, item));
        }
        object.content = edited.map_or_else(|| item.json().into(), Edited::into_json);
        Ok(object)
    }

    pub(crate) fn read_cells(&self, item: Value<'_>) -> Row {
        self.resource.read_cells(item, self.currency)
    }

    /// Gives the object with ids in the place of its expanded discounts, if it has any.
    fn read_discounts(&mut self, item: Value<'_>, options: &ReadOptions) -> Option<Edited> {
        let mut expanded = details::expanded_discounts(options.resource, item);
        let discount_options = ReadOptions {
            resource: Resource::DISCOUNTS,
            parent: None,
            ..options.clone()
        };
        let embedded = details::embedded_discount(options.resource, item);
        for discount in embedded.iter().chain(&expanded) {
            match Self::read(*discount, &discount_options) {
                Ok(discount) if discount.defect.is_none() => self.discounts.push(discount),
                _ => tracing::warn!(
                    "a discount of `{}` is malformed, and is left out",
                    self.id.escape_debug()
                ),
            }
        }
        expanded.sort_by_key(|discount| discount.bytes_in(item).start);
        let mut editor = (!expanded.is_empty()).then(|| Editor::new(item))?;
        for discount in expanded {
            editor.replace(discount, discount.member("id")?.json());
        }
        Some(editor.finish())
    }

    /// The object without its `content` and its `cells`.
    fn read_built_in(item: Value<'_>, options: &ReadOptions) -> Result<Self, BadPage> {
        let (spec, parent) = (options.resource.0, options.parent.as_ref());
        let [id, created, common @ ..] = item.fields([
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
        let created = match spec.time {
            // API versions before 2019-03-14 have this name for an invoice's time.
            Some(_) if options.resource == Resource::INVOICES && !created.is_present() => {
                time(item.fields(["date"])?[0])
            }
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
            content: String::new(),
            resource: options.resource,
            cells: Row::default(),
            discounts: Vec::new(),
            defect: None,
        };
        // The contract asks nothing of an object but its id.
        if options.layout == Layout::Contract {
            return Ok(object);
        }
        if let Err(why) = created.and_then(|_| object.read_common_fields(item, common, options)) {
            let (id, why) = (object.id.clone(), Box::new(why));
            let defect = BadPage::Object { id, why };
            if !options.keeps_unreadable {
                return Err(defect);
            }
            object.defect = Some(Box::new(defect));
        }
        Ok(object)
    }

    fn read_common_fields(
        &mut self,
        item: Value<'_>,
        [amount, currency, status, customer]: [Field<'_>; 4],
        options: &ReadOptions,
    ) -> Result<(), BadPage> {
        let (resource, spec) = (options.resource, options.resource.0);
        if resource.has_column("currency") {
            let parent = options.parent.as_ref().filter(|_| spec.amount.is_some());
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

fn latest<'a>(edited: &'a Option<Edited>, original: Value<'a>) -> Value<'a> {
    edited.as_ref().map_or(original, Edited::value)
}

/// Parses JSON with this thread's parser, and hands it to `read`, which must not call this again.
pub(crate) fn with_parser<T>(
    json: &str,
    read: impl FnOnce(Value<'_>) -> Result<T, BadPage>,
) -> Result<T, BadPage> {
    thread_local! {
        /// Setting up a parser's buffers would cost as much as using them.
        static PARSER: RefCell<Parser> = RefCell::default();
    }
    PARSER.with_borrow_mut(|parser| read(parser.parse(json.as_bytes())?))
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
    match Decimal::from_fractional_minor_units(&text, currency::exponent(currency)) {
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

/// Whether this is the stub that Stripe leaves of a deleted object.
pub(crate) fn says_deleted(object: Value<'_>) -> bool {
    object
        .member("deleted")
        .is_some_and(|it| it.json() == "true")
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
