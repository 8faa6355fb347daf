//! Sources, transforms, sinks and the loop that drives them.
//!
//! A [`Pipeline`] moves batches from each [`Source`] through any [`Transform`] into each [`Sink`],
//! and publishes only when all of it has worked. [`merge`] is for writing sources: it fetches
//! concurrently and yields in order, in bounded memory.
//!
//! ```
//! use std::sync::mpsc;
//!
//! use futures_util::{StreamExt, stream};
//! use paysluice_flow::{Error, Event, Events, Pipeline, Sink, Source, Traffic, async_trait};
//! use paysluice_schema::{Batch, Column, Field, Schema, Type};
//!
//! struct OneBatch(Batch);
//!
//! impl Source for OneBatch {
//!     fn name(&self) -> String { "one batch".into() }
//!     fn schema(&self) -> &Schema { self.0.schema() }
//!     fn read(&self) -> Events { stream::iter([Ok(Event::Batch(self.0.clone()))]).boxed() }
//!     fn traffic(&self) -> Traffic { Traffic::default() }
//! }
//!
//! /// Publishes the number of rows, once it has seen them all.
//! struct Count { rows: usize, published: mpsc::Sender<usize> }
//!
//! #[async_trait]
//! impl Sink for Count {
//!     fn destination(&self) -> String { "a counter".into() }
//!     async fn open(&mut self) -> Result<(), Error> { Ok(()) }
//!     async fn write(&mut self, batch: Batch) -> Result<(), Error> {
//!         self.rows += batch.len();
//!         Ok(())
//!     }
//!     async fn prepare(&mut self) -> Result<(), Error> { Ok(()) }
//!     async fn commit(&mut self) -> Result<(), Error> {
//!         self.published.send(self.rows).map_err(Error::failed)
//!     }
//!     async fn abort(&mut self) {}
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let schema = Schema::new([Field::required("n", Type::Int)]);
//! let batch = Batch::new(schema, [Column::Int(vec![Some(1), Some(2)])])?;
//! let (published, count) = mpsc::channel();
//!
//! let mut pipeline = Pipeline::default();
//! let rows = pipeline.source(Box::new(OneBatch(batch)));
//! pipeline.sink(&[rows], Box::new(Count { rows: 0, published }));
//! let never_cancel = std::future::pending();
//! pipeline.run(never_cancel).await?;
//! assert_eq!(count.try_recv()?, 2);
//! # Ok(()) }
//! ```

mod error;
mod limit;
pub mod merge;
mod monitor;
mod option;
mod pipeline;
mod reason;
mod sink;
mod source;
mod transform;

pub use async_trait::async_trait;
pub use error::{Error, ErrorKind};
pub use limit::ReadLimit;
pub use monitor::{Monitor, SinkStatus, SourceStatus};
pub use option::InvalidOption;
pub use pipeline::{Output, Pipeline};
pub use reason::Reason;
pub use sink::Sink;
pub use source::{Chunk, Event, Events, Layout, Mark, Source, Traffic};
pub use transform::Transform;
