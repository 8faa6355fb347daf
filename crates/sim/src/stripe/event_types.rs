//! Which events Stripe sends for which write, as data.
//!
//! A write that no rule fits has no event. Where a field only sums up, names or embeds another
//! object, the event is about that other object.

use serde_json::{Map, Value};

use self::When::{Always, Clears, Fills, Holds, Is, Sets, SetsOtherThan, Status};

/// A test of the fields that a write sets.
enum When {
    Always,
    Status(&'static str),
    /// A field is set to this text or boolean.
    Is(&'static str, &'static str),
    /// One of these is set.
    Sets(&'static [&'static str]),
    SetsOtherThan(&'static [&'static str]),
    /// A field is set to something other than null.
    Fills(&'static str),
    Clears(&'static str),
    /// A field is set to an array of this length.
    Holds(&'static str, usize),
}

/// The types, with spaces between them, of the events that follow if the test passes.
type Rule = (When, &'static str);

/// The events of one resource. Of several rules, the first that fits decides.
struct Lifecycle {
    path: &'static str,
    created: &'static [Rule],
    updated: &'static [Rule],
    deleted: &'static [Rule],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verb {
    Created,
    Updated,
    Deleted,
}

/// What an event about a nested list carries.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Carries {
    Parent,
    Entry,
}

pub(super) const UPCOMING: &str = "invoice.upcoming";

/// The rules of a resource whose every write has an event that is named after it.
macro_rules! plain {
    ($path:literal, $prefix:literal $(, $deleted:literal)?) => {
        Lifecycle {
            path: $path,
            created: &[(Always, concat!($prefix, ".created"))],
            updated: &[(Always, concat!($prefix, ".updated"))],
            deleted: &[$((Always, concat!($prefix, ".", $deleted)))?],
        }
    };
}

/// Balance transactions, shipping rates, file links, payment records and tax registrations have no
/// events. Those of a connected account are not in its platform's list.
#[rustfmt::skip]
static LIFECYCLES: &[Lifecycle] = &[
    plain!("discounts", "customer.discount", "deleted"),
    plain!("products", "product", "deleted"),
    plain!("prices", "price", "deleted"),
    plain!("plans", "plan", "deleted"),
    plain!("payment_links", "payment_link"),
    plain!("tax_rates", "tax_rate"),
    plain!("billing/credit_grants", "billing.credit_grant"),
    plain!("radar/early_fraud_warnings", "radar.early_fraud_warning"),
    plain!("issuing/authorizations", "issuing_authorization"),
    plain!("issuing/cardholders", "issuing_cardholder"),
    plain!("issuing/cards", "issuing_card"),
    plain!("issuing/transactions", "issuing_transaction"),
    Lifecycle {
        updated: &[
            (Status("succeeded"), "payment_intent.succeeded"),
            (Status("canceled"), "payment_intent.canceled"),
            (Status("processing"), "payment_intent.processing"),
            (Status("requires_action"), "payment_intent.requires_action"),
            (Status("requires_capture"), "payment_intent.amount_capturable_updated"),
            (Status("requires_payment_method"), "payment_intent.payment_failed"),
        ],
        ..plain!("payment_intents", "payment_intent")
    },
    Lifecycle {
        path: "charges",
        created: &[
            (Status("failed"), "charge.failed"),
            (Status("pending"), "charge.pending"),
            (Always, "charge.succeeded"),
        ],
        updated: &[
            (Status("failed"), "charge.failed"),
            (Status("succeeded"), "charge.succeeded"),
            (Sets(&["amount_refunded"]), "charge.refunded"),
            (Is("captured", "true"), "charge.captured"),
            (Sets(&["description", "metadata", "balance_transaction"]), "charge.updated"),
        ],
        deleted: &[],
    },
    Lifecycle {
        updated: &[
            (Status("failed"), "refund.updated refund.failed"),
            (Always, "refund.updated"),
        ],
        ..plain!("refunds", "refund")
    },
    Lifecycle {
        updated: &[
            (Status("won"), "charge.dispute.closed"),
            (Status("lost"), "charge.dispute.closed"),
            (Status("warning_closed"), "charge.dispute.closed"),
            (Holds("balance_transactions", 1), "charge.dispute.funds_withdrawn"),
            (Holds("balance_transactions", 2), "charge.dispute.funds_reinstated"),
            (Always, "charge.dispute.updated"),
        ],
        ..plain!("disputes", "charge.dispute")
    },
    Lifecycle {
        updated: &[
            (Status("paid"), "payout.paid"),
            (Status("failed"), "payout.failed"),
            (Status("canceled"), "payout.canceled"),
            (Is("reconciliation_status", "completed"), "payout.reconciliation_completed"),
            (SetsOtherThan(&["reversed_by", "trace_id"]), "payout.updated"),
        ],
        ..plain!("payouts", "payout")
    },
    Lifecycle {
        updated: &[
            (Status("succeeded"), "topup.succeeded"),
            (Status("failed"), "topup.failed"),
            (Status("canceled"), "topup.canceled"),
            (Status("reversed"), "topup.reversed"),
        ],
        ..plain!("topups", "topup")
    },
    Lifecycle {
        updated: &[(
            SetsOtherThan(&["delinquent", "discount", "next_invoice_sequence"]),
            "customer.updated",
        )],
        ..plain!("customers", "customer", "deleted")
    },
    Lifecycle {
        path: "payment_methods",
        created: &[(Fills("customer"), "payment_method.attached")],
        updated: &[
            (Fills("customer"), "payment_method.attached"),
            (Clears("customer"), "payment_method.detached"),
            (Always, "payment_method.updated"),
        ],
        deleted: &[],
    },
    Lifecycle {
        updated: &[
            (Status("succeeded"), "setup_intent.succeeded"),
            (Status("canceled"), "setup_intent.canceled"),
            (Status("requires_action"), "setup_intent.requires_action"),
            (Status("requires_payment_method"), "setup_intent.setup_failed"),
        ],
        ..plain!("setup_intents", "setup_intent")
    },
    Lifecycle {
        path: "checkout/sessions",
        created: &[],
        updated: &[
            (Status("complete"), "checkout.session.completed"),
            (Status("expired"), "checkout.session.expired"),
            (Is("payment_status", "paid"), "checkout.session.async_payment_succeeded"),
        ],
        deleted: &[],
    },
    Lifecycle {
        updated: &[
            (Status("canceled"), "customer.subscription.deleted"),
            (Status("paused"), "customer.subscription.updated customer.subscription.paused"),
            (SetsOtherThan(&["latest_invoice"]), "customer.subscription.updated"),
        ],
        ..plain!("subscriptions", "customer.subscription")
    },
    Lifecycle {
        updated: &[
            (Status("canceled"), "subscription_schedule.canceled"),
            (Status("completed"), "subscription_schedule.completed"),
            (Status("released"), "subscription_schedule.released"),
            (Always, "subscription_schedule.updated"),
        ],
        ..plain!("subscription_schedules", "subscription_schedule")
    },
    Lifecycle {
        updated: &[
            (Status("open"), "invoice.updated invoice.finalized"),
            (Status("paid"), "invoice.updated invoice.paid invoice.payment_succeeded"),
            (Status("void"), "invoice.updated invoice.voided"),
            (Status("uncollectible"), "invoice.updated invoice.marked_uncollectible"),
            (Fills("next_payment_attempt"), "invoice.updated invoice.payment_failed"),
            (
                SetsOtherThan(&[
                    "latest_revision",
                    "post_payment_credit_notes_amount",
                    "pre_payment_credit_notes_amount",
                ]),
                "invoice.updated",
            ),
        ],
        ..plain!("invoices", "invoice", "deleted")
    },
    Lifecycle {
        path: "invoice_payments",
        created: &[(Status("paid"), "invoice_payment.paid")],
        updated: &[(Status("paid"), "invoice_payment.paid")],
        deleted: &[],
    },
    Lifecycle { updated: &[], ..plain!("invoiceitems", "invoiceitem", "deleted") },
    Lifecycle {
        updated: &[(Status("void"), "credit_note.voided"), (Always, "credit_note.updated")],
        ..plain!("credit_notes", "credit_note")
    },
    Lifecycle {
        updated: &[
            (Status("open"), "quote.finalized"),
            (Status("accepted"), "quote.accepted"),
            (Status("canceled"), "quote.canceled"),
        ],
        ..plain!("quotes", "quote")
    },
    Lifecycle {
        updated: &[(SetsOtherThan(&["times_redeemed", "valid"]), "coupon.updated")],
        ..plain!("coupons", "coupon", "deleted")
    },
    Lifecycle {
        updated: &[(SetsOtherThan(&["times_redeemed"]), "promotion_code.updated")],
        ..plain!("promotion_codes", "promotion_code")
    },
    Lifecycle {
        updated: &[
            (Status("inactive"), "billing.meter.deactivated"),
            (Status("active"), "billing.meter.reactivated"),
            (Always, "billing.meter.updated"),
        ],
        ..plain!("billing/meters", "billing.meter")
    },
    Lifecycle {
        path: "reviews",
        created: &[(Always, "review.opened")],
        updated: &[(Is("open", "false"), "review.closed")],
        deleted: &[],
    },
    Lifecycle {
        updated: &[],
        ..plain!("billing/credit_balance_transactions", "billing.credit_balance_transaction")
    },
    Lifecycle { updated: &[], ..plain!("files", "file") },
    Lifecycle {
        updated: &[(Sets(&["amount_refunded"]), "application_fee.refunded")],
        ..plain!("application_fees", "application_fee")
    },
    Lifecycle {
        updated: &[
            (Sets(&["amount_reversed"]), "transfer.reversed"),
            (Sets(&["description", "metadata"]), "transfer.updated"),
        ],
        ..plain!("transfers", "transfer")
    },
    Lifecycle {
        updated: &[
            (Status("submitted"), "issuing_dispute.submitted"),
            (Status("won"), "issuing_dispute.closed"),
            (Status("lost"), "issuing_dispute.closed"),
            (Status("expired"), "issuing_dispute.closed"),
            (Always, "issuing_dispute.updated"),
        ],
        ..plain!("issuing/disputes", "issuing_dispute")
    },
    Lifecycle {
        updated: &[
            (Status("processing"), "identity.verification_session.processing"),
            (Status("requires_input"), "identity.verification_session.requires_input"),
            (Status("verified"), "identity.verification_session.verified"),
            (Status("canceled"), "identity.verification_session.canceled"),
            (Fills("redaction"), "identity.verification_session.redacted"),
        ],
        ..plain!("identity/verification_sessions", "identity.verification_session")
    },
];

/// The nested lists that count as a field of their parent, with the event of any change to them.
const PARTS: [(&str, &str, &str); 4] = [
    ("invoices", "lines", "invoice.updated"),
    ("subscriptions", "items", "customer.subscription.updated"),
    ("credit_notes", "lines", "credit_note.updated"),
    ("payment_links", "line_items", "payment_link.updated"),
];

/// The events of the entries of other nested lists.
#[rustfmt::skip]
const ENTRIES: [(&str, &str, Verb, &str, Carries); 13] = {
    use self::{Carries::{Entry, Parent}, Verb::{Created, Deleted, Updated}};
    [
        ("transfers", "reversals", Created, "transfer.reversed", Parent),
        ("application_fees", "refunds", Created, "application_fee.refunded", Parent),
        ("application_fees", "refunds", Updated, "application_fee.refund.updated", Entry),
        ("customers", "cash_balance_transactions", Created, "customer_cash_balance_transaction.created", Entry),
        ("customers", "payment_methods", Created, "payment_method.attached", Entry),
        ("customers", "payment_methods", Updated, "payment_method.updated", Entry),
        ("customers", "payment_methods", Deleted, "payment_method.detached", Entry),
        ("customers", "sources", Created, "customer.source.created", Entry),
        ("customers", "sources", Updated, "customer.source.updated", Entry),
        ("customers", "sources", Deleted, "customer.source.deleted", Entry),
        ("customers", "tax_ids", Created, "customer.tax_id.created", Entry),
        ("customers", "tax_ids", Updated, "customer.tax_id.updated", Entry),
        ("customers", "tax_ids", Deleted, "customer.tax_id.deleted", Entry),
    ]
};

/// Every `type` that an event of the simulator's Stripe can have. Some come more than once.
pub fn stripe_event_types() -> impl Iterator<Item = &'static str> {
    let rules = LIFECYCLES.iter();
    let rules = rules.flat_map(|it| it.created.iter().chain(it.updated).chain(it.deleted));
    rules
        .flat_map(|(_, names)| names.split(' '))
        .chain(PARTS.map(|(_, _, name)| name))
        .chain(ENTRIES.map(|(_, _, _, name, _)| name))
        .chain([UPCOMING])
}

/// The events of a write that sets these fields of an object.
pub(super) fn of_object(path: &str, verb: Verb, set: &Map<String, Value>) -> Vec<&'static str> {
    let lifecycle = LIFECYCLES.iter().find(|known| known.path == path);
    let rules = lifecycle.map_or(&[][..], |lifecycle| match verb {
        Verb::Created => lifecycle.created,
        Verb::Updated if set.is_empty() => &[],
        Verb::Updated => lifecycle.updated,
        Verb::Deleted => lifecycle.deleted,
    });
    let rule = rules.iter().find(|(when, _)| when.fits(set));
    rule.map_or(Vec::new(), |(_, names)| names.split(' ').collect())
}

/// The event of a change to a list that counts as a field of its parent.
pub(super) fn of_part(path: &str, list: &str) -> Option<&'static str> {
    let part = PARTS.iter().find(|it| (it.0, it.1) == (path, list));
    part.map(|it| it.2)
}

pub(super) fn of_entry(path: &str, list: &str, verb: Verb) -> Option<(&'static str, Carries)> {
    let mut rules = ENTRIES.iter();
    let rule = rules.find(|it| (it.0, it.1, it.2) == (path, list, verb));
    rule.map(|it| (it.3, it.4))
}

impl When {
    fn fits(&self, set: &Map<String, Value>) -> bool {
        let passes = |name: &str, test: &dyn Fn(&Value) -> bool| set.get(name).is_some_and(test);
        match *self {
            Always => true,
            Status(status) => passes("status", &|value| value == status),
            Is(name, text) => passes(name, &|value| super::list::equals_text(value, text)),
            Sets(names) => names.iter().any(|&name| set.contains_key(name)),
            SetsOtherThan(names) => set.keys().any(|name| !names.contains(&name.as_str())),
            Fills(name) => passes(name, &|value| !value.is_null()),
            Clears(name) => passes(name, &Value::is_null),
            Holds(name, length) => passes(name, &|it| it.as_array().map(Vec::len) == Some(length)),
        }
    }
}
