//! Stripe: its accounts, and the way of a request to one of them.

mod account;
mod catalog;
mod change;
mod collection;
mod control;
mod error;
mod expand;
mod gate;
mod id;
mod list;
mod payment_intent;
mod route;
mod sample;
mod view;

use std::sync::{Arc, Mutex};

use hyper::Method;
use jiff::civil::Date;

use self::account::Account;
pub use self::account::StripeBalance;
pub use self::catalog::StripeResource;
pub use self::change::Change;
pub use self::control::StripeAccount;
use self::error::Refusal;
use self::gate::Gate;
use self::route::Route;
use self::view::View;
use crate::History;
use crate::exchange::{Call, Reply};
use crate::random::{BASE62, Random};
use crate::simulator::lock;

/// A key that the simulator accepts, as it does any that starts with `sk_test_`, `rk_test_`,
/// `sk_live_` or `rk_live_`.
pub const STRIPE_SECRET_KEY: &str = "sk_test_simulator";

const DEFAULT_VERSION: &str = "2026-12-16.endive";
const DEFAULT_ACCOUNT: &str = "acct_1SimulatedShop00";

/// Stripe's records, limits and quirks. The default has none.
#[derive(Debug, Clone, Default)]
pub struct StripeScenario {
    /// When the account's PaymentIntents were created. These have no events and move no money.
    pub history: History,
    /// With this, live keys see data of their own, which starts as these PaymentIntents.
    pub live: Option<History>,
    /// The account's id. Default: `acct_1SimulatedShop00`.
    pub account_id: Option<String>,
    /// The ids that `Stripe-Account` may name, each with its own PaymentIntents.
    pub connected_accounts: Vec<(String, History)>,
    /// The most requests to one endpoint that are admitted in any one second.
    pub rate_limit: Option<u32>,
    /// The same, to all endpoints together.
    pub account_rate_limit: Option<u32>,
    /// How many requests of either limit the merchant's other clients use up.
    pub background_requests: u32,
    /// The most requests in flight.
    pub concurrency_limit: Option<u32>,
    /// What gets a 403: resources, `events`, `account` or `balance`.
    pub forbidden: Vec<String>,
    /// Whether the Issuing lists work. Otherwise they are a 400.
    pub issuing: bool,
    /// Whether `receipt_url`, `hosted_invoice_url`, `invoice_pdf` and `pdf` differ on every read.
    pub changing_links: bool,
    /// Whether the events of one second are listed against the order in which they happened.
    pub events_reversed: bool,
}

/// Readers keep a snapshot, so nothing is rendered under the lock.
type Shared = Arc<Mutex<Arc<Account>>>;

pub(crate) struct Stripe {
    own: Shared,
    live: Shared,
    connected: Vec<(String, Shared)>,
    changing_links: bool,
    pub(crate) gate: Mutex<Gate>,
}

impl Stripe {
    pub(crate) fn new(scenario: &StripeScenario, random: Random) -> Self {
        let account = |id: &str, live, history, random| {
            let account = Account::new(id, live, history, scenario, random);
            Arc::new(Mutex::new(Arc::new(account)))
        };
        let id = scenario.account_id.as_deref().unwrap_or(DEFAULT_ACCOUNT);
        let own = account(id, false, &scenario.history, random);
        let connected = scenario.connected_accounts.iter();
        Self {
            live: match &scenario.live {
                Some(history) => account(id, true, history, random.named("live")),
                None => own.clone(),
            },
            own,
            connected: connected
                .map(|(id, history)| (id.clone(), account(id, false, history, random.named(id))))
                .collect(),
            changing_links: scenario.changing_links,
            gate: Mutex::new(Gate::new(scenario)),
        }
    }

    /// Answers a call that makes `in_flight` requests in all.
    pub(crate) fn answer(&self, call: &Call, in_flight: u64) -> Reply {
        let reply = match self.route(call, in_flight) {
            Ok(body) => Reply::json(200, body),
            Err(refusal) => refusal.reply(),
        };
        self.stamp(call, reply)
    }

    /// The reply that Stripe would give with this status.
    pub(crate) fn failure(&self, call: &Call, status: u16) -> Reply {
        let key = call.credentials("Bearer").unwrap_or_default().into();
        let refusal = match status {
            401 => Refusal::WrongKey(key),
            403 => Refusal::Permission {
                key,
                needed: "payment_intent".into(),
            },
            429 => Refusal::Throttled("global-rate"),
            _ => Refusal::Other(status),
        };
        self.stamp(call, refusal.reply())
    }

    fn route(&self, call: &Call, in_flight: u64) -> Result<String, Refusal> {
        let key = call.credentials("Bearer").ok_or(Refusal::NoKey)?;
        let (method, path) = (&call.head.method, call.head.uri.path());
        let version = call.header("stripe-version");
        let route = {
            let mut gate = lock(&self.gate);
            gate.authenticate(key)?;
            let route = Route::parse(path).filter(|_| method == Method::GET);
            let route = route.ok_or_else(|| Refusal::Route(format!("{method}: {path}")))?;
            gate.asked_version = version.map(String::from);
            gate.admit(route.endpoint(), call.now, in_flight)?;
            gate.authorize(key, route.resource())?;
            route
        };
        if let Some(version) = version {
            let date = version.split_once('.').map_or(version, |(date, _)| date);
            date.parse::<Date>()
                .map_err(|_| Refusal::Version(version.into()))?;
        }
        let live = key.get(2..8) == Some("_live_");
        let account = match call.header("stripe-account") {
            None if live => &self.live,
            None => &self.own,
            Some(account) => self.connected(account).ok_or_else(|| Refusal::Account {
                key: key.into(),
                account: account.into(),
            })?,
        };
        let account = lock(account).clone();
        let view = View {
            account: &account,
            now: call.now.as_second(),
            links: self.changing_links.then_some(call.random),
        };
        route.answer(view, live, &call.query())
    }

    fn connected(&self, id: &str) -> Option<&Shared> {
        let (_, account) = self.connected.iter().find(|(known, _)| known == id)?;
        Some(account)
    }

    fn stamp(&self, call: &Call, reply: Reply) -> Reply {
        let id = format!("req_{}", call.random.text(BASE62, 14));
        let gate = lock(&self.gate);
        let version = call.header("stripe-version");
        reply
            .with("request-id", id)
            .with("stripe-version", version.unwrap_or(&gate.default_version))
    }
}
