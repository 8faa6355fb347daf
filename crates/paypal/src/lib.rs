//! Reads PayPal's Transaction Search, completely and exactly.
//!
//! A read that ends without an error has yielded each row exactly as often as PayPal reports it, in
//! PayPal's order and with every amount exact. Rows have no key, and may repeat. PayPal offers no
//! snapshot, so this covers the rows that do not change during the read. Memory stays bounded for
//! any range, and no error or `Debug` output holds a credential or a payer's data.
//!
//! This crate and a tokio runtime of either kind, with I/O and time enabled, are all that it takes:
//!
//! ```
//! use paysluice_paypal::{Client, Config, Query, TryStreamExt};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = paysluice_sim::Scenario::default();
//! # scenario.paypal.history = paysluice_sim::History::at([1_767_225_600, 1_772_323_200]);
//! # let simulator = paysluice_sim::Simulator::new(scenario).listen(0).await?;
//! # let mut count = 0;
//! // Leave out `api_base_url` to read from PayPal.
//! let config = Config::new("mock-client", "mock-secret")?.api_base_url(&simulator.url())?;
//! let client = Client::new(config);
//!
//! let quarter = Query::split("2026-01-01T00:00:00Z".parse()?, Some("2026-04-01T00:00:00Z".parse()?))?;
//! let mut transactions = client.transactions(quarter);
//! while let Some(transaction) = transactions.try_next().await? {
//!     println!("{:?} {:?}", transaction.id, transaction.amount);
//! #   count += 1;
//! }
//! # assert_eq!(count, 2);
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Read the sandbox | [`Config::api_base_url`] with [`SANDBOX`] |
//! | Read up to what PayPal has ready | [`Query::split`] with no end |
//! | Leave out authorizations and denied payments | [`Query::records`] with [`Records::BalanceAffecting`] |
//! | Set timeouts, retries or the rate | [`Config`] |
//! | Read a typed column, such as `payer_email` | [`Transaction::get`] |
//! | Read a row into a type of your own | [`Transaction::deserialize`] |
//! | Sum amounts | [`Decimal::checked_add`], as in the example `paypal_totals` |
//! | Tell wrong credentials from a missing permission or a bad row | [`Error::reason`] |
//! | Learn whether to run again later | [`Error::is_retryable`] |
//! | Show progress | [`Client::chunks`], whose marks tell how far the read is complete |

mod balances;
mod cell;
mod client;
mod columns;
mod config;
mod envelope;
mod error;
mod exchange;
mod overlap;
mod page;
mod place;
mod plan;
mod query;
mod retry;
mod source;
mod time;
mod transaction;
mod window;

pub use balances::{Balance, Balances};
pub use client::{Chunks, Client, Report, Transactions};
pub use columns::harmless;
pub use config::{Config, PRODUCTION, SANDBOX};
pub use error::Error;
pub use futures_util::{Stream, StreamExt, TryStreamExt};
pub use jiff::Timestamp;
pub use paysluice_flow::{Chunk, InvalidOption, Layout, Mark, Reason, Source, Traffic};
pub use paysluice_http::{Connector, Error as HttpError, RetryConfig};
pub use paysluice_json::DeserializeError;
pub use paysluice_privacy::Scrubber;
pub use paysluice_schema::{
    Batch, CellError, Currency, CurrencyError, Decimal, DecimalError, FromCell, Money, Schema,
    ShapeError, Type, Value,
};
pub use query::{Query, Records};
pub use secrecy::SecretString;
pub use time::parse_reported;
pub use transaction::Transaction;

/// What `paysluice-mirror` needs to keep a database equal to PayPal: the report cut into hours, by
/// the undocumented `Client::cells`. A program that only reads needs none of it, and it may change
/// in any release.
pub mod sync {
    pub use crate::cell::{Cell, CellRows, Cells, Unreadable};
}
