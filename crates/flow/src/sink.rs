use async_trait::async_trait;
use paysluice_schema::Batch;

use crate::Error;

/// A destination that takes all of a run's rows or none.
///
/// A sink is built for one schema, without I/O. The pipeline then calls, on all its sinks in step:
/// `open`, `write` any number of times, `prepare` and `commit`. After an error or a cancellation it
/// calls `abort` on each sink that has not committed, opened or not.
///
/// The future of any call but `commit` may be dropped midway; `abort` follows. Until `commit`,
/// readers see what was there before, even if the process is killed. Standard output is the
/// exception: it shows whole rows as they come.
///
/// An error from any call ends the run.
#[async_trait]
pub trait Sink: Send {
    /// Where the rows go, for the summary: a path or a table, never a secret.
    fn destination(&self) -> String;

    /// Checks that the destination can take the rows. It runs before any source sends a request.
    async fn open(&mut self) -> Result<(), Error>;

    /// Stages rows. While it waits, the sources wait.
    async fn write(&mut self, batch: Batch) -> Result<(), Error>;

    /// Does all that can fail short of publishing, such as flushing and syncing.
    async fn prepare(&mut self) -> Result<(), Error>;

    /// Publishes the rows.
    async fn commit(&mut self) -> Result<(), Error>;

    /// Removes what was staged.
    async fn abort(&mut self);
}
