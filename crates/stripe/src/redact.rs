//! Blanks the secrets inside an object, working on its compact JSON text.

use std::{ops::Range, sync::LazyLock};

use memchr::memmem::Finder;
use paysluice_json::{Edited, Editor, Value};

const SECRET: &str = "secret";
const CLIENT_TOKEN: &str = "client_token\":\"";
static FINDERS: LazyLock<[Finder; 2]> = LazyLock::new(|| [SECRET, CLIENT_TOKEN].map(Finder::new));

/// An underscore in Markdown, as it is, in a URL, in a URL within a URL, in JSON within a string, and
/// with JSON's escape. A spelling comes before those that it ends with.
const UNDERSCORES: [&str; 10] = [
    r"\\_", "_", "%5F", "%5f", "%255F", "%255f", r"\\u005f", r"\\u005F", r"\u005f", r"\u005F",
];
/// What follows a parameter's name in a URL, in a URL within a URL, and with JSON's escape.
const EQUALS: [&str; 7] = ["=", "%3D", "%3d", "%253D", "%253d", r"\u003d", r"\u003D"];
/// A Checkout secret is base64 whose `/` and `+` are percent-encoded, and in a URL once more.
const BASE64_ESCAPES: [&str; 8] = [
    "%2F", "%2f", "%2B", "%2b", "%252F", "%252f", "%252B", "%252b",
];
const MODES: [&str; 2] = ["test", "live"];

/// The kinds whose secrets are `KIND_ID_secret_RANDOM`. Some have the word `client` for the id.
const KINDS_WITH_ID: [&str; 6] = ["pi", "seti", "cs", "vs", "src", "fcsess"];
/// The kinds whose secrets are `KIND_secret_RANDOM`: customer sessions and account sessions.
const KINDS_WITHOUT_ID: [&str; 2] = ["cuss", "accs"];

/// The fewest characters that Stripe generates for an id, and for the random part of a secret.
const SHORTEST_ID: usize = 14;
const SHORTEST_RANDOM: usize = 24;
/// Anything shorter is an answer such as `true`, or too little of a secret to matter.
const SHORTEST_SECRET: usize = 8;

/// An object's compact JSON without its client secrets. All else stays byte for byte.
///
/// The value of a key or a URL parameter named `client_secret`, or ending so, becomes empty, and so
/// does Klarna's `client_token`. A client secret anywhere else, as in metadata, loses its random part.
///
/// ```
/// let json = r#"{"client_secret":"pi_1_secret_2","sku":"raspberry_pi_4_secret_santa"}"#;
/// let redacted = r#"{"client_secret":"","sku":"raspberry_pi_4_secret_santa"}"#;
/// assert_eq!(paysluice_stripe::redact(json), redacted);
/// ```
pub fn redact(json: &str) -> String {
    let (mut redacted, mut kept_from) = (String::with_capacity(json.len()), 0);
    find_secrets(json, |secret| {
        redacted.push_str(json.get(kept_from..secret.start).unwrap_or_default());
        kept_from = secret.end;
    });
    redacted.push_str(json.get(kept_from..).unwrap_or_default());
    redacted
}

/// As [`redact`], for a value that is still to be read. It gives nothing if there is no secret.
pub(crate) fn redacted(value: Value<'_>) -> Option<Edited> {
    let mut editor = None;
    find_secrets(value.json(), |secret| {
        editor.get_or_insert_with(|| Editor::new(value)).cut(secret);
    });
    editor.map(Editor::finish)
}

/// Gives `found` the bytes of each secret, in order.
fn find_secrets(json: &str, mut found: impl FnMut(Range<usize>)) {
    let [mut secrets, mut tokens] = FINDERS
        .each_ref()
        .map(|finder| finder.find_iter(json.as_bytes()).peekable());
    let mut last_end = 0;
    loop {
        let next_secret = secrets.peek().copied().unwrap_or(json.len());
        let token = tokens.next_if(|&at| at < next_secret);
        let secret = match token.or_else(|| secrets.next()) {
            None => return,
            // It has gone with the last secret.
            Some(at) if at < last_end => None,
            Some(at) if token.is_some() => klarna_token(json, at),
            Some(at) => client_secret(json, at),
        };
        if let Some(secret) = secret {
            last_end = secret.end;
            found(secret);
        }
    }
}

/// Merchants use this name for their own ids too. Klarna's is a JSON web token, which starts with `ey`.
fn klarna_token(json: &str, at: usize) -> Option<Range<usize>> {
    let start = at + CLIENT_TOKEN.len();
    let (before_object, _) = json.get(..at)?.rsplit_once('{')?;
    let is_klarnas = before_object.ends_with("\"klarna\":") || json.get(start..)?.starts_with("ey");
    is_klarnas.then(|| start..end_of_string(json, start))
}

/// What to blank, if the word "secret" at `at` is in a client secret or in the name of one.
fn client_secret(json: &str, at: usize) -> Option<Range<usize>> {
    let (before, after) = (json.get(..at)?, json.get(at + SECRET.len()..)?);
    let underscore = UNDERSCORES.into_iter().find(|it| before.ends_with(it))?;
    let before = before.strip_suffix(underscore)?;
    let start_of = |rest: &str| json.len() - rest.len();
    if let Some(rest) = after.strip_prefix(underscore) {
        let start = start_of(rest);
        return Some(start..start + random_length(before, underscore, rest)?);
    }

    let name_start = before.strip_suffix("client")?;
    let value = if let Some(string) = after.strip_prefix("\":\"") {
        start_of(string)..end_of_string(json, start_of(string))
    } else {
        let value = EQUALS.iter().find_map(|it| after.strip_prefix(it))?;
        let mut rest = skip_word(value, &UNDERSCORES);
        if value.starts_with("cs") {
            rest = skip_word(rest, &BASE64_ESCAPES);
        }
        start_of(value)..start_of(rest)
    };
    // A longer name may be that of a flag, such as `has_client_secret`.
    let is_flag = name_start.ends_with(underscore) && value.len() < SHORTEST_SECRET;
    (!is_flag).then_some(value)
}

/// How much of what comes `after` the text `_secret_` is the random part of a client secret, if it is one.
fn random_length(before: &str, underscore: &str, after: &str) -> Option<usize> {
    let ends_with_any = |text: &str, kinds: &[&str]| kinds.iter().any(|it| text.ends_with(it));
    let mut id = "";
    if !ends_with_any(before, &KINDS_WITHOUT_ID) {
        let kind;
        (kind, id) = before.rsplit_once(underscore)?;
        if !skip_word(id, &[]).is_empty() {
            return None;
        }
        // Nothing else starts with `cs_test_` or `cs_live_`.
        let before_mode = |mode| kind.strip_suffix(mode)?.strip_suffix(underscore);
        let before_mode = MODES.into_iter().find_map(before_mode);
        if before_mode.is_some_and(|kind| kind.ends_with("cs")) {
            return Some(after.len() - skip_word(after, &BASE64_ESCAPES).len());
        }
        if !ends_with_any(kind, &KINDS_WITH_ID) {
            return None;
        }
    }
    // A verification session's has its mode here, and an account session's a second underscore.
    let after_lead = |lead| after.strip_prefix(lead)?.strip_prefix(underscore);
    let random = MODES.into_iter().chain([""]).find_map(after_lead);
    let random = random.unwrap_or(after);
    let rest = skip_word(random, &[]);
    let random = random.get(..random.len() - rest.len())?;
    let is_secret = is_generated(random, SHORTEST_RANDOM)
        || is_generated(id, SHORTEST_ID) && random.len() >= SHORTEST_SECRET;
    is_secret.then_some(after.len() - rest.len())
}

/// Whether letters and digits are Stripe's making, and not the words of a name such as a SKU.
fn is_generated(word: &str, shortest: usize) -> bool {
    word.len() >= shortest && !word.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// What follows the letters, digits and `others` at the start of `text`.
fn skip_word<'a>(mut text: &'a str, others: &[&str]) -> &'a str {
    loop {
        text = text.trim_start_matches(|it: char| it.is_ascii_alphanumeric());
        match others.iter().find_map(|other| text.strip_prefix(other)) {
            Some(rest) => text = rest,
            None => return text,
        }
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

#[cfg(test)]
mod tests;
