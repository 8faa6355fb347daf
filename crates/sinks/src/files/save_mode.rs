use std::{collections::HashSet, sync::Arc};

use super::{DataMode, FolderMode, FolderOptions, naming::Naming};
use crate::place::{Listing, Search, Staged};

/// A folder's save modes: which of its files concern a run, and which of them go.
pub(super) struct SaveMode {
    pub(super) folder_must_exist: bool,
    pub(super) data: DataMode,
    naming: Naming,
    partition_depth: usize,
}

impl SaveMode {
    pub(super) fn new(options: &FolderOptions, naming: Naming, partition_depth: usize) -> Self {
        Self {
            folder_must_exist: options.schema_save_mode == FolderMode::MustExist,
            data: match options.schema_save_mode {
                FolderMode::Recreate => DataMode::Drop,
                FolderMode::Create | FolderMode::MustExist => options.data_save_mode,
            },
            naming,
            partition_depth,
        }
    }

    /// The names that no other run may write meanwhile, beyond this run's own.
    pub(super) fn exclusive_pattern(&self) -> Option<String> {
        (self.data != DataMode::Append).then(|| self.naming.data_pattern())
    }

    /// The files that concern the run. Appending under unique names needs no look at the folder.
    pub(super) fn search(&self) -> Option<Search> {
        let naming = self.naming.clone();
        Some(match self.data {
            DataMode::Append if naming.is_unique => return None,
            DataMode::Append => Search {
                depth: self.partition_depth,
                wants: Arc::new(move |name| naming.gives(name)),
            },
            DataMode::Drop => Search {
                depth: usize::MAX,
                wants: Arc::new(move |name| naming.is_data_file(name)),
            },
            DataMode::MustBeEmpty => Search {
                depth: usize::MAX,
                wants: Arc::new(|_| true),
            },
        })
    }

    /// The files among `old` that go once `new` is published, other than by being overwritten.
    ///
    /// Under a fixed name, these are an earlier run's higher parts, whose rows would count twice.
    pub(super) fn obsolete(&self, old: &Listing, new: &[Staged]) -> Vec<String> {
        fn folder(name: &str) -> &str {
            name.rsplit_once('/').map_or("", |(folder, _)| folder)
        }
        let names: HashSet<_> = new.iter().map(|file| file.name.as_str()).collect();
        let folders: HashSet<_> = names.iter().copied().map(folder).collect();
        old.keys()
            .filter(|name| !names.contains(name.as_str()))
            .filter(|name| self.data == DataMode::Drop || folders.contains(folder(name)))
            .cloned()
            .collect()
    }
}
