//! The command line: arguments, signals, progress and the exit code.

mod cli;
mod database;
mod demo;
mod drive;
mod export;
mod export_ledger;
mod output;
mod progress;
mod providers;
mod range;
mod report;
mod run;
mod sim;
mod status;
mod stop;
mod summary;
mod sync;
mod terminal;
mod verify;

use paysluice_flow::{Error, ErrorKind};

use crate::{
    cli::{Cli, Command},
    stop::Stop,
    terminal::Terminal,
};

/// What every command gets from the process.
#[derive(Clone)]
struct Context {
    terminal: Terminal,
    stop: Stop,
}

fn main() {
    let (command, verbosity) = Cli::read();
    let terminal = Terminal::start(verbosity);
    // The providers' rate limits bind long before two threads do, and each costs memory.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .enable_all()
        .build();
    let started =
        runtime.and_then(|runtime| Ok((runtime.block_on(async { Stop::on_signals() })?, runtime)));
    let (stop, runtime) = started.unwrap_or_else(|error| {
        terminal.error(format_args!("cannot start: {error}"));
        std::process::exit(1)
    });

    let context = Context { terminal, stop };
    let outcome = runtime.block_on(execute(command, &context));
    // Dropping the runtime would wait for a write to a stalled reader.
    std::process::exit(outcome.map_or_else(|error| report(&error, &context), |()| 0))
}

async fn execute(command: Command, context: &Context) -> Result<(), Error> {
    match command {
        Command::Demo(args) => demo::run(args, context).await,
        Command::Run(args) => run::run(args, context).await,
        Command::Export(args) => export::run(args, context).await,
        Command::Sync(args) => sync::run(args, context).await,
        Command::Status(args) => status::run(args, context).await,
        Command::Verify(args) => verify::run(args, context).await,
        Command::Report(args) => report::run(args, context).await,
        Command::Sim(args) => context
            .stop
            .unless_requested(sim::serve(args))
            .await?
            .map_err(Error::failed),
    }
}

/// Says why the run ended, and returns its exit code.
fn report(error: &Error, context: &Context) -> i32 {
    if error.kind() != ErrorKind::OutputClosed {
        context.terminal.error(error);
    }
    match error.kind() {
        ErrorKind::Failed => 1,
        ErrorKind::InvalidJob => 2,
        ErrorKind::TryLater => 75,
        ErrorKind::Cancelled => context.stop.exit_code(),
        ErrorKind::OutputClosed => 141,
    }
}

/// An error in the job or on the command line.
fn invalid(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    Error::new(ErrorKind::InvalidJob, cause)
}
