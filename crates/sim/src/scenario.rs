//! What a simulator holds and how it behaves.

use std::time::Duration;

use jiff::Timestamp;

use crate::{Fault, PayPalScenario, Shop, StripeScenario};

/// Everything that decides a [`Simulator`](crate::Simulator)'s replies.
///
/// The default has no records, latency, rate limits or faults.
#[derive(Debug, Clone)]
pub struct Scenario {
    /// Decides the records' contents and the jitter.
    pub seed: u64,
    /// The time at the start, by default 2026-06-01T12:00:00Z. It advances with tokio's clock.
    pub now: Timestamp,
    /// How long every reply is held back.
    pub latency: Duration,
    /// The most that is added to `latency`, drawn for each request.
    pub jitter: Duration,
    /// Whether replies are compressed for clients that accept gzip.
    pub gzip: bool,
    /// Faults by request number, as in [`Simulator::fail`](crate::Simulator::fail).
    pub faults: Vec<(u64, Fault)>,
    /// Whether [`Simulator::requests`](crate::Simulator::requests) is kept.
    pub record_requests: bool,
    /// A merchant who trades on both providers, beside their other records.
    pub shop: Option<Shop>,
    /// Stripe's records and limits.
    pub stripe: StripeScenario,
    /// PayPal's records, limits and quirks.
    pub paypal: PayPalScenario,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            seed: 0,
            now: Timestamp::constant(1_780_315_200, 0),
            latency: Duration::ZERO,
            jitter: Duration::ZERO,
            gzip: false,
            faults: Vec::new(),
            record_requests: false,
            shop: None,
            stripe: StripeScenario::default(),
            paypal: PayPalScenario::default(),
        }
    }
}
