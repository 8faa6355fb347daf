//! The rules for the URLs that requests go to.

use paysluice_flow::InvalidOption;
use url::{Host, Url};

const OPTION: &str = "fs.s3a.endpoint";

/// Reads a URL or a bare host. Plain HTTP beyond loopback needs `allow_http`.
pub(super) fn parse(
    text: &str,
    bare_is_http: bool,
    allow_http: bool,
) -> Result<Url, InvalidOption> {
    let scheme = match (text.contains("://"), bare_is_http) {
        (true, _) => "",
        (false, true) => "http://",
        (false, false) => "https://",
    };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && url.password().or(url.query()).or(url.fragment()).is_none()
    };
    let Some(url) = Url::parse(&format!("{scheme}{text}")).ok().filter(is_plain) else {
        let requirement =
            "(or AWS_ENDPOINT_URL) must be a host or an http(s) URL, with no login or query";
        return Err(InvalidOption::new(OPTION, requirement));
    };
    if url.scheme() == "http" && !allow_http && !is_loopback(&url) {
        let requirement = "(or AWS_ENDPOINT_URL) must use https beyond this machine, unless \
                           AWS_ALLOW_HTTP is true or `fs.s3a.connection.ssl.enabled` is false";
        return Err(InvalidOption::new(OPTION, requirement));
    }
    Ok(url)
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// The URL with `bucket` before its host.
pub(super) fn with_bucket(url: &Url, bucket: &str) -> String {
    url.as_str().replacen("://", &format!("://{bucket}."), 1)
}

pub(super) fn is_amazon(url: &Url) -> bool {
    amazon_prefix(url).is_some()
}

/// The region in `s3.eu-west-1.amazonaws.com` and its variants.
pub(super) fn amazon_region(url: &Url) -> Option<String> {
    let prefix = amazon_prefix(url)?.trim_end_matches(".vpce");
    let label = prefix.rsplit('.').next()?;
    let region = label.strip_prefix("s3-").unwrap_or(label);
    (region.matches('-').count() >= 2).then(|| region.to_owned())
}

/// What stands before Amazon's domain in one of its hosts.
fn amazon_prefix(url: &Url) -> Option<&str> {
    let host = url.host_str()?;
    host.strip_suffix(".cn")
        .unwrap_or(host)
        .strip_suffix(".amazonaws.com")
}
