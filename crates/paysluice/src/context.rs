//! What every command gets from the process, and how its outcome becomes an exit code.

use paysluice_flow::{Error, ErrorKind};
use paysluice_job::Job;
use paysluice_mirror::{Address, PrivacyOptions, Round};
use tokio::time::Instant;

use crate::{
    advice::advised,
    progress::{Status, watch},
    stop::Stop,
    summary,
    summary_file::SummaryFile,
    terminal::Terminal,
};

pub(crate) struct Context {
    pub(crate) terminal: Terminal,
    pub(crate) stop: Stop,
    pub(crate) summary: SummaryFile,
}

impl Context {
    /// Runs a job in view of the user.
    pub(crate) async fn drive(&self, job: Job) -> Result<(), Error> {
        let terminal = match job.prints_rows() {
            true => &self.terminal.beside_rows(),
            false => &self.terminal,
        };
        let pipeline = job.into_pipeline();
        let (monitor, started) = (pipeline.monitor(), Instant::now());
        let work = pipeline.run(self.stop.requested());
        let outcome = watch(work, || Status::of_pipeline(&monitor), terminal).await;
        self.summary.add_pipeline(&monitor);
        if !matches!(&outcome, Err(error) if error.kind() == ErrorKind::OutputClosed) {
            for line in summary::of_pipeline(&monitor, outcome.is_ok()) {
                self.terminal.tell(line);
            }
        }
        outcome.map(|()| self.terminal.tell(summary::complete(started)))
    }

    /// Waits for work on a database, which the user may stop. Its error says what would help.
    pub(crate) async fn attend<T>(
        &self,
        work: impl Future<Output = Result<T, paysluice_mirror::Error>>,
    ) -> Result<T, Error> {
        self.stop.unless_requested(work).await?.map_err(advised)
    }

    /// Refuses a missing or changed hash key before any provider is started.
    pub(crate) async fn check_privacy(
        &self,
        options: &PrivacyOptions,
        address: &Address,
    ) -> Result<(), Error> {
        match self.stop.unless_requested(options.check(address)).await? {
            Err(error) if error.problem().is_some() => Err(advised(error)),
            // The run meets any other fault too, and `--every` must outlast it.
            _ => Ok(()),
        }
    }

    /// Tells all of a round's errors but the last, which ends the command.
    pub(crate) fn settle(&self, round: &Round) -> Result<(), Error> {
        let mut errors: Vec<_> = round.errors().into_iter().map(advised).collect();
        let last = errors.pop();
        for error in errors {
            self.add_error(&error);
        }
        last.map_or(Ok(()), Err)
    }

    /// Tells the earlier error, and gives the later one a kind that stands for both.
    pub(crate) fn join(&self, earlier: Option<Error>, later: Error) -> Error {
        let Some(earlier) = earlier else {
            return later;
        };
        self.add_error(&earlier);
        match later.kind() {
            ErrorKind::Cancelled => later,
            kind => Error::new(ErrorKind::of_all([earlier.kind(), kind]), later),
        }
    }

    /// Tells of a failure besides the one that ends the command.
    fn add_error(&self, error: &Error) {
        self.terminal.error(error);
        self.summary.add_error(error.to_string());
    }

    /// Tells the user and the summary's file how the run ended, and returns its exit code.
    pub(crate) async fn conclude(&self, outcome: Result<(), Error>) -> i32 {
        let error = outcome.err();
        let exit_code = error.as_ref().map_or(0, |error| self.report(error));
        let unwritten = self.summary.write(exit_code, error.as_ref()).await.err();
        match (exit_code, unwritten.map(|error| self.report(&error))) {
            (0, Some(failure)) => failure,
            _ => exit_code,
        }
    }

    /// Says why the run ended, and returns its exit code.
    pub(crate) fn report(&self, error: &Error) -> i32 {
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
