//! A subscription's invoice, from its draft to its payment.

use serde_json::{Value, json};

use super::payment::{Intent, Payment};
use super::subscription::{Discount, Item, Subscription};
use super::{now, percent_of};
use crate::calendar::{DAY, HOUR};
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

const LINES: &str = "lines";
const RETRY: i64 = 3 * DAY;
/// What an invoice gets only when it is finalized.
const LINKS: [&str; 2] = ["hosted_invoice_url", "invoice_pdf"];

/// The money of a line or of a whole invoice, in US cents.
#[derive(Clone, Copy, Default)]
struct Sums {
    subtotal: i64,
    discount: i64,
    tax: i64,
}

/// An invoice that is to be paid.
struct Open {
    id: String,
    subscription: Subscription,
    /// The id of its invoice payment.
    payment: String,
    intent: Intent,
    finalized_at: i64,
}

/// Invoices the subscription's current cycle.
pub(super) fn draft(
    subscription: &Subscription,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let (mut invoice, mut sums) = (now(shop), Sums::default());
    invoice = invoice.items(LINES, subscription.items.len());
    for (index, item) in subscription.items.iter().enumerate() {
        let own = Sums::of(item, subscription);
        for (field, value) in line(item, own, subscription) {
            invoice = invoice.set_item(LINES, index, field, value);
        }
        sums.subtotal += own.subtotal;
        sums.discount += own.discount;
        sums.tax += own.tax;
    }
    let (reason, wait) = match subscription.cycle {
        0 => ("subscription_create", 0),
        _ => ("subscription_cycle", HOUR),
    };
    let parent = json!({
        "quote_details": null, "type": "subscription_details",
        "subscription_details": { "metadata": {}, "subscription": subscription.id },
    });
    let tax_rates = subscription.customer.tax_rate.iter().map(|rate| &*rate.id);
    let total = sums.taxable() + sums.tax;
    invoice = invoice
        .by(subscription.customer.person)
        .set("status", "draft")
        .set("status_transitions", transitions(None, None))
        .set("automatically_finalizes_at", shop.now + wait)
        .set("billing_reason", reason)
        .set("customer", &*subscription.customer.id)
        .set("parent", parent)
        .set(
            "period_start",
            subscription.boundary((subscription.cycle - 1).max(0)),
        )
        .set("default_tax_rates", tax_rates.collect::<Value>())
        .set("discounts", subscription.discounts(false))
        .set("subtotal", sums.subtotal)
        .set("subtotal_excluding_tax", sums.subtotal)
        .set("total_discount_amounts", sums.discounts(subscription))
        .set("total_pretax_credit_amounts", sums.credits(subscription))
        .set("total_excluding_tax", sums.taxable())
        .set("total_taxes", sums.taxes(subscription))
        .set("total", total);
    for field in LINKS
        .into_iter()
        .chain(["number", "effective_at", "ending_balance"])
    {
        invoice = invoice.set(field, Value::Null);
    }
    let id = sim.stripe().create("invoices", invoice)?;
    let latest = now(shop).set("latest_invoice", &*id);
    sim.stripe()
        .update("subscriptions", &subscription.id, latest)?;
    let subscription = subscription.clone();
    shop.after(wait, move |shop, sim| {
        finalize(id, total, subscription, shop, sim)
    });
    Ok(())
}

fn line(item: &Item, sums: Sums, subscription: &Subscription) -> [(&'static str, Value); 13] {
    let (price, cycle) = (&item.price, subscription.cycle);
    let parent = json!({
        "invoice_item_details": null, "type": "subscription_item_details",
        "subscription_item_details": {
            "invoice_item": null, "proration": false, "proration_details": { "credited_items": null },
            "subscription": subscription.id, "subscription_item": item.id,
        },
    });
    let pricing = json!({
        "price_details": { "price": price.id, "product": price.product }, "type": "price_details",
        "unit_amount_decimal": price.scheme.unit_amount_decimal(),
    });
    let [start, end] = [cycle, cycle + 1].map(|cycle| subscription.boundary(cycle));
    [
        ("amount", sums.subtotal.into()),
        ("subtotal", sums.subtotal.into()),
        (
            "description",
            format!("{} × {}", item.quantity, price.name).into(),
        ),
        ("quantity", item.quantity.into()),
        ("quantity_decimal", item.quantity.to_string().into()),
        ("subscription", subscription.id.as_str().into()),
        ("parent", parent),
        ("pricing", pricing),
        ("period", json!({ "start": start, "end": end })),
        ("discounts", subscription.discounts(true)),
        ("discount_amounts", sums.discounts(subscription)),
        ("pretax_credit_amounts", sums.credits(subscription)),
        ("taxes", sums.taxes(subscription)),
    ]
}

fn finalize(
    id: String,
    total: i64,
    subscription: Subscription,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let (stripe, customer, sequence) =
        (sim.stripe(), &subscription.customer, subscription.cycle + 1);
    let open = LINKS
        .into_iter()
        .fold(now(shop), Change::unset)
        .set("status", "open")
        .set("status_transitions", transitions(Some(shop.now), None))
        .set("automatically_finalizes_at", Value::Null)
        .set("effective_at", shop.now)
        .set("ending_balance", 0)
        .set(
            "number",
            format!("{}-{sequence:04}", customer.invoice_prefix),
        );
    stripe.update("invoices", &id, open)?;
    let numbered = now(shop).set("next_invoice_sequence", sequence + 1);
    stripe.update("customers", &customer.id, numbered)?;

    let payment = Payment {
        currency: "usd".into(),
        amount: total,
        flat_fee: 30,
        description: match subscription.cycle {
            0 => "Subscription creation",
            _ => "Subscription update",
        },
        customer: Some(customer.id.clone()),
        person: customer.person,
        payment_method: Some(subscription.payment_method.clone()),
        ..Payment::default()
    };
    let intent = payment.create_intent(shop, sim)?;
    let payment = now(shop)
        .set("invoice", &*id)
        .set("amount_requested", total)
        .set(
            "payment",
            json!({ "payment_intent": intent.id, "type": "payment_intent" }),
        );
    let invoice = Open {
        id,
        subscription,
        payment: stripe.create("invoice_payments", payment)?,
        intent,
        finalized_at: shop.now,
    };
    match invoice.subscription.cycle > 0 && shop.random.one_in(10) {
        true => invoice.fail(shop, sim),
        false => invoice.pay(1, shop, sim),
    }
}

impl Open {
    fn fail(self, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        self.intent.decline(shop, sim)?;
        let failed = attempt(1, shop).set("next_payment_attempt", shop.now + RETRY);
        sim.stripe().update("invoices", &self.id, failed)?;
        self.set_overdue(true, shop, sim)?;
        shop.after(RETRY, |shop, sim| {
            self.set_overdue(false, shop, sim)?;
            self.pay(2, shop, sim)
        });
        Ok(())
    }

    fn set_overdue(
        &self,
        is_overdue: bool,
        shop: &RunningShop,
        sim: &Simulator,
    ) -> Result<(), Mistake> {
        let (stripe, subscription) = (sim.stripe(), &self.subscription);
        let delinquent = now(shop).set("delinquent", is_overdue);
        stripe.update("customers", &subscription.customer.id, delinquent)?;
        let status = now(shop).set("status", if is_overdue { "past_due" } else { "active" });
        stripe
            .update("subscriptions", &subscription.id, status)
            .map(drop)
    }

    fn pay(self, attempts: u8, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        let (stripe, total) = (sim.stripe(), self.intent.payment.amount);
        self.intent.succeed(shop, sim)?;
        let paid = |change: Change| change.set("status", "paid").set("amount_paid", total);
        let times = json!({ "canceled_at": null, "paid_at": shop.now });
        let payment = paid(now(shop)).set("status_transitions", times);
        stripe.update("invoice_payments", &self.payment, payment)?;
        let invoice = paid(attempt(attempts, shop))
            .set("amount_remaining", 0)
            .set("auto_advance", false)
            .set("next_payment_attempt", Value::Null)
            .set(
                "status_transitions",
                transitions(Some(self.finalized_at), Some(shop.now)),
            );
        stripe.update("invoices", &self.id, invoice).map(drop)
    }
}

impl Sums {
    fn of(item: &Item, subscription: &Subscription) -> Self {
        let subtotal = item.price.scheme.cents(item.quantity);
        let discount = subscription.discount.as_ref();
        let discount = discount.map_or(0, |it| it.coupon.off.of(subtotal));
        let rate = subscription.customer.tax_rate.as_ref();
        let tax = percent_of(
            subtotal - discount,
            rate.map_or(0, |rate| rate.percent),
            "usd",
        );
        Self {
            subtotal,
            discount,
            tax,
        }
    }

    fn taxable(self) -> i64 {
        self.subtotal - self.discount
    }

    fn discounts(self, subscription: &Subscription) -> Value {
        let amount = |it: &Discount| json!({ "amount": self.discount, "discount": it.id });
        subscription.discount.iter().map(amount).collect()
    }

    fn credits(self, subscription: &Subscription) -> Value {
        let amount = |it: &Discount| json!({ "amount": self.discount, "discount": it.id, "type": "discount" });
        subscription.discount.iter().map(amount).collect()
    }

    fn taxes(self, subscription: &Subscription) -> Value {
        let taxes = subscription.customer.tax_rate.iter().map(|rate| {
            json!({
                "amount": self.tax, "tax_behavior": "exclusive",
                "tax_rate_details": { "tax_rate": rate.id }, "taxability_reason": "standard_rated",
                "taxable_amount": self.taxable(), "type": "tax_rate_details",
            })
        });
        taxes.collect()
    }
}

fn attempt(count: u8, shop: &RunningShop) -> Change {
    now(shop).set("attempted", true).set("attempt_count", count)
}

fn transitions(finalized_at: Option<i64>, paid_at: Option<i64>) -> Value {
    json!({
        "finalized_at": finalized_at, "marked_uncollectible_at": null, "paid_at": paid_at,
        "voided_at": null,
    })
}
