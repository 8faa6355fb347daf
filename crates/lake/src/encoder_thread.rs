//! The thread on which a table's Parquet files are encoded.
//!
//! The allocator keeps a row group's worth of memory for each thread that has built one. On tokio's
//! blocking threads, which take turns, that would add up to hundreds of megabytes.

use std::{io, sync::mpsc, thread};

use tokio::sync::oneshot;

type Job = Box<dyn FnOnce() + Send>;

/// It starts with its first job, and ends when it is dropped.
#[derive(Default)]
pub(crate) struct EncoderThread(Option<mpsc::Sender<Job>>);

impl EncoderThread {
    pub(crate) async fn run<T: Send + 'static>(
        &mut self,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let jobs = self.0.take().map_or_else(start, Ok)?;
        let (reply, outcome) = oneshot::channel();
        // If the thread has ended, the job is dropped with its reply.
        let _ = self
            .0
            .insert(jobs)
            .send(Box::new(move || drop(reply.send(job()))));
        outcome.await.map_err(io::Error::other)?
    }
}

fn start() -> io::Result<mpsc::Sender<Job>> {
    let (jobs, queue) = mpsc::channel::<Job>();
    thread::Builder::new().spawn(move || queue.into_iter().for_each(|job| job()))?;
    Ok(jobs)
}
