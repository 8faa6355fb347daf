//! The past of a subscription business, in exact numbers and quick to make.
//!
//! The shop lives through each day, which is too slow and too varied for a benchmark.

use std::ops::Range;

use serde_json::json;

use crate::calendar::{DAY, HOUR};
use crate::{Change, Mistake, StripeAccount};

/// A payment's money is available after this long, and its payout arrives a day later.
const SETTLEMENT: i64 = 2 * DAY;
/// No event ages out within two days, so what a read must return stays the same.
const OLDEST_EVENT: i64 = 28 * DAY;
/// The amount of each price. A subscription has an item for each, and an invoice a line.
const PRICES: [i64; 2] = [2_900, 500];

/// How much of everything there is.
pub(crate) struct Business {
    /// Each is paid, by an invoice payment, a PaymentIntent, a charge and a balance transaction.
    pub(crate) invoices: u32,
    /// How many of the invoices have `long_invoice_lines`.
    pub(crate) long_invoices: u32,
    pub(crate) long_invoice_lines: u32,
    /// Each has a subscription.
    pub(crate) customers: u32,
    /// They are automatic, and take equal shares of the payments.
    pub(crate) payouts: u32,
    pub(crate) events: u32,
    /// How long it traded.
    pub(crate) seconds: u32,
    /// How long ago its last payout arrived.
    pub(crate) idle_seconds: u32,
}

#[derive(Clone)]
struct Subscriber {
    customer: String,
    subscription: String,
}

struct Sale {
    time: i64,
    subscriber: Subscriber,
    invoice: String,
    charge: String,
    transaction: String,
    net: i64,
}

impl Business {
    /// Writes it into an account whose clock shows `now`.
    pub(crate) fn record(&self, account: &StripeAccount, now: i64) -> Result<(), Mistake> {
        let end = now - i64::from(self.idle_seconds) - SETTLEMENT - DAY;
        let trading = end - i64::from(self.seconds)..end;
        let sales = self.sell(account, &trading)?;
        for index in 0..self.payouts {
            let bound = |index| share(sales.len() as i64, index, self.payouts) as usize;
            pay_out(account, &sales[bound(index)..bound(index + 1)])?;
        }
        self.annotate(account, &sales, &(now - OLDEST_EVENT..now - HOUR))
    }

    /// Customers join at a steady rate, and each invoice is for one who has joined.
    fn sell(&self, account: &StripeAccount, trading: &Range<i64>) -> Result<Vec<Sale>, Mistake> {
        let prices = create_prices(account, trading.start)?;
        let (mut subscribers, mut sales) = (Vec::new(), Vec::new());
        for index in 0..self.invoices {
            let time = moment(trading, index, self.invoices);
            let due = |total: u32, index| share(total.into(), index, self.invoices) as usize;
            let earlier = subscribers.len();
            while subscribers.len() < due(self.customers, index + 1).max(1) {
                subscribers.push(subscribe(account, &prices, time)?);
            }
            let payer = match subscribers.len() > earlier {
                true => earlier,
                false => index as usize % earlier,
            };
            let lines = match due(self.long_invoices, index + 1) > due(self.long_invoices, index) {
                true => self.long_invoice_lines as usize,
                false => PRICES.len(),
            };
            sales.push(bill(account, &subscribers[payer], lines, time)?);
        }
        Ok(sales)
    }

    /// Makes the events, by edits of `metadata`, which Stripe announces for these four resources.
    fn annotate(
        &self,
        account: &StripeAccount,
        sales: &[Sale],
        period: &Range<i64>,
    ) -> Result<(), Mistake> {
        for index in 0..self.events {
            let time = moment(period, index, self.events);
            let past = &sales[..sales.partition_point(|sale| sale.time <= time)];
            let Some(sale) = past.get(index as usize % past.len().max(1)) else {
                continue;
            };
            let subjects = [
                ("invoices", &sale.invoice),
                ("charges", &sale.charge),
                ("subscriptions", &sale.subscriber.subscription),
                ("customers", &sale.subscriber.customer),
            ];
            let (resource, id) = subjects[index as usize % subjects.len()];
            let note = Change::new().set("metadata", json!({ "note": index.to_string() }));
            account.update(resource, id, note.at(time))?;
        }
        Ok(())
    }
}

/// What the first `index` of `count` equal parts of `total` come to.
fn share(total: i64, index: u32, count: u32) -> i64 {
    total * i64::from(index) / i64::from(count)
}

fn moment(period: &Range<i64>, index: u32, count: u32) -> i64 {
    period.start + share(period.end - period.start, index, count)
}

fn silently_at(time: i64) -> Change {
    Change::new().at(time).silent()
}

fn create_prices(account: &StripeAccount, time: i64) -> Result<Vec<String>, Mistake> {
    let product = account.create("products", silently_at(time))?;
    let monthly = json!({
        "interval": "month", "interval_count": 1, "meter": null, "usage_type": "licensed",
    });
    let create = |&amount: &i64| {
        let price = silently_at(time)
            .set("product", &*product)
            .set("recurring", monthly.clone())
            .set("unit_amount", amount);
        account.create("prices", price)
    };
    PRICES.iter().map(create).collect()
}

fn subscribe(account: &StripeAccount, prices: &[String], time: i64) -> Result<Subscriber, Mistake> {
    let customer = account.create("customers", silently_at(time))?;
    let mut subscription = silently_at(time)
        .set("customer", &*customer)
        .items("items", prices.len());
    for (index, price) in prices.iter().enumerate() {
        subscription = subscription.set_item("items", index, "price", &**price);
    }
    Ok(Subscriber {
        subscription: account.create("subscriptions", subscription)?,
        customer,
    })
}

fn bill(
    account: &StripeAccount,
    subscriber: &Subscriber,
    lines: usize,
    time: i64,
) -> Result<Sale, Mistake> {
    let line_amounts = || PRICES.into_iter().cycle().take(lines);
    let amount: i64 = line_amounts().sum();
    let fee = amount * 29 / 1_000 + 30;
    let of_customer = || silently_at(time).set("customer", &*subscriber.customer);
    let parent = json!({
        "type": "subscription_details", "quote_details": null,
        "subscription_details": { "metadata": {}, "subscription": subscriber.subscription },
    });
    let mut invoice = of_customer()
        .set("status", "paid")
        .set("billing_reason", "subscription_cycle")
        .set("parent", parent)
        .set("total", amount)
        .set("amount_paid", amount)
        .set("amount_remaining", 0)
        .items("lines", lines);
    for (index, amount) in line_amounts().enumerate() {
        invoice = invoice.set_item("lines", index, "amount", amount);
    }
    let invoice = account.create("invoices", invoice)?;

    let payment = || {
        of_customer()
            .set("amount", amount)
            .set("status", "succeeded")
    };
    let intent = account.create("payment_intents", payment().set("amount_received", amount))?;
    let movement = silently_at(time)
        .set("amount", amount)
        .set("fee", fee)
        .set("available_on", time + SETTLEMENT);
    let charge = payment().set("payment_intent", &*intent);
    let (charge, transaction) = book(account, "charges", charge, movement)?;
    let charged = silently_at(time).set("latest_charge", &*charge);
    account.update("payment_intents", &intent, charged)?;

    let method = json!({ "type": "payment_intent", "payment_intent": intent });
    let invoice_payment = silently_at(time)
        .set("invoice", &*invoice)
        .set("status", "paid")
        .set("amount_requested", amount)
        .set("amount_paid", amount)
        .set("payment", method);
    account.create("invoice_payments", invoice_payment)?;
    Ok(Sale {
        time,
        subscriber: subscriber.clone(),
        invoice,
        charge,
        transaction,
        net: amount - fee,
    })
}

/// The payout leaves as soon as the last of these payments is available.
fn pay_out(account: &StripeAccount, sales: &[Sale]) -> Result<(), Mistake> {
    let Some(time) = sales.last().map(|last| last.time + SETTLEMENT) else {
        return Ok(());
    };
    let amount: i64 = sales.iter().map(|sale| sale.net).sum();
    let movement = silently_at(time)
        .set("amount", -amount)
        .set("type", "payout")
        .set("reporting_category", "payout")
        .set("available_on", time);
    let payout = silently_at(time).set("amount", amount);
    let (payout, own) = book(account, "payouts", payout, movement)?;
    let taken = sales.iter().map(|sale| &sale.transaction);
    let taken: Vec<_> = taken.chain([&own]).collect();
    let link = Change::new().paid_out_by(&payout);
    account.update_many("balance_transactions", &taken, link)?;
    Ok(())
}

/// Creates an object and its balance transaction, each with the other's id, and returns both ids.
fn book(
    account: &StripeAccount,
    resource: &str,
    source: Change,
    movement: Change,
) -> Result<(String, String), Mistake> {
    let transaction = account.create("balance_transactions", movement)?;
    let source = account.create(resource, source.set("balance_transaction", &*transaction))?;
    let link = Change::new().set("source", &*source);
    account.update("balance_transactions", &transaction, link)?;
    Ok((source, transaction))
}
