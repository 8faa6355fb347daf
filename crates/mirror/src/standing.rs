use jiff::Timestamp;
use paysluice_store::{Change, State};

use crate::{Coverage, Error};

/// How far one table has come, by its provider's clock.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// The times whose records have all been read.
    pub covered: Coverage,
    /// When a sync of it last came to its end.
    pub last_success: Option<Timestamp>,
}

impl Standing {
    /// What the archive remembers of this table.
    ///
    /// # Errors
    /// If someone has damaged it.
    pub fn of(table: &str, state: &State) -> Result<Self, Error> {
        Ok(Self {
            covered: remembered(state, &covered_key(table), Coverage::parse)?.unwrap_or_default(),
            last_success: remembered(state, &success_key(table), |text| text.parse().ok())?,
        })
    }

    /// Commit this with the rows that it speaks of.
    pub(crate) fn covering(table: &str, covered: &Coverage) -> Change {
        Change::state(covered_key(table), covered)
    }

    pub(crate) fn succeeded(table: &str, time: Timestamp) -> Change {
        Change::state(success_key(table), time)
    }
}

fn covered_key(table: &str) -> String {
    format!("{table}.covered")
}

fn success_key(table: &str) -> String {
    format!("{table}.last_success")
}

/// The value of `key`, if there is one.
pub(crate) fn remembered<T>(
    state: &State,
    key: &str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let value = (state.get(key)).map(|text| parse(text).ok_or_else(|| Error::damaged(key)));
    value.transpose()
}
