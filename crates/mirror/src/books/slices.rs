//! Cuts the ledger's times into ranges whose rows fit in memory.

use jiff::{SignedDuration, Timestamp};
use paysluice_store::{Archive, Filter, Select};

use super::rows;
use crate::{
    Error,
    select::{between, times},
};

/// About how many rows a slice has. The rows of one second are never parted.
pub(super) const SLICE_ROWS: usize = 4096;

/// Times that may be open at either end.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub(super) since: Option<Timestamp>,
    pub(super) until: Option<Timestamp>,
}

impl Span {
    /// Keeps the rows that began in it.
    pub(super) fn narrow(self, rows: Filter) -> Filter {
        between(rows, "occurred_at", self.since, self.until)
    }
}

/// Cuts a span into slices by the ledger's rows. The slices leave no time out, so they can also be
/// used to walk a table that has other rows, such as the details.
pub(super) struct TimeSlices {
    rest: Option<Span>,
}

impl TimeSlices {
    pub(super) fn of(span: Span) -> Self {
        Self { rest: Some(span) }
    }

    pub(super) async fn next(&mut self, archive: &Archive) -> Result<Option<Span>, Error> {
        let Some(rest) = self.rest.take() else {
            return Ok(None);
        };
        let all = Select::new(&rows::table(), rest.narrow(Filter::all()));
        let in_order = all.columns(&["occurred_at"]).ascending("occurred_at");
        let last = archive.select(in_order.offset(SLICE_ROWS).limit(1)).await?;
        let second = SignedDuration::from_secs(1);
        let end = times(&last)
            .next()
            .and_then(|it| it.checked_add(second).ok());
        let Some(end) = end.filter(|&end| rest.until.is_none_or(|until| end < until)) else {
            return Ok(Some(rest));
        };
        self.rest = Some(Span {
            since: Some(end),
            ..rest
        });
        Ok(Some(Span {
            until: Some(end),
            ..rest
        }))
    }
}
