//! Turns SIGINT and SIGTERM into a request to stop.

use std::io;

use paysluice_flow::{Error, ErrorKind};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::watch,
};

pub(crate) fn stopped() -> Error {
    let message = "stopped by a signal before the end; run the command again to finish";
    Error::new(ErrorKind::Cancelled, message)
}

/// Holds the exit code for the signal, once there has been one.
pub(crate) struct Stop(watch::Receiver<Option<i32>>);

impl Stop {
    /// The first signal asks the command to clean up. A second ends the process at once.
    pub(crate) fn on_signals() -> io::Result<Self> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let (sender, receiver) = watch::channel(None);
        tokio::spawn(async move {
            loop {
                let code = tokio::select! {
                    _ = interrupt.recv() => 130,
                    _ = terminate.recv() => 143,
                };
                if sender.send_replace(Some(code)).is_some() {
                    std::process::exit(code);
                }
            }
        });
        Ok(Self(receiver))
    }

    pub(crate) async fn requested(&self) {
        // The sender lives as long as the runtime.
        let _ = self.0.clone().wait_for(Option::is_some).await;
    }

    /// Awaits work that needs no cleaning up.
    pub(crate) async fn unless_requested<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, Error> {
        tokio::select! {
            () = self.requested() => Err(stopped()),
            done = work => Ok(done),
        }
    }

    pub(crate) fn exit_code(&self) -> i32 {
        self.0.borrow().unwrap_or(130)
    }
}
