//! The subscriptions that the shop offers to those who have bought from it.

use super::catalog::{Coupon, Off, Price, Scheme};
use super::subscription::{self, Terms};
use super::{Customer, now};
use crate::calendar::DAY;
use crate::shop::RunningShop;
use crate::{Mistake, Simulator};

/// Every so many new customers, one takes up an offer.
const TAKEN_EVERY: usize = 6;

#[derive(Clone)]
pub(super) struct Offer {
    price: Price,
    coupon: Option<Coupon>,
}

/// Tells the newest customer of the offers, which are taken up in turn.
pub(super) fn propose(customer: &Customer, shop: &mut RunningShop) {
    let count = shop.stripe.customers.len();
    if shop.stripe.is_young() || !count.is_multiple_of(TAKEN_EVERY) {
        return;
    }
    let customer = customer.clone();
    shop.side_story(DAY, move |shop, sim| {
        if shop.stripe.offers.is_empty() {
            shop.stripe.offers = create(shop, sim)?;
        }
        let offers = &shop.stripe.offers;
        let Offer { price, coupon } = offers[count / TAKEN_EVERY % offers.len()].clone();
        let quantity = match price.scheme {
            Scheme::Volume => shop.between(2, 12),
            _ => 1,
        };
        let prices = vec![(price, quantity)];
        subscription::subscribe(customer, Terms { prices, coupon }, shop, sim)
    });
}

fn create(shop: &RunningShop, sim: &Simulator) -> Result<Vec<Offer>, Mistake> {
    let club = &shop.stripe.catalog.club;
    let yearly = Price::of_product(club.name, club.product.clone(), Scheme::Yearly, shop, sim)?;
    let office = Price::create("Office beans", Scheme::Volume, shop, sim)?;
    let lasting = |name, off: Off, is_for_item| {
        let coupon = off.set_in(now(shop).set("name", name).set("duration", "forever"));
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
