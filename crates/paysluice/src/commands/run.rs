//! `paysluice run`.

use std::path::PathBuf;

use paysluice_flow::Error;
use paysluice_job::{FilesInUse, Job, Variables};

use crate::{Context, usage::invalid};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job file: strict JSON if its name ends in .json, else HOCON.
    #[arg(conflicts_with = "config")]
    job: Option<PathBuf>,
    #[command(flatten)]
    flags: JobFlags,
}

/// The flags of `seatunnel.sh`.
#[derive(clap::Args, Default, PartialEq)]
#[command(about = None, long_about = None)]
pub(crate) struct JobFlags {
    /// The job file, named as seatunnel.sh takes it.
    #[arg(short, long, value_name = "JOB")]
    config: Option<PathBuf>,
    /// Give a variable of the job a value, which beats the environment. May be repeated.
    #[arg(short = 'i', long = "variable", value_name = "KEY=VALUE")]
    variables: Vec<String>,
    /// The job's name in messages, in place of its job.name or its file's name.
    #[arg(short, long)]
    name: Option<String>,
    /// Where the job runs. It is accepted as in seatunnel.sh; there is no cluster mode.
    #[arg(short, long, visible_short_alias = 'e', visible_alias = "deploy-mode")]
    #[arg(value_name = "MODE", value_parser = ["local"], ignore_case = true)]
    master: Option<String>,
    /// Validate the job, and neither send nor write anything.
    #[arg(long)]
    check: bool,
}

impl From<JobFlags> for Args {
    fn from(flags: JobFlags) -> Self {
        Self { job: None, flags }
    }
}

pub(crate) async fn run(Args { job, flags }: Args, context: &Context) -> Result<(), Error> {
    let path = job.or(flags.config);
    let path = path.ok_or_else(|| invalid("name a job file: paysluice run JOB"))?;
    let mut variables = Variables::from_process();
    for definition in &flags.variables {
        variables.define(definition)?;
    }
    let in_use = FilesInUse::of_credentials(&variables);
    let job = Job::load_noting(&path, &variables, &in_use);
    // The summary is also written for a job that is wrong.
    context.summary.keep_off(&in_use)?;
    let job = job?;
    let name = flags.name.as_deref().unwrap_or(job.name());
    if flags.check {
        context
            .terminal
            .say(format_args!("Job {name} is valid. Nothing was sent."));
        return Ok(());
    }
    context.terminal.say(format_args!("Running job {name}"));
    context.drive(job).await
}
