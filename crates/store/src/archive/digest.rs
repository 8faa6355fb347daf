//! Tells whether two sets of rows are the same, in any order, without keeping either.

use std::hash::{DefaultHasher, Hasher};

use paysluice_json::Parser;
use paysluice_schema::{Batch, Value};

use super::pairing::spell;

/// How JSON is compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Json {
    /// This is far quicker, and enough for two reads from the database.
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
        let mut spelling = String::new();
        for row in 0..rows.len() {
            spelling.clear();
            for value in rows.row(row) {
                let value = match value {
                    Value::Json(text) if self.json == Json::AsText => Value::Text(text),
                    other => other,
                };
                spell(&mut spelling, &mut self.parser, value);
            }
            let mut hasher = DefaultHasher::new();
            hasher.write(spelling.as_bytes());
            self.sum = self.sum.wrapping_add(hasher.finish());
        }
    }

    pub(super) fn matches(&self, other: &Self) -> bool {
        self.sum == other.sum
    }
}
