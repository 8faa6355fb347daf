use std::fmt;

/// A payment provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Provider {
    Stripe,
    PayPal,
}

impl Provider {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Stripe, Self::PayPal];

    /// Its name in commands and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Stripe => "stripe",
            Self::PayPal => "paypal",
        }
    }

    /// Whether this is one of its own tables.
    pub fn owns(self, table: &str) -> bool {
        (table.split_once('_')).is_some_and(|(first, _)| first == self.name())
    }

    /// The key under which the archive remembers its `account`, `mode` or `api_version`.
    pub(crate) fn key(self, what: &str) -> String {
        format!("{}.{what}", self.name())
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stripe => "Stripe",
            Self::PayPal => "PayPal",
        })
    }
}
