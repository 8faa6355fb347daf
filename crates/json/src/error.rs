use std::fmt;

use crate::{Kind, MAX_DEPTH};

/// JSON that is not what the caller asked for. It never quotes the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Error {
    /// The field at fault, if it was reached by name.
    pub field: Option<&'static str>,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with some JSON. The message continues a sentence about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    /// The input is not one JSON value in UTF-8.
    #[error("is not valid JSON")]
    Syntax,
    /// The input is nested beyond [`MAX_DEPTH`].
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    /// A required field is absent or null.
    #[error("is missing")]
    Missing,
    /// A field that was asked for stands twice in its object.
    #[error("appears twice")]
    Duplicate,
    /// The value is of another kind.
    #[error("is not {0}")]
    Not(Kind),
    /// The value is no integer, or the type asked for cannot hold it.
    #[error("is not a whole number in the expected range")]
    NotAnInteger,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.field {
            Some(field) => write!(f, "`{field}` {}", self.problem),
            None => write!(f, "it {}", self.problem),
        }
    }
}

impl std::error::Error for Error {}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self {
            field: None,
            problem,
        }
    }
}
