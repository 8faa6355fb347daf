//! Typed reading of one block's options. What nobody reads is refused.

use paysluice_flow::InvalidOption;
use std::collections::HashSet;

use crate::{
    coerce::FromNode,
    error::{Error, Position, Result},
    names::{self, listed, suggestion},
    tree::{Entry, Node, Object, Value},
};

#[derive(Clone)]
pub(crate) struct Options {
    /// Whose options these are, for messages.
    owner: &'static str,
    at: Position,
    unread: Object,
    /// The options asked for so far, and where those that were set stand.
    known: Vec<(&'static str, Option<Position>)>,
}

impl Options {
    pub(crate) fn new(owner: &'static str, node: Node) -> Result<Self> {
        match node.value {
            Value::Object(unread) => Ok(Self {
                owner,
                at: node.at,
                unread,
                known: Vec::new(),
            }),
            _ => Err(node
                .at
                .error(format!("{owner} must be a block of options in `{{ }}`"))),
        }
    }

    /// Options from the command line, with none set yet.
    pub(crate) fn outside(owner: &'static str) -> Self {
        Self {
            owner,
            at: Position::Outside,
            unread: Object::new(),
            known: Vec::new(),
        }
    }

    /// Sets an option, in place of any earlier value.
    pub(crate) fn insert(&mut self, name: &str, text: &str) {
        let (key, node) = (self.at, Node::text(self.at, text));
        self.unread.insert(name.to_owned(), Entry { key, node });
    }

    /// The remaining options, as those of the plugin that the block turned out to name.
    pub(crate) fn for_plugin(self, owner: &'static str) -> Self {
        let known = Vec::new();
        Self {
            owner,
            known,
            ..self
        }
    }

    /// The name of the plugin, or else of the block.
    pub(crate) fn owner(&self) -> &'static str {
        self.owner
    }

    /// Whether an option that was read had a value.
    pub(crate) fn was_set(&self, name: &str) -> bool {
        let mut known = self.known.iter();
        known.any(|(own, at)| *own == name && at.is_some())
    }

    /// Where the block starts.
    pub(crate) fn at(&self) -> Position {
        self.at
    }

    pub(crate) fn unread(&mut self) -> &mut Object {
        &mut self.unread
    }

    /// An option's value. `null` counts as not set.
    pub(crate) fn get<T: FromNode>(&mut self, name: &'static str) -> Result<Option<T>> {
        let node = self.take(name);
        node.map(|node| T::from_node(node).map_err(|kind| self.must(name, kind)))
            .transpose()
    }

    /// An option that has had several names. The first name that is set wins.
    pub(crate) fn get_any<T: FromNode>(&mut self, names: &[&'static str]) -> Result<Option<T>> {
        names
            .iter()
            .try_fold(None, |found, name| Ok(found.or(self.get(name)?)))
    }

    pub(crate) fn require<T: FromNode>(&mut self, name: &'static str) -> Result<T> {
        self.get(name)?.ok_or_else(|| self.missing(name))
    }

    /// Hands an option, if it is set, to a builder's setter.
    pub(crate) fn apply<T: FromNode, Builder>(
        &mut self,
        name: &'static str,
        builder: Builder,
        setter: impl FnOnce(Builder, T) -> Result<Builder, InvalidOption>,
    ) -> Result<Builder> {
        match self.get(name)? {
            Some(value) => self.check(setter(builder, value)),
            None => Ok(builder),
        }
    }

    /// Puts an option, if it is set, in the place of its default.
    pub(crate) fn fill<T: FromNode>(&mut self, name: &'static str, place: &mut T) -> Result<()> {
        if let Some(value) = self.get(name)? {
            *place = value;
        }
        Ok(())
    }

    /// One of a few words, in any letter case.
    pub(crate) fn choice<T: Copy>(
        &mut self,
        name: &'static str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>> {
        let Some(written) = self.get::<String>(name)? else {
            return Ok(None);
        };
        let words = || choices.iter().map(|(word, _)| *word);
        match words().position(|word| word.eq_ignore_ascii_case(&written)) {
            Some(index) => Ok(Some(choices[index].1)),
            None => {
                let hint = suggestion(&written, words());
                Err(self.must(name, &format!("one of: {}{hint}", listed(words()))))
            }
        }
    }

    /// Accepts options that cannot change the result.
    pub(crate) fn ignore(&mut self, names: &[&'static str]) {
        for name in names {
            self.take(name);
        }
    }

    /// Accepts an option whose author may expect something of it, and warns that nothing happens.
    pub(crate) fn ignore_with_warning(&mut self, name: &'static str, advice: &str) {
        if self.take(name).is_some() {
            tracing::warn!("{}: `{name}` has no effect; {advice}", self.owner);
        }
    }

    /// Refuses one of SeaTunnel's options that we do not honour.
    pub(crate) fn unsupported(&mut self, name: &'static str, instead: &str) -> Result<()> {
        match take(&mut self.unread, name) {
            Some(Entry { key, node }) if !matches!(node.value, Value::Null) => Err(key.error(
                format!("{}: `{name}` is not supported; {instead}", self.owner),
            )),
            _ => Ok(()),
        }
    }

    /// Where an option that was read stands, or else the block.
    pub(crate) fn position(&self, name: &str) -> Position {
        let mut known = self.known.iter();
        let found = known.find_map(|(own, at)| at.filter(|_| *own == name));
        found.unwrap_or(self.at)
    }

    /// Places a configuration's complaint at the option that it is about.
    pub(crate) fn refuse(&self, invalid: InvalidOption) -> Error {
        self.position(invalid.option)
            .error(format!("{}: {invalid}", self.owner))
    }

    pub(crate) fn check<T>(&self, outcome: Result<T, InvalidOption>) -> Result<T> {
        outcome.map_err(|invalid| self.refuse(invalid))
    }

    pub(crate) fn must(&self, name: &'static str, be: &str) -> Error {
        self.refuse(InvalidOption::new(name, format!("must be {be}")))
    }

    /// Refuses the first option that was not asked for.
    pub(crate) fn finish(&self) -> Result<()> {
        match self.leftovers().next() {
            Some(leftover) => Err(self.unknown(&leftover)),
            None => Ok(()),
        }
    }

    pub(crate) fn unknown(&self, leftover: &Leftover) -> Error {
        leftover.at.error(format!(
            "{} has no option {}{}; it takes: {}",
            self.owner,
            leftover.shown(),
            suggestion(&leftover.name, self.known()),
            listed(self.known()),
        ))
    }

    pub(crate) fn known(&self) -> impl Iterator<Item = &'static str> {
        let mut seen = HashSet::new();
        let names = self.known.iter().map(|(name, _)| *name);
        names.filter(move |name| seen.insert(*name))
    }

    /// The options that were not asked for, with nested ones in their dotted form.
    pub(crate) fn leftovers(&self) -> impl Iterator<Item = Leftover> {
        self.unread.iter().map(|(name, entry)| {
            let (mut name, mut entry) = (name.clone(), entry);
            while let Value::Object(inner) = &entry.node.value
                && let Some((inner_name, inner_entry)) = inner.first()
                && self.known().any(|known| below(known, &name).is_some())
            {
                name = format!("{name}.{inner_name}");
                entry = inner_entry;
            }
            Leftover {
                name,
                at: entry.key,
            }
        })
    }

    fn take(&mut self, name: &'static str) -> Option<Node> {
        let node = take(&mut self.unread, name)
            .map(|entry| entry.node)
            .filter(|node| !matches!(node.value, Value::Null));
        self.known.push((name, node.as_ref().map(|node| node.at)));
        node
    }

    /// The error for an option that is a misspelling of `meant`.
    pub(crate) fn typo(&self, leftover: &Leftover, meant: &str) -> Error {
        let (owner, written) = (self.owner, leftover.shown());
        leftover.at.error(format!(
            "{owner} has no option {written} (did you mean `{meant}`?)"
        ))
    }

    /// The error for a required option that is not set.
    pub(crate) fn missing(&self, name: &'static str) -> Error {
        let typo = self
            .leftovers()
            .find(|leftover| names::closest(&leftover.name, [name]).is_some());
        match typo {
            Some(typo) => self.typo(&typo, name),
            None => self
                .at
                .error(format!("{} needs the option `{name}`", self.owner)),
        }
    }
}

/// An option that nobody asked for.
pub(crate) struct Leftover {
    pub(crate) name: String,
    pub(crate) at: Position,
}

impl Leftover {
    pub(crate) fn shown(&self) -> String {
        self.at.show(&self.name)
    }
}

/// The `b.c` of the option `a.b.c` below the key `a`.
fn below<'a>(option: &'a str, key: &str) -> Option<&'a str> {
    option.strip_prefix(key)?.strip_prefix('.')
}

/// Removes the option `a.b` in both its forms: the literal key, which wins, and `a { b }`.
fn take(object: &mut Object, name: &str) -> Option<Entry> {
    let mut found = object.shift_remove(name);
    object.retain(
        |key, entry| match (below(name, key), &mut entry.node.value) {
            (Some(rest), Value::Object(inner)) => {
                let nested = take(inner, rest);
                found = found.take().or(nested);
                !inner.is_empty()
            }
            _ => true,
        },
    );
    found
}
