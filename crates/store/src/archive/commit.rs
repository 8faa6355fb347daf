//! What one transaction does to an archive, in either database.

use paysluice_schema::Batch;
use uuid::Uuid;

use super::{
    Change, Filter, Select, State, TableDef, Upgrade, cannot_create,
    layout::Layout,
    reading::BatchBuilder,
    session::Transaction,
    stamps::{self, Stamps},
    state,
    statements::SqlBuilder,
    writing::write,
};
use crate::Error;

/// All that one transaction is to do.
pub(crate) struct Commit {
    pub(super) builder: SqlBuilder,
    pub(super) has_state_table: bool,
    pub(super) has_checked_privileges: bool,
    pub(super) schema_change: SchemaChange,
    pub(super) changes: Vec<Change>,
}

/// What happens to the tables before the changes are made.
pub(super) enum SchemaChange {
    None,
    /// Creates each table that is missing, and then makes the change that is paired with it.
    /// A table that exists gets the derived columns that it lacks.
    Create(Vec<(TableDef, Option<Change>)>),
    CompleteIndexes(TableDef),
    Upgrade(Upgrade),
}

impl Commit {
    /// Runs it in `transaction`, and gives the warnings to show once that has committed.
    pub(crate) async fn apply(
        &self,
        transaction: &mut impl Transaction,
    ) -> Result<Vec<String>, Error> {
        let mut editor = Editor {
            transaction,
            builder: self.builder.clone(),
            stamps: Stamps::default(),
            warnings: Vec::new(),
        };
        let changes_schema = !matches!(self.schema_change, SchemaChange::None);
        if !self.has_state_table || changes_schema {
            let state = editor.lock_and_read_state().await?;
            if !self.has_checked_privileges && changes_schema {
                editor.undo_hosting_defaults(&state).await?;
            }
            match &self.schema_change {
                SchemaChange::None => {}
                SchemaChange::Create(tables) => editor.create_missing(tables, &state).await?,
                SchemaChange::CompleteIndexes(table) => editor.complete_indexes(table).await?,
                SchemaChange::Upgrade(_) if !editor.builder.layout.is_format_1 => {}
                SchemaChange::Upgrade(upgrade) => editor.upgrade(upgrade, &state).await?,
            }
        }
        for change in &self.changes {
            editor.change(change).await?;
        }
        editor
            .stamps
            .save(editor.transaction, &editor.builder)
            .await?;
        Ok(editor.warnings)
    }
}

/// A [`Commit`] under way. The modules `derived` and `upgrade` add their own steps to it.
pub(super) struct Editor<'a, T> {
    pub(super) transaction: &'a mut T,
    pub(super) builder: SqlBuilder,
    pub(super) stamps: Stamps,
    pub(super) warnings: Vec<String>,
}

impl<T: Transaction> Editor<'_, T> {
    pub(super) async fn change(&mut self, change: &Change) -> Result<(), Error> {
        if let Some(table) = change.table() {
            self.refresh_derived(table).await?;
        }
        write(self.transaction, &self.builder, &mut self.stamps, change).await
    }

    /// Waits for other writers that create or alter tables, and gives the state that they left.
    /// It creates the table of state if there is none.
    async fn lock_and_read_state(&mut self) -> Result<State, Error> {
        let (table, name) = (state::table(), self.builder.full_name(state::NAME));
        let locked = self.transaction.lock_for_ddl(&name).await;
        locked.map_err(|error| cannot_create(error, &name))?;
        if self.transaction.describe(&name).await?.is_none() {
            self.create(&table).await?;
            self.change(&Change::state(state::FORMAT_KEY, state::FORMAT))
                .await?;
            // Writers take turns by locking this row, so it must be there before the first stamp.
            self.change(&Change::state(stamps::CLOCK_KEY, "")).await?;
        }
        let state = self.read_state(Filter::all()).await?;
        state::check_format(&state, &name.name)?;
        if !state.contains_key(state::ID_KEY) {
            self.change(&Change::state(state::ID_KEY, Uuid::new_v4()))
                .await?;
        }
        self.builder.layout = Layout::of(&state);
        Ok(state)
    }

    pub(super) async fn read_state(&mut self, filter: Filter) -> Result<State, Error> {
        let rows = self.select(Select::new(&state::table(), filter)).await?;
        Ok(state::read(rows.as_slice()))
    }

    /// Reads rows inside the transaction, as one batch.
    pub(super) async fn select(&mut self, select: Select) -> Result<Option<Batch>, Error> {
        let (statement, schema) = self.builder.select(select)?;
        let mut rows = BatchBuilder::new(schema);
        self.transaction.read(statement, &mut rows).await?;
        rows.take()
    }

    async fn undo_hosting_defaults(&mut self, state: &State) -> Result<(), Error> {
        let tables = state::owned(state).chain([state::NAME]);
        let tables: Vec<_> = tables.map(|name| self.builder.full_name(name)).collect();
        let warnings = self.transaction.undo_hosting_defaults(&tables).await?;
        self.warnings.extend(warnings);
        Ok(())
    }

    async fn create_missing(
        &mut self,
        tables: &[(TableDef, Option<Change>)],
        state: &State,
    ) -> Result<(), Error> {
        let mut existing = Vec::new();
        for (table, reset) in tables {
            // Another sync may have made it meanwhile.
            let name = self.builder.full_name(table.name());
            if self.transaction.describe(&name).await?.is_some() {
                existing.push(table);
                continue;
            }
            self.create_owned(table, state).await?;
            if let Some(change) = reset {
                self.change(change).await?;
            }
        }
        self.complete_columns(&existing).await
    }

    /// Makes a table, and forgets what the state says of any earlier one of its name.
    pub(super) async fn create_owned(
        &mut self,
        table: &TableDef,
        state: &State,
    ) -> Result<(), Error> {
        self.builder.layout.forget(table.name());
        let derived = Vec::from_iter(table.derived_fields());
        let has_derived = !derived.is_empty() && !self.builder.layout.is_format_1;
        let record = has_derived
            .then(|| self.note_derived(table, &derived))
            .transpose()?;
        self.create(table).await?;
        let own = format!("{}.", table.name());
        for key in state.keys().filter(|key| key.starts_with(&own)) {
            let key = key.clone();
            self.change(&Change::State { key, value: None }).await?;
        }
        if let Some(record) = record {
            self.change(&record).await?;
        }
        if table.indexes().iter().any(|index| index.is_deferred) {
            self.change(&Change::state(state::deferred_key(table.name()), ""))
                .await?;
        }
        let key = state::owned_key(table.name());
        self.change(&Change::state(key, Uuid::new_v4())).await
    }

    async fn create(&mut self, table: &TableDef) -> Result<(), Error> {
        let name = self.builder.full_name(table.name());
        let created = self.transaction.execute(self.builder.create(table)?).await;
        created.map_err(|error| cannot_create(error, &name))?;
        self.comment(table).await?;
        // Nobody has relied on a new table's privileges yet, so taking them back needs no warning.
        self.transaction.undo_hosting_defaults(&[name]).await?;
        for statement in self.builder.create_indexes(table, |it| !it.is_deferred)? {
            self.transaction.execute(statement).await?;
        }
        Ok(())
    }

    /// Gives the table its description, unless it has a comment.
    pub(super) async fn comment(&mut self, table: &TableDef) -> Result<(), Error> {
        let Some(text) = table.description() else {
            return Ok(());
        };
        let name = self.builder.full_name(table.name());
        self.transaction.comment(&name, text).await
    }

    async fn complete_indexes(&mut self, table: &TableDef) -> Result<(), Error> {
        for statement in self.builder.create_indexes(table, |it| it.is_deferred)? {
            self.transaction.execute(statement).await?;
        }
        let key = state::deferred_key(table.name());
        self.change(&Change::State { key, value: None }).await
    }
}
