use std::{fmt, io, sync::Arc};

use crate::names::{HIDDEN, SecretValues, shown};

/// Where something was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Position {
    /// In the job's text. Both count from 1; columns count characters.
    Text {
        line: usize,
        column: usize,
        /// Whether no white space lies between a secret option's value and here. What was parsed
        /// here may then be the rest of a secret that needed quotes.
        may_be_secret: bool,
    },
    /// On the command line, or nowhere in particular.
    Outside,
}

impl Position {
    /// A name that stands here, as a message may show it.
    pub(crate) fn show(self, name: &str) -> String {
        match self {
            Self::Text {
                may_be_secret: true,
                ..
            } => HIDDEN.to_owned(),
            _ => shown(name),
        }
    }

    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error {
            file: None,
            at: self,
            message: message.into(),
            source: None,
        }
    }
}

/// Why a job cannot run as written.
///
/// The message is complete: `FILE:LINE:COLUMN: cause; next step`. It names options, plugins and
/// variables, and never quotes a line of the job or a value that may be secret. If a file could not
/// be read, the system's error is its `source()`.
#[derive(Clone, Debug)]
pub struct Error {
    file: Option<String>,
    at: Position,
    message: String,
    source: Option<Arc<io::Error>>,
}

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Position::Outside.error(message)
    }

    pub(crate) fn caused_by(self, cause: io::Error) -> Self {
        Self {
            source: Some(Arc::new(cause)),
            ..self
        }
    }

    pub(crate) fn hiding(self, secrets: &SecretValues) -> Self {
        Self {
            message: secrets.hide_in(self.message),
            ..self
        }
    }

    pub(crate) fn in_file(self, file: &str) -> Self {
        Self {
            file: Some(file.to_owned()),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.at) {
            (Some(file), Position::Text { line, column, .. }) => {
                write!(f, "{file}:{line}:{column}: ")?
            }
            (Some(file), Position::Outside) => write!(f, "{file}: ")?,
            (None, _) => {}
        }
        f.write_str(&self.message)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.file == other.file && self.at == other.at && self.message == other.message
    }
}

impl Eq for Error {}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

impl From<Error> for paysluice_flow::Error {
    fn from(error: Error) -> Self {
        Self::new(paysluice_flow::ErrorKind::InvalidJob, error)
    }
}
