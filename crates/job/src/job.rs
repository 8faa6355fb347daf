use std::{fmt, io, path::Path};

use paysluice_flow::Pipeline;

use crate::{
    FilesInUse, Variables,
    assemble::assemble,
    error::{Error, Result},
    limits,
    substitute::substitute,
    syntax,
};

/// A checked job, ready to run. Building one sends nothing and writes nothing.
pub struct Job {
    pub(crate) name: String,
    pub(crate) pipeline: Pipeline,
    pub(crate) prints_rows: bool,
}

impl Job {
    /// Reads a job file: strict JSON if its name ends in `.json`, else HOCON.
    ///
    /// # Errors
    /// If the file cannot be read, or as [`Job::parse`].
    pub fn load(path: &Path, variables: &Variables) -> Result<Self, Error> {
        Self::load_noting(path, variables, &FilesInUse::default())
    }

    /// As [`Job::load`], and adds to `in_use` the files of its variables and sinks. A job that is
    /// wrong adds those that were met before the error.
    ///
    /// # Errors
    /// As [`Job::load`].
    pub fn load_noting(
        path: &Path,
        variables: &Variables,
        in_use: &FilesInUse,
    ) -> Result<Self, Error> {
        let file_name = path.to_string_lossy();
        let text = limits::read_text(path, limits::JOB_BYTES)
            .map_err(|cause| unreadable(&file_name, cause))?;
        Self::build(&file_name, &text, variables, in_use)
    }

    /// Builds a job from its text. `file_name` picks the dialect and starts each message.
    ///
    /// # Errors
    /// The first thing that is wrong with the job's syntax, variables, options or wiring.
    pub fn parse(file_name: &str, text: &str, variables: &Variables) -> Result<Self, Error> {
        Self::build(file_name, text, variables, &FilesInUse::default())
    }

    fn build(
        file_name: &str,
        text: &str,
        variables: &Variables,
        in_use: &FilesInUse,
    ) -> Result<Self> {
        if text.len() > limits::JOB_BYTES {
            return Err(unreadable(file_name, limits::too_large(limits::JOB_BYTES)));
        }
        let stem = Path::new(file_name).file_stem().unwrap_or_default();
        let (root, secrets) = syntax::parse(file_name, text)
            .and_then(|written| substitute(&written, variables, in_use))
            .map_err(|error| error.in_file(file_name))?;
        let mut job = assemble(root, &stem.to_string_lossy(), variables, in_use)
            .map_err(|error| error.hiding(&secrets).in_file(file_name))?;
        job.name = secrets.hide_in(job.name);
        Ok(job)
    }

    /// Its `job.name`, or else its file's name without the extension.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether any of its rows go to standard output.
    pub fn prints_rows(&self) -> bool {
        self.prints_rows
    }

    /// The sources, transforms and sinks, wired together.
    pub fn into_pipeline(self) -> Pipeline {
        self.pipeline
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

fn unreadable(file_name: &str, cause: io::Error) -> Error {
    let advice = limits::advice_on(&cause);
    let error = Error::new(format!("cannot read the job file: {cause}{advice}"));
    error.in_file(file_name).caused_by(cause)
}
