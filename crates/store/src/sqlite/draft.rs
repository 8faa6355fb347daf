//! A database that does not exist yet is built under a hidden name and renamed when it commits.

use std::{
    ffi::OsString,
    fs::{File, Permissions, TryLockError},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt},
    path::Path,
};

use tempfile::TempPath;

use super::handle::remove_journals;
use crate::Error;

const MODE: u32 = 0o640;

/// The hidden file, which is removed on drop.
///
/// All runs use one name for it, so its lock makes them take turns and a dead run's file is reused.
pub(super) struct Draft {
    // Declared first, so that the name is gone before the lock is.
    pub(super) path: TempPath,
    file: File,
}

impl Draft {
    /// Locks an empty hidden file named after `database`, or gives none while another run has it.
    /// A draft that is never published serves as a plain lock.
    pub(super) fn try_lock(database: &Path, suffix: &str) -> io::Result<Option<Self>> {
        let mut name = OsString::from(".");
        name.extend([database.file_name().unwrap_or_default(), suffix.as_ref()]);
        let path = database.with_file_name(name);
        let mut options = File::options();
        let file = options.write(true).create(true).mode(MODE).open(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // Its last holder may have renamed or removed it between our open and our lock.
        let ours = file.metadata()?.ino();
        if !path
            .symlink_metadata()
            .is_ok_and(|named| named.ino() == ours)
        {
            return Ok(None);
        }
        file.set_len(0)?;
        let path = TempPath::try_from_path(path)?;
        Ok(Some(Self { path, file }))
    }

    /// Takes the right to make `database`, or gives none if that exists. It fails as locked while
    /// another run makes it.
    pub(super) fn unless_present(database: &Path) -> Result<Option<Self>, Error> {
        let exists = || database.symlink_metadata().is_ok();
        if exists() {
            return Ok(None);
        }
        let draft = Self::try_lock(database, ".new")?.ok_or_else(Error::locked)?;
        Ok((!exists()).then_some(draft))
    }

    /// Makes sure that `database` exists.
    pub(super) fn create_empty(database: &Path) -> Result<(), Error> {
        let Some(_turn) = Self::unless_present(database)? else {
            return Ok(());
        };
        remove_journals(database)?;
        // Closing any handle of a file ends the process's SQLite locks on it, and another session
        // may open it at once. So it gets its name only when it is closed, which a draft is not.
        let empty = tempfile::Builder::new()
            .permissions(Permissions::from_mode(MODE))
            .tempfile_in(database.with_file_name("."))?
            .into_temp_path();
        Ok(empty.persist_noclobber(database).map_err(io::Error::from)?)
    }

    pub(super) fn publish(self, database: &Path) -> io::Result<()> {
        if database.try_exists()? {
            return Err(io::Error::other("another program created it meanwhile"));
        }
        self.file.sync_all()?;
        remove_journals(database)?;
        self.path.persist_noclobber(database)?;
        File::open(database.with_file_name("."))?.sync_all()
    }
}
