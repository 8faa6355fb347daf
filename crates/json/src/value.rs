use std::{borrow::Cow, fmt, iter, ops::Range, str::FromStr};

use memchr::memchr;

use crate::{
    Error, Problem,
    compact::{Document, Node},
    escapes::unescape,
};

/// The six kinds of JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Null => "null",
            Self::Bool => "true or false",
            Self::Number => "a number",
            Self::String => "a string",
            Self::Array => "an array",
            Self::Object => "an object",
        })
    }
}

/// A value inside validated JSON. `Debug` shows only its kind.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    /// Its nodes start with this value's own.
    document: Document<'a>,
    field: Option<&'static str>,
}

/// What an object holds under one name, if anything.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    name: &'static str,
    value: Option<Value<'a>>,
}

impl<'a> Field<'a> {
    /// The name that was asked for.
    pub fn name(self) -> &'static str {
        self.name
    }

    /// Whether the object has the key, even with a null.
    pub fn is_present(self) -> bool {
        self.value.is_some()
    }

    /// The value, unless it is absent or null.
    pub fn optional(self) -> Option<Value<'a>> {
        self.value.filter(|value| value.kind() != Kind::Null)
    }

    /// The value.
    ///
    /// # Errors
    /// If it is absent or null.
    pub fn required(self) -> Result<Value<'a>, Error> {
        self.optional().ok_or(Error {
            field: Some(self.name),
            problem: Problem::Missing,
        })
    }

    /// The value as a string, unless it is absent or null.
    ///
    /// # Errors
    /// If it is of another kind.
    pub fn optional_text(self) -> Result<Option<Cow<'a, str>>, Error> {
        self.optional().map(Value::text).transpose()
    }
}

impl<'a> Value<'a> {
    pub(crate) fn root(document: Document<'a>) -> Self {
        Self {
            document,
            field: None,
        }
    }

    /// The value's own text, with no white space between its tokens.
    #[inline]
    pub fn json(self) -> &'a str {
        self.document.text.get(self.span()).unwrap_or("")
    }

    /// Where its text lies in that of a value around it.
    #[inline]
    pub fn bytes_in(self, outer: Self) -> Range<usize> {
        let (span, start) = (self.span(), outer.span().start);
        span.start.saturating_sub(start)..span.end.saturating_sub(start)
    }

    /// Which kind of value this is.
    #[inline]
    pub fn kind(self) -> Kind {
        match self.document.text.as_bytes().get(self.span().start) {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') => Kind::Null,
            _ => Kind::Number,
        }
    }

    /// The string, unescaped. Half of a surrogate pair, which is what is left of an emoji that was
    /// cut in two, becomes U+FFFD.
    ///
    /// # Errors
    /// If this is no string.
    pub fn text(self) -> Result<Cow<'a, str>, Error> {
        let quoted = self.expect_kind(Kind::String)?.json();
        let inside = quoted.strip_prefix('"').and_then(|it| it.strip_suffix('"'));
        Ok(unescape(inside.unwrap_or_default()))
    }

    /// The integer. One with a fraction or an exponent is none.
    ///
    /// # Errors
    /// If this is no integer, or `T` cannot hold it.
    pub fn integer<T: FromStr + Into<i128>>(self) -> Result<T, Error> {
        self.json()
            .parse()
            .map_err(|_| self.error(Problem::NotAnInteger))
    }

    /// The boolean.
    ///
    /// # Errors
    /// If this is none.
    pub fn boolean(self) -> Result<bool, Error> {
        Ok(self.expect_kind(Kind::Bool)?.json() == "true")
    }

    /// The items of an array.
    ///
    /// # Errors
    /// If this is no array.
    pub fn items(self) -> Result<impl Iterator<Item = Value<'a>>, Error> {
        Ok(self.expect_kind(Kind::Array)?.children())
    }

    /// The keys and values of an object, in order and with any duplicates.
    ///
    /// # Errors
    /// If this is no object.
    pub fn entries(self) -> Result<impl Iterator<Item = (Value<'a>, Value<'a>)>, Error> {
        let mut children = self.expect_kind(Kind::Object)?.children();
        Ok(iter::from_fn(move || children.next().zip(children.next())))
    }

    /// The names and values of an object's fields, in order. Any other value has none.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Value<'a>)> {
        let is_object = self.kind() == Kind::Object;
        let (mut children, mut names) = (self.children(), Names::within(self));
        iter::from_fn(move || {
            let (key, value) = (children.next().filter(|_| is_object)?, children.next()?);
            Some((names.of(key), value))
        })
    }

    /// The first field of this name, unless it is null or this is no object.
    pub fn member(self, name: &str) -> Option<Value<'a>> {
        let (_, value) = self.members().find(|(own, _)| own == name)?;
        (value.kind() != Kind::Null).then_some(value)
    }

    /// Finds several fields of an object in one pass.
    ///
    /// # Errors
    /// If this is no object, or has one of the names twice.
    pub fn fields<const N: usize>(self, names: [&'static str; N]) -> Result<[Field<'a>; N], Error> {
        let mut fields = names.map(|name| Field { name, value: None });
        for (name, value) in self.expect_kind(Kind::Object)?.members() {
            let name = name.as_bytes();
            let is_named = |field: &&mut Field| {
                let wanted = field.name.as_bytes();
                wanted.first() == name.first() && wanted == name
            };
            if let Some(field) = fields.iter_mut().find(is_named) {
                let value = Value {
                    field: Some(field.name),
                    ..value
                };
                if field.value.replace(value).is_some() {
                    return Err(value.error(Problem::Duplicate));
                }
            }
        }
        Ok(fields)
    }

    pub(crate) fn nodes(self) -> &'a [Node] {
        self.document.nodes
    }

    #[inline]
    pub(crate) fn span(self) -> Range<usize> {
        let node = self.document.nodes.first();
        node.map_or(0..0, |node| node.start as usize..node.end as usize)
    }

    #[inline]
    fn children(self) -> impl Iterator<Item = Value<'a>> {
        let Document { text, nodes } = self.document;
        let mut rest = nodes.get(1..).unwrap_or_default();
        iter::from_fn(move || {
            let (nodes, after) = rest.split_at_checked(1 + rest.first()?.inner as usize)?;
            rest = after;
            Some(Value::root(Document { text, nodes }))
        })
    }

    fn expect_kind(self, kind: Kind) -> Result<Self, Error> {
        if self.kind() == kind {
            Ok(self)
        } else {
            Err(self.error(Problem::Not(kind)))
        }
    }

    fn error(self, problem: Problem) -> Error {
        Error {
            field: self.field,
            problem,
        }
    }
}

/// Reads the keys of one object, in order.
struct Names<'a> {
    /// The document's text, up to the object's end.
    text: &'a str,
    /// Escapes are rare, so one search serves many keys.
    next_escape: usize,
}

impl<'a> Names<'a> {
    #[inline]
    fn within(object: Value<'a>) -> Self {
        let text = object.document.text.get(..object.span().end);
        Self {
            text: text.unwrap_or_default(),
            next_escape: 0,
        }
    }

    #[inline]
    fn of(&mut self, key: Value<'a>) -> Cow<'a, str> {
        let Range { start, end } = key.span();
        if self.next_escape < start {
            let rest = self.text.as_bytes().get(start..).unwrap_or_default();
            self.next_escape = start + memchr(b'\\', rest).unwrap_or(rest.len());
        }
        let name = self.text.get(start + 1..end - 1).unwrap_or_default();
        if self.next_escape < end {
            unescape(name)
        } else {
            Cow::Borrowed(name)
        }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.kind())
    }
}
