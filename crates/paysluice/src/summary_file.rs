//! `--summary`: what a run did, as JSON for schedulers.

use std::{cell::RefCell, collections::BTreeMap, future::pending};

use jiff::Timestamp;
use paysluice_flow::{Error, Monitor, Traffic};
use paysluice_job::FilesInUse;
use paysluice_lake::Published;
use paysluice_mirror::{Differences, Ending, Findings, Round};
use serde::Serialize;

use crate::{named_files::require_unused, output_file::OutputFile};

const FLAG: &str = "--summary";

/// Collects a run's facts, and writes them if a file was named.
pub(crate) struct SummaryFile {
    path: RefCell<Option<String>>,
    summary: RefCell<Summary>,
}

#[derive(Default, Serialize)]
struct Summary {
    exit_code: i32,
    error: Option<String>,
    other_errors: Vec<String>,
    started_at: String,
    finished_at: String,
    sources: Vec<Source>,
    outputs: Vec<Output>,
    tables: Vec<Table>,
    differences: Vec<Day>,
}

#[derive(Serialize)]
struct Source {
    name: String,
    requests: u64,
    retries: u64,
    throttled_seconds: f64,
    /// Only a pipeline's source has one.
    #[serde(flatten)]
    read: Option<Read>,
}

#[derive(Serialize)]
struct Read {
    rows: u64,
    since: Option<String>,
    until: Option<String>,
}

#[derive(Serialize)]
struct Output {
    destination: String,
    rows: u64,
    committed: bool,
}

#[derive(Serialize)]
struct Table {
    table: String,
    state: &'static str,
    rows: u64,
    reason: Option<String>,
}

#[derive(Serialize)]
struct Day {
    table: String,
    day: String,
    #[serde(flatten)]
    counts: Differences,
}

impl SummaryFile {
    pub(crate) fn new(path: Option<String>) -> Self {
        let file = Self {
            path: path.into(),
            summary: RefCell::default(),
        };
        file.restart();
        file
    }

    /// Fails before a run whose summary could not be written after it.
    pub(crate) async fn check(&self) -> Result<(), Error> {
        match self.path() {
            Some(path) => OutputFile::new(FLAG, &path)?.check().await,
            None => Ok(()),
        }
    }

    /// Fails if the summary would replace one of these files, and then never writes it.
    pub(crate) fn keep_off(&self, in_use: &FilesInUse) -> Result<(), Error> {
        if let Some(path) = self.path.take() {
            require_unused(FLAG, &path, in_use)?;
            self.path.replace(Some(path));
        }
        Ok(())
    }

    /// Leaves the file as it is from now on.
    pub(crate) fn close(&self) {
        self.path.take();
    }

    fn path(&self) -> Option<String> {
        self.path.borrow().clone()
    }

    /// Forgets all so far, for a command that runs again and again.
    pub(crate) fn restart(&self) {
        self.summary.replace(Summary {
            started_at: now(),
            ..Summary::default()
        });
    }

    pub(crate) fn add_pipeline(&self, monitor: &Monitor) {
        let mut summary = self.summary.borrow_mut();
        for status in monitor.sources() {
            let covered = status.mark.map(|mark| mark.covered);
            let read = Read {
                rows: status.rows,
                since: covered.as_ref().map(|range| range.start.to_string()),
                until: covered.map(|range| range.end.to_string()),
            };
            summary
                .sources
                .push(source(status.name, status.traffic, Some(read)));
        }
        let outputs = monitor.sinks().into_iter().map(|sink| Output {
            destination: sink.destination,
            rows: sink.rows,
            committed: sink.committed,
        });
        summary.outputs.extend(outputs);
    }

    /// The rows that have been committed to each table of a database.
    pub(crate) fn add_written(&self, written: &BTreeMap<String, u64>) {
        let outputs = written.iter().map(|(table, &rows)| Output {
            destination: table.clone(),
            rows,
            committed: true,
        });
        self.summary.borrow_mut().outputs.extend(outputs);
    }

    /// The tables of a lake that have got a new version.
    pub(crate) fn add_published<'a>(&self, tables: impl Iterator<Item = &'a Published>) {
        let new = tables.filter(|table| table.is_new);
        self.add_written(
            &new.map(|it| (it.location.clone(), it.rows_written))
                .collect(),
        );
    }

    /// `rows` are those that a sync wrote, or that a verification compared.
    pub(crate) fn add_round(&self, round: &Round, rows: &BTreeMap<String, u64>) {
        self.add_written(&round.written);
        let mut summary = self.summary.borrow_mut();
        for &(provider, sent) in &round.traffic {
            summary
                .sources
                .push(source(provider.to_string(), sent, None));
        }
        for (table, ending) in &round.endings {
            let (state, reason) = match ending {
                Ending::Complete => ("complete", None),
                Ending::Skipped(why) => ("skipped", Some(why.clone())),
                Ending::Failed(error) => ("failed", Some(error.to_string())),
                Ending::Stopped => ("stopped", None),
            };
            summary.tables.push(Table {
                table: table.clone(),
                state,
                rows: rows.get(table).copied().unwrap_or(0),
                reason,
            });
        }
    }

    pub(crate) fn add_differences(&self, findings: &Findings) {
        let days = findings.differences.iter();
        let days = days.map(|((table, day), &counts)| Day {
            table: table.clone(),
            day: day.to_string(),
            counts,
        });
        self.summary.borrow_mut().differences.extend(days);
    }

    /// A failure besides the one that ends the run.
    pub(crate) fn add_error(&self, message: String) {
        self.summary.borrow_mut().other_errors.push(message);
    }

    /// Replaces the file, also after a signal.
    pub(crate) async fn write(&self, exit_code: i32, error: Option<&Error>) -> Result<(), Error> {
        let Some(path) = self.path() else {
            return Ok(());
        };
        let json = {
            let mut summary = self.summary.borrow_mut();
            summary.exit_code = exit_code;
            summary.error = error.map(Error::to_string);
            summary.finished_at = now();
            serde_json::to_string(&*summary).map_err(Error::failed)?
        };
        let file = OutputFile::new(FLAG, &path)?;
        file.stage_text(&json, pending()).await?.commit().await
    }
}

fn source(name: String, sent: Traffic, read: Option<Read>) -> Source {
    Source {
        name,
        requests: sent.requests,
        retries: sent.retries,
        throttled_seconds: sent.throttled.as_secs_f64(),
        read,
    }
}

fn now() -> String {
    format!("{:.3}", Timestamp::now())
}
