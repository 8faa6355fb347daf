//! Counts an account's PaymentIntents, paid or not, and sums their amounts by currency.
//!
//! ```console
//! $ export STRIPE_SECRET_KEY=sk_test_example
//! $ export STRIPE_API_BASE_URL=http://127.0.0.1:9000   # Leave this out to read from Stripe.
//! $ cargo run -p paysluice-stripe --example stripe_totals [REQUESTS_A_SECOND]
//! ```

#![allow(clippy::print_stdout)]

use std::{collections::BTreeMap, env, error::Error};

use paysluice_stripe::{Client, Config, Currency, Decimal, Query, Resource, TryStreamExt};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let key = env::var("STRIPE_SECRET_KEY").map_err(|_| "set STRIPE_SECRET_KEY")?;
    let mut config = Config::new(key)?;
    if let Ok(url) = env::var("STRIPE_API_BASE_URL") {
        config = config.api_base_url(&url)?;
    }
    if let Some(rate) = env::args().nth(1) {
        config = config.max_requests_per_second(rate.parse()?)?;
    }
    print!("{}", totals(&Client::new(config)).await?);
    Ok(())
}

pub(crate) async fn totals(client: &Client) -> Result<String, Box<dyn Error>> {
    let mut objects = client.list(Query::new(Resource::PAYMENT_INTENTS));
    let mut count = 0_u64;
    let mut sums = BTreeMap::<Currency, Decimal>::new();
    while let Some(object) = objects.try_next().await? {
        count += 1;
        if let Some(money) = object.money() {
            let sum = sums.entry(money.currency).or_default();
            *sum = sum.checked_add(money.amount)?;
        }
    }
    let lines = sums.iter().map(|(code, sum)| format!("{sum} {code}\n"));
    Ok(format!("{count} records\n{}", String::from_iter(lines)))
}
