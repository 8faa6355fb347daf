//! Makes one change to one table, and writes only the rows that differ.
//!
//! Where the user has given the table something that could skip, add or alter a row, such as a
//! trigger, the rows are read back before the transaction may commit.

mod rewriting;
mod stamping;

use std::{slice, sync::Arc};

use paysluice_schema::{Batch, Column, Field, Schema};

use super::{
    Change, Filter, TableDef, alterations,
    pairing::{Differences, Pairing, Row},
    session::Transaction,
    stamps::{SYNCED_AT, Stamps},
    state,
    statements::{SqlBuilder, scope_cell},
    stored::StoredRows,
};
use crate::{Error, ErrorKind, existing::ExistingTable, sql::TableName, table::Table};

pub(super) async fn write(
    transaction: &mut impl Transaction,
    builder: &SqlBuilder,
    stamps: &mut Stamps,
    change: &Change,
) -> Result<(), Error> {
    let table = match change {
        Change::State { key, value } => {
            let as_rows = state::change(key.clone(), value.clone())?;
            return Box::pin(write(transaction, builder, stamps, &as_rows)).await;
        }
        Change::Upsert { table, .. }
        | Change::Replace { table, .. }
        | Change::ReplaceLazily { table, .. }
        | Change::Set { table, .. }
        | Change::Rescope { table, .. }
        | Change::Rewrite { table, .. } => table,
    };
    let mut writer = TableWriter::open(transaction, builder, stamps, table).await?;
    let outcome = match change {
        Change::Upsert { rows, .. } => writer.upsert(rows).await,
        Change::Replace { filter, rows, .. } => writer.replace(filter, rows).await,
        Change::ReplaceLazily { filter, rows, .. } => {
            let rows = rows().map_err(Error::failed)?;
            writer.replace(filter, &rows).await
        }
        Change::Set {
            filter,
            column,
            value,
            ..
        } => writer.set(filter, column, value.as_ref()).await,
        Change::Rescope { to, .. } => writer.rescope(to).await,
        Change::Rewrite { rewrite, .. } => writer.rewrite(rewrite).await,
        Change::State { .. } => Ok(()),
    };
    outcome.map_err(|error| writer.explain(error))
}

/// Locks a table that is about to be written, and fails if someone has dropped it.
pub(super) async fn lock_existing(
    transaction: &mut impl Transaction,
    table: &TableName,
) -> Result<Arc<ExistingTable>, Error> {
    let existing = transaction.lock_for_writing(table).await?;
    existing.ok_or_else(|| Error::failed(format!("`{}` has gone; run again", table.name)))
}

struct TableWriter<'a, T> {
    transaction: &'a mut T,
    builder: &'a SqlBuilder,
    stamps: &'a mut Stamps,
    definition: &'a TableDef,
    /// The definition, cut down to the columns that this database has.
    table: Table,
    existing: Arc<ExistingTable>,
    /// Whether the table might not take rows as they are written.
    needs_read_back: bool,
    pairing: Pairing,
}

impl<'a, T: Transaction> TableWriter<'a, T> {
    async fn open(
        transaction: &'a mut T,
        builder: &'a SqlBuilder,
        stamps: &'a mut Stamps,
        definition: &'a TableDef,
    ) -> Result<Self, Error> {
        let table = builder.table(definition)?;
        let existing = lock_existing(transaction, &table.name).await?;
        alterations::check(&existing, &table)?;
        let is_identity = |at: &usize| {
            table.key.contains(at) || definition.identity().contains(&table.fields[*at].name)
        };
        let identity = (0..table.fields.len()).filter(is_identity);
        Ok(Self {
            transaction,
            builder,
            stamps,
            definition,
            needs_read_back: alterations::may_change_rows(&existing, &table),
            pairing: Pairing::new(identity.collect()),
            table,
            existing,
        })
    }

    fn has_key(&self) -> bool {
        !self.table.key.is_empty()
    }

    async fn upsert(&mut self, rows: &Batch) -> Result<(), Error> {
        let batches = self.with_stored_columns(slice::from_ref(rows))?;
        let mut fresh = Row::all(&batches);
        if !self.has_key() {
            return self.append(&fresh).await;
        }
        self.pairing.keep_last(&mut fresh);
        let nearby = self.filter_for_batch(&batches[0]);
        let stored = self.read(&nearby, false).await?;
        let stored = stored.rows();
        let differences = self.pairing.compare(&stored, &fresh);
        if differences.changed.is_empty() && differences.only_fresh.is_empty() {
            return Ok(());
        }
        self.note_replaced(&stored, &differences);
        self.write_by_key(&fresh, &differences).await?;
        fresh.extend(differences.only_stored.iter().map(|&at| stored[at]));
        self.read_back(&nearby, &fresh).await
    }

    /// A filter that finds the stored rows with the keys of these, and perhaps a few more.
    fn filter_for_batch(&self, rows: &Batch) -> Filter {
        let mut filter = Filter::all();
        let without_scope = self.definition.key_columns().len();
        for &at in self.table.key.iter().take(without_scope) {
            let (name, values) = (&self.table.fields[at].name, &rows.columns()[at]);
            // A list for each column of the key would have PostgreSQL try every combination.
            if (1..values.len()).any(|row| values.get(row) != values.get(0)) {
                return filter.one_of(name, Column::clone(values));
            }
            filter = filter.is(name, values.get(0));
        }
        filter
    }

    async fn append(&mut self, fresh: &[Row<'_>]) -> Result<(), Error> {
        if !self.needs_read_back {
            return self.insert(fresh.iter().copied()).await;
        }
        let before = self.read(&Filter::all(), false).await?;
        self.insert(fresh.iter().copied()).await?;
        self.read_back(&Filter::all(), &[&before.rows(), fresh].concat())
            .await
    }

    async fn replace(&mut self, filter: &Filter, rows: &[Batch]) -> Result<(), Error> {
        let batches = self.with_stored_columns(rows)?;
        let mut fresh = Row::all(&batches);
        if fresh.is_empty() {
            self.stamp_for(filter).await?;
            self.delete_where(filter.clone()).await?;
            return self.read_back(filter, &[]).await;
        }
        if self.has_key() {
            self.pairing.keep_last(&mut fresh);
        }
        let mut stored = self.read(filter, !self.has_key()).await?;
        let mut differences = self.pairing.compare(&stored.rows(), &fresh);
        if differences.is_empty() {
            return Ok(());
        }
        let old = stored.rows();
        self.note_replaced(&old, &differences);
        self.note_days(differences.only_stored.iter().map(|&at| old[at]));
        // The changed days are recorded under a stamp, so even a mere deletion needs one.
        self.stamp().await?;
        if self.has_key() {
            let stored = stored.rows();
            for &at in &differences.only_stored {
                self.delete_where(self.filter_for_row(stored[at])).await?;
            }
            self.write_by_key(&fresh, &differences).await?;
            return self.read_back(filter, &fresh).await;
        }

        if !differences.only_stored.is_empty() {
            let row_ids = stored.row_ids(differences.only_stored.iter().copied());
            self.transaction.delete(&self.table.name, row_ids).await?;
            // A trigger may have written to the other rows, which gives them new row ids.
            if self.needs_read_back {
                stored = self.read(filter, true).await?;
                differences = self.pairing.compare(&stored.rows(), &fresh);
            }
        }
        if !differences.changed.is_empty() {
            let row_ids = stored.row_ids(differences.changed.iter().map(|&(_, old)| old));
            let changed = differences.changed.iter().map(|&(new, _)| fresh[new]);
            let batches = self.stamped(changed).await?;
            self.transaction
                .update(&self.table, &self.existing, row_ids, &batches)
                .await?;
        }
        self.insert(differences.only_fresh.iter().map(|&at| fresh[at]))
            .await?;
        self.read_back(filter, &fresh).await
    }

    async fn set(
        &mut self,
        filter: &Filter,
        column: &str,
        value: Option<&Column>,
    ) -> Result<(), Error> {
        if self.builder.layout.lacks(self.definition, column) {
            return Ok(());
        }
        let differing = filter.clone().other_than(column, value.cloned());
        let stamp = self.stamp_for(&differing).await?;
        if let Some(time) = value.filter(|_| self.definition.day_column() == Some(column)) {
            self.stamps.note_day(self.definition.name(), time.get(0));
        }
        let update = self.builder.update(
            self.definition,
            differing.clone(),
            column,
            value.cloned(),
            stamp,
        );
        if !self.needs_read_back {
            return self.transaction.execute(update).await;
        }
        let targets = self.read(&differing, false).await?;
        let Some(old) = &targets.batch else {
            return Ok(());
        };
        // The filter itself may no longer find the rows once they have the value.
        let nearby = filter.clone().without(column);
        let before = self.read(&nearby, false).await?;
        self.transaction.execute(update).await?;

        let before = before.rows();
        let untouched = self.pairing.compare(&before, &targets.rows()).only_stored;
        let new = [with_value(old, column, value)?];
        let mut expected = Row::all(&new);
        expected.extend(untouched.into_iter().map(|at| before[at]));
        self.read_back(&nearby, &expected).await
    }

    async fn rescope(&mut self, to: &str) -> Result<(), Error> {
        let (table, all) = (self.definition, Filter::all());
        let column = table.scope_column();
        let Some(column) = column.filter(|column| self.table.writes(column)) else {
            return Ok(());
        };
        let stamp = self.stamp_for(&all).await?;
        let update = self
            .builder
            .update(table, all, column, scope_cell(table, to), stamp);
        self.transaction.execute(update).await
    }

    async fn write_by_key(
        &mut self,
        fresh: &[Row<'_>],
        differences: &Differences,
    ) -> Result<(), Error> {
        let changed = differences.changed.iter().map(|&(new, _)| fresh[new]);
        let changed = self.stamped(changed).await?;
        if !changed.is_empty() {
            self.transaction
                .insert(&self.table, &self.existing, &changed)
                .await?;
        }
        self.insert(differences.only_fresh.iter().map(|&at| fresh[at]))
            .await
    }

    /// Adds rows that are known to be new, which is quicker than an upsert.
    async fn insert(&mut self, rows: impl Iterator<Item = Row<'_>>) -> Result<(), Error> {
        let batches = self.stamped(rows).await?;
        if batches.is_empty() {
            return Ok(());
        }
        let table = Table {
            // Writers of several names share the table of state.
            upsert: self.definition.name() == state::NAME,
            ..self.table.clone()
        };
        self.transaction
            .insert(&table, &self.existing, &batches)
            .await
    }

    async fn delete_where(&mut self, filter: Filter) -> Result<(), Error> {
        let statement = self.builder.delete(self.definition, filter);
        self.transaction.execute(statement).await
    }

    fn filter_for_row(&self, row: Row<'_>) -> Filter {
        let mut filter = Filter::all();
        for &at in &self.table.key {
            filter = filter.is(&self.table.fields[at].name, row.get(at));
        }
        filter
    }

    async fn read(&mut self, filter: &Filter, with_row_ids: bool) -> Result<StoredRows, Error> {
        let (statement, fields) =
            self.builder
                .select_stored(self.definition, filter.clone(), with_row_ids);
        StoredRows::read(self.transaction, statement, fields, with_row_ids).await
    }

    /// If the table may change rows, fails unless the filter now finds exactly these.
    async fn read_back(&mut self, filter: &Filter, expected: &[Row<'_>]) -> Result<(), Error> {
        if !self.needs_read_back {
            return Ok(());
        }
        self.transaction.run_deferred_triggers().await?;
        let stored = self.read(filter, false).await?;
        let differences = self.pairing.compare(&stored.rows(), expected);
        let counts = [
            (differences.only_fresh.len(), "would be missing"),
            (differences.only_stored.len(), "too many would be left"),
            (differences.changed.len(), "would hold other values"),
        ];
        match counts.iter().find(|(count, _)| *count > 0) {
            None => Ok(()),
            Some((count, fault)) => Err(Error::failed(format!(
                "the table did not take the rows as they were written ({count} {fault})"
            ))),
        }
    }

    /// Gives the batches the columns that this database has, except the stamp, and fills the scope.
    fn with_stored_columns(&self, batches: &[Batch]) -> Result<Vec<Batch>, Error> {
        let whole = self.definition.schema();
        let fields = self.table.fields.iter().filter(|it| it.name != SYNCED_AT);
        let schema = whole.with_fields(fields.cloned());
        let sources = self.schema_positions();
        let convert = |batch: &Batch| {
            if batch.schema().fields() != whole.fields() {
                return Err(Error::failed("the rows do not have the table's columns"));
            }
            let column = |source: &Option<usize>| match *source {
                Some(at) => Arc::clone(&batch.columns()[at]),
                None => {
                    let scope = self.builder.scope.as_deref().map(str::to_owned);
                    Column::Text(vec![scope; batch.len()]).into()
                }
            };
            Ok(Batch::new(schema.clone(), sources.iter().map(column))?)
        };
        batches.iter().map(convert).collect()
    }

    /// Where the definition's schema has each of this database's columns, except the stamp.
    fn schema_positions(&self) -> Vec<Option<usize>> {
        // Both lists have the same order, so each search goes on from the last.
        let mut defined = self.definition.schema().names().enumerate();
        let fields = self.table.fields.iter().filter(|it| it.name != SYNCED_AT);
        let position = |field: &Field| defined.find(|(_, it)| *it == field.name).map(|(at, _)| at);
        fields.map(position).collect()
    }

    fn explain(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Unavailable {
            return error;
        }
        let error = error.during(format!("`{}`", self.table.name.name));
        if self.needs_read_back {
            error.advising(alterations::ADVICE)
        } else {
            error
        }
    }
}

/// The rows with `value`, which is one cell or none for null, in all of one column.
fn with_value(rows: &Batch, column: &str, value: Option<&Column>) -> Result<Batch, Error> {
    let mut columns = rows.columns().to_vec();
    if let Some(at) = rows.schema().position(column) {
        let ty = columns[at].ty();
        let cell = value.cloned().unwrap_or_else(|| Column::nulls(ty, 1));
        let cell = Batch::new(Schema::new([Field::nullable(column, ty)]), [cell])?;
        columns[at] = Arc::clone(&cell.take(&vec![0; rows.len()]).columns()[0]);
    }
    Ok(Batch::new(rows.schema().clone(), columns)?)
}
