//! Stripe: keys, accounts, limits and routes.

mod collection;
mod error;
mod id;
mod list;
mod payment_intent;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use hyper::Method;
use jiff::civil::Date;

use self::collection::Collection;
use self::error::Refusal;
use self::payment_intent::PaymentIntents;
use crate::History;
use crate::exchange::{Call, Reply};
use crate::random::{BASE62, Random};
use crate::simulator::lock;
use crate::throttle::Throttle;

/// A key that the simulator accepts, as it does any that starts with `sk_test_`, `rk_test_`,
/// `sk_live_` or `rk_live_`.
pub const STRIPE_SECRET_KEY: &str = "sk_test_simulator";

const KEY_PREFIXES: [&str; 4] = ["sk_test_", "rk_test_", "sk_live_", "rk_live_"];
const DEFAULT_VERSION: &str = "2026-12-16.endive";

/// Stripe's records and limits. The default has none of either.
#[derive(Debug, Clone, Default)]
pub struct StripeScenario {
    /// When the account's PaymentIntents were created.
    pub history: History,
    /// The ids that `Stripe-Account` may name, each with its own PaymentIntents.
    pub connected_accounts: Vec<(String, History)>,
    /// The most requests admitted in any one second.
    pub rate_limit: Option<u32>,
    /// How many of those the merchant's other clients use up.
    pub background_requests: u32,
    /// The most requests in flight.
    pub concurrency_limit: Option<u32>,
}

pub(crate) struct Stripe {
    pub(crate) own: Collection,
    pub(crate) connected: HashMap<String, Collection>,
    rate_limit: Option<u32>,
    concurrency_limit: Option<u32>,
    load: Mutex<Load>,
}

struct Load {
    throttle: Throttle,
    background_requests: u32,
}

impl Stripe {
    pub(crate) fn new(scenario: StripeScenario, random: Random) -> Self {
        let connected = scenario
            .connected_accounts
            .into_iter()
            .map(|(id, history)| {
                let intents = Collection::new(PaymentIntents::new(random.named(&id)), &history);
                (id, intents)
            });
        Self {
            own: Collection::new(PaymentIntents::new(random), &scenario.history),
            connected: connected.collect(),
            rate_limit: scenario.rate_limit,
            concurrency_limit: scenario.concurrency_limit,
            load: Mutex::new(Load {
                throttle: Throttle::default(),
                background_requests: scenario.background_requests,
            }),
        }
    }

    pub(crate) fn set_background_requests(&self, per_second: u32) {
        lock(&self.load).background_requests = per_second;
    }

    /// Answers a call that makes `in_flight` requests in all.
    pub(crate) fn answer(&self, call: &Call, in_flight: u64) -> Reply {
        let reply = match self.route(call, in_flight) {
            Ok(body) => Reply::json(200, body),
            Err(refusal) => refusal.reply(),
        };
        stamp(call, reply)
    }

    fn route(&self, call: &Call, in_flight: u64) -> Result<String, Refusal> {
        let key = call.credentials("Bearer").ok_or(Refusal::NoKey)?;
        if !KEY_PREFIXES.iter().any(|prefix| key.starts_with(prefix)) {
            return Err(Refusal::WrongKey(key.into()));
        }
        self.admit(call, in_flight)?;
        let version = version(call);
        let date = version.split_once('.').map_or(version, |(date, _)| date);
        if date.parse::<Date>().is_err() {
            return Err(Refusal::Version(version.into()));
        }
        let intents = match call.header("stripe-account") {
            None => &self.own,
            Some(account) => self
                .connected
                .get(account)
                .ok_or_else(|| Refusal::Account {
                    key: key.into(),
                    account: account.into(),
                })?,
        };
        match (&call.head.method, call.head.uri.path()) {
            (&Method::GET, path @ "/v1/payment_intents") => {
                list::page(intents, path, &call.query())
            }
            (method, path) => Err(Refusal::Route(format!("{method}: {path}"))),
        }
    }

    fn admit(&self, call: &Call, in_flight: u64) -> Result<(), Refusal> {
        if self
            .concurrency_limit
            .is_some_and(|limit| in_flight > limit.into())
        {
            return Err(Refusal::Throttled("endpoint-concurrency"));
        }
        let Some(limit) = self.rate_limit else {
            return Ok(());
        };
        let mut load = lock(&self.load);
        let left = limit.saturating_sub(load.background_requests);
        if load.throttle.admit(call.now, left, Duration::from_secs(1)) {
            Ok(())
        } else if left < limit {
            Err(Refusal::Throttled("global-rate"))
        } else {
            Err(Refusal::Throttled("endpoint-rate"))
        }
    }
}

/// The reply that Stripe would give with this status.
pub(crate) fn failure(call: &Call, status: u16) -> Reply {
    let key = call.credentials("Bearer").unwrap_or_default().into();
    let refusal = match status {
        401 => Refusal::WrongKey(key),
        403 => Refusal::Permission(key),
        429 => Refusal::Throttled("global-rate"),
        _ => Refusal::Other(status),
    };
    stamp(call, refusal.reply())
}

fn version(call: &Call) -> &str {
    call.header("stripe-version").unwrap_or(DEFAULT_VERSION)
}

fn stamp(call: &Call, reply: Reply) -> Reply {
    reply
        .with(
            "request-id",
            format!("req_{}", call.random.text(BASE62, 14)),
        )
        .with("stripe-version", version(call))
}
