//! Counts an account's PaymentIntents and sums their amounts by currency.
//!
//! ```console
//! $ export STRIPE_API_BASE_URL=http://127.0.0.1:9000 STRIPE_SECRET_KEY=sk_test_example
//! $ cargo run -p paysluice-stripe --example stripe_totals [REQUESTS_A_SECOND]
//! ```

#![allow(clippy::print_stdout)]

use std::{collections::BTreeMap, env, error::Error};

use paysluice_stripe::{Client, Config, Decimal, Query, Resource, TryStreamExt};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let variable = |name| env::var(name).map_err(|_| format!("set {name}"));
    let mut config = Config::new(variable("STRIPE_SECRET_KEY")?)?;
    config.api_base_url(&variable("STRIPE_API_BASE_URL")?)?;
    if let Some(rate) = env::args().nth(1) {
        config.max_requests_per_second(rate.parse()?)?;
    }

    let mut objects = Client::new(config).list(Query::new(Resource::PAYMENT_INTENTS));
    let mut count = 0_u64;
    let mut sums = BTreeMap::new();
    while let Some(object) = objects.try_next().await? {
        count += 1;
        if let Some(money) = object.money() {
            let sum: &mut i128 = sums.entry(money.currency).or_default();
            *sum = sum
                .checked_add(money.amount.unscaled())
                .ok_or("a sum is too large")?;
        }
    }

    println!("{count} records");
    for (currency, sum) in sums {
        println!(
            "{} {currency}",
            Decimal::from_minor_units(sum, Decimal::SCALE)?
        );
    }
    Ok(())
}
