//! The account's money, kept apart from its rows, and `GET /v1/reporting/balances`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::error::Refusal;
use super::movement::money;
use super::statement::Kind;
use super::{PayPal, TimeSpelling, time};
use crate::exchange::Call;

const PRIMARY_CURRENCY: &str = "USD";

/// The account's money in one currency, in minor units. The total is the sum of both parts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct PayPalBalance {
    /// What the rows add up to.
    pub available: i64,
    /// What holds have taken from that.
    pub withheld: i64,
}

#[derive(Clone, Default)]
pub(super) struct Book {
    postings: Vec<(i64, String, PayPalBalance)>,
    /// What is available after all of the postings.
    running: BTreeMap<String, i64>,
}

impl PayPalBalance {
    fn add(&mut self, other: Self) {
        self.available = self.available.saturating_add(other.available);
        self.withheld = self.withheld.saturating_add(other.withheld);
    }
}

impl Book {
    /// Returns what is available afterwards.
    pub(super) fn post(&mut self, second: i64, currency: &str, amount: i64, hold: bool) -> i64 {
        let change = PayPalBalance {
            available: amount,
            withheld: if hold { amount.saturating_neg() } else { 0 },
        };
        self.postings.push((second, currency.into(), change));
        let running = self.running.entry(currency.into()).or_default();
        *running = running.saturating_add(amount);
        *running
    }
}

impl PayPal {
    /// The balances at the end of a second.
    pub(super) fn balances(&self, second: i64) -> BTreeMap<String, PayPalBalance> {
        let statement = self.snapshot();
        let mut balances = BTreeMap::from([(PRIMARY_CURRENCY, PayPalBalance::default())]);
        for (posted, currency, change) in &statement.book.postings {
            if *posted <= second {
                balances.entry(currency).or_default().add(*change);
            }
        }
        for &entry in &statement.entries {
            if entry.updated <= second && !matches!(entry.kind, Kind::Chosen | Kind::Authorization)
            {
                let (currency, available) = self.renderer.net(entry);
                let change = PayPalBalance {
                    available,
                    withheld: 0,
                };
                balances.entry(currency).or_default().add(change);
            }
        }
        let owned = |(currency, balance): (&str, _)| (currency.into(), balance);
        balances.into_iter().map(owned).collect()
    }
}

pub(super) fn report(paypal: &PayPal, call: &Call) -> Result<String, Refusal> {
    let (query, horizon) = (call.query(), paypal.horizon(call.now));
    let refuse = |issue| Refusal::Parameter {
        field: "as_of_time",
        value: query.get("as_of_time").unwrap_or_default().into(),
        issue,
    };
    let as_of = query.get("as_of_time").map_or(Some(horizon), time::parse);
    let as_of = as_of.ok_or_else(|| refuse("Invalid date passed"))?;
    if time::is_forgotten(as_of, call.now) {
        return Err(refuse("Date is more than three years ago"));
    }
    let as_of = as_of.min(horizon);
    let wanted = query.get("currency_code");
    let balances: Value = (paypal.balances(as_of).iter())
        .filter(|(currency, _)| wanted.is_none_or(|wanted| wanted == *currency))
        .map(|(currency, balance)| {
            let total = balance.available.saturating_add(balance.withheld);
            let mut entry = json!({
                "currency": currency,
                "total_balance": money(currency, total),
                "available_balance": money(currency, balance.available),
                "withheld_balance": money(currency, balance.withheld),
            });
            if currency == PRIMARY_CURRENCY {
                entry["primary"] = true.into();
            }
            entry
        })
        .collect();
    let report = json!({
        "balances": balances,
        "account_id": paypal.scenario.account_number,
        "as_of_time": TimeSpelling::Zulu.echo(as_of),
        "last_refresh_time": TimeSpelling::Zulu.echo(horizon),
    });
    Ok(report.to_string())
}
