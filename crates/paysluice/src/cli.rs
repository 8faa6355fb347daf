//! The commands and the flags that all of them take.

use std::path::PathBuf;

use clap::{ArgAction, CommandFactory, FromArgMatches, Parser, Subcommand, error::ErrorKind};

use crate::{
    commands::{
        close, demo, doctor, erase, export, publish, report, run, sim, status, sync, verify,
    },
    examples,
    named_files::NamedFiles,
    terminal::{LogFormat, Terminal, Verbosity},
    usage,
};

const AFTER_HELP: &str = "\
Credentials come from STRIPE_SECRET_KEY, PAYPAL_CLIENT_ID and PAYPAL_CLIENT_SECRET, or from the file
that the same name plus _FILE points to.

Examples:
  paysluice demo
  paysluice doctor
  paysluice export stripe --since 7d --out week.csv
  paysluice export paypal --month 2026-03 --out march.parquet
  paysluice sync --out shop.db
  paysluice run nightly.conf -i day=2026-03-01

Exit codes: 0 complete, 1 failed, 2 wrong job or command line, 75 worth running again later.";

#[derive(Parser)]
#[command(version, about, after_help = AFTER_HELP, arg_required_else_help = true)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Log each request on standard error.
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 900)]
    verbose: u8,
    /// Print only warnings and errors on standard error: no progress and no closing summary.
    #[arg(
        short,
        long,
        global = true,
        conflicts_with = "verbose",
        display_order = 900
    )]
    quiet: bool,
    /// The form of messages on standard error. With json, every line is one JSON object.
    #[arg(long, global = true, value_name = "FORMAT", display_order = 901)]
    #[arg(default_value = "text")]
    log_format: LogFormat,
    /// Write the run's summary as JSON to this path or s3://bucket/key, also after a failure.
    #[arg(long, global = true, value_name = "FILE", display_order = 901)]
    summary: Option<String>,
    #[command(flatten, next_help_heading = "As seatunnel.sh, without the word `run`")]
    job: run::JobFlags,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Run the real pipeline against the embedded simulator: no account, no network.
    #[command(after_help = examples::DEMO)]
    Demo(demo::Args),
    /// Check each provider's credentials and what they may read, and say how to mend a failure.
    #[command(after_help = examples::DOCTOR)]
    Doctor(doctor::Args),
    /// Run a SeaTunnel job file, HOCON or JSON.
    #[command(after_help = examples::RUN)]
    Run(run::Args),
    /// Read one range into one destination, with no job file.
    #[command(after_help = examples::EXPORT)]
    Export(export::Args),
    /// Keep a database equal to the providers.
    #[command(after_help = examples::SYNC)]
    Sync(sync::Args),
    /// Bring Delta Lake tables up to date with a synced database, in a folder or on S3.
    #[command(after_help = examples::PUBLISH)]
    Publish(publish::Args),
    /// Show the rows, the range covered and the last success of each table of a synced database.
    #[command(after_help = examples::STATUS)]
    Status(status::Args),
    /// Read again what a database covers, and list how it differs.
    #[command(after_help = examples::VERIFY)]
    Verify(verify::Args),
    /// Sum the ledger by period or by payout, and check it against the balances.
    #[command(after_help = examples::REPORT)]
    Report(report::Args),
    /// Store a month's figures and rows as closed, so that any later change is noticed.
    #[command(after_help = examples::CLOSE)]
    Close(close::Args),
    /// Take a person's personal data out of a synced database, and keep it out. Amounts stay.
    #[command(after_help = examples::ERASE)]
    Erase(erase::Args),
    /// Serve the simulator on loopback, for your own tests.
    #[command(after_help = examples::SIM)]
    Sim(sim::Args),
    /// Print the script with which a shell completes commands and flags.
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell that will load the script.
        shell: clap_complete::Shell,
    },
    /// Write a man page for each command.
    #[command(after_help = examples::MANUAL)]
    Manual {
        /// The folder for the pages, which is created if need be.
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

/// A command line that has been read.
pub(crate) struct Invocation {
    pub(crate) command: Command,
    pub(crate) terminal: Terminal,
    pub(crate) summary: Option<String>,
    pub(crate) files: NamedFiles,
}

impl Cli {
    /// Reads the process's arguments, or exits with a message.
    pub(crate) fn read() -> Invocation {
        let read = Self::command().try_get_matches().and_then(|matches| {
            Self::from_arg_matches(&matches)?.invocation(NamedFiles::new(&matches))
        });
        read.unwrap_or_else(|error| usage::exit(error))
    }

    fn invocation(self, files: NamedFiles) -> Result<Invocation, clap::Error> {
        let conflict = |message| Err(Self::command().error(ErrorKind::ArgumentConflict, message));
        let command = match self.command {
            None => Command::Run(self.job.into()),
            Some(command) if self.job == run::JobFlags::default() => command,
            Some(_) => {
                return conflict("a job's flags go after the word `run`, or stand with no command");
            }
        };
        let verbosity = match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, 0) => Verbosity::Normal,
            _ => Verbosity::Verbose,
        };
        Ok(Invocation {
            command,
            terminal: Terminal::start(verbosity, self.log_format),
            summary: self.summary,
            files,
        })
    }
}
