//! Gives the rows that are written their stamp, and notes the days that change.

use std::{ptr, slice};

use jiff::Timestamp;
use paysluice_schema::{Batch, Column, Field};

use super::TableWriter;
use crate::{
    Error, Filter, Select,
    archive::{
        pairing::{Differences, Row},
        reading::BatchBuilder,
        session::Transaction,
        stamps::SYNCED_AT,
    },
};

impl<T: Transaction> TableWriter<'_, T> {
    /// The rows as batches with their stamp. Their days count as changed.
    pub(super) async fn stamped(
        &mut self,
        rows: impl Iterator<Item = Row<'_>>,
    ) -> Result<Vec<Batch>, Error> {
        let rows: Vec<_> = rows.collect();
        self.note_days(rows.iter().copied());
        let batches = gather(&rows);
        if rows.is_empty() {
            return Ok(batches);
        }
        let Some(stamp) = self.stamp().await? else {
            return Ok(batches);
        };
        let schema = self
            .definition
            .schema()
            .with_fields(self.table.fields.iter().cloned());
        let with_stamp = |batch: &Batch| {
            let stamps = Column::Timestamp(vec![Some(stamp); batch.len()]);
            let columns = batch.columns().iter().cloned().chain([stamps.into()]);
            Ok(Batch::new(schema.clone(), columns)?)
        };
        batches.iter().map(with_stamp).collect()
    }

    /// Takes the transaction's stamp, which must come before any write. It gives the value for
    /// `_synced_at`, if the table has that column.
    pub(super) async fn stamp(&mut self) -> Result<Option<Timestamp>, Error> {
        if self.definition.day_column().is_none() {
            return Ok(None);
        }
        let time = self.stamps.time(self.transaction, self.builder).await?;
        Ok(self.table.writes(SYNCED_AT).then_some(time))
    }

    /// [`Self::stamp`] for a write to the rows that the filter finds. Their days count as changed.
    pub(super) async fn stamp_for(&mut self, filter: &Filter) -> Result<Option<Timestamp>, Error> {
        let Some(column) = self.definition.day_column() else {
            return Ok(None);
        };
        let times = Select::new(self.definition, filter.clone()).columns(&[column]);
        let (statement, schema) = self.builder.select(times.distinct())?;
        let mut times = BatchBuilder::tolerant(schema.fields().to_vec());
        self.transaction.read(statement, &mut times).await?;
        let Some(times) = times.take()? else {
            return Ok(None);
        };
        for row in Row::all(slice::from_ref(&times)) {
            self.stamps.note_day(self.definition.name(), row.get(0));
        }
        self.stamp().await
    }

    /// Notes the days that changed rows had before, since a row may have moved to another.
    pub(super) fn note_replaced(&mut self, stored: &[Row<'_>], differences: &Differences) {
        self.note_days(differences.changed.iter().map(|&(_, old)| stored[old]));
    }

    pub(super) fn note_days<'r>(&mut self, rows: impl Iterator<Item = Row<'r>>) {
        let is_day = |field: &Field| Some(field.name.as_str()) == self.definition.day_column();
        let Some(at) = self.table.fields.iter().position(is_day) else {
            return;
        };
        for row in rows {
            self.stamps.note_day(self.definition.name(), row.get(at));
        }
    }
}

/// The rows as batches, in order. A whole batch is shared and not copied.
fn gather(rows: &[Row<'_>]) -> Vec<Batch> {
    let runs = rows.chunk_by(|a, b| ptr::eq(a.batch, b.batch));
    runs.map(|run| match run[0].batch {
        whole if whole.len() == run.len() => whole.clone(),
        batch => batch.take(&Vec::from_iter(run.iter().map(|row| row.at))),
    })
    .collect()
}
