//! Makes one change to one table, and writes only the rows that differ.
//!
//! Where the user has given the table something that could skip, add or alter a row, such as a
//! trigger, the rows are read back before the transaction may commit.

use std::{collections::HashSet, ptr, slice, sync::Arc};

use paysluice_schema::{Batch, Column, Field, Schema};

use super::{
    Change, Filter, TableDef, alterations,
    pairing::{Differences, Pairing, Row},
    reading::{Gathered, nulls},
    session::Transaction,
    state,
    statements::Names,
};
use crate::{Error, ErrorKind, fit::Existing, table::Table};

pub(super) async fn write(
    transaction: &mut impl Transaction,
    names: &Names,
    change: &Change,
) -> Result<(), Error> {
    let (writer, outcome) = match change {
        Change::State { key, value } => {
            let as_rows = state::change(key.clone(), value.clone())?;
            return Box::pin(write(transaction, names, &as_rows)).await;
        }
        Change::Upsert { table, rows } => {
            let mut writer = TableWriter::open(transaction, names, table).await?;
            let outcome = writer.upsert(rows).await;
            (writer, outcome)
        }
        Change::Replace {
            table,
            filter,
            rows,
        } => {
            let mut writer = TableWriter::open(transaction, names, table).await?;
            let outcome = writer.replace(filter, rows).await;
            (writer, outcome)
        }
        Change::Set {
            table,
            filter,
            column,
            value,
        } => {
            let mut writer = TableWriter::open(transaction, names, table).await?;
            let outcome = writer.set(filter, column, value.as_ref()).await;
            (writer, outcome)
        }
    };
    outcome.map_err(|error| writer.explain(error))
}

struct TableWriter<'a, T> {
    transaction: &'a mut T,
    names: &'a Names,
    definition: &'a TableDef,
    /// With only the columns that this database has.
    table: Table,
    existing: Arc<Existing>,
    /// Whether the table might not take rows as they are written.
    is_altered: bool,
    pairing: Pairing,
}

/// The rows that a filter has found.
struct Stored {
    batch: Option<Batch>,
    damaged: HashSet<usize>,
    /// One for each row, if they were asked for.
    addresses: Vec<Option<String>>,
}

impl Stored {
    fn rows(&self) -> Vec<Row<'_>> {
        let mut rows = Row::all(self.batch.as_slice());
        for row in &mut rows {
            row.is_damaged = self.damaged.contains(&row.at);
        }
        rows
    }

    fn addresses(&self, rows: impl IntoIterator<Item = usize>) -> Column {
        let address = |row| self.addresses.get(row).cloned().flatten();
        Column::Text(rows.into_iter().map(address).collect())
    }
}

impl<'a, T: Transaction> TableWriter<'a, T> {
    async fn open(
        transaction: &'a mut T,
        names: &'a Names,
        definition: &'a TableDef,
    ) -> Result<Self, Error> {
        let table = names.table(definition)?;
        let gone = || Error::failed(format!("`{}` has gone; run again", table.name.name));
        let existing = transaction.hold(&table.name).await?.ok_or_else(gone)?;
        alterations::check(&existing, &table)?;
        let is_identity =
            |name| definition.key.contains(name) || definition.identity.contains(name);
        let identity = (0..table.fields.len()).filter(|&at| is_identity(&table.fields[at].name));
        Ok(Self {
            transaction,
            names,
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
        let Some(&first) = self.table.key.first() else {
            return self.append(&fresh).await;
        };
        self.pairing.keep_last(&mut fresh);
        // A list for each column of the key would have PostgreSQL try every combination.
        let values = Column::clone(&batches[0].columns()[first]);
        let around = Filter::all().one_of(&self.table.fields[first].name, values);
        let stored = self.read(&around, false).await?;
        let stored = stored.rows();
        let differences = self.pairing.compare(&stored, &fresh);
        if differences.changed.is_empty() && differences.only_fresh.is_empty() {
            return Ok(());
        }
        self.write_by_key(&fresh, &differences).await?;
        fresh.extend(differences.only_stored.iter().map(|&at| stored[at]));
        self.confirm(&around, &fresh).await
    }

    async fn append(&mut self, fresh: &[Row<'_>]) -> Result<(), Error> {
        if !self.is_altered {
            return self.insert(gather(fresh.iter().copied())).await;
        }
        let before = self.read(&Filter::all(), false).await?;
        self.insert(gather(fresh.iter().copied())).await?;
        self.confirm(&Filter::all(), &[&before.rows(), fresh].concat())
            .await
    }

    async fn replace(&mut self, filter: &Filter, rows: &[Batch]) -> Result<(), Error> {
        let batches = self.narrow(rows)?;
        let mut fresh = Row::all(&batches);
        if fresh.is_empty() {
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
            let batches = gather(differences.changed.iter().map(|&(new, _)| fresh[new]));
            self.transaction
                .update(&self.table, &self.existing, addresses, &batches)
                .await?;
        }
        self.insert(gather(differences.only_fresh.iter().map(|&at| fresh[at])))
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
        let update = self
            .names
            .update(self.definition, differing.clone(), column, value.cloned());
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

    async fn write_by_key(
        &mut self,
        fresh: &[Row<'_>],
        differences: &Differences,
    ) -> Result<(), Error> {
        let changed = gather(differences.changed.iter().map(|&(new, _)| fresh[new]));
        if !changed.is_empty() {
            self.transaction
                .insert(&self.table, &self.existing, &changed)
                .await?;
        }
        self.insert(gather(differences.only_fresh.iter().map(|&at| fresh[at])))
            .await
    }

    /// Adds rows that are known to be new, which is quicker than an upsert.
    async fn insert(&mut self, batches: Vec<Batch>) -> Result<(), Error> {
        if batches.is_empty() {
            return Ok(());
        }
        let table = Table {
            // Writers of several names share the table of state.
            upsert: self.definition.name == state::NAME,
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
        let (statement, schema) =
            self.names
                .select_stored(self.definition, filter.clone(), with_addresses);
        let mut gathered = Gathered::tolerant(schema);
        self.transaction.read(statement, &mut gathered).await?;
        let addresses = if with_addresses {
            gathered.split_off_last_texts()
        } else {
            Vec::new()
        };
        Ok(Stored {
            damaged: gathered.damaged(),
            batch: gathered.take()?,
            addresses,
        })
    }

    /// Fails unless the filter now finds exactly these rows.
    async fn confirm(&mut self, filter: &Filter, expected: &[Row<'_>]) -> Result<(), Error> {
        if !self.is_altered {
            return Ok(());
        }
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

    /// The batches with only the columns that this database has.
    fn narrow(&self, batches: &[Batch]) -> Result<Vec<Batch>, Error> {
        let whole = &self.definition.schema;
        let schema = whole.with_fields(self.table.fields.iter().cloned());
        let positions: Vec<_> = schema.names().filter_map(|it| whole.position(it)).collect();
        let narrow = |batch: &Batch| {
            if batch.schema().fields() != whole.fields() {
                return Err(Error::failed("the rows do not have the table's columns"));
            }
            let columns = positions.iter().map(|&at| Arc::clone(&batch.columns()[at]));
            Ok(Batch::new(schema.clone(), columns)?)
        };
        batches.iter().map(narrow).collect()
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

/// The rows as batches, in order. A whole batch is shared and not copied.
fn gather<'a>(rows: impl Iterator<Item = Row<'a>>) -> Vec<Batch> {
    let rows: Vec<_> = rows.collect();
    let runs = rows.chunk_by(|a, b| ptr::eq(a.batch, b.batch));
    runs.map(|run| match run[0].batch {
        whole if whole.len() == run.len() => whole.clone(),
        batch => batch.take(&Vec::from_iter(run.iter().map(|row| row.at))),
    })
    .collect()
}

/// The rows with `value`, which is one cell or none for null, in all of one column.
fn with_value(rows: &Batch, column: &str, value: Option<&Column>) -> Result<Batch, Error> {
    let mut columns = rows.columns().to_vec();
    if let Some(at) = rows.schema().position(column) {
        let ty = columns[at].ty();
        let cell = value.cloned().unwrap_or_else(|| nulls(ty, 1));
        let cell = Batch::new(Schema::new([Field::nullable(column, ty)]), [cell])?;
        columns[at] = Arc::clone(&cell.take(&vec![0; rows.len()]).columns()[0]);
    }
    Ok(Batch::new(rows.schema().clone(), columns)?)
}
