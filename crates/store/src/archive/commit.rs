//! What one transaction does to an archive, in either database.

use super::{
    Change, Filter, Select, State, TableDef, cannot_create, layout::Layout, reading::Gathered,
    session::Transaction, state, statements::Names, writing::write,
};
use crate::Error;

const NOT_THE_OWNER: &str =
    "only the table's owner may add this version's columns; sync once as that role";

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
    Create(Vec<TableDef>),
    Upgrade(Vec<TableDef>),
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
                Tables::Upgrade(_) if !editor.names.layout.is_format_1 => {
                    return Ok(editor.warnings);
                }
                Tables::Upgrade(tables) => editor.upgrade(tables, &state).await?,
            }
        }
        for change in &self.changes {
            editor.change(change).await?;
        }
        Ok(editor.warnings)
    }
}

struct Editor<'a, T> {
    transaction: &'a mut T,
    names: Names,
    warnings: Vec<String>,
}

impl<T: Transaction> Editor<'_, T> {
    async fn change(&mut self, change: &Change) -> Result<(), Error> {
        write(self.transaction, &self.names, change).await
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
        }
        let (statement, schema) = self.names.select(Select::new(&table, Filter::all()))?;
        let mut rows = Gathered::new(schema);
        self.transaction.read(statement, &mut rows).await?;
        let state = state::read(rows.take()?.as_slice());
        state::check_format(&state, &name.name)?;
        self.names.layout = Layout::of(&state);
        Ok(state)
    }

    async fn fit_for_hosting(&mut self, state: &State) -> Result<(), Error> {
        let tables = state::owned(state).chain([state::NAME]);
        let tables: Vec<_> = tables.map(|name| self.names.of(name)).collect();
        let warnings = self.transaction.fit_for_hosting(&tables).await?;
        self.warnings.extend(warnings);
        Ok(())
    }

    async fn create_missing(&mut self, tables: &[TableDef], state: &State) -> Result<(), Error> {
        for table in tables {
            // The other provider's sync may have made it meanwhile.
            let name = self.names.of(&table.name);
            if self.transaction.describe(&name).await?.is_some() {
                continue;
            }
            self.names.layout.forget(&table.name);
            self.create(table).await?;
            let own = format!("{}.", table.name);
            for key in state.keys().filter(|key| key.starts_with(&own)) {
                let key = key.clone();
                self.change(&Change::State { key, value: None }).await?;
            }
            self.change(&Change::state(state::owned_key(&table.name), ""))
                .await?;
        }
        Ok(())
    }

    async fn create(&mut self, table: &TableDef) -> Result<(), Error> {
        let name = self.names.of(&table.name);
        let created = self.transaction.execute(self.names.create(table)?).await;
        created.map_err(|error| cannot_create(error, &name))?;
        // What the server's defaults gave to a new table is no news to warn of.
        self.transaction.fit_for_hosting(&[name]).await?;
        for statement in self.names.create_indexes(table, |_| true)? {
            self.transaction.execute(statement).await?;
        }
        Ok(())
    }

    /// From format 1 to format 2.
    async fn upgrade(&mut self, tables: &[TableDef], state: &State) -> Result<(), Error> {
        self.names.layout.is_format_1 = false;
        for name in state::owned(state) {
            if let Some(table) = tables.iter().find(|table| table.name == name) {
                let step = format!("upgrading `{}`", self.names.of(name).name);
                let added = self.add_columns(table).await;
                added.map_err(|error| error.if_denied(NOT_THE_OWNER).during(step))?;
            }
        }
        self.change(&Change::state(state::FORMAT_KEY, state::FORMAT))
            .await
    }

    async fn add_columns(&mut self, table: &TableDef) -> Result<(), Error> {
        let name = self.names.of(&table.name);
        let Some(existing) = self.transaction.describe(&name).await? else {
            return Ok(());
        };
        for column in &table.added {
            if existing.column(column, self.names.dialect).is_ok() {
                let key = self.names.layout.leave_out(&table.name, column);
                self.change(&Change::state(key, "")).await?;
                self.warnings.push(format!(
                    "`{}` has a column `{column}` of your own, so paysluice's new column of that \
                     name is left out of it",
                    name.name
                ));
            } else {
                let statement = self.names.add_column(table, column)?;
                self.transaction.execute(statement).await?;
            }
        }
        let is_new = |columns: &[String]| columns.iter().any(|column| table.is_added(column));
        for statement in self.names.create_indexes(table, is_new)? {
            self.transaction.execute(statement).await?;
        }
        Ok(())
    }
}
