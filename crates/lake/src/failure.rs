//! Why a try at publishing has ended.

use paysluice_flow::{Error, ErrorKind};
use paysluice_store as store;

#[derive(Debug)]
pub(crate) enum Failure {
    /// Another writer has changed a table since its log was read, so a new try may succeed.
    Overtaken,
    Error(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        let kind = match error.kind() {
            store::ErrorKind::Unavailable => ErrorKind::TryLater,
            _ => ErrorKind::Failed,
        };
        Self::Error(Error::new(
            kind,
            format!("cannot read the database: {error}"),
        ))
    }
}
