use std::{ops::Range, time::Duration};

use futures_util::{
    Stream, StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;
use paysluice_schema::{Batch, Schema, ShapeError};

use crate::Error;

/// A bounded read of one table.
pub trait Source: Send + Sync {
    /// What it reads, for progress lines: "Stripe payment_intents".
    fn name(&self) -> String;

    /// The columns of its batches.
    fn schema(&self) -> &Schema;

    /// Reads from the start. Nothing is sent before the first poll, and dropping the stream cancels it.
    fn read(&self) -> Events;

    /// What its reads have cost so far.
    fn traffic(&self) -> Traffic;
}

/// The output of a [`Source`]. It ends after its first error.
pub type Events = BoxStream<'static, Result<Event, Error>>;

/// One item of a source's output.
#[derive(Clone, Debug)]
pub enum Event {
    /// The next rows.
    Batch(Batch),
    /// How far the batches so far are complete.
    Mark(Mark),
}

/// How far a read is complete.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// The times for which every row has been yielded.
    pub covered: Range<Timestamp>,
    /// The times that the whole read will cover, once both ends are known.
    pub whole: Option<Range<Timestamp>>,
}

impl Mark {
    /// The part of the whole range that is covered, from 0 to 1.
    pub fn share(&self) -> Option<f64> {
        let length = |range: &Range<Timestamp>| range.end.duration_since(range.start).as_secs_f64();
        let whole = length(self.whole.as_ref()?);
        (whole > 0.0).then(|| (length(&self.covered) / whole).clamp(0.0, 1.0))
    }
}

/// What a read has cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Requests sent, with retries.
    pub requests: u64,
    /// Requests that repeated a failed one.
    pub retries: u64,
    /// Time during which a request waited because the provider had asked to slow down.
    pub throttled: Duration,
}

/// Which columns a source yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Those of its SeaTunnel contract, where times and JSON are text.
    Contract,
    /// Its typed table, with real timestamps and real JSON.
    Typed,
}

/// The next typed rows of a read, and how far it is complete with them.
#[derive(Debug)]
pub struct Chunk<Row> {
    /// The rows, perhaps none.
    pub rows: Vec<Row>,
    /// How far the read is complete, if that is known.
    pub mark: Option<Mark>,
}

impl<Row: Send + 'static> Chunk<Row> {
    /// The rows of a read, one by one.
    pub fn rows<E: Send + 'static>(
        chunks: impl Stream<Item = Result<Self, E>> + Send + 'static,
    ) -> BoxStream<'static, Result<Row, E>> {
        chunks
            .map_ok(|chunk| stream::iter(chunk.rows).map(Ok))
            .try_flatten()
            .boxed()
    }

    /// A read as the output of a [`Source`].
    pub fn events<E: Into<Error>>(
        chunks: impl Stream<Item = Result<Self, E>> + Send + 'static,
        to_batch: impl Fn(Vec<Row>) -> Result<Batch, ShapeError> + Send + 'static,
    ) -> Events {
        let to_events = move |chunk: Result<Self, E>| {
            let Self { rows, mark } = chunk.map_err(Into::into)?;
            let events = [Some(Event::Batch(to_batch(rows)?)), mark.map(Event::Mark)];
            Ok::<_, Error>(stream::iter(events.into_iter().flatten().map(Ok)))
        };
        chunks.map(to_events).try_flatten().boxed()
    }
}
