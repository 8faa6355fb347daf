use std::{error, fmt, iter};

/// What the caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Running again will fail again until something is mended.
    Failed,
    /// The job cannot work as written. Nothing was sent to a provider.
    InvalidJob,
    /// The same run may succeed later.
    TryLater,
    /// The reader of the output went away.
    OutputClosed,
    /// The caller stopped the run.
    Cancelled,
}

impl ErrorKind {
    /// What to do about several failures together: waiting helps only if it helps with each.
    pub fn of_all(kinds: impl IntoIterator<Item = Self>) -> Self {
        if kinds.into_iter().all(|kind| kind == Self::TryLater) {
            Self::TryLater
        } else {
            Self::Failed
        }
    }
}

/// Why a run ended early. Its message is complete, and holds no secret and no row's contents.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    cause: Box<dyn error::Error + Send + Sync>,
}

impl Error {
    /// An error of this kind, from a message or another error.
    pub fn new(kind: ErrorKind, cause: impl Into<Box<dyn error::Error + Send + Sync>>) -> Self {
        Self {
            kind,
            cause: cause.into(),
        }
    }

    /// An error that running again will not mend.
    pub fn failed(cause: impl Into<Box<dyn error::Error + Send + Sync>>) -> Self {
        Self::new(ErrorKind::Failed, cause)
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error of this type behind it, such as a provider's, if there is one.
    pub fn cause_as<T: error::Error + 'static>(&self) -> Option<&T> {
        let cause: &dyn error::Error = &*self.cause;
        iter::successors(Some(cause), |it| it.source()).find_map(|it| it.downcast_ref())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)
    }
}

impl error::Error for Error {
    fn source(&self) -> Option<&(dyn error::Error + 'static)> {
        // The cause's own message is this error's, so the chain goes on below it.
        self.cause.source()
    }
}

impl From<paysluice_schema::ShapeError> for Error {
    fn from(error: paysluice_schema::ShapeError) -> Self {
        Self::failed(error)
    }
}
