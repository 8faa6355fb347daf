//! Which of a table's columns a database has. No other code knows an older format.

use std::collections::BTreeSet;

use super::{State, TableDef, state};

/// `TABLE.left_out.COLUMN` is set where the user's own column has the name of an added one.
const LEFT_OUT: &str = ".left_out.";

/// The default is the layout of a new database.
#[derive(Clone, Default)]
pub(super) struct Layout {
    pub(super) is_format_1: bool,
    left_out: BTreeSet<String>,
}

impl Layout {
    pub(super) fn of(state: &State) -> Self {
        let left_out = state.keys().filter(|key| key.contains(LEFT_OUT));
        Self {
            is_format_1: state.get(state::FORMAT_KEY).is_some_and(|it| it == "1"),
            left_out: left_out.cloned().collect(),
        }
    }

    pub(super) fn lacks(&self, table: &TableDef, column: &str) -> bool {
        table.is_added(column) && (self.is_format_1 || self.leaves_out(&table.name, column))
    }

    fn leaves_out(&self, table: &str, column: &str) -> bool {
        self.left_out.contains(&left_out_key(table, column))
    }

    /// Gives the key of state that records it.
    pub(super) fn leave_out(&mut self, table: &str, column: &str) -> String {
        let key = left_out_key(table, column);
        self.left_out.insert(key.clone());
        key
    }

    /// For a table that is made anew, and so has no column of the user's.
    pub(super) fn forget(&mut self, table: &str) {
        let own = left_out_key(table, "");
        self.left_out.retain(|key| !key.starts_with(&own));
    }
}

fn left_out_key(table: &str, column: &str) -> String {
    format!("{table}{LEFT_OUT}{column}")
}
