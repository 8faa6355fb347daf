//! Payouts, and the balance transactions that they take.

use serde_json::json;

use super::book::{Entry, Unpaid};
use super::{Party, money, now};
use crate::calendar::{DAY, HOUR, civil};
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

/// One payout in this many fails after it was paid.
const FAILING: u32 = 11;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Schedule {
    /// Takes whole rows.
    Automatic,
    /// Takes a round sum.
    Manual,
}

/// The shop's dollars leave on each month's last morning, and so arrive in the next month.
pub(super) fn plan_month_end(shop: &mut RunningShop) {
    let tomorrow = civil(shop.now + DAY);
    let days = i64::from(tomorrow.days_in_month() - tomorrow.day() + 1);
    let wait = days * DAY - shop.now.rem_euclid(DAY) + 6 * HOUR;
    shop.after(wait, |shop, sim| {
        plan_month_end(shop);
        pay_out(Party::Shop, "usd", Schedule::Automatic, shop, sim)
    });
}

pub(super) fn pay_out(
    party: Party,
    currency: &str,
    schedule: Schedule,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let second = shop.now;
    let is_due =
        |row: &Unpaid| row.party == party && row.currency == currency && row.available_on <= second;
    let due = shop.stripe.unpaid.iter().filter(|row| is_due(row));
    let all: i64 = due.map(|row| row.net).sum();
    let (amount, reconciliation) = match schedule {
        Schedule::Automatic => (all, "in_progress"),
        Schedule::Manual => (all / 10_000 * 10_000, "not_applicable"),
    };
    if amount <= 0 {
        return Ok(());
    }
    let arrival = second - second.rem_euclid(DAY) + 2 * DAY;
    let payout = money(shop, currency, amount)
        .set("automatic", schedule == Schedule::Automatic)
        .set("arrival_date", arrival)
        .set("status", "in_transit")
        .set("reconciliation_status", reconciliation);
    let mut entry = Entry {
        party,
        ..Entry::new(["payout"; 2], currency, -amount, "STRIPE PAYOUT")
    };
    let id = entry.book_with("payouts", payout, shop, sim)?;
    if schedule == Schedule::Automatic {
        let taken = shop.stripe.unpaid.extract_if(.., |row| is_due(row));
        let (taken, id): (Vec<_>, _) = (taken.map(|row| row.id).collect(), id.clone());
        shop.after(HOUR, move |shop, sim| {
            let (account, link) = (party.account(shop, sim), Change::new().paid_out_by(&id));
            account.update_many("balance_transactions", &taken, link)?;
            let done = now(shop).set("reconciliation_status", "completed");
            account.update("payouts", &id, done).map(drop)
        });
    }
    shop.after(arrival - second, move |shop, sim| {
        arrive(id, entry, shop, sim)
    });
    Ok(())
}

fn arrive(
    id: String,
    entry: Entry,
    shop: &mut RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let account = entry.party.account(shop, sim);
    let trace = json!({ "status": "supported", "value": format!("0910000{}", shop.now) });
    let paid = now(shop).set("status", "paid").set("trace_id", trace);
    account.update("payouts", &id, paid)?;
    shop.stripe.payouts += 1;
    if shop.stripe.payouts.is_multiple_of(FAILING) {
        shop.after(3 * DAY, move |shop, sim| {
            let back = entry.undone(["payout_reversal", "payout_failure"], "Payout failed");
            let failed = now(shop)
                .set("status", "failed")
                .set("failure_code", "could_not_process")
                .set("failure_message", "The bank could not process this payout.")
                .set("failure_balance_transaction", back.book(shop, sim)?);
            let account = entry.party.account(shop, sim);
            account.update("payouts", &id, failed).map(drop)
        });
    }
    Ok(())
}
