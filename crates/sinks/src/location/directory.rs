//! A folder or an S3 prefix whose files are written one at a time, as a table format needs it.

use std::{collections::BTreeMap, fmt, fs::File, io, sync::Arc};

use async_trait::async_trait;
use jiff::Timestamp;
use paysluice_flow::Error;
use tempfile::TempPath;

use super::{Kind, Location, local_directory::LocalDirectory};
use crate::failure::cannot_write;

/// Files by name. Each appears whole or not at all, even if the process is killed.
///
/// Names are paths below it, with `/` between their parts. Clones share their connections.
#[derive(Clone)]
pub struct Directory {
    storage: Arc<dyn Storage>,
    root: Location,
    /// Empty, or a path below the root that ends in `/`.
    prefix: String,
}

/// What a listing tells of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileInfo {
    /// Its size.
    pub bytes: u64,
    /// When it was written.
    pub modified: Timestamp,
}

/// A file that is being written, and that no reader sees yet. Dropping it removes it.
#[derive(Debug)]
pub struct Draft {
    pub(super) file: File,
    /// Its own name below the root, which is what a killed process may leave behind.
    pub(super) name: String,
    /// Where it is, if it has a name on local disk.
    pub(super) path: Option<TempPath>,
}

/// What happens if a file has the name that a draft is to get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    /// The draft replaces it.
    Replace,
    /// That file stays. Of several writers who try at once, exactly one gets the name.
    Skip,
}

/// The steps in which local disk and S3 differ. Names count from the root.
#[async_trait]
pub(super) trait Storage: Send + Sync {
    async fn list(&self, prefix: &str) -> Result<BTreeMap<String, FileInfo>, Error>;

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error>;

    async fn draft(&self, name: String) -> Result<Draft, Error>;

    async fn persist(&self, draft: Draft, name: &str, if_exists: IfExists) -> Result<bool, Error>;

    async fn remove(&self, names: Vec<String>) -> Result<(), Error>;
}

impl Directory {
    /// The location need not exist, and nothing is written or sent.
    ///
    /// # Errors
    /// If no client for S3 can be set up.
    pub fn new(location: Location) -> Result<Self, Error> {
        let storage: Arc<dyn Storage> = match &location.0 {
            Kind::Local(path) => Arc::new(LocalDirectory::new(path.clone())),
            #[cfg(feature = "s3")]
            Kind::S3(address) => Arc::new(super::s3::S3Directory::new((**address).clone())?),
        };
        Ok(Self {
            storage,
            root: location,
            prefix: String::new(),
        })
    }

    /// The directory of this name inside it.
    #[must_use]
    pub fn child(&self, name: &str) -> Self {
        Self {
            prefix: self.full_name(name) + "/",
            ..self.clone()
        }
    }

    fn full_name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// All its files, at any depth.
    ///
    /// # Errors
    /// If the disk or S3 fails, as in all the methods that follow.
    pub async fn list(&self) -> Result<BTreeMap<String, FileInfo>, Error> {
        self.storage.list(&self.prefix).await
    }

    /// A file's bytes, if it exists.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Error> {
        self.storage.read(&self.full_name(name)).await
    }

    /// Begins a file. A killed process may leave it behind under `name`, which must be unique.
    pub async fn draft(&self, name: &str) -> Result<Draft, Error> {
        self.storage.draft(self.full_name(name)).await
    }

    /// Makes the draft durable under this name. Tells whether it did, which it does not if it was
    /// skipped, or if someone has removed it.
    pub async fn persist(
        &self,
        draft: Draft,
        name: &str,
        if_exists: IfExists,
    ) -> Result<bool, Error> {
        self.storage
            .persist(draft, &self.full_name(name), if_exists)
            .await
    }

    /// Removes those of these files that exist.
    pub async fn remove(&self, names: &[String]) -> Result<(), Error> {
        if names.is_empty() {
            return Ok(());
        }
        let names = names.iter().map(|name| self.full_name(name));
        self.storage.remove(names.collect()).await
    }

    /// Explains why one of its drafts could not be written.
    pub fn explain(&self, cause: &io::Error) -> Error {
        match &self.root.0 {
            Kind::Local(_) => cannot_write(self, cause),
            #[cfg(feature = "s3")]
            Kind::S3(address) => address.cannot_build(cause),
        }
    }
}

impl Draft {
    /// Where its bytes go.
    ///
    /// # Errors
    /// If the process has too many open files.
    pub fn output(&self) -> io::Result<File> {
        self.file.try_clone()
    }
}

impl fmt::Display for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let root = self.root.to_string();
        match self.prefix.trim_end_matches('/') {
            "" => f.write_str(&root),
            child => write!(f, "{}/{child}", root.trim_end_matches('/')),
        }
    }
}

impl fmt::Debug for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Directory({self})")
    }
}
