use std::{
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    process, thread,
    time::Duration,
};

use crate::failure::{busy, unusable};

const PREFIX: &str = ".paysluice-";
const DIGITS: usize = 16;
const OWNER: &str = ".owner";

/// A hidden folder for work in progress, locked while it lives and removed when it is dropped.
///
/// Its name comes from what is being written, so two writers of the same thing meet here. The
/// system releases the lock when a process dies, which tells its leftovers from a live run's.
pub(super) struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    pub(super) fn take(parent: &Path, subject: impl Hash) -> io::Result<Self> {
        let mut hasher = DefaultHasher::new();
        subject.hash(&mut hasher);
        let path = parent.join(format!("{PREFIX}{:0DIGITS$x}", hasher.finish()));
        // Another run's sweep holds a lock for a moment, so one refusal proves nothing.
        for _ in 0..5 {
            remove_if_dead(&path);
            match DirBuilder::new().mode(0o700).create(&path) {
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                Err(cause) => return Err(cause),
                Ok(()) => {
                    if let Some(lock) = lock(&path)? {
                        let claim = Self { path, _lock: lock };
                        fs::write(claim.path.join(OWNER), this_process())?;
                        return Ok(claim);
                    }
                }
            }
            thread::sleep(Duration::from_millis(10));
        }
        if fs::read_to_string(path.join(OWNER)).is_ok_and(|owner| owner == this_process()) {
            return Err(unusable(
                "another sink of this job writes the same files; give each its own `path`",
            ));
        }
        Err(busy(
            "another run is writing it; run again when that has ended",
        ))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if let Err(cause) = fs::remove_dir_all(&self.path) {
            tracing::warn!("cannot remove {}: {cause}", self.path.display());
        }
    }
}

/// Removes what dead runs left in `parent`, as far as this user may.
pub(super) fn sweep(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let digits = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
        if digits.is_some_and(|d| d.len() == DIGITS && d.bytes().all(|b| b.is_ascii_hexdigit())) {
            remove_if_dead(&entry.path());
        }
    }
}

fn remove_if_dead(path: &Path) {
    if path.is_dir()
        && let Ok(Some(_lock)) = lock(path)
    {
        let _ = fs::remove_dir_all(path);
    }
}

/// Locks a folder, unless somebody else holds it or has just removed it.
fn lock(path: &Path) -> io::Result<Option<File>> {
    let folder = match File::open(path) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    match folder.try_lock() {
        Err(fs::TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    let locked = folder.metadata()?.ino();
    let is_still_there = fs::symlink_metadata(path).is_ok_and(|now| now.ino() == locked);
    Ok(is_still_there.then_some(folder))
}

/// Containers that share a volume often have equal process ids, but not equal namespaces.
fn this_process() -> String {
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", process::id(), namespace.display())
}
