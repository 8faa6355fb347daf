//! What can follow a sale: a refund or a dispute.

use super::payment::Charge;
use super::{money, now};
use crate::calendar::DAY;
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

pub(super) fn plan(charge: Charge, shop: &mut RunningShop) {
    if charge.intent.payment.order_id.is_none() {
        return;
    }
    let wait = shop.some_days(20);
    match (shop.random.below(100), &charge.share) {
        (0..5, None) | (0..15, Some(_)) => shop.after(wait, |shop, sim| refund(charge, shop, sim)),
        (5, None) => shop.after(wait, |shop, sim| dispute(charge, shop, sim)),
        _ => {}
    }
}

/// What a refund and a dispute of the whole charge have alike.
fn claim(charge: &Charge, shop: &RunningShop) -> Change {
    let payment = &charge.intent.payment;
    money(shop, &payment.currency, payment.amount)
        .by(payment.person)
        .set("charge", &*charge.id)
        .set("payment_intent", &*charge.intent.id)
}

/// The change to a charge of which this much, which is all or nothing, has been refunded.
pub(super) fn refunded(amount: i64, shop: &RunningShop) -> Change {
    now(shop)
        .set("amount_refunded", amount)
        .set("refunded", amount > 0)
}

fn refund(charge: Charge, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let account = charge.entry.party.account(shop, sim);
    let payment = &charge.intent.payment;
    account.update("charges", &charge.id, refunded(payment.amount, shop))?;
    let refund = claim(&charge, shop)
        .set("customer", payment.customer.as_deref())
        .set("reason", "requested_by_customer");
    let mut entry = charge.entry.undone(["refund"; 2], "Refund");
    entry.application_fee = -charge.entry.application_fee;
    let id = entry.book_with("refunds", refund, shop, sim)?;
    if let Some(share) = &charge.share {
        return share.give_back(&id, shop, sim);
    }
    if shop.random.one_in(15) {
        shop.after(3 * DAY, move |shop, sim| {
            let back = entry.undone(["refund_failure"; 2], "Refund failed");
            let failed = now(shop)
                .set("status", "failed")
                .set("failure_reason", "expired_or_canceled_card")
                .set("failure_balance_transaction", back.book(shop, sim)?);
            sim.stripe().update("refunds", &id, failed)?;
            // `charge.refunded` tells of a refund, and nothing of its undoing.
            let whole = refunded(0, shop).silent();
            sim.stripe().update("charges", &charge.id, whole).map(drop)
        });
    }
    Ok(())
}

fn dispute(charge: Charge, shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let stripe = sim.stripe();
    stripe.update("charges", &charge.id, now(shop).set("disputed", true))?;
    let id = stripe.create("disputes", claim(&charge, shop))?;
    let mut entry = charge.entry.undone(["dispute", "adjustment"], "Chargeback");
    entry.stripe_fee = charge.intent.payment.flat_fee * 50;
    entry.source = Some(id.clone());
    let withdrawal = entry.book(shop, sim)?;
    let withdrawn = now(shop).set("balance_transactions", [&*withdrawal]);
    stripe.update("disputes", &id, withdrawn)?;
    let wait = shop.some_days(45);
    shop.after(wait, move |shop, sim| {
        let won = shop.random.one_in(2);
        if won {
            let back = entry.undone(["dispute_reversal", "adjustment"], "Chargeback reversed");
            let rows = [withdrawal, back.book(shop, sim)?];
            let reinstated = now(shop).set("balance_transactions", rows);
            sim.stripe().update("disputes", &id, reinstated)?;
        }
        let closed = now(shop)
            .set("status", if won { "won" } else { "lost" })
            .set("is_charge_refundable", won);
        sim.stripe().update("disputes", &id, closed).map(drop)
    });
    Ok(())
}
