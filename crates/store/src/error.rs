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
    /// Whether the role lacks a privilege.
    is_denied: bool,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            is_denied: false,
        }
    }

    pub(crate) fn mismatch(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Mismatch, message)
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Self {
            is_denied: true,
            ..Self::failed(message)
        }
    }

    /// Says what was refused and what to do, in place of a bare lack of a privilege.
    pub(crate) fn if_denied(self, message: impl Into<String>) -> Self {
        if self.is_denied {
            Self::failed(message)
        } else {
            self
        }
    }

    pub(crate) fn locked() -> Self {
        Self::new(
            ErrorKind::Unavailable,
            "another run or program holds a lock that this run needs; run again when it has finished",
        )
    }

    pub(crate) fn unanswered_login() -> Self {
        Self::new(
            ErrorKind::Unavailable,
            "the server did not answer in time; check the host, the port and any firewall",
        )
    }

    pub(crate) fn silent_server() -> Self {
        Self::new(
            ErrorKind::Unavailable,
            "the server stopped answering; check the network and any proxy or pooler, and run again",
        )
    }

    /// Running again blindly could load the rows twice.
    pub(crate) fn unconfirmed_commit(self) -> Self {
        Self::failed(format!(
            "the commit was not confirmed, so look whether the rows arrived: {self}"
        ))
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
