//! What the shop sets up once: products with their prices, coupons and tax rates.

use serde_json::{Value, json};

use super::now;
use crate::shop::Trade;
use crate::{Change, Mistake, Simulator};

/// What either coupon takes off.
pub(super) const PERCENT_OFF: u8 = 10;
/// How long a subscriber's discount lasts.
pub(super) const DISCOUNT_MONTHS: i64 = 3;

const CLUB_CENTS: i64 = 2_400;
/// Bags of the first tier, the cents for each of them, and the cents for each further one.
const TIERS: (i64, i64, i64) = (5, 1_500, 1_200);

#[derive(Default)]
pub(super) struct Catalog {
    pub(super) club: Price,
    pub(super) wholesale: Price,
    pub(super) labels: Price,
    /// For one purchase, by [`Self::promotion_code`].
    pub(super) sale_coupon: String,
    pub(super) promotion_code: String,
    pub(super) subscriber_coupon: String,
    pub(super) tax_rates: Vec<TaxRate>,
}

/// A monthly price in US cents.
#[derive(Clone, Default)]
pub(super) struct Price {
    pub(super) id: String,
    pub(super) product: String,
    pub(super) name: &'static str,
    pub(super) scheme: Scheme,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Scheme {
    #[default]
    Flat,
    Tiered,
    QuarterCent,
}

#[derive(Clone)]
pub(super) struct TaxRate {
    pub(super) id: String,
    pub(super) country: &'static str,
    pub(super) percent: u8,
}

impl Catalog {
    pub(super) fn create(trade: &Trade, sim: &Simulator) -> Result<Self, Mistake> {
        let stripe = sim.stripe();
        let coupon = now(trade).set("percent_off", f64::from(PERCENT_OFF));
        let sale_coupon = stripe.create("coupons", coupon.clone().set("name", "Welcome"))?;
        let repeating = coupon
            .set("name", "First months")
            .set("duration", "repeating")
            .set("duration_in_months", DISCOUNT_MONTHS);
        let code = now(trade)
            .set("code", "WELCOME10")
            .set("promotion", coupon_source(&sale_coupon));
        let taxes = [("US", 7), ("DE", 19), ("FR", 20), ("GB", 20), ("IE", 23)];
        let tax_rates =
            taxes.map(|(country, percent)| TaxRate::create(country, percent, trade, sim));
        Ok(Self {
            club: Price::create("Coffee club", Scheme::Flat, trade, sim)?,
            wholesale: Price::create("Wholesale beans", Scheme::Tiered, trade, sim)?,
            labels: Price::create("Printed labels", Scheme::QuarterCent, trade, sim)?,
            promotion_code: stripe.create("promotion_codes", code)?,
            sale_coupon,
            subscriber_coupon: stripe.create("coupons", repeating)?,
            tax_rates: tax_rates.into_iter().collect::<Result<_, _>>()?,
        })
    }
}

impl Price {
    fn create(
        name: &'static str,
        scheme: Scheme,
        trade: &Trade,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let stripe = sim.stripe();
        let product = stripe.create("products", now(trade).set("name", name))?;
        let monthly = json!({
            "interval": "month", "interval_count": 1, "meter": null, "trial_period_days": null,
            "usage_type": "licensed",
        });
        let price = now(trade)
            .set("product", &*product)
            .set("recurring", monthly)
            .set("tax_behavior", "exclusive");
        let (bags, first, further) = TIERS;
        let price = match scheme.unit_amount_decimal() {
            Some(decimal) => price.set("unit_amount_decimal", decimal),
            None => price.set("tiers", [tier(Some(bags), first), tier(None, further)]),
        };
        let id = stripe.create("prices", price)?;
        stripe.update("products", &product, now(trade).set("default_price", &*id))?;
        Ok(Self {
            id,
            product,
            name,
            scheme,
        })
    }
}

impl Scheme {
    pub(super) fn unit_amount_decimal(self) -> Option<String> {
        match self {
            Self::Flat => Some(CLUB_CENTS.to_string()),
            Self::Tiered => None,
            Self::QuarterCent => Some("0.25".into()),
        }
    }

    pub(super) fn cents(self, quantity: i64) -> i64 {
        let (bags, first, further) = TIERS;
        match self {
            Self::Flat => quantity * CLUB_CENTS,
            Self::Tiered => quantity.min(bags) * first + (quantity - bags).max(0) * further,
            Self::QuarterCent => (quantity + 2) / 4,
        }
    }
}

impl TaxRate {
    fn create(
        country: &'static str,
        percent: u8,
        trade: &Trade,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let (name, kind) = match country {
            "US" => ("Sales tax", "sales_tax"),
            _ => ("VAT", "vat"),
        };
        let rate = now(trade)
            .set("country", country)
            .set("jurisdiction", country)
            .set("display_name", name)
            .set("tax_type", kind)
            .set("percentage", f64::from(percent))
            .set("effective_percentage", f64::from(percent));
        Ok(Self {
            id: sim.stripe().create("tax_rates", rate)?,
            country,
            percent,
        })
    }
}

/// Creates a discount, counts it in its coupon and in any promotion code, and returns its id.
pub(super) fn redeem(
    coupon: &str,
    promotion_code: Option<&str>,
    discount: Change,
    trade: &Trade,
    sim: &Simulator,
) -> Result<String, Mistake> {
    let stripe = sim.stripe();
    let code = promotion_code.map(|id| ("promotion_codes", id));
    for (resource, id) in code.into_iter().chain([("coupons", coupon)]) {
        let times = stripe.object(resource, id)?["times_redeemed"].as_i64();
        let counted = now(trade).set("times_redeemed", times.unwrap_or_default() + 1);
        stripe.update(resource, id, counted)?;
    }
    let discount = discount
        .set("source", coupon_source(coupon))
        .set("promotion_code", promotion_code);
    stripe.create("discounts", discount)
}

fn coupon_source(coupon: &str) -> Value {
    json!({ "coupon": coupon, "type": "coupon" })
}

fn tier(up_to: Option<i64>, cents: i64) -> Value {
    json!({
        "flat_amount": null, "flat_amount_decimal": null, "unit_amount": cents,
        "unit_amount_decimal": cents.to_string(), "up_to": up_to,
    })
}
