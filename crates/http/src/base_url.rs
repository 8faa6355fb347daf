use std::{fmt, str::FromStr};

use url::{Host, Position, Url};

/// Where an API lives: `http` or `https`, a host, and perhaps a port and a path.
///
/// It displays as its origin alone, since a gateway's path may be a secret.
#[derive(Clone, PartialEq, Eq)]
pub struct BaseUrl(Url);

/// Text that is no [`BaseUrl`]. The message continues a sentence about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("must be an http:// or https:// URL with no user name, password, query or fragment")]
pub struct BaseUrlError;

impl BaseUrl {
    /// Whether requests are encrypted.
    pub fn is_https(&self) -> bool {
        self.0.scheme() == "https"
    }

    /// Whether the host is this machine.
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// Whether anything but a slash follows the host and port.
    pub fn has_path(&self) -> bool {
        self.0.path() != "/"
    }

    /// The whole URL, less a closing slash. Its path may be a secret, so it is not for messages.
    pub fn expose(&self) -> &str {
        self.0.as_str().trim_end_matches('/')
    }

    /// The URL of `target`, which starts with a slash.
    pub(crate) fn join(&self, target: &str) -> String {
        format!("{}{target}", self.expose())
    }
}

impl FromStr for BaseUrl {
    type Err = BaseUrlError;

    fn from_str(text: &str) -> Result<Self, BaseUrlError> {
        let url = Url::parse(text).map_err(|_| BaseUrlError)?;
        let plain = matches!(url.scheme(), "http" | "https")
            && url[Position::BeforeUsername..Position::BeforeHost].is_empty()
            && url[Position::AfterPath..].is_empty();
        if plain {
            Ok(Self(url))
        } else {
            Err(BaseUrlError)
        }
    }
}

impl fmt::Display for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[..Position::BeforePath])
    }
}

impl fmt::Debug for BaseUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
