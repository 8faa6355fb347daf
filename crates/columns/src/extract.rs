//! Finds the values of all of a table's columns in one pass over a record.

use std::sync::Once;

use paysluice_json::{Kind as JsonKind, PathTree, Value};
use paysluice_schema::{Column, Currency, Field};

use crate::{
    Definition, Row,
    convert::{Mismatch, currency},
    path::{Path, Slot},
};

/// The columns that one table takes from its records.
#[derive(Debug)]
pub struct Columns {
    table: String,
    definitions: Vec<Definition>,
    /// One for each definition.
    sources: Vec<Source>,
    paths: PathTree<Option<Slot>>,
    slots: usize,
    exponent: fn(Currency) -> u32,
}

/// Where one column's value comes from.
#[derive(Debug)]
struct Source {
    paths: Vec<Path>,
    currencies: Vec<Slot>,
    warning: Once,
}

impl Columns {
    /// `table` is for warnings. `exponent` gives the decimal places of a currency's minor unit.
    pub fn new(table: &str, definitions: Vec<Definition>, exponent: fn(Currency) -> u32) -> Self {
        let (mut paths, mut slots) = (PathTree::<Option<Slot>>::default(), 0);
        let mut slot = |path: &str| {
            *paths.at(path).get_or_insert_with(|| {
                slots += 1;
                slots - 1
            })
        };
        let mut sources = Vec::new();
        for definition in &definitions {
            sources.push(Source {
                paths: Vec::from_iter(definition.paths.iter().map(|it| Path::parse(it, &mut slot))),
                currencies: Vec::from_iter(definition.currency_paths().iter().map(|it| slot(it))),
                warning: Once::new(),
            });
        }
        Self {
            table: table.to_owned(),
            definitions,
            sources,
            paths,
            slots,
            exponent,
        }
    }

    /// What each column is, in order.
    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The columns as a table has them.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.definitions.iter().map(Definition::field)
    }

    /// A record's cells. `own_currency` is that of its amounts, except where a column names another.
    pub fn read(&self, record: Value<'_>, own_currency: Option<Currency>) -> Row {
        let mut found = vec![None; self.slots];
        find(record, &self.paths, &mut found);
        let mut cells = Vec::with_capacity(found.iter().flatten().count());
        for (at, (definition, source)) in self.definitions.iter().zip(&self.sources).enumerate() {
            let Some(path) = source.paths.iter().find(|path| path.has_value(&found)) else {
                continue;
            };
            let currency = match source.currencies.as_slice() {
                [] => own_currency,
                slots => slots
                    .iter()
                    .find_map(|&slot| found[slot])
                    .and_then(currency),
            };
            let exponent = || currency.map(self.exponent);
            match path.cell(definition.kind, &found, record, exponent) {
                Ok(cell) => cells.push((at, cell)),
                Err(mismatch) => source.warning.call_once(|| self.warn(definition, mismatch)),
            }
        }
        Row { cells }
    }

    /// Rows that it has read, each with the compact JSON of its record, as columns.
    pub fn gather<'a>(
        &self,
        rows: impl ExactSizeIterator<Item = (&'a Row, &'a str)>,
    ) -> Vec<Column> {
        let nulls = |it: &Definition| Column::nulls(it.kind.column_type(), rows.len());
        let mut columns = Vec::from_iter(self.definitions.iter().map(nulls));
        for (at, (row, record)) in rows.enumerate() {
            row.copy_into(&mut columns, at, record);
        }
        columns
    }

    fn warn(&self, column: &Definition, mismatch: Mismatch) {
        tracing::warn!(
            "a value for `{}.{}` {mismatch}; the column is null in such rows, and `content` has the value",
            self.table,
            column.name
        );
    }
}

/// Of two fields with one name the last counts, as in `jsonb`.
fn find<'a>(object: Value<'a>, paths: &PathTree<Option<Slot>>, found: &mut [Option<Value<'a>>]) {
    for (name, value) in object.members() {
        if value.kind() != JsonKind::Null
            && let Some(inner) = paths.get(&name)
        {
            if let Some(slot) = inner.here {
                found[slot] = Some(value);
            }
            if !inner.is_leaf() {
                find(value, inner, found);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use paysluice_json::Parser;

    use super::*;

    /// The one column's cell, in a record whose own currency has two decimal places.
    fn cell(line: &'static str, json: &str) -> String {
        let exponent = |currency: Currency| if currency.as_str() == "JPY" { 0 } else { 2 };
        let columns = Columns::new("t", vec![Definition::parse(line).unwrap()], exponent);
        let mut parser = Parser::default();
        let record = parser.parse(json.as_bytes()).unwrap();
        let row = columns.read(record, "USD".parse().ok());
        let gathered = columns.gather([(&row, record.json())].into_iter());
        assert_eq!(
            columns.gather([(&row.detached(record.json()), "")].into_iter()),
            gathered
        );
        match gathered[0].get(0) {
            paysluice_schema::Value::Text(text) | paysluice_schema::Value::Json(text) => {
                text.into()
            }
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn each_kind_is_converted_exactly() {
        for (line, json, expected) in [
            ("a text", r#"{"\u0061":"\u00e9"}"#, "é"),
            ("a id", r#"{"a":{"name":"n","id":"x"}}"#, "x"),
            ("a currency", r#"{"a":"eur"}"#, "EUR"),
            ("a boolean", r#"{"a":false}"#, "Bool(false)"),
            ("a count", r#"{"a":-3}"#, "Int(-3)"),
            (
                "a time",
                r#"{"a":86400}"#,
                "Timestamp(1970-01-02T00:00:00Z)",
            ),
            (
                "a money",
                r#"{"a":9007199254740993}"#,
                "Decimal(90071992547409.93)",
            ),
            (
                "a money:b.c",
                r#"{"a":500,"b":{"c":"jpy"}}"#,
                "Decimal(500)",
            ),
            ("a money:c", r#"{"a":0}"#, "Decimal(0)"),
            ("a money_text", r#"{"a":"0.25"}"#, "Decimal(0.0025)"),
            ("a number", r#"{"a":6.1e-05}"#, "Decimal(0.000061)"),
            ("a number_text", r#"{"a":".5"}"#, "Decimal(0.5)"),
            ("a json", r#"{"a":{"b": 1}}"#, r#"{"b":1}"#),
            ("a text b.c d?", r#"{"b":{"c":null},"d":"old"}"#, "old"),
            ("a text b.c d?", r#"{"d":"old","b":{"c":"new"}}"#, "new"),
            (
                "a money b[].c",
                r#"{"b":[{"c":150},{"c":-1}]}"#,
                "Decimal(1.49)",
            ),
            ("a money b[].c", r#"{"b":[]}"#, "Decimal(0)"),
            ("a text b+c", r#"{"c":"Roe","b":"Ada"}"#, "Ada Roe"),
        ] {
            assert_eq!(cell(line, json), expected, "{line} of {json}");
        }
    }

    #[test]
    fn what_does_not_fit_is_null_and_never_rounded() {
        for (line, json) in [
            ("a text", r#"{"a":7}"#),
            ("a text a.b", r#"{"a":["b","c"]}"#),
            ("a id", r#"{"a":{}}"#),
            ("a money b[].c", r#"{"b":[{"c":150},{"c":"1"}]}"#),
            ("a boolean", r#"{"a":"true"}"#),
            ("a count", r#"{"a":1.5}"#),
            ("a time", r#"{"a":1767225600000}"#),
            ("a money", r#"{"a":"100"}"#),
            ("a money:c", r#"{"a":100}"#),
            ("a money_text", r#"{"a":"0.00000001"}"#),
            ("a number", r#"{"a":0.0000000001}"#),
            ("a number", r#"{"a":1e999999999}"#),
            ("a number", r#"{"a":"1"}"#),
        ] {
            assert_eq!(cell(line, json), "Null", "{line} of {json}");
        }
    }
}
