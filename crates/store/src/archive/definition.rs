//! What a table of an archive looks like.

use paysluice_schema::{Field, Schema, Type};

use super::{Filter, request::owned, stamps::SYNCED_AT};

/// One table of an archive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableDef {
    pub(super) name: String,
    pub(super) schema: Schema,
    pub(super) key: Vec<String>,
    pub(super) identity: Vec<String>,
    pub(super) indexes: Vec<Index>,
    pub(super) scope_column: Option<String>,
    /// The time by whose day changes are recorded, if the table is stamped.
    pub(super) day_column: Option<String>,
    added: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Index {
    pub(super) columns: Vec<String>,
    /// A column that is null in all the rows that it has.
    pub(super) only_without: Option<String>,
    pub(super) is_deferred: bool,
}

impl TableDef {
    /// A table with no key. The archive puts its prefix in front of `name`.
    pub fn new(name: impl Into<String>, schema: Schema) -> Self {
        Self {
            name: name.into(),
            schema,
            key: Vec::new(),
            identity: Vec::new(),
            indexes: Vec::new(),
            scope_column: None,
            day_column: None,
            added: Vec::new(),
        }
    }

    /// Makes a written row replace the one of its scope that is equal in these columns.
    pub fn key(mut self, columns: &[&str]) -> Self {
        self.key = owned(columns);
        self
    }

    /// For a table with no key: [`Change::Replace`](super::Change::Replace) updates a row in place
    /// if it agrees with a fresh one in these columns, so that what users keep in its other columns
    /// stays. Null agrees with null.
    pub fn identified_by(mut self, columns: &[&str]) -> Self {
        self.identity = owned(columns);
        self
    }

    /// Names the column of text that says to which [scope](super::Archive::scoped) a row belongs.
    /// If the schema lacks it, the archive adds and fills it. In a nullable one, null is the empty scope.
    pub fn scoped_by(mut self, column: &str) -> Self {
        self.scope_column = Some(column.to_owned());
        self
    }

    /// Adds the column `_synced_at`, which holds when a row was last written and rises in commit
    /// order. The table `_changed_days` records on which days of `time_column` rows were written or
    /// deleted.
    pub fn stamped(mut self, time_column: &str) -> Self {
        self.day_column = Some(time_column.to_owned());
        self
    }

    /// Marks nullable columns that format 1 lacks. Until [`Archive::upgrade`](super::Archive::upgrade)
    /// adds them, they read as null.
    pub fn added(mut self, columns: &[&str]) -> Self {
        self.added = owned(columns);
        self
    }

    /// Adds an index. It leaves out the rows whose first column is null, so they cost nothing.
    /// Indexes are named by their number, so a new one goes last.
    pub fn index(self, columns: &[&str]) -> Self {
        self.with_index(columns, None, false)
    }

    /// Adds an index of only those rows in which `null_column` is null.
    pub fn index_without(self, columns: &[&str], null_column: &str) -> Self {
        self.with_index(columns, Some(null_column), false)
    }

    /// Adds an index that a new table gets only from
    /// [`Archive::complete_indexes`](super::Archive::complete_indexes). For random values, building
    /// an index at once is far quicker than keeping it up during a large load.
    pub fn deferred_index(self, columns: &[&str]) -> Self {
        self.with_index(columns, None, true)
    }

    fn with_index(mut self, columns: &[&str], null_column: Option<&str>, defers: bool) -> Self {
        self.indexes.push(Index {
            columns: owned(columns),
            only_without: null_column.map(str::to_owned),
            is_deferred: defers,
        });
        self
    }

    /// Its name, without the prefix.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The columns of the rows that are written and read.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The scope's column, if the archive fills it.
    pub(super) fn filled_scope_column(&self) -> Option<&str> {
        let column = self.scope_column.as_deref();
        column.filter(|name| self.schema.position(name).is_none())
    }

    /// The schema's columns, and then those that the archive fills.
    pub(super) fn all_fields(&self) -> Vec<Field> {
        let scope = self.filled_scope_column();
        let stamp = self.day_column.as_ref().map(|_| SYNCED_AT);
        let mut fields = self.schema.fields().to_vec();
        fields.extend(scope.map(|name| Field::required(name, Type::Text)));
        fields.extend(stamp.map(|name| Field::required(name, Type::Timestamp)));
        fields
    }

    /// Whether format 1 lacks this column.
    pub(super) fn is_added(&self, column: &str) -> bool {
        self.added.iter().any(|name| name == column)
            || self.filled_scope_column() == Some(column)
            || (column == SYNCED_AT && self.day_column.is_some())
    }

    /// Whether the filter finds its rows by the key or an index, with no help from their scope.
    pub(super) fn is_found_without_scope(&self, filter: &Filter) -> bool {
        let is_scoped = |index: &&Index| index.columns.first() == self.scope_column.as_ref();
        let scoped: Vec<_> = self.indexes.iter().filter(is_scoped).collect();
        let leads = self.indexes.iter().filter_map(|it| it.columns.first());
        let mut leads = leads.chain(self.key.first());
        leads.any(|lead| {
            filter.searched_columns().any(|column| column == lead)
                && scoped.iter().all(|index| !index.columns.contains(lead))
        })
    }
}
