//! Finds what an object holds at a path of field names, which are joined by dots.

use paysluice_json::{Kind, Value};

/// The ids at a path, through any arrays on the way. An expanded object counts as its id.
pub(crate) fn ids_at(value: Value<'_>, path: &str) -> Vec<String> {
    let mut ids = Vec::new();
    values_at(value, path, &mut |found| {
        ids.extend(found.member("id").unwrap_or(found).text().map(Into::into));
    });
    ids
}

/// Gives `found` each value at a path, through any arrays on the way and at its end.
pub(crate) fn values_at<'a>(value: Value<'a>, path: &str, found: &mut impl FnMut(Value<'a>)) {
    if value.kind() == Kind::Array {
        for item in value.items().into_iter().flatten() {
            values_at(item, path, found);
        }
    } else if path.is_empty() {
        found(value);
    } else {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        if let Some(inner) = value.member(name) {
            values_at(inner, rest, found);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_found_in_arrays_and_in_expanded_objects() {
        let json = r#"{"a":[{"b":"x"},{"b":{"id":"y"}},{"b":null},{"b":7},{"b":["z"]},"b"]}"#;
        let mut parser = paysluice_json::Parser::default();
        let object = parser.parse(json.as_bytes()).unwrap();
        assert_eq!(ids_at(object, "a.b"), ["x", "y", "z"]);
    }
}
