//! One provider's hold on the archive, and the one door through which its rows enter.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use paysluice_schema::Batch;
use paysluice_store::{Archive, Change, State};

use crate::{Error, Provider, provider::state_key};

/// The rows committed so far, for each table. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Mutex<BTreeMap<String, u64>>>);

impl Progress {
    /// The rows written to each table that has had any, whether they were new or not.
    pub fn rows(&self) -> BTreeMap<String, u64> {
        self.counts().clone()
    }

    fn counts(&self) -> MutexGuard<'_, BTreeMap<String, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(crate) struct Run {
    /// For reading, and for creating tables. Changes go through [`Self::commit`].
    pub(crate) archive: Archive,
    progress: Progress,
    turn: tokio::sync::Mutex<()>,
}

impl Run {
    pub(crate) fn new(archive: Archive, progress: Progress) -> Self {
        Self {
            archive,
            progress,
            turn: Default::default(),
        }
    }

    /// Commits rows, their position and all that is derived from them, together or not at all.
    pub(crate) async fn commit(&self, mut changes: Vec<Change>) -> Result<(), Error> {
        // What is read in order to derive changes must still be true when they commit.
        let _turn = self.turn.lock().await;
        changes.extend(crate::ledger::derive(&self.archive, &changes).await?);
        let written: Vec<_> = changes.iter().filter_map(rows_written).collect();
        self.archive.commit(changes).await?;
        let mut counts = self.progress.counts();
        for (table, rows) in written {
            *counts.entry(table).or_default() += rows as u64;
        }
        Ok(())
    }
}

fn rows_written(change: &Change) -> Option<(String, usize)> {
    let (table, rows) = match change {
        Change::Upsert { table, rows } => (table, rows.len()),
        Change::Replace { table, rows, .. } => (table, rows.iter().map(Batch::len).sum()),
        Change::Set { .. } | Change::State { .. } => return None,
    };
    (!is_book_keeping(table.name())).then(|| (table.name().to_owned(), rows))
}

pub(crate) fn is_book_keeping(name: &str) -> bool {
    name.starts_with('_')
}

/// Refuses credentials for another `account` or `mode` than the one that filled the archive.
/// Gives the change that remembers the value, if it is new.
pub(crate) fn same_as_before(
    state: &State,
    provider: Provider,
    what: &str,
    value: &str,
) -> Result<Option<Change>, Error> {
    let key = state_key(provider, what);
    match state.get(&key) {
        None => Ok(Some(Change::state(key, value))),
        Some(known) if known == value => Ok(None),
        Some(known) => Err(Error::failed(format!(
            "the database was filled from the {provider} {what} `{}`, but these credentials are for `{}`; \
             use that {what}'s, or keep the two apart with another database, --schema or --prefix",
            known.escape_debug(),
            value.escape_debug(),
        ))),
    }
}
