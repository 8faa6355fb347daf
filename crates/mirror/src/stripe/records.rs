//! Stripe's objects as the engine sees records: their columns, and whose they are.

use jiff::Timestamp;
use paysluice_columns::{Columns, Row};
use paysluice_json::{Edited, Value as Json};
use paysluice_privacy::Scrubber;
use paysluice_schema::Currency;
use paysluice_store::TableDef;
use paysluice_stripe::{Object, Resource, harmless};

use super::tables;
use crate::{
    privacy::{Guard, Ties},
    records::Records,
};

/// An object is a person's if one of these fields names something of theirs. Nothing that many
/// people share is among them, such as a price, a payout or a connected account.
const OWNERS: [&str; 26] = [
    "id",
    "authorization",
    "card",
    "cardholder",
    "charge",
    "checkout_session",
    "client_reference_id",
    "credit_grant",
    "customer",
    "customer_account",
    "fee",
    "file",
    "invoice",
    "latest_charge",
    "originating_transaction",
    "payment_intent",
    "payment_method",
    "refund",
    "related_customer",
    "setup_intent",
    "source",
    "source_refund",
    "source_transaction",
    "subscription",
    "transaction",
    "transfer",
];

/// What these fields of a person's object name is theirs too, though it may not point back.
const OWNED: [&str; 5] = [
    "id",
    "payment_intent",
    "payment_method",
    "payment_record",
    "setup_intent",
];

const FILE_PREFIX: &str = "file_";

impl Records for Resource {
    fn table(&self) -> TableDef {
        tables::table(*self)
    }

    fn time_column(&self) -> &'static str {
        "created"
    }

    fn columns(&self) -> &'static Columns {
        Resource::columns(*self)
    }

    fn cells(&self, record: Json<'_>, currency: Option<Currency>) -> Row {
        self.read_cells(record, currency)
    }

    fn scrub(&self, record: Json<'_>, scrubber: &Scrubber) -> Edited {
        scrubber.scrub(record, harmless(), self.kind())
    }

    fn ties(&self, record: Json<'_>, parent: Option<&str>) -> Ties {
        let data = record.member("data").filter(|_| *self == Self::EVENTS);
        let object = data.and_then(|it| it.member("object")).unwrap_or(record);
        let before = data.and_then(|it| it.member("previous_attributes"));
        let text = |name| Some(object.member(name)?.text().ok()?.into_owned());
        let is_customer = text("object").as_deref().unwrap_or(self.kind()) == "customer";
        let mut ties = Ties {
            owners: Vec::from_iter(parent.map(str::to_owned)),
            customer_email: text("email").filter(|_| is_customer),
            has_customer: is_customer || object.member("customer").is_some(),
            created: object
                .member("created")
                .or(record.member("created"))
                .and_then(time),
            ..Ties::default()
        };
        for (name, value) in object.members() {
            ties.owners
                .extend(OWNERS.contains(&&*name).then(|| id(value)).flatten());
            ties.owned
                .extend(OWNED.contains(&&*name).then(|| id(value)).flatten());
        }
        // An object that was taken from a customer names them only in what it was before.
        for part in [object].into_iter().chain(before) {
            push_customers(part, &mut ties.owners);
        }
        // A dispute's evidence names the files that were uploaded for it.
        let evidence = object
            .member("evidence")
            .into_iter()
            .flat_map(Json::members);
        let files = evidence.filter_map(|(_, value)| id(value));
        ties.owned
            .extend(files.filter(|id| id.starts_with(FILE_PREFIX)));
        ties
    }
}

/// Adds the customers that are named at any depth, as in a payment record's `customer_details`.
fn push_customers(object: Json<'_>, ids: &mut Vec<String>) {
    for (name, value) in object.members() {
        match &*name {
            "customer" => ids.extend(id(value)),
            "metadata" => {}
            _ => push_customers(value, ids),
        }
    }
}

fn id(value: Json<'_>) -> Option<String> {
    Some(
        value
            .member("id")
            .unwrap_or(value)
            .text()
            .ok()?
            .into_owned(),
    )
}

fn time(value: Json<'_>) -> Option<Timestamp> {
    Timestamp::from_second(value.integer().ok()?).ok()
}

/// Applies the database's rules for personal data to an object as Stripe sent it.
pub(super) fn protect(guard: &Guard, object: &mut Object) {
    if guard.is_erased(
        &object.resource(),
        &object.content,
        object.parent.as_deref(),
    ) {
        object.scrub(&Scrubber::dropping_all());
    } else if !guard.scrubber().keeps_all() {
        object.scrub(guard.scrubber());
    }
}
