use std::{
    io,
    sync::{Mutex, MutexGuard, OnceLock, PoisonError, mpsc},
    thread,
};

use tokio::sync::oneshot;

type Task = Box<dyn FnOnce() + Send>;
type Queue = mpsc::Sender<Task>;

/// One thread for blocking tasks that allocate much. Once this is dropped, the thread serves the
/// next one that is made.
///
/// The allocator keeps, for each thread, as much memory as that thread once used. On tokio's
/// blocking threads, which take turns, or on ever new ones, that would add up to hundreds of megabytes.
#[derive(Debug, Default)]
pub struct DedicatedThread(OnceLock<Queue>);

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

    fn queue(&self) -> io::Result<&Queue> {
        if let Some(queue) = self.0.get() {
            return Ok(queue);
        }
        let idle = idle_threads().pop();
        let queue = idle.map_or_else(start_thread, Ok)?;
        Ok(self.0.get_or_init(|| queue))
    }
}

impl Drop for DedicatedThread {
    /// The thread reports itself idle, so that nobody gets one that is still busy or has panicked.
    fn drop(&mut self) {
        if let Some(queue) = self.0.take() {
            let own = queue.clone();
            let _ = queue.send(Box::new(move || idle_threads().push(own)));
        }
    }
}

fn idle_threads() -> MutexGuard<'static, Vec<Queue>> {
    static IDLE: Mutex<Vec<Queue>> = Mutex::new(Vec::new());
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn start_thread() -> io::Result<Queue> {
    let (queue, tasks) = mpsc::channel::<Task>();
    thread::Builder::new().spawn(move || tasks.into_iter().for_each(|task| task()))?;
    Ok(queue)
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
        drop(dedicated);
        assert!(DedicatedThread::default().run(own_id).await.is_ok());
    }

    #[tokio::test]
    async fn users_who_follow_each_other_share_a_few_threads() {
        let mut threads = std::collections::HashSet::new();
        for _ in 0..1000 {
            let dedicated = DedicatedThread::default();
            threads.insert(dedicated.run(|| thread::current().id()).await.unwrap());
        }
        assert!(threads.len() < 500, "{}", threads.len());
    }
}
