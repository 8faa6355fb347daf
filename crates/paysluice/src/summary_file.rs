//! `--summary`: what a run did, as JSON for schedulers.

use std::{
    collections::BTreeMap,
    mem,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use paysluice_flow::{Error, Monitor, Traffic};
use paysluice_mirror::{Ending, Endings, Findings};
use simd_json::{OwnedValue, json, prelude::*};

use crate::text_file::TextFile;

const FLAG: &str = "--summary";

/// Collects a run's facts. Clones share them.
#[derive(Clone)]
pub(crate) struct SummaryFile {
    path: Option<String>,
    facts: Arc<Mutex<Facts>>,
}

struct Facts {
    started: Timestamp,
    errors: Vec<String>,
    sources: Vec<OwnedValue>,
    outputs: Vec<OwnedValue>,
    tables: Vec<OwnedValue>,
    differences: Vec<OwnedValue>,
}

impl Default for Facts {
    fn default() -> Self {
        Self {
            started: Timestamp::now(),
            errors: Vec::new(),
            sources: Vec::new(),
            outputs: Vec::new(),
            tables: Vec::new(),
            differences: Vec::new(),
        }
    }
}

impl SummaryFile {
    pub(crate) fn new(path: Option<String>) -> Self {
        Self {
            path,
            facts: Arc::default(),
        }
    }

    /// Fails before a run whose summary could not be written after it.
    pub(crate) async fn check(&self) -> Result<(), Error> {
        match &self.path {
            Some(path) => TextFile::new(FLAG, path)?.check().await,
            None => Ok(()),
        }
    }

    /// Forgets all so far, for a command that runs again and again.
    pub(crate) fn restart(&self) {
        *self.facts() = Facts::default();
    }

    pub(crate) fn add_pipeline(&self, monitor: &Monitor) {
        let mut facts = self.facts();
        for read in monitor.sources() {
            let covered = read.mark.map(|mark| mark.covered);
            let mut entry = source(&read.name, read.traffic);
            entry.try_insert("rows", read.rows);
            entry.try_insert("since", covered.as_ref().map(|it| it.start.to_string()));
            entry.try_insert("until", covered.map(|it| it.end.to_string()));
            facts.sources.push(entry);
        }
        facts.outputs.extend(monitor.sinks().into_iter().map(|sink| {
            json!({"destination": sink.destination, "rows": sink.rows, "committed": sink.committed})
        }));
    }

    pub(crate) fn add_provider(&self, name: impl ToString, traffic: Traffic) {
        (self.facts().sources).push(source(&name.to_string(), traffic));
    }

    /// `rows` are those that a sync wrote, or that a verification compared.
    pub(crate) fn add_tables(&self, endings: &Endings, rows: &BTreeMap<String, u64>) {
        let entry = |(table, ending): (&String, &Ending)| {
            let (state, reason) = match ending {
                Ending::Complete => ("complete", None),
                Ending::Skipped(why) => ("skipped", Some(why.clone())),
                Ending::Failed(error) => ("failed", Some(error.to_string())),
            };
            let rows = rows.get(table).copied().unwrap_or(0);
            json!({"table": table, "state": state, "rows": rows, "reason": reason})
        };
        self.facts().tables.extend(endings.iter().map(entry));
    }

    pub(crate) fn add_findings(&self, findings: &Findings) {
        self.add_tables(&findings.endings, &findings.compared);
        let entries = findings.differences.iter().map(|((table, day), it)| {
            json!({
                "table": table, "day": day.to_string(),
                "missing": it.missing, "extra": it.extra, "changed": it.changed
            })
        });
        self.facts().differences.extend(entries);
    }

    /// A failure besides the one that ends the run.
    pub(crate) fn add_error(&self, message: String) {
        self.facts().errors.push(message);
    }

    /// Replaces the file, also after a signal.
    pub(crate) async fn write(&self, exit_code: i32, error: Option<&Error>) -> Result<(), Error> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        let facts = mem::take(&mut *self.facts());
        let summary = json!({
            "exit_code": exit_code,
            "error": error.map(Error::to_string),
            "other_errors": facts.errors,
            "started_at": format!("{:.3}", facts.started),
            "finished_at": format!("{:.3}", Timestamp::now()),
            "sources": facts.sources,
            "outputs": facts.outputs,
            "tables": facts.tables,
            "differences": facts.differences
        });
        let mut file = TextFile::new(FLAG, path)?;
        file.write(&summary.encode(), std::future::pending()).await
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.facts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn source(name: &str, traffic: Traffic) -> OwnedValue {
    json!({
        "name": name,
        "requests": traffic.requests,
        "retries": traffic.retries,
        "throttled_seconds": traffic.throttled.as_secs_f64()
    })
}
