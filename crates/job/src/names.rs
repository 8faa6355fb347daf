//! How messages speak of the names in a job.

/// Stands in a message for a name that it must not show.
pub(crate) const HIDDEN: &str = "(not shown, as it may be a secret)";

/// Whether an option of this name holds a credential.
pub(crate) fn holds_secret(option: &str) -> bool {
    let option = option.to_ascii_lowercase();
    [
        "secret",
        "password",
        "token",
        "access_key",
        "client_id",
        "hash_key",
    ]
    .iter()
    .any(|word| option.contains(word))
}

/// The values of a job's secret variables. A stray quote can put one into any other value.
pub(crate) struct SecretValues(Vec<String>);

impl SecretValues {
    /// Shorter values are no real credentials, and would match ordinary words.
    const SHORTEST: usize = 8;

    pub(crate) fn among(variables: impl IntoIterator<Item = (String, Option<String>)>) -> Self {
        let is_credential =
            |name: &str, value: &str| holds_secret(name) && value.len() >= Self::SHORTEST;
        let values = variables
            .into_iter()
            .filter_map(|(name, value)| value.filter(|value| is_credential(&name, value)));
        Self(values.collect())
    }

    pub(crate) fn hide_in(&self, text: String) -> String {
        self.0
            .iter()
            .fold(text, |text, value| text.replace(value, HIDDEN))
    }
}

/// A name that the user wrote, in backticks, unless it looks like a credential in the wrong place.
pub(crate) fn shown(name: &str) -> String {
    let is_api_key = ["sk_", "rk_", "whsec_"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    let is_words = name.len() <= 64 && name.split(['_', '-', '.', '>', ' ']).all(is_word);
    if is_words && !is_api_key {
        format!("`{name}`")
    } else {
        HIDDEN.to_owned()
    }
}

/// Tells a word from a generated credential, which is long and often switches between digits and
/// both cases.
fn is_word(word: &str) -> bool {
    let switches = word
        .chars()
        .zip(word.chars().skip(1))
        .filter(|(a, b)| a.is_numeric() != b.is_numeric() || a.is_lowercase() && b.is_uppercase())
        .count();
    word.len() <= 24 && switches <= 3 && word.chars().all(char::is_alphanumeric)
}

/// The candidate that `written` is most likely a typo for.
pub(crate) fn closest<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    const MOST_EDITS: usize = 3;
    let letters = |name: &str| name.to_lowercase().replace(['_', '-', '.'], "");
    let written = letters(written);
    if written.len() > 64 {
        return None;
    }
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let wanted = letters(candidate);
            let allowed = (wanted.len() / 4).clamp(1, MOST_EDITS);
            let edits = strsim::osa_distance(&written, &wanted);
            (edits <= allowed).then_some((edits, candidate))
        })
        .min_by_key(|(edits, _)| *edits)
        .map(|(_, candidate)| candidate)
}

/// Gives " (did you mean `x`?)", or nothing if no candidate is close.
pub(crate) fn suggestion<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> String {
    closest(written, candidates)
        .map(|name| format!(" (did you mean {}?)", shown(name)))
        .unwrap_or_default()
}

/// Joins names with commas.
pub(crate) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let names: Vec<S> = names.into_iter().collect();
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    names.join(", ")
}
