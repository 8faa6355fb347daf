//! A write transaction on one file. Every call blocks, and dropping it rolls back.

use std::path::PathBuf;

use rusqlite::Connection;

use super::{
    Settings,
    draft::Draft,
    handle::{Handle, JournalMode},
};
use crate::Error;

/// SQLite can tell whether deferred foreign keys hold only by committing, so we count violations.
const DEFERRED_VIOLATIONS: &str = "
    SELECT count(*) FROM sqlite_schema AS s, pragma_foreign_key_check(s.name)
    WHERE s.type = 'table' AND s.sql LIKE '%deferred%' AND (SELECT * FROM pragma_foreign_keys)";

pub(super) struct OpenFile {
    // Declared before `draft`, so that it closes first.
    pub(super) handle: Handle,
    draft: Option<Draft>,
    path: PathBuf,
    old_violations: i64,
}

impl OpenFile {
    /// Begins at once or fails as locked, so that the caller can wait in a way that can be
    /// cancelled.
    pub(super) fn begin(settings: &Settings) -> Result<Self, Error> {
        let draft = Draft::unless_present(&settings.path)?;
        let mut handle = match &draft {
            Some(draft) => Handle::open_draft(&draft.path)?,
            None => Handle::open(&settings.path)?,
        };
        handle
            .connection
            .pragma_update(None, "foreign_keys", settings.foreign_keys)?;
        let own_mode = journal_mode(&handle.connection)?;
        let working_mode = match draft {
            Some(_) => Some(JournalMode::Memory),
            None if settings.keeps_journal => None,
            // Only in WAL mode can readers go on while a large transaction is open.
            None => Some(JournalMode::Wal),
        };
        if let Some(mode) = working_mode {
            handle.set_journal_mode(mode)?;
            handle.mode_on_close = Some(settings.journal_mode.unwrap_or(own_mode));
        }
        let old_violations = handle.checked(|handle| {
            handle.connection.execute_batch("BEGIN IMMEDIATE")?;
            Ok(deferred_violations(&handle.connection)?)
        })?;
        Ok(Self {
            handle,
            draft,
            path: settings.path.clone(),
            old_violations,
        })
    }

    pub(super) fn prepare(&mut self) -> Result<(), Error> {
        self.handle.checked(|handle| {
            if deferred_violations(&handle.connection)? > self.old_violations {
                return Err(Error::failed("the rows break a deferred foreign key"));
            }
            Ok(handle.connection.cache_flush()?)
        })
    }

    pub(super) fn commit(mut self) -> Result<(), Error> {
        self.handle
            .checked(|handle| Ok(handle.connection.execute_batch("COMMIT")?))?;
        drop(self.handle);
        match self.draft {
            Some(draft) => Ok(draft.publish(&self.path)?),
            None => Ok(()),
        }
    }
}

/// Of the modes, only WAL outlasts a connection.
fn journal_mode(connection: &Connection) -> rusqlite::Result<JournalMode> {
    let name: String = connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
    Ok(match name.as_str() {
        "wal" => JournalMode::Wal,
        _ => JournalMode::Delete,
    })
}

fn deferred_violations(connection: &Connection) -> rusqlite::Result<i64> {
    connection.query_one(DEFERRED_VIOLATIONS, [], |row| row.get(0))
}
