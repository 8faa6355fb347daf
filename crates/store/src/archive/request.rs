//! What callers ask of an archive, as plain data.

use std::{fmt, ops::Range, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use paysluice_schema::{Batch, Column, Value};

use super::TableDef;

pub(super) fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|&name| name.to_owned()).collect()
}

/// The rows that meet all of some conditions. Times in conditions are whole seconds.
#[derive(Clone, Debug, Default)]
pub struct Filter(pub(super) Vec<(String, Condition)>);

#[derive(Clone, Debug)]
pub(super) enum Condition {
    Null,
    NotNull,
    Equal(Column),
    /// Unlike SQL's `<>`, this also holds for null.
    OtherThan(Column),
    AtLeast(Column),
    Below(Column),
    OneOf(Column),
}

impl Filter {
    /// Every row.
    pub fn all() -> Self {
        Self::default()
    }

    /// Keeps the rows with this value, which may be null.
    pub fn is(self, column: &str, value: Value<'_>) -> Self {
        self.and(
            column,
            single(value).map_or(Condition::Null, Condition::Equal),
        )
    }

    /// Keeps the rows that have a value.
    pub fn not_null(self, column: &str) -> Self {
        self.and(column, Condition::NotNull)
    }

    /// Keeps the rows with any of these values, of which there may be many.
    pub fn one_of(self, column: &str, values: Column) -> Self {
        self.and(column, Condition::OneOf(values))
    }

    /// [`Self::one_of`] for a column of text.
    pub fn one_of_texts(
        self,
        column: &str,
        texts: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        let cells = texts.into_iter().map(|text| Some(text.into()));
        self.one_of(column, Column::Text(cells.collect()))
    }

    /// Keeps the rows at or after this time.
    pub fn since(self, column: &str, time: Timestamp) -> Self {
        self.and(
            column,
            Condition::AtLeast(Column::Timestamp(vec![Some(time)])),
        )
    }

    /// Keeps the rows whose stamp, such as `_synced_at`, is later than this one.
    pub fn stamped_after(self, column: &str, stamp: Timestamp) -> Self {
        let next = stamp.checked_add(SignedDuration::from_micros(1));
        self.since(column, next.unwrap_or(stamp))
    }

    /// Keeps the rows before this time.
    pub fn before(self, column: &str, time: Timestamp) -> Self {
        self.and(
            column,
            Condition::Below(Column::Timestamp(vec![Some(time)])),
        )
    }

    /// Keeps the rows within these times.
    pub fn within(self, column: &str, times: &Range<Timestamp>) -> Self {
        self.since(column, times.start).before(column, times.end)
    }

    /// Keeps the rows that do not have this value, which is one cell or none for null.
    pub(super) fn other_than(self, column: &str, value: Option<Column>) -> Self {
        self.and(
            column,
            value.map_or(Condition::NotNull, Condition::OtherThan),
        )
    }

    /// Drops the conditions on this column.
    pub(super) fn without(mut self, column: &str) -> Self {
        self.0.retain(|(name, _)| name != column);
        self
    }

    /// The columns by whose values an index could find the rows.
    pub(super) fn searched_columns(&self) -> impl Iterator<Item = &String> {
        let is_search = |condition: &Condition| {
            !matches!(
                condition,
                Condition::Null | Condition::NotNull | Condition::OtherThan(_)
            )
        };
        let searches = self
            .0
            .iter()
            .filter(move |(_, condition)| is_search(condition));
        searches.map(|(column, _)| column)
    }

    fn and(mut self, column: &str, condition: Condition) -> Self {
        self.0.push((column.to_owned(), condition));
        self
    }
}

/// The value as a column of one cell, which owns it. Null has no type, and so gives none.
pub(super) fn single(value: Value<'_>) -> Option<Column> {
    Some(match value {
        Value::Null => return None,
        Value::Text(text) => Column::Text(vec![Some(text.into())]),
        Value::Json(json) => Column::Json(vec![Some(json.into())]),
        Value::Bool(value) => Column::Bool(vec![Some(value)]),
        Value::Int(value) => Column::Int(vec![Some(value)]),
        Value::Float(value) => Column::Float(vec![Some(value)]),
        Value::Decimal(value) => Column::Decimal(vec![Some(value)]),
        Value::Date(value) => Column::Date(vec![Some(value)]),
        Value::Timestamp(value) => Column::Timestamp(vec![Some(value)]),
    })
}

/// A read of one table.
#[derive(Clone, Debug)]
pub struct Select {
    pub(super) table: TableDef,
    pub(super) filter: Filter,
    pub(super) columns: Option<Vec<String>>,
    pub(super) distinct: bool,
    /// Each column, and whether it descends.
    pub(super) order: Vec<(String, bool)>,
    pub(super) limit: Option<usize>,
    pub(super) offset: usize,
}

impl Select {
    /// All columns of these rows, in no order.
    pub fn new(table: &TableDef, filter: Filter) -> Self {
        Self {
            table: table.clone(),
            filter,
            columns: None,
            distinct: false,
            order: Vec::new(),
            limit: None,
            offset: 0,
        }
    }

    /// Only these columns, in this order.
    pub fn columns(mut self, columns: &[&str]) -> Self {
        self.columns = Some(owned(columns));
        self
    }

    /// Each distinct row once.
    pub fn distinct(mut self) -> Self {
        self.distinct = true;
        self
    }

    /// Sorts by one more column. Only times and integers sort alike in both databases.
    pub fn ascending(mut self, column: &str) -> Self {
        self.order.push((column.to_owned(), false));
        self
    }

    /// Sorts by one more column, largest first.
    pub fn descending(mut self, column: &str) -> Self {
        self.order.push((column.to_owned(), true));
        self
    }

    /// At most this many rows.
    pub fn limit(mut self, rows: usize) -> Self {
        self.limit = Some(rows);
        self
    }

    /// Skips this many rows first.
    pub fn offset(mut self, rows: usize) -> Self {
        self.offset = rows;
        self
    }
}

/// Takes rows with all the columns of the table's schema, and gives the same rows, in the same
/// order, with the same columns.
///
/// All the fields of the batch that it gets are nullable. A damaged cell is null, and so is a
/// column that the database lacks. Its error is shown to the user, so it must not quote a value.
pub type Rewrite = Arc<dyn Fn(&Batch) -> Result<Batch, String> + Send + Sync>;

/// Makes rows when their turn has come. Its error is shown to the user, so it must not quote a value.
pub type LazyRows = Arc<dyn Fn() -> Result<Vec<Batch>, String> + Send + Sync>;

/// One part of a commit. Batches have exactly their table's columns.
///
/// A stored row that has the right values already is not written.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Change {
    /// Adds rows. In a table with a key, each replaces any earlier row with its key.
    Upsert { table: TableDef, rows: Batch },
    /// Makes `rows` all that `filter` finds, each as often as it is given. They must meet the
    /// filter.
    Replace {
        table: TableDef,
        filter: Filter,
        rows: Vec<Batch>,
    },
    /// As [`Change::Replace`], for a commit with more rows than fit in memory at once.
    ReplaceLazily {
        table: TableDef,
        filter: Filter,
        rows: LazyRows,
    },
    /// Sets one column of some rows. [`Change::set`] makes it.
    Set {
        table: TableDef,
        filter: Filter,
        column: String,
        /// One cell, or none for null.
        value: Option<Column>,
    },
    /// Moves all the rows of the archive's [scope](super::Archive::scoped) into another.
    Rescope { table: TableDef, to: String },
    /// Passes each row of the archive's scope through `rewrite` once, some at a time, and writes
    /// what has changed. What it gives for the columns of the key and the scope is ignored.
    Rewrite { table: TableDef, rewrite: Rewrite },
    /// Remembers a value, or forgets it.
    State { key: String, value: Option<String> },
}

impl Change {
    /// Gives `column` this value in the rows that `filter` finds.
    pub fn set(table: &TableDef, filter: Filter, column: &str, value: Value<'_>) -> Self {
        Self::Set {
            table: table.clone(),
            filter,
            column: column.to_owned(),
            value: single(value),
        }
    }

    /// Remembers a value.
    pub fn state(key: impl Into<String>, value: impl ToString) -> Self {
        Self::State {
            key: key.into(),
            value: Some(value.to_string()),
        }
    }

    /// The table that it changes, unless that is the archive's state.
    pub(super) fn table(&self) -> Option<&TableDef> {
        match self {
            Self::Upsert { table, .. }
            | Self::Replace { table, .. }
            | Self::ReplaceLazily { table, .. }
            | Self::Set { table, .. }
            | Self::Rescope { table, .. }
            | Self::Rewrite { table, .. } => Some(table),
            Self::State { .. } => None,
        }
    }
}

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, subject) = match self {
            Self::Upsert { table, .. } => ("Upsert", table.name()),
            Self::Replace { table, .. } => ("Replace", table.name()),
            Self::ReplaceLazily { table, .. } => ("ReplaceLazily", table.name()),
            Self::Set { table, .. } => ("Set", table.name()),
            Self::Rescope { table, .. } => ("Rescope", table.name()),
            Self::Rewrite { table, .. } => ("Rewrite", table.name()),
            Self::State { key, .. } => ("State", key.as_str()),
        };
        write!(f, "{kind}({subject})")
    }
}
