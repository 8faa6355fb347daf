//! The types that options have. As in SeaTunnel, `"100"` is a number and `100` is text when needed.

use secrecy::SecretString;

use crate::{
    error::Position,
    tree::{Entry, Node, Value},
};

/// A type that an option can have. The error completes "must be …".
pub(crate) trait FromNode: Sized {
    fn from_node(node: Node) -> Result<Self, &'static str>;
}

impl FromNode for Node {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        Ok(node)
    }
}

impl FromNode for String {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        match node.value {
            Value::Text(text) => Ok(text),
            _ => Err("text, not a list or a block"),
        }
    }
}

impl FromNode for SecretString {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        String::from_node(node).map(Self::from)
    }
}

fn parsed<T: std::str::FromStr>(node: Node) -> Option<T> {
    let text = String::from_node(node).ok()?;
    text.trim().to_ascii_lowercase().parse().ok()
}

impl FromNode for bool {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        parsed(node).ok_or("true or false")
    }
}

impl FromNode for i64 {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        parsed(node).ok_or("a whole number that fits 64 bits")
    }
}

impl FromNode for f64 {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        parsed(node).ok_or("a number")
    }
}

/// A list, or text with commas between its items.
impl<T: FromNode> FromNode for Vec<T> {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        let items = match node.value {
            Value::List(items) => items,
            Value::Text(text) => match crate::variables::list(&text, node.at) {
                Some(items) => items,
                None => text
                    .split(',')
                    .map(|item| Node::text(node.at, item.trim()))
                    .collect(),
            },
            _ => return Err("a list in `[ ]`"),
        };
        let items = items.into_iter().map(T::from_node);
        items.collect::<Result<_, _>>().or(Err("a list of names"))
    }
}

/// Text and where it stands.
pub(crate) struct Located {
    pub(crate) text: String,
    pub(crate) at: Position,
}

impl FromNode for Located {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        let at = node.at;
        String::from_node(node).map(|text| Self { text, at })
    }
}

/// A list of texts, or a single text. Unlike with a `Vec`, commas do not split that text.
pub(crate) struct OneOrMore(pub(crate) Vec<String>);

impl FromNode for OneOrMore {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        match node.value {
            Value::Text(text) => Ok(Self(vec![text])),
            _ => Vec::from_node(node).map(Self),
        }
    }
}

/// The keys and texts of a block, in order.
#[derive(Default)]
pub(crate) struct Pairs(pub(crate) Vec<(String, String)>);

impl FromNode for Pairs {
    fn from_node(node: Node) -> Result<Self, &'static str> {
        const KIND: &str = "a block of `name = text` pairs";
        let Value::Object(object) = node.value else {
            return Err(KIND);
        };
        let pair = |(name, entry): (_, Entry)| Ok((name, String::from_node(entry.node)?));
        let pairs: Result<_, &str> = object.into_iter().map(pair).collect();
        pairs.map(Self).or(Err(KIND))
    }
}
