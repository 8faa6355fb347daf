//! Counts an account's transactions since a time, and sums their amounts by currency.
//! The rows include authorizations and denied payments, so the sums are not balances.
//!
//! ```console
//! $ export PAYPAL_API_BASE_URL=http://127.0.0.1:9000
//! $ export PAYPAL_CLIENT_ID=mock-client PAYPAL_CLIENT_SECRET=mock-secret
//! $ cargo run -p paysluice-paypal --example paypal_totals 2026-01-01T00:00:00Z
//! ```
//!
//! That reads the simulator. With your own credentials and without the first line, it reads PayPal.

#![allow(clippy::print_stdout)]

use std::{collections::BTreeMap, env, error::Error};

use paysluice_paypal::{Client, Config, Currency, Decimal, Money, Query, Timestamp, TryStreamExt};

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let start = env::args().nth(1).ok_or("give a start in RFC 3339")?;
    let variable = |name| env::var(name).map_err(|_| format!("set {name}"));
    let mut config = Config::new(
        variable("PAYPAL_CLIENT_ID")?,
        variable("PAYPAL_CLIENT_SECRET")?,
    )?
    .page_size(500)?;
    if let Ok(url) = env::var("PAYPAL_API_BASE_URL") {
        config = config.api_base_url(&url)?;
    }

    print!("{}", totals(&Client::new(config), start.parse()?).await?);
    Ok(())
}

pub(crate) async fn totals(client: &Client, start: Timestamp) -> Result<String, Box<dyn Error>> {
    let mut transactions = client.transactions(Query::split(start, None)?);
    let mut count = 0_u64;
    let mut sums = BTreeMap::<Currency, Decimal>::new();
    while let Some(transaction) = transactions.try_next().await? {
        count += 1;
        if let Some(money) = transaction.amount {
            let sum = sums.entry(money.currency).or_default();
            *sum = sum.checked_add(money.amount)?;
        }
    }

    let mut lines = format!("{count} records\n");
    for (currency, amount) in sums {
        lines += &format!("{}\n", Money { amount, currency });
    }
    Ok(lines)
}
