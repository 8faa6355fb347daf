//! Gathers a database's rows into batches.

use std::{collections::HashSet, mem, str::FromStr};

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field, Schema};

use crate::Error;

/// The rows in each batch of a read.
const BATCH_ROWS: usize = 1024;

/// A cell that does not have its column's type. It holds no cause, which could quote the value.
pub(crate) struct Unreadable;

pub(crate) type Cell<T> = Result<Option<T>, Unreadable>;

/// One row, as a driver has it. JSON, decimals and dates are read as text.
pub(crate) trait DriverRow {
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

/// Collects a driver's rows into the columns of a batch.
pub(crate) struct BatchBuilder {
    schema: Schema,
    columns: Vec<Column>,
    rows: usize,
    /// The rows with an unreadable cell, if those are tolerated.
    damaged: Option<HashSet<usize>>,
}

impl BatchBuilder {
    pub(crate) fn new(schema: Schema) -> Self {
        let columns = schema
            .fields()
            .iter()
            .map(|field| Column::nulls(field.ty, 0));
        Self {
            columns: columns.collect(),
            schema,
            rows: 0,
            damaged: None,
        }
    }

    /// Takes an unreadable cell as null, and null in any column, so that such a row can be mended.
    pub(super) fn tolerant(fields: Vec<Field>) -> Self {
        let fields = fields.into_iter().map(|it| Field::nullable(it.name, it.ty));
        Self {
            damaged: Some(HashSet::new()),
            ..Self::new(Schema::new(fields))
        }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS
    }

    pub(crate) fn push(&mut self, row: &impl DriverRow) -> Result<(), Error> {
        for (at, (column, name)) in self.columns.iter_mut().zip(self.schema.names()).enumerate() {
            if push_cell(column, row, at).is_err() {
                let damaged = self.damaged.as_mut().ok_or_else(|| {
                    Error::failed(format!(
                        "the column `{name}` holds a value that paysluice did not write; correct or \
                         delete that row"
                    ))
                })?;
                damaged.insert(self.rows);
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub(super) fn damaged(&self) -> HashSet<usize> {
        self.damaged.clone().unwrap_or_default()
    }

    /// Removes the last column, which must be one of text, and gives its cells.
    pub(super) fn split_off_last_texts(&mut self) -> Vec<Option<String>> {
        let Some(Column::Text(cells)) = self.columns.pop() else {
            return Vec::new();
        };
        let fields = self.schema.fields().iter().take(self.columns.len());
        self.schema = Schema::new(fields.cloned());
        cells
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

/// An unreadable cell is pushed as null.
fn push_cell(column: &mut Column, row: &impl DriverRow, at: usize) -> Result<(), Unreadable> {
    fn push<T>(cells: &mut Vec<Option<T>>, cell: Cell<T>) -> Result<(), Unreadable> {
        let outcome = cell.as_ref().map(drop).map_err(|_| Unreadable);
        cells.push(cell.unwrap_or(None));
        outcome
    }
    match column {
        Column::Text(cells) | Column::Json(cells) => {
            push(cells, row.text(at).map(|text| text.map(str::to_owned)))
        }
        Column::Bool(cells) => push(cells, row.boolean(at)),
        Column::Int(cells) => push(cells, row.integer(at)),
        Column::Float(cells) => push(cells, row.float(at)),
        Column::Decimal(cells) => push(cells, row.parsed(at)),
        Column::Date(cells) => push(cells, row.parsed(at)),
        Column::Timestamp(cells) => push(cells, row.time(at)),
    }
}
