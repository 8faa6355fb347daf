//! What the shop only tells Stripe of: where it owes tax, and payments that came another way.

use serde_json::json;

use super::now;
use crate::calendar::DAY;
use crate::shop::RunningShop;
use crate::{Mistake, Simulator};

const LIST: &str = "tax/registrations";
/// Long enough for a registration to stay scheduled in any test.
const CENTURY: i64 = 36_525 * DAY;

pub(super) fn register_for_tax(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let standard =
        json!({ "standard": { "place_of_supply_scheme": "standard" }, "type": "standard" });
    let registration = |country: &str, options| {
        now(shop).set("country", country).set(
            "country_options",
            json!({ country.to_lowercase(): options }),
        )
    };
    let stripe = sim.stripe();
    let state = json!({ "state": "WA", "type": "state_sales_tax" });
    stripe.create(LIST, registration("US", state))?;
    for country in ["DE", "FR", "GB", "IE"] {
        stripe.create(LIST, registration(country, standard.clone()))?;
    }
    let planned = registration("NL", standard.clone())
        .set("status", "scheduled")
        .set("active_from", shop.now + CENTURY);
    stripe.create(LIST, planned)?;
    let brief = registration("AT", standard).set("expires_at", shop.now + 30 * DAY);
    let brief = stripe.create(LIST, brief)?;
    shop.after(30 * DAY, move |shop, sim| {
        let expired = now(shop).set("status", "expired");
        sim.stripe().update(LIST, &brief, expired).map(drop)
    });
    Ok(())
}

/// The newest customer pays by bank transfer, which moves no money at Stripe.
pub(super) fn report_payment(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    let cents = shop.between(200, 900) * 100;
    let Some(customer) = shop.stripe.customers.last() else {
        return Ok(());
    };
    let stripe = sim.stripe();
    let known = stripe.object("customers", &customer.id)?;
    let details = json!({
        "customer": customer.id, "email": known["email"], "name": known["name"], "phone": null,
    });
    let mut record = now(shop)
        .by(customer.person)
        .set("customer_details", details)
        .set("customer_presence", "off_session")
        .set("description", "Catering");
    for field in [
        "amount",
        "amount_authorized",
        "amount_guaranteed",
        "amount_requested",
    ] {
        record = record.set(field, json!({ "currency": "usd", "value": cents }));
    }
    stripe.create("payment_records", record).map(drop)
}
