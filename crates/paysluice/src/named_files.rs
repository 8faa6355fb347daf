//! The files that a command line names, of which no output may replace another.

use std::path::PathBuf;

use clap::ArgMatches;
use paysluice_flow::Error;
use paysluice_job::{FilesInUse, Variables, is_database};
use paysluice_sinks::Location;

use crate::{summary_file::SummaryFile, usage::invalid};

/// They are found by the arguments' names, so that a new command is covered as it is.
pub(crate) struct NamedFiles {
    out: Option<String>,
    database: Option<String>,
    job: Option<PathBuf>,
}

impl NamedFiles {
    pub(crate) fn new(mut matches: &ArgMatches) -> Self {
        while let Some((_, inner)) = matches.subcommand() {
            matches = inner;
        }
        let value = |name| matches.try_get_raw(name).ok()??.next();
        let text = |name| Some(value(name)?.to_str()?.to_owned());
        Self {
            out: text("out").filter(|out| out != "-"),
            database: text("db"),
            job: value("job").or(value("config")).map(PathBuf::from),
        }
    }

    /// Refuses an `--out` or a `--summary` that would replace another file of the run.
    pub(crate) fn check(&self, summary: &SummaryFile) -> Result<(), Error> {
        let variables = Variables::from_process();
        let in_use = FilesInUse::of_credentials(&variables);
        if let Some(database) = &self.database {
            in_use.add_database(database, &variables);
        }
        if let Some(job) = &self.job {
            in_use.add_path(job, "the job file");
        }
        let mut out_checked = Ok(());
        if let Some(out) = &self.out {
            // A database is changed in place, and its own check tells if the file is something else.
            if !is_database(out) {
                out_checked = require_unused("--out", out, &in_use);
            }
            in_use.add_destination(out, &variables);
        }
        in_use.add_path("/dev/stdout", "the file that standard output goes to");
        summary.keep_off(&in_use).and(out_checked)
    }
}

/// Refuses the `path` that `flag` gave, if it is one of the files in use.
pub(crate) fn require_unused(flag: &str, path: &str, in_use: &FilesInUse) -> Result<(), Error> {
    let location = Location::parse(path, |name| std::env::var(name).ok());
    match location.ok().and_then(|file| in_use.role_of(&file)) {
        Some(role) => Err(invalid(format!(
            "{flag} would replace {role}; name another file"
        ))),
        None => Ok(()),
    }
}
