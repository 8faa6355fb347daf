//! JSON as a program's own type, with errors that quote none of it.

use serde::Deserialize;

use crate::{Kind, Parser, Value};

/// JSON that does not fit the type asked for. It names the field, and never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{path}` does not fit the type asked for{detail}")]
pub struct DeserializeError {
    path: String,
    detail: String,
}

/// Reads a record's compact JSON, its `content`, as a `T`.
///
/// # Errors
/// If it does not fit `T`.
pub fn deserialize<'a, T: Deserialize<'a>>(content: &'a str) -> Result<T, DeserializeError> {
    serde_json::from_str(content).map_err(|error| {
        let mut path = String::from("content");
        if let Ok(record) = Parser::default().parse(content.as_bytes()) {
            push_names(&mut path, record, error.column());
        }
        let detail = safe_part(&error.to_string()).unwrap_or_default();
        DeserializeError { path, detail }
    })
}

/// Adds the names of the fields that lead from `value` to the byte at `offset`.
fn push_names(path: &mut String, value: Value<'_>, offset: usize) {
    let holds_offset =
        |inner: &Value<'_>| (inner.span().start..=inner.span().end).contains(&offset);
    if value.kind() == Kind::Array {
        if let Some(item) = value.items().into_iter().flatten().find(holds_offset) {
            push_names(path, item, offset);
        }
    } else if let Some((name, field)) = value.members().find(|(_, field)| holds_offset(field)) {
        // Merchants choose the keys of metadata, so only what looks like a field's name is shown.
        let is_plain = name.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
        path.extend([".", if is_plain { &name } else { "*" }]);
        push_names(path, field, offset);
    }
}

/// serde quotes the value that it refuses. Only the words that come from the type are kept.
fn safe_part(message: &str) -> Option<String> {
    let (message, _) = message.rsplit_once(" at line ")?;
    if message.starts_with("missing field `") {
        return Some(format!(": {message}"));
    }
    let (found, expected) = message.rsplit_once(", expected ")?;
    let is_serdes = found.starts_with("invalid type: ") || found.starts_with("invalid value: ");
    is_serdes.then(|| format!(": expected {expected}"))
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[derive(Debug, PartialEq, Deserialize)]
    struct Record {
        lines: Vec<Line>,
        metadata: Option<HashMap<String, u8>>,
        status: Option<Status>,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    struct Line {
        count: u8,
    }

    #[derive(Debug, PartialEq, Deserialize)]
    enum Status {
        Open,
    }

    #[test]
    fn an_error_names_the_field_and_quotes_no_value() {
        let record: Record = deserialize(r#"{"lines":[{"count":2}]}"#).unwrap();
        assert_eq!(record.lines, [Line { count: 2 }]);
        for (json, path, detail) in [
            (
                r#"{"lines":[{"count":1},{"count":"Ada, expected x"}]}"#,
                ".lines.count",
                ": expected u8",
            ),
            (
                r#"{"lines":[{"count":[1]}]}"#,
                ".lines.count",
                ": expected u8",
            ),
            (
                r#"{"lines":[{"a":1}]}"#,
                ".lines",
                ": missing field `count`",
            ),
            (r#"{"a":{}}"#, "", ": missing field `lines`"),
            (
                r#"{"metadata":{"ada@example.com":300}}"#,
                ".metadata.*",
                ": expected u8",
            ),
            (r#"{"status":"Ada"}"#, ".status", ""),
            ("Ada", "", ""),
        ] {
            assert_eq!(
                deserialize::<Record>(json).unwrap_err().to_string(),
                format!("`content{path}` does not fit the type asked for{detail}")
            );
        }
    }
}
