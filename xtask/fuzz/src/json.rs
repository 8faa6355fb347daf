//! The JSON scanner against serde_json: both accept the same documents, and find the same in them.

#![no_main]

use paysluice_json::{Kind, MAX_DEPTH, Parser, Value};
use serde_json::value::RawValue;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // As a raw value, serde_json takes numbers of any size, unpaired surrogates and any depth.
    let valid = str::from_utf8(input)
        .ok()
        .filter(|text| serde_json::from_str::<&RawValue>(text).is_ok());
    let expected = valid.map(compact).filter(|(_, depth)| *depth <= MAX_DEPTH);

    // A client uses one parser for many responses.
    let mut parser = Parser::default();
    let _ = parser.parse(&input[input.len() / 2..]);
    let parsed = parser.parse(input).ok();

    assert_eq!(
        parsed.map(Value::json),
        expected.as_ref().map(|(text, _)| text.as_str())
    );
    parsed.into_iter().for_each(check);
});

/// Valid JSON without the white space between its tokens, and its depth.
fn compact(text: &str) -> (String, usize) {
    let (mut in_string, mut is_escaped) = (false, false);
    let (mut depth, mut deepest) = (0, 0);
    let mut kept = String::new();
    for letter in text.chars() {
        match letter {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            '"' => in_string = !in_string,
            _ if in_string => {}
            ' ' | '\t' | '\r' | '\n' => continue,
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => {}
        }
        deepest = depth.max(deepest);
        kept.push(letter);
    }
    (kept, deepest)
}

fn check(value: Value<'_>) {
    let json = value.json();
    let text = value.text().ok();
    match serde_json::from_str::<String>(json) {
        Ok(decoded) => assert_eq!(text.as_deref(), Some(&*decoded)),
        // serde_json refuses a string only for half of a surrogate pair.
        Err(_) => assert_eq!(
            text.map(|text| text.contains(char::REPLACEMENT_CHARACTER)),
            json.starts_with('"').then_some(true)
        ),
    }
    assert_eq!(value.boolean().ok(), serde_json::from_str(json).ok());
    match value.kind() {
        Kind::Array => {
            let items: Vec<_> = value.items().into_iter().flatten().collect();
            let parts: Vec<_> = items.iter().map(|item| item.json()).collect();
            assert_eq!(json, format!("[{}]", parts.join(",")));
            items.into_iter().for_each(check);
        }
        Kind::Object => check_object(value),
        // serde_json reads -0 as a float.
        _ if json == "-0" => assert_eq!(value.integer::<i64>().ok(), Some(0)),
        _ => assert_eq!(value.integer::<i64>().ok(), serde_json::from_str(json).ok()),
    }
}

fn check_object(object: Value<'_>) {
    let entries: Vec<_> = object.entries().into_iter().flatten().collect();
    let part = |(key, value): &(Value, Value)| format!("{}:{}", key.json(), value.json());
    let parts: Vec<_> = entries.iter().map(part).collect();
    assert_eq!(object.json(), format!("{{{}}}", parts.join(",")));

    let is_id = |key: Value| serde_json::from_str::<String>(key.json()).is_ok_and(|it| it == "id");
    let ids = entries.iter().filter(|(key, _)| is_id(*key));
    let ids: Vec<_> = ids.map(|(_, value)| value.json()).collect();
    let found = object.fields(["id"]).ok();
    let found = found.map(|[id]| (id.is_present(), id.optional().map(Value::json)));
    match ids[..] {
        [] => assert_eq!(found, Some((false, None))),
        ["null"] => assert_eq!(found, Some((true, None))),
        [only] => assert_eq!(found, Some((true, Some(only)))),
        _ => assert_eq!(found, None),
    }
    for (key, value) in entries {
        check(key);
        check(value);
    }
}
