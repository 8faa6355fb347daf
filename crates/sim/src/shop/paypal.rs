//! The shop's business on PayPal.

use super::{RunningShop, Sale, in_dollars};
use crate::calendar::{DAY, HOUR, civil};
use crate::order::Person;
use crate::{Mistake, Movement, Settlement, Simulator};

fn add(shop: &RunningShop, sim: &Simulator, movement: Movement) -> String {
    sim.paypal().add(movement.at(shop.now))
}

fn add_later(shop: &mut RunningShop, seconds: i64, movement: Movement) {
    shop.after(seconds, |shop, sim| {
        add(shop, sim, movement);
        Ok(())
    });
}

pub(super) fn sell(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let sale = shop.draw_sale("TND");
    let Sale {
        currency, amount, ..
    } = sale;
    let fee = amount * 349 / 10_000 + sale.flat_fee;
    let payer = pick_payer(shop);
    let payment = order(shop, &sale).by(payer);
    let charged = payment.clone().fee(-fee);
    if currency == "GBP" {
        let (id, net) = (add(shop, sim, charged), amount - fee);
        for (currency, amount) in [("GBP", -net), ("USD", in_dollars(net))] {
            let conversion = Movement::new("T0200", currency, amount);
            add(shop, sim, conversion.refers_to(&id));
        }
        return Ok(());
    }
    let (wait, story) = (shop.some_days(20), shop.random.below(100));
    let id = match story {
        0..3 if currency == "EUR" => add(shop, sim, payment.fee_in("USD", -fee * 10 / 9)),
        3..6 => add(shop, sim, charged.status('P').unbooked()),
        6..10 => {
            let authorization = Movement::new("T1300", currency, amount).status('P');
            let id = add(shop, sim, authorization.unbooked().by(payer));
            add(shop, sim, charged.refers_to(&id))
        }
        _ => add(shop, sim, charged),
    };
    let related = |code, amount| Movement::new(code, currency, amount).refers_to(&id);
    match story {
        // A bank payment that takes days to clear, or does not.
        3..6 => shop.after(4 * DAY, move |shop, sim| {
            let status = if story == 3 { 'D' } else { 'S' };
            let paypal = sim.paypal();
            paypal.settle_at(&id, status, Settlement::SecondRow, shop.now)
        }),
        10..15 => add_later(
            shop,
            wait,
            related("T1107", -amount).fee(fee - sale.flat_fee),
        ),
        15..17 => {
            let closed = wait + shop.some_days(30);
            add_later(shop, wait, related("T1110", -amount).status('P'));
            add_later(shop, closed, related("T1111", amount));
            if shop.random.one_in(2) {
                add_later(shop, closed, related("T1201", -amount));
                add_later(shop, closed, related("T0106", -sale.flat_fee * 50));
            }
        }
        17..19 => {
            add(shop, sim, related("T2107", fee - amount));
            add_later(shop, wait, related("T2108", amount - fee));
        }
        // A rolling reserve, which is withheld over the end of a month.
        19..22 => {
            add(shop, sim, related("T2103", -amount / 10));
            add_later(shop, 45 * DAY, related("T2104", amount / 10));
        }
        _ => {}
    }
    Ok(())
}

/// One payer in five is also a customer at Stripe.
fn pick_payer(shop: &mut RunningShop) -> Option<Person> {
    let stranger = shop.stranger()?;
    let mut random = shop.random.fork(stranger.number.into());
    let customer = random.one_in(5).then(|| shop.stripe.some_person(random));
    customer.flatten().or(Some(stranger))
}

/// A payment whose amount includes shipping and, in dollars and euros, sales tax.
fn order(shop: &RunningShop, sale: &Sale) -> Movement {
    let number = shop.now % 100_000_000;
    let shipping = sale.flat_fee * 15;
    let payment = Movement::new("T0006", sale.currency, sale.amount)
        .subject(sale.goods)
        .text("custom_field", &format!("order-{number}"))
        .text("invoice_id", &format!("INV-{number}"))
        .part("shipping_amount", shipping);
    let percent = match sale.currency {
        "USD" => 8,
        "EUR" => 19,
        _ => return payment,
    };
    let tax = (sale.amount - shipping) * percent / (100 + percent);
    payment.part("sales_tax_amount", tax)
}

/// A withdrawal that begins in the month's last seconds or hours, and completes in the next.
fn plan_withdrawal(shop: &mut RunningShop, month: i8) {
    let days = i64::from(civil(shop.now).days_in_month());
    let until_next_month = days * DAY - shop.now.rem_euclid(DAY);
    let is_instant = month % 2 == 0;
    let wait = until_next_month - if is_instant { 0 } else { 5 * HOUR };
    shop.after(wait, move |shop, sim| {
        let balances = sim.paypal().balances(shop.now);
        let amount = balances.get("USD").map_or(0, |it| it.available) / 10_000 * 1_000;
        if amount <= 0 {
            return Ok(());
        }
        let withdrawal = Movement::new("T0403", "USD", -amount);
        if is_instant {
            let at_midnight = withdrawal.at(shop.now - 2).updated(shop.now);
            sim.paypal().add(at_midnight);
        } else {
            let id = add(shop, sim, withdrawal.status('P'));
            shop.after(2 * DAY, move |shop, sim| {
                let paypal = sim.paypal();
                paypal.settle_at(&id, 'S', Settlement::SecondRow, shop.now)
            });
        }
        Ok(())
    });
}

pub(super) fn start_month(shop: &mut RunningShop, sim: &Simulator, month: i8) {
    plan_withdrawal(shop, month);
    let usd = |code, amount| Movement::new(code, "USD", amount);
    let cost = shop.between(4_000, 25_000);
    let purchase = add(shop, sim, usd("T0006", -cost).subject("Packaging"));
    match month % 4 {
        0 => drop(add(shop, sim, usd("T0300", cost).refers_to(&purchase))),
        1 => {
            let (amount, fee) = (cost / 2, 25);
            add(shop, sim, usd("T1503", -amount - fee));
            let commission = usd("T0001", -amount).fee(-fee).subject("Commission");
            let id = add(shop, sim, commission);
            add(shop, sim, usd("T1105", amount + fee).refers_to(&id));
        }
        2 => drop(add(shop, sim, usd("T0101", -3_000))),
        // A code that PayPal does not have.
        _ => drop(add(shop, sim, usd("T7342", cost / 20))),
    }
    for (currency, balance) in sim.paypal().balances(shop.now) {
        let amount = balance.available * 4 / 5 / 1_000 * 1_000;
        if amount > 0 {
            add(shop, sim, Movement::new("T0400", &currency, -amount));
        }
    }
}
