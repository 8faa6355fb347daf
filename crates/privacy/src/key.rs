use std::fmt;

use ring::hmac;

const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// The secret under which personal data is hashed. `Debug` does not show it.
#[derive(Clone)]
pub struct HashKey(hmac::Key);

impl HashKey {
    /// The key of these bytes.
    pub fn new(secret: impl AsRef<[u8]>) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret.as_ref()))
    }

    /// HMAC-SHA-256 in hex, of the text trimmed and in small letters, so that two spellings of one
    /// email join.
    pub fn hash(&self, text: &str) -> String {
        let mut hash = String::new();
        self.push_hash(text, &mut hash);
        hash
    }

    /// As [`Self::hash`], at the end of `out`.
    pub(crate) fn push_hash(&self, text: &str, out: &mut String) {
        let (text, start) = (text.trim(), out.len());
        if text.is_ascii() {
            out.push_str(text);
            out[start..].make_ascii_lowercase();
        } else {
            out.push_str(&text.to_lowercase());
        }
        let hex = self.hex(&out[start..]);
        out.truncate(start);
        out.push_str(str::from_utf8(&hex).unwrap_or_default());
    }

    /// HMAC-SHA-256 in hex, of the text as it is.
    pub fn hash_exactly(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.hex(text)).into_owned()
    }

    fn hex(&self, text: &str) -> [u8; 64] {
        let (tag, mut hex) = (hmac::sign(&self.0, text.as_bytes()), [0; 64]);
        for (digits, &byte) in hex.chunks_exact_mut(2).zip(tag.as_ref()) {
            digits.copy_from_slice(&[byte >> 4, byte & 15].map(|it| DIGITS[usize::from(it)]));
        }
        hex
    }

    /// Whether the text has the form of a hash.
    pub fn looks_like_hash(text: &str) -> bool {
        text.len() == 64 && text.bytes().all(|byte| DIGITS.contains(&byte))
    }

    /// Tells this key from others, and does not give it away.
    pub fn fingerprint(&self) -> String {
        // No value's hash can equal it, since those are taken of small letters.
        self.hash_exactly("PAYSLUICE HASH KEY")
    }
}

impl fmt::Debug for HashKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HashKey")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_is_that_of_rfc_4231_whatever_the_case_and_the_space_around() {
        assert_eq!(
            HashKey::new("Jefe").hash(" What do ya want for NOTHING?\n"),
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
        );
    }
}
