//! A write transaction on one file. Every call blocks.

use std::{path::PathBuf, time::Duration};

use rusqlite::{Connection, OpenFlags};

use super::{Settings, draft::Draft};
use crate::Error;

/// SQLite can tell whether deferred foreign keys hold only by committing, so we count violations.
const DEFERRED_VIOLATIONS: &str = "
    SELECT count(*) FROM sqlite_schema AS s, pragma_foreign_key_check(s.name)
    WHERE s.type = 'table' AND s.sql LIKE '%deferred%' AND (SELECT * FROM pragma_foreign_keys)";

pub(super) struct OpenFile {
    // Declared before `draft`, so that it closes first.
    pub(super) connection: Connection,
    draft: Option<Draft>,
    path: PathBuf,
    leave_in_wal: bool,
    keeps_journal: bool,
    old_violations: i64,
}

impl OpenFile {
    /// Begins at once or fails as locked, so that the caller can wait in a way that can be cancelled.
    pub(super) fn begin(settings: &Settings) -> Result<Self, Error> {
        let path = &settings.path;
        let exists = || path.symlink_metadata().is_ok();
        let draft = if exists() {
            None
        } else {
            let draft = Draft::claim(path, ".new")?.ok_or_else(Error::locked)?;
            (!exists()).then_some(draft)
        };
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = match &draft {
            Some(draft) => {
                // The draft is locked already, and on some systems two kinds of lock would collide.
                let unlocked =
                    Connection::open_with_flags_and_vfs(&draft.path, flags, "unix-none")?;
                // Without locks, SQLite enters WAL mode only if it has the file to itself.
                unlocked.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
                unlocked
            }
            None => Connection::open_with_flags(path, flags)?,
        };
        connection.busy_timeout(Duration::ZERO)?;
        connection.pragma_update(None, "foreign_keys", settings.foreign_keys)?;
        let mode: String = connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
        let mut file = Self {
            connection,
            path: path.clone(),
            leave_in_wal: settings.wal.unwrap_or(mode == "wal"),
            keeps_journal: settings.keeps_journal && draft.is_none(),
            old_violations: 0,
            draft,
        };
        // Only in WAL mode can readers go on while a large transaction is open.
        file.set_journal_mode(if file.draft.is_some() {
            "MEMORY"
        } else {
            "WAL"
        })?;
        file.connection.execute_batch("BEGIN IMMEDIATE")?;
        file.old_violations = file.deferred_violations()?;
        Ok(file)
    }

    pub(super) fn prepare(&self) -> Result<(), Error> {
        if self.deferred_violations()? > self.old_violations {
            return Err(Error::failed("the rows break a deferred foreign key"));
        }
        Ok(self.connection.cache_flush()?)
    }

    pub(super) fn commit(self) -> Result<(), Error> {
        self.connection.execute_batch("COMMIT")?;
        self.settle_journal_mode();
        drop(self.connection);
        match self.draft {
            Some(draft) => Ok(draft.publish(&self.path)?),
            None => Ok(()),
        }
    }

    pub(super) fn roll_back(self) {
        // If this fails, SQLite has rolled back already or does so as it closes.
        let _ = self.connection.execute_batch("ROLLBACK");
        self.settle_journal_mode();
    }

    /// Out of WAL mode, reading needs no right to write the folder. The switch fails, and does no
    /// harm, while someone else has the file open.
    fn settle_journal_mode(&self) {
        let _ = self.set_journal_mode(if self.leave_in_wal { "WAL" } else { "DELETE" });
    }

    fn set_journal_mode(&self, mode: &str) -> rusqlite::Result<()> {
        if self.keeps_journal {
            return Ok(());
        }
        self.connection.pragma_update(None, "journal_mode", mode)
    }

    fn deferred_violations(&self) -> rusqlite::Result<i64> {
        (self.connection).query_one(DEFERRED_VIOLATIONS, [], |row| row.get(0))
    }
}
