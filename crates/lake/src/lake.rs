//! One publish of all of a database's tables.

use std::fmt;

use futures_util::{StreamExt, stream};
use paysluice_flow::{Error, ErrorKind};
use paysluice_sinks::{Directory, Location};
use paysluice_store::{Address, Archive, TableDef};

use crate::{
    Progress,
    delta::{self, DeltaTable},
    failure::Failure,
    table::{Reuse, Source, check_owner, publish_table},
};

const TRIES: usize = 4;
const LOGS_AT_ONCE: usize = 16;

/// A folder or an S3 prefix that holds a Delta table for each of a database's tables.
#[derive(Clone, Debug)]
pub struct Lake {
    root: Directory,
    reuse: Reuse,
}

impl Lake {
    /// A lake at this location, which need not exist. Nothing is written or sent.
    ///
    /// # Errors
    /// If no client for S3 can be set up.
    pub fn new(location: Location) -> Result<Self, Error> {
        Ok(Self {
            root: Directory::new(location)?,
            reuse: Reuse::CurrentFiles,
        })
    }

    /// Makes a publish write every row anew. That mends what leaves no record: a damaged file, or
    /// an edit of the database by hand.
    #[must_use]
    pub fn rewriting_all(self) -> Self {
        Self {
            reuse: Reuse::Nothing,
            ..self
        }
    }

    /// Makes the lake's tables equal to those of `tables` that the database has, as of one moment.
    /// They must be [stamped](TableDef::stamped). Each table changes in one commit, so the future
    /// may be dropped at any time.
    ///
    /// # Errors
    /// If the database, the disk or S3 fails, or other writers keep getting ahead of it. If a
    /// table's folder holds anything else, it fails before it writes to any.
    pub async fn publish(
        &self,
        address: &Address,
        tables: &[TableDef],
        progress: &Progress,
    ) -> Result<(), Error> {
        for _ in 0..TRIES {
            match self.try_to_publish(address, tables, progress).await {
                Ok(()) => return Ok(()),
                Err(Failure::Error(error)) => return Err(error),
                Err(Failure::Overtaken) => tracing::debug!("another run is ahead; starting over"),
            }
        }
        let message = format!("another run is writing {self}; run again when it has finished");
        Err(Error::new(ErrorKind::TryLater, message))
    }

    async fn try_to_publish(
        &self,
        address: &Address,
        tables: &[TableDef],
        progress: &Progress,
    ) -> Result<(), Failure> {
        if delta::has_log(&self.root).await? {
            let message = format!(
                "{self} is a Delta table itself; name the folder that is to hold the tables"
            );
            return Err(Error::failed(message).into());
        }
        // The logs are read before the database. So each commit has later rows than the one before
        // it, and a slow run cannot take a table back to what a quick one has replaced.
        let name_of = |table: &TableDef| format!("{}{}", address.prefix(), table.name());
        let names = Vec::from_iter(tables.iter().map(name_of));
        let folders = Vec::from_iter(names.iter().map(|name| self.root.child(name)));
        let opened = stream::iter(folders).map(DeltaTable::open);
        let opened: Vec<_> = opened.buffered(LOGS_AT_ONCE).collect().await;

        let archive = Archive::snapshot(address).await?;
        let history = archive.history(tables).await?.ok_or_else(|| {
            Error::failed(format!(
                "{address} has no record of which rows have changed; run `paysluice sync` on it first"
            ))
        })?;
        let mut work = Vec::new();
        for ((table, name), target) in tables.iter().zip(&names).zip(opened) {
            if let Some(source) = Source::of(&archive, &history, table) {
                let target = target?;
                check_owner(&target, &history.archive_id)?;
                work.push((name, source, target));
            } else if target
                .is_ok_and(|it| it.exists() && check_owner(&it, &history.archive_id).is_ok())
            {
                tracing::warn!(
                    "the database has no `{name}` any more, so that table of the lake stays as it is"
                );
            }
        }
        for (name, source, mut target) in work {
            let published = publish_table(&source, &mut target, self.reuse, progress).await?;
            progress.add_table(name, published);
            target.tidy().await?;
        }
        Ok(())
    }
}

impl fmt::Display for Lake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.fmt(f)
    }
}
