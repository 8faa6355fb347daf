//! The command line: arguments, signals, progress and the exit code.

mod cli;
mod database;
mod demo;
mod doctor;
mod drive;
mod examples;
mod export;
mod export_ledger;
mod output;
mod progress;
mod providers;
mod range;
mod reference;
mod report;
mod run;
mod sim;
mod status;
mod stop;
mod summary;
mod summary_file;
mod sync;
mod terminal;
mod text_file;
mod verify;

use paysluice_flow::{Error, ErrorKind};

use crate::{
    cli::{Cli, Command, Invocation},
    stop::Stop,
    summary_file::SummaryFile,
    terminal::Terminal,
};

/// What every command gets from the process.
#[derive(Clone)]
struct Context {
    terminal: Terminal,
    stop: Stop,
    summary: SummaryFile,
}

fn main() {
    let Invocation {
        command,
        terminal,
        summary,
    } = Cli::read();
    // One thread reads, which keeps its buffers in one core's cache. Sinks have threads of their own.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build();
    let started =
        runtime.and_then(|runtime| Ok((runtime.block_on(async { Stop::on_signals() })?, runtime)));
    let (stop, runtime) = started.unwrap_or_else(|error| {
        terminal.error(format_args!("cannot start: {error}"));
        std::process::exit(1)
    });

    let context = Context {
        terminal,
        stop,
        summary: SummaryFile::new(summary),
    };
    let exit_code = runtime.block_on(async {
        match context.summary.check().await {
            Ok(()) => context.conclude(execute(command, &context).await).await,
            Err(error) => context.report(&error),
        }
    });
    // Dropping the runtime would wait for a write to a stalled reader.
    std::process::exit(exit_code)
}

async fn execute(command: Command, context: &Context) -> Result<(), Error> {
    match command {
        Command::Demo(args) => demo::run(args, context).await,
        Command::Doctor(args) => doctor::run(args, context).await,
        Command::Run(args) => run::run(args, context).await,
        Command::Export(args) => export::run(args, context).await,
        Command::Sync(args) => sync::run(args, context).await,
        Command::Status(args) => status::run(args, context).await,
        Command::Verify(args) => verify::run(args, context).await,
        Command::Report(args) => report::run(args, context).await,
        Command::Sim(args) => context
            .stop
            .unless_requested(sim::serve(args, &context.terminal))
            .await?
            .map_err(Error::failed),
        Command::Completions { shell } => output::print(&reference::completions(shell)),
        Command::Manual { folder } => reference::write_man_pages(&folder),
    }
}

impl Context {
    /// Tells the user and the summary's file how the run ended, and returns its exit code.
    async fn conclude(&self, outcome: Result<(), Error>) -> i32 {
        let error = outcome.err();
        let exit_code = error.as_ref().map_or(0, |error| self.report(error));
        let unwritten = self.summary.write(exit_code, error.as_ref()).await.err();
        match (exit_code, unwritten.map(|error| self.report(&error))) {
            (0, Some(failure)) => failure,
            _ => exit_code,
        }
    }

    /// Says why the run ended, and returns its exit code.
    fn report(&self, error: &Error) -> i32 {
        if error.kind() != ErrorKind::OutputClosed {
            self.terminal.error(error);
        }
        match error.kind() {
            ErrorKind::Failed => 1,
            ErrorKind::InvalidJob => 2,
            ErrorKind::TryLater => 75,
            ErrorKind::Cancelled => self.stop.exit_code(),
            ErrorKind::OutputClosed => 141,
        }
    }
}

/// An error in the job or on the command line.
fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::InvalidJob, cause)
}
