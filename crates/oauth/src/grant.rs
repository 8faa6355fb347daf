use std::time::Duration;

use paysluice_json::Parser;
use secrecy::SecretString;

/// A token endpoint's answer.
#[derive(Debug)]
pub struct Grant {
    pub(crate) token: SecretString,
    pub(crate) life: Duration,
}

/// An answer that holds no usable token. It never quotes the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidGrant {
    /// It is not the JSON expected.
    #[error(transparent)]
    Json(#[from] paysluice_json::Error),
    /// The token is of another type.
    #[error("`token_type` is not Bearer")]
    Type,
    /// The token's life is implausible.
    #[error("`expires_in` is more than a day")]
    Life,
    /// The token cannot go into a header.
    #[error("`access_token` is not a bearer token of at most 8192 characters")]
    Token,
}

impl Grant {
    /// Reads the body of a successful answer.
    ///
    /// # Errors
    /// Unless it holds a well-formed bearer token that lives for at most a day.
    pub fn parse(body: &[u8]) -> Result<Self, InvalidGrant> {
        let mut parser = Parser::default();
        let [token, kind, life] =
            parser
                .parse(body)?
                .fields(["access_token", "token_type", "expires_in"])?;
        if !kind.required()?.text()?.eq_ignore_ascii_case("bearer") {
            return Err(InvalidGrant::Type);
        }
        let life: u64 = life.required()?.integer()?;
        // A server that hands out one token until it expires says 0 in its last second.
        if life > 86_400 {
            return Err(InvalidGrant::Life);
        }
        let token = token.required()?.text()?;
        let unpadded = token.trim_end_matches('=');
        let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._~+/-".contains(&byte);
        if unpadded.is_empty() || token.len() > 8192 || !unpadded.bytes().all(allowed) {
            return Err(InvalidGrant::Token);
        }
        Ok(Self {
            token: token.as_ref().into(),
            life: Duration::from_secs(life),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_well_formed_bearer_token_with_a_plausible_life_is_accepted() {
        let parse = |token: &str, kind: &str, life: &str| {
            let body = format!(
                r#"{{"access_token":"{token}","token_type":"{kind}","expires_in":{life}}}"#
            );
            Grant::parse(body.as_bytes()).map(|grant| grant.life.as_secs())
        };
        assert_eq!(parse("a.B_~+/-9==", "bEARER", "86400"), Ok(86_400));
        assert_eq!(parse("a", "Bearer", "0"), Ok(0));
        assert_eq!(parse("a", "mac", "1"), Err(InvalidGrant::Type));
        for life in ["86401", "-1", "1.5", "\"60\"", "null"] {
            assert!(parse("a", "Bearer", life).is_err(), "{life}");
        }
        for token in ["", "=", "a b", "a\\r\\nX: y", "a=b", &"a".repeat(8193)] {
            assert_eq!(parse(token, "Bearer", "1"), Err(InvalidGrant::Token));
        }
    }
}
