//! The state that all connections share, and the controls that tests have over it.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use hyper::http::request::Parts;
use jiff::Timestamp;
use tokio::time::Instant;

use crate::calendar::after;
use crate::exchange::{Call, Reply};
use crate::paypal::{self, PayPal};
use crate::random::Random;
use crate::shop::RunningShop;
use crate::stripe::Stripe;
use crate::{Fault, PayPalRow, Scenario};

/// PayPal and Stripe behind one origin. Clones share all state.
#[derive(Clone)]
pub struct Simulator {
    pub(crate) world: Arc<World>,
}

pub(crate) struct World {
    random: Random,
    /// An instant, and the providers' time at it.
    clock: Mutex<(Instant, Timestamp)>,
    latency: Duration,
    jitter: Duration,
    pub(crate) gzip: bool,
    shop: Option<Mutex<RunningShop>>,
    traffic: Mutex<Traffic>,
    pub(crate) stripe: Stripe,
    pub(crate) paypal: PayPal,
}

struct Traffic {
    stats: Stats,
    in_flight: u64,
    stripe_in_flight: u64,
    faults: HashMap<u64, Fault>,
    /// The fault of every request from this number on.
    outage: Option<(u64, Fault)>,
    log: Option<Vec<String>>,
}

/// What has been asked of a simulator so far. Refused and failed requests count too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Stats {
    /// Requests to Stripe.
    pub stripe_requests: u64,
    /// Requests for a page of a PayPal report.
    pub paypal_requests: u64,
    /// Requests for a PayPal token.
    pub token_requests: u64,
    /// Replies with status 429.
    pub throttled: u64,
    /// The most requests that waited for a reply at once.
    pub peak_in_flight: u64,
}

impl Stats {
    /// All requests to either provider, which is also the latest one's number.
    pub fn requests(&self) -> u64 {
        self.stripe_requests + self.paypal_requests + self.token_requests
    }
}

impl Simulator {
    /// Lays out the scenario's records and starts its clock.
    pub fn new(scenario: Scenario) -> Self {
        let random = Random::new(scenario.seed);
        let open = |shop| RunningShop::new(shop, scenario.now.as_second(), random.named("shop"));
        let world = Arc::new(World {
            shop: scenario.shop.map(open).map(Mutex::new),
            stripe: Stripe::new(
                &scenario.stripe,
                scenario.now.as_second(),
                random.named("stripe"),
            ),
            paypal: PayPal::new(scenario.paypal, random.named("paypal")),
            random,
            clock: Mutex::new((Instant::now(), scenario.now)),
            latency: scenario.latency,
            jitter: scenario.jitter,
            gzip: scenario.gzip,
            traffic: Mutex::new(Traffic {
                stats: Stats::default(),
                in_flight: 0,
                stripe_in_flight: 0,
                faults: scenario.faults.into_iter().collect(),
                outage: None,
                log: scenario.record_requests.then(Vec::new),
            }),
        });
        let sim = Self { world };
        sim.catch_up();
        sim
    }

    /// The providers' time.
    pub fn now(&self) -> Timestamp {
        let (instant, time) = *lock(&self.world.clock);
        after(time, instant.elapsed())
    }

    /// Moves the providers' time on, without waiting and without moving tokio's clock.
    pub fn advance(&self, by: Duration) {
        {
            let (_, time) = &mut *lock(&self.world.clock);
            *time = after(*time, by);
        }
        self.catch_up();
    }

    /// Lets the shop do all that is due, and returns the providers' time.
    pub(crate) fn catch_up(&self) -> Timestamp {
        let now = self.now();
        if let Some(shop) = &self.world.shop {
            lock(shop).run_until(now.as_second(), self);
        }
        now
    }

    /// The counters so far.
    pub fn stats(&self) -> Stats {
        lock(&self.world.traffic).stats
    }

    /// Each request's path and query in order of arrival, if [`Scenario::record_requests`] is on.
    pub fn requests(&self) -> Vec<String> {
        lock(&self.world.traffic).log.clone().unwrap_or_default()
    }

    /// Makes one request go wrong. Requests count from 1 in order of arrival, across both
    /// providers and including those for tokens.
    pub fn fail(&self, request_number: u64, fault: Fault) {
        lock(&self.world.traffic)
            .faults
            .insert(request_number, fault);
    }

    /// As [`Self::fail`], for that request and all later ones, until [`Self::recover`].
    pub fn fail_from(&self, request_number: u64, fault: Fault) {
        lock(&self.world.traffic).outage = Some((request_number, fault));
    }

    /// Calls off every fault that is still to come.
    pub fn recover(&self) {
        let mut traffic = lock(&self.world.traffic);
        traffic.faults.clear();
        traffic.outage = None;
    }

    /// The rows whose filtered time is in `start..end_exclusive` as compact JSON, oldest first.
    ///
    /// These include rows that move no balance, and rows that PayPal does not have ready yet.
    pub fn paypal_rows(
        &self,
        start: i64,
        end_exclusive: i64,
    ) -> impl Iterator<Item = String> + Send + use<> {
        self.world.paypal.rows(start..end_exclusive, false)
    }

    /// Adds a row after all others of its second.
    pub fn add_paypal_row(&self, row: PayPalRow) {
        self.world.paypal.add_row(row);
    }

    /// The last second that PayPal has ready: its `last_refreshed_datetime`.
    pub fn paypal_horizon(&self) -> i64 {
        self.world.paypal.horizon(self.now())
    }

    /// Makes PayPal forget the token that it issued.
    pub fn revoke_tokens(&self) {
        self.world.paypal.tokens.revoke();
    }

    /// Makes PayPal answer every request with 429 for this long.
    pub fn block_paypal(&self, length: Duration) {
        self.world.paypal.block_until(after(self.now(), length));
    }

    /// Answers a request as of its arrival, and holds the reply back for the latency.
    pub(crate) async fn exchange(&self, head: Parts, body: Bytes) -> (Reply, Option<Fault>) {
        let world = &*self.world;
        let flight = Flight::begin(&world.traffic, &head);
        let random = world.random.fork(flight.stats.requests());
        let call = Call {
            head,
            body,
            now: self.catch_up(),
            random,
        };
        if flight.fault == Some(Fault::TokenExpiry) {
            self.revoke_tokens();
        }
        let answer = || match flight.endpoint {
            Endpoint::Stripe => world.stripe.answer(&call, flight.stripe_in_flight),
            Endpoint::Token => world.paypal.answer_token(&call),
            Endpoint::Reporting => world.paypal.answer_reporting(&call),
        };
        let failure = |status| match flight.endpoint {
            Endpoint::Stripe => world.stripe.failure(&call, status),
            Endpoint::Token | Endpoint::Reporting => paypal::failure(&call, status),
        };
        let reply = match flight.fault {
            Some(fault) => fault.reply(answer, failure),
            None => answer(),
        };
        if flight.endpoint == Endpoint::Reporting {
            world.paypal.add_late_rows(flight.stats.paypal_requests);
        }
        if reply.status == 429 {
            lock(&world.traffic).stats.throttled += 1;
        }

        let jitter = random
            .named("jitter")
            .below(world.jitter.as_micros() as u64);
        let wait = world.latency.saturating_add(Duration::from_micros(jitter));
        match flight.fault {
            Some(Fault::Stall) => std::future::pending().await,
            Some(Fault::Delay(extra)) => tokio::time::sleep(wait.saturating_add(extra)).await,
            // Even an empty sleep would wait for the timer's next millisecond.
            _ if wait.is_zero() => {}
            _ => tokio::time::sleep(wait).await,
        }
        (reply, flight.fault)
    }
}

impl fmt::Debug for Simulator {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_tuple("Simulator")
            .field(&self.stats())
            .finish()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Endpoint {
    Stripe,
    Token,
    Reporting,
}

/// A request from its arrival until it is answered or its client hangs up.
struct Flight<'a> {
    traffic: &'a Mutex<Traffic>,
    endpoint: Endpoint,
    fault: Option<Fault>,
    /// The counters on arrival, this request included.
    stats: Stats,
    stripe_in_flight: u64,
}

impl<'a> Flight<'a> {
    fn begin(shared: &'a Mutex<Traffic>, head: &Parts) -> Self {
        let traffic = &mut *lock(shared);
        let stats = &mut traffic.stats;
        let (endpoint, counter) = match head.uri.path() {
            "/v1/oauth2/token" => (Endpoint::Token, &mut stats.token_requests),
            path if path.starts_with("/v1/reporting/") => {
                (Endpoint::Reporting, &mut stats.paypal_requests)
            }
            _ => (Endpoint::Stripe, &mut stats.stripe_requests),
        };
        *counter += 1;
        traffic.in_flight += 1;
        traffic.stripe_in_flight += u64::from(endpoint == Endpoint::Stripe);
        stats.peak_in_flight = stats.peak_in_flight.max(traffic.in_flight);
        if let Some(log) = &mut traffic.log {
            log.push(head.uri.to_string());
        }
        let number = stats.requests();
        let outage = traffic.outage.filter(|(first, _)| *first <= number);
        let fault = traffic.faults.remove(&number);
        Self {
            traffic: shared,
            endpoint,
            fault: fault.or(outage.map(|(_, fault)| fault)),
            stats: *stats,
            stripe_in_flight: traffic.stripe_in_flight,
        }
    }
}

impl Drop for Flight<'_> {
    fn drop(&mut self) {
        let mut traffic = lock(self.traffic);
        traffic.in_flight -= 1;
        traffic.stripe_in_flight -= u64::from(self.endpoint == Endpoint::Stripe);
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
