//! What one transaction does to an archive, in either database.

use uuid::Uuid;

use super::{
    Change, Filter, Select, State, TableDef, Upgrade, cannot_create,
    layout::Layout,
    reading::Gathered,
    session::Transaction,
    stamps::{self, Stamps},
    state,
    statements::Names,
    writing::write,
};
use crate::Error;

/// All that one transaction is to do.
pub(crate) struct Commit {
    pub(super) names: Names,
    /// Whether the table of state is known to exist.
    pub(super) is_founded: bool,
    /// Whether the privileges of the tables that exist have been looked at.
    pub(super) is_fit_for_hosting: bool,
    pub(super) tables: Tables,
    pub(super) changes: Vec<Change>,
}

/// What happens to the tables before the changes are made.
pub(super) enum Tables {
    Keep,
    /// Each with the change that goes with its making, if any. One that exists gets the derived
    /// columns that it lacks.
    Create(Vec<(TableDef, Option<Change>)>),
    CompleteIndexes(TableDef),
    Upgrade(Upgrade),
}

impl Commit {
    /// Gives the warnings that apply once the transaction has committed.
    pub(crate) async fn apply(
        &self,
        transaction: &mut impl Transaction,
    ) -> Result<Vec<String>, Error> {
        let mut editor = Editor {
            transaction,
            names: self.names.clone(),
            stamps: Stamps::default(),
            warnings: Vec::new(),
        };
        if !self.is_founded || !matches!(self.tables, Tables::Keep) {
            let state = editor.take_turn().await?;
            if !self.is_fit_for_hosting && !matches!(self.tables, Tables::Keep) {
                editor.fit_for_hosting(&state).await?;
            }
            match &self.tables {
                Tables::Keep => {}
                Tables::Create(tables) => editor.create_missing(tables, &state).await?,
                Tables::CompleteIndexes(table) => editor.complete_indexes(table).await?,
                Tables::Upgrade(_) if !editor.names.layout.is_format_1 => {}
                Tables::Upgrade(upgrade) => editor.upgrade(upgrade, &state).await?,
            }
        }
        for change in &self.changes {
            editor.change(change).await?;
        }
        editor
            .stamps
            .save(editor.transaction, &editor.names)
            .await?;
        Ok(editor.warnings)
    }
}

pub(super) struct Editor<'a, T> {
    pub(super) transaction: &'a mut T,
    pub(super) names: Names,
    pub(super) stamps: Stamps,
    pub(super) warnings: Vec<String>,
}

impl<T: Transaction> Editor<'_, T> {
    pub(super) async fn change(&mut self, change: &Change) -> Result<(), Error> {
        if let Some(table) = change.table() {
            self.refresh_derived(table).await?;
        }
        write(self.transaction, &self.names, &mut self.stamps, change).await
    }

    /// Waits for other writers that create or alter tables, and gives the state that they left.
    /// Founds the archive if there is none.
    async fn take_turn(&mut self) -> Result<State, Error> {
        let (table, name) = (state::table(), self.names.of(state::NAME));
        let room = self.transaction.make_room(&name).await;
        room.map_err(|error| cannot_create(error, &name))?;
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
        self.names.layout = Layout::of(&state);
        Ok(state)
    }

    pub(super) async fn read_state(&mut self, filter: Filter) -> Result<State, Error> {
        let (statement, schema) = self.names.select(Select::new(&state::table(), filter))?;
        let mut rows = Gathered::new(schema);
        self.transaction.read(statement, &mut rows).await?;
        Ok(state::read(rows.take()?.as_slice()))
    }

    async fn fit_for_hosting(&mut self, state: &State) -> Result<(), Error> {
        let tables = state::owned(state).chain([state::NAME]);
        let tables: Vec<_> = tables.map(|name| self.names.of(name)).collect();
        let warnings = self.transaction.fit_for_hosting(&tables).await?;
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
            let name = self.names.of(table.name());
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
        self.names.layout.forget(table.name());
        let derived = Vec::from_iter(table.derived_fields());
        let has_derived = !derived.is_empty() && !self.names.layout.is_format_1;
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
        self.change(&Change::state(
            state::owned_key(table.name()),
            Uuid::new_v4(),
        ))
        .await
    }

    async fn create(&mut self, table: &TableDef) -> Result<(), Error> {
        let name = self.names.of(table.name());
        let created = self.transaction.execute(self.names.create(table)?).await;
        created.map_err(|error| cannot_create(error, &name))?;
        self.comment(table).await?;
        // What the server's defaults gave to a new table is no news to warn of.
        self.transaction.fit_for_hosting(&[name]).await?;
        for statement in self.names.create_indexes(table, |it| !it.is_deferred)? {
            self.transaction.execute(statement).await?;
        }
        Ok(())
    }

    /// Gives the table its description, unless it has a comment.
    pub(super) async fn comment(&mut self, table: &TableDef) -> Result<(), Error> {
        let Some(text) = table.description() else {
            return Ok(());
        };
        let name = self.names.of(table.name());
        self.transaction.comment(&name, text).await
    }

    async fn complete_indexes(&mut self, table: &TableDef) -> Result<(), Error> {
        for statement in self.names.create_indexes(table, |it| it.is_deferred)? {
            self.transaction.execute(statement).await?;
        }
        let key = state::deferred_key(table.name());
        self.change(&Change::State { key, value: None }).await
    }
}
