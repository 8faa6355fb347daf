//! A charge together with the objects around it: its PaymentIntent, Checkout session, invoice and customer.

use paysluice_json::Parser;
use paysluice_schema::{Decimal, Money};
use paysluice_stripe::Resource;

use super::tables::table;
use crate::{
    Error,
    books::details::{Details, Found, Lookup, Record},
};

const CHARGE: &[&str] = &[
    "id",
    "amount",
    "amount_captured",
    "currency",
    "customer",
    "metadata",
    "payment_intent",
    "invoice",
    "billing_details_name",
    "billing_details_address_country",
    "payment_method_details_card_country",
];
const INTENT: &[&str] = &["id", "customer", "metadata", "invoice"];
const SESSION_BY_INTENT: &[&str] = &[
    "payment_intent",
    "invoice",
    "id",
    "metadata",
    "amount_total",
    "total_details_amount_tax",
    "customer_details_name",
    "customer_details_address_country",
];
const SESSION_BY_INVOICE: &[&str] = &[
    "invoice",
    "id",
    "metadata",
    "customer_details_name",
    "customer_details_address_country",
];
const LINK_BY_INTENT: &[&str] = &["payment_payment_intent", "id", "invoice", "status"];
const LINK_BY_CHARGE: &[&str] = &["payment_charge", "id", "invoice", "status"];
const INVOICE: &[&str] = &[
    "id",
    "number",
    "amount_due",
    "tax_amount",
    "tax",
    "customer_name",
    "customer_address_country",
];
const CUSTOMER: &[&str] = &["id", "name", "address_country"];

/// What is stored about one payment. Any of it may be missing.
#[derive(Clone, Copy, Default)]
pub(super) struct Payment<'a> {
    pub(super) charge_id: Option<&'a str>,
    pub(super) intent_id: Option<&'a str>,
    invoice_id: Option<&'a str>,
    charge: Record<'a>,
    intent: Record<'a>,
    session: Record<'a>,
    invoice: Record<'a>,
    customer: Record<'a>,
}

impl<'a> Payment<'a> {
    pub(super) fn of(charge_id: Option<&'a str>, intent_id: Option<&'a str>) -> Self {
        Self {
            charge_id,
            intent_id,
            ..Self::default()
        }
    }

    /// Looks up the objects of all these payments, and gives what `then` makes of them.
    pub(super) async fn complete<T>(
        lookup: &Lookup,
        payments: Vec<Self>,
        then: impl FnOnce(&[Payment<'_>]) -> T,
    ) -> Result<T, Error> {
        let find =
            async |resource, columns, keys| lookup.find(&table(resource), columns, keys).await;
        let mut payments: Vec<Payment<'_>> = payments;

        let charges = find(Resource::CHARGES, CHARGE, ids(&payments, |it| it.charge_id)).await?;
        for payment in &mut payments {
            payment.charge = charges.get(payment.charge_id);
            payment.intent_id = payment.charge.text("payment_intent").or(payment.intent_id);
        }

        let intent_ids = ids(&payments, |it| it.intent_id);
        let intents = find(Resource::PAYMENT_INTENTS, INTENT, intent_ids.clone()).await?;
        let sessions = find(
            Resource::CHECKOUT_SESSIONS,
            SESSION_BY_INTENT,
            intent_ids.clone(),
        )
        .await?;
        let links = find(Resource::INVOICE_PAYMENTS, LINK_BY_INTENT, intent_ids).await?;
        let bare_charges = ids(&payments, |it| {
            it.charge_id.filter(|_| it.intent_id.is_none())
        });
        let bare_links = find(Resource::INVOICE_PAYMENTS, LINK_BY_CHARGE, bare_charges).await?;
        for payment in &mut payments {
            payment.intent = intents.get(payment.intent_id);
            payment.session = first(&sessions, payment.intent_id);
            let link = first(&links, payment.intent_id).or(first(&bare_links, payment.charge_id));
            let naming_it = [payment.charge, payment.intent, link, payment.session];
            payment.invoice_id = naming_it.into_iter().find_map(|it| it.text("invoice"));
        }

        let invoice_ids = ids(&payments, |it| it.invoice_id);
        let invoices = find(Resource::INVOICES, INVOICE, invoice_ids.clone()).await?;
        // The session that starts a subscription names its first invoice, and no PaymentIntent.
        let signups = find(Resource::CHECKOUT_SESSIONS, SESSION_BY_INVOICE, invoice_ids).await?;
        let customers = find(
            Resource::CUSTOMERS,
            CUSTOMER,
            ids(&payments, Payment::customer_id),
        )
        .await?;
        for payment in &mut payments {
            payment.invoice = invoices.get(payment.invoice_id);
            payment.session = payment.session.or(first(&signups, payment.invoice_id));
            payment.customer = customers.get(payment.customer_id());
        }
        Ok(then(&payments))
    }

    fn customer_id(&self) -> Option<&'a str> {
        self.charge
            .text("customer")
            .or(self.intent.text("customer"))
    }

    /// What the payer paid, in their currency.
    pub(super) fn paid(&self) -> Option<Money> {
        let captured = self
            .charge
            .amount("amount_captured")
            .filter(|&it| it != Decimal::ZERO);
        Some(Money {
            amount: captured.or(self.charge.amount("amount"))?,
            currency: self.charge.text("currency")?.parse().ok()?,
        })
    }

    /// The tax in `amount`. Stripe tells it only for the whole of an invoice or a session.
    pub(super) fn tax_in(&self, amount: Decimal) -> Option<Decimal> {
        let invoiced = self
            .invoice
            .amount("tax_amount")
            .or(self.invoice.amount("tax"));
        let of_invoice = invoiced.filter(|_| self.invoice.amount("amount_due") == Some(amount));
        let of_session = self.session.amount("total_details_amount_tax");
        of_invoice.or(of_session.filter(|_| self.session.amount("amount_total") == Some(amount)))
    }

    /// What all the rows of this payment have alike.
    pub(super) fn details(&self, parser: &mut Parser) -> Details {
        let first_text = |places: &[(Record<'_>, &str)]| {
            let found = places
                .iter()
                .find_map(|(record, column)| record.text(column));
            found.map(str::to_owned)
        };
        let with_metadata = [self.charge, self.intent, self.session];
        Details {
            customer: self.customer_id().map(str::to_owned),
            counterparty: first_text(&[
                (self.customer, "name"),
                (self.invoice, "customer_name"),
                (self.charge, "billing_details_name"),
                (self.session, "customer_details_name"),
            ]),
            country: first_text(&[
                (self.charge, "billing_details_address_country"),
                (self.session, "customer_details_address_country"),
                (self.invoice, "customer_address_country"),
                (self.customer, "address_country"),
                (self.charge, "payment_method_details_card_country"),
            ]),
            payment_id: self.charge_id.map(str::to_owned),
            invoice_number: first_text(&[(self.invoice, "number")]),
            order_id: with_metadata
                .into_iter()
                .find_map(|it| order_id(it, parser)),
            payment_intent: self.intent_id.map(str::to_owned),
            invoice: self.invoice_id.map(str::to_owned),
            ..Details::default()
        }
    }
}

fn ids<'a>(payments: &[Payment<'a>], id: impl Fn(&Payment<'a>) -> Option<&'a str>) -> Vec<&'a str> {
    payments.iter().filter_map(id).collect()
}

/// Of several, always the same one, and one that was paid before any other.
fn first<'a>(found: &'a Found, key: Option<&str>) -> Record<'a> {
    let rank = |record: &Record<'a>| (record.text("status") != Some("paid"), record.text("id"));
    found.all(key).min_by_key(rank).unwrap_or_default()
}

fn order_id(object: Record<'_>, parser: &mut Parser) -> Option<String> {
    let metadata = parser.parse(object.text("metadata")?.as_bytes()).ok()?;
    let id = metadata.member("order_id")?.text().ok()?;
    (!id.is_empty()).then(|| id.into_owned())
}
