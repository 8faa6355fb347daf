/// A setting that cannot work, found without reaching the database. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{option}` {requirement}")]
pub struct ConfigError {
    /// The option, as job files spell it.
    pub option: &'static str,
    /// The rest of the sentence.
    pub requirement: String,
}

impl ConfigError {
    pub(crate) fn new(option: &'static str, requirement: impl Into<String>) -> Self {
        Self {
            option,
            requirement: requirement.into(),
        }
    }
}

/// What the caller can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The load and the database do not go together: a table is missing, or a column would round.
    Mismatch,
    /// Another writer holds a lock, or the server is away. The same load may succeed later.
    Unavailable,
    /// Anything else.
    Failed,
}

/// Why a load, or a call of an archive, failed. Its message holds no password and no row's contents.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }

    pub(crate) fn mismatch(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Mismatch, message)
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn locked() -> Self {
        Self::new(
            ErrorKind::Unavailable,
            "another run or program holds a lock that this run needs; run again when it has finished",
        )
    }

    pub(crate) fn ended() -> Self {
        Self::failed("the transaction is not open")
    }

    /// Says what was being done.
    pub(crate) fn during(self, step: impl std::fmt::Display) -> Self {
        Self::new(self.kind, format!("{step}: {}", self.message))
    }

    /// Says what to do next.
    pub(crate) fn advising(self, advice: &str) -> Self {
        Self::new(self.kind, format!("{}; {advice}", self.message))
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<paysluice_schema::ShapeError> for Error {
    fn from(error: paysluice_schema::ShapeError) -> Self {
        Self::failed(error.to_string())
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::failed("a database task stopped unexpectedly")
    }
}
