//! Gathers a database's rows into batches.

use std::{mem, str::FromStr};

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Schema, Type};

use crate::Error;

/// The rows in each batch of a read.
const BATCH_ROWS: usize = 1024;

/// A cell that does not have its column's type. It holds no cause, which could quote the value.
pub(crate) struct Unreadable;

pub(crate) type Cell<T> = Result<Option<T>, Unreadable>;

/// One row, as a driver has it. JSON, decimals and dates are text.
pub(crate) trait StoredRow {
    fn text(&self, at: usize) -> Cell<&str>;
    fn boolean(&self, at: usize) -> Cell<bool>;
    fn integer(&self, at: usize) -> Cell<i64>;
    fn float(&self, at: usize) -> Cell<f64>;
    fn time(&self, at: usize) -> Cell<Timestamp>;

    fn parsed<T: FromStr>(&self, at: usize) -> Cell<T> {
        let text = self.text(at)?;
        text.map(str::parse).transpose().map_err(|_| Unreadable)
    }
}

/// The rows that do not make a whole batch yet.
pub(crate) struct Gathered {
    schema: Schema,
    columns: Vec<Column>,
    rows: usize,
}

impl Gathered {
    pub(crate) fn new(schema: Schema) -> Self {
        let columns = schema.fields().iter().map(|field| empty(field.ty));
        Self {
            columns: columns.collect(),
            schema,
            rows: 0,
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS
    }

    pub(crate) fn push(&mut self, row: &impl StoredRow) -> Result<(), Error> {
        for (at, (column, name)) in self.columns.iter_mut().zip(self.schema.names()).enumerate() {
            push_cell(column, row, at).map_err(|Unreadable| {
                Error::failed(format!(
                    "the column `{name}` holds a value that paysluice did not write; correct or \
                     delete that row"
                ))
            })?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Hands over the rows, if there are any.
    pub(crate) fn take(&mut self) -> Result<Option<Batch>, Error> {
        if self.rows == 0 {
            return Ok(None);
        }
        let taken = mem::replace(self, Self::new(self.schema.clone()));
        Ok(Some(Batch::new(taken.schema, taken.columns)?))
    }
}

fn empty(ty: Type) -> Column {
    match ty {
        Type::Text => Column::Text(Vec::new()),
        Type::Json => Column::Json(Vec::new()),
        Type::Bool => Column::Bool(Vec::new()),
        Type::Int => Column::Int(Vec::new()),
        Type::Float => Column::Float(Vec::new()),
        Type::Decimal => Column::Decimal(Vec::new()),
        Type::Date => Column::Date(Vec::new()),
        Type::Timestamp => Column::Timestamp(Vec::new()),
    }
}

fn push_cell(column: &mut Column, row: &impl StoredRow, at: usize) -> Result<(), Unreadable> {
    match column {
        Column::Text(cells) | Column::Json(cells) => cells.push(row.text(at)?.map(str::to_owned)),
        Column::Bool(cells) => cells.push(row.boolean(at)?),
        Column::Int(cells) => cells.push(row.integer(at)?),
        Column::Float(cells) => cells.push(row.float(at)?),
        Column::Decimal(cells) => cells.push(row.parsed(at)?),
        Column::Date(cells) => cells.push(row.parsed(at)?),
        Column::Timestamp(cells) => cells.push(row.time(at)?),
    }
    Ok(())
}
