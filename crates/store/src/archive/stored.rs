//! Rows as a table has them, read in order to be compared or written.

use std::collections::HashSet;

use paysluice_schema::{Batch, Column, Field};

use super::{
    pairing::Row,
    reading::Gathered,
    session::{Statement, Transaction},
};
use crate::Error;

pub(super) struct Stored {
    pub(super) batch: Option<Batch>,
    damaged: HashSet<usize>,
    /// One for each row, if they were asked for.
    addresses: Vec<Option<String>>,
}

impl Stored {
    /// With addresses, those are the last of `fields`.
    pub(super) async fn read(
        transaction: &mut impl Transaction,
        statement: Statement,
        fields: Vec<Field>,
        with_addresses: bool,
    ) -> Result<Self, Error> {
        let mut gathered = Gathered::tolerant(fields);
        transaction.read(statement, &mut gathered).await?;
        let addresses = if with_addresses {
            gathered.split_off_last_texts()
        } else {
            Vec::new()
        };
        Ok(Self {
            damaged: gathered.damaged(),
            batch: gathered.take()?,
            addresses,
        })
    }

    pub(super) fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Row::all(self.batch.as_slice());
        for row in &mut rows {
            row.is_damaged = self.damaged.contains(&row.at);
        }
        rows
    }

    pub(super) fn addresses(&self, rows: impl IntoIterator<Item = usize>) -> Column {
        let address = |row| self.addresses.get(row).cloned().flatten();
        Column::Text(rows.into_iter().map(address).collect())
    }
}
