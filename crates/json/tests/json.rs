//! The parser against serde_json.
#![cfg(test)]

use paysluice_json::{MAX_DEPTH, Parser, Problem};
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::value::RawValue;

/// A document with white space between its tokens, and the same without.
fn document() -> impl Strategy<Value = (String, String)> {
    let space = || "[ \t\r\n]{0,3}";
    let string = || r#""([a-z \{\]:,é💶]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|\\ud8[0-9]{2}){0,40}""#;
    let number = "-?(0|[1-9][0-9]{0,30})(\\.[0-9]{1,25})?([eE][+-]?[0-9]{1,4})?";
    let pad = move |inner: BoxedStrategy<(String, String)>| {
        (space(), inner, space()).prop_map(|(a, (wide, tight), b)| (format!("{a}{wide}{b}"), tight))
    };
    let same = |text: String| (text.clone(), text);
    let wrap = |open: char, parts: Vec<(String, String)>, inside: String, close: char| {
        let (wide, tight): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        (
            format!("{open}{}{inside}{close}", wide.join(",")),
            format!("{open}{}{close}", tight.join(",")),
        )
    };
    let scalar = prop_oneof![string(), number, "true|false|null"].prop_map(same);
    pad(scalar.boxed()).prop_recursive(4, 40, 5, move |value| {
        let entry = (pad(string().prop_map(same).boxed()), value.clone())
            .prop_map(|(k, v)| (format!("{}:{}", k.0, v.0), format!("{}:{}", k.1, v.1)));
        pad(prop_oneof![
            (vec(value, 0..5), space()).prop_map(move |(items, s)| wrap('[', items, s, ']')),
            (vec(entry, 0..5), space()).prop_map(move |(entries, s)| wrap('{', entries, s, '}')),
        ]
        .boxed())
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_value_is_the_input_less_its_white_space((wide, tight) in document()) {
        let mut parser = Parser::default();
        let value = parser.parse(wide.as_bytes()).unwrap();
        prop_assert_eq!(value.json(), &tight);
        if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(&tight) {
            prop_assert!(value.items().unwrap().map(|item| item.json()).eq(items.iter().map(|item| item.get())));
        }
        let text = value.text().ok().map(|text| text.into_owned());
        match serde_json::from_str::<String>(&tight) {
            Ok(decoded) => prop_assert_eq!(text, Some(decoded)),
            // serde_json refuses a string only for half of a surrogate pair.
            Err(_) => {
                let is_replaced = text.map(|text| text.contains(char::REPLACEMENT_CHARACTER));
                prop_assert_eq!(is_replaced, tight.starts_with('"').then_some(true));
            }
        }
    }

    #[test]
    fn damaged_input_is_accepted_exactly_when_serde_json_accepts_it(
        (wide, _) in document(),
        edits in vec((any::<prop::sample::Index>(), prop::sample::select(&b" \"\\,:{}[]0-+.eun\0\x0c\xff"[..]), 0..3), 1..3),
    ) {
        let mut bytes = wide.into_bytes();
        for (at, byte, how) in edits {
            let at = at.index(bytes.len() + 1);
            let removed = at..bytes.len().min(at + usize::from(how > 0));
            bytes.splice(removed, (how < 2).then_some(byte));
        }
        let expected = serde_json::from_slice::<&RawValue>(&bytes).is_ok();
        prop_assert_eq!(Parser::default().parse(&bytes).is_ok(), expected, "{}", bytes.escape_ascii());
    }
}

#[test]
fn white_space_inside_a_token_is_not_stripped_into_valid_json() {
    for text in [
        "[1 2]", "[tr ue]", "[- 1]", "{} {}", "", " ", "[true\0]", "[1\0]", "[01]", "[1.]", "[-]",
    ] {
        let error = Parser::default().parse(text.as_bytes()).unwrap_err();
        assert_eq!(error.problem, Problem::Syntax, "{text}");
    }
}

#[test]
fn a_field_that_is_read_may_not_appear_twice_under_any_spelling() {
    let mut parser = Parser::default();
    let object = parser.parse(br#"{"id":1,"x":2,"\u0069d":3}"#).unwrap();
    assert_eq!(
        object.fields(["id"]).unwrap_err().to_string(),
        "`id` appears twice"
    );
    assert_eq!(
        object.fields(["x"]).unwrap()[0]
            .required()
            .unwrap()
            .integer(),
        Ok(2)
    );
}

#[test]
fn half_of_a_surrogate_pair_reads_as_the_replacement_character_and_stays_in_the_json() {
    let mut parser = Parser::default();
    for (json, text) in [
        (r#""thanks \ud83d""#, "thanks \u{fffd}"),
        (r#""\udc9b\ud83d\n""#, "\u{fffd}\u{fffd}\n"),
        (r#""\ud83d\uD83D\udc9b!""#, "\u{fffd}💛!"),
        (r#""\ud83d\u0041 \ud83dé""#, "\u{fffd}A \u{fffd}é"),
        (r#""\\ud83d\u0000\"""#, "\\ud83d\0\""),
    ] {
        let value = parser.parse(json.as_bytes()).unwrap();
        assert_eq!((value.json(), &*value.text().unwrap()), (json, text));
    }
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let mut parser = Parser::default();
    assert!(parser.parse(nested(MAX_DEPTH).as_bytes()).is_ok());
    assert_eq!(
        parser
            .parse(nested(100_000).as_bytes())
            .unwrap_err()
            .problem,
        Problem::TooDeep
    );
}
