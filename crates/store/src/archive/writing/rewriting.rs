//! Passes all of a table's rows through a function, and writes the cells that it has changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use paysluice_schema::{Batch, Column, Field, Schema, Type};

use super::TableWriter;
use crate::{
    Error, Rewrite,
    archive::{
        cursor::Cursor,
        digest::{Digest, Json},
        equality::Equality,
        pairing::Row,
        session::Transaction,
        stamps::SYNCED_AT,
        stored::StoredRows,
    },
    sql::Dialect,
    table::Table,
};

/// The rows of a page that one statement writes, and the columns that it sets, as positions.
#[derive(Default)]
struct Update {
    rows: Vec<usize>,
    columns: BTreeSet<usize>,
}

impl<T: Transaction> TableWriter<'_, T> {
    pub(super) async fn rewrite(&mut self, rewrite: &Rewrite) -> Result<(), Error> {
        // Other writers lock the clock before they write a row, so the reverse order would
        // deadlock.
        self.stamp().await?;
        if !self.needs_read_back {
            return self.rewrite_pages(rewrite, |_, _, _| {}).await;
        }
        // A trigger may change a row before the cursor reaches it, as well as after.
        let before = self.digest(Json::AsText).await?;
        let json = match self.builder.dialect {
            Dialect::Sqlite => Json::AsText,
            Dialect::Postgres | Dialect::MySql => Json::AsValue,
        };
        let (mut read, mut expected) = (Digest::new(Json::AsText), Digest::new(json));
        let add_to_digests = |old: &Batch, new: &Batch, updates: &[Update]| {
            read.add(old);
            add_updated(&mut expected, old, new, updates);
        };
        self.rewrite_pages(rewrite, add_to_digests).await?;
        self.transaction.run_deferred_triggers().await?;
        if read.matches(&before) && self.digest(json).await?.matches(&expected) {
            return Ok(());
        }
        Err(Error::failed(
            "the table did not take the rows as they were written",
        ))
    }

    /// Rewrites the table a page at a time. `observe` gets each page as it was, as `rewrite` gave
    /// it, and the updates that are made of it.
    async fn rewrite_pages(
        &mut self,
        rewrite: &Rewrite,
        mut observe: impl FnMut(&Batch, &Batch, &[Update]),
    ) -> Result<(), Error> {
        let mut equality = Equality::default();
        let mut cursor = Cursor::open(self.transaction, self.builder, self.definition).await?;
        while let Some(page) = cursor.next(self.transaction).await?
            && let Some(old) = &page.batch
        {
            let new = self.rewritten(old, rewrite)?;
            let updates = self.updates(old, &new, &mut equality);
            observe(old, &new, &updates);
            for update in updates {
                for batch in [old, &new] {
                    self.note_days(update.rows.iter().map(|&at| Row::new(batch, at)));
                }
                self.update_cells(&page, &new, &update).await?;
            }
        }
        Ok(())
    }

    async fn digest(&mut self, json: Json) -> Result<Digest, Error> {
        let mut digest = Digest::new(json);
        let mut cursor = Cursor::open(self.transaction, self.builder, self.definition).await?;
        while let Some(page) = cursor.next(self.transaction).await?
            && let Some(rows) = &page.batch
        {
            digest.add(rows);
        }
        Ok(digest)
    }

    /// Calls `rewrite`, which works on the defined columns, with rows that have this database's.
    fn rewritten(&self, old: &Batch, rewrite: &Rewrite) -> Result<Batch, Error> {
        let (whole, positions) = (self.definition.schema(), self.schema_positions());
        let mut given = vec![None; whole.fields().len()];
        for (position, column) in positions.iter().zip(old.columns()) {
            if let Some(at) = *position {
                given[at] = Some(Arc::clone(column));
            }
        }
        let given = given.into_iter().zip(whole.fields());
        let given = given
            .map(|(it, field)| it.unwrap_or_else(|| Column::nulls(field.ty, old.len()).into()));
        let fields = whole.fields().iter();
        let nullable = whole.with_fields(fields.map(|it| Field::nullable(&it.name, it.ty)));
        let returned = rewrite(&Batch::new(nullable, given)?).map_err(Error::failed)?;

        let types = returned.columns().iter().map(|column| column.ty());
        if returned.len() != old.len() || !types.eq(whole.fields().iter().map(|it| it.ty)) {
            return Err(Error::failed(
                "the rewritten rows differ from the stored ones in their number or their columns",
            ));
        }
        let mut columns = old.columns().to_vec();
        for (at, position) in positions.into_iter().enumerate() {
            let is_scope = self.definition.scope_column() == Some(&self.table.fields[at].name);
            if let Some(position) = position.filter(|_| !is_scope && !self.table.key.contains(&at))
            {
                columns[at] = Arc::clone(&returned.columns()[position]);
            }
        }
        Ok(Batch::new(old.schema().clone(), columns)?)
    }

    /// Groups the rows that have changed by the columns in which they have.
    ///
    /// Derived columns do not divide a group: each row has values in others of them, so filling
    /// them would take nearly a statement for each row.
    fn updates(&self, old: &Batch, new: &Batch, equality: &mut Equality) -> Vec<Update> {
        let mut replaced = Vec::new();
        for (at, (before, after)) in old.columns().iter().zip(new.columns()).enumerate() {
            if !Arc::ptr_eq(before, after) {
                let is_derived = self.definition.is_derived(&self.table.fields[at].name);
                replaced.push((at, is_derived, before, after));
            }
        }
        let mut groups: BTreeMap<Vec<usize>, Update> = BTreeMap::new();
        for row in 0..old.len() {
            let (mut changed, mut group) = (Vec::new(), Vec::new());
            for &(at, is_derived, before, after) in &replaced {
                if !equality.is_same(before.get(row), after.get(row)) {
                    changed.push(at);
                    group.extend((!is_derived).then_some(at));
                }
            }
            if !changed.is_empty() {
                let update = groups.entry(group).or_default();
                update.rows.push(row);
                update.columns.extend(changed);
            }
        }
        groups.into_values().collect()
    }

    async fn update_cells(
        &mut self,
        page: &StoredRows,
        new: &Batch,
        update: &Update,
    ) -> Result<(), Error> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for &at in &update.columns {
            fields.push(new.schema().fields()[at].clone());
            columns.push(Arc::clone(&new.columns()[at]));
        }
        if let Some(stamp) = self.stamp().await? {
            fields.push(Field::required(SYNCED_AT, Type::Timestamp));
            columns.push(Column::Timestamp(vec![Some(stamp); new.len()]).into());
        }
        let mut cells = Batch::new(Schema::new(fields), columns)?;
        if update.rows.len() < cells.len() {
            cells = cells.take(&update.rows);
        }
        let table = Table {
            fields: cells.schema().fields().into(),
            key: Vec::new(),
            ..self.table.clone()
        };
        let row_ids = page.row_ids(update.rows.iter().copied());
        self.transaction
            .update(&table, &self.existing, row_ids, &[cells])
            .await
    }
}

/// Adds the rows of a page as the updates leave them.
fn add_updated(digest: &mut Digest, old: &Batch, new: &Batch, updates: &[Update]) {
    let mut written = vec![None; old.len()];
    for update in updates {
        for &row in &update.rows {
            written[row] = Some(&update.columns);
        }
    }
    for (row, columns) in written.into_iter().enumerate() {
        let is_written = |at| columns.is_some_and(|columns| columns.contains(&at));
        let cells = old.row(row).zip(new.row(row)).enumerate();
        digest.add_row(cells.map(|(at, (old, new))| if is_written(at) { new } else { old }));
    }
}
