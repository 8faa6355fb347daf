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
    statements::{Names, scope_cell},
    stored::Stored,
};
use crate::{Error, ErrorKind, fit::Existing, sql::TableName, table::Table};

pub(super) async fn write(
    transaction: &mut impl Transaction,
    names: &Names,
    stamps: &mut Stamps,
    change: &Change,
) -> Result<(), Error> {
    let table = match change {
        Change::State { key, value } => {
            let as_rows = state::change(key.clone(), value.clone())?;
            return Box::pin(write(transaction, names, stamps, &as_rows)).await;
        }
        Change::Upsert { table, .. }
        | Change::Replace { table, .. }
        | Change::Set { table, .. }
        | Change::Rescope { table, .. }
        | Change::Rewrite { table, .. } => table,
    };
    let mut writer = TableWriter::open(transaction, names, stamps, table).await?;
    let outcome = match change {
        Change::Upsert { rows, .. } => writer.upsert(rows).await,
        Change::Replace { filter, rows, .. } => writer.replace(filter, rows).await,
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

pub(super) fn gone(table: &TableName) -> Error {
    Error::failed(format!("`{}` has gone; run again", table.name))
}

struct TableWriter<'a, T> {
    transaction: &'a mut T,
    names: &'a Names,
    stamps: &'a mut Stamps,
    definition: &'a TableDef,
    /// With only the columns that this database has.
    table: Table,
    existing: Arc<Existing>,
    /// Whether the table might not take rows as they are written.
    is_altered: bool,
    pairing: Pairing,
}

impl<'a, T: Transaction> TableWriter<'a, T> {
    async fn open(
        transaction: &'a mut T,
        names: &'a Names,
        stamps: &'a mut Stamps,
        definition: &'a TableDef,
    ) -> Result<Self, Error> {
        let table = names.table(definition)?;
        let existing = transaction.hold(&table.name).await?;
        let existing = existing.ok_or_else(|| gone(&table.name))?;
        alterations::check(&existing, &table)?;
        let is_identity = |at: &usize| {
            table.key.contains(at) || definition.identity().contains(&table.fields[*at].name)
        };
        let identity = (0..table.fields.len()).filter(is_identity);
        Ok(Self {
            transaction,
            names,
            stamps,
            definition,
            is_altered: alterations::may_change_rows(&existing, &table),
            pairing: Pairing::new(identity.collect()),
            table,
            existing,
        })
    }

    fn has_key(&self) -> bool {
        !self.table.key.is_empty()
    }

    async fn upsert(&mut self, rows: &Batch) -> Result<(), Error> {
        let batches = self.narrow(slice::from_ref(rows))?;
        let mut fresh = Row::all(&batches);
        if !self.has_key() {
            return self.append(&fresh).await;
        }
        self.pairing.keep_last(&mut fresh);
        let around = self.around(&batches[0]);
        let stored = self.read(&around, false).await?;
        let stored = stored.rows();
        let differences = self.pairing.compare(&stored, &fresh);
        if differences.changed.is_empty() && differences.only_fresh.is_empty() {
            return Ok(());
        }
        self.note_replaced(&stored, &differences);
        self.write_by_key(&fresh, &differences).await?;
        fresh.extend(differences.only_stored.iter().map(|&at| stored[at]));
        self.confirm(&around, &fresh).await
    }

    /// Finds the stored rows that have the keys of these, and perhaps a few more.
    fn around(&self, rows: &Batch) -> Filter {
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
        if !self.is_altered {
            return self.insert(fresh.iter().copied()).await;
        }
        let before = self.read(&Filter::all(), false).await?;
        self.insert(fresh.iter().copied()).await?;
        self.confirm(&Filter::all(), &[&before.rows(), fresh].concat())
            .await
    }

    async fn replace(&mut self, filter: &Filter, rows: &[Batch]) -> Result<(), Error> {
        let batches = self.narrow(rows)?;
        let mut fresh = Row::all(&batches);
        if fresh.is_empty() {
            self.stamp_for(filter).await?;
            self.delete_where(filter.clone()).await?;
            return self.confirm(filter, &[]).await;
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
        // Also a mere deletion is recorded under a stamp.
        self.stamp().await?;
        if self.has_key() {
            let stored = stored.rows();
            for &at in &differences.only_stored {
                self.delete_where(self.by_key(stored[at])).await?;
            }
            self.write_by_key(&fresh, &differences).await?;
            return self.confirm(filter, &fresh).await;
        }

        if !differences.only_stored.is_empty() {
            let addresses = stored.addresses(differences.only_stored.iter().copied());
            self.transaction.delete(&self.table.name, addresses).await?;
            // A trigger may have written to the other rows, which gives them new addresses.
            if self.is_altered {
                stored = self.read(filter, true).await?;
                differences = self.pairing.compare(&stored.rows(), &fresh);
            }
        }
        if !differences.changed.is_empty() {
            let addresses = stored.addresses(differences.changed.iter().map(|&(_, old)| old));
            let changed = differences.changed.iter().map(|&(new, _)| fresh[new]);
            let batches = self.stamped(changed).await?;
            self.transaction
                .update(&self.table, &self.existing, addresses, &batches)
                .await?;
        }
        self.insert(differences.only_fresh.iter().map(|&at| fresh[at]))
            .await?;
        self.confirm(filter, &fresh).await
    }

    async fn set(
        &mut self,
        filter: &Filter,
        column: &str,
        value: Option<&Column>,
    ) -> Result<(), Error> {
        if self.names.layout.lacks(self.definition, column) {
            return Ok(());
        }
        let differing = filter.clone().other_than(column, value.cloned());
        let stamp = self.stamp_for(&differing).await?;
        if let Some(time) = value.filter(|_| self.definition.day_column() == Some(column)) {
            self.stamps.note_day(self.definition.name(), time.get(0));
        }
        let update = self.names.update(
            self.definition,
            differing.clone(),
            column,
            value.cloned(),
            stamp,
        );
        if !self.is_altered {
            return self.transaction.execute(update).await;
        }
        let targets = self.read(&differing, false).await?;
        let Some(old) = &targets.batch else {
            return Ok(());
        };
        // The filter itself may no longer find the rows once they have the value.
        let around = filter.clone().without(column);
        let before = self.read(&around, false).await?;
        self.transaction.execute(update).await?;

        let before = before.rows();
        let untouched = self.pairing.compare(&before, &targets.rows()).only_stored;
        let new = [with_value(old, column, value)?];
        let mut expected = Row::all(&new);
        expected.extend(untouched.into_iter().map(|at| before[at]));
        self.confirm(&around, &expected).await
    }

    async fn rescope(&mut self, to: &str) -> Result<(), Error> {
        let (table, all) = (self.definition, Filter::all());
        let column = table.scope_column();
        let Some(column) = column.filter(|column| self.table.writes(column)) else {
            return Ok(());
        };
        let stamp = self.stamp_for(&all).await?;
        let update = self
            .names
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
        let statement = self.names.delete(self.definition, filter);
        self.transaction.execute(statement).await
    }

    fn by_key(&self, row: Row<'_>) -> Filter {
        let narrow =
            |filter: Filter, &at: &usize| filter.is(&self.table.fields[at].name, row.get(at));
        self.table.key.iter().fold(Filter::all(), narrow)
    }

    async fn read(&mut self, filter: &Filter, with_addresses: bool) -> Result<Stored, Error> {
        let (statement, fields) =
            self.names
                .select_stored(self.definition, filter.clone(), with_addresses);
        Stored::read(self.transaction, statement, fields, with_addresses).await
    }

    /// Fails unless the filter now finds exactly these rows.
    async fn confirm(&mut self, filter: &Filter, expected: &[Row<'_>]) -> Result<(), Error> {
        if !self.is_altered {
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

    /// The batches with the columns that this database has, but for the stamp.
    fn narrow(&self, batches: &[Batch]) -> Result<Vec<Batch>, Error> {
        let whole = self.definition.schema();
        let fields = self.table.fields.iter().filter(|it| it.name != SYNCED_AT);
        let schema = whole.with_fields(fields.cloned());
        let sources = self.schema_positions();
        let narrow = |batch: &Batch| {
            if batch.schema().fields() != whole.fields() {
                return Err(Error::failed("the rows do not have the table's columns"));
            }
            let column = |source: &Option<usize>| match *source {
                Some(at) => Arc::clone(&batch.columns()[at]),
                None => {
                    let scope = self.names.scope.as_deref().map(str::to_owned);
                    Column::Text(vec![scope; batch.len()]).into()
                }
            };
            Ok(Batch::new(schema.clone(), sources.iter().map(column))?)
        };
        batches.iter().map(narrow).collect()
    }

    /// For each column that this database has, but for the stamp: where the table's schema has it.
    fn schema_positions(&self) -> Vec<Option<usize>> {
        // Both lists have the same order, so each search goes on from the last.
        let mut names = self.definition.schema().names().enumerate();
        let fields = self.table.fields.iter().filter(|it| it.name != SYNCED_AT);
        let position = |field: &Field| names.find(|(_, it)| *it == field.name).map(|(at, _)| at);
        fields.map(position).collect()
    }

    fn explain(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Unavailable {
            return error;
        }
        let error = error.during(format!("`{}`", self.table.name.name));
        if self.is_altered {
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
