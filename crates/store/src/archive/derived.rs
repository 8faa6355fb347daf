//! Gives tables the derived columns that they lack, and keeps track of which ones they have.

use paysluice_schema::{Field, Value};

use super::{
    Archive, Change, Filter, TableDef,
    commit::Editor,
    layout::{self, SEPARATOR},
    session::Transaction,
    writing::write,
};
use crate::Error;

pub(super) const NOT_THE_OWNER: &str =
    "only the table's owner may add this version's columns; sync once as that role";

impl Archive {
    /// Whether the table has this column, as of the last look at the state. One that it lacks reads
    /// as null, and is left out of writes.
    pub fn has_column(&self, table: &TableDef, column: &str) -> bool {
        let is_defined = table.all_fields().iter().any(|field| field.name == column);
        is_defined && !self.builder().layout.lacks(table, column)
    }

    /// Looks for derived columns that the user has dropped, so that a read gives null for them.
    pub(super) async fn notice_dropped(&self, table: &TableDef) -> Result<(), Error> {
        if table.fill().is_none() || self.cache().dropped.contains_key(table.name()) {
            return Ok(());
        }
        // The layout is taken first, or a column that is added meanwhile would seem dropped.
        let builder = self.builder();
        let Some(existing) = self.describe(table.name()).await? else {
            return Ok(());
        };
        let dropped = builder.layout.dropped(table, &existing, builder.dialect);
        let mut cache = self.cache();
        if let Some(layout) = &mut cache.layout {
            layout.remove_derived(table.name(), &dropped);
        }
        cache.dropped.insert(table.name().to_owned(), dropped);
        Ok(())
    }
}

impl<T: Transaction> Editor<'_, T> {
    /// Adds the derived columns that these tables lack, and fills them in all scopes.
    pub(super) async fn complete_columns(&mut self, tables: &[&TableDef]) -> Result<(), Error> {
        if self.builder.layout.is_format_1 {
            return Ok(());
        }
        // Filling locks the clock. A writer may wait for that while it holds one of the tables, so
        // all of them are altered first.
        let mut widened = Vec::new();
        for &table in tables {
            let added = self.add_derived(table).await?;
            if !added.is_empty() {
                widened.push((table, added));
            }
        }
        let scope = self.builder.scope.take();
        for (table, added) in widened {
            self.fill(table, &added).await?;
        }
        self.builder.scope = scope;
        Ok(())
    }

    /// Adds the derived columns that the table lacks, still empty, and returns them.
    async fn add_derived<'t>(&mut self, table: &'t TableDef) -> Result<Vec<&'t Field>, Error> {
        let (name, dialect) = (self.builder.full_name(table.name()), self.builder.dialect);
        let Some(existing) = self.transaction.describe(&name).await? else {
            return Ok(Vec::new());
        };
        self.builder.layout.check_known(table, &name.name)?;
        let mut missing = Vec::new();
        for field in table.derived_fields() {
            if self.builder.layout.leaves_out(table, &field.name) {
                continue;
            }
            if !existing.has_column(&field.name, dialect) {
                missing.push(field);
            } else if self.builder.layout.lacks(table, &field.name) {
                self.leave_out(table, field).await?;
            }
        }
        if missing.is_empty() {
            return Ok(missing);
        }
        let record = self.note_derived(table, &missing)?;
        for statement in self.builder.add_nullable_columns(table, &missing) {
            let altered = self.transaction.alter(&name, statement).await;
            let step = format!("adding columns to `{}`", name.name);
            altered.map_err(|error| error.if_denied(NOT_THE_OWNER).during(step))?;
        }
        self.comment(table).await?;
        self.change(&record).await?;
        Ok(missing)
    }

    async fn fill(&mut self, table: &TableDef, added: &[&Field]) -> Result<(), Error> {
        if let Some(rewrite) = table.fill().cloned() {
            let table = table.clone();
            let change = Change::Rewrite { table, rewrite };
            write(self.transaction, &self.builder, &mut self.stamps, &change).await?;
        }
        let is_new = |column: &str| added.iter().any(|field| field.name == column);
        for statement in self.builder.renew_indexes(table, is_new)? {
            self.transaction.execute(statement).await?;
        }
        Ok(())
    }

    /// Counts these among the table's columns from now on, and gives the change that records it.
    pub(super) fn note_derived(
        &mut self,
        table: &TableDef,
        fields: &[&Field],
    ) -> Result<Change, Error> {
        let is_unfit = |field: &&&Field| !field.nullable || field.name.contains(SEPARATOR);
        if let Some(field) = fields.iter().find(is_unfit) {
            return Err(Error::failed(format!(
                "the derived column `{}` must be nullable, and have no `{SEPARATOR}` in its name",
                field.name
            )));
        }
        let columns = fields.iter().map(|field| field.name.as_str());
        Ok(self.builder.layout.add_derived(table, columns))
    }

    /// Records that a column of the user's has the name of this new one, and so is never written.
    pub(super) async fn leave_out(&mut self, table: &TableDef, field: &Field) -> Result<(), Error> {
        let record = self.builder.layout.leave_out(table.name(), &field.name);
        self.warnings.push(format!(
            "`{}` has a column `{}` of your own, so paysluice's new column of that name is left \
             out of it",
            self.builder.full_name(table.name()).name,
            field.name
        ));
        self.change(&record).await
    }

    /// Brings the layout up to date before a write. Since the state was last read, another writer
    /// may have added derived columns to the table, or the user may have dropped some.
    pub(super) async fn refresh_derived(&mut self, table: &TableDef) -> Result<(), Error> {
        let (name, dialect) = (self.builder.full_name(table.name()), self.builder.dialect);
        let Some(existing) = self.transaction.lock_for_writing(&name).await? else {
            return Ok(());
        };
        let fields = self.builder.stored_fields(table);
        let is_there = |field: &Field| existing.has_column(&field.name, dialect);
        if existing.columns.len() == fields.len() && fields.iter().all(is_there) {
            return Ok(());
        }
        let key = layout::derived_key(table.name());
        let only_key = Filter::all().is("key", Value::Text(&key));
        let record = self.read_state(only_key).await?.remove(&key);
        let layout = &mut self.builder.layout;
        layout.read_derived(table.name(), &record.unwrap_or_default());
        layout.check_known(table, &name.name)?;
        let dropped = layout.dropped(table, &existing, dialect);
        layout.remove_derived(table.name(), &dropped);
        Ok(())
    }
}
