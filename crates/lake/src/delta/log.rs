//! Replays a table's log, from its latest checkpoint on.

use std::collections::BTreeMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use paysluice_flow::Error;
use paysluice_sinks::{Directory, FileInfo};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    actions::{self, Action, Add, Metadata, Protocol, Remove, Transaction},
    checkpoint,
};
use crate::failure::Failure;

pub(super) const LOG_FOLDER: &str = "_delta_log";
const VERSION_DIGITS: usize = 20;
const FILES_AT_ONCE: usize = 8;

/// Checkpoints are decoded one at a time, since the allocator keeps memory for each thread.
static DECODING: Mutex<()> = Mutex::const_new(());

type Listing = BTreeMap<String, FileInfo>;

/// A table at one version.
#[derive(Default)]
pub(super) struct Snapshot {
    pub(super) version: Option<u64>,
    /// The version of the latest checkpoint.
    pub(super) checkpoint: Option<u64>,
    pub(super) protocol: Option<Protocol>,
    pub(super) metadata: Option<Metadata>,
    pub(super) transactions: BTreeMap<String, Transaction>,
    pub(super) files: BTreeMap<String, Add>,
    /// The files that have left the table, and that older versions still need.
    pub(super) tombstones: BTreeMap<String, Remove>,
}

/// What to read in order to reach the latest version.
pub(super) struct Replay {
    checkpoint: Option<u64>,
    /// The version and the name of each file, in order.
    files: Vec<(u64, String)>,
}

pub(super) fn commit_name(version: u64) -> String {
    format!("{LOG_FOLDER}/{version:0VERSION_DIGITS$}.json")
}

pub(super) fn checkpoint_name(version: u64) -> String {
    format!("{LOG_FOLDER}/{version:0VERSION_DIGITS$}.checkpoint.parquet")
}

/// The version of a file in the log, and what its name has after that.
pub(super) fn split_name(name: &str) -> Option<(u64, &str)> {
    let name = name.strip_prefix(LOG_FOLDER)?.strip_prefix('/')?;
    let (digits, rest) = name.split_at_checked(VERSION_DIGITS)?;
    Some((digits.parse::<i64>().ok()?.try_into().ok()?, rest))
}

/// The files of each checkpoint that is whole. Spark writes a large one in several parts.
pub(super) fn checkpoints(listing: &Listing) -> BTreeMap<u64, Vec<&String>> {
    let mut found = BTreeMap::<(u64, usize), Vec<&String>>::new();
    for name in listing.keys() {
        let count_parts = |(version, rest): (u64, &str)| match rest
            .strip_prefix(".checkpoint")?
            .strip_suffix(".parquet")?
        {
            "" => Some((version, 1)),
            numbers => Some((version, numbers.rsplit_once('.')?.1.parse().ok()?)),
        };
        if let Some(checkpoint) = split_name(name).and_then(count_parts) {
            found.entry(checkpoint).or_default().push(name);
        }
    }
    let whole = found
        .into_iter()
        .filter(|((_, parts), names)| names.len() == *parts);
    whole
        .map(|((version, _), names)| (version, names))
        .collect()
}

/// Picks the latest whole checkpoint and the commits after it, or gives none if a commit is
/// missing.
pub(super) fn plan_replay(listing: &Listing) -> Option<Replay> {
    let (checkpoint, parts) = checkpoints(listing).pop_last().unzip();
    let mut files = Vec::new();
    for name in parts.into_iter().flatten() {
        files.push((checkpoint?, name.clone()));
    }
    let mut next = checkpoint.map_or(0, |version| version + 1);
    for name in listing.keys() {
        match split_name(name) {
            Some((version, ".json")) if version == next => {
                files.push((version, name.clone()));
                next += 1;
            }
            Some((version, ".json")) if version > next => return None,
            _ => {}
        }
    }
    Some(Replay { checkpoint, files })
}

impl Snapshot {
    pub(super) async fn read(folder: &Directory, listing: &Listing) -> Result<Self, Failure> {
        let Replay { checkpoint, files } =
            plan_replay(listing).ok_or_else(|| damaged(folder, "a commit is missing"))?;
        let read = |(version, name): (u64, String)| async move {
            Ok::<_, Failure>((version, read_actions(folder, &name).await?))
        };
        let mut files = stream::iter(files).map(read).buffered(FILES_AT_ONCE);
        let mut snapshot = Self {
            checkpoint,
            ..Self::default()
        };
        while let Some((version, actions)) = files.try_next().await? {
            snapshot.apply(version, actions);
        }
        if snapshot.version.is_some()
            && (snapshot.protocol.is_none() || snapshot.metadata.is_none())
        {
            return Err(damaged(folder, "it does not describe the table").into());
        }
        Ok(snapshot)
    }

    pub(super) fn apply(&mut self, version: u64, actions: Vec<Action>) {
        self.version = Some(version);
        for action in actions {
            self.protocol = action.protocol.or(self.protocol.take());
            self.metadata = action.meta_data.or(self.metadata.take());
            if let Some(transaction) = action.txn {
                self.transactions
                    .insert(transaction.app_id.clone(), transaction);
            }
            if let Some(add) = action.add {
                self.tombstones.remove(&add.path);
                self.files.insert(add.path.clone(), add);
            }
            if let Some(remove) = action.remove {
                self.files.remove(&remove.path);
                self.tombstones.insert(remove.path.clone(), remove);
            }
        }
    }

    /// The actions that a checkpoint of this version holds.
    pub(super) fn actions(&self) -> Vec<Action> {
        let mut actions = Vec::from_iter(self.protocol.clone().map(Action::from));
        actions.extend(self.metadata.clone().map(Action::from));
        actions.extend(self.transactions.values().cloned().map(Action::from));
        actions.extend(self.files.values().cloned().map(Action::from));
        actions.extend(self.tombstones.values().cloned().map(Action::from));
        actions
    }
}

async fn read_actions(folder: &Directory, name: &str) -> Result<Vec<Action>, Failure> {
    let bytes = folder.read(name).await?.ok_or(Failure::Overtaken)?;
    let actions = if name.ends_with(".json") {
        actions::from_lines(&bytes)
    } else {
        let _turn = DECODING.lock().await;
        let read = spawn_blocking(move || checkpoint::read(bytes)).await;
        read.ok().flatten()
    };
    // A commit is never empty, unless a copy of the folder broke off.
    let actions = actions.filter(|actions| !actions.is_empty());
    Ok(actions.ok_or_else(|| damaged(folder, &format!("{name} cannot be read")))?)
}

fn damaged(folder: &Directory, why: &str) -> Error {
    Error::failed(format!(
        "the log of {folder} is damaged, or of a kind that paysluice does not know: {why}; if \
         paysluice made that table, remove its folder, and the next publish writes it anew"
    ))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn planned(names: &[(u64, &str)]) -> Option<Vec<u64>> {
        let file = FileInfo {
            bytes: 1,
            modified: Timestamp::UNIX_EPOCH,
        };
        let named =
            |(version, rest): &(u64, &str)| (format!("_delta_log/{version:020}{rest}"), file);
        let replay = plan_replay(&names.iter().map(named).collect())?;
        Some(
            replay
                .files
                .into_iter()
                .map(|(version, _)| version)
                .collect(),
        )
    }

    #[test]
    fn a_replay_starts_at_the_latest_whole_checkpoint_and_takes_no_gap() {
        let mut names = vec![
            (1, ".checkpoint.parquet"),
            (1, ".json"),
            (2, ".json"),
            (2, ".crc"),
            (2, ".checkpoint.0000000001.0000000002.parquet"),
            (3, ".json"),
        ];
        assert_eq!(planned(&names).unwrap(), [1, 2, 3]);
        names.push((2, ".checkpoint.0000000002.0000000002.parquet"));
        assert_eq!(planned(&names).unwrap(), [2, 2, 3]);
        names.push((5, ".json"));
        assert_eq!(planned(&names), None);
        assert_eq!(planned(&[(1, ".json")]), None);
    }
}
