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
        self.hash_exactly(&text.trim().to_lowercase())
    }

    /// HMAC-SHA-256 in hex, of the text as it is.
    pub fn hash_exactly(&self, text: &str) -> String {
        let mut hex = String::with_capacity(64);
        for &byte in hmac::sign(&self.0, text.as_bytes()).as_ref() {
            hex.extend([byte >> 4, byte & 15].map(|it| char::from(DIGITS[usize::from(it)])));
        }
        hex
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
