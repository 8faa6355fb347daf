//! What the drivers' URLs share: `name=value` parameters, and the form of a server's address.

use std::{fmt, path::PathBuf, time::Duration};

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use url::Url;

use crate::{ConfigError, Login};

/// Parameters that a driver has not read yet. Of two with one name, the later wins.
pub(crate) struct Parameters(Vec<Parameter>);

struct Parameter {
    option: &'static str,
    name: String,
    value: String,
    /// After `password=`, a "name" may be the rest of a password with a bare `&`.
    may_be_secret: bool,
}

impl Parameters {
    pub(crate) fn new(login: &Login, query: &str) -> Self {
        let mut all: Vec<_> = login
            .properties
            .iter()
            .map(|(name, value)| Parameter {
                option: "properties",
                name: name.clone(),
                value: value.expose_secret().to_owned(),
                may_be_secret: false,
            })
            .collect();
        let mut may_be_secret = false;
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            all.push(Parameter {
                option: "url",
                name: name.to_string(),
                value: value.into_owned(),
                may_be_secret,
            });
            may_be_secret |= name.eq_ignore_ascii_case("password");
        }
        Self(all)
    }

    /// Removes the parameter that goes by any of these names, and gives its value.
    pub(crate) fn take(&mut self, names: &[&str]) -> Option<String> {
        self.0
            .extract_if(.., |parameter| parameter.is_any(names))
            .last()
            .map(|parameter| parameter.value)
    }

    /// Removes the parameter, and gives what its value stands for.
    pub(crate) fn choice<T: Copy>(
        &mut self,
        name: &str,
        choices: &[(&str, T)],
    ) -> Result<Option<T>, ConfigError> {
        let value = self.take(&[name]);
        value.map(|value| choose(name, &value, choices)).transpose()
    }

    /// Removes the parameter, and reads its value as a number of milliseconds.
    pub(crate) fn milliseconds(&mut self, name: &str) -> Result<Option<Duration>, ConfigError> {
        match self.take(&[name]).map(|text| text.parse::<u32>()) {
            None => Ok(None),
            Some(Ok(count)) => Ok(Some(Duration::from_millis(count.into()))),
            Some(Err(_)) => Err(invalid(name, "a number of milliseconds")),
        }
    }

    /// Refuses any parameter that is left, unless it is `harmless`. Names in `known` are always
    /// safe to show.
    pub(crate) fn finish(self, harmless: &[&str], known: &[&str]) -> Result<(), ConfigError> {
        let Some(left) = self.0.iter().find(|parameter| !parameter.is_any(harmless)) else {
            return Ok(());
        };
        let requirement = if left.may_be_secret && !left.is_any(known) {
            "has an unsupported parameter after `password`; remove it, or write a `&` that is part \
             of the password as %26"
                .to_owned()
        } else {
            format!(
                "has the parameter `{}`, which is not supported and could change the result; remove it",
                left.name.escape_debug()
            )
        };
        Err(ConfigError::new(left.option, requirement))
    }
}

impl Parameter {
    fn is_any(&self, names: &[&str]) -> bool {
        names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&self.name))
    }
}

/// What `value` stands for among a parameter's `choices`.
pub(crate) fn choose<T: Copy>(
    name: &str,
    value: &str,
    choices: &[(&str, T)],
) -> Result<T, ConfigError> {
    let found = choices
        .iter()
        .find(|(choice, _)| choice.eq_ignore_ascii_case(value));
    found.map(|(_, meaning)| *meaning).ok_or_else(|| {
        let allowed: Vec<_> = choices.iter().map(|(choice, _)| *choice).collect();
        invalid(name, &format!("one of {}", allowed.join(", ")))
    })
}

pub(crate) fn invalid(name: &str, expected: &str) -> ConfigError {
    ConfigError::new("url", format!("needs `{name}` to be {expected}"))
}

/// The files of the client's certificate and key, which must be given together.
pub(crate) fn client_identity(
    certificate: Option<String>,
    key: Option<String>,
) -> Result<Option<(PathBuf, PathBuf)>, ConfigError> {
    match (certificate, key) {
        (Some(certificate), Some(key)) => Ok(Some((certificate.into(), key.into()))),
        (None, None) => Ok(None),
        _ => Err(invalid("sslcert", "set together with `sslkey`")),
    }
}

/// `example` is a URL of the driver, up to its port.
pub(crate) fn malformed_url(example: &str) -> ConfigError {
    let requirement = format!(
        "must look like `{example}/database?name=value`, with one host and with special \
         characters percent-encoded"
    );
    ConfigError::new("url", requirement)
}

/// The URL's host, without the brackets of an IPv6 address.
pub(crate) fn host_of(url: &Url) -> Option<String> {
    non_empty(url.host_str()?.trim_matches(['[', ']']))
}

/// Writes a URL that names a database and holds no login.
pub(crate) fn write_url(
    f: &mut fmt::Formatter<'_>,
    scheme: &str,
    host: &str,
    port: u16,
    database: &str,
) -> fmt::Result {
    if host.contains(':') {
        write!(f, "{scheme}://[{host}]:{port}/{database}")
    } else {
        write!(f, "{scheme}://{host}:{port}/{database}")
    }
}

pub(crate) fn decode(part: &str) -> String {
    percent_decode_str(part).decode_utf8_lossy().into_owned()
}

/// A part of a URL, decoded, unless it is empty.
pub(crate) fn non_empty(part: &str) -> Option<String> {
    Some(decode(part)).filter(|part| !part.is_empty())
}

/// Parses a server's URL. It gives none if a password with a bare `/`, `?` or `#` may have spilled
/// into parts that messages show.
pub(crate) fn server_url(text: &str) -> Option<Url> {
    let has_stray_at = |url: &Url| {
        let in_query = url.query().is_some_and(|query| query.contains('@'));
        url.path().contains(['@', '&', ';']) || in_query && url.path().is_empty()
    };
    // With a `;` for the `&`, the password would pass for the end of the user's name.
    let has_stray_password = text.to_ascii_lowercase().contains(";password=");
    let url = Url::parse(text).ok().filter(|_| !has_stray_password);
    url.filter(|url| url.fragment().is_none() && !has_stray_at(url))
}
