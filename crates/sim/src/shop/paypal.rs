//! The shop's business on PayPal.

use super::{DAY, Sale, Trade, in_dollars};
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
    let payment = Movement::new("T0006", currency, amount).subject(sale.goods);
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
            let id = add(trade, sim, authorization.unbooked());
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
        _ => {}
    }
    Ok(())
}

pub(super) fn chores(trade: &mut Trade, sim: &Simulator, month: i8) {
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
