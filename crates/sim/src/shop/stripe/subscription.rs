//! Subscriptions: their start, each renewal, and their end.

use jiff::ToSpan;
use serde_json::{Value, json};

use super::catalog::{Coupon, Price, redeem};
use super::{Customer, invoice, now};
use crate::calendar::civil;
use crate::shop::RunningShop;
use crate::{Mistake, Simulator};

const ITEMS: &str = "items";

#[derive(Clone)]
pub(super) struct Subscription {
    pub(super) id: String,
    pub(super) customer: Customer,
    pub(super) payment_method: String,
    pub(super) items: Vec<Item>,
    pub(super) discount: Option<Discount>,
    /// How many times it has been renewed.
    pub(super) cycle: i64,
    start: i64,
    /// How many months a cycle lasts.
    months: i64,
}

#[derive(Clone)]
pub(super) struct Discount {
    pub(super) id: String,
    pub(super) coupon: Coupon,
}

/// What a customer subscribes to.
pub(super) struct Terms {
    /// Each price with its quantity. All have the same interval.
    pub(super) prices: Vec<(Price, i64)>,
    pub(super) coupon: Option<Coupon>,
}

#[derive(Clone)]
pub(super) struct Item {
    pub(super) id: String,
    pub(super) price: Price,
    pub(super) quantity: i64,
}

/// A new customer subscribes.
pub(super) fn start(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let (customer, prices) = (Customer::create(shop, sim)?, choose_prices(shop));
    let coupon = &shop.stripe.catalog.subscriber_coupon;
    let coupon = shop.random.one_in(3).then(|| coupon.clone());
    subscribe(customer, Terms { prices, coupon }, shop, sim)
}

pub(super) fn subscribe(
    customer: Customer,
    Terms { prices, coupon }: Terms,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let stripe = sim.stripe();
    let card = now(shop).items("payment_methods", 1);
    stripe.update("customers", &customer.id, card)?;
    let payment_method = stripe
        .item_ids("customers", &customer.id, "payment_methods")?
        .concat();

    let months = prices.first().map_or(1, |(price, _)| price.scheme.months());
    let tax_rates: Value = customer.tax_rate.iter().map(|rate| &*rate.id).collect();
    let mut change = now(shop)
        .set("customer", &*customer.id)
        .set("default_payment_method", &*payment_method)
        .set("default_tax_rates", tax_rates)
        .items(ITEMS, prices.len());
    for (index, (price, quantity)) in prices.iter().enumerate() {
        change = change
            .set_item(ITEMS, index, "price", &*price.id)
            .set_item(ITEMS, index, "quantity", *quantity)
            .set_item(
                ITEMS,
                index,
                "current_period_end",
                months_after(shop.now, months),
            );
    }
    let id = stripe.create("subscriptions", change)?;
    let ids = stripe.item_ids("subscriptions", &id, ITEMS)?.into_iter();
    let items = ids.zip(prices).map(|(id, (price, quantity))| Item {
        id,
        price,
        quantity,
    });
    let mut subscription = Subscription {
        id,
        customer,
        payment_method,
        items: items.collect(),
        discount: None,
        cycle: 0,
        start: shop.now,
        months,
    };
    if let Some(coupon) = coupon {
        subscription.grant_discount(coupon, shop, sim)?;
    }
    subscription.bill(shop, sim)
}

/// Draws a new subscriber's prices, each with its quantity.
fn choose_prices(shop: &mut RunningShop) -> Vec<(Price, i64)> {
    let (is_wholesale, bags) = (shop.random.one_in(3), shop.between(2, 12));
    let catalog = &shop.stripe.catalog;
    match is_wholesale {
        true => vec![
            (catalog.wholesale.clone(), bags),
            (catalog.labels.clone(), bags * 200),
        ],
        false => vec![(catalog.club.clone(), 1)],
    }
}

impl Subscription {
    /// When a cycle begins.
    pub(super) fn boundary(&self, cycle: i64) -> i64 {
        months_after(self.start, cycle * self.months)
    }

    /// The id of its discount, if that is on its item or, with `false`, on itself.
    pub(super) fn discounts(&self, of_item: bool) -> Value {
        let own = self
            .discount
            .iter()
            .filter(|it| it.coupon.is_for_item == of_item);
        own.map(|discount| &*discount.id).collect()
    }

    fn grant_discount(
        &mut self,
        coupon: Coupon,
        shop: &RunningShop,
        sim: &Simulator,
    ) -> Result<(), Mistake> {
        let item = self.items.first().filter(|_| coupon.is_for_item);
        let discount = now(shop)
            .set("customer", &*self.customer.id)
            .set("subscription", &*self.id)
            .set("subscription_item", item.map(|item| &*item.id))
            .set("end", coupon.cycles.map(|cycles| self.boundary(cycles)));
        let id = redeem(&coupon.id, None, discount, shop, sim)?;
        let discounted = match item {
            Some(_) => now(shop).set_item(ITEMS, 0, "discounts", [&*id]),
            None => now(shop).set("discounts", [&*id]),
        };
        sim.stripe().update("subscriptions", &self.id, discounted)?;
        self.discount = Some(Discount { id, coupon });
        Ok(())
    }

    /// Invoices the cycle that begins now, and plans its end.
    fn bill(self, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        invoice::draft(&self, shop, sim)?;
        let wait = self.boundary(self.cycle + 1) - shop.now;
        shop.after(wait, |shop, sim| match shop.random.one_in(8) {
            true => self.cancel(shop, sim),
            false => self.renew(shop, sim),
        });
        Ok(())
    }

    fn renew(mut self, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        self.cycle += 1;
        let mut change = now(shop);
        if let Some(discount) = self
            .discount
            .take_if(|it| it.coupon.cycles == Some(self.cycle))
        {
            sim.stripe().delete("discounts", &discount.id, now(shop))?;
            change = change.set("discounts", json!([]));
        }
        for index in 0..self.items.len() {
            change = change
                .set_item(ITEMS, index, "current_period_start", shop.now)
                .set_item(
                    ITEMS,
                    index,
                    "current_period_end",
                    self.boundary(self.cycle + 1),
                );
        }
        sim.stripe().update("subscriptions", &self.id, change)?;
        self.bill(shop, sim)
    }

    fn cancel(self, shop: &RunningShop, sim: &Simulator) -> Result<(), Mistake> {
        let details = json!({
            "comment": null, "feedback": "unused", "feedback_option": null,
            "reason": "cancellation_requested",
        });
        let canceled = now(shop)
            .set("status", "canceled")
            .set("canceled_at", shop.now)
            .set("ended_at", shop.now)
            .set("cancellation_details", details);
        sim.stripe()
            .update("subscriptions", &self.id, canceled)
            .map(drop)
    }
}

fn months_after(second: i64, months: i64) -> i64 {
    let later = civil(second).saturating_add(months.months());
    later.duration_since(civil(0)).as_secs()
}
