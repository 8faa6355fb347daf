//! The report cut along a fixed grid, so that an archive can replace whole cells.
//!
//! A row belongs to the cell of the time that PayPal filters by, since only a window around that
//! time finds it again. Which time that is, PayPal does not say; the first row for which it matters
//! is looked up in a tiny window. Times too close for a window to tell apart count as the update time,
//! and a read reaches past its ends by that much.

use std::ops::Range;

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use jiff::Timestamp;

use crate::{
    Chunks, Client, Error, Query, Records, Transaction,
    error::{BadPage, Cause},
    query,
    time::at,
    window::Span,
};

/// Two times at most this many seconds apart are close.
const CLOSE: i64 = 2;
/// How far past its ends a read's windows go, so that a close time lies strictly inside them.
const MARGIN: i64 = CLOSE + 1;
/// How far past its end a read may have to ask, with the window around a row.
pub(crate) const REACH: i64 = MARGIN + CLOSE;

/// One hour of UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell(i64);

impl Cell {
    const SECONDS: i64 = 3600;

    /// The cell in which a time lies.
    pub fn of(time: Timestamp) -> Self {
        Self::of_second(time.as_second())
    }

    /// Its first moment.
    pub fn start(self) -> Timestamp {
        at(self.0)
    }

    /// The first moment of the next cell.
    pub fn end(self) -> Timestamp {
        at(self.0 + Self::SECONDS)
    }

    fn of_second(second: i64) -> Self {
        Self(second - second.rem_euclid(Self::SECONDS))
    }
}

/// All the rows of some adjacent cells.
#[derive(Debug)]
#[non_exhaustive]
pub struct CellRows {
    /// It starts where the one before ended. Only the ends of the whole read can lie inside a cell.
    pub covered: Range<Timestamp>,
    /// The rows in PayPal's order, each with its cell. A cell that none names is empty.
    pub rows: Vec<(Cell, Transaction)>,
}

/// A read by cells, oldest first. Dropping it cancels the read. It ends after its first error.
pub type Cells = BoxStream<'static, Result<CellRows, Error>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum FilteredBy {
    Initiation,
    Update,
}

impl Client {
    /// Reads a range, cut to whole seconds, so that a row has the same cell in every read that has it.
    ///
    /// The end is exclusive, and at most [`Report::readable_until`](crate::Report::readable_until).
    /// Adjacent reads neither overlap nor leave a gap, also inside a cell. It costs a request for each
    /// 31 days or page, and up to two more once in a client's life.
    pub fn cells(&self, range: Range<Timestamp>, records: Records) -> Cells {
        let range = range.start.as_second()..range.end.as_second();
        let span = Span {
            start: range.start - MARGIN,
            end: range.end + MARGIN,
        };
        let sorter = Sorter {
            chunks: self.chunks(rough(span, records)),
            client: self.clone(),
            records,
            span,
            done_until: range.start,
            range,
            waiting: Vec::new(),
        };
        let step = |mut sorter: Sorter| async move {
            Ok(sorter.next().await?.map(|cells| (cells, sorter)))
        };
        stream::try_unfold(sorter, step).fuse().boxed()
    }
}

fn rough(span: Span, records: Records) -> Query {
    Query::of(query::Range::Rough(span)).records(records)
}

struct Sorter {
    client: Client,
    records: Records,
    chunks: Chunks,
    range: Range<i64>,
    /// The range with its margins.
    span: Span,
    done_until: i64,
    /// Rows of cells that are not complete yet.
    waiting: Vec<(Cell, Transaction)>,
}

impl Sorter {
    async fn next(&mut self) -> Result<Option<CellRows>, Error> {
        while self.done_until < self.range.end {
            let chunk = self.chunks.try_next().await?;
            let chunk = chunk.ok_or(Error::new(Cause::Lost, None))?;
            for row in chunk.rows {
                match self.place(&row).await? {
                    second if !self.range.contains(&second) => {}
                    second if second < self.done_until => return Err(outside_window()),
                    second => self.waiting.push((Cell::of_second(second), row)),
                }
            }
            let reached = chunk
                .mark
                .map_or(self.span.start, |it| it.covered.end.as_second());
            let complete_until = match reached - MARGIN {
                second if second >= self.range.end => self.range.end,
                second => Cell::of_second(second).0,
            };
            if complete_until > self.done_until {
                let covered = at(self.done_until)..at(complete_until);
                let complete = self
                    .waiting
                    .extract_if(.., |(cell, _)| cell.0 < complete_until);
                let rows = complete.collect();
                self.done_until = complete_until;
                return Ok(Some(CellRows { covered, rows }));
            }
        }
        Ok(None)
    }

    /// A second that decides the row's cell, and whether the row is in the range.
    async fn place(&mut self, row: &Transaction) -> Result<i64, Error> {
        let [initiated, updated] = [row.initiated, row.updated].map(|it| Some(it?.as_second()));
        let (initiated, updated) = (initiated.or(updated), updated.or(initiated));
        let (initiated, updated) = initiated.zip(updated).ok_or_else(outside_window)?;
        let was_asked_for = |second| (self.span.start..=self.span.end).contains(&second);
        let outcome = |second| (Cell::of_second(second), self.range.contains(&second));
        Ok(match (was_asked_for(initiated), was_asked_for(updated)) {
            (false, false) => return Err(outside_window()),
            _ if (updated - initiated).abs() <= CLOSE => updated,
            (true, false) => initiated,
            (false, true) => updated,
            _ if outcome(initiated) == outcome(updated) => updated,
            _ => match filtered_by(&self.client, self.records, row, [updated, initiated]).await? {
                FilteredBy::Initiation => initiated,
                FilteredBy::Update => updated,
            },
        })
    }
}

/// Looks for a row around each of its two times, which are not close.
async fn filtered_by(
    client: &Client,
    records: Records,
    row: &Transaction,
    seconds: [i64; 2],
) -> Result<FilteredBy, Error> {
    let known = &client.shared.filtered_by;
    if let Some(&known) = known.get() {
        return Ok(known);
    }
    for (second, by) in seconds
        .into_iter()
        .zip([FilteredBy::Update, FilteredBy::Initiation])
    {
        // The shortest span that is cut into any part; the other time lies outside it.
        let around = Span {
            start: second - 1,
            end: second + CLOSE,
        };
        let rows: Vec<_> = client
            .transactions(rough(around, records))
            .try_collect()
            .await?;
        if rows.contains(row) {
            return Ok(*known.get_or_init(|| by));
        }
    }
    Err(Error::new(Cause::RowChanged, None))
}

fn outside_window() -> Error {
    Error::new(BadPage::OutsideWindow.into(), None)
}
