//! The subscriptions that the shop offers to those who have bought from it.

use super::catalog::{Coupon, Off, Price, Scheme};
use super::subscription::{self, Terms};
use super::{Customer, now};
use crate::shop::{DAY, Trade};
use crate::{Mistake, Simulator};

/// Every so many new customers, one takes up an offer.
const TAKEN_EVERY: usize = 6;

#[derive(Clone)]
pub(super) struct Offer {
    price: Price,
    coupon: Option<Coupon>,
}

/// Tells the newest customer of the offers, which are taken up in turn.
pub(super) fn propose(customer: &Customer, trade: &mut Trade) {
    let count = trade.till.customers.len();
    if trade.till.is_young() || !count.is_multiple_of(TAKEN_EVERY) {
        return;
    }
    let customer = customer.clone();
    trade.aside(DAY, move |trade, sim| {
        if trade.till.offers.is_empty() {
            trade.till.offers = create(trade, sim)?;
        }
        let offers = &trade.till.offers;
        let Offer { price, coupon } = offers[count / TAKEN_EVERY % offers.len()].clone();
        let quantity = match price.scheme {
            Scheme::Volume => trade.between(2, 12),
            _ => 1,
        };
        let prices = vec![(price, quantity)];
        subscription::subscribe(customer, Terms { prices, coupon }, trade, sim)
    });
}

fn create(trade: &Trade, sim: &Simulator) -> Result<Vec<Offer>, Mistake> {
    let club = &trade.till.catalog.club;
    let yearly = Price::of_product(club.name, club.product.clone(), Scheme::Yearly, trade, sim)?;
    let office = Price::create("Office beans", Scheme::Volume, trade, sim)?;
    let lasting = |name, off: Off, is_for_item| {
        let coupon = off.set_in(now(trade).set("name", name).set("duration", "forever"));
        let id = sim.stripe().create("coupons", coupon)?;
        Ok(Some(Coupon {
            id,
            off,
            cycles: None,
            is_for_item,
        }))
    };
    let loyalty = lasting("Loyalty", Off::Cents(500), false)?;
    let bulk = lasting("Bulk", Off::Percent(15), true)?;
    let offers = [
        (office.clone(), None),
        (yearly.clone(), None),
        (office, bulk),
        (club.clone(), loyalty.clone()),
        (yearly, loyalty),
    ];
    Ok(offers.map(|(price, coupon)| Offer { price, coupon }).into())
}
