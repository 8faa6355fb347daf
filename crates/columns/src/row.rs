//! The cells of one record.

use std::{fmt, mem};

use jiff::Timestamp;
use paysluice_schema::{Column, Decimal, Type, Value};

#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) enum Cell {
    #[default]
    Null,
    Text(String),
    Json(String),
    Bool(bool),
    Int(i64),
    Decimal(Decimal),
    Timestamp(Timestamp),
}

/// One record's cells, in the order of their columns. `Debug` shows none.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Row(pub(crate) Vec<Cell>);

impl Row {
    /// The cell of the column at this position; null past the end.
    pub fn get(&self, column: usize) -> Value<'_> {
        match self.0.get(column) {
            None | Some(Cell::Null) => Value::Null,
            Some(Cell::Text(text)) => Value::Text(text),
            Some(Cell::Json(json)) => Value::Json(json),
            Some(&Cell::Bool(value)) => Value::Bool(value),
            Some(&Cell::Int(value)) => Value::Int(value),
            Some(&Cell::Decimal(value)) => Value::Decimal(value),
            Some(&Cell::Timestamp(value)) => Value::Timestamp(value),
        }
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        let text = |cell: &Cell| match cell {
            Cell::Text(text) | Cell::Json(text) => text.len(),
            _ => 0,
        };
        size_of_val(self.0.as_slice()) + self.0.iter().map(text).sum::<usize>()
    }
}

/// Moves the cells at this position out of the rows.
pub(crate) fn take_column(rows: &mut [Row], at: usize, ty: Type) -> Column {
    let cells = rows.iter_mut().map(|row| row.0.get_mut(at).map(mem::take));
    macro_rules! column {
        ($variant:ident) => {
            Column::$variant(Vec::from_iter(cells.map(|cell| match cell {
                Some(Cell::$variant(value)) => Some(value),
                _ => None,
            })))
        };
    }
    match ty {
        Type::Json => column!(Json),
        Type::Bool => column!(Bool),
        Type::Int => column!(Int),
        Type::Decimal => column!(Decimal),
        Type::Timestamp => column!(Timestamp),
        _ => column!(Text),
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Row({} cells)", self.0.len())
    }
}
