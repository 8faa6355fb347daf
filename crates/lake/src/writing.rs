//! Copies days of the database's table into data files.

use std::{io, ops::Range};

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{Timestamp, civil::Date};
use paysluice_flow::Error;
use paysluice_schema::{Batch, Field, Value};
use paysluice_sinks::{Directory, Draft, IfExists, ParquetWriter};
use paysluice_store::{Batches, DedicatedThread, Filter, Select};

use crate::{
    Progress,
    days::{self, Days, UNDATED},
    delta::{Add, DeltaTable, Statistics},
    failure::Failure,
    names::{DataName, draft_name},
    table::{SYNCED_AT, Source},
};

/// A table is cut into about this many files, each with a number of rows within the bounds below.
/// Large files are costly to write again for one changed row, and many small ones slow readers.
const FILES: u64 = 100;
const FEWEST_ROWS: u64 = 10_000;
const MOST_ROWS: u64 = 100_000;

/// Writes the files for one commit.
pub(crate) struct Writer<'a> {
    source: &'a Source<'a>,
    fields: Vec<Field>,
    folder: Directory,
    version: u64,
    /// A file ends with the day on which it reaches this many rows.
    file_rows: u64,
    progress: &'a Progress,
    encoder: DedicatedThread,
    files: Vec<Add>,
}

struct OpenFile {
    draft: Draft,
    parquet: ParquetWriter,
    statistics: Statistics,
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        source: &'a Source<'a>,
        table_rows: u64,
        target: &DeltaTable,
        progress: &'a Progress,
    ) -> Self {
        Self {
            source,
            fields: source.fields(),
            folder: target.folder().clone(),
            version: target.next_version(),
            file_rows: (table_rows / FILES).clamp(FEWEST_ROWS, MOST_ROWS),
            progress,
            encoder: DedicatedThread::default(),
            files: Vec::new(),
        }
    }

    pub(crate) fn rows(&self) -> u64 {
        self.files.iter().filter_map(Add::rows).sum()
    }

    pub(crate) fn into_files(self) -> Vec<Add> {
        self.files
    }

    /// Removes the files that it has written. A later publish clears any that this leaves.
    pub(crate) async fn discard(&mut self) {
        let paths = Vec::from_iter(self.files.drain(..).map(|file| file.path));
        let _ = self.folder.remove(&paths).await;
    }

    pub(crate) fn cannot_publish(&self, why: impl ToString) -> Failure {
        let (table, why) = (self.source.table.name(), why.to_string());
        Error::failed(format!("cannot publish `{table}`: {why}")).into()
    }

    /// Writes files that together stand for all these days, unless the days have no row.
    pub(crate) async fn write(&mut self, mut days: Days) -> Result<(), Failure> {
        let (mut batches, mut open) = (self.scan(&days), None);
        let mut last_day = days.start;
        while let Some(batch) = batches
            .try_next()
            .await
            .map_err(|it| self.explain_read_error(it))?
        {
            for (day, rows) in days_of(&batch, self.source.time_column) {
                let is_new_day = day > last_day && days.contains(&day);
                let is_full = |file: &mut OpenFile| file.statistics.rows() >= self.file_rows;
                if is_new_day && let Some(file) = open.take_if(is_full) {
                    self.finish(file, days.start..day).await?;
                    days.start = day;
                }
                let file = match open {
                    Some(file) => file,
                    None => self.begin().await?,
                };
                open = Some(self.append(file, &batch, rows).await?);
                last_day = last_day.max(day);
            }
        }
        match open {
            Some(file) => self.finish(file, days).await,
            None => Ok(()),
        }
    }

    /// The rows of these days, in the order of their times.
    fn scan(&self, days: &Days) -> Batches {
        let Source {
            archive,
            table,
            time_column,
            ..
        } = *self.source;
        let names = Vec::from_iter(self.fields.iter().map(|field| field.name.as_str()));
        let select = |filter| Select::new(table, filter).columns(&names);
        let dated = archive.scan(select(days::filter(time_column, days)).ascending(time_column));
        let undated = || archive.scan(select(Filter::all().is(time_column, Value::Null)));
        dated
            .chain(stream::iter((*days == UNDATED).then(undated)).flatten())
            .boxed()
    }

    fn explain_read_error(&self, error: paysluice_store::Error) -> Failure {
        match error.kind() {
            paysluice_store::ErrorKind::Unavailable => error.into(),
            _ => self.cannot_publish(error),
        }
    }

    async fn begin(&self) -> Result<OpenFile, Error> {
        let draft = self.folder.draft(&draft_name(self.version)).await?;
        let parquet = draft
            .output()
            .and_then(|output| ParquetWriter::new(&self.fields, output));
        Ok(OpenFile {
            draft,
            parquet: parquet.map_err(|cause| self.folder.explain(&cause))?,
            statistics: Statistics::default(),
        })
    }

    async fn append(
        &mut self,
        mut file: OpenFile,
        batch: &Batch,
        rows: Range<usize>,
    ) -> Result<OpenFile, Error> {
        self.progress.add_rows(rows.len());
        file.statistics.add_rows(rows.len());
        for column in [self.source.time_column, SYNCED_AT] {
            file.statistics
                .add_times(column, times(batch, column, rows.clone()));
        }
        let batch = batch.clone();
        self.encode(move || {
            for row in rows {
                file.parquet.push(batch.row(row))?;
            }
            Ok(file)
        })
        .await
    }

    async fn finish(&mut self, file: OpenFile, days: Days) -> Result<(), Failure> {
        let OpenFile {
            draft,
            parquet,
            statistics,
        } = file;
        let close = move || {
            parquet.close()?;
            Ok((draft.output()?.metadata()?.len(), draft))
        };
        let (bytes, draft) = self.encode(close).await?;
        let fingerprint = days::fingerprint(self.source.history, &days);
        let name = DataName::new(days, fingerprint, self.version).to_string();
        if !self.folder.persist(draft, &name, IfExists::Replace).await? {
            return Err(Failure::Overtaken);
        }
        self.files.push(Add::new(name, bytes, &statistics));
        Ok(())
    }

    async fn encode<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let outcome = self.encoder.run(task).await.flatten();
        outcome.map_err(|cause| self.folder.explain(&cause))
    }
}

/// The runs of rows that share a day.
fn days_of(batch: &Batch, time_column: &str) -> Vec<(Date, Range<usize>)> {
    let mut runs: Vec<(Date, Range<usize>)> = Vec::new();
    for (row, time) in times(batch, time_column, 0..batch.len()).enumerate() {
        let day = time.map_or(UNDATED.start, days::day_of);
        match runs.last_mut() {
            Some((last, rows)) if *last == day => rows.end = row + 1,
            _ => runs.push((day, row..row + 1)),
        }
    }
    runs
}

/// The cells of these rows in a column of times, if the batch has that.
fn times(
    batch: &Batch,
    column: &str,
    rows: Range<usize>,
) -> impl Iterator<Item = Option<Timestamp>> {
    let cells = batch
        .schema()
        .position(column)
        .and_then(|at| batch.columns().get(at));
    rows.filter_map(move |row| match cells?.get(row) {
        Value::Timestamp(time) => Some(Some(time)),
        _ => Some(None),
    })
}
