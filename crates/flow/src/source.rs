use std::{ops::Range, time::Duration};

use futures_util::stream::BoxStream;
use jiff::Timestamp;
use paysluice_schema::{Batch, Schema};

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
