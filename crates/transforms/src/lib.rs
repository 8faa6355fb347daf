//! Transforms from one batch of rows to another: [`JsonPath`], [`Filter`] and [`FieldMapper`].
//!
//! Each is built for one input schema, so a column that does not exist is refused before any row is
//! read. Integers and decimals never pass through a float, and a conversion that would round one
//! fails. No message shows the contents of a row.
//!
//! ```
//! use paysluice_flow::{Event, Layout, Transform};
//! use paysluice_schema::Value;
//! use paysluice_stripe::{Client, Config, Query, Resource, TryStreamExt};
//! use paysluice_transforms::{DestType, Extraction, Filter, JsonPath, OnRowError};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = paysluice_sim::Scenario::default();
//! # scenario.stripe.history = paysluice_sim::History::at([1_767_225_600]);
//! # let simulator = paysluice_sim::Simulator::new(scenario).listen(0).await?;
//! // Leave out `api_base_url` to read from Stripe.
//! let config = Config::new("sk_test_example")?.api_base_url(&simulator.url())?;
//! let query = Query::new(Resource::PAYMENT_INTENTS);
//! let payments = Client::new(config).source(query, Layout::Contract);
//!
//! let created = Extraction {
//!     src_field: "content".into(),
//!     path: "$.created".parse()?,
//!     dest_field: "created".into(),
//!     dest_type: DestType::Timestamp,
//!     on_error: None,
//! };
//! let extract = JsonPath::new(payments.schema(), vec![created], OnRowError::Fail)?;
//! let filter = Filter::exclude(extract.schema(), &["content"])?;
//!
//! let mut batches = Vec::new();
//! let mut events = payments.read();
//! while let Some(event) = events.try_next().await? {
//!     if let Event::Batch(batch) = event {
//!         batches.push(filter.apply(&extract.apply(&batch)?)?);
//!     }
//! }
//! let new_year = Value::Timestamp("2026-01-01T00:00:00Z".parse()?);
//! assert_eq!(batches[0].row(0).collect::<Vec<_>>(), [new_year]);
//! # Ok(()) }
//! ```

mod columns;
mod json_path;
mod projection;

pub use json_path::{DestType, Extraction, JsonPath, OnColumnError, OnRowError, Path};
pub use projection::{FieldMapper, Filter};
