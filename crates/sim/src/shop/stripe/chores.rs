//! What happens on each month's first morning.

use super::book::Entry;
use super::payout::{Schedule, pay_out};
use super::{Party, connect, credit, money, now, paperwork};
use crate::history::civil;
use crate::shop::{DAY, Trade};
use crate::{Mistake, Simulator};

pub(in crate::shop) fn chores(
    trade: &mut Trade,
    sim: &Simulator,
    month: i8,
) -> Result<(), Mistake> {
    let usd = |kind, amount, description| Entry::new(kind, "usd", amount, description);
    let radar = trade.between(300, 900);
    usd(["fee", "stripe_fee"], -radar, "Radar").book(trade, sim)?;
    usd(["tax", "tax_fee"], -radar / 10, "Tax on fees").book(trade, sim)?;
    let amount = trade.between(50, 300) * 100;
    match month % 4 {
        0 => {
            let kind = ["risk_reserved_funds", "reserved_funds"];
            let hold = usd(kind, -amount, "Reserve");
            hold.book(trade, sim)?;
            trade.after(40 * DAY, move |trade, sim| {
                let release = hold.undone(kind, "Reserve released");
                release.book(trade, sim).map(drop)
            });
        }
        1 => {
            let topup = money(trade, "usd", amount).set("status", "succeeded");
            usd(["topup"; 2], amount, "Top-up").book_with("topups", topup, trade, sim)?;
        }
        2 => connect::send_bonus(amount, trade, sim)?,
        // A category that Stripe does not have.
        _ => drop(usd(["loyalty_credit"; 2], amount / 20, "Loyalty credit").book(trade, sim)?),
    }
    pay_out(Party::Shop, "eur", Schedule::Automatic, trade, sim)?;
    for seller in [Party::Roaster, Party::Potter] {
        pay_out(seller, "usd", Schedule::Automatic, trade, sim)?;
    }
    trade.aside(0, paperwork::report_payment);
    if month % 2 == 0 {
        trade.aside(0, credit::grant);
    }
    if month % 3 != 1 {
        return Ok(());
    }
    for currency in ["jpy", "kwd"] {
        pay_out(Party::Shop, currency, Schedule::Manual, trade, sim)?;
    }
    // Every subscription item that has this price changes with it, and has no event.
    let nickname = format!("Roast of {}", civil(trade.now).strftime("%B %Y"));
    let (club, renamed) = (
        &trade.till.catalog.club,
        now(trade).set("nickname", nickname),
    );
    sim.stripe().update("prices", &club.id, renamed).map(drop)
}
