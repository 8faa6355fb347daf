//! The cells of one record.

use std::{fmt, ops::Range};

use jiff::Timestamp;
use paysluice_schema::{Column, Decimal};

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Cell {
    /// Text or JSON that stands in the record as it is, at these bytes.
    Slice(Range<usize>),
    Text(Box<str>),
    Bool(bool),
    Int(i64),
    Decimal(Decimal),
    Timestamp(Timestamp),
}

impl Cell {
    fn text<'a>(&'a self, record: &'a str) -> Option<&'a str> {
        match self {
            Self::Slice(bytes) => record.get(bytes.clone()),
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

/// One record's cells. `Debug` shows none.
///
/// Many records wait in memory before they are written, so a row does not copy its texts. It must be
/// read together with the compact JSON of its record, unless it has been [detached](Self::detached).
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Row {
    /// Those that are not null, each with the position of its column.
    pub(crate) cells: Vec<(usize, Cell)>,
}

impl Row {
    /// The text in the column at this position.
    pub fn text<'a>(&'a self, column: usize, record: &'a str) -> Option<&'a str> {
        let (_, cell) = self.cells.iter().find(|(at, _)| *at == column)?;
        cell.text(record)
    }

    /// The same row with copies of its texts, which needs its record no more.
    #[must_use]
    pub fn detached(mut self, record: &str) -> Self {
        for (_, cell) in &mut self.cells {
            if let Cell::Slice(bytes) = cell {
                *cell = Cell::Text(record.get(bytes.clone()).unwrap_or_default().into());
            }
        }
        self
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.cells.capacity() * size_of::<(usize, Cell)>()
    }

    /// Puts its cells into row `at` of columns that are null there.
    pub(crate) fn copy_into(&self, columns: &mut [Column], at: usize, record: &str) {
        for (column, cell) in &self.cells {
            let Some(column) = columns.get_mut(*column) else {
                continue;
            };
            match (cell, column) {
                (_, Column::Text(cells) | Column::Json(cells)) => {
                    cells[at] = cell.text(record).map(str::to_owned)
                }
                (&Cell::Bool(value), Column::Bool(cells)) => cells[at] = Some(value),
                (&Cell::Int(value), Column::Int(cells)) => cells[at] = Some(value),
                (&Cell::Decimal(value), Column::Decimal(cells)) => cells[at] = Some(value),
                (&Cell::Timestamp(value), Column::Timestamp(cells)) => cells[at] = Some(value),
                _ => {}
            }
        }
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({} cells)", self.cells.len())
    }
}
