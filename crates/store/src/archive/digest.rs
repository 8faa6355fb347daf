//! Tells whether two sets of rows are the same, in any order, without keeping either.

use std::hash::{DefaultHasher, Hasher};

use paysluice_json::Parser;
use paysluice_schema::{Batch, Value};

use super::equality::push_canonical;

/// How JSON is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Json {
    /// This is far quicker, and enough unless the database has reformatted one side.
    AsText,
    AsValue,
}

pub(super) struct Digest {
    json: Json,
    /// The sum of the rows' hashes. Unlike with exclusive or, equal rows do not cancel out.
    sum: u64,
    parser: Parser,
}

impl Digest {
    pub(super) fn new(json: Json) -> Self {
        Self {
            json,
            sum: 0,
            parser: Parser::default(),
        }
    }

    pub(super) fn add(&mut self, rows: &Batch) {
        (0..rows.len()).for_each(|row| self.add_row(rows.row(row)));
    }

    pub(super) fn add_row<'a>(&mut self, cells: impl Iterator<Item = Value<'a>>) {
        let mut canonical = String::new();
        for value in cells {
            let value = match value {
                Value::Json(text) if self.json == Json::AsText => Value::Text(text),
                other => other,
            };
            push_canonical(&mut canonical, &mut self.parser, value);
        }
        let mut hasher = DefaultHasher::new();
        hasher.write(canonical.as_bytes());
        self.sum = self.sum.wrapping_add(hasher.finish());
    }

    pub(super) fn matches(&self, other: &Self) -> bool {
        self.sum == other.sum
    }
}
