use std::{cmp::Reverse, collections::HashSet, sync::Arc};

use super::{DataMode, FolderMode, FolderOptions, naming::Naming};
use crate::location::{ListFilter, Listing, Staged};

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

    /// A pattern of the names, beyond this run's own, that no other run may write meanwhile.
    pub(super) fn exclusive_pattern(&self) -> Option<String> {
        (self.data != DataMode::Append).then(|| self.naming.data_pattern())
    }

    /// The files that concern the run. Appending under unique names needs no look at the folder.
    pub(super) fn list_filter(&self) -> Option<ListFilter> {
        let naming = self.naming.clone();
        Some(match self.data {
            DataMode::Append if naming.is_unique => return None,
            DataMode::Append => ListFilter {
                depth: self.partition_depth,
                wants: Arc::new(move |name| naming.part_named(name).is_some()),
            },
            DataMode::Drop => ListFilter {
                depth: usize::MAX,
                wants: Arc::new(move |name| naming.is_data_file(name)),
            },
            DataMode::MustBeEmpty => ListFilter {
                depth: usize::MAX,
                wants: Arc::new(|_| true),
            },
        })
    }

    /// Why the run cannot go ahead in a folder where [`Self::list_filter`] found `old`.
    pub(super) fn reason_to_refuse(&self, old: &Listing) -> Option<String> {
        match self.data {
            DataMode::MustBeEmpty if !old.is_empty() => Some(
                "the folder holds files; empty it, or remove \
                 `data_save_mode = ERROR_WHEN_DATA_EXISTS`"
                    .to_owned(),
            ),
            DataMode::Append => self.stray_part(old).map(|name| {
                format!(
                    "{name} is named like a part that this run replaces, but the part before it is \
                     missing; move it away, or change `file_name_expression`"
                )
            }),
            DataMode::MustBeEmpty | DataMode::Drop => None,
        }
    }

    /// Finds an old part whose predecessor is missing.
    ///
    /// A run numbers its parts with no gap, so a lone `sales_2025.csv` may be somebody's own file,
    /// which must not go, or what a crash has left, which must not stay.
    fn stray_part<'a>(&self, old: &'a Listing) -> Option<&'a str> {
        old.keys().find_map(|path| {
            let (folder, name) = split_folder(path);
            let before = self.naming.part_named(name)?.checked_sub(1)?;
            let before = format!("{folder}{}", self.naming.name(before));
            (!old.contains_key(&before)).then_some(name)
        })
    }

    /// The files among `old` that go once `new` is published, other than by being overwritten.
    ///
    /// Under a fixed name, these are an earlier run's higher parts, whose rows would count twice.
    /// The highest comes first, so that a crash while removing them leaves no gap.
    pub(super) fn obsolete(&self, old: &Listing, new: &[Staged]) -> Vec<String> {
        let paths: HashSet<_> = new.iter().map(|file| file.name.as_str()).collect();
        let folders: HashSet<_> = paths.iter().map(|path| split_folder(path).0).collect();
        let mut obsolete: Vec<_> = old
            .keys()
            .filter(|path| !paths.contains(path.as_str()))
            .filter(|path| self.data == DataMode::Drop || folders.contains(split_folder(path).0))
            .cloned()
            .collect();
        obsolete.sort_by_cached_key(|path| Reverse(self.naming.part_named(split_folder(path).1)));
        obsolete
    }
}

/// A path's folder with its `/`, and the rest.
fn split_folder(path: &str) -> (&str, &str) {
    path.split_at(path.rfind('/').map_or(0, |slash| slash + 1))
}
