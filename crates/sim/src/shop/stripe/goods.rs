//! The products and the one-time prices that Checkout sessions name.

use std::collections::HashMap;

use super::now;
use super::payment::Payment;
use crate::shop::RunningShop;
use crate::{Mistake, Simulator};

/// Every so many sessions, one has an inline price.
const INLINE_EVERY: u32 = 8;

/// Each product and each price is set up when it is first sold.
#[derive(Default)]
pub(super) struct Goods {
    /// Ids by name.
    products: HashMap<&'static str, String>,
    /// Ids by name, currency and unit amount.
    prices: HashMap<(&'static str, String, i64), String>,
    sessions: u32,
}

/// The id of the price for one more session. A young shop leaves its sessions the usual price.
pub(super) fn price(
    payment: &Payment,
    unit_amount: i64,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<Option<String>, Mistake> {
    if shop.stripe.is_young() {
        return Ok(None);
    }
    let (stripe, name) = (sim.stripe(), payment.description);
    let product = now(shop).set("name", name);
    let price = now(shop)
        .set("currency", &*payment.currency)
        .set("unit_amount", unit_amount);
    let goods = &mut shop.stripe.goods;
    goods.sessions += 1;
    if goods.sessions.is_multiple_of(INLINE_EVERY) {
        return stripe.create_inline_price(product, price).map(Some);
    }
    if !goods.products.contains_key(name) {
        goods
            .products
            .insert(name, stripe.create("products", product)?);
    }
    let key = (name, payment.currency.clone(), unit_amount);
    if !goods.prices.contains_key(&key) {
        let price = price.set("product", goods.products.get(name).cloned());
        goods
            .prices
            .insert(key.clone(), stripe.create("prices", price)?);
    }
    Ok(goods.prices.get(&key).cloned())
}
