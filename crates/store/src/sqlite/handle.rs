//! A connection that knows whether its file is still at its path. Every call blocks.
//!
//! SQLite checks that only when it opens a rollback journal. In WAL mode it goes on committing into
//! a deleted file, and leaves a log that it would replay into whichever file has the name next.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use rusqlite::{Connection, OpenFlags};
use rustix::fs::{Access, access};
use url::Url;

use crate::{Error, ErrorKind};

/// A reader opens for writing too, or it would leave its `-wal` file behind.
const FLAGS: OpenFlags = OpenFlags::SQLITE_OPEN_READ_WRITE.union(OpenFlags::SQLITE_OPEN_NO_MUTEX);

const LOG: &str = "-wal";
/// What SQLite appends to a database's name for the files that belong to it.
const JOURNALS: [&str; 3] = ["-journal", LOG, "-shm"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum JournalMode {
    Delete,
    Memory,
    Wal,
}

/// A device and an inode.
type FileId = (u64, u64);

pub(super) struct Handle {
    pub(super) connection: Connection,
    /// The mode in which to leave the file, if it was written.
    pub(super) mode_on_close: Option<JournalMode>,
    path: PathBuf,
    file: Option<FileId>,
    /// The write-ahead log that was last seen beside the file.
    log: Option<FileId>,
    /// When the file was last changed, if it is read as immutable, which takes no locks.
    immutable_since: Option<SystemTime>,
}

impl Handle {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        Self::new(path, || Connection::open_with_flags(path, FLAGS))
    }

    /// Opens a draft without SQLite's locks, which on some systems would collide with the draft's
    /// own.
    pub(super) fn open_draft(path: &Path) -> Result<Self, Error> {
        let connect = || Connection::open_with_flags_and_vfs(path, FLAGS, "unix-none");
        let handle = Self::new(path, connect)?;
        // Without locks, SQLite enters WAL mode only if it has the file to itself.
        handle
            .connection
            .pragma_update(None, "locking_mode", "EXCLUSIVE")?;
        Ok(handle)
    }

    /// The first reader of a file in WAL mode makes its log. One who may not write would fail to,
    /// or leave a log that shuts the owner out, and so reads the file as it stands.
    pub(super) fn open_to_read(path: &Path) -> Result<Self, Error> {
        let may_write = |path: &Path| access(path, Access::WRITE_OK).is_ok();
        let has_journal = || journals(path).any(|journal| journal.exists());
        if may_write(path) && path.parent().is_some_and(may_write) || has_journal() {
            Self::open(path)
        } else {
            Self::open_immutable(path)
        }
    }

    fn open_immutable(path: &Path) -> Result<Self, Error> {
        let mut uri = Url::from_file_path(path).map_err(|()| gone())?;
        uri.set_query(Some("immutable=1"));
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let immutable_since = modified(path);
        let mut handle = Self::new(path, || Connection::open_with_flags(uri.as_str(), flags))?;
        handle.immutable_since = immutable_since;
        Ok(handle)
    }

    fn new(
        path: &Path,
        connect: impl FnOnce() -> rusqlite::Result<Connection>,
    ) -> Result<Self, Error> {
        // Looked up first, so that a swap at this very moment fails the next check.
        let file = file_id(path);
        let connection = connect()?;
        connection.busy_timeout(Duration::ZERO)?;
        Ok(Self {
            connection,
            mode_on_close: None,
            path: path.to_owned(),
            file,
            log: None,
            immutable_since: None,
        })
    }

    /// An immutable connection does not see later commits, so it must not be reused.
    pub(super) fn is_immutable(&self) -> bool {
        self.immutable_since.is_some()
    }

    /// Does `work`, and gives its outcome only if the file was in place from start to end.
    pub(super) fn checked<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check()?;
        let outcome = work(self);
        self.check()?;
        outcome
    }

    fn check(&mut self) -> Result<(), Error> {
        let log = file_id(&beside(&self.path, LOG));
        if !self.is_in_place() {
            return Err(gone());
        }
        self.log = log;
        if self.is_immutable() && self.immutable_since != modified(&self.path) {
            let message = "the file changed while it was read; run again";
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(())
    }

    fn is_in_place(&self) -> bool {
        self.file.is_some() && self.file == file_id(&self.path)
    }

    pub(super) fn set_journal_mode(&self, mode: JournalMode) -> rusqlite::Result<()> {
        let name = match mode {
            JournalMode::Delete => "DELETE",
            JournalMode::Memory => "MEMORY",
            JournalMode::Wal => "WAL",
        };
        self.connection.pragma_update(None, "journal_mode", name)
    }

    /// Moves the log's commits into the file as far as readers allow, and tells if that was all.
    pub(super) fn empty_log(&self) -> rusqlite::Result<bool> {
        let sql = "PRAGMA wal_checkpoint(TRUNCATE)";
        let is_blocked: bool = self.connection.query_one(sql, [], |row| row.get(0))?;
        Ok(!is_blocked)
    }
}

impl Drop for Handle {
    /// What fails here, as while someone else has the file open, is left to the next connection.
    fn drop(&mut self) {
        if !self.connection.is_autocommit() {
            let _ = self.connection.execute_batch("ROLLBACK");
        }
        if !self.is_in_place() {
            let is_own_log = self.log.is_some() && self.log == file_id(&beside(&self.path, LOG));
            if is_own_log && matches!(self.empty_log(), Ok(true)) {
                let _ = remove_journals(&self.path);
            }
        } else if let Some(mode) = self.mode_on_close {
            let _ = self.empty_log();
            let _ = self.set_journal_mode(mode);
        }
    }
}

/// SQLite would replay the journal of a deleted database into its namesake.
pub(super) fn remove_journals(database: &Path) -> io::Result<()> {
    journals(database)
        .filter(|journal| journal.exists())
        .try_for_each(fs::remove_file)
}

fn journals(database: &Path) -> impl Iterator<Item = PathBuf> {
    JOURNALS.iter().map(move |suffix| beside(database, suffix))
}

fn beside(database: &Path, suffix: &str) -> PathBuf {
    let mut path = database.to_owned();
    path.as_mut_os_string().push(suffix);
    path
}

fn file_id(path: &Path) -> Option<FileId> {
    let metadata = path.metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn gone() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the file was moved, deleted or replaced during the run; run again",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frozen_file_is_read_without_a_log_and_only_while_it_is_unchanged() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("50% of #1?.db");
        let write = |sql| Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        write("PRAGMA journal_mode = WAL; CREATE TABLE t AS SELECT 7 AS n");
        let file = fs::File::open(&path).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        let mut frozen = Handle::open_immutable(&path).unwrap();
        let read = |handle: &mut Handle| {
            let first = |row: &rusqlite::Row<'_>| row.get::<_, i64>(0);
            Ok(handle.connection.query_one("SELECT n FROM t", [], first)?)
        };

        assert_eq!(frozen.checked(read).unwrap(), 7);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        write("UPDATE t SET n = 8");
        let error = frozen.checked(read).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unavailable);
    }
}
