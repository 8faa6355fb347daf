//! Stripe's accounts, and how a request is routed to one of them.

mod account;
mod catalog;
mod change;
mod collection;
mod control;
mod customers;
mod error;
mod event;
mod event_types;
mod expand;
mod gate;
mod id;
mod inventory;
mod json;
mod list;
mod payment_intent;
mod route;
mod shape;
mod usual;
mod view;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use hyper::Method;
use jiff::civil::Date;

pub use self::account::StripeBalance;
use self::account::{Account, Quirks};
pub use self::catalog::StripeResource;
pub use self::change::Change;
pub use self::control::StripeAccount;
use self::error::Refusal;
pub use self::event_types::stripe_event_types;
pub use self::expand::ExpansionRefusal;
use self::gate::{Gate, ORGANIZATION};
use self::route::Route;
pub use self::usual::{USUAL_MONTHLY_PRICE, USUAL_PRICE, USUAL_PRODUCT};
use self::view::View;
use crate::History;
use crate::exchange::{Call, Reply};
use crate::random::{BASE62, Random};
use crate::simulator::lock;

/// A key that the simulator accepts, as it does any that starts with `sk_test_`, `rk_test_`,
/// `sk_live_` or `rk_live_`. One that starts with `sk_org_` needs `Stripe-Context` and
/// `Stripe-Version`.
pub const STRIPE_SECRET_KEY: &str = "sk_test_simulator";

const DEFAULT_VERSION: &str = "2026-12-16.endive";
const DEFAULT_ACCOUNT: &str = "acct_1SimulatedShop00";

/// Stripe's records, limits and quirks. The default has none.
#[derive(Debug, Clone, Default)]
pub struct StripeScenario {
    /// When the account's PaymentIntents were created. These have no events and move no money.
    pub history: History,
    /// How many customers the account has from the start, with no events. Two thirds of the
    /// history's PaymentIntents name one. With none, they all have a null `customer`.
    pub customers: u32,
    /// With this, live keys see data of their own, which starts as these PaymentIntents.
    pub live: Option<History>,
    /// The account's id. Default: `acct_1SimulatedShop00`.
    pub account_id: Option<String>,
    /// The ids that `Stripe-Account` may name, each with its own PaymentIntents. It may also name
    /// any object of `accounts`.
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
    /// Whether a missing permission is a 401, and not a 403.
    pub permission_as_401: bool,
    /// Whether a cursor that several entries of a nested list share means the last of them, and
    /// not the first.
    pub repeated_cursor_is_last: bool,
    /// Whether the 400 for a cursor whose event has aged out has `code` and `param`.
    pub expired_cursor_has_code: bool,
}

/// Readers keep a snapshot, so nothing is rendered under the lock.
type SharedAccount = Arc<Mutex<Arc<Account>>>;

fn share(account: Account) -> SharedAccount {
    Arc::new(Mutex::new(Arc::new(account)))
}

pub(crate) struct Stripe {
    own: SharedAccount,
    live: SharedAccount,
    connected: Mutex<HashMap<String, SharedAccount>>,
    random: Random,
    changing_links: bool,
    pub(crate) gate: Mutex<Gate>,
}

impl Stripe {
    pub(crate) fn new(scenario: &StripeScenario, now: i64, random: Random) -> Self {
        let account = |id: &str, live, history, random| {
            Account::new(id, live, history, Quirks::of(scenario), random)
        };
        let id = scenario.account_id.as_deref().unwrap_or(DEFAULT_ACCOUNT);
        let own = account(id, false, &scenario.history, random);
        let own = share(own.with_customers(scenario.customers, now));
        let connected = scenario.connected_accounts.iter();
        let connected = connected.map(|(id, history)| {
            (
                id.clone(),
                share(account(id, false, history, random.named(id)).connected()),
            )
        });
        Self {
            live: match &scenario.live {
                Some(history) => share(account(id, true, history, random.named("live"))),
                None => own.clone(),
            },
            own,
            connected: Mutex::new(connected.collect()),
            random,
            changing_links: scenario.changing_links,
            gate: Mutex::new(Gate::new(scenario)),
        }
    }

    /// Answers a call that makes `in_flight` requests in all.
    pub(crate) fn answer(&self, call: &Call, in_flight: u64) -> Reply {
        lock(&self.gate).connected_requests += u64::from(call.header("stripe-account").is_some());
        let reply = match self.route(call, in_flight) {
            Ok(body) => Reply::json(200, body),
            Err(refusal) => refusal.reply(),
        };
        self.with_headers(call, reply)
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
            _ => Refusal::Other { status, code: None },
        };
        self.with_headers(call, refusal.reply())
    }

    fn route(&self, call: &Call, in_flight: u64) -> Result<String, Refusal> {
        let key = call.credentials("Bearer").ok_or(Refusal::NoKey)?;
        let (method, path) = (&call.head.method, call.head.uri.path());
        let version = call.header("stripe-version");
        let query = call.query();
        let route = {
            let mut gate = lock(&self.gate);
            gate.authenticate(key)?;
            let route = Route::parse(path).filter(|_| method == Method::GET);
            let route = route.ok_or_else(|| Refusal::Route(format!("{method}: {path}")))?;
            gate.asked_version = version.map(String::from);
            gate.admit(route.endpoint(), call.now, in_flight)?;
            gate.authorize(key, route.resource())?;
            gate.check_path(path, &query)?;
            gate.check_expansions(key, &query)?;
            route
        };
        if let Some(version) = version {
            let date = version.split_once('.').map_or(version, |(date, _)| date);
            date.parse::<Date>()
                .map_err(|_| Refusal::Version(version.into()))?;
        }
        let live = key.get(2..8) == Some("_live_") || key.starts_with("sk_org_live_");
        let account = self.addressed(call, key, live)?;
        route.check_access(&account, key)?;
        let view = View {
            links: self.changing_links.then_some(call.random),
            ..View::new(&account, call.now.as_second())
        };
        route.answer(view, live, &query)
    }

    /// The account that the key and the headers of a call lead to.
    fn addressed(&self, call: &Call, key: &str, live: bool) -> Result<Arc<Account>, Refusal> {
        let platform = lock(if live { &self.live } else { &self.own }).clone();
        let mut named = call.header("stripe-account");
        if key.starts_with(ORGANIZATION) {
            let header = |name| call.header(name).ok_or(Refusal::Header(name));
            let context = header("Stripe-Context")?;
            header("Stripe-Version")?;
            match context.split_once('/') {
                None if context == platform.id => {}
                Some((first, connected)) if first == platform.id => named = Some(connected),
                _ => return Err(Refusal::account(key, context)),
            }
        }
        let Some(id) = named else {
            return Ok(platform);
        };
        match self.connected(id) {
            Some(account) if !platform.departed.contains(id) => Ok(lock(&account).clone()),
            _ => Err(Refusal::account(key, id)),
        }
    }

    /// An object of `accounts` gets data of its own when that is first asked for.
    fn connected(&self, id: &str) -> Option<SharedAccount> {
        if let Some(account) = lock(&self.connected).get(id) {
            return Some(account.clone());
        }
        let platforms = [&self.own, &self.live].map(|account| lock(account).clone());
        let platform = platforms
            .iter()
            .find(|it| it.find("accounts", id).is_ok())?;
        let (history, random) = (History::default(), self.random.named(id));
        let account = Account::new(id, platform.live, &history, platform.quirks, random);
        let mut connected = lock(&self.connected);
        let entry = connected.entry(id.into());
        Some(entry.or_insert(share(account.connected())).clone())
    }

    fn with_headers(&self, call: &Call, reply: Reply) -> Reply {
        let id = format!("req_{}", call.random.text(BASE62, 14));
        let gate = lock(&self.gate);
        let version = call.header("stripe-version");
        reply
            .with("request-id", id)
            .with("stripe-version", version.unwrap_or(&gate.default_version))
    }
}
