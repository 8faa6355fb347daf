//! Values on their way into SQLite and out of it. Decimals, dates and times are text there.

use std::rc::Rc;

use jiff::Timestamp;
use paysluice_schema::{Column, Value};
use rusqlite::{Result, Row, Statement, types::Value as Stored};

use crate::archive::reading::{Cell, DriverRow, Unreadable};

pub(super) fn bind(statement: &mut Statement<'_>, number: usize, value: Value<'_>) -> Result<()> {
    match value {
        // Spares a copy of `content`.
        Value::Text(text) | Value::Json(text) => statement.raw_bind_parameter(number, text),
        _ => statement.raw_bind_parameter(number, stored(value)),
    }
}

/// Binds the argument of `rarray`.
pub(super) fn bind_list(statement: &mut Statement<'_>, number: usize, list: &Column) -> Result<()> {
    let values: Vec<_> = (0..list.len()).map(|row| stored(list.get(row))).collect();
    statement.raw_bind_parameter(number, Rc::new(values))
}

fn stored(value: Value<'_>) -> Stored {
    match value {
        Value::Null => Stored::Null,
        Value::Text(text) | Value::Json(text) => Stored::Text(text.to_owned()),
        Value::Bool(value) => Stored::Integer(value.into()),
        Value::Int(value) => Stored::Integer(value),
        Value::Float(value) => Stored::Real(value),
        Value::Decimal(value) => Stored::Text(value.to_string()),
        Value::Date(value) => Stored::Text(value.to_string()),
        Value::Timestamp(value) => Stored::Text(value.to_string()),
    }
}

impl DriverRow for Row<'_> {
    fn text(&self, at: usize) -> Cell<&str> {
        let value = self.get_ref(at).map_err(|_| Unreadable)?;
        value.as_str_or_null().map_err(|_| Unreadable)
    }

    fn boolean(&self, at: usize) -> Cell<bool> {
        self.get(at).map_err(|_| Unreadable)
    }

    fn integer(&self, at: usize) -> Cell<i64> {
        self.get(at).map_err(|_| Unreadable)
    }

    fn float(&self, at: usize) -> Cell<f64> {
        self.get(at).map_err(|_| Unreadable)
    }

    fn time(&self, at: usize) -> Cell<Timestamp> {
        self.parsed(at)
    }
}
