//! What the shop sets up once: products with their prices, coupons and tax rates.

use serde_json::{Value, json};

use super::{now, percent_of};
use crate::shop::RunningShop;
use crate::{Change, Mistake, Simulator};

/// What either of the opening coupons takes off.
pub(super) const PERCENT_OFF: u8 = 10;
/// How long a subscriber's discount lasts.
const DISCOUNT_MONTHS: i64 = 3;

const CLUB_CENTS: i64 = 2_400;
/// A year costs as much as ten months.
const YEARLY_CENTS: i64 = 10 * CLUB_CENTS;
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
    pub(super) subscriber_coupon: Coupon,
    pub(super) tax_rates: Vec<TaxRate>,
}

/// A recurring price in US cents.
#[derive(Clone, Default)]
pub(super) struct Price {
    pub(super) id: String,
    pub(super) product: String,
    pub(super) name: &'static str,
    pub(super) scheme: Scheme,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Scheme {
    #[default]
    Flat,
    Yearly,
    /// Each bag costs what its own tier says.
    Graduated,
    /// All bags cost what the last one's tier says.
    Volume,
    QuarterCent,
}

/// A coupon for subscribers.
#[derive(Clone, Default)]
pub(super) struct Coupon {
    pub(super) id: String,
    pub(super) off: Off,
    /// How many invoices it lowers, if not all.
    pub(super) cycles: Option<i64>,
    /// Whether it is put on the subscription's only item, and not on the subscription.
    pub(super) is_for_item: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Off {
    Percent(u8),
    /// Only for subscriptions of one item, so it is never split between lines.
    Cents(i64),
}

impl Default for Off {
    fn default() -> Self {
        Self::Percent(PERCENT_OFF)
    }
}

impl Off {
    pub(super) fn set_in(self, coupon: Change) -> Change {
        match self {
            Self::Percent(percent) => coupon.set("percent_off", f64::from(percent)),
            Self::Cents(cents) => coupon
                .set("amount_off", cents)
                .set("currency", "usd")
                .set("percent_off", Value::Null),
        }
    }

    pub(super) fn of(self, cents: i64) -> i64 {
        match self {
            Self::Percent(percent) => percent_of(cents, percent, "usd"),
            Self::Cents(off) => off.min(cents),
        }
    }
}

#[derive(Clone)]
pub(super) struct TaxRate {
    pub(super) id: String,
    pub(super) country: &'static str,
    pub(super) percent: u8,
}

impl Catalog {
    pub(super) fn create(shop: &RunningShop, sim: &Simulator) -> Result<Self, Mistake> {
        let stripe = sim.stripe();
        let coupon = Off::default().set_in(now(shop));
        let sale_coupon = stripe.create("coupons", coupon.clone().set("name", "Welcome"))?;
        let repeating = coupon
            .set("name", "First months")
            .set("duration", "repeating")
            .set("duration_in_months", DISCOUNT_MONTHS);
        let code = now(shop)
            .set("code", "WELCOME10")
            .set("promotion", coupon_source(&sale_coupon));
        let taxes = [("US", 7), ("DE", 19), ("FR", 20), ("GB", 20), ("IE", 23)];
        let tax_rates =
            taxes.map(|(country, percent)| TaxRate::create(country, percent, shop, sim));
        Ok(Self {
            club: Price::create("Coffee club", Scheme::Flat, shop, sim)?,
            wholesale: Price::create("Wholesale beans", Scheme::Graduated, shop, sim)?,
            labels: Price::create("Printed labels", Scheme::QuarterCent, shop, sim)?,
            promotion_code: stripe.create("promotion_codes", code)?,
            sale_coupon,
            subscriber_coupon: Coupon {
                id: stripe.create("coupons", repeating)?,
                cycles: Some(DISCOUNT_MONTHS),
                ..Coupon::default()
            },
            tax_rates: tax_rates.into_iter().collect::<Result<_, _>>()?,
        })
    }
}

impl Price {
    /// With a product of its own, whose default price it is.
    pub(super) fn create(
        name: &'static str,
        scheme: Scheme,
        shop: &RunningShop,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let stripe = sim.stripe();
        let product = stripe.create("products", now(shop).set("name", name))?;
        let price = Self::of_product(name, product, scheme, shop, sim)?;
        let default = now(shop).set("default_price", &*price.id);
        stripe.update("products", &price.product, default)?;
        Ok(price)
    }

    pub(super) fn of_product(
        name: &'static str,
        product: String,
        scheme: Scheme,
        shop: &RunningShop,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let interval = if scheme == Scheme::Yearly {
            "year"
        } else {
            "month"
        };
        let recurring = json!({
            "interval": interval, "interval_count": 1, "meter": null, "trial_period_days": null,
            "usage_type": "licensed",
        });
        let price = now(shop)
            .set("product", &*product)
            .set("recurring", recurring)
            .set("tax_behavior", "exclusive");
        let (bags, first, further) = TIERS;
        let mut price = match scheme.unit_amount_decimal() {
            Some(decimal) => price.set("unit_amount_decimal", decimal),
            None => price.set("tiers", [tier(Some(bags), first), tier(None, further)]),
        };
        if scheme == Scheme::Volume {
            price = price.set("tiers_mode", "volume");
        }
        Ok(Self {
            id: sim.stripe().create("prices", price)?,
            product,
            name,
            scheme,
        })
    }
}

impl Scheme {
    /// How long a cycle is.
    pub(super) fn months(self) -> i64 {
        if self == Self::Yearly { 12 } else { 1 }
    }

    pub(super) fn unit_amount_decimal(self) -> Option<String> {
        match self {
            Self::Flat => Some(CLUB_CENTS.to_string()),
            Self::Yearly => Some(YEARLY_CENTS.to_string()),
            Self::Graduated | Self::Volume => None,
            Self::QuarterCent => Some("0.25".into()),
        }
    }

    pub(super) fn cents(self, quantity: i64) -> i64 {
        let (bags, first, further) = TIERS;
        match self {
            Self::Flat => quantity * CLUB_CENTS,
            Self::Yearly => quantity * YEARLY_CENTS,
            Self::Volume => quantity * if quantity <= bags { first } else { further },
            Self::Graduated => quantity.min(bags) * first + (quantity - bags).max(0) * further,
            Self::QuarterCent => (quantity + 2) / 4,
        }
    }
}

impl TaxRate {
    fn create(
        country: &'static str,
        percent: u8,
        shop: &RunningShop,
        sim: &Simulator,
    ) -> Result<Self, Mistake> {
        let (name, kind) = match country {
            "US" => ("Sales tax", "sales_tax"),
            _ => ("VAT", "vat"),
        };
        let rate = now(shop)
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
    shop: &RunningShop,
    sim: &Simulator,
) -> Result<String, Mistake> {
    let stripe = sim.stripe();
    let code = promotion_code.map(|id| ("promotion_codes", id));
    for (resource, id) in code.into_iter().chain([("coupons", coupon)]) {
        let times = stripe.object(resource, id)?["times_redeemed"].as_i64();
        let counted = now(shop).set("times_redeemed", times.unwrap_or_default() + 1);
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
