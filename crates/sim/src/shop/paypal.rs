//! The shop's business on PayPal.

use super::{DAY, HOUR, Sale, Trade, in_dollars};
use crate::history::civil;
use crate::order::Person;
use crate::{Mistake, Movement, Settlement, Simulator};

fn add(trade: &Trade, sim: &Simulator, movement: Movement) -> String {
    sim.paypal().add(movement.at(trade.now))
}

fn add_later(trade: &mut Trade, seconds: i64, movement: Movement) {
    trade.after(seconds, |trade, sim| {
        add(trade, sim, movement);
        Ok(())
    });
}

pub(super) fn sell(trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    let sale = trade.draw_sale("TND");
    let Sale {
        currency, amount, ..
    } = sale;
    let fee = amount * 349 / 10_000 + sale.flat_fee;
    let payer = pick_payer(trade);
    let payment = order(trade, &sale).by(payer);
    let charged = payment.clone().fee(-fee);
    if currency == "GBP" {
        let (id, net) = (add(trade, sim, charged), amount - fee);
        for (currency, amount) in [("GBP", -net), ("USD", in_dollars(net))] {
            let conversion = Movement::new("T0200", currency, amount);
            add(trade, sim, conversion.refers_to(&id));
        }
        return Ok(());
    }
    let (wait, story) = (trade.some_days(20), trade.random.below(100));
    let id = match story {
        0..3 if currency == "EUR" => add(trade, sim, payment.fee_in("USD", -fee * 10 / 9)),
        3..6 => add(trade, sim, charged.status('P').unbooked()),
        6..10 => {
            let authorization = Movement::new("T1300", currency, amount).status('P');
            let id = add(trade, sim, authorization.unbooked().by(payer));
            add(trade, sim, charged.refers_to(&id))
        }
        _ => add(trade, sim, charged),
    };
    let related = |code, amount| Movement::new(code, currency, amount).refers_to(&id);
    match story {
        // A bank payment that takes days to clear, or does not.
        3..6 => trade.after(4 * DAY, move |trade, sim| {
            let status = if story == 3 { 'D' } else { 'S' };
            let paypal = sim.paypal();
            paypal.settle_at(&id, status, Settlement::SecondRow, trade.now)
        }),
        10..15 => add_later(
            trade,
            wait,
            related("T1107", -amount).fee(fee - sale.flat_fee),
        ),
        15..17 => {
            let closed = wait + trade.some_days(30);
            add_later(trade, wait, related("T1110", -amount).status('P'));
            add_later(trade, closed, related("T1111", amount));
            if trade.random.one_in(2) {
                add_later(trade, closed, related("T1201", -amount));
                add_later(trade, closed, related("T0106", -sale.flat_fee * 50));
            }
        }
        17..19 => {
            add(trade, sim, related("T2107", fee - amount));
            add_later(trade, wait, related("T2108", amount - fee));
        }
        // A rolling reserve, which is withheld over the end of a month.
        19..22 => {
            add(trade, sim, related("T2103", -amount / 10));
            add_later(trade, 45 * DAY, related("T2104", amount / 10));
        }
        _ => {}
    }
    Ok(())
}

/// One payer in five is also a customer at Stripe.
fn pick_payer(trade: &mut Trade) -> Option<Person> {
    let stranger = trade.stranger()?;
    let mut random = trade.random.fork(stranger.number.into());
    let customer = random.one_in(5).then(|| trade.till.some_person(random));
    customer.flatten().or(Some(stranger))
}

/// A payment whose amount includes shipping and, in dollars and euros, sales tax.
fn order(trade: &Trade, sale: &Sale) -> Movement {
    let number = trade.now % 100_000_000;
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
fn plan_withdrawal(trade: &mut Trade, month: i8) {
    let days = i64::from(civil(trade.now).days_in_month());
    let until_next_month = days * DAY - trade.now.rem_euclid(DAY);
    let is_instant = month % 2 == 0;
    let wait = until_next_month - if is_instant { 0 } else { 5 * HOUR };
    trade.after(wait, move |trade, sim| {
        let balances = sim.paypal().balances(trade.now);
        let amount = balances.get("USD").map_or(0, |it| it.available) / 10_000 * 1_000;
        if amount <= 0 {
            return Ok(());
        }
        let withdrawal = Movement::new("T0403", "USD", -amount);
        if is_instant {
            let at_midnight = withdrawal.at(trade.now - 2).updated(trade.now);
            sim.paypal().add(at_midnight);
        } else {
            let id = add(trade, sim, withdrawal.status('P'));
            trade.after(2 * DAY, move |trade, sim| {
                let paypal = sim.paypal();
                paypal.settle_at(&id, 'S', Settlement::SecondRow, trade.now)
            });
        }
        Ok(())
    });
}

pub(super) fn chores(trade: &mut Trade, sim: &Simulator, month: i8) {
    plan_withdrawal(trade, month);
    let usd = |code, amount| Movement::new(code, "USD", amount);
    let cost = trade.between(4_000, 25_000);
    let purchase = add(trade, sim, usd("T0006", -cost).subject("Packaging"));
    match month % 4 {
        0 => drop(add(trade, sim, usd("T0300", cost).refers_to(&purchase))),
        1 => {
            let (amount, fee) = (cost / 2, 25);
            add(trade, sim, usd("T1503", -amount - fee));
            let commission = usd("T0001", -amount).fee(-fee).subject("Commission");
            let id = add(trade, sim, commission);
            add(trade, sim, usd("T1105", amount + fee).refers_to(&id));
        }
        2 => drop(add(trade, sim, usd("T0101", -3_000))),
        // A code that PayPal does not have.
        _ => drop(add(trade, sim, usd("T7342", cost / 20))),
    }
    for (currency, balance) in sim.paypal().balances(trade.now) {
        let amount = balance.available * 4 / 5 / 1_000 * 1_000;
        if amount > 0 {
            add(trade, sim, Movement::new("T0400", &currency, -amount));
        }
    }
}
