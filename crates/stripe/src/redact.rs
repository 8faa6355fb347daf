//! Blanks the secrets inside an object, working on its compact JSON text.

use std::ops::Range;

use memchr::memmem::find_iter;

const CLIENT_TOKEN: &str = "client_token\":\"";
/// An underscore, as written and percent-encoded.
const UNDERSCORES: [&str; 3] = ["_", "%5F", "%5f"];
/// What follows a parameter's name in a URL, in a URL within a URL, and with JSON's escape.
const EQUALS: [&str; 7] = ["=", "%3D", "%3d", "%253D", "%253d", "\\u003d", "\\u003D"];

/// Empties the string under each key that ends in `client_secret` or `client_token`, and each such
/// URL parameter. A client secret anywhere else, as in metadata, loses its secret part.
pub(crate) fn redact(json: &str) -> String {
    let tokens = find_iter(json.as_bytes(), CLIENT_TOKEN)
        .map(|at| string_from(json, at + CLIENT_TOKEN.len()));
    let secrets = find_iter(json.as_bytes(), "secret").filter_map(|at| secret_after(json, at));
    let mut cuts: Vec<_> = secrets.chain(tokens).collect();
    cuts.sort_unstable_by_key(|cut| cut.start);

    let mut redacted = String::with_capacity(json.len());
    let mut kept_from = 0;
    for cut in cuts {
        redacted.push_str(json.get(kept_from..cut.start).unwrap_or_default());
        kept_from = kept_from.max(cut.end);
    }
    redacted.push_str(json.get(kept_from..).unwrap_or_default());
    redacted
}

/// The secret that the word "secret" at `at` announces, if any.
fn secret_after(json: &str, at: usize) -> Option<Range<usize>> {
    let (before, after) = (json.get(..at)?, json.get(at + "secret".len()..)?);
    let before = UNDERSCORES
        .iter()
        .find_map(|underscore| before.strip_suffix(underscore))?;
    let start_of = |rest: &str| json.len() - rest.len();
    if before.ends_with("client") {
        if let Some(value) = after.strip_prefix("\":\"") {
            return Some(string_from(json, start_of(value)));
        }
        if let Some(value) = EQUALS.iter().find_map(|equals| after.strip_prefix(equals)) {
            return Some(word_from(json, start_of(value)));
        }
    }
    let owner = before.trim_end_matches(|letter: char| letter.is_ascii_alphanumeric());
    let random = after.strip_prefix('_')?;
    let kind = owner
        .strip_suffix('_')?
        .rsplit(|letter: char| !letter.is_ascii_alphabetic())
        .next()?;
    matches!(kind, "pi" | "seti" | "src").then(|| word_from(json, start_of(random)))
}

/// From `start`, inside a string, to that string's end.
fn string_from(json: &str, start: usize) -> Range<usize> {
    let mut end = start;
    loop {
        match json.as_bytes().get(end) {
            Some(b'"') | None => return start..end,
            Some(b'\\') => end += 2,
            Some(_) => end += 1,
        }
    }
}

/// From `start` over letters, digits and underscores.
fn word_from(json: &str, start: usize) -> Range<usize> {
    let mut end = start;
    loop {
        match json.as_bytes().get(end..) {
            Some([byte, ..]) if byte.is_ascii_alphanumeric() || *byte == b'_' => end += 1,
            Some([b'%', b'5', b'F' | b'f', ..]) => end += 3,
            _ => return start..end,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::redact;

    #[test]
    fn secrets_are_blanked_at_any_depth_and_inside_urls() {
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
                r#"{"klarna":{"client_token":"ey.J"}}"#,
                r#"{"klarna":{"client_token":""}}"#,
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
                r#"{"note":"see seti_1A_secret_X9."}"#,
                r#"{"note":"see seti_1A_secret_."}"#,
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
        ] {
            assert_eq!(redact(json), json);
        }
    }
}
