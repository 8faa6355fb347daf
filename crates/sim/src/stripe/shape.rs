//! The typical object of each kind, from the files in `shapes/`, which are parsed once.
//!
//! A file is JSON with the fields that Stripe's SDK has for that object, and with these marks:
//!
//! | Mark | Meaning |
//! |---|---|
//! | `"ch_<token>"` | A string with one of the [`HOLES`], or a part of the order such as `<email>`. |
//! | `"=<amount>"` | The same without its quotes: a number or a boolean. |
//! | `"*tiers": …` | A field that is absent until it is expanded. |
//! | `{ "@": "price", … }` | Another shape, with these fields in place of its own. |

use std::collections::HashMap;
use std::sync::LazyLock;

use serde_json::{Map, Value};

use crate::calendar::DAY;
use crate::order::Order;
use crate::random::{BASE36, BASE62, Random};
use crate::template::{Fill, Template, push_number};

/// What starts the name of a field that is absent until it is expanded.
const HIDDEN: char = '*';

macro_rules! files {
    ($($object:literal)*) => {
        &[$(($object, include_str!(concat!("shapes/", $object, ".json")))),*]
    };
}

const FILES: &[(&str, &str)] = files! {
    "account" "application_fee" "balance_transaction" "bank_account" "billing.credit_grant"
    "billing.meter" "charge" "checkout.session" "coupon" "credit_note" "credit_note_line_item"
    "customer" "customer_balance_transaction" "customer_cash_balance_transaction" "discount"
    "dispute" "event" "fee_refund" "file" "file_link" "identity.verification_session" "invoice"
    "invoice_payment" "invoiceitem" "issuing.authorization" "issuing.card" "issuing.cardholder"
    "issuing.dispute" "issuing.transaction" "item" "line_item" "payment_intent" "payment_link"
    "payment_method" "payout" "person" "plan" "price" "product" "promotion_code" "quote"
    "radar.early_fraud_warning" "refund" "review" "setup_attempt" "setup_intent" "shipping_rate"
    "subscription" "subscription_item" "subscription_schedule" "tax_id" "tax_rate" "topup"
    "transfer" "transfer_reversal" "billing.credit_balance_transaction" "payment_record"
    "tax.registration" "usual/monthly_price" "usual/price" "usual/product"
};

/// What fills the holes of one object.
#[derive(Clone)]
pub(super) struct Filling {
    pub(super) id: String,
    /// The id of the object whose nested list has this one.
    pub(super) parent: String,
    pub(super) created: i64,
    pub(super) live: bool,
    pub(super) amount: i64,
    pub(super) currency: String,
    pub(super) order: Order,
    pub(super) random: Random,
    /// The generator for public links such as `receipt_url`.
    pub(super) links: Random,
}

impl AsRef<Order> for Filling {
    fn as_ref(&self) -> &Order {
        &self.order
    }
}

const HOLES: &[(&str, Fill<Filling>)] = &[
    ("id", |it, out| out.push_str(&it.id)),
    ("parent", |it, out| out.push_str(&it.parent)),
    ("livemode", |it, out| {
        out.push_str(if it.live { "true" } else { "false" })
    }),
    ("created", |it, out| push_number(it.created, out)),
    ("later", |it, out| {
        push_number(it.created.saturating_add(DAY), out)
    }),
    ("next_month", |it, out| {
        push_number(it.created.saturating_add(30 * DAY), out)
    }),
    ("amount", |it, out| push_number(it.amount, out)),
    ("negative", |it, out| {
        push_number(it.amount.saturating_abs().saturating_neg(), out)
    }),
    ("currency", |it, out| out.push_str(&it.currency)),
    ("name", |it, out| {
        out.extend([it.order.buyer.given_name, " ", it.order.buyer.surname])
    }),
    ("brand", |it, out| out.push_str(it.order.card_brand())),
    ("secret", |it, out| {
        out.extend([&it.id, "_secret_"]);
        it.random.push_text(BASE62, 25, out);
    }),
    ("link", |it, out| {
        out.extend(["https://pay.example.com/", &it.id, "/"]);
        it.links.push_text(BASE62, 20, out);
    }),
    ("token", |it, out| {
        it.random.fork(1).push_text(BASE62, 24, out)
    }),
    ("fingerprint", |it, out| {
        it.random.fork(2).push_text(BASE62, 16, out)
    }),
    ("code", |it, out| {
        it.random.fork(3).push_text(BASE36, 8, out)
    }),
];

/// The fields of an object, in the order in which Stripe writes them.
pub(super) struct Shape {
    pub(super) fields: Vec<Field>,
}

pub(super) struct Field {
    pub(super) name: String,
    pub(super) quoted: String,
    pub(super) is_hidden: bool,
    pub(super) node: Node,
}

pub(super) enum Node {
    Fixed(String),
    Template(Template<Filling>),
    Object(Shape),
    Array(Vec<Node>),
}

impl Shape {
    /// By the name of its file, which for most is the value of their field `object`.
    pub(super) fn of(object: &str) -> &'static Self {
        static SHAPES: LazyLock<HashMap<&str, Shape>> = LazyLock::new(|| {
            let shapes = FILES
                .iter()
                .map(|&(name, _)| (name, Shape::new(file(name))));
            shapes.collect()
        });
        &SHAPES[object]
    }

    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    fn new(mut fields: Map<String, Value>) -> Self {
        while let Some(Value::String(object)) = fields.remove("@") {
            fields = file(&object).into_iter().chain(fields).collect();
        }
        let fields = fields.into_iter().map(|(key, value)| Field {
            name: key.trim_start_matches(HIDDEN).into(),
            quoted: format!("\"{}\"", key.trim_start_matches(HIDDEN)),
            is_hidden: key.starts_with(HIDDEN),
            node: Node::new(value),
        });
        let mut fields: Vec<Field> = fields.collect();
        fields.sort_by_cached_key(|it| (it.name != "id", it.name != "object", it.name.clone()));
        Self { fields }
    }
}

impl Node {
    fn new(value: Value) -> Self {
        match value {
            Value::Object(fields) => Self::Object(Shape::new(fields)),
            Value::Array(all) => Self::Array(all.into_iter().map(Self::new).collect()),
            Value::String(text) if text.contains('<') => {
                let bare = text.strip_prefix('=').map(String::from);
                let text = bare.unwrap_or_else(|| format!("\"{text}\""));
                Self::Template(Template::new(&text, HOLES))
            }
            scalar => Self::Fixed(scalar.to_string()),
        }
    }
}

fn file(object: &str) -> Map<String, Value> {
    let text = FILES.iter().find(|(name, _)| *name == object);
    let fields = text.and_then(|(_, text)| serde_json::from_str(text).ok());
    debug_assert!(fields.is_some(), "no valid shape for {object}");
    fields.unwrap_or_default()
}
