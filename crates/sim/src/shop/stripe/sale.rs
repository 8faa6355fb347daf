//! One sale: a plain payment, a Checkout session, a seller's, or a new subscription.

use serde_json::{Value, json};

use super::catalog::{PERCENT_OFF, redeem};
use super::payment::{Intent, Payment};
use super::{Customer, Party, goods, now, offer, percent_of, subscription};
use crate::calendar::DAY;
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

const FIRST_ORDER: u32 = 1_000;
const LINES: &str = "line_items";

pub(in crate::shop) fn sell(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let sale = shop.draw_sale("KWD");
    let seller = match (sale.currency, shop.random.below(20)) {
        ("USD", 0 | 1) => return subscription::start(shop, sim),
        ("USD", 2 | 3) => Party::Roaster,
        ("USD", 4) => Party::Potter,
        _ => Party::Shop,
    };
    let mut payment = Payment {
        seller,
        currency: sale.currency.to_lowercase(),
        amount: sale.amount,
        flat_fee: sale.flat_fee,
        description: sale.goods,
        order_id: Some(next_order_id(shop)),
        ..Payment::default()
    };
    if payment.merchant() == Party::Shop {
        let customer = pick_customer(shop, sim)?;
        payment.customer = Some(customer.id.clone());
        payment.person = customer.person;
        if seller == Party::Shop && shop.random.one_in(3) {
            return check_out(payment, sale.quantity, &customer, shop, sim);
        }
    } else {
        payment.person = shop.stranger();
    }
    let intent = payment.create_intent(shop, sim)?;
    pay(intent, shop, sim, |_, _| Ok(()))
}

fn next_order_id(shop: &mut RunningShop) -> String {
    shop.stripe.orders += 1;
    (FIRST_ORDER + shop.stripe.orders).to_string()
}

fn pick_customer(shop: &mut RunningShop, sim: &Simulator) -> Result<Customer, Mistake> {
    if shop.stripe.customers.is_empty() || shop.random.one_in(4) {
        let customer = Customer::create(shop, sim)?;
        shop.stripe.customers.push(customer.clone());
        offer::propose(&customer, shop);
        return Ok(customer);
    }
    let index = shop.random.below(shop.stripe.customers.len() as u64);
    Ok(shop.stripe.customers[index as usize].clone())
}

/// The buyer pays, perhaps at a second attempt, and `then` follows.
fn pay(
    intent: Intent,
    shop: &mut RunningShop,
    sim: &Simulator,
    then: impl FnOnce(&mut RunningShop, &Simulator) -> Result<(), Mistake> + Send + 'static,
) -> Result<(), Mistake> {
    let mut wait = 0;
    if shop.random.one_in(12) {
        intent.decline(shop, sim)?;
        wait = shop.between(20, 600);
    }
    shop.after(wait, |shop, sim| {
        intent.succeed(shop, sim)?;
        then(shop, sim)
    });
    Ok(())
}

fn check_out(
    mut payment: Payment,
    quantity: i64,
    customer: &Customer,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    if shop.random.one_in(5) {
        let order_id = Some(next_order_id(shop));
        let mut cart = Payment {
            order_id,
            ..payment.clone()
        };
        let abandoned = open_session(&mut cart, quantity, customer, false, shop, sim)?;
        shop.after(DAY, move |shop, sim| {
            close_session(&abandoned, now(shop).set("status", "expired"), sim)
        });
    }
    let has_code = shop.random.one_in(8);
    let session = open_session(&mut payment, quantity, customer, has_code, shop, sim)?;
    let wait = shop.between(30, 300);
    shop.after(wait, move |shop, sim| {
        let intent = payment.create_intent(shop, sim)?;
        let link = now(shop).set("payment_intent", &*intent.id);
        sim.stripe().update("checkout/sessions", &session, link)?;
        pay(intent, shop, sim, move |shop, sim| {
            let complete = now(shop).set("status", "complete");
            close_session(&session, complete.set("payment_status", "paid"), sim)
        })
    });
    Ok(())
}

/// Takes any discount off the payment, adds any tax to it, and returns the session's id.
fn open_session(
    payment: &mut Payment,
    quantity: i64,
    customer: &Customer,
    has_code: bool,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<String, Mistake> {
    let (stripe, subtotal) = (sim.stripe(), payment.amount);
    let price = goods::price(payment, subtotal / quantity, shop, sim)?;
    let share = |amount, percent| percent_of(amount, percent, &payment.currency);
    let discount = share(subtotal, if has_code { PERCENT_OFF } else { 0 });
    let taxable = subtotal - discount;
    let tax = customer
        .tax_rate
        .as_ref()
        .map_or(0, |rate| share(taxable, rate.percent));
    payment.amount = taxable + tax;
    let totals = json!({ "amount_discount": discount, "amount_shipping": 0, "amount_tax": tax });
    let mut session = now(shop)
        .by(customer.person)
        .set("currency", &*payment.currency)
        .set("customer", &*customer.id)
        .set("metadata", json!({ "order_id": payment.order_id }))
        .set("amount_subtotal", subtotal)
        .set("amount_total", payment.amount)
        .set("total_details", totals)
        .set_item(LINES, 0, "description", payment.description)
        .set_item(LINES, 0, "amount_discount", discount)
        .set_item(LINES, 0, "amount_tax", tax)
        .set_item(LINES, 0, "amount_subtotal", subtotal)
        .set_item(LINES, 0, "amount_total", payment.amount);
    if let Some(price) = price {
        session = session
            .set_item(LINES, 0, "price", price)
            .set_item(LINES, 0, "quantity", quantity);
    }
    if let Some(rate) = &customer.tax_rate {
        let taxes = json!([{
            "amount": tax, "rate": stripe.object("tax_rates", &rate.id)?,
            "taxability_reason": "standard_rated", "taxable_amount": taxable,
        }]);
        session = session.set_item(LINES, 0, "taxes", taxes);
    }
    let id = stripe.create("checkout/sessions", session)?;
    if has_code {
        apply_code(&id, customer, discount, shop, sim)?;
    }
    Ok(id)
}

fn apply_code(
    session: &str,
    customer: &Customer,
    amount: i64,
    shop: &RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let (stripe, catalog) = (sim.stripe(), &shop.stripe.catalog);
    let (coupon, code) = (&catalog.sale_coupon, &catalog.promotion_code);
    let discount = now(shop)
        .set("checkout_session", session)
        .set("customer", &*customer.id);
    let discount = redeem(coupon, Some(code), discount, shop, sim)?;
    let applied = json!([{ "amount": amount, "discount": stripe.object("discounts", &discount)? }]);
    let change = now(shop)
        .set(
            "discounts",
            json!([{ "coupon": coupon, "promotion_code": code }]),
        )
        .set_item(LINES, 0, "discounts", applied);
    stripe
        .update("checkout/sessions", session, change)
        .map(drop)
}

fn close_session(id: &str, change: Change, sim: &Simulator) -> Result<(), Mistake> {
    let closed = change.set("url", Value::Null);
    sim.stripe()
        .update("checkout/sessions", id, closed)
        .map(drop)
}
