//! Standard output, for the commands whose data is one text.

use std::io::{self, Write};

use paysluice_flow::{Error, ErrorKind};
use tokio::task::spawn_blocking;

use crate::Context;

impl Context {
    /// Prints on a thread of its own, so that a reader that stalls holds up no signal.
    pub(crate) async fn print(&self, text: String) -> Result<(), Error> {
        let printing = spawn_blocking(move || write(&text));
        self.stop
            .unless_requested(printing)
            .await?
            .map_err(Error::failed)?
    }
}

fn write(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    let written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(ErrorKind::OutputClosed, error),
        _ => Error::failed(format!("cannot write to standard output: {error}")),
    })
}
