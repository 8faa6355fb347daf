//! What a test can get wrong when it changes or inspects an account.

use std::fmt;

/// A name or an id that the simulator cannot act on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mistake {
    /// No Stripe resource has this name.
    Resource(String),
    /// The resource has no nested list of this name.
    List(String),
    /// No object or row has this id.
    Id(String),
    /// Stripe deletes no object of this resource.
    Undeletable(&'static str),
}

impl fmt::Display for Mistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(name) => write!(out, "no resource is named {name}; use its path"),
            Self::List(name) => write!(out, "the resource has no nested list named {name}"),
            Self::Id(id) => write!(out, "nothing has the id {id}"),
            Self::Undeletable(path) => write!(out, "Stripe deletes no {path}; change the status"),
        }
    }
}

impl std::error::Error for Mistake {}
