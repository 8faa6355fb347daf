use std::fmt;

use paysluice_flow::{Error, ErrorKind};

/// One thing that a check found. It displays as one line that starts with its verdict.
#[derive(Debug)]
pub enum Finding {
    /// This works.
    Works(String),
    /// A limit that the user may have chosen, and how to lift it.
    Note(String),
    /// A run would fail for this reason, which comes with the step that mends it.
    Failed(Error),
}

impl Finding {
    /// What kind of failure it is, if it is one.
    pub fn failure(&self) -> Option<ErrorKind> {
        match self {
            Self::Failed(error) => Some(error.kind()),
            Self::Works(_) | Self::Note(_) => None,
        }
    }

    /// A failure that waiting will not mend.
    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::Failed(Error::failed(message.into()))
    }

    /// A failure from a provider's error, with more said before and after it.
    pub(crate) fn from_error(before: &str, error: impl Into<Error>, after: &str) -> Self {
        let error = error.into();
        Self::Failed(Error::new(error.kind(), format!("{before}{error}{after}")))
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Works(text) => write!(f, "ok      {text}"),
            Self::Note(text) => write!(f, "note    {text}"),
            Self::Failed(error) => write!(f, "FAILED  {error}"),
        }
    }
}
