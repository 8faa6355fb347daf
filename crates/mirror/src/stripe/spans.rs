//! A [`Coverage`] in Unix seconds, which is how Stripe counts.

use std::ops::Range;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Coverage;

/// Some consecutive seconds.
pub(crate) type Span = Range<i64>;

pub(crate) fn time(second: i64) -> Timestamp {
    Timestamp::from_second(second.clamp(0, Timestamp::MAX.as_second())).unwrap_or_default()
}

pub(crate) fn times(span: &Span) -> Range<Timestamp> {
    time(span.start)..time(span.end)
}

/// A set of seconds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<Span>", into = "Vec<Span>")]
pub(crate) struct Spans(pub(crate) Coverage);

impl Spans {
    pub(crate) fn add(&mut self, span: Span) {
        self.0.add(times(&span));
    }

    pub(crate) fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|span| self.add(span));
    }

    pub(crate) fn without(&self, other: &Self) -> Self {
        Self(self.0.without(&other.0))
    }

    pub(crate) fn within(&self, span: &Span) -> Self {
        Self(self.0.within(&times(span)))
    }

    pub(crate) fn contains(&self, second: i64) -> bool {
        self.iter().any(|span| span.contains(&second))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Span> {
        self.0
            .ranges()
            .iter()
            .map(|it| it.start.as_second()..it.end.as_second())
    }
}

impl From<Span> for Spans {
    fn from(span: Span) -> Self {
        vec![span].into()
    }
}

impl From<Vec<Span>> for Spans {
    fn from(spans: Vec<Span>) -> Self {
        Self(spans.iter().map(times).collect())
    }
}

impl From<Spans> for Vec<Span> {
    fn from(spans: Spans) -> Self {
        spans.iter().collect()
    }
}
