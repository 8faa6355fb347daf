//! Which other objects change or appear when one changes.
//!
//! An event is about one object, though the action behind it touches several: a dispute sets its
//! charge's `disputed`, and no event names the charge.

use paysluice_json::Value;

use crate::{Client, Object, Resource, Resource as R, paths::ids_at};

/// What a change to one object may have done to another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// The object with this id may have changed.
    Changes(Resource, String),
    /// The object with this id may be new.
    BringsAbout(Resource, String),
    /// The list may have new objects, whose ids are not known.
    AddsTo(Resource),
}

/// The path of an id in an object, and the list that holds the object with that id.
type Reference = (&'static str, Resource);

/// The effects of one kind of object. A field that API versions have moved has each of its paths.
pub(crate) struct Effects {
    /// The value of `object`.
    pub(crate) kind: &'static str,
    pub(crate) changes: &'static [Reference],
    pub(crate) brings_about: &'static [Reference],
}

const fn effects(
    kind: &'static str,
    changes: &'static [Reference],
    brings_about: &'static [Reference],
) -> Effects {
    Effects {
        kind,
        changes,
        brings_about,
    }
}

const CHARGE: Reference = ("charge", R::CHARGES);
const CUSTOMER: Reference = ("customer", R::CUSTOMERS);
const INVOICE: Reference = ("invoice", R::INVOICES);
const PAYMENT_INTENT: Reference = ("payment_intent", R::PAYMENT_INTENTS);
const SUBSCRIPTION: Reference = ("subscription", R::SUBSCRIPTIONS);
const BALANCE_TRANSACTION: Reference = ("balance_transaction", R::BALANCE_TRANSACTIONS);
const FAILURE_BALANCE_TRANSACTION: Reference =
    ("failure_balance_transaction", R::BALANCE_TRANSACTIONS);
const BALANCE_TRANSACTIONS: Reference = ("balance_transactions", R::BALANCE_TRANSACTIONS);

/// Every kind of object, with those that it changes and those that it brings about.
#[rustfmt::skip]
pub(crate) const EFFECTS: &[Effects] = &[
    effects("payment_intent", &[INVOICE, ("payment_record", R::PAYMENT_RECORDS)], &[("latest_charge", R::CHARGES), ("charges.data", R::CHARGES)]),
    effects("charge", &[PAYMENT_INTENT, INVOICE, ("review", R::REVIEWS)],
        &[BALANCE_TRANSACTION, FAILURE_BALANCE_TRANSACTION, ("refunds.data", R::REFUNDS), ("transfer", R::TRANSFERS), ("application_fee", R::APPLICATION_FEES)]),
    effects("refund", &[CHARGE], &[BALANCE_TRANSACTION, FAILURE_BALANCE_TRANSACTION]),
    effects("dispute", &[CHARGE], &[BALANCE_TRANSACTIONS]),
    effects("review", &[CHARGE, PAYMENT_INTENT], &[]),
    effects("radar.early_fraud_warning", &[CHARGE], &[]),
    effects("payout", &[("original_payout", R::PAYOUTS)], &[BALANCE_TRANSACTION, FAILURE_BALANCE_TRANSACTION, ("application_fee", R::APPLICATION_FEES)]),
    effects("topup", &[], &[BALANCE_TRANSACTION]),

    effects("payment_method", &[CUSTOMER], &[]),
    effects("bank_account", &[CUSTOMER], &[]),
    effects("card", &[CUSTOMER], &[]),
    effects("source", &[CUSTOMER], &[]),
    effects("tax_id", &[CUSTOMER], &[]),
    effects("cash_balance", &[CUSTOMER], &[]),
    effects("customer_balance_transaction", &[CUSTOMER], &[]),
    effects("customer_cash_balance_transaction", &[CUSTOMER], &[("transferred_to_balance.balance_transaction", R::BALANCE_TRANSACTIONS)]),
    effects("setup_intent", &[("payment_method", R::PAYMENT_METHODS)], &[]),
    effects("checkout.session",
        &[CUSTOMER, PAYMENT_INTENT, ("payment_link", R::PAYMENT_LINKS), ("discounts.coupon", R::COUPONS), ("discounts.promotion_code", R::PROMOTION_CODES)], &[]),

    effects("subscription", &[CUSTOMER, ("schedule", R::SUBSCRIPTION_SCHEDULES)], &[("latest_invoice", R::INVOICES)]),
    effects("subscription_schedule", &[SUBSCRIPTION, ("released_subscription", R::SUBSCRIPTIONS)], &[]),
    effects("discount",
        &[CUSTOMER, SUBSCRIPTION, INVOICE, ("invoice_item", R::INVOICEITEMS), ("promotion_code", R::PROMOTION_CODES), ("source.coupon", R::COUPONS), ("coupon", R::COUPONS)], &[]),
    effects("invoice",
        &[CUSTOMER, SUBSCRIPTION, CHARGE, ("parent.subscription_details.subscription", R::SUBSCRIPTIONS), ("from_invoice.invoice", R::INVOICES),
          ("lines.data.parent.invoice_item_details.invoice_item", R::INVOICEITEMS), ("lines.data.invoice_item", R::INVOICEITEMS)], &[]),
    effects("line_item", &[("parent.invoice_item_details.invoice_item", R::INVOICEITEMS), ("invoice_item", R::INVOICEITEMS)], &[]),
    effects("invoice_payment", &[INVOICE], &[]),
    effects("invoiceitem", &[INVOICE, CUSTOMER], &[]),
    effects("credit_note", &[INVOICE, CUSTOMER], &[("refunds.refund", R::REFUNDS), ("refund", R::REFUNDS)]),
    effects("billing.credit_balance_transaction", &[("credit_grant", R::BILLING_CREDIT_GRANTS)], &[]),
    effects("quote", &[], &[INVOICE, SUBSCRIPTION]),

    // A recurring price is also a plan, under the same id.
    effects("price", &[("id", R::PLANS)], &[]),
    effects("plan", &[("id", R::PRICES)], &[]),
    effects("file_link", &[("file", R::FILES)], &[]),

    effects("application_fee", &[CHARGE, ("originating_transaction", R::CHARGES)], &[BALANCE_TRANSACTION, ("refunds.data.balance_transaction", R::BALANCE_TRANSACTIONS)]),
    effects("fee_refund", &[("fee", R::APPLICATION_FEES)], &[BALANCE_TRANSACTION]),
    effects("transfer", &[("source_transaction", R::CHARGES), ("reversals.data.source_refund", R::REFUNDS)],
        &[BALANCE_TRANSACTION, ("reversals.data.balance_transaction", R::BALANCE_TRANSACTIONS)]),
    effects("transfer_reversal", &[("source_refund", R::REFUNDS)], &[BALANCE_TRANSACTION]),

    effects("issuing.authorization", &[], &[BALANCE_TRANSACTIONS, ("transactions", R::ISSUING_TRANSACTIONS)]),
    effects("issuing.transaction", &[("authorization", R::ISSUING_AUTHORIZATIONS)], &[BALANCE_TRANSACTION]),
    effects("issuing.dispute", &[("transaction", R::ISSUING_TRANSACTIONS)], &[BALANCE_TRANSACTIONS]),
    effects("issuing.card", &[("replacement_for", R::ISSUING_CARDS)], &[]),
];

/// The events that come with new objects which their own object does not name.
pub(crate) const ADDITIONS: &[(&str, Resource)] = &[
    ("charge.refunded", R::REFUNDS),
    ("invoice.finalized", R::INVOICE_PAYMENTS),
    ("invoice.paid", R::INVOICE_PAYMENTS),
    ("price.created", R::PLANS),
    ("plan.created", R::PRICES),
];

#[doc(hidden)]
impl Client {
    /// What a change to `object` may have done to others. A content that is no JSON has no effects.
    pub fn effects(&self, object: &Object) -> Vec<Effect> {
        let read = self.parse(object.content.as_bytes(), |body| Ok(of(body, [body])));
        read.unwrap_or_default()
    }
}

/// The effects of `object` on those that it names in any of its `states`.
pub(crate) fn of<'a>(
    object: Value<'a>,
    states: impl IntoIterator<Item = Value<'a>>,
) -> Vec<Effect> {
    let kind = object.member("object").and_then(|kind| kind.text().ok());
    let Some(declared) = EFFECTS.iter().find(|it| Some(it.kind) == kind.as_deref()) else {
        return Vec::new();
    };
    let mut found = Vec::new();
    for state in states {
        for &(path, list) in declared.changes {
            let ids = ids_at(state, path).into_iter();
            found.extend(ids.map(|id| Effect::Changes(list, id)));
        }
        for &(path, list) in declared.brings_about {
            let ids = ids_at(state, path).into_iter();
            found.extend(ids.map(|id| Effect::BringsAbout(list, id)));
        }
    }
    found
}

/// The effects that an event of this type has, whatever its object says.
pub(crate) fn of_event_type(kind: &str) -> impl Iterator<Item = Effect> {
    let additions = ADDITIONS.iter().filter(move |(name, _)| *name == kind);
    additions.map(|&(_, list)| Effect::AddsTo(list))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A change to one of these touches no other object but its parent, or copies of itself.
    const WITHOUT_EFFECTS: &str = "account balance_transaction billing.credit_grant billing.meter \
        coupon credit_note_line_item customer event file identity.verification_session \
        issuing.cardholder item payment_link payment_record person product promotion_code setup_attempt \
        shipping_rate subscription_item tax.registration tax_rate";

    #[test]
    fn every_kind_of_object_has_its_effects_declared_once() {
        let declared = EFFECTS.iter().map(|it| it.kind);
        let declared: Vec<_> = declared.chain(WITHOUT_EFFECTS.split(' ')).collect();
        for kind in Resource::ALL.iter().flat_map(|list| list.0.objects) {
            let count = declared.iter().filter(|it| *it == kind).count();
            assert_eq!(count, 1, "{kind}");
        }
    }

    #[test]
    fn effects_name_only_lists_whose_objects_can_be_fetched_by_id() {
        let references = EFFECTS.iter().flat_map(|it| [it.changes, it.brings_about]);
        assert!(
            references
                .flatten()
                .all(|(_, list)| list.parent().is_none())
        );
    }
}
