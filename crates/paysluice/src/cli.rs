//! The commands and the flags that all of them take.

use clap::{
    ArgAction, CommandFactory, Parser, Subcommand,
    error::{ContextKind, ErrorKind},
};

use crate::{demo, export, report, run, sim, status, sync, terminal::Verbosity, verify};

const AFTER_HELP: &str = "\
Credentials come from STRIPE_SECRET_KEY, PAYPAL_CLIENT_ID and PAYPAL_CLIENT_SECRET, or from the file
that the same name plus _FILE points to.

Examples:
  paysluice demo
  paysluice export stripe --since 7d --out week.csv
  paysluice export paypal --month 2026-03 --out march.parquet
  paysluice run nightly.conf -i day=2026-03-01

Exit codes: 0 complete, 1 failed, 2 wrong job or command line, 75 worth running again later.";

#[derive(Parser)]
#[command(version, about, after_help = AFTER_HELP, arg_required_else_help = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Log each request.
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    verbose: u8,
    /// Print only warnings and errors.
    #[arg(
        short,
        long,
        global = true,
        conflicts_with = "verbose",
        display_order = 900
    )]
    quiet: bool,
    #[command(flatten, next_help_heading = "As seatunnel.sh, without the word `run`")]
    job: run::JobFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the real pipeline against the embedded simulator: no account, no network.
    Demo(demo::Args),
    /// Run a SeaTunnel job file, HOCON or JSON.
    Run(run::Args),
    /// Read one range into one destination, with no job file.
    Export(export::Args),
    /// Keep a database equal to the providers.
    Sync(sync::Args),
    /// Show the rows, the range covered and the last success of each table of a synced database.
    Status(status::Args),
    /// Read again what a database covers, and list how it differs.
    Verify(verify::Args),
    /// Sum the ledger by period, provider, currency and category, and check it against the balances.
    Report(report::Args),
    /// Serve the simulator on loopback, for your own tests.
    Sim(sim::Args),
}

impl Cli {
    /// Reads the process's arguments, or exits with a message.
    pub(crate) fn read() -> (Command, Verbosity) {
        let cli = Self::try_parse().unwrap_or_else(|error| without_stray_value(error).exit());
        let verbosity = match (cli.quiet, cli.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, 0) => Verbosity::Normal,
            _ => Verbosity::Verbose,
        };
        let command = match cli.command {
            None => Command::Run(cli.job.into()),
            Some(command) if cli.job == run::JobFlags::default() => command,
            Some(_) => {
                let message = "a job's flags go after the word `run`, or stand with no command";
                Self::command()
                    .error(ErrorKind::ArgumentConflict, message)
                    .exit()
            }
        };
        (command, verbosity)
    }
}

/// A value in the wrong place may be a secret, or a URL with a password.
fn without_stray_value(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidSubcommand] {
        let text = error.get(kind).map(ToString::to_string).unwrap_or_default();
        let is_name =
            text.starts_with(['-', '<', '[']) || text.bytes().all(|it| it.is_ascii_lowercase());
        if !is_name {
            error.remove(kind);
        }
    }
    error
}
