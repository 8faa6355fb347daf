use std::{
    collections::BTreeSet,
    fs::{self, DirBuilder, File, Metadata, Permissions},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, fchown},
    path::{self, Component, Path, PathBuf},
};

use async_trait::async_trait;
use paysluice_flow::Error;
use rustix::fs::{Access, access};

use super::{
    FOLDER_MODE, ListFilter, Listing, Publisher, Shape, Staged, StagingArea, is_folder_marker,
};
use crate::{
    failure::{cannot_write, file_in_the_way, unless_missing, unusable},
    worker::{StopFlag, Worker},
};

/// A path on this machine. Files are built on its file system and published by renaming.
pub(super) struct LocalPublisher {
    shown: PathBuf,
    disk: Worker<Disk>,
    stop: StopFlag,
}

impl LocalPublisher {
    pub(super) fn new(path: PathBuf) -> Self {
        let stop = StopFlag::default();
        let disk = Disk {
            root: path.clone(),
            base: PathBuf::new(),
            shape: Shape::File,
            staged: Vec::new(),
            stop: stop.clone(),
        };
        Self {
            shown: path,
            disk: Worker::new(disk),
            stop,
        }
    }

    async fn run<R: Send + 'static>(
        &mut self,
        task: impl FnOnce(&mut Disk) -> io::Result<R> + Send + 'static,
    ) -> Result<R, Error> {
        let shown = self.shown.clone();
        let task = move |disk: &mut Disk| task(disk).map_err(|e| cannot_write(shown.display(), &e));
        self.disk.run(task).await
    }
}

#[async_trait]
impl Publisher for LocalPublisher {
    async fn open(&mut self, shape: Shape) -> Result<StagingArea, Error> {
        self.run(move |disk| disk.open(shape)).await
    }

    async fn exists(&mut self) -> Result<bool, Error> {
        self.run(|disk| disk.root.try_exists()).await
    }

    async fn list(&mut self, filter: ListFilter) -> Result<Listing, Error> {
        self.run(move |disk| disk.list(&filter)).await
    }

    async fn stage(&mut self, files: Vec<Staged>) -> Result<(), Error> {
        self.run(|disk| disk.stage(files)).await
    }

    async fn publish(&mut self, old: Listing) -> Result<(), Error> {
        self.run(move |disk| disk.publish(&old)).await
    }

    async fn remove(&mut self, names: Vec<String>) -> Result<(), Error> {
        self.run(move |disk| disk.remove(&names)).await
    }

    async fn abort(&mut self) {
        self.stop.raise();
    }
}

struct Disk {
    /// The location. From `open` on, it is absolute and has no symbolic link.
    root: PathBuf,
    /// The nearest folder at or above `root` that existed when the run began.
    base: PathBuf,
    shape: Shape,
    staged: Vec<Staged>,
    stop: StopFlag,
}

impl Disk {
    fn open(&mut self, shape: Shape) -> io::Result<StagingArea> {
        let (existing, missing) = resolve(&self.root)?;
        let kind = fs::metadata(&existing)?.file_type();
        let is_file_itself = shape == Shape::File && missing.as_os_str().is_empty();
        if is_file_itself && kind.is_dir() {
            return Err(unusable("it is a folder; name a file"));
        }
        if is_file_itself && !kind.is_file() {
            return Err(unusable(
                "it is a pipe or a device, which cannot be replaced whole; \
                 write to standard output and redirect that",
            ));
        }
        if !is_file_itself && !kind.is_dir() {
            return Err(file_in_the_way());
        }
        self.shape = shape;
        self.root = existing.iter().chain(&missing).collect();
        self.base = existing;
        if is_file_itself {
            self.base.pop();
        }
        // A run that died before this folder existed built its files in the one above.
        let to_sweep = self.base.ancestors().take(2).map(Path::to_owned).collect();
        Ok(StagingArea {
            folder: self.base.clone(),
            to_sweep,
            identity: self.root.iter().skip(self.base.iter().count()).collect(),
            is_temporary: false,
        })
    }

    fn target(&self, name: &str) -> PathBuf {
        self.root.iter().chain(Path::new(name)).collect()
    }

    fn list(&self, filter: &ListFilter) -> io::Result<Listing> {
        let mut listing = Listing::new();
        let mut folders = vec![(String::new(), 0)];
        while let Some((folder, depth)) = folders.pop() {
            let entries = unless_missing(fs::read_dir(self.target(&folder)))?;
            for entry in entries.into_iter().flatten() {
                self.stop.check()?;
                let entry = entry?;
                let name = entry.file_name();
                let is_visible = |name: &&str| !name.starts_with('.') && *name != "lost+found";
                let Some(name) = name.to_str().filter(is_visible) else {
                    continue;
                };
                if entry.file_type()?.is_dir() {
                    if depth < filter.depth {
                        folders.push((format!("{folder}{name}/"), depth + 1));
                    }
                } else if (filter.wants)(name)
                    && let Some(file) = unless_missing(entry.metadata())?
                    && !is_folder_marker(name, file.len())
                {
                    let version = format!("{} {} {}", file.ino(), file.mtime(), file.mtime_nsec());
                    listing.insert(format!("{folder}{name}"), version);
                }
            }
        }
        Ok(listing)
    }

    fn stage(&mut self, files: Vec<Staged>) -> io::Result<()> {
        let in_the_way = || {
            io::Error::other(
                "a link, file or folder stands where the run needs another kind; move it away",
            )
        };
        self.staged = files;
        for folder in self.folders() {
            match unless_missing(fs::symlink_metadata(&folder))? {
                Some(found) if !found.is_dir() => return Err(in_the_way()),
                Some(_) => access(&folder, Access::WRITE_OK)?,
                None => {}
            }
        }
        for staged in &self.staged {
            self.stop.check()?;
            let file = File::open(&staged.path)?;
            match unless_missing(fs::symlink_metadata(self.target(&staged.name)))? {
                Some(old) if old.is_dir() => return Err(in_the_way()),
                Some(old) if old.is_file() => restrict_as(&old, &file)?,
                _ => {}
            }
            file.sync_all()?;
        }
        Ok(())
    }

    /// Every folder from `base` down to a staged file, parents first.
    fn folders(&self) -> BTreeSet<PathBuf> {
        let parent = |file: &Staged| self.target(&file.name).parent().map(Path::to_owned);
        let root = (self.shape == Shape::Folder).then(|| self.root.clone());
        let mut folders = BTreeSet::new();
        for lowest in self.staged.iter().filter_map(parent).chain(root) {
            let chain = lowest
                .ancestors()
                .take_while(|folder| folder.starts_with(&self.base));
            folders.extend(chain.map(Path::to_owned));
        }
        folders
    }

    fn publish(&self, old: &Listing) -> io::Result<()> {
        let folders = self.folders();
        for folder in &folders {
            DirBuilder::new()
                .recursive(true)
                .mode(FOLDER_MODE)
                .create(folder)?;
        }
        for staged in &self.staged {
            let target = self.target(&staged.name);
            if self.shape == Shape::Folder && !old.contains_key(&staged.name) && target.exists() {
                return Err(io::Error::other(
                    "the name of a new file is taken, so only some were published; \
                     do two partitions differ only in case?",
                ));
            }
            fs::rename(&staged.path, target)?;
        }
        folders
            .iter()
            .try_for_each(|folder| File::open(folder)?.sync_all())
    }

    fn remove(&self, names: &[String]) -> io::Result<()> {
        let mut changed = BTreeSet::new();
        for name in names {
            let mut path = self.target(name);
            unless_missing(fs::remove_file(&path))?;
            // Removing a folder fails unless it is empty.
            while path.pop() && path != self.root && fs::remove_dir(&path).is_ok() {}
            changed.insert(path);
        }
        for folder in changed {
            unless_missing(File::open(folder))?.map_or(Ok(()), |folder| folder.sync_all())?;
        }
        Ok(())
    }
}

/// Sees to it that `new` has no reader whom the file that it replaces kept out.
fn restrict_as(old: &Metadata, new: &File) -> io::Result<()> {
    const GROUP_BITS: u32 = 0o070;
    let own = new.metadata()?;
    let own_mode = own.mode() & 0o777;
    let mut mode = own_mode & old.mode();
    if own.gid() != old.gid() && fchown(new, None, Some(old.gid())).is_err() {
        mode &= !GROUP_BITS;
    }
    // A file system with no modes refuses even to set the mode that a file has.
    if mode != own_mode {
        new.set_permissions(Permissions::from_mode(mode))?;
    }
    Ok(())
}

/// Splits a path into the part that exists, with its links followed, and the rest.
fn resolve(path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let path = path::absolute(path)?;
    let mut ancestors = path.ancestors();
    let existing = ancestors.find(|ancestor| fs::symlink_metadata(ancestor).is_ok());
    let existing = existing.ok_or(io::ErrorKind::NotFound)?;
    let missing: PathBuf = path.iter().skip(existing.iter().count()).collect();
    if missing.iter().any(|name| name == ".." || name.len() > 255) {
        return Err(unusable(
            "its path has a name of more than 255 bytes, or `..` after a missing folder",
        ));
    }
    let existing = unless_missing(fs::canonicalize(existing))?.ok_or_else(|| {
        unusable("a symbolic link in its path leads nowhere; mend or remove the link")
    })?;
    Ok((existing, missing))
}

/// Where a path leads, even if its end does not exist or is a link to nothing.
pub(super) fn follow_links(path: &Path) -> PathBuf {
    /// Linux follows no more either. The limit ends a cycle of links.
    const MOST_LINKS: usize = 40;

    fn walk(mut reached: PathBuf, path: &Path, links: &mut usize) -> PathBuf {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => _ = reached.pop(),
                name => reached.push(name),
            }
            if *links < MOST_LINKS
                && let Ok(target) = fs::read_link(&reached)
            {
                *links += 1;
                reached.pop();
                reached = walk(reached, &target, links);
            }
        }
        reached
    }
    let path = path::absolute(path).unwrap_or_else(|_| path.to_owned());
    walk(PathBuf::new(), &path, &mut 0)
}

/// The device and inode of a regular file.
pub(super) fn file_id(path: &Path) -> Option<(u64, u64)> {
    let file = fs::metadata(path).ok().filter(Metadata::is_file)?;
    Some((file.dev(), file.ino()))
}
