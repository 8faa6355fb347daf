//! Which proxy, if any, an HTTPS connection goes through.

use hyper_util::client::proxy::matcher::{Intercept, Matcher};

use crate::{BaseUrl, Error};

const PROXY: &[&str] = &["HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
const EXCEPTIONS: &[&str] = &["NO_PROXY", "no_proxy"];

/// The proxy for `base`, given a way to read environment variables.
///
/// A setting that cannot be used is an error: to ignore it would send the request around the proxy.
pub(crate) fn choose(
    base: &BaseUrl,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>, Error> {
    let first_set = |names: &[&'static str]| {
        let mut set = names.iter().filter_map(|&it| Some((it, variable(it)?)));
        set.find(|(_, value)| !value.is_empty())
    };
    let Some((name, url)) = first_set(PROXY) else {
        return Ok(None);
    };
    let (_, exceptions) = first_set(EXCEPTIONS).unwrap_or_default();
    let intercept = |url: &str| {
        let matcher = Matcher::builder().https(url).no(&exceptions).build_lossy();
        matcher.intercept(&base.to_string().parse().ok()?)
    };
    // The library tells an exception from a malformed URL only when it is given a sound one.
    if intercept("http://localhost").is_none() {
        return Ok(None);
    }
    match intercept(&url) {
        Some(proxy) if matches!(proxy.uri().scheme_str(), Some("http" | "https")) => {
            Ok(Some(proxy))
        }
        _ => Err(Error::Setup(format!(
            "{name} is not an http:// or https:// URL; SOCKS is not supported, and special \
             characters in a password must be percent-encoded"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(variables: &[(&str, &str)]) -> Result<Option<String>, Error> {
        let variable = |name: &str| {
            let (_, value) = variables.iter().find(|(it, _)| *it == name)?;
            Some(value.to_string())
        };
        let proxy = choose(&"https://api.example".parse().unwrap(), variable)?;
        Ok(proxy.map(|it| it.uri().to_string()))
    }

    #[test]
    fn the_first_proxy_that_is_set_serves_every_host_but_the_exceptions() {
        let (one, all) = (("https_proxy", "one:1"), ("ALL_PROXY", "http://all:2"));
        assert_eq!(chosen(&[("HTTP_PROXY", "one:1")]), Ok(None));
        assert_eq!(chosen(&[one, all]), Ok(Some("http://one:1/".into())));
        assert_eq!(
            chosen(&[("HTTPS_PROXY", ""), all]),
            Ok(Some("http://all:2/".into()))
        );
        assert_eq!(chosen(&[one, ("no_proxy", "other, .example")]), Ok(None));
    }

    #[test]
    fn a_proxy_that_cannot_be_used_is_refused_by_name_and_not_bypassed() {
        for url in [
            "http://ann:PLANTED word@proxy:1",
            "htp://ann:PLANTED@proxy:1",
            "socks5://ann:PLANTED@proxy:1",
        ] {
            let message = chosen(&[("HTTPS_PROXY", url)]).unwrap_err().to_string();
            assert!(message.starts_with("HTTPS_PROXY is not"), "{message}");
            assert!(!message.contains("PLANTED"), "{message}");
        }
    }

    #[test]
    fn a_proxy_that_cannot_be_used_does_not_concern_an_excepted_host() {
        for url in ["not a URL", "socks5://proxy:1"] {
            let variables = [("ALL_PROXY", url), ("NO_PROXY", "api.example")];
            assert_eq!(chosen(&variables), Ok(None), "{url}");
        }
    }
}
