//! One column, from its line of data.

use paysluice_schema::{Field, Type};

/// What a column holds, and how the record spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A string.
    Text,
    /// A string, or an object whose `id` is one.
    Id,
    /// A currency's code in any case. The column has it in capitals.
    Currency,
    /// True or false.
    Boolean,
    /// An integer that is neither money nor a time.
    Count,
    /// Unix seconds.
    Time,
    /// An integer of minor units. The column has currency units.
    Money,
    /// The same as a string, which may have a fraction.
    MoneyText,
    /// A number that needs no conversion, such as a rate.
    Number,
    /// The same as a string.
    NumberText,
    /// Any value, as it is.
    Json,
}

const KINDS: [(&str, Kind); 11] = [
    ("text", Kind::Text),
    ("id", Kind::Id),
    ("currency", Kind::Currency),
    ("boolean", Kind::Boolean),
    ("count", Kind::Count),
    ("time", Kind::Time),
    ("money", Kind::Money),
    ("money_text", Kind::MoneyText),
    ("number", Kind::Number),
    ("number_text", Kind::NumberText),
    ("json", Kind::Json),
];

impl Kind {
    pub(crate) fn column_type(self) -> Type {
        match self {
            Self::Text | Self::Id | Self::Currency => Type::Text,
            Self::Boolean => Type::Bool,
            Self::Count => Type::Int,
            Self::Time => Type::Timestamp,
            Self::Money | Self::MoneyText | Self::Number | Self::NumberText => Type::Decimal,
            Self::Json => Type::Json,
        }
    }
}

/// A column's name, its kind and where its value stands.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// Its name.
    pub name: &'static str,
    /// What it holds.
    pub kind: Kind,
    /// For money: the paths of its currency, if that is not the record's own. For an id: the table
    /// that it points to, if that matters.
    pub qualifiers: Vec<&'static str>,
    /// Names joined by dots. The first path that has a value counts. `a+b` is two texts with a space
    /// between them, and `a[].b` the sum of `b` over the array `a`.
    pub paths: Vec<&'static str>,
}

/// A line that defines no column.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not NAME KIND [PATH…] with a known kind")]
pub struct BadDefinition(&'static str);

impl Definition {
    /// Reads `NAME KIND[:QUALIFIER,…] [PATH…]`. With no path, the name is the path. A `?` after a
    /// path only tells a reader that it is an old version's.
    ///
    /// # Errors
    /// If the kind is missing or unknown.
    pub fn parse(line: &'static str) -> Result<Self, BadDefinition> {
        let plain = |path: &'static str| path.trim_end_matches('?');
        let mut words = line.split_whitespace();
        let (name, kind) = words.next().zip(words.next()).ok_or(BadDefinition(line))?;
        let (kind, qualifiers) = kind.split_once(':').unwrap_or((kind, ""));
        let known = KINDS.iter().find(|(word, _)| *word == kind);
        let mut paths: Vec<_> = words.map(plain).collect();
        if paths.is_empty() {
            paths.push(plain(name));
        }
        Ok(Self {
            name: plain(name),
            kind: known.ok_or(BadDefinition(line))?.1,
            qualifiers: qualifiers.split_terminator(',').map(plain).collect(),
            paths,
        })
    }

    /// The column as a table has it.
    pub fn field(&self) -> Field {
        Field::nullable(self.name, self.kind.column_type())
    }

    /// The paths of its currency, if it has one of its own.
    pub fn currency_paths(&self) -> &[&'static str] {
        match self.kind {
            Kind::Money | Kind::MoneyText => &self.qualifiers,
            _ => &[],
        }
    }
}
