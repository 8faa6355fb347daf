//! An object as it is about to be written: its shape, and what differs from that.
//!
//! Lists are written from this straight to text. No tree is built for the fields of a shape.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::mem::take;

use serde_json::Value;

use super::shape::{Field, Filling, Node, Shape};

/// What goes between two members, down to the deepest level that is indented.
const BREAK: &str = ",\n                                                                ";

#[derive(Clone, Copy)]
pub(super) enum Layout {
    Compact,
    /// Indented as an element of a list's `data`.
    Listed,
}

pub(super) enum Json<'a> {
    Value(Cow<'a, Value>),
    Shaped(Box<Shaped<'a>>),
    Object(Vec<(Cow<'a, str>, Json<'a>)>),
    Array(Vec<Json<'a>>),
}

pub(super) struct Shaped<'a> {
    shape: &'static Shape,
    filling: Filling,
    /// These take the place of the shape's fields. `None` leaves one out.
    fields: BTreeMap<&'a str, Option<Json<'a>>>,
    /// The shape's hidden fields that have been expanded.
    revealed: Vec<&'static str>,
}

impl<'a> Json<'a> {
    pub(super) fn shaped(shape: &'static Shape, filling: Filling) -> Self {
        Self::Shaped(Box::new(Shaped {
            shape,
            filling,
            fields: BTreeMap::new(),
            revealed: Vec::new(),
        }))
    }

    pub(super) fn of(value: impl Into<Value>) -> Self {
        Self::Value(Cow::Owned(value.into()))
    }

    pub(super) fn object(fields: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        let fields = fields.into_iter().map(|(name, json)| (name.into(), json));
        Self::Object(fields.collect())
    }

    pub(super) fn set(&mut self, name: &'a str, value: Self) {
        match self {
            Self::Shaped(shaped) => drop(shaped.fields.insert(name, Some(value))),
            Self::Value(object) => object.to_mut()[name] = value.into_value(),
            Self::Object(fields) => {
                fields.retain(|(known, _)| known != name);
                fields.push((name.into(), value));
            }
            Self::Array(_) => {}
        }
    }

    pub(super) fn remove(&mut self, name: &'a str) {
        match self {
            Self::Shaped(shaped) => drop(shaped.fields.insert(name, None)),
            Self::Value(object) => drop(object.to_mut().as_object_mut().map(|it| it.remove(name))),
            Self::Object(fields) => fields.retain(|(known, _)| known != name),
            Self::Array(_) => {}
        }
    }

    /// Makes the members of a plain object or array replaceable one by one.
    pub(super) fn split(&mut self) {
        let Self::Value(value) = self else { return };
        if !value.is_object() && !value.is_array() {
            return;
        }
        *self = match take(value).into_owned() {
            Value::Array(all) => Self::Array(all.into_iter().map(Self::of).collect()),
            Value::Object(fields) => {
                let member = |(name, value): (String, Value)| (name.into(), Self::of(value));
                Self::Object(fields.into_iter().map(member).collect())
            }
            scalar => Self::of(scalar),
        };
    }

    /// A field to change in place. A hidden one is written from now on.
    pub(super) fn reveal(&mut self, name: &str) -> Option<&mut Self> {
        self.split();
        match self {
            Self::Shaped(shaped) => shaped.reveal(name),
            Self::Object(fields) => {
                let field = fields.iter_mut().find(|(known, _)| known == name);
                field.map(|(_, json)| json)
            }
            Self::Value(_) | Self::Array(_) => None,
        }
    }

    /// One field, hidden or not, without writing the others.
    pub(super) fn field(&self, name: &str) -> Value {
        match self {
            Self::Value(object) => object[name].clone(),
            Self::Shaped(shaped) => match (shaped.fields.get(name), shaped.shape.field(name)) {
                (Some(Some(Self::Value(value))), _) => value.as_ref().clone(),
                (Some(Some(json)), _) => parse(|out| out.json(json)),
                (None, Some(field)) => parse(|out| out.node(&field.node, &shaped.filling)),
                _ => Value::Null,
            },
            Self::Object(fields) => {
                let field = fields.iter().find(|(known, _)| known == name);
                field.map_or(Value::Null, |(_, json)| parse(|out| out.json(json)))
            }
            Self::Array(_) => Value::Null,
        }
    }

    pub(super) fn into_value(self) -> Value {
        match self {
            Self::Value(value) => value.into_owned(),
            _ => parse(|out| out.json(&self)),
        }
    }

    /// As the whole body of a reply.
    pub(super) fn body(&self) -> String {
        let mut text = String::with_capacity(4_096);
        Writer::new(&mut text, Some(0)).json(self);
        text + "\n"
    }

    pub(super) fn write(&self, layout: Layout, text: &mut String) {
        let depth = match layout {
            Layout::Compact => None,
            Layout::Listed => Some(2),
        };
        Writer::new(text, depth).json(self);
    }
}

impl<'a> Shaped<'a> {
    fn reveal(&mut self, name: &str) -> Option<&mut Json<'a>> {
        let Some(field) = self.shape.field(name) else {
            return self.fields.get_mut(name)?.as_mut();
        };
        if field.is_hidden {
            self.revealed.push(&field.name);
        }
        let own = || Some(filled(&field.node, &self.filling));
        self.fields.entry(&field.name).or_insert_with(own).as_mut()
    }
}

fn filled<'a>(node: &'static Node, filling: &Filling) -> Json<'a> {
    match node {
        Node::Object(shape) => Json::shaped(shape, filling.clone()),
        Node::Array(all) => Json::Array(all.iter().map(|one| filled(one, filling)).collect()),
        Node::Fixed(_) | Node::Template(_) => Json::of(parse(|out| out.node(node, filling))),
    }
}

fn parse(write: impl FnOnce(&mut Writer)) -> Value {
    let mut text = String::with_capacity(1_024);
    write(&mut Writer::new(&mut text, None));
    serde_json::from_str(&text).unwrap_or_default()
}

struct Writer<'a> {
    text: &'a mut String,
    /// How many brackets are open, if the text is indented.
    depth: Option<usize>,
    /// Whether the innermost open bracket has no member yet.
    is_empty: bool,
}

impl<'a> Writer<'a> {
    fn new(text: &'a mut String, depth: Option<usize>) -> Self {
        Self {
            text,
            depth,
            is_empty: true,
        }
    }

    fn json(&mut self, json: &Json) {
        match json {
            Json::Value(value) => self.value(value),
            Json::Shaped(shaped) => self.shaped(shaped),
            Json::Object(fields) => {
                self.open("{");
                for (name, json) in fields {
                    self.key(name);
                    self.json(json);
                }
                self.close("}");
            }
            Json::Array(all) => self.array(all, Self::json),
        }
    }

    fn shaped(&mut self, shaped: &Shaped) {
        let mut unwritten = shaped.fields.len();
        self.open("{");
        for field in &shaped.shape.fields {
            let own = match unwritten {
                0 => None,
                _ => shaped.fields.get(field.name.as_str()),
            };
            unwritten -= usize::from(own.is_some());
            match own {
                Some(Some(json)) if self.label(field, &shaped.revealed) => self.json(json),
                None if self.label(field, &shaped.revealed) => {
                    self.node(&field.node, &shaped.filling)
                }
                _ => {}
            }
        }
        for (name, json) in shaped.fields.iter().filter(|_| unwritten > 0) {
            if let (Some(json), None) = (json, shaped.shape.field(name)) {
                self.key(name);
                self.json(json);
            }
        }
        self.close("}");
    }

    fn node(&mut self, node: &Node, filling: &Filling) {
        match node {
            Node::Fixed(text) => self.text.push_str(text),
            Node::Template(template) => template.render(filling, self.text),
            Node::Array(all) => self.array(all, |out, node| out.node(node, filling)),
            Node::Object(shape) => {
                self.open("{");
                for field in &shape.fields {
                    if self.label(field, &[]) {
                        self.node(&field.node, filling);
                    }
                }
                self.close("}");
            }
        }
    }

    fn value(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => {
                self.open("{");
                for (name, value) in fields {
                    self.key(name);
                    self.value(value);
                }
                self.close("}");
            }
            Value::Array(all) => self.array(all, Self::value),
            // Writing to a string cannot fail.
            scalar => drop(write!(self.text, "{scalar}")),
        }
    }

    fn array<T>(&mut self, all: &[T], write: impl Fn(&mut Self, &T)) {
        self.open("[");
        for one in all {
            self.separate();
            write(self, one);
        }
        self.close("]");
    }

    /// Writes the name of a shape's field, and returns whether its value is to follow.
    fn label(&mut self, field: &Field, revealed: &[&str]) -> bool {
        if field.is_hidden && !revealed.contains(&field.name.as_str()) {
            return false;
        }
        self.separate();
        self.text.push_str(&field.quoted);
        self.colon();
        true
    }

    fn key(&mut self, name: &str) {
        self.separate();
        self.value(&name.into());
        self.colon();
    }

    fn colon(&mut self) {
        self.text.push_str(match self.depth {
            Some(_) => ": ",
            None => ":",
        });
    }

    fn separate(&mut self) {
        let end = self.depth.map_or(1, |depth| BREAK.len().min(2 + 2 * depth));
        self.text.push_str(&BREAK[usize::from(self.is_empty)..end]);
        self.is_empty = false;
    }

    fn open(&mut self, bracket: &str) {
        self.text.push_str(bracket);
        self.depth = self.depth.map(|depth| depth + 1);
        self.is_empty = true;
    }

    fn close(&mut self, bracket: &str) {
        self.depth = self.depth.map(|depth| depth - 1);
        if !self.is_empty {
            // The break before a closing bracket has no comma, like that before a first member.
            self.is_empty = true;
            self.separate();
        }
        self.text.push_str(bracket);
        self.is_empty = false;
    }
}
