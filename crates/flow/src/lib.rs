//! Sources, transforms, sinks and the loop that drives them.
//!
//! A [`Pipeline`] moves batches from each [`Source`] through any [`Transform`] into each [`Sink`],
//! and publishes only when all of it has worked. [`merge`] is for writing sources: it fetches
//! concurrently and yields in order, in bounded memory.
//!
//! ```
//! use paysluice_flow::{Error, Pipeline, Sink, Source};
//!
//! async fn copy(source: Box<dyn Source>, sink: Box<dyn Sink>) -> Result<u64, Error> {
//!     let mut pipeline = Pipeline::default();
//!     let rows = pipeline.source(source);
//!     pipeline.sink(&[rows], sink);
//!
//!     let monitor = pipeline.monitor();
//!     pipeline.run(std::future::pending()).await?;
//!     Ok(monitor.sources().iter().map(|source| source.rows).sum())
//! }
//! ```

mod error;
mod limit;
pub mod merge;
mod monitor;
mod option;
mod pipeline;
mod sink;
mod source;
mod transform;

pub use error::{Error, ErrorKind};
pub use limit::ReadLimit;
pub use monitor::{Monitor, SinkStatus, SourceStatus};
pub use option::InvalidOption;
pub use pipeline::{Output, Pipeline};
pub use sink::Sink;
pub use source::{Chunk, Event, Events, Layout, Mark, Source, Traffic};
pub use transform::Transform;
