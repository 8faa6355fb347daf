use proptest::{prelude::*, sample::select, test_runner::RngSeed};
use serde_json::{Value, json};

use super::redact;

#[test]
fn named_secrets_are_blanked_at_any_depth_and_inside_urls() {
    for (json, redacted) in [
        (
            r#"{"client_secret":"pi_1_secret_X","a":1}"#,
            r#"{"client_secret":"","a":1}"#,
        ),
        (
            r#"{"e":[{"client_secret":"a\"b\\"}]}"#,
            r#"{"e":[{"client_secret":""}]}"#,
        ),
        (
            r#"{"klarna":{"a":1,"client_token":"t"},"client_secret":"s","copy":{"client_token":"ey.J"}}"#,
            r#"{"klarna":{"a":1,"client_token":""},"client_secret":"","copy":{"client_token":""}}"#,
        ),
        (
            r#"{"url":"https://h/?payment_intent_client_secret=pi_1_secret_X&b=2"}"#,
            r#"{"url":"https://h/?payment_intent_client_secret=&b=2"}"#,
        ),
        (
            r#"{"url":"?u=%3Fclient%5Fsecret%3Dsrc%5Fclient%5Fsecret%5FX%26b"}"#,
            r#"{"url":"?u=%3Fclient%5Fsecret%3D%26b"}"#,
        ),
        (
            r#"{"url":"?client_secret=cs_live_a1_secret_fid%2FJ2%2Bx&b=%2F"}"#,
            r#"{"url":"?client_secret=&b=%2F"}"#,
        ),
    ] {
        assert_eq!(redact(json), redacted);
    }
}

#[test]
fn all_else_stays_byte_for_byte() {
    for json in [
        r#"{"client_secret":null,"secret":"é","my_secret_sauce":1.10}"#,
        r#"{"note":"\"client_secret\":\"quoted\"","list":["client_secret","x"]}"#,
        r#"{"sku":"api_top_secret_recipe"}"#,
        r#"{"sku":"raspberry_pi_4_secret_santa"}"#,
        r#"{"sku":"pi_4_secret_ChristmasEdition2026"}"#,
        r#"{"sku":"pi_ComputeModule4_secret_santa_gift_box_2026"}"#,
        r#"{"title":"discuss_secret_plans","path":"src_client_secret_store"}"#,
        r#"{"klarna":{},"metadata":{"client_token":"order-17","has_client_secret":"true"}}"#,
    ] {
        assert_eq!(redact(json), json);
    }
}

/// Scanning the word anew from each of its secrets would take hours.
#[test]
fn a_long_word_of_secrets_is_scanned_once() {
    let note = |text: String| format!(r#"{{"note":"{text}"}}"#);
    let names = note("pi_1_secret_".repeat(100_000));
    assert!(redact(&names) == names);
    let parameters = note("client_secret=pi_1_".repeat(100_000));
    assert!(redact(&parameters).len() < parameters.len());
    let secrets = note("cs_test_1_secret_X.".repeat(100_000));
    assert!(redact(&secrets) == secrets.replace('X', ""));
}

/// A client secret of any kind: what may stay, and its random part.
fn secret() -> impl Strategy<Value = (String, String)> {
    const RANDOM: &str = "[A-Za-z0-9]{12}[A-Z][A-Za-z0-9]{11,30}";
    prop_oneof![
        ("(pi|seti)_[13][A-Za-z0-9]{13,23}_secret_", RANDOM),
        ("(src_client|fcsess_client|cuss)_secret_", RANDOM),
        ("accs_secret_", "_[A-Z][A-Za-z0-9]{46}"),
        (
            "vs_1[A-Za-z0-9]{23}_secret_",
            "(test|live)_YWNj[A-Za-z0-9]{80}"
        ),
        (
            "cs_(test|live)_[A-Za-z0-9]{58}_secret_",
            "fid([A-Za-z0-9]{1,30}%2[FB]){0,4}[A-Za-z0-9]{20}"
        ),
    ]
}

/// The ways in which text that was copied ends up inside a JSON string.
fn spelling() -> impl Strategy<Value = fn(&str) -> String> {
    let spellings: &[fn(&str) -> String] = &[
        |text| text.to_owned(),
        |text| text.replace('%', "%25"),
        |text| text.replace('%', "%25").replace('_', "%5F"),
        |text| text.replace('_', "%5f"),
        |text| text.replace('_', "%255F"),
        |text| text.replace('_', r"\u005f"),
        |text| text.replace('_', r"\\u005F"),
        |text| text.replace('_', r"\\_"),
    ];
    select(spellings.to_vec())
}

/// Names that merchants make of words which also occur in secrets.
fn name() -> impl Strategy<Value = String> {
    let word = "pi|seti|cs|vs|src|cuss|client|raspberry|[0-9]{1,4}|[A-Za-z][a-z]{4,11}[0-9]?";
    let words = || prop::collection::vec(word, 1..4).prop_map(|words| words.join("_"));
    (words(), words()).prop_map(|(before, after)| format!("{before}_secret_{after}"))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(500)
    })]

    #[test]
    fn a_copy_of_any_secret_loses_exactly_its_random_part(
        (kept, random) in secret(),
        spell in spelling(),
        before in select(&["", "pay ", "order_", "x", "é", r"\n", r"\u00a0", r#"{\"a\":\""#, "https://h/?s=", "%3D", "%253D"][..]),
        after in select(&["", ".", "_v2", " é", r"\n", r#"\"}"#, "&b=2", "%26b", "/next"][..]),
        sku in name(),
    ) {
        let object = |copy: &str| {
            let copy = spell(copy);
            format!(r#"{{"metadata":{{"a":"{before}{copy}{after}","{copy}":1}},"sku":"{sku}"}}"#)
        };
        let redacted = redact(&object(&format!("{kept}{random}")));
        prop_assert_eq!(&redacted, &object(&kept));
        prop_assert!(serde_json::from_str::<Value>(&redacted).is_ok());
    }

    #[test]
    fn no_name_is_altered(name in name(), spell in spelling()) {
        let name = spell(&name);
        let json = format!(r#"{{"sku":"{name}","{name}":"https://h/?sku={name}&a=1"}}"#);
        prop_assert_eq!(redact(&json), json);
    }

    #[test]
    fn any_object_stays_json(
        key in r#"(client|secret|token|klarna|_|é|\\|"){0,6}"#,
        text in r#"(cs_test_|pi|client|secret|_|=|%|%5F|u005f|[A-Z]{24}|é|\\|"|:){0,16}"#,
    ) {
        let redacted = redact(&json!({ &key: &text, "klarna": { &text: &key } }).to_string());
        prop_assert!(serde_json::from_str::<Value>(&redacted).is_ok(), "{}", redacted);
    }
}
