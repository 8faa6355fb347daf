//! The thread on which a table's Parquet files are encoded.
//!
//! The allocator keeps a row group's worth of memory for each thread that has built one. On tokio's
//! blocking threads, which take turns, that would add up to hundreds of megabytes.

use std::{io, sync::mpsc, thread};

use tokio::sync::oneshot;

type Task = Box<dyn FnOnce() + Send>;

/// The thread starts with its first task, and ends when this is dropped.
#[derive(Default)]
pub(crate) struct EncoderThread(Option<mpsc::Sender<Task>>);

impl EncoderThread {
    pub(crate) async fn run<T: Send + 'static>(
        &mut self,
        task: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let tasks = self.0.take().map_or_else(start, Ok)?;
        let (reply, outcome) = oneshot::channel();
        // If the thread has ended, the task is dropped with its reply.
        let _ = tasks.send(Box::new(move || drop(reply.send(task()))));
        self.0 = Some(tasks);
        outcome.await.map_err(io::Error::other)?
    }
}

fn start() -> io::Result<mpsc::Sender<Task>> {
    let (tasks, queue) = mpsc::channel::<Task>();
    thread::Builder::new().spawn(move || queue.into_iter().for_each(|task| task()))?;
    Ok(tasks)
}
