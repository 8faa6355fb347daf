//! Promotional credit, which lapses unused because the shop has no metered price.

use serde_json::{Value, json};

use super::now;
use crate::calendar::DAY;
use crate::shop::RunningShop;
use crate::{Mistake, Simulator};

const CENTS: i64 = 1_000;
const LIFE: i64 = 45 * DAY;

/// Gives the newest customer credit.
pub(super) fn grant(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let Some(customer) = shop.stripe.customers.last() else {
        return Ok(());
    };
    let amount = json!({ "monetary": { "currency": "usd", "value": CENTS }, "type": "monetary" });
    let grant = now(shop)
        .set("amount", amount.clone())
        .set("category", "promotional")
        .set("customer", &*customer.id)
        .set("expires_at", shop.now + LIFE)
        .set("name", "Welcome credit");
    let grant = sim.stripe().create("billing/credit_grants", grant)?;
    let credit = json!({
        "amount": amount, "credits_application_invoice_voided": null, "type": "credits_granted",
    });
    book(&grant, "credit", credit, shop, sim)?;
    shop.after(LIFE, move |shop, sim| {
        let debit = json!({ "amount": amount, "credits_applied": null, "type": "credits_expired" });
        book(&grant, "debit", debit, shop, sim)
    });
    Ok(())
}

fn book(
    grant: &str,
    side: &str,
    details: Value,
    shop: &RunningShop,
    sim: &Simulator,
) -> Result<(), Mistake> {
    let row = now(shop)
        .set("credit_grant", grant)
        .set("type", side)
        .set("credit", Value::Null)
        .set(side, details);
    let list = "billing/credit_balance_transactions";
    sim.stripe().create(list, row).map(drop)
}
