use std::{fmt, sync::Arc};

use futures_util::TryStreamExt;
use paysluice_schema::Batch;
use tokio::time::{Instant, sleep_until};

use crate::{
    Error, ErrorKind, Event, Monitor, ReadLimit, Sink, SinkStatus, Source, Transform,
    monitor::SourceState,
};

/// The rows that one source or transform of a pipeline yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output(Producer);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Producer {
    Source(usize),
    Transform(usize),
}

/// Sources, transforms and sinks, wired together.
///
/// Sources are read one after another, in the order in which they were added. A step can only read
/// outputs that exist already, so there is no cycle.
#[derive(Default)]
pub struct Pipeline {
    sources: Vec<Arc<dyn Source>>,
    transforms: Vec<Step<dyn Transform>>,
    sinks: Vec<Step<dyn Sink>>,
    limit: ReadLimit,
    monitor: Monitor,
}

struct Step<T: ?Sized> {
    inputs: Vec<Output>,
    plugin: Box<T>,
}

impl Pipeline {
    /// Adds a source.
    pub fn source(&mut self, source: Box<dyn Source>) -> Output {
        self.sources.push(source.into());
        Output(Producer::Source(self.sources.len() - 1))
    }

    /// Adds a transform that reads every row of `inputs`.
    pub fn transform(&mut self, inputs: &[Output], transform: Box<dyn Transform>) -> Output {
        self.transforms.push(Step {
            inputs: inputs.to_vec(),
            plugin: transform,
        });
        Output(Producer::Transform(self.transforms.len() - 1))
    }

    /// Adds a sink that takes every row of `inputs`.
    pub fn sink(&mut self, inputs: &[Output], sink: Box<dyn Sink>) {
        let status = SinkStatus {
            destination: sink.destination(),
            rows: 0,
            committed: false,
        };
        self.monitor.state().sinks.push(status);
        self.sinks.push(Step {
            inputs: inputs.to_vec(),
            plugin: sink,
        });
    }

    /// Caps how fast each source is read.
    pub fn limit(&mut self, limit: ReadLimit) {
        self.limit = limit;
    }

    /// A view of the run.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Reads every source and stages every sink, and only then publishes.
    ///
    /// If `cancel` completes before publishing starts, the run stops at once and publishes nothing.
    ///
    /// # Errors
    /// The first error of any step. Every sink that has not committed is aborted.
    pub async fn run(mut self, cancel: impl Future<Output = ()>) -> Result<(), Error> {
        let mut outcome = tokio::select! {
            biased;
            () = cancel => Err(Error::new(ErrorKind::Cancelled, "stopped; nothing was published")),
            staged = self.stage() => staged,
        };
        for (index, sink) in self.sinks.iter_mut().enumerate() {
            if outcome.is_ok() {
                outcome = sink.plugin.commit().await;
            }
            match outcome {
                Ok(()) => self
                    .monitor
                    .update_sink(index, |status| status.committed = true),
                Err(_) => sink.plugin.abort().await,
            }
        }
        outcome
    }

    async fn stage(&mut self) -> Result<(), Error> {
        for sink in &mut self.sinks {
            sink.plugin.open().await?;
        }
        for (index, source) in self.sources.clone().into_iter().enumerate() {
            self.read(source, Output(Producer::Source(index))).await?;
        }
        for sink in &mut self.sinks {
            sink.plugin.prepare().await?;
        }
        Ok(())
    }

    async fn read(&mut self, source: Arc<dyn Source>, output: Output) -> Result<(), Error> {
        let mut events = source.read();
        self.monitor.state().sources.push(SourceState {
            source,
            started: Instant::now(),
            rows: 0,
            mark: None,
        });
        let mut not_before = Instant::now();
        while let Some(event) = events.try_next().await? {
            match event {
                Event::Mark(mark) => self.monitor.update_source(|it| it.mark = Some(mark)),
                Event::Batch(batch) => {
                    if not_before > Instant::now() {
                        sleep_until(not_before).await;
                    }
                    not_before = Instant::now() + self.limit.time_for(&batch);
                    self.monitor
                        .update_source(|it| it.rows += batch.len() as u64);
                    self.deliver(output, batch).await?;
                }
            }
        }
        Ok(())
    }

    /// Hands a batch to every step that reads `output`, and their batches to theirs.
    async fn deliver(&mut self, output: Output, batch: Batch) -> Result<(), Error> {
        let mut pending = vec![(output, batch)];
        while let Some((output, batch)) = pending.pop() {
            if batch.is_empty() {
                continue;
            }
            for (index, step) in self.transforms.iter().enumerate().rev() {
                if step.inputs.contains(&output) {
                    pending.push((
                        Output(Producer::Transform(index)),
                        step.plugin.apply(&batch)?,
                    ));
                }
            }
            for (index, sink) in self.sinks.iter_mut().enumerate() {
                if sink.inputs.contains(&output) {
                    sink.plugin.write(batch.clone()).await?;
                    self.monitor
                        .update_sink(index, |status| status.rows += batch.len() as u64);
                }
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("monitor", &self.monitor)
            .finish_non_exhaustive()
    }
}
