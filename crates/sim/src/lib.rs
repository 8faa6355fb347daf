//! A seeded, stateful stand-in for Stripe's lists and events and for PayPal's reports, with balances,
//! latency, rate limits and a switch for each quirk and fault.
//!
//! Records are rendered on demand from the seed, so millions of them take a few bytes each. The
//! crate shares no code with the clients that it tests, and was written from the providers'
//! documentation, not from a live account.
//!
//! ```
//! use paysluice_sim::{History, Scenario, Shape, Simulator};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> std::io::Result<()> {
//! let mut scenario = Scenario::default();
//! let now = scenario.now.as_second();
//! scenario.stripe.history = History::spread(1_000, now - 86_400..now, Shape::Even);
//!
//! let sim = Simulator::new(scenario);
//! let server = sim.listen(0).await?;
//! assert!(server.url().starts_with("http://127.0.0.1:"));
//!
//! // What a complete read of that URL must return.
//! assert_eq!(sim.stripe_objects(None, None).count(), 1_000);
//! # Ok(())
//! # }
//! ```

mod business;
mod calendar;
mod exchange;
mod fault;
mod history;
mod inspect;
mod mistake;
mod order;
mod paypal;
mod random;
mod scenario;
mod server;
mod shop;
mod simulator;
mod steer;
mod stripe;
mod template;
mod throttle;

pub use fault::Fault;
pub use history::{History, Shape};
pub use mistake::Mistake;
pub use paypal::{
    FilterClock, Movement, PAYPAL_CLIENT_ID, PAYPAL_CLIENT_SECRET, PayPalAccount, PayPalBalance,
    PayPalRateLimit, PayPalRow, PayPalScenario, Reading, RowBalances, Settlement, TimeSpelling,
};
pub use scenario::Scenario;
pub use server::Server;
pub use shop::Shop;
pub use simulator::{Simulator, Stats};
pub use stripe::{
    Change, ExpansionRefusal, STRIPE_SECRET_KEY, StripeAccount, StripeBalance, StripeResource,
    StripeScenario, USUAL_MONTHLY_PRICE, USUAL_PRICE, USUAL_PRODUCT, stripe_event_types,
};
