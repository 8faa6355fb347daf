//! What happens on each month's first morning.

use super::book::Entry;
use super::payout::{Schedule, pay_out};
use super::{Party, connect, credit, money, now, paperwork};
use crate::calendar::{DAY, civil};
use crate::shop::RunningShop;
use crate::{Mistake, Simulator};

pub(in crate::shop) fn start_month(
    shop: &mut RunningShop,
    sim: &Simulator,
    month: i8,
) -> Result<(), Mistake> {
    let usd = |kind, amount, description| Entry::new(kind, "usd", amount, description);
    let radar = shop.between(300, 900);
    usd(["fee", "stripe_fee"], -radar, "Radar").book(shop, sim)?;
    usd(["tax", "tax_fee"], -radar / 10, "Tax on fees").book(shop, sim)?;
    let amount = shop.between(50, 300) * 100;
    match month % 4 {
        0 => {
            let kind = ["risk_reserved_funds", "reserved_funds"];
            let hold = usd(kind, -amount, "Reserve");
            hold.book(shop, sim)?;
            shop.after(40 * DAY, move |shop, sim| {
                let release = hold.undone(kind, "Reserve released");
                release.book(shop, sim).map(drop)
            });
        }
        1 => {
            let topup = money(shop, "usd", amount).set("status", "succeeded");
            usd(["topup"; 2], amount, "Top-up").book_with("topups", topup, shop, sim)?;
        }
        2 => connect::send_bonus(amount, shop, sim)?,
        // A category that Stripe does not have.
        _ => drop(usd(["loyalty_credit"; 2], amount / 20, "Loyalty credit").book(shop, sim)?),
    }
    pay_out(Party::Shop, "eur", Schedule::Automatic, shop, sim)?;
    for seller in [Party::Roaster, Party::Potter] {
        pay_out(seller, "usd", Schedule::Automatic, shop, sim)?;
    }
    shop.side_story(0, paperwork::report_payment);
    if month % 2 == 0 {
        shop.side_story(0, credit::grant);
    }
    if month % 3 != 1 {
        return Ok(());
    }
    for currency in ["jpy", "kwd"] {
        pay_out(Party::Shop, currency, Schedule::Manual, shop, sim)?;
    }
    // Every subscription item that has this price changes with it, and has no event.
    let nickname = format!("Roast of {}", civil(shop.now).strftime("%B %Y"));
    let club = &shop.stripe.catalog.club;
    let renamed = now(shop).set("nickname", nickname);
    sim.stripe().update("prices", &club.id, renamed).map(drop)
}
