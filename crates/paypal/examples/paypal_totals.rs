//! Counts an account's transactions since a time, and sums their amounts by currency.
//! The rows include authorizations and denied payments, so the sums are not balances.
//!
//! ```console
//! $ export PAYPAL_API_BASE_URL=http://127.0.0.1:9000 PAYPAL_MOCK_MODE=true
//! $ export PAYPAL_CLIENT_ID=mock-client PAYPAL_CLIENT_SECRET=mock-secret
//! $ cargo run -p paysluice-paypal --example paypal_totals 2026-01-01T00:00:00Z
//! ```

#![allow(clippy::print_stdout)]

use std::{collections::BTreeMap, env, error::Error};

use paysluice_paypal::{Client, Config, Decimal, Query, TryStreamExt};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let start = env::args().nth(1).ok_or("give a start in RFC 3339")?;
    let variable = |name| env::var(name).map_err(|_| format!("set {name}"));
    let mut config = Config::new(
        variable("PAYPAL_CLIENT_ID")?,
        variable("PAYPAL_CLIENT_SECRET")?,
    )?;
    config
        .mock_mode(env::var("PAYPAL_MOCK_MODE").is_ok_and(|on| on == "true"))?
        .api_base_url(&variable("PAYPAL_API_BASE_URL")?)?
        .page_size(500)?;

    let mut transactions = Client::new(config).transactions(Query::split(start.parse()?, None)?);
    let mut count = 0_u64;
    let mut sums = BTreeMap::new();
    while let Some(transaction) = transactions.try_next().await? {
        count += 1;
        if let Some(money) = transaction.amount {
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
