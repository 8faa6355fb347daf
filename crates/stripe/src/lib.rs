//! Reads Stripe's lists at the rate limit, completely and exactly.
//!
//! Objects come newest first, each once, with exact amounts and with their JSON as Stripe sent it.
//! A long list is read as several ranges of `created` at once, which gives the same objects in the
//! same order as a plain cursor walk. A read that cannot be completed ends with an [`Error`], which
//! holds no key and nothing from an object. Stripe offers no snapshot, so an object that changes
//! during a read comes in either state.
//!
//! It runs on any tokio runtime that has I/O and time enabled. What its signatures name is
//! re-exported, so it needs no other dependency.
//!
//! ```
//! use paysluice_stripe::{Client, Config, Query, Resource, Retrieved, Timestamp, TryStreamExt};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = paysluice_sim::Scenario::default();
//! # scenario.stripe.history = paysluice_sim::History::at([1_767_225_599, 1_767_225_600, 1_769_904_000]);
//! # let simulator = paysluice_sim::Simulator::new(scenario).listen(0).await?;
//! // Leave out `api_base_url` to read from Stripe.
//! let config = Config::new("sk_test_example")?.api_base_url(&simulator.url())?;
//! let client = Client::new(config);
//!
//! let start: Timestamp = "2026-01-01T00:00:00Z".parse()?;
//! let end: Timestamp = "2026-02-01T00:00:00Z".parse()?;
//! let mut payments = client.list(Query::new(Resource::PAYMENT_INTENTS).within(start..end)?);
//! # let mut count = 0;
//! while let Some(payment) = payments.try_next().await? {
//!     println!("{} {:?}", payment.id, payment.money());
//! #   count += 1;
//! }
//! # assert_eq!(count, 1);
//!
//! match client.retrieve(Resource::CUSTOMERS, "cus_123").await {
//!     Ok(Retrieved::Found(customer)) => println!("{}", customer.content),
//!     Ok(Retrieved::Deleted | Retrieved::Gone) => println!("no such customer"),
//!     Err(error) if error.is_retryable() => println!("later: {error}"),
//!     Err(error) => return Err(error.into()),
//! }
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Set timeouts, retries or the rate | [`Config`] |
//! | Read a typed column, such as `amount_refunded` | [`Object::get`] |
//! | Read an object into a type of your own | [`Object::deserialize`] |
//! | Sum amounts | [`Decimal::checked_add`], as in the example `stripe_totals` |
//! | Tell a revoked key from a missing permission or a bad object | [`Error::reason`] |
//! | Go on past a malformed object | [`Query::keeping_unreadable`] |
//! | Read a connected account | [`Client::connected_account`] |
//! | Show progress | [`Client::chunks`], whose marks tell how far the read is complete |

mod access;
mod client;
mod columns;
mod config;
mod connected;
mod connected_source;
mod currency;
mod density;
mod details;
mod emitted;
mod error;
mod exchange;
mod lane;
#[cfg(test)]
mod manual;
mod merge;
mod nested;
mod object;
mod page;
mod paths;
mod plan;
mod query;
mod read;
mod read_ahead;
mod redact;
mod resource;
mod retrieve;
mod retry;
mod settling;
mod source;
mod strategy;
pub mod sync;
mod table;
mod walk;

pub use client::{Chunks, Client, Objects};
pub use columns::harmless;
pub use config::{API_VERSION, Config};
pub use connected::Connected;
pub use currency::from_minor_units;
pub use error::Error;
pub use futures_util::{Stream, StreamExt, TryStreamExt};
pub use jiff::Timestamp;
pub use merge::merge_messages;
pub use object::Object;
pub use paysluice_flow::{Chunk, InvalidOption, Layout, Mark, Reason, Source, Traffic};
pub use paysluice_http::{Connector, Error as HttpError, RetryConfig};
pub use paysluice_json::DeserializeError;
pub use paysluice_privacy::Scrubber;
pub use paysluice_schema::{
    Batch, CellError, Currency, CurrencyError, Decimal, DecimalError, FromCell, Money, Schema,
    ShapeError, Type, Value,
};
pub use query::Query;
pub use redact::redact;
pub use resource::Resource;
pub use retrieve::{Balance, Identity, Retrieved};
pub use secrecy::SecretString;
