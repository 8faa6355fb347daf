//! As much of Delta Lake's protocol as a table needs that has no partitions and no table features.

mod actions;
mod checkpoint;
mod log;
mod nested;
mod schema;
mod statistics;
mod tidying;

use std::{
    collections::{BTreeMap, HashSet},
    io::Write,
};

use paysluice_flow::Error;
use paysluice_schema::Field;
use paysluice_sinks::{Directory, FileInfo, IfExists};
use tokio::task::spawn_blocking;

pub(crate) use self::{actions::Add, statistics::Statistics};
use self::{
    actions::{Action, Metadata, Protocol, Remove},
    log::{LOG_FOLDER, Snapshot},
};
use crate::{
    failure::Failure,
    names::{draft_name, intended_version},
};

/// A table's folder as it was listed, and the latest version in its log. It need not exist yet.
pub(crate) struct DeltaTable {
    folder: Directory,
    listing: BTreeMap<String, FileInfo>,
    snapshot: Snapshot,
}

pub(crate) async fn has_log(folder: &Directory) -> Result<bool, Error> {
    Ok(!folder.child(LOG_FOLDER).list().await?.is_empty())
}

impl DeltaTable {
    /// Lists the folder and reads its log. It refuses a folder that has other files and no table.
    pub(crate) async fn open(folder: Directory) -> Result<Self, Failure> {
        let mut listing = folder.list().await?;
        // While another writer commits, a listing may have a later commit and lack an earlier one.
        if log::plan_replay(&listing).is_none() {
            listing = folder.list().await?;
        }
        let snapshot = Snapshot::read(&folder, &listing).await?;
        // Only a first publish that was cut short leaves data files and no log.
        // Desktops leave hidden files everywhere, and S3's consoles an empty object for each
        // folder.
        let is_foreign = |(name, file): (&String, &FileInfo)| {
            let is_marker = name == LOG_FOLDER && file.bytes == 0;
            intended_version(name) != Some(0) && !name.starts_with('.') && !is_marker
        };
        if snapshot.version.is_none() && listing.iter().any(is_foreign) {
            return Err(Error::failed(format!(
                "{folder} holds files that are no Delta table; publish to another folder, or move them away"
            ))
            .into());
        }
        Ok(Self {
            folder,
            listing,
            snapshot,
        })
    }

    pub(crate) fn folder(&self) -> &Directory {
        &self.folder
    }

    pub(crate) fn exists(&self) -> bool {
        self.snapshot.version.is_some()
    }

    pub(crate) fn next_version(&self) -> u64 {
        self.snapshot.version.map_or(0, |version| version + 1)
    }

    pub(crate) fn property(&self, name: &str) -> Option<&str> {
        self.snapshot.metadata.as_ref()?.property(name)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Add> {
        self.snapshot.files.values()
    }

    /// Whether a file that the log names is in the folder, with the size that the log gives.
    pub(crate) fn is_stored(&self, file: &Add) -> bool {
        self.listing
            .get(&file.path)
            .is_some_and(|it| it.bytes == file.size)
    }

    /// Refuses a table to which another engine has added rules that a writer would have to follow.
    pub(crate) fn check_writable(&self) -> Result<(), Error> {
        let Snapshot {
            protocol, metadata, ..
        } = &self.snapshot;
        let rule = protocol.as_ref().and_then(Protocol::unsupported_rule);
        match rule.or_else(|| metadata.as_ref()?.unsupported_rule()) {
            None => Ok(()),
            Some(rule) => Err(Error::failed(format!(
                "another program has given {} {rule}, which paysluice cannot keep to; remove \
                 that folder, and the next publish writes it anew",
                self.folder
            ))),
        }
    }

    /// Gives the table these columns, and leaves it with only the `kept` and the `added` files.
    /// `properties` are for a new table. Tells whether that changed anything, and so took a
    /// version.
    pub(crate) async fn commit(
        &mut self,
        columns: &[Field],
        properties: &[(&str, &str)],
        kept: &HashSet<String>,
        added: Vec<Add>,
    ) -> Result<bool, Failure> {
        let mut actions = match &self.snapshot.metadata {
            None => vec![
                Protocol::plain().into(),
                Metadata::new(columns, properties).into(),
            ],
            Some(metadata) => Vec::from_iter(metadata.with_columns(columns).map(Action::from)),
        };
        let removed = self.files().filter(|file| !kept.contains(&file.path));
        actions.extend(removed.map(|file| Remove::of(file).into()));
        actions.extend(added.into_iter().map(Action::from));
        if actions.is_empty() {
            return Ok(false);
        }
        let version = self.next_version();
        let (name, lines) = (log::commit_name(version), actions::to_lines(&actions)?);
        // If S3's reply was lost, the commit that is in the way may be our own. So the added files
        // must not be removed here; the next try clears them if they are not in the log.
        if !self.put(&name, lines, version, IfExists::Skip).await? {
            return Err(Failure::Overtaken);
        }
        self.snapshot.apply(version, actions);
        Ok(true)
    }

    /// Writes a small file that belongs to this version, and tells whether it got its name.
    async fn put(
        &self,
        name: &str,
        bytes: Vec<u8>,
        version: u64,
        if_exists: IfExists,
    ) -> Result<bool, Error> {
        let draft = self.folder.draft(&draft_name(version)).await?;
        let write = move || draft.output()?.write_all(&bytes).map(|()| draft);
        let draft = spawn_blocking(write).await.map_err(Error::failed)?;
        let draft = draft.map_err(|cause| self.folder.explain(&cause))?;
        self.folder.persist(draft, name, if_exists).await
    }
}
