//! A job after substitution. Nothing here is `Debug`, since any value may be a secret.

use indexmap::IndexMap;

use crate::error::Position;

#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) at: Position,
    pub(crate) value: Value,
}

#[derive(Clone)]
pub(crate) enum Value {
    Null,
    /// Any scalar, as written. The option that reads it decides whether it is a number.
    Text(String),
    List(Vec<Node>),
    Object(Object),
}

pub(crate) type Object = IndexMap<String, Entry>;

#[derive(Clone)]
pub(crate) struct Entry {
    /// Where its key stands.
    pub(crate) key: Position,
    pub(crate) node: Node,
}

impl Node {
    pub(crate) fn text(at: Position, text: impl Into<String>) -> Self {
        Self {
            at,
            value: Value::Text(text.into()),
        }
    }

    /// Takes a later value for the same key: objects merge, and anything else replaces.
    pub(crate) fn overlay(&mut self, later: Self) {
        match (&mut self.value, later.value) {
            (Value::Object(own), Value::Object(later)) => merge(own, later),
            (_, value) => *self = Self { value, ..later },
        }
    }
}

pub(crate) fn merge(object: &mut Object, later: Object) {
    for (name, entry) in later {
        match object.get_mut(&name) {
            Some(own) => own.node.overlay(entry.node),
            None => {
                object.insert(name, entry);
            }
        }
    }
}
