//! What can follow a sale: a refund or a dispute.

use super::payment::Charge;
use super::{money, now};
use crate::shop::{DAY, Trade};
use crate::{Change, Mistake, Simulator};

pub(super) fn plan(charge: Charge, trade: &mut Trade) {
    if charge.intent.payment.order_id.is_none() {
        return;
    }
    let wait = trade.some_days(20);
    match (trade.random.below(100), &charge.share) {
        (0..5, None) | (0..15, Some(_)) => {
            trade.after(wait, |trade, sim| refund(charge, trade, sim))
        }
        (5, None) => trade.after(wait, |trade, sim| dispute(charge, trade, sim)),
        _ => {}
    }
}

/// What a refund and a dispute of the whole charge have alike.
fn claim(charge: &Charge, trade: &Trade) -> Change {
    let payment = &charge.intent.payment;
    money(trade, &payment.currency, payment.amount)
        .by(payment.person)
        .set("charge", &*charge.id)
        .set("payment_intent", &*charge.intent.id)
}

/// The change to a charge of which this much, which is all or nothing, has been refunded.
pub(super) fn refunded(amount: i64, trade: &Trade) -> Change {
    now(trade)
        .set("amount_refunded", amount)
        .set("refunded", amount > 0)
}

fn refund(charge: Charge, trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    let (account, payment) = (
        charge.entry.party.account(trade, sim),
        &charge.intent.payment,
    );
    account.update("charges", &charge.id, refunded(payment.amount, trade))?;
    let refund = claim(&charge, trade)
        .set("customer", payment.customer.as_deref())
        .set("reason", "requested_by_customer");
    let mut entry = charge.entry.undone(["refund"; 2], "Refund");
    entry.application_fee = -charge.entry.application_fee;
    let id = entry.book_with("refunds", refund, trade, sim)?;
    if let Some(share) = &charge.share {
        return share.give_back(&id, trade, sim);
    }
    if trade.random.one_in(15) {
        trade.after(3 * DAY, move |trade, sim| {
            let back = entry.undone(["refund_failure"; 2], "Refund failed");
            let failed = now(trade)
                .set("status", "failed")
                .set("failure_reason", "expired_or_canceled_card")
                .set("failure_balance_transaction", back.book(trade, sim)?);
            sim.stripe().update("refunds", &id, failed)?;
            // `charge.refunded` tells of a refund, and nothing of its undoing.
            let whole = refunded(0, trade).silent();
            sim.stripe().update("charges", &charge.id, whole).map(drop)
        });
    }
    Ok(())
}

fn dispute(charge: Charge, trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    let stripe = sim.stripe();
    stripe.update("charges", &charge.id, now(trade).set("disputed", true))?;
    let id = stripe.create("disputes", claim(&charge, trade))?;
    let mut entry = charge.entry.undone(["dispute", "adjustment"], "Chargeback");
    entry.stripe_fee = charge.intent.payment.flat_fee * 50;
    entry.source = Some(id.clone());
    let withdrawal = entry.book(trade, sim)?;
    let withdrawn = now(trade).set("balance_transactions", [&*withdrawal]);
    stripe.update("disputes", &id, withdrawn)?;
    let wait = trade.some_days(45);
    trade.after(wait, move |trade, sim| {
        let won = trade.random.one_in(2);
        if won {
            let back = entry.undone(["dispute_reversal", "adjustment"], "Chargeback reversed");
            let rows = [withdrawal, back.book(trade, sim)?];
            let reinstated = now(trade).set("balance_transactions", rows);
            sim.stripe().update("disputes", &id, reinstated)?;
        }
        let closed = now(trade)
            .set("status", if won { "won" } else { "lost" })
            .set("is_charge_refundable", won);
        sim.stripe().update("disputes", &id, closed).map(drop)
    });
    Ok(())
}
