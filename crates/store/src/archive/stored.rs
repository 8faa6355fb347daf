//! Rows as a table has them, read in order to be compared or written.

use std::collections::HashSet;

use paysluice_schema::{Batch, Column, Field};

use super::{
    pairing::Row,
    reading::BatchBuilder,
    session::{Statement, Transaction},
};
use crate::Error;

pub(super) struct StoredRows {
    pub(super) batch: Option<Batch>,
    damaged: HashSet<usize>,
    /// The id of each row, if those were asked for.
    row_ids: Vec<Option<String>>,
}

impl StoredRows {
    /// If row ids are wanted, they must be the last of `fields`.
    pub(super) async fn read(
        transaction: &mut impl Transaction,
        statement: Statement,
        fields: Vec<Field>,
        with_row_ids: bool,
    ) -> Result<Self, Error> {
        let mut rows_read = BatchBuilder::tolerant(fields);
        transaction.read(statement, &mut rows_read).await?;
        let row_ids = if with_row_ids {
            rows_read.split_off_last_texts()
        } else {
            Vec::new()
        };
        Ok(Self {
            damaged: rows_read.damaged(),
            batch: rows_read.take()?,
            row_ids,
        })
    }

    pub(super) fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Row::all(self.batch.as_slice());
        for row in &mut rows {
            row.is_damaged = self.damaged.contains(&row.at);
        }
        rows
    }

    pub(super) fn row_ids(&self, rows: impl IntoIterator<Item = usize>) -> Column {
        let row_id = |row| self.row_ids.get(row).cloned().flatten();
        Column::Text(rows.into_iter().map(row_id).collect())
    }
}
