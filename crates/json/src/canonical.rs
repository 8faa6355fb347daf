//! One spelling for each value, since PostgreSQL gives back another than it was given.
//!
//! Spellings are only compared. Each one shows where it ends, so a row's can be joined.

use std::{borrow::Cow, collections::BTreeMap};

use bigdecimal::BigDecimal;

use crate::{Error, Kind, Parser, Value};

/// Appends a spelling that two texts share if they are the same JSON value. Invalid JSON equals only itself.
pub fn push_json(spelling: &mut String, parser: &mut Parser, json: &str) {
    let start = spelling.len();
    let parsed = parser.parse(json.as_bytes());
    if parsed.and_then(|value| push(spelling, value)).is_err() {
        spelling.truncate(start);
        spelling.push('!');
        push_text(spelling, json);
    }
}

/// Appends the spelling of a text. It ends with the null character, which no storable text holds.
pub fn push_text(spelling: &mut String, text: &str) {
    spelling.extend(["\"", &storable(text), "\0"]);
}

fn push(spelling: &mut String, value: Value<'_>) -> Result<(), Error> {
    match value.kind() {
        Kind::Null | Kind::Bool => spelling.push_str(value.json()),
        Kind::Number => match value.json().parse::<BigDecimal>() {
            Ok(number) => spelling.push_str(&number.normalized().to_scientific_notation()),
            Err(_) => spelling.push_str(value.json()),
        },
        Kind::String => push_text(spelling, &value.text()?),
        Kind::Array => {
            spelling.push('[');
            value.items()?.try_for_each(|item| push(spelling, item))?;
        }
        Kind::Object => {
            let entries = value
                .entries()?
                .map(|(key, it)| Ok((storable(key.text()?), it)));
            // As in `jsonb`, the last of two equal keys counts.
            let entries = entries.collect::<Result<BTreeMap<_, _>, Error>>()?;
            spelling.push('{');
            for (key, value) in entries {
                push_text(spelling, &key);
                push(spelling, value)?;
            }
        }
    }
    spelling.push(';');
    Ok(())
}

/// Text as PostgreSQL keeps it.
pub fn storable<'a>(text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
    let text = text.into();
    if text.contains('\0') {
        text.replace('\0', "\u{fffd}").into()
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    fn spelled(json: &str) -> String {
        let mut spelling = String::new();
        push_json(&mut spelling, &mut Parser::default(), json);
        spelling
    }

    #[test]
    fn what_jsonb_changes_does_not_count() {
        assert_eq!(
            spelled(r#"{"bb":[1.50,1e2],"a":"\u00e9\/\u0000"}"#),
            spelled("{\"a\": \"é/\u{fffd}\", \"bb\": [1.5, 100]}"),
        );
    }

    #[test]
    fn keys_that_jsonb_makes_equal_count_once() {
        assert_eq!(
            spelled(r#"{"\ud83d":1,"\u0000":"\udc9b"}"#),
            spelled("{\"\u{fffd}\": \"\u{fffd}\"}"),
        );
    }

    #[test]
    fn different_values_are_spelled_differently() {
        let values = r#"1 "1" [1] [[1]] [1,2] [2,1] [12] [[1],2] [[1,2]] ["a","b"] ["ab"] {"a":"b"}
            ["a\u0000\"b"] {"a":{},"b":1} {"a":{"b":1}} {} [] null "null" nul "nul""#;
        let values: Vec<_> = values.split_whitespace().collect();
        let spellings: HashSet<_> = values.iter().map(|json| spelled(json)).collect();
        assert_eq!(spellings.len(), values.len());
    }
}
