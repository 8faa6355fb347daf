//! The one second by which a row belongs to a range, or to a cell.
//!
//! It is the time that PayPal filters by, since only a window around that time finds the row again.
//! Which of its two times that is, PayPal does not say; the first row for which it matters is looked
//! up in a tiny window. Times too close for a window to tell apart count as the initiation time,
//! which never changes. So a row that PayPal leaves where it is keeps its place, however it changes.

use std::ops::Range;

use futures_util::TryStreamExt;
use paysluice_flow::Chunk;

use crate::{Client, Error, Records, Transaction, error::Cause, window::Span};

/// Two times at most this many seconds apart are close.
pub(crate) const CLOSE: i64 = 2;
/// How far past its ends a read's windows go, so that a close time lies strictly inside them.
pub(crate) const MARGIN: i64 = CLOSE + 1;
/// How far past its end a read may have to ask, with the window around a row.
pub(crate) const REACH: i64 = MARGIN + CLOSE;

#[derive(Clone, Copy, Debug)]
pub(crate) enum FilteredBy {
    Initiation,
    Update,
}

/// Places the rows of one read.
pub(crate) struct Placer {
    pub(crate) client: Client,
    pub(crate) records: Records,
    pub(crate) range: Range<i64>,
}

impl Placer {
    /// The range with its margins.
    pub(crate) fn span(&self) -> Span {
        Span {
            start: self.range.start - MARGIN,
            end: self.range.end + MARGIN,
        }
    }

    /// The second of a row, unless none of its times can have brought it into this read.
    ///
    /// Nothing is looked up if `outcome` is the same for both of its times.
    pub(crate) async fn second<T: PartialEq>(
        &self,
        row: &Transaction,
        outcome: impl Fn(i64) -> T,
    ) -> Result<Option<i64>, Error> {
        let times = [row.initiated.or(row.updated), row.updated.or(row.initiated)];
        let [Some(initiated), Some(updated)] = times.map(|time| Some(time?.as_second())) else {
            return Ok(None);
        };
        let span = self.span();
        let second = match (span.contains(initiated), span.contains(updated)) {
            (false, false) => return Ok(None),
            _ if (updated - initiated).abs() <= CLOSE => initiated,
            (true, false) => initiated,
            (false, true) => updated,
            _ if outcome(initiated) == outcome(updated) => updated,
            _ => match self.filtered_by(row, [updated, initiated]).await? {
                FilteredBy::Initiation => initiated,
                FilteredBy::Update => updated,
            },
        };
        Ok(Some(second))
    }

    /// Drops the rows that only the margins brought.
    pub(crate) async fn trim(&self, chunk: &mut Chunk<Transaction>) -> Result<(), Error> {
        let is_inside = |second| self.range.contains(&second);
        let mut inside = Vec::with_capacity(chunk.rows.len());
        for row in chunk.rows.drain(..) {
            if self.second(&row, is_inside).await?.is_none_or(is_inside) {
                inside.push(row);
            }
        }
        chunk.rows = inside;
        Ok(())
    }

    /// Looks for a row around each of its two times, which are not close.
    async fn filtered_by(&self, row: &Transaction, seconds: [i64; 2]) -> Result<FilteredBy, Error> {
        let known = &self.client.shared.filtered_by;
        if let Some(&known) = known.get() {
            return Ok(known);
        }
        let clocks = [FilteredBy::Update, FilteredBy::Initiation];
        for (second, clock) in seconds.into_iter().zip(clocks) {
            // The shortest span that is cut into any part; the other time lies outside it.
            let around = Span {
                start: second - 1,
                end: second + CLOSE,
            };
            let found = Chunk::rows(self.client.untrimmed(around, self.records));
            let found: Vec<_> = found.try_collect().await?;
            if found.iter().any(|other| other.content == row.content) {
                return Ok(*known.get_or_init(|| clock));
            }
        }
        Err(Error::new(Cause::RowChanged, None))
    }
}
