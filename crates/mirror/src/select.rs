//! Reading stored rows: their cells, and a large table a slice at a time.

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Batch, Value};
use paysluice_store::{Archive, Filter, Select, TableDef};

use crate::Error;

/// About how many rows a slice has.
const SLICE: usize = 1000;

/// One row of a batch, whose cells are found by name.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    pub(crate) batch: &'a Batch,
    pub(crate) index: usize,
}

impl<'a> Row<'a> {
    pub(crate) fn all(batch: &'a Batch) -> impl Iterator<Item = Self> {
        (0..batch.len()).map(move |index| Self { batch, index })
    }

    pub(crate) fn cells(self) -> impl Iterator<Item = Value<'a>> {
        self.batch.row(self.index)
    }

    /// Null if the batch lacks the column.
    pub(crate) fn get(self, column: &str) -> Value<'a> {
        let position = self.batch.schema().position(column);
        position.map_or(Value::Null, |at| self.batch.columns()[at].get(self.index))
    }

    pub(crate) fn text(self, column: &str) -> Option<&'a str> {
        text(self.get(column))
    }
}

/// The first cells of a row, for matching on.
pub(crate) fn cells<const N: usize>(batch: &Batch, row: usize) -> [Value<'_>; N] {
    let mut cells = batch.row(row);
    std::array::from_fn(|_| cells.next().unwrap_or(Value::Null))
}

/// [`cells`] of every row.
pub(crate) fn all_cells<const N: usize>(batches: &[Batch]) -> impl Iterator<Item = [Value<'_>; N]> {
    batches
        .iter()
        .flat_map(|batch| (0..batch.len()).map(move |row| cells(batch, row)))
}

/// The texts in the first column.
pub(crate) fn texts(batches: &[Batch]) -> impl Iterator<Item = &str> {
    all_cells(batches).filter_map(|[cell]| text(cell))
}

/// The times in the first column.
pub(crate) fn times(batches: &[Batch]) -> impl Iterator<Item = Timestamp> {
    all_cells(batches).filter_map(|[cell]| instant(cell))
}

pub(crate) fn text(cell: Value<'_>) -> Option<&str> {
    match cell {
        Value::Text(text) | Value::Json(text) => Some(text),
        _ => None,
    }
}

pub(crate) fn owned_text(cell: Value<'_>) -> Option<String> {
    text(cell).map(str::to_owned)
}

pub(crate) fn instant(cell: Value<'_>) -> Option<Timestamp> {
    match cell {
        Value::Timestamp(time) => Some(time),
        _ => None,
    }
}

/// Keeps the rows whose `column` is in a range that may be open at either end.
pub(crate) fn between(
    mut filter: Filter,
    column: &str,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
) -> Filter {
    if let Some(since) = since {
        filter = filter.since(column, since);
    }
    if let Some(until) = until {
        filter = filter.before(column, until);
    }
    filter
}

/// Walks a table in order of time. A scan would not do: SQLite commits nothing while one is open.
pub(crate) struct Slices<'a> {
    pub(crate) table: &'a TableDef,
    pub(crate) filter: Filter,
    pub(crate) time: &'static str,
    pub(crate) columns: [&'static str; 2],
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
}

impl Slices<'_> {
    /// The next rows, with all that share the last one's second.
    pub(crate) async fn next(&mut self, archive: &Archive) -> Result<Option<Vec<Batch>>, Error> {
        let up_to = |until| {
            Select::new(
                self.table,
                between(self.filter.clone(), self.time, self.since, until),
            )
        };
        let times = up_to(self.until)
            .columns(&[self.time])
            .ascending(self.time)
            .limit(SLICE);
        let times = archive.select(times).await?;
        let Some(last) = self::times(&times).last() else {
            return Ok(None);
        };
        let end = last
            .checked_add(SignedDuration::from_secs(1))
            .map_err(Error::failed)?;
        let rows = archive
            .select(up_to(Some(end)).columns(&self.columns))
            .await?;
        self.since = Some(end);
        Ok(Some(rows))
    }
}
