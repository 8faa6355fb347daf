use std::{
    io,
    sync::{OnceLock, mpsc},
    thread,
};

use tokio::sync::oneshot;

type Task = Box<dyn FnOnce() + Send>;

/// One thread for blocking tasks that allocate much. It starts with its first task, and ends when
/// this is dropped.
///
/// The allocator keeps, for each thread, as much memory as that thread once used. On tokio's
/// blocking threads, which take turns, that would add up to hundreds of megabytes.
#[derive(Debug, Default)]
pub struct DedicatedThread(OnceLock<mpsc::Sender<Task>>);

impl DedicatedThread {
    /// Runs `task` after all earlier ones. It runs to its end even if the future is dropped.
    ///
    /// # Errors
    /// If the thread cannot be started, or a task has panicked.
    pub async fn run<T: Send + 'static>(
        &self,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<T> {
        let (reply, outcome) = oneshot::channel();
        let task = Box::new(move || drop(reply.send(task())));
        // If the thread has ended, the task is dropped with its reply.
        let _ = self.queue()?.send(task);
        outcome.await.map_err(io::Error::other)
    }

    fn queue(&self) -> io::Result<&mpsc::Sender<Task>> {
        if let Some(queue) = self.0.get() {
            return Ok(queue);
        }
        let (queue, tasks) = mpsc::channel::<Task>();
        thread::Builder::new().spawn(move || tasks.into_iter().for_each(|task| task()))?;
        Ok(self.0.get_or_init(|| queue))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn all_tasks_run_on_one_other_thread_until_one_panics() {
        let dedicated = DedicatedThread::default();
        let own_id = || thread::current().id();
        let first = dedicated.run(own_id).await.unwrap();
        assert_ne!(first, own_id());
        assert_eq!(dedicated.run(own_id).await.unwrap(), first);

        assert!(dedicated.run(|| panic!("on purpose")).await.is_err());
        assert!(dedicated.run(own_id).await.is_err());
    }
}
