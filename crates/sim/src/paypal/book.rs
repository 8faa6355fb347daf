//! The account's money, kept apart from its rows, and `GET /v1/reporting/balances`.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::{Value, json};

use super::error::Refusal;
use super::movement::money;
use super::row::Renderer;
use super::statement::{AddedRow, Kind, Statement};
use super::{PayPal, RowBalances, TimeSpelling, time};
use crate::calendar::DAY;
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
    postings: Vec<Posting>,
    /// What is available after all of the postings.
    running: BTreeMap<String, i64>,
}

#[derive(Clone)]
struct Posting {
    second: i64,
    currency: String,
    change: PayPalBalance,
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
        self.postings.push(Posting {
            second,
            currency: currency.into(),
            change,
        });
        let running = self.running.entry(currency.into()).or_default();
        *running = running.saturating_add(amount);
        *running
    }

    /// Makes these postings move nothing.
    pub(super) fn cancel(&mut self, postings: Range<usize>) {
        for posting in &mut self.postings[postings] {
            let change = std::mem::take(&mut posting.change);
            let running = self.running.entry(posting.currency.clone()).or_default();
            *running = running.saturating_sub(change.available);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.postings.len()
    }
}

impl Statement {
    /// The balances at a point within `second`. Of that second's postings, only those among the
    /// book's first `postings` count.
    pub(super) fn balances(
        &self,
        renderer: &Renderer,
        second: i64,
        postings: usize,
    ) -> BTreeMap<&str, PayPalBalance> {
        let mut balances = BTreeMap::from([(PRIMARY_CURRENCY, PayPalBalance::default())]);
        for (index, posting) in self.book.postings.iter().enumerate() {
            if (posting.second, index) < (second, postings) {
                let balance = balances.entry(&posting.currency).or_default();
                balance.add(posting.change);
            }
        }
        for &entry in &self.entries {
            let is_drawn = !matches!(entry.kind, Kind::Added | Kind::Authorization);
            if is_drawn && entry.time(self.booked_at) <= second {
                let (currency, available) = renderer.net(entry);
                let change = PayPalBalance {
                    available,
                    withheld: 0,
                };
                balances.entry(currency).or_default().add(change);
            }
        }
        balances
    }

    /// The `ending_balance` of a row, if it has one.
    pub(super) fn balance_after(&self, renderer: &Renderer, row: &AddedRow) -> Option<i64> {
        let booking = row.booking.as_ref()?;
        match self.row_balances {
            RowBalances::InOrderAdded => Some(booking.balance),
            RowBalances::InOrderBooked => {
                let balances = self.balances(renderer, booking.second, booking.postings.end);
                Some(balances.get(&*row.movement.currency)?.available)
            }
            RowBalances::Absent => None,
        }
    }
}

impl PayPal {
    /// The balances at the end of a second.
    pub(super) fn balances(&self, second: i64) -> BTreeMap<String, PayPalBalance> {
        let statement = self.snapshot();
        let balances = statement.balances(&self.renderer, second, usize::MAX);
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
    let later_by = paypal.scenario.balances_later_by.as_secs();
    let as_of = as_of.saturating_add_unsigned(later_by).min(horizon);
    let at_cut_off = paypal.scenario.available_cut_off.map(|time_of_day| {
        let since = as_of.saturating_sub_unsigned(time_of_day.as_secs());
        paypal.balances(as_of - since.rem_euclid(DAY))
    });
    let wanted = query.get("currency_code");
    let balances: Value = paypal
        .balances(as_of)
        .iter()
        .filter(|(currency, _)| wanted.is_none_or(|wanted| wanted == *currency))
        .map(|(currency, balance)| {
            let total = balance.available.saturating_add(balance.withheld);
            let available = match &at_cut_off {
                Some(then) => then.get(currency).map_or(0, |then| then.available),
                None => balance.available,
            };
            let mut entry = json!({
                "currency": currency,
                "total_balance": money(currency, total),
                "available_balance": money(currency, available),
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
        "as_of_time": TimeSpelling::Zulu.outside_rows(as_of),
        "last_refresh_time": TimeSpelling::Zulu.outside_rows(horizon),
    });
    Ok(report.to_string())
}
