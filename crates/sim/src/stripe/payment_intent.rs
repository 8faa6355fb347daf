//! What a PaymentIntent of a history looks like.

use super::json::Layout;
use crate::order::Order;
use crate::random::{BASE62, Random};
use crate::template::{Fill, Template, compact, indent, push_number};

const OBJECT: &str = include_str!("payment_intent.json.in");

const REDIRECT: &str = r#"{
  "redirect_to_url": {
    "return_url": "https://shop.example.com/thanks",
    "url": "https://hooks.example.com/3d_secure?payment_intent=<id>&payment_intent_client_secret=<client_secret>&source=card"
  },
  "type": "redirect_to_url"
}"#;

const DECLINE: &str = r#"{
  "charge": <latest_charge>,
  "code": "card_declined",
  "decline_code": "insufficient_funds",
  "message": "Your card has insufficient funds.",
  "type": "card_error"
}"#;

/// Codes with their decimals; the common ones come more than once.
#[rustfmt::skip]
const CURRENCIES: [(&str, u32); 10] = [
    ("usd", 2), ("usd", 2), ("usd", 2), ("usd", 2), ("eur", 2), ("eur", 2), ("gbp", 2),
    ("jpy", 0), ("krw", 0), ("kwd", 3),
];

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Succeeded,
    Declined,
    RequiresAction,
    RequiresCapture,
    Canceled,
}

struct Intent {
    id: String,
    serial: u32,
    created: i64,
    status: Status,
    currency: &'static str,
    order: Order,
    customer: Option<String>,
    has_description: bool,
    random: Random,
}

impl Intent {
    fn amount_if(&self, status: Status) -> u64 {
        if self.status == status {
            self.order.amount
        } else {
            0
        }
    }

    /// Another object's id in quotes, or null.
    fn push_link(&self, present: bool, prefix: &str, length: usize, out: &mut String) {
        if !present {
            return out.push_str("null");
        }
        out.push('"');
        out.push_str(prefix);
        self.random.named(prefix).push_text(BASE62, length, out);
        out.push('"');
    }
}

impl AsRef<Order> for Intent {
    fn as_ref(&self) -> &Order {
        &self.order
    }
}

const HOLES: &[(&str, Fill<Intent>)] = &[
    ("id", |it, out| out.push_str(&it.id)),
    ("amount", |it, out| push_number(it.order.amount, out)),
    ("amount_capturable", |it, out| {
        push_number(it.amount_if(Status::RequiresCapture), out)
    }),
    ("amount_received", |it, out| {
        push_number(it.amount_if(Status::Succeeded), out)
    }),
    ("canceled_at", |it, out| match it.status {
        Status::Canceled => push_number(it.created.saturating_add(900), out),
        _ => out.push_str("null"),
    }),
    ("cancellation_reason", |it, out| match it.status {
        Status::Canceled => out.push_str("\"abandoned\""),
        _ => out.push_str("null"),
    }),
    ("capture_method", |it, out| match it.status {
        Status::RequiresCapture => out.push_str("manual"),
        _ => out.push_str("automatic_async"),
    }),
    ("client_secret", |it, out| {
        out.extend([&it.id, "_secret_"]);
        it.random.push_text(BASE62, 25, out);
    }),
    ("created", |it, out| push_number(it.created, out)),
    ("currency", |it, out| out.push_str(it.currency)),
    ("customer", |it, out| match &it.customer {
        Some(id) => out.extend(["\"", id, "\""]),
        None => out.push_str("null"),
    }),
    ("description", |it, out| match it.has_description {
        true => out.extend(["\"", it.order.goods, "\""]),
        false => out.push_str("null"),
    }),
    ("latest_charge", |it, out| {
        let charged = !matches!(it.status, Status::RequiresAction | Status::Canceled);
        it.push_link(charged, "ch_", 24, out);
    }),
    ("payment_method", |it, out| {
        let attached = !matches!(it.status, Status::Declined | Status::Canceled);
        it.push_link(attached, "pm_", 24, out);
    }),
    ("status", |it, out| {
        out.push_str(match it.status {
            Status::Succeeded => "succeeded",
            Status::Declined => "requires_payment_method",
            Status::RequiresAction => "requires_action",
            Status::RequiresCapture => "requires_capture",
            Status::Canceled => "canceled",
        });
    }),
    ("order", |it, out| {
        push_number(u64::from(it.serial) + 100_000, out)
    }),
];

/// One structure of the object, in both layouts.
struct Variant {
    compact: Template<Intent>,
    listed: Template<Intent>,
}

impl Variant {
    fn new(next_action: &str, last_payment_error: &str, live: bool) -> Self {
        let text = OBJECT
            .replace("<livemode>", &live.to_string())
            .replace("<next_action>", next_action)
            .replace("<last_payment_error>", last_payment_error);
        Self {
            compact: Template::new(&compact(&text), HOLES),
            listed: Template::new(&indent(&text, 2), HOLES),
        }
    }
}

pub(super) struct PaymentIntents {
    random: Random,
    plain: Variant,
    redirected: Variant,
    declined: Variant,
}

impl PaymentIntents {
    pub(super) fn new(account: Random, live: bool) -> Self {
        Self {
            random: account.named("payment_intents"),
            plain: Variant::new("null", "null", live),
            redirected: Variant::new(REDIRECT, "null", live),
            declined: Variant::new("null", DECLINE, live),
        }
    }

    pub(super) fn render(
        &self,
        id: String,
        serial: u32,
        created: i64,
        draw_customer: impl FnOnce(Random) -> Option<String>,
        layout: Layout,
        out: &mut String,
    ) {
        let mut random = self.random.fork(serial.into());
        let (status, variant) = match random.below(20) {
            0 | 1 => (Status::RequiresAction, &self.redirected),
            2 => (Status::Declined, &self.declined),
            3 => (Status::RequiresCapture, &self.plain),
            4 => (Status::Canceled, &self.plain),
            _ => (Status::Succeeded, &self.plain),
        };
        let &(currency, decimals) = random.pick(&CURRENCIES);
        let intent = Intent {
            id,
            serial,
            created,
            status,
            currency,
            order: Order::draw(&mut random, decimals),
            customer: match random.one_in(3) {
                true => None,
                false => draw_customer(random.fork(0)),
            },
            has_description: !random.one_in(5),
            random,
        };
        match layout {
            Layout::Compact => variant.compact.render(&intent, out),
            Layout::Listed => variant.listed.render(&intent, out),
        }
    }
}
