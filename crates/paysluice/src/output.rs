//! Standard output, for the commands whose data is one text.

use std::io::{self, Write};

use paysluice_flow::{Error, ErrorKind};

pub(crate) fn print(text: &str) -> Result<(), Error> {
    let mut out = io::stdout().lock();
    let written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    written.map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(ErrorKind::OutputClosed, error),
        _ => Error::failed(format!("cannot write to standard output: {error}")),
    })
}
