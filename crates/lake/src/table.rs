//! Makes one table of the lake equal to the database's.

use std::collections::HashSet;

use paysluice_flow::Error;
use paysluice_schema::Field;
use paysluice_store::{Archive, Filter, History, TableDef, TableHistory};

use crate::{
    Progress, Published,
    days::{self, Days, UNDATED},
    delta::{Add, DeltaTable},
    failure::Failure,
    names::DataName,
    writing::Writer,
};

/// The table's property that holds the id of the database whose rows it has.
const OWNER: &str = "paysluice.database";

pub(crate) const SYNCED_AT: &str = "_synced_at";

/// A table in a snapshot of the database.
pub(crate) struct Source<'a> {
    pub(crate) archive: &'a Archive,
    archive_id: &'a str,
    pub(crate) table: &'a TableDef,
    pub(crate) history: &'a TableHistory,
    pub(crate) time_column: &'a str,
}

/// Which of a table's files a publish keeps.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reuse {
    CurrentFiles,
    Nothing,
}

/// A file whose rows are still the database's.
struct CurrentFile {
    path: String,
    days: Days,
    rows: u64,
}

impl<'a> Source<'a> {
    pub(crate) fn of(
        archive: &'a Archive,
        history: &'a History,
        table: &'a TableDef,
    ) -> Option<Self> {
        Some(Self {
            archive,
            archive_id: &history.archive_id,
            table,
            history: history.tables.get(table.name())?,
            time_column: table.day_column()?,
        })
    }

    /// The database's columns, less its book-keeping.
    pub(crate) fn fields(&self) -> Vec<Field> {
        let is_published = |name: &str| !name.starts_with('_') || name == SYNCED_AT;
        let fields = self.history.fields.iter();
        fields
            .filter(|field| is_published(&field.name))
            .cloned()
            .collect()
    }
}

/// Refuses a table that was not published from this database, or that we could not write.
pub(crate) fn check_owner(target: &DeltaTable, archive_id: &str) -> Result<(), Error> {
    let what = match target.property(OWNER) {
        None if !target.exists() => return Ok(()),
        Some(owner) if owner == archive_id => return target.check_writable(),
        Some(_) => "was published from another database",
        None => "is a Delta table that paysluice did not make",
    };
    Err(Error::failed(format!(
        "{} {what}; publish to another folder, or remove that one",
        target.folder()
    )))
}

pub(crate) async fn publish_table(
    source: &Source<'_>,
    target: &mut DeltaTable,
    reuse: Reuse,
    progress: &Progress,
) -> Result<Published, Failure> {
    let mut kept = match reuse {
        Reuse::CurrentFiles => current_files(source.history, target),
        Reuse::Nothing => Vec::new(),
    };
    let kept_rows = kept.iter().map(|file| file.rows).sum();
    // Counting a large table takes a while, so a publish with nothing new leaves that out.
    let rows = match holds_all_days(&kept, source.history) {
        true => kept_rows,
        false => source.archive.count_in(source.table, Filter::all()).await?,
    };
    progress.start_table(source.table.name(), rows.saturating_sub(kept_rows));
    let mut writer = Writer::new(source, rows, target, progress);
    let written = write_the_rest(&mut writer, &mut kept, rows).await;
    if written.is_err() {
        writer.discard().await;
    }
    written?;

    let (rows_written, added) = (writer.rows(), writer.into_files());
    let kept = HashSet::from_iter(kept.into_iter().map(|file| file.path));
    let columns = source.fields();
    let is_new = target
        .commit(&columns, &[(OWNER, source.archive_id)], &kept, added)
        .await?;
    Ok(Published {
        location: target.folder().to_string(),
        version: target.next_version().saturating_sub(1),
        is_new,
        rows,
        rows_written,
    })
}

/// The files whose rows are still the database's, in the order of their days.
fn current_files(history: &TableHistory, target: &DeltaTable) -> Vec<CurrentFile> {
    if target
        .files()
        .any(|file| DataName::parse(&file.path).is_none())
    {
        tracing::warn!(
            "another program has written to {}, so its files are replaced by the database's rows",
            target.folder()
        );
    }
    let if_current = |file: &Add| {
        let DataName {
            days, fingerprint, ..
        } = DataName::parse(&file.path)?;
        let is_current = target.is_stored(file) && fingerprint == days::fingerprint(history, &days);
        let (path, rows) = (file.path.clone(), file.rows()?);
        is_current.then_some(CurrentFile { path, days, rows })
    };
    let mut files = Vec::from_iter(target.files().filter_map(if_current));
    files.sort_by_key(|file| file.days.start);
    // Another engine may have brought back an old file beside the one that replaced it.
    files.dedup_by(|later, earlier| later.days.start < earlier.days.end);
    files
}

fn holds_all_days(files: &[CurrentFile], history: &TableHistory) -> bool {
    let may_have_undated = history.days.range(..UNDATED.end).next().is_some();
    days::gaps(files.iter().map(|file| &file.days)).is_empty()
        && (!may_have_undated || files.iter().any(|file| file.days == UNDATED))
}

/// Writes the days that no kept file holds, so that there are as many rows as the database has.
async fn write_the_rest(
    writer: &mut Writer<'_>,
    kept: &mut Vec<CurrentFile>,
    rows: u64,
) -> Result<(), Failure> {
    loop {
        for gap in days::gaps(kept.iter().map(|file| &file.days)) {
            writer.write(gap).await?;
        }
        let kept_rows: u64 = kept.iter().map(|file| file.rows).sum();
        // No index finds the rows that have no time, so they are read only if some rows are
        // missing.
        if kept_rows + writer.rows() < rows && kept.iter().all(|file| file.days != UNDATED) {
            writer.write(UNDATED).await?;
        }
        if kept_rows + writer.rows() == rows {
            return Ok(());
        }
        if kept.is_empty() {
            return Err(writer.cannot_publish("its rows do not add up to their count"));
        }
        // Rows were added or deleted by hand, which leaves no record of their days.
        kept.clear();
        writer.discard().await;
    }
}
