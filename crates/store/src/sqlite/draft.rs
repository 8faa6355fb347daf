//! A database that does not exist yet is built under a hidden name and renamed when it commits.

use std::{
    ffi::OsString,
    fs::{self, File, TryLockError},
    io,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempPath;

/// The hidden file, which is removed on drop.
///
/// All runs use one name for it, so its lock makes them take turns and a dead run's file is reused.
pub(super) struct Draft {
    // Declared first, so that the name is gone before the lock is.
    pub(super) path: TempPath,
    file: File,
}

impl Draft {
    /// An empty file named after `database`, or none while another run has it. One that is never
    /// published is a plain lock.
    pub(super) fn claim(database: &Path, suffix: &str) -> io::Result<Option<Self>> {
        let mut name = OsString::from(".");
        name.extend([database.file_name().unwrap_or_default(), suffix.as_ref()]);
        let path = database.with_file_name(name);
        let mut options = File::options();
        let file = options.write(true).create(true).mode(0o640).open(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // Its last holder may have renamed or removed it between our open and our lock.
        let ours = file.metadata()?.ino();
        if !(path.symlink_metadata()).is_ok_and(|named| named.ino() == ours) {
            return Ok(None);
        }
        file.set_len(0)?;
        let path = TempPath::try_from_path(path)?;
        Ok(Some(Self { path, file }))
    }

    pub(super) fn publish(self, database: &Path) -> io::Result<()> {
        if database.try_exists()? {
            return Err(io::Error::other("another program created it meanwhile"));
        }
        self.file.sync_all()?;
        // SQLite would replay the journal of a deleted database into its namesake.
        for suffix in ["-journal", "-wal", "-shm"] {
            let mut journal = PathBuf::from(database);
            journal.as_mut_os_string().push(suffix);
            if journal.try_exists()? {
                fs::remove_file(journal)?;
            }
        }
        self.path.persist_noclobber(database)?;
        File::open(database.with_file_name("."))?.sync_all()
    }
}
