//! What the account held at a time, according to PayPal.

use jiff::Timestamp;
use paysluice_json::Value;
use paysluice_schema::{Currency, Decimal};

use crate::{
    Client, Error,
    error::{BadPage, Cause},
    exchange::{self, Fetcher},
    time::at,
    transaction::{optional_money, required_time},
};

/// An account's balances at one time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balances {
    /// The time that PayPal echoed, which is the one asked for or a later one.
    pub as_of: Timestamp,
    /// One for each currency.
    pub currencies: Vec<Balance>,
}

/// What an account held in one currency.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Balance {
    /// The currency.
    pub currency: Currency,
    /// What was available and what was withheld.
    pub total: Decimal,
    /// What could be spent.
    pub available: Option<Decimal>,
    /// Reserves and holds.
    pub withheld: Option<Decimal>,
}

impl Client {
    /// The balances as of a time, cut to whole seconds. PayPal may answer for a later time, which
    /// [`Balances::as_of`] tells.
    ///
    /// # Errors
    /// If PayPal refuses, its report does not reach that time, or its answer cannot be trusted.
    pub async fn balances(&self, as_of: Timestamp) -> Result<Balances, Error> {
        let (fetcher, second) = (Fetcher::single(self), as_of.as_second());
        let request = exchange::get("/v1/reporting/balances").query("as_of_time", at(second));
        let response = fetcher.send(&request, fetcher.slot().await?).await?;
        let (balances, _) = fetcher.read(
            &response,
            |body| match read(body)? {
                it if it.as_of < at(second) => Err(Cause::NotReady {
                    reaches: Some(it.as_of),
                }),
                it => Ok(it),
            },
            |envelope, now| Err(Cause::refusal(response.status(), envelope, second, now)),
        )?;
        Ok(balances)
    }
}

fn read(body: Value<'_>) -> Result<Balances, BadPage> {
    let [as_of, list] = body.fields(["as_of_time", "balances"])?;
    // PayPal leaves out what is empty.
    let entries = list.optional().map(Value::items).transpose()?;
    Ok(Balances {
        as_of: required_time(as_of)?,
        currencies: entries
            .into_iter()
            .flatten()
            .map(balance)
            .collect::<Result<_, _>>()?,
    })
}

fn balance(entry: Value<'_>) -> Result<Balance, BadPage> {
    let [total, available, withheld] =
        entry.fields(["total_balance", "available_balance", "withheld_balance"])?;
    let total = optional_money(total)?.ok_or(BadPage::Balance)?;
    let part = |field| match optional_money(field)? {
        Some(part) if part.currency != total.currency => Err(BadPage::Balance),
        part => Ok(part.map(|it| it.amount)),
    };
    Ok(Balance {
        currency: total.currency,
        total: total.amount,
        available: part(available)?,
        withheld: part(withheld)?,
    })
}
