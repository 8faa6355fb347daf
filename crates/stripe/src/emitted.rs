//! How far a read that goes from newest to oldest is complete.

use std::ops::Range;

use jiff::Timestamp;
use paysluice_flow::Mark;

use crate::{Object, query::Span};

/// The part of a range whose objects the read has yielded.
pub(crate) struct EmittedRange {
    whole: Span,
    /// From the second of the oldest object yielded to just past that of the newest.
    seconds: Option<Range<i64>>,
}

impl EmittedRange {
    pub(crate) fn new(whole: Span) -> Self {
        Self {
            whole,
            seconds: None,
        }
    }

    pub(crate) fn note(&mut self, objects: &[Object]) {
        for second in objects.iter().filter_map(Object::second) {
            let seen = self.seconds.take().unwrap_or(second..second);
            self.seconds = Some(seen.start.min(second)..seen.end.max(second + 1));
        }
    }

    pub(crate) fn mark(&self, is_complete: bool) -> Option<Mark> {
        let time = |second: i64| Timestamp::from_second(second).unwrap_or(Timestamp::MAX);
        let emitted = self.seconds.as_ref();
        let end = self.whole.lt.or(emitted.map(|seconds| seconds.end))?;
        let oldest = emitted.map(|seconds| seconds.start);
        let (start, complete_from) = if is_complete {
            let start = self.whole.gte.or(oldest)?;
            (Some(start), start)
        } else {
            (self.whole.gte, oldest? + 1)
        };
        Some(Mark {
            covered: time(complete_from)..time(end),
            whole: start.map(|start| time(start)..time(end)),
        })
    }
}
