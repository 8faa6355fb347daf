//! The shop's business on Stripe.
//!
//! Each step writes every object that Stripe would change. Which of those writes have an event is
//! left to the account.

mod book;
mod catalog;
mod chores;
mod connect;
mod credit;
mod goods;
mod invoice;
mod offer;
mod paperwork;
mod payment;
mod payout;
mod refund;
mod sale;
mod subscription;

use std::collections::HashMap;

use self::book::Unpaid;
use self::catalog::{Catalog, TaxRate};
pub(super) use self::chores::chores;
use self::goods::Goods;
use self::offer::Offer;
pub(super) use self::sale::sell;
use super::Trade;
use crate::order::Person;
use crate::random::Random;
use crate::{Change, Mistake, Simulator, StripeAccount};

/// For how many orders the shop is young.
const FIRST_ORDERS: u32 = 16;

/// What the shop has to remember of Stripe.
#[derive(Default)]
pub(super) struct Till {
    catalog: Catalog,
    goods: Goods,
    /// Empty until the first customer takes one up.
    offers: Vec<Offer>,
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
    person: Option<Person>,
    invoice_prefix: String,
    /// That of its country, if the shop collects tax there.
    tax_rate: Option<TaxRate>,
}

/// Sets up the account on the shop's first day.
pub(super) fn open(trade: &mut Trade, sim: &Simulator) -> Result<(), Mistake> {
    trade.till.catalog = Catalog::create(trade, sim)?;
    paperwork::register_for_tax(trade, sim)?;
    payout::plan_month_end(trade);
    connect::onboard(trade, sim)
}

impl Till {
    /// A young shop has only the opening catalog, and its buyers share a few emails. Stored copies
    /// of small shops are compared with it, so its records must stay as they are.
    pub(super) fn is_young(&self) -> bool {
        self.orders <= FIRST_ORDERS
    }

    /// The person behind one of the customers.
    pub(super) fn some_person(&self, mut random: Random) -> Option<Person> {
        let index = random.below(self.customers.len() as u64);
        self.customers.get(index as usize)?.person
    }
}

impl Party {
    fn account(self, trade: &Trade, sim: &Simulator) -> StripeAccount {
        let id = trade.till.sellers.get(&self);
        let connected = id.and_then(|id| sim.stripe_connected(id));
        connected.unwrap_or_else(|| sim.stripe())
    }
}

impl Customer {
    fn create(trade: &mut Trade, sim: &Simulator) -> Result<Self, Mistake> {
        let number = trade.next_person();
        let person = number.map(|number| Person::named_as(sim.stripe().next_buyer(), number));
        let id = sim.stripe().create("customers", now(trade).by(person))?;
        let object = sim.stripe().object("customers", &id)?;
        let mut rates = trade.till.catalog.tax_rates.iter();
        let tax_rate = rates.find(|rate| object["address"]["country"] == rate.country);
        Ok(Self {
            id,
            person,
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
