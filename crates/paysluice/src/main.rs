//! The command line: arguments, signals, progress and the exit code.

mod advice;
mod cli;
mod commands;
mod context;
mod examples;
mod flags;
mod named_files;
mod output;
mod output_file;
mod progress;
mod reference;
mod stop;
mod summary;
mod summary_file;
mod terminal;
mod usage;

use std::{io, process};

use paysluice_flow::Error;
use tokio::runtime::{self, Runtime};

use crate::{
    cli::{Cli, Command},
    commands::{
        close, demo, doctor, erase, export, publish, report, run, sim, status, sync, verify,
    },
    context::Context,
    stop::Stop,
    summary_file::SummaryFile,
};

fn main() {
    let invocation = Cli::read();
    let (runtime, stop) = start().unwrap_or_else(|error| {
        invocation
            .terminal
            .error(format_args!("cannot start: {error}"));
        process::exit(1)
    });
    let context = Context {
        terminal: invocation.terminal,
        stop,
        summary: SummaryFile::new(invocation.summary),
    };
    let exit_code = runtime.block_on(async {
        if let Err(error) = invocation.files.check(&context.summary) {
            return context.conclude(Err(error)).await;
        }
        if let Err(error) = context.summary.check().await {
            return context.report(&error);
        }
        let outcome = execute(invocation.command, &context).await;
        context.conclude(outcome).await
    });
    // Dropping the runtime would wait for a write to a stalled reader.
    process::exit(exit_code)
}

fn start() -> io::Result<(Runtime, Stop)> {
    // One thread reads, which keeps its buffers in one core's cache. Sinks have threads of their own.
    let mut builder = runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).enable_all().build()?;
    let stop = runtime.block_on(async { Stop::on_signals() })?;
    Ok((runtime, stop))
}

async fn execute(command: Command, context: &Context) -> Result<(), Error> {
    match command {
        Command::Demo(args) => demo::run(args, context).await,
        Command::Doctor(args) => doctor::run(args, context).await,
        Command::Run(args) => run::run(args, context).await,
        Command::Export(args) => export::run(args, context).await,
        Command::Sync(args) => sync::run(args, context).await,
        Command::Publish(args) => publish::run(args, context).await,
        Command::Status(args) => status::run(args, context).await,
        Command::Verify(args) => verify::run(args, context).await,
        Command::Report(args) => report::run(args, context).await,
        Command::Close(args) => close::run(args, context).await,
        Command::Erase(args) => erase::run(args, context).await,
        Command::Sim(args) => sim::run(args, context).await,
        Command::Completions { shell } => context.print(reference::completions(shell)).await,
        Command::Manual { folder } => reference::write_man_pages(&folder),
    }
}
