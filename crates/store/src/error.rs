use std::{error::Error as StdError, fmt::Display, ops::Deref, sync::Arc};

/// A setting that cannot work, found without reaching the database. It never quotes a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{option}` {requirement}")]
pub struct ConfigError {
    /// The option, as job files spell it.
    pub option: &'static str,
    /// What the option must be, worded to follow its name.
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

/// Why a load, or a call of an archive, failed. Its message holds no password and no row's
/// contents.
///
/// A failure of the disk, the network or TLS is its `source()`. A server's own error never is,
/// because that may quote a row.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    reason: Reason,
    source: Option<Source>,
}

/// The failures that this crate reacts to by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Reason {
    MissingPrivilege,
    Locked,
    Other,
}

/// A cause that clones of an error share. It derefs, so that `source()` gives the cause itself and
/// not the `Arc`, which a caller could not downcast.
#[derive(Clone, Debug)]
struct Source(Arc<dyn StdError + Send + Sync>);

impl Deref for Source {
    type Target = dyn StdError + Send + Sync;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            reason: Reason::Other,
            source: None,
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
            reason: Reason::MissingPrivilege,
            ..Self::failed(message)
        }
    }

    /// Attaches a cause, which must hold no secret and nothing of a row.
    pub(crate) fn caused_by(self, cause: impl StdError + Send + Sync + 'static) -> Self {
        Self {
            source: Some(Source(Arc::new(cause))),
            ..self
        }
    }

    /// If a privilege was missing, replaces the server's bare refusal with this message.
    pub(crate) fn if_denied(self, message: impl Into<String>) -> Self {
        if self.reason == Reason::MissingPrivilege {
            Self::failed(message)
        } else {
            self
        }
    }

    pub(crate) fn locked() -> Self {
        let message = "another run or program holds a lock that this run needs; run again when it has finished";
        Self {
            reason: Reason::Locked,
            ..Self::new(ErrorKind::Unavailable, message)
        }
    }

    pub(crate) fn is_locked(&self) -> bool {
        self.reason == Reason::Locked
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

    /// This is not `Unavailable`, because running again blindly could load the rows twice.
    pub(crate) fn unconfirmed_commit(self) -> Self {
        Self {
            kind: ErrorKind::Failed,
            ..self.during("the commit was not confirmed, so look whether the rows arrived")
        }
    }

    pub(crate) fn ended() -> Self {
        Self::failed("the transaction is not open")
    }

    /// Puts what was being done before the message.
    pub(crate) fn during(self, step: impl Display) -> Self {
        let message = format!("{step}: {self}");
        self.reworded(message)
    }

    /// Puts the next step after the message.
    pub(crate) fn advising(self, advice: &str) -> Self {
        let message = format!("{self}; {advice}");
        self.reworded(message)
    }

    /// An error that has been explained is final: callers neither retry it nor replace its message.
    fn reworded(self, message: String) -> Self {
        Self {
            message,
            reason: Reason::Other,
            ..self
        }
    }

    /// What the caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

impl Eq for Error {}

impl From<paysluice_schema::ShapeError> for Error {
    fn from(error: paysluice_schema::ShapeError) -> Self {
        Self::failed(error.to_string()).caused_by(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(_: tokio::task::JoinError) -> Self {
        Self::failed("a database task stopped unexpectedly")
    }
}
