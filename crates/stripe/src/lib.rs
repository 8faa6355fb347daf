//! Reads Stripe's lists at the rate limit, completely and exactly.
//!
//! A long list is read as several ranges of `created` at once. Objects still come newest first,
//! each once, exactly as a plain cursor walk gives them.
//!
//! ```
//! use paysluice_stripe::{Client, Config, Query, Resource, TryStreamExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = paysluice_sim::Scenario::default();
//! # scenario.stripe.history = paysluice_sim::History::at([1_767_225_600]);
//! # let simulator = paysluice_sim::Simulator::new(scenario).listen(0).await?;
//! let mut config = Config::new("sk_test_example")?;
//! config.api_base_url(&simulator.url())?; // Leave this out to read from Stripe.
//! let client = Client::new(config);
//!
//! let mut objects = client.list(Query::new(Resource::PAYMENT_INTENTS));
//! while let Some(object) = objects.try_next().await? {
//!     println!("{} {:?}", object.id, object.amount);
//! }
//! # Ok(()) }
//! ```

mod access;
mod client;
mod compare;
mod config;
mod coverage;
mod currency;
mod density;
mod error;
mod event;
mod exchange;
mod lane;
#[cfg(test)]
mod manual;
mod object;
mod page;
mod plan;
mod query;
mod read;
mod redact;
mod resource;
mod retry;
mod single;
mod source;
mod strategy;
mod table;
mod walk;

pub use client::{Chunks, Client, Objects};
pub use config::Config;
pub use currency::from_minor_units;
pub use error::{Error, Refusal};
pub use event::{Event, Subject};
pub use futures_util::TryStreamExt;
pub use object::Object;
pub use paysluice_flow::{Chunk, InvalidOption, Layout, Mark};
pub use paysluice_http::Connector;
pub use paysluice_schema::{Currency, Decimal, Money};
pub use query::Query;
pub use resource::{Absence, Announced, Reread, Resource};
pub use single::{Balance, Identity, Retrieved};
