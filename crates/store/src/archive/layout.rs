//! Which of a table's columns a database has. No other code knows an older format.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{Change, State, TableDef, state};
use crate::{Error, existing::ExistingTable, sql::Dialect};

/// `TABLE.left_out.COLUMN` is set where the user's own column has the name of a new one.
const LEFT_OUT: &str = ".left_out.";
/// `TABLE.derived` lists the derived columns that the table has been given.
const DERIVED: &str = ".derived";
pub(super) const SEPARATOR: &str = ",";

/// Which of their defined columns the tables lack. The default is the layout of a database with no
/// tables. It is cheap to clone.
#[derive(Clone, Default)]
pub(super) struct Layout {
    pub(super) is_format_1: bool,
    tables: Arc<HashMap<String, Arc<TableLayout>>>,
}

#[derive(Clone, Default)]
struct TableLayout {
    left_out: HashSet<String>,
    derived: HashSet<String>,
}

impl Layout {
    pub(super) fn of(state: &State) -> Self {
        let mut layout = Self {
            is_format_1: state.get(state::FORMAT_KEY).is_some_and(|it| it == "1"),
            ..Self::default()
        };
        for (key, value) in state {
            if let Some((table, column)) = key.split_once(LEFT_OUT) {
                layout.edit(table).left_out.insert(column.to_owned());
            } else if let Some(table) = key.strip_suffix(DERIVED)
                && state.contains_key(&state::owned_key(table))
            {
                layout.read_derived(table, value);
            }
        }
        layout
    }

    fn edit(&mut self, table: &str) -> &mut TableLayout {
        let tables = Arc::make_mut(&mut self.tables);
        Arc::make_mut(tables.entry(table.to_owned()).or_default())
    }

    pub(super) fn lacks(&self, table: &TableDef, column: &str) -> bool {
        if table.is_derived(column) {
            return self.is_format_1 || !self.has_derived(table, column);
        }
        table.is_added(column) && (self.is_format_1 || self.leaves_out(table, column))
    }

    pub(super) fn leaves_out(&self, table: &TableDef, column: &str) -> bool {
        let layout = self.tables.get(table.name());
        layout.is_some_and(|it| it.left_out.contains(column))
    }

    fn has_derived(&self, table: &TableDef, column: &str) -> bool {
        let layout = self.tables.get(table.name());
        layout.is_some_and(|it| it.derived.contains(column))
    }

    /// Whether the table has yet to get one of its derived columns.
    pub(super) fn is_outdated(&self, table: &TableDef) -> bool {
        let mut names = table.derived_fields().map(|field| &field.name);
        !self.is_format_1
            && names.any(|name| self.lacks(table, name) && !self.leaves_out(table, name))
    }

    /// Refuses a table with a derived column of a later release, which writing would leave stale.
    pub(super) fn check_known(&self, table: &TableDef, full_name: &str) -> Result<(), Error> {
        let is_known = |name| table.is_derived(name) || table.schema().position(name).is_some();
        let layout = self.tables.get(table.name());
        let recorded = layout.into_iter().flat_map(|it| &it.derived);
        match recorded.filter(|name| !is_known(name)).min() {
            None => Ok(()),
            Some(column) => Err(Error::mismatch(format!(
                "a newer paysluice has given `{full_name}` the column `{column}`, which this one \
                 cannot keep up to date; upgrade paysluice"
            ))),
        }
    }

    /// The derived columns that the table was given and the user has dropped.
    pub(super) fn dropped(
        &self,
        table: &TableDef,
        existing: &ExistingTable,
        dialect: Dialect,
    ) -> Vec<String> {
        let names = table.derived_fields().map(|field| &field.name);
        let is_dropped =
            |name: &&String| self.has_derived(table, name) && !existing.has_column(name, dialect);
        names.filter(is_dropped).cloned().collect()
    }

    pub(super) fn remove_derived(&mut self, table: &str, columns: &[String]) {
        for column in columns {
            self.edit(table).derived.remove(column);
        }
    }

    /// Takes the table's derived columns from the value of its [`derived_key`].
    pub(super) fn read_derived(&mut self, table: &str, value: &str) {
        let names = value.split_terminator(SEPARATOR).map(str::to_owned);
        self.edit(table).derived = names.collect();
    }

    /// Counts these among the table's derived columns, and gives the change that records that.
    pub(super) fn add_derived<'a>(
        &mut self,
        table: &TableDef,
        columns: impl IntoIterator<Item = &'a str>,
    ) -> Change {
        let derived = &mut self.edit(table.name()).derived;
        derived.extend(columns.into_iter().map(str::to_owned));
        let names = table.schema().names().filter(|it| derived.contains(*it));
        let value = Vec::from_iter(names).join(SEPARATOR);
        Change::state(derived_key(table.name()), value)
    }

    /// Marks the column as the user's own, and gives the change that records that.
    pub(super) fn leave_out(&mut self, table: &str, column: &str) -> Change {
        self.edit(table).left_out.insert(column.to_owned());
        Change::state(format!("{table}{LEFT_OUT}{column}"), "")
    }

    /// Forgets a table that is being made anew, and so will have no column of the user's.
    pub(super) fn forget(&mut self, table: &str) {
        Arc::make_mut(&mut self.tables).remove(table);
    }
}

pub(super) fn derived_key(table: &str) -> String {
    format!("{table}{DERIVED}")
}
