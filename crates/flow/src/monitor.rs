use std::{
    fmt,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

use crate::{Mark, Source, Traffic};

/// A view of a pipeline, during its run and after it.
#[derive(Clone, Default)]
pub struct Monitor(Arc<Mutex<State>>);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) sources: Vec<SourceState>,
    pub(crate) sinks: Vec<SinkStatus>,
}

pub(crate) struct SourceState {
    pub(crate) source: Arc<dyn Source>,
    pub(crate) started: Instant,
    pub(crate) rows: u64,
    pub(crate) mark: Option<Mark>,
}

/// How far a source has come.
#[derive(Clone, Debug)]
pub struct SourceStatus {
    /// What it reads.
    pub name: String,
    /// The rows that it has yielded.
    pub rows: u64,
    /// The time since it started.
    pub elapsed: Duration,
    /// Its latest mark.
    pub mark: Option<Mark>,
    /// What it has cost.
    pub traffic: Traffic,
}

/// How far a sink has come.
#[derive(Clone, Debug)]
pub struct SinkStatus {
    /// Where its rows go.
    pub destination: String,
    /// The rows that it has taken.
    pub rows: u64,
    /// Whether it has published them.
    pub committed: bool,
}

impl Monitor {
    /// The sources that have started, in order. The last is the one being read.
    pub fn sources(&self) -> Vec<SourceStatus> {
        let status = |state: &SourceState| SourceStatus {
            name: state.source.name(),
            rows: state.rows,
            elapsed: state.started.elapsed(),
            mark: state.mark.clone(),
            traffic: state.source.traffic(),
        };
        self.state().sources.iter().map(status).collect()
    }

    /// All sinks, in order.
    pub fn sinks(&self) -> Vec<SinkStatus> {
        self.state().sinks.clone()
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn update_source(&self, change: impl FnOnce(&mut SourceState)) {
        self.state().sources.last_mut().map(change);
    }

    pub(crate) fn update_sink(&self, index: usize, change: impl FnOnce(&mut SinkStatus)) {
        self.state().sinks.get_mut(index).map(change);
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor")
            .field("sources", &self.sources())
            .field("sinks", &self.sinks())
            .finish()
    }
}
