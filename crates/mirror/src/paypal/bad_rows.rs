//! The rows that one run could not store.

use std::{
    collections::{BTreeSet, HashSet},
    ops::Range,
};

use jiff::Timestamp;

use crate::{Coverage, Error, Reason};

/// How many rows an error names.
const MOST_NAMED: usize = 50;

#[derive(Default)]
pub(super) struct BadRows {
    /// Where they lie.
    pub(super) times: Coverage,
    ids: HashSet<Option<String>>,
    problems: BTreeSet<String>,
}

impl BadRows {
    pub(super) fn add(&mut self, id: Option<String>, times: Range<Timestamp>, problem: String) {
        self.times.add(times);
        self.ids.insert(id);
        self.problems.insert(problem);
    }

    /// A stored row with such an id may be an earlier state of a bad one, and has not vanished.
    pub(super) fn has_id(&self, id: &Option<String>) -> bool {
        self.ids.contains(id)
    }

    /// An error that names them, if there are any.
    pub(super) fn check(&self) -> Result<(), Error> {
        if self.problems.is_empty() {
            return Ok(());
        }
        let mut named: Vec<_> = self.problems.iter().take(MOST_NAMED).cloned().collect();
        if self.problems.len() > MOST_NAMED {
            named.push(format!("and {} more", self.problems.len() - MOST_NAMED));
        }
        Err(Error::failed(format!(
            "PayPal sent what cannot be stored: {}. No other row is held up, and every sync tries \
             again; if it persists, ask PayPal's support",
            named.join("; ")
        ))
        .for_reason(Reason::BadRecord))
    }
}
