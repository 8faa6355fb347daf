//! Keeps a table's folder small: checkpoints, and the removal of what no reader needs.

use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use paysluice_flow::Error;
use paysluice_sinks::IfExists;
use serde_json::json;

use super::{
    DeltaTable, checkpoint,
    log::{self, LOG_FOLDER},
};
use crate::names::intended_version;

const LOG_CLEANUP: &str = "delta.enableExpiredLogCleanup";
pub(super) const LOG_RETENTION: &str = "delta.logRetentionDuration";
const FILE_RETENTION: &str = "delta.deletedFileRetentionDuration";
/// By default, Delta keeps the log for a month and deleted files for a week.
const MONTH: SignedDuration = SignedDuration::from_hours(30 * 24);
const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);

const CHECKPOINT_INTERVAL: u64 = 10;

impl DeltaTable {
    /// Removes old files and writes a checkpoint if one is due. Each step is safe beside other
    /// writers, and one that is cut short is done by the next publish.
    pub(crate) async fn tidy(mut self) -> Result<(), Error> {
        let Some(version) = self.snapshot.version else {
            return Ok(());
        };
        // The files go first, since a checkpoint forgets their tombstones.
        let unneeded = self.take_unneeded_files(version);
        self.folder.remove(&unneeded).await?;
        if version >= self.snapshot.checkpoint.unwrap_or(0) + CHECKPOINT_INTERVAL {
            self.write_checkpoint(version).await?;
        }
        self.folder.remove(&self.expired_log()).await
    }

    /// The files that left the table long ago, whose tombstones it drops, and those that were
    /// written for the table and never committed.
    fn take_unneeded_files(&mut self, version: u64) -> Vec<String> {
        let limit = self.oldest_kept(FILE_RETENTION, WEEK).as_millisecond();
        let snapshot = &mut self.snapshot;
        let expired = snapshot
            .tombstones
            .extract_if(.., |_, it| it.deletion_timestamp.unwrap_or(0) < limit);
        let mut unneeded = Vec::from_iter(expired.map(|(path, _)| path));
        // A path in the log is only text, and must not lead out of the table's own data files.
        unneeded.retain(|path| self.listing.contains_key(path) && !path.starts_with(['_', '.']));

        let is_left_over = |name: &&String| {
            intended_version(name).is_some_and(|it| it <= version)
                && !snapshot.files.contains_key(*name)
                && !snapshot.tombstones.contains_key(*name)
        };
        unneeded.extend(self.listing.keys().filter(is_left_over).cloned());
        unneeded.sort();
        unneeded.dedup();
        unneeded
    }

    async fn write_checkpoint(&self, version: u64) -> Result<(), Error> {
        let actions = self.snapshot.actions();
        let (name, file) = (log::checkpoint_name(version), checkpoint::write(&actions)?);
        // A reader may be in the middle of the same checkpoint from another writer.
        if self.put(&name, file, version, IfExists::Skip).await? {
            let hint = json!({"version": version, "size": actions.len()}).to_string();
            let name = format!("{LOG_FOLDER}/_last_checkpoint");
            self.put(&name, hint.into(), version, IfExists::Replace)
                .await?;
        }
        Ok(())
    }

    /// The log's files before the latest checkpoint that is itself older than the log's retention.
    fn expired_log(&self) -> Vec<String> {
        if self
            .property(LOG_CLEANUP)
            .is_some_and(|it| it.eq_ignore_ascii_case("false"))
        {
            return Vec::new();
        }
        let limit = self.oldest_kept(LOG_RETENTION, MONTH);
        let is_old = |name: &&String| {
            self.listing
                .get(*name)
                .is_some_and(|it| it.modified < limit)
        };
        let mut checkpoints = log::checkpoints(&self.listing).into_iter();
        let Some((first_kept, _)) = checkpoints.rfind(|(_, names)| names.iter().all(is_old)) else {
            return Vec::new();
        };
        let is_expired =
            |name: &&String| log::split_name(name).is_some_and(|(it, _)| it < first_kept);
        self.listing.keys().filter(is_expired).cloned().collect()
    }

    /// The time before which this property lets files go. One that cannot be read keeps everything.
    fn oldest_kept(&self, property: &str, default: SignedDuration) -> Timestamp {
        let retention = self
            .property(property)
            .map_or(Some(default), parse_interval);
        let oldest = retention.and_then(|it| Timestamp::now().checked_sub(it).ok());
        oldest.unwrap_or(Timestamp::MIN)
    }
}

/// Reads a length of time as Delta's properties have it, such as `interval 2 weeks`.
fn parse_interval(text: &str) -> Option<SignedDuration> {
    let text = text.trim().to_lowercase();
    let span: Span = text.trim_start_matches("interval").trim().parse().ok()?;
    let duration = span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    duration.filter(|it| !it.is_negative())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_read_as_spark_writes_it() {
        for text in ["interval 7 days", "INTERVAL 1 WEEK", "168 hours"] {
            assert_eq!(parse_interval(text), Some(WEEK), "{text}");
        }
        assert_eq!(parse_interval("interval 1 month"), None);
    }
}
