use base64::{Engine, prelude::BASE64_STANDARD};
use paysluice_http::Request;
use secrecy::{ExposeSecret, SecretString};

/// A client's id and secret. `Debug` shows neither.
#[derive(Clone, Debug)]
pub struct Credentials {
    id: SecretString,
    secret: SecretString,
}

/// The part of the credentials that Basic authentication cannot carry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be 1 to 4096 printable ASCII characters, with no space and no colon")]
pub enum InvalidCredential {
    /// The client id.
    Id,
    /// The client secret.
    Secret,
}

impl Credentials {
    /// Checks the form of both parts.
    ///
    /// # Errors
    /// Unless each is 1 to 4096 printable ASCII characters, with no space and no colon.
    pub fn new(id: SecretString, secret: SecretString) -> Result<Self, InvalidCredential> {
        let check = |part: SecretString, error| {
            let text = part.expose_secret();
            let printable = text
                .bytes()
                .all(|byte| byte.is_ascii_graphic() && byte != b':');
            if printable && (1..=4096).contains(&text.len()) {
                Ok(part)
            } else {
                Err(error)
            }
        };
        Ok(Self {
            id: check(id, InvalidCredential::Id)?,
            secret: check(secret, InvalidCredential::Secret)?,
        })
    }

    /// Whether they are exactly this id and this secret.
    pub fn matches(&self, id: &str, secret: &str) -> bool {
        self.id.expose_secret() == id && self.secret.expose_secret() == secret
    }

    /// The request for a token from the endpoint at `path`.
    pub fn request(&self, path: &str) -> Request {
        let login = format!(
            "{}:{}",
            self.id.expose_secret(),
            self.secret.expose_secret()
        );
        Request::post_form(path, "grant_type=client_credentials").header(
            "authorization",
            format!("Basic {}", BASE64_STANDARD.encode(login)),
        )
    }
}
