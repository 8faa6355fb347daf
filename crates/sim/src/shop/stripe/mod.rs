//! The shop's business on Stripe.
//!
//! Each step writes every object that Stripe would change. Which of those writes have an event is
//! left to the account.

mod book;
mod catalog;
mod connect;
mod credit;
mod goods;
mod invoice;
mod month_start;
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
use self::goods::Goods;
pub(super) use self::month_start::start_month;
use self::offer::Offer;
pub(super) use self::sale::sell;
use super::RunningShop;
use crate::order::Person;
use crate::random::Random;
use crate::{Change, Mistake, Simulator, StripeAccount};

/// For how many orders the shop is young.
const FIRST_ORDERS: u32 = 16;

/// What the shop has to remember of Stripe.
#[derive(Default)]
pub(super) struct StripeState {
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
    /// The rate of its country, if the shop collects tax there.
    tax_rate: Option<TaxRate>,
}

/// Sets up the account on the shop's first day.
pub(super) fn open(shop: &mut RunningShop, sim: &Simulator) -> Result<(), Mistake> {
    shop.stripe.catalog = Catalog::create(shop, sim)?;
    paperwork::register_for_tax(shop, sim)?;
    payout::plan_month_end(shop);
    connect::onboard(shop, sim)
}

impl StripeState {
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
    fn account(self, shop: &RunningShop, sim: &Simulator) -> StripeAccount {
        let id = shop.stripe.sellers.get(&self);
        let connected = id.and_then(|id| sim.stripe_connected(id));
        connected.unwrap_or_else(|| sim.stripe())
    }
}

impl Customer {
    fn create(shop: &mut RunningShop, sim: &Simulator) -> Result<Self, Mistake> {
        let number = shop.next_person();
        let person = number.map(|number| Person::named_as(sim.stripe().next_buyer(), number));
        let id = sim.stripe().create("customers", now(shop).by(person))?;
        let object = sim.stripe().object("customers", &id)?;
        let mut rates = shop.stripe.catalog.tax_rates.iter();
        let tax_rate = rates.find(|rate| object["address"]["country"] == rate.country);
        Ok(Self {
            id,
            person,
            invoice_prefix: object["invoice_prefix"].as_str().unwrap_or_default().into(),
            tax_rate: tax_rate.cloned(),
        })
    }
}

/// An empty change, dated at the shop's current step.
fn now(shop: &RunningShop) -> Change {
    Change::new().at(shop.now)
}

fn money(shop: &RunningShop, currency: &str, amount: i64) -> Change {
    now(shop).set("currency", currency).set("amount", amount)
}

/// A share of an amount, rounded down to what Stripe can charge in that currency.
fn percent_of(amount: i64, percent: u8, currency: &str) -> i64 {
    let step = if currency == "kwd" { 10 } else { 1 };
    amount * i64::from(percent) / 100 / step * step
}
