use paysluice_flow::{Error, ErrorKind, Sink};
use paysluice_store::{self as store, Address, Archive};

use crate::Finding;

/// Whether a sink could take rows. It is opened as by a run, and then given up.
pub async fn sink(mut sink: Box<dyn Sink>) -> Finding {
    let opened = sink.open().await;
    sink.abort().await;
    opened.map_or_else(Finding::Failed, |()| writable(&sink.destination()))
}

/// Whether a sync could write there.
pub async fn database(address: &Address) -> Finding {
    let Err(error) = Archive::check_writable(address).await else {
        return writable(&address.to_string());
    };
    let (kind, step) = match error.kind() {
        store::ErrorKind::Unavailable => (ErrorKind::TryLater, ""),
        store::ErrorKind::Mismatch => (ErrorKind::Failed, ""),
        store::ErrorKind::Failed => (
            ErrorKind::Failed,
            ". A sync must be allowed to create and change tables there.",
        ),
    };
    let message = format!("cannot write {address}: {error}{step}");
    Finding::Failed(Error::new(kind, message))
}

fn writable(destination: &str) -> Finding {
    Finding::Works(format!("{destination} can be written."))
}
