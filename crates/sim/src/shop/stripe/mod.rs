//! The shop's business on Stripe.
//!
//! Each step writes every object that Stripe would change. Which of those writes have an event is
//! left to the account.

mod book;
mod catalog;
mod chores;
mod connect;
mod invoice;
mod payment;
mod payout;
mod refund;
mod sale;
mod subscription;

use std::collections::HashMap;

use self::book::Unpaid;
use self::catalog::{Catalog, TaxRate};
pub(super) use self::chores::chores;
pub(super) use self::sale::sell;
use super::Trade;
use crate::{Change, Mistake, Simulator, StripeAccount};

/// What the shop has to remember of Stripe.
#[derive(Default)]
pub(super) struct Till {
    catalog: Catalog,
    /// The ids of the connected accounts.
    sellers: HashMap<Party, String>,
    /// The balance transactions that no automatic payout has taken.
    unpaid: Vec<Unpaid>,
    customers: Vec<Customer>,
    orders: u32,
    payouts: u32,
}

/// Whose Stripe account something is in.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
enum Party {
    #[default]
    Shop,
    /// An Express account. The shop charges for it, and transfers the money.
    Roaster,
    /// A Standard account, which the shop does not control. It makes its own charges.
    Potter,
}

#[derive(Clone)]
struct Customer {
    id: String,
    invoice_prefix: String,
    /// That of its country, if the shop collects tax there.
    tax_rate: Option<TaxRate>,
}

/// Sets up the account on the shop's first day.
pub(super) fn open(trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    trade.till.catalog = Catalog::create(trade, sim)?;
    payout::plan_month_end(trade);
    connect::onboard(trade, sim)
}

impl Party {
    fn account(self, trade: &Trade, sim: &Simulator) -> StripeAccount {
        let id = trade.till.sellers.get(&self);
        let connected = id.and_then(|id| sim.stripe_connected(id));
        connected.unwrap_or_else(|| sim.stripe())
    }
}

impl Customer {
    fn create(trade: &Trade, sim: &Simulator) -> Result<Self, Mistake> {
        let id = sim.stripe().create("customers", now(trade))?;
        let object = sim.stripe().object("customers", &id)?;
        let mut rates = trade.till.catalog.tax_rates.iter();
        let tax_rate = rates.find(|rate| object["address"]["country"] == rate.country);
        Ok(Self {
            id,
            invoice_prefix: object["invoice_prefix"].as_str().unwrap_or_default().into(),
            tax_rate: tax_rate.cloned(),
        })
    }
}

fn now(trade: &Trade) -> Change {
    Change::new().at(trade.now)
}

fn money(trade: &Trade, currency: &str, amount: i64) -> Change {
    now(trade).set("currency", currency).set("amount", amount)
}

/// A share of an amount, rounded down to what Stripe can charge in that currency.
fn percent_of(amount: i64, percent: u8, currency: &str) -> i64 {
    let step = if currency == "kwd" { 10 } else { 1 };
    amount * i64::from(percent) / 100 / step * step
}
