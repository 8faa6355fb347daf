use paysluice_flow::ErrorKind;
use paysluice_store as store;

/// Why a table could not be synced or verified. It holds no secret and no row's contents.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
        }
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    /// A remembered value that cannot be read.
    pub(crate) fn damaged(key: &str) -> Self {
        Self::failed(format!(
            "the value of `{key}` in the table `_paysluice` is damaged; delete that row and sync again"
        ))
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<store::Error> for Error {
    fn from(error: store::Error) -> Self {
        let kind = match error.kind() {
            store::ErrorKind::Unavailable => ErrorKind::TryLater,
            store::ErrorKind::Mismatch | store::ErrorKind::Failed => ErrorKind::Failed,
        };
        Self::new(kind, format!("cannot use the database: {error}"))
    }
}

impl From<paysluice_flow::Error> for Error {
    fn from(error: paysluice_flow::Error) -> Self {
        Self::new(error.kind(), error)
    }
}

impl From<paysluice_stripe::Error> for Error {
    fn from(error: paysluice_stripe::Error) -> Self {
        paysluice_flow::Error::from(error).into()
    }
}

impl From<paysluice_paypal::Error> for Error {
    fn from(error: paysluice_paypal::Error) -> Self {
        paysluice_flow::Error::from(error).into()
    }
}

impl From<paysluice_flow::InvalidOption> for Error {
    fn from(error: paysluice_flow::InvalidOption) -> Self {
        Self::failed(error)
    }
}

impl From<paysluice_schema::ShapeError> for Error {
    fn from(error: paysluice_schema::ShapeError) -> Self {
        Self::failed(error)
    }
}

impl From<Error> for paysluice_flow::Error {
    fn from(error: Error) -> Self {
        Self::new(error.kind, error)
    }
}
