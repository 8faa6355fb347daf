//! What a table of an archive looks like.

use std::{
    collections::HashSet,
    fmt,
    sync::{Arc, OnceLock},
};

use paysluice_schema::{Field, Schema, Type};

use super::{Filter, Rewrite, request::owned, stamps::SYNCED_AT};

/// One table of an archive. Cheap to clone.
#[derive(Clone)]
pub struct TableDef(Arc<Definition>);

#[derive(Clone)]
struct Definition {
    name: String,
    schema: Schema,
    key: Vec<String>,
    identity: Vec<String>,
    indexes: Vec<Index>,
    scope_column: Option<String>,
    day_column: Option<String>,
    added: Vec<String>,
    derived: HashSet<String>,
    fill: Option<Rewrite>,
    description: Option<String>,
    /// Every statement needs these, so they are worked out once.
    all_fields: OnceLock<Arc<[Field]>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Index {
    pub(super) columns: Vec<String>,
    /// If set, the index holds only the rows in which this column is null.
    pub(super) where_null: Option<String>,
    pub(super) is_deferred: bool,
}

impl TableDef {
    /// A table with no key. The archive puts its prefix in front of `name`.
    pub fn new(name: impl Into<String>, schema: Schema) -> Self {
        Self(Arc::new(Definition {
            name: name.into(),
            schema,
            key: Vec::new(),
            identity: Vec::new(),
            indexes: Vec::new(),
            scope_column: None,
            day_column: None,
            added: Vec::new(),
            derived: HashSet::new(),
            fill: None,
            description: None,
            all_fields: OnceLock::new(),
        }))
    }

    fn edit(&mut self) -> &mut Definition {
        let definition = Arc::make_mut(&mut self.0);
        definition.all_fields.take();
        definition
    }

    /// Makes a written row replace the one of its scope that is equal in these columns.
    pub fn key(mut self, columns: &[&str]) -> Self {
        self.edit().key = owned(columns);
        self
    }

    /// For a table with no key: [`Change::Replace`](super::Change::Replace) updates a row in place
    /// if it agrees with a fresh one in these columns, so that what users keep in its other columns
    /// stays. Null agrees with null.
    pub fn identified_by(mut self, columns: &[&str]) -> Self {
        self.edit().identity = owned(columns);
        self
    }

    /// Names the column of text that says to which [scope](super::Archive::scoped) a row belongs.
    /// If the schema lacks it, the archive adds and fills it. In a nullable one, null is the empty
    /// scope.
    pub fn scoped_by(mut self, column: &str) -> Self {
        self.edit().scope_column = Some(column.to_owned());
        self
    }

    /// Adds the column `_synced_at`, which holds when a row was last written and rises in commit
    /// order. The table `_changed_days` records on which days of `time_column` rows were written or
    /// deleted.
    pub fn stamped(mut self, time_column: &str) -> Self {
        self.edit().day_column = Some(time_column.to_owned());
        self
    }

    /// Marks nullable columns that format 1 lacks. Until
    /// [`Archive::upgrade`](super::Archive::upgrade) adds them, they read as null.
    pub fn added(mut self, columns: &[&str]) -> Self {
        self.edit().added = owned(columns);
        self
    }

    /// Marks nullable columns whose values `fill` computes from the others. A later release may
    /// have more of them with no new format: [`Archive::create`](super::Archive::create) adds those
    /// that a table lacks, and passes all its rows through `fill`. Until then they read as null.
    ///
    /// Rows that are written must bring their values, since `fill` is not called for those.
    pub fn derived(
        mut self,
        columns: impl IntoIterator<Item = impl Into<String>>,
        fill: Rewrite,
    ) -> Self {
        let definition = self.edit();
        definition.derived = columns.into_iter().map(Into::into).collect();
        definition.fill = Some(fill);
        self
    }

    /// Gives the table a comment in PostgreSQL, when it is made or gets new columns. A comment that
    /// it has already stays.
    pub fn described(mut self, text: &str) -> Self {
        self.edit().description = Some(text.to_owned());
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

    fn with_index(
        mut self,
        columns: &[&str],
        null_column: Option<&str>,
        is_deferred: bool,
    ) -> Self {
        self.edit().indexes.push(Index {
            columns: owned(columns),
            where_null: null_column.map(str::to_owned),
            is_deferred,
        });
        self
    }

    /// Its name, without the prefix.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The columns of the rows that are written and read.
    pub fn schema(&self) -> &Schema {
        &self.0.schema
    }

    /// Whether this is one of the [derived](Self::derived) columns.
    pub fn is_derived(&self, column: &str) -> bool {
        self.0.derived.contains(column)
    }

    /// The derived columns, in the schema's order.
    pub(super) fn derived_fields(&self) -> impl Iterator<Item = &Field> {
        let fields = self.schema().fields().iter();
        fields.filter(|field| self.is_derived(&field.name))
    }

    pub(super) fn fill(&self) -> Option<&Rewrite> {
        self.0.fill.as_ref()
    }

    pub(super) fn description(&self) -> Option<&str> {
        self.0.description.as_deref()
    }

    pub(super) fn key_columns(&self) -> &[String] {
        &self.0.key
    }

    pub(super) fn identity(&self) -> &[String] {
        &self.0.identity
    }

    pub(super) fn indexes(&self) -> &[Index] {
        &self.0.indexes
    }

    pub(super) fn scope_column(&self) -> Option<&str> {
        self.0.scope_column.as_deref()
    }

    /// The column whose day is recorded when a row changes, if the table is
    /// [stamped](Self::stamped).
    pub fn day_column(&self) -> Option<&str> {
        self.0.day_column.as_deref()
    }

    /// The schema's columns, and then those that the archive fills.
    pub(super) fn all_fields(&self) -> &Arc<[Field]> {
        self.0.all_fields.get_or_init(|| {
            let is_filled = |name: &&str| self.schema().position(name).is_none();
            let scope = self.scope_column().filter(is_filled);
            let stamp = self.day_column().map(|_| SYNCED_AT);
            let mut fields = self.schema().fields().to_vec();
            fields.extend(scope.map(|name| Field::required(name, Type::Text)));
            fields.extend(stamp.map(|name| Field::required(name, Type::Timestamp)));
            fields.into()
        })
    }

    /// Whether this column came with format 2, and is not a derived one.
    pub(super) fn is_added(&self, column: &str) -> bool {
        let filled = self.all_fields().iter().skip(self.schema().fields().len());
        let mut added = filled.map(|field| &field.name).chain(&self.0.added);
        added.any(|name| name == column) && !self.is_derived(column)
    }

    /// Whether the key or an index finds the filter's rows, so that the scope's index is not
    /// needed.
    pub(super) fn is_found_without_scope(&self, filter: &Filter) -> bool {
        let is_scoped = |index: &&Index| index.columns.first() == self.0.scope_column.as_ref();
        let scoped: Vec<_> = self.indexes().iter().filter(is_scoped).collect();
        let first_columns = self.indexes().iter().filter_map(|it| it.columns.first());
        let mut first_columns = first_columns.chain(self.key_columns().first());
        first_columns.any(|first| {
            filter.searched_columns().any(|column| column == first)
                && scoped.iter().all(|index| !index.columns.contains(first))
        })
    }
}

impl fmt::Debug for TableDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TableDef({})", self.name())
    }
}
