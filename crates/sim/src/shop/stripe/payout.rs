//! Payouts, and the balance transactions that they take.

use serde_json::json;

use super::book::{Entry, Unpaid};
use super::{Party, money, now};
use crate::history::civil;
use crate::shop::{DAY, HOUR, Trade};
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
pub(super) fn plan_month_end(trade: &mut Trade) {
    let tomorrow = civil(trade.now + DAY);
    let days = i64::from(tomorrow.days_in_month() - tomorrow.day() + 1);
    let wait = days * DAY - trade.now.rem_euclid(DAY) + 6 * HOUR;
    trade.after(wait, |trade, sim| {
        plan_month_end(trade);
        pay_out(Party::Shop, "usd", Schedule::Automatic, trade, sim)
    });
}

pub(super) fn pay_out(
    party: Party,
    currency: &str,
    schedule: Schedule,
    trade: &mut Trade,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let second = trade.now;
    let is_due =
        |row: &Unpaid| row.party == party && row.currency == currency && row.available_on <= second;
    let due = trade.till.unpaid.iter().filter(|row| is_due(row));
    let all: i64 = due.map(|row| row.net).sum();
    let (amount, reconciliation) = match schedule {
        Schedule::Automatic => (all, "in_progress"),
        Schedule::Manual => (all / 10_000 * 10_000, "not_applicable"),
    };
    if amount <= 0 {
        return Ok(());
    }
    let arrival = second - second.rem_euclid(DAY) + 2 * DAY;
    let payout = money(trade, currency, amount)
        .set("automatic", schedule == Schedule::Automatic)
        .set("arrival_date", arrival)
        .set("status", "in_transit")
        .set("reconciliation_status", reconciliation);
    let mut entry = Entry {
        party,
        ..Entry::new(["payout"; 2], currency, -amount, "STRIPE PAYOUT")
    };
    let id = entry.book_with("payouts", payout, trade, sim)?;
    if schedule == Schedule::Automatic {
        let taken = trade.till.unpaid.extract_if(.., |row| is_due(row));
        let (taken, id): (Vec<_>, _) = (taken.map(|row| row.id).collect(), id.clone());
        trade.after(HOUR, move |trade, sim| {
            let (account, link) = (party.account(trade, sim), Change::new().paid_out_by(&id));
            account.update_many("balance_transactions", &taken, link)?;
            let done = now(trade).set("reconciliation_status", "completed");
            account.update("payouts", &id, done).map(drop)
        });
    }
    trade.after(arrival - second, move |trade, sim| {
        arrive(id, entry, trade, sim)
    });
    Ok(())
}

fn arrive(id: String, entry: Entry, trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    let account = entry.party.account(trade, sim);
    let trace = json!({ "status": "supported", "value": format!("0910000{}", trade.now) });
    let paid = now(trade).set("status", "paid").set("trace_id", trace);
    account.update("payouts", &id, paid)?;
    trade.till.payouts += 1;
    if trade.till.payouts.is_multiple_of(FAILING) {
        trade.after(3 * DAY, move |trade, sim| {
            let back = entry.undone(["payout_reversal", "payout_failure"], "Payout failed");
            let failed = now(trade)
                .set("status", "failed")
                .set("failure_code", "could_not_process")
                .set("failure_message", "The bank could not process this payout.")
                .set("failure_balance_transaction", back.book(trade, sim)?);
            let account = entry.party.account(trade, sim);
            account.update("payouts", &id, failed).map(drop)
        });
    }
    Ok(())
}
