//! A [`Directory`](super::Directory) on local disk. A draft gets its name by renaming.

use std::{
    collections::BTreeMap,
    fs::{self, DirBuilder, File},
    io::{self, ErrorKind},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use paysluice_flow::Error;
use tempfile::TempPath;
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    FILE_MODE, FOLDER_MODE,
    directory::{Draft, FileInfo, IfExists, Storage},
};
use crate::failure::{cannot_write, file_in_the_way, unless_missing};

pub(super) struct LocalDirectory {
    root: PathBuf,
    /// Tasks take turns. Each one at once would start a thread, for which the allocator keeps memory.
    turn: Mutex<()>,
}

impl LocalDirectory {
    pub(super) fn new(root: PathBuf) -> Self {
        Self {
            root,
            turn: Mutex::default(),
        }
    }

    /// Runs a task off the async threads, and gives it the root.
    async fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let _turn = self.turn.lock().await;
        let root = self.root.clone();
        let outcome = spawn_blocking(move || task(&root)).await;
        let outcome = outcome.map_err(Error::failed)?;
        outcome.map_err(|cause| cannot_write(self.root.display(), &cause))
    }
}

#[async_trait]
impl Storage for LocalDirectory {
    async fn list(&self, prefix: &str) -> Result<BTreeMap<String, FileInfo>, Error> {
        let prefix = prefix.to_owned();
        self.run(move |root| {
            let mut files = BTreeMap::new();
            match list_into(&mut files, &root.join(prefix), "") {
                Err(cause) if cause.kind() == ErrorKind::NotADirectory => Err(file_in_the_way()),
                outcome => outcome.map(|()| files),
            }
        })
        .await
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        let name = name.to_owned();
        self.run(move |root| unless_missing(fs::read(root.join(name))))
            .await
    }

    async fn draft(&self, name: String) -> Result<Draft, Error> {
        self.run(move |root| {
            let path = root.join(&name);
            create_folder_of(&path)?;
            let mut options = File::options();
            options.write(true).create_new(true).mode(FILE_MODE);
            let file = options.open(&path)?;
            let path = Some(TempPath::try_from_path(path)?);
            Ok(Draft { file, name, path })
        })
        .await
    }

    async fn persist(&self, draft: Draft, name: &str, if_exists: IfExists) -> Result<bool, Error> {
        let name = name.to_owned();
        self.run(move |root| {
            let (source, target) = (draft.path.ok_or(ErrorKind::NotFound)?, root.join(name));
            draft.file.sync_all()?;
            let folder = create_folder_of(&target)?;
            let renamed = match if_exists {
                IfExists::Replace => source.persist(&target),
                IfExists::Skip => source.persist_noclobber(&target),
            };
            match renamed.map_err(io::Error::from) {
                Ok(()) => File::open(folder)?.sync_all().map(|()| true),
                Err(cause) => match cause.kind() {
                    ErrorKind::AlreadyExists | ErrorKind::NotFound => Ok(false),
                    _ => Err(cause),
                },
            }
        })
        .await
    }

    async fn remove(&self, names: Vec<String>) -> Result<(), Error> {
        self.run(move |root| {
            for name in names {
                unless_missing(fs::remove_file(root.join(name)))?;
            }
            Ok(())
        })
        .await
    }
}

fn list_into(
    files: &mut BTreeMap<String, FileInfo>,
    folder: &Path,
    prefix: &str,
) -> io::Result<()> {
    for entry in unless_missing(fs::read_dir(folder))?.into_iter().flatten() {
        let entry = entry?;
        let name = format!("{prefix}{}", entry.file_name().display());
        match unless_missing(entry.metadata())? {
            Some(found) if found.is_dir() => list_into(files, &entry.path(), &(name + "/"))?,
            Some(found) => {
                let modified = found.modified()?.try_into().map_err(io::Error::other)?;
                let bytes = found.len();
                files.insert(name, FileInfo { bytes, modified });
            }
            None => {}
        }
    }
    Ok(())
}

fn create_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(FOLDER_MODE).create(folder)?;
    Ok(folder)
}
