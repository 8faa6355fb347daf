//! Which tables an archive has, and making those that it lacks.

use super::{
    Archive, Change, State, TableDef, alterations, commit::SchemaChange, stamps, state,
    statements::SqlBuilder,
};
use crate::{Error, existing::ExistingTable, sql::Dialect};

impl Archive {
    /// The tables that the archive made and still has, without the prefix.
    ///
    /// # Errors
    /// If the database fails.
    pub async fn tables(&self) -> Result<Vec<String>, Error> {
        let state = self.state().await?;
        let mut tables = Vec::new();
        for name in state::owned(&state) {
            if self.describe(name).await?.is_some() {
                tables.push(name.to_owned());
            }
        }
        Ok(tables)
    }

    /// Whether this is one of [`Self::tables`].
    ///
    /// # Errors
    /// If the database fails.
    pub async fn has_table(&self, name: &str) -> Result<bool, Error> {
        if self.cache().checked.contains(name) {
            return Ok(true);
        }
        Ok(self.state().await?.contains_key(&state::owned_key(name))
            && self.describe(name).await?.is_some())
    }

    /// Makes those of these tables that are missing, and forgets their keys of state, `NAME.*`:
    /// a table that someone dropped starts afresh. Those that exist get the
    /// [derived columns](TableDef::derived) that they lack, unless the archive has format 1.
    ///
    /// In PostgreSQL it also takes all privileges on the archive's tables from `anon`,
    /// `authenticated` and PUBLIC, except where a table has row security, and gives each table a
    /// replica identity.
    ///
    /// # Errors
    /// [`Mismatch`](crate::ErrorKind::Mismatch), with nothing made, if a table is not the
    /// archive's, has been altered, or has a derived column of a later release.
    pub async fn create(&self, tables: &[TableDef]) -> Result<(), Error> {
        self.cache().checked.clear();
        self.ensure(tables, |_| None).await.map(drop)
    }

    /// As [`Self::create`], but it trusts the tables that it has seen since the last
    /// [`Self::pause`]. The change that `reset` gives for a table commits together with its making.
    /// Tells whether any was missing.
    ///
    /// # Errors
    /// As [`Self::create`].
    pub async fn ensure(
        &self,
        tables: &[TableDef],
        reset: impl Fn(&TableDef) -> Option<Change>,
    ) -> Result<bool, Error> {
        let is_stamped = tables.iter().any(|table| table.day_column().is_some());
        let changed_days = is_stamped.then(stamps::changed_days);
        let mut unchecked: Vec<_> = tables.iter().chain(&changed_days).collect();
        unchecked.retain(|table| !self.cache().checked.contains(table.name()));
        if unchecked.is_empty() {
            return Ok(false);
        }
        // The state is read last: another writer makes a table and its key in one commit.
        let mut found = Vec::new();
        for definition in &unchecked {
            found.push(self.describe(definition.name()).await?);
        }
        let (state, mut builder) = (self.state().await?, self.builder());
        let was_any_missing = found.iter().any(Option::is_none);
        let mut incomplete = Vec::new();
        for (&definition, existing) in unchecked.iter().zip(found) {
            if let Some(existing) = &existing {
                check_owned(definition, existing, &state, &mut builder)?;
            }
            if existing.is_none() || builder.layout.is_outdated(definition) {
                incomplete.push((definition.clone(), reset(definition)));
            }
        }
        let has_privileges = builder.dialect == Dialect::Postgres && self.has_state_table();
        if !incomplete.is_empty() || (has_privileges && !self.cache().has_checked_privileges) {
            self.transact(SchemaChange::Create(incomplete), Vec::new())
                .await?;
        }
        let checked = unchecked.iter().map(|table| table.name().to_owned());
        self.cache().checked.extend(checked);
        Ok(was_any_missing)
    }

    /// Builds the table's [deferred indexes](TableDef::deferred_index), unless it has them.
    ///
    /// # Errors
    /// As [`Self::commit`].
    pub async fn complete_indexes(&self, table: &TableDef) -> Result<(), Error> {
        let state = self.state().await?;
        if !state.contains_key(&state::deferred_key(table.name())) {
            return Ok(());
        }
        self.transact(SchemaChange::CompleteIndexes(table.clone()), Vec::new())
            .await
    }
}

/// Refuses a table that this writer cannot keep up to date. The derived columns that the user has
/// dropped are taken out of the layout, so that they count as missing.
fn check_owned(
    definition: &TableDef,
    existing: &ExistingTable,
    state: &State,
    builder: &mut SqlBuilder,
) -> Result<(), Error> {
    let name = builder.full_name(definition.name()).name;
    if !state.contains_key(&state::owned_key(definition.name())) {
        return Err(state::foreign(&name));
    }
    builder.layout.check_known(definition, &name)?;
    let dropped = builder
        .layout
        .dropped(definition, existing, builder.dialect);
    builder.layout.remove_derived(definition.name(), &dropped);
    alterations::check(existing, &builder.table(definition)?)
}
