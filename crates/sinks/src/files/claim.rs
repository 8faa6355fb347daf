use std::{
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    process, thread,
    time::Duration,
};

use uuid::Uuid;

use crate::{
    failure::{busy, unless_missing, unusable},
    location::StagingArea,
};

const PREFIX: &str = ".paysluice-";
const DIGITS: usize = 16;
const OWNER: &str = ".owner";

/// A hidden folder for work in progress, locked while it lives and removed when it is dropped.
///
/// Its name comes from what is being written, so two writers of the same thing meet here. The
/// system releases the lock when a process dies, which tells its leftovers from a live run's.
pub(super) struct Claim {
    path: PathBuf,
    lock: File,
}

impl Claim {
    /// Claims the right to write the files with these `names` at a location.
    pub(super) fn take(area: &StagingArea, names: &str) -> io::Result<Self> {
        let own = claim_path(&area.folder, area, names);
        // A run that began before this folder existed has its claim in one above.
        let rivals: Vec<_> = area
            .folder
            .ancestors()
            .map(|folder| claim_path(folder, area, names))
            .collect();
        let holder = || rivals.iter().find(|path| path.exists());
        // Another run's sweep holds a lock for a moment, so one refusal proves nothing.
        for _ in 0..5 {
            rivals.iter().for_each(|path| remove_if_dead(path));
            if holder().is_none()
                && let Some(claim) = Self::create(&own)?
            {
                return Ok(claim);
            }
            thread::sleep(Duration::from_millis(10));
        }
        let holder = holder().unwrap_or(&own);
        if fs::read_to_string(holder.join(OWNER)).is_ok_and(|owner| owner == this_process()) {
            return Err(unusable(
                "another sink of this job writes the same files; give each its own `path`",
            ));
        }
        // What another user's killed run has left cannot be told from a live run's.
        Err(busy(&format!(
            "another run is writing it; run again when that has ended, or if there is none, \
             remove {}",
            holder.display()
        )))
    }

    /// Creates and locks the folder, or gives none if somebody else was quicker.
    fn create(path: &Path) -> io::Result<Option<Self>> {
        match DirBuilder::new().mode(0o700).create(path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            created => created?,
        }
        let Some(lock) = lock(path)? else {
            return Ok(None);
        };
        let path = path.to_owned();
        let claim = Self { path, lock };
        fs::write(claim.path.join(OWNER), this_process())?;
        Ok(Some(claim))
    }

    /// Makes a folder within the claim under a name that no other run has. If somebody deletes the
    /// claim and the next run takes its place, this one cannot mistake that run's files for its
    /// own.
    pub(super) fn make_scratch(&self) -> io::Result<PathBuf> {
        let scratch = self.path.join(format!(".{}", Uuid::new_v4()));
        fs::create_dir(&scratch)?;
        Ok(scratch)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if is_at(&self.lock, &self.path)
            && let Err(cause) = fs::remove_dir_all(&self.path)
        {
            tracing::warn!("cannot remove {}: {cause}", self.path.display());
        }
    }
}

/// The claim that a run would make in `folder`, which is the staging area's or one above it.
fn claim_path(folder: &Path, area: &StagingArea, names: &str) -> PathBuf {
    let way_down: PathBuf = area.folder.iter().skip(folder.iter().count()).collect();
    let mut hasher = DefaultHasher::new();
    (way_down.join(&area.identity), names).hash(&mut hasher);
    folder.join(format!("{PREFIX}{:0DIGITS$x}", hasher.finish()))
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
    let Some(folder) = unless_missing(File::open(path))? else {
        return Ok(None);
    };
    match folder.try_lock() {
        Err(fs::TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    Ok(is_at(&folder, path).then_some(folder))
}

fn is_at(folder: &File, path: &Path) -> bool {
    let (open, named) = (folder.metadata(), fs::symlink_metadata(path));
    matches!((open, named), (Ok(open), Ok(named)) if open.ino() == named.ino())
}

/// Identifies this process. Containers that share a volume often have equal process ids,
/// but not equal namespaces.
fn this_process() -> String {
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    format!("{} {}", process::id(), namespace.display())
}
