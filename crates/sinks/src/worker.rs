use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use paysluice_flow::Error;
use tokio::{
    sync::Mutex,
    task::{JoinHandle, spawn_blocking},
};

/// State that is used on blocking threads, one task at a time and in order.
pub(crate) struct Worker<T> {
    state: Arc<Mutex<T>>,
    started: Option<JoinHandle<Result<(), Error>>>,
}

impl<T: Send + 'static> Worker<T> {
    pub(crate) fn new(state: T) -> Self {
        Self {
            state: Arc::new(Mutex::new(state)),
            started: None,
        }
    }

    /// Starts a task and leaves it running. The next call reports its failure.
    pub(crate) async fn start(
        &mut self,
        task: impl FnOnce(&mut T) -> Result<(), Error> + Send + 'static,
    ) -> Result<(), Error> {
        self.wait().await?;
        self.started = Some(self.spawn(task).await);
        Ok(())
    }

    /// Runs a task to its end.
    pub(crate) async fn run<R: Send + 'static>(
        &mut self,
        task: impl FnOnce(&mut T) -> Result<R, Error> + Send + 'static,
    ) -> Result<R, Error> {
        self.wait().await?;
        self.spawn(task).await.await.map_err(Error::failed)?
    }

    /// Runs a task after all earlier ones, whatever became of them.
    pub(crate) async fn clean_up(&mut self, task: impl FnOnce(&mut T) + Send + 'static) {
        self.started = None;
        let _ = self.spawn(task).await.await;
    }

    /// Waits for the task that was started last.
    pub(crate) async fn wait(&mut self) -> Result<(), Error> {
        let Some(task) = &mut self.started else {
            return Ok(());
        };
        let outcome = task.await;
        self.started = None;
        outcome.map_err(Error::failed)?
    }

    async fn spawn<R: Send + 'static>(
        &self,
        task: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> JoinHandle<R> {
        let mut state = Arc::clone(&self.state).lock_owned().await;
        spawn_blocking(move || task(&mut state))
    }
}

/// Tells a blocking task, which cannot be dropped as a future can, to end early.
#[derive(Clone, Default)]
pub(crate) struct StopFlag(Arc<AtomicBool>);

impl StopFlag {
    pub(crate) fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub(crate) fn check(&self) -> std::io::Result<()> {
        if self.0.load(Ordering::Relaxed) {
            return Err(std::io::Error::other("the run was stopped"));
        }
        Ok(())
    }
}
