//! Blanks the secrets inside an object, working on its compact JSON text.

use memchr::memmem::find_iter;

const CLIENT_TOKEN: &str = "client_token\":\"";
/// An underscore, as written and percent-encoded.
const UNDERSCORES: [&str; 3] = ["_", "%5F", "%5f"];
/// What follows a parameter's name in a URL, in a URL within a URL, and with JSON's escape.
const EQUALS: [&str; 7] = ["=", "%3D", "%3d", "%253D", "%253d", "\\u003d", "\\u003D"];
/// The prefixes of the ids that a client secret starts with.
const OWNERS: [&str; 3] = ["pi", "seti", "src"];

/// Where a secret starts, and what it fills.
#[derive(Clone, Copy)]
enum Secret {
    String(usize),
    Word(usize),
}

impl Secret {
    fn start(self) -> usize {
        let (Self::String(start) | Self::Word(start)) = self;
        start
    }

    fn end(self, json: &str) -> usize {
        match self {
            Self::String(start) => end_of_string(json, start),
            Self::Word(start) => end_of_word(json, start),
        }
    }
}

/// Empties the string under each key that ends in `client_secret` or `client_token`, and each URL
/// parameter that ends in the first. A client secret anywhere else, as in metadata, loses its secret part.
pub(crate) fn redact(json: &str) -> String {
    let tokens =
        find_iter(json.as_bytes(), CLIENT_TOKEN).map(|at| Secret::String(at + CLIENT_TOKEN.len()));
    let secrets = find_iter(json.as_bytes(), "secret").filter_map(|at| secret_after(json, at));
    let mut secrets: Vec<_> = secrets.chain(tokens).collect();
    secrets.sort_unstable_by_key(|secret| secret.start());

    let mut redacted = String::with_capacity(json.len());
    let mut kept_from = 0;
    for secret in secrets {
        // One that starts inside the last has gone with it.
        if let Some(kept) = json.get(kept_from..secret.start()) {
            redacted.push_str(kept);
            kept_from = secret.end(json);
        }
    }
    redacted.push_str(json.get(kept_from..).unwrap_or_default());
    redacted
}

/// The secret that the word "secret" at `at` announces, if any.
fn secret_after(json: &str, at: usize) -> Option<Secret> {
    let (before, after) = (json.get(..at)?, json.get(at + "secret".len()..)?);
    let before = UNDERSCORES
        .iter()
        .find_map(|underscore| before.strip_suffix(underscore))?;
    let start_of = |rest: &str| json.len() - rest.len();
    if before.ends_with("client") {
        if let Some(value) = after.strip_prefix("\":\"") {
            return Some(Secret::String(start_of(value)));
        }
        if let Some(value) = EQUALS.iter().find_map(|equals| after.strip_prefix(equals)) {
            return Some(Secret::Word(start_of(value)));
        }
    }
    let random = after.strip_prefix('_')?;
    let prefix = before
        .trim_end_matches(|letter: char| letter.is_ascii_alphanumeric())
        .strip_suffix('_')?;
    let before_id = OWNERS.iter().find_map(|it| prefix.strip_suffix(it))?;
    is_between_words(before_id).then(|| Secret::Word(start_of(random)))
}

/// Whether a word that follows `text` starts there. A letter that ends an escape is no part of it.
fn is_between_words(text: &str) -> bool {
    match text.as_bytes() {
        [.., b'\\', _]
        | [.., b'\\', b'u', _, _, _, _]
        | [.., b'%', _, _]
        | [.., b'%', b'2', b'5', _, _] => true,
        bytes => !bytes.last().is_some_and(u8::is_ascii_alphabetic),
    }
}

/// The end of the string that `start` is in.
fn end_of_string(json: &str, start: usize) -> usize {
    let mut end = start;
    loop {
        match json.as_bytes().get(end) {
            Some(b'"') | None => return end,
            Some(b'\\') => end += 2,
            Some(_) => end += 1,
        }
    }
}

/// The end of the letters, digits and underscores from `start` on.
fn end_of_word(json: &str, start: usize) -> usize {
    let mut end = start;
    loop {
        match json.as_bytes().get(end..) {
            Some([byte, ..]) if byte.is_ascii_alphanumeric() || *byte == b'_' => end += 1,
            Some([b'%', b'5', b'F' | b'f', ..]) => end += 3,
            _ => return end,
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
    fn a_secret_right_after_an_escape_is_blanked() {
        for escape in [r"\n", r"\t", r"\u003d", r"\u00a0", "%3D", "%2f", "%253D"] {
            let json = format!(r#"{{"note":"pay{escape}pi_1A_secret_X9"}}"#);
            assert_eq!(redact(&json), json.replace("X9", ""));
        }
    }

    /// Scanning the word anew from each of its secrets would take hours.
    #[test]
    fn a_long_word_of_secrets_is_scanned_once() {
        let json = format!(r#"{{"note":"{}"}}"#, "pi_1_secret_".repeat(200_000));
        assert_eq!(redact(&json), r#"{"note":"pi_1_secret_"}"#);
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
