//! Runs a pipeline in view of the user.

use paysluice_flow::{Error, ErrorKind, Pipeline};
use tokio::time::Instant;

use crate::{Context, progress, summary};

pub(crate) async fn drive(pipeline: Pipeline, context: &Context) -> Result<(), Error> {
    let (monitor, started) = (pipeline.monitor(), Instant::now());
    let outcome = tokio::select! {
        outcome = pipeline.run(context.stop.requested()) => outcome,
        never = progress::show(&monitor, &context.terminal) => match never {},
    };
    context.summary.add_pipeline(&monitor);
    let is_closed = outcome
        .as_ref()
        .is_err_and(|error| error.kind() == ErrorKind::OutputClosed);
    if !is_closed {
        for line in summary::lines(&monitor, outcome.is_ok(), started.elapsed()) {
            context.terminal.say(line);
        }
    }
    outcome
}
