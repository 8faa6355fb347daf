//! Reads PayPal's Transaction Search, completely and exactly.
//!
//! Rows come in PayPal's order, each as often as PayPal reports it: they have no key, and may repeat.
//!
//! ```
//! use paysluice_paypal::{Client, Config, Query, TryStreamExt};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scenario = paysluice_sim::Scenario { now: "2026-06-01T00:00:00Z".parse()?, ..Default::default() };
//! # let simulator = paysluice_sim::Simulator::new(scenario).listen(0).await?;
//! let mut config = Config::new("mock-client", "mock-secret")?;
//! config.mock_mode(true)?.api_base_url(&simulator.url())?; // Leave this out to read from PayPal.
//! let client = Client::new(config);
//!
//! let quarter = Query::split("2026-01-01T00:00:00Z".parse()?, Some("2026-04-01T00:00:00Z".parse()?))?;
//! let mut transactions = client.transactions(quarter);
//! while let Some(transaction) = transactions.try_next().await? {
//!     println!("{:?} {:?}", transaction.id, transaction.amount);
//! }
//! # Ok(()) }
//! ```

mod balances;
mod cell;
mod client;
mod config;
mod envelope;
mod error;
mod exchange;
mod page;
mod plan;
mod query;
mod retry;
mod seam;
mod source;
mod time;
mod transaction;
mod window;

pub use balances::{Balance, Balances};
pub use cell::{Cell, CellRows, Cells};
pub use client::{Chunks, Client, Report, Transactions};
pub use config::{Config, SANDBOX};
pub use error::Error;
pub use futures_util::TryStreamExt;
pub use jiff::Timestamp;
pub use paysluice_flow::{Chunk, InvalidOption, Layout, Mark};
pub use paysluice_http::Connector;
pub use paysluice_schema::{Currency, Decimal, Money};
pub use query::{Query, Records};
pub use time::parse_date;
pub use transaction::Transaction;
