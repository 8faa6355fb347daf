use std::fmt;

use object_store::{
    aws::{AmazonS3Builder, AmazonS3ConfigKey as Key},
    path::Path,
};
use paysluice_flow::InvalidOption;
use secrecy::{ExposeSecret, SecretString};
use url::{Host, Url};

const ENDPOINT: &str = "fs.s3a.endpoint";

/// Variables that go to the client as they are: roles, and encryption at rest.
const PASSED_ON: [&str; 10] = [
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AWS_ROLE_ARN",
    "AWS_ROLE_SESSION_NAME",
    "AWS_ENDPOINT_URL_STS",
    "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "AWS_SERVER_SIDE_ENCRYPTION",
    "AWS_SSE_KMS_KEY_ID",
    "AWS_REQUEST_PAYER",
];

/// How to reach S3. What is `None` here comes from the usual `AWS_*` variables.
#[derive(Clone, Debug, Default)]
pub struct S3Options {
    /// `fs.s3a.endpoint`: a URL, or a bare host that is reached over HTTPS.
    pub endpoint: Option<String>,
    /// `fs.s3a.endpoint.region`. An endpoint of Amazon's implies its region.
    pub region: Option<String>,
    /// `access_key`.
    pub access_key: Option<SecretString>,
    /// `secret_key`.
    pub secret_key: Option<SecretString>,
    /// `fs.s3a.session.token`.
    pub session_token: Option<SecretString>,
    /// `fs.s3a.path.style.access`. By default the bucket goes in the path, except at Amazon.
    pub path_style: Option<bool>,
    /// `fs.s3a.connection.ssl.enabled = false`: allows plain HTTP beyond loopback, and uses it for
    /// a bare host.
    pub allow_http: bool,
}

/// A checked bucket, key and way to reach them.
#[derive(Clone)]
pub(crate) struct Address {
    bucket: String,
    pub(super) key: Path,
    pub(super) endpoint: Option<Url>,
    pub(super) builder: AmazonS3Builder,
}

type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Address {
    pub(crate) fn new(
        bucket: &str,
        path: &str,
        options: S3Options,
        lookup: Variables<'_>,
    ) -> Result<Self, InvalidOption> {
        let variable = |name: &str| lookup(name).filter(|value| !value.is_empty());
        let bucket = bucket_name(bucket)?;
        let key = Path::parse(path).map_err(|_| {
            let requirement = "must be a key with no `//`, `.`, `..` or control character";
            InvalidOption::new("path", requirement)
        })?;
        let allow_http = options.allow_http || is_true(variable("AWS_ALLOW_HTTP"));
        let endpoint = (options.endpoint.clone())
            .or_else(|| variable("AWS_ENDPOINT_URL_S3"))
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .or_else(|| variable("AWS_ENDPOINT"))
            .map(|text| endpoint_url(&text, options.allow_http, allow_http))
            .transpose()?;
        let host = endpoint.as_ref().and_then(Url::host_str);
        let is_amazon = host.is_none_or(|host| amazon_prefix(host).is_some());

        let mut builder = AmazonS3Builder::new().with_bucket_name(bucket);
        if let Some(region) = (options.region.clone())
            .or_else(|| host.and_then(amazon_region))
            .or_else(|| variable("AWS_REGION"))
            .or_else(|| variable("AWS_DEFAULT_REGION"))
        {
            if region.is_empty() || !region.bytes().all(is_name_byte) {
                let requirement = "(or AWS_REGION) must be a region such as eu-west-1";
                return Err(InvalidOption::new("fs.s3a.endpoint.region", requirement));
            }
            builder = builder.with_region(region);
        }
        // Amazon's certificates do not cover a bucket with a dot in the host's name.
        let in_host = !(options.path_style).unwrap_or(!is_amazon || bucket.contains('.'))
            && (endpoint.as_ref()).is_none_or(|url| url.domain().is_some() && !is_loopback(url));
        builder = builder.with_virtual_hosted_style_request(in_host);
        if let Some(url) = &endpoint {
            let url = url.as_str().trim_end_matches('/');
            let separator = if in_host {
                format!("://{bucket}.")
            } else {
                "://".to_owned()
            };
            builder = builder.with_endpoint(url.replacen("://", &separator, 1));
        }
        for name in PASSED_ON {
            if let (Some(value), Ok(key)) = (variable(name), name.to_lowercase().parse()) {
                builder = builder.with_config(key, value);
            }
        }
        Ok(Self {
            bucket: bucket.to_owned(),
            key,
            builder: with_credentials(builder, options, is_amazon, &variable)?,
            endpoint,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.key)
    }
}

fn with_credentials(
    mut builder: AmazonS3Builder,
    options: S3Options,
    is_amazon: bool,
    variable: Variables<'_>,
) -> Result<AmazonS3Builder, InvalidOption> {
    // A job's keys never mix with the environment's token.
    let given = if options.access_key.is_some() || options.secret_key.is_some() {
        [
            options.access_key,
            options.secret_key,
            options.session_token,
        ]
    } else {
        [
            "AWS_ACCESS_KEY_ID",
            "AWS_SECRET_ACCESS_KEY",
            "AWS_SESSION_TOKEN",
        ]
        .map(|name| variable(name).map(SecretString::from))
    };
    let has = |key| builder.get_config_value(&key).is_some();
    let has_role = (has(Key::WebIdentityTokenFile) && has(Key::RoleArn))
        || has(Key::ContainerCredentialsRelativeUri)
        || (has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile));
    // An instance's role is of no use elsewhere, and is not what someone who names a profile means.
    let may_ask_instance = is_amazon
        && variable("AWS_PROFILE").is_none()
        && !is_true(variable("AWS_EC2_METADATA_DISABLED"));
    match given {
        [Some(_), Some(_), _] => {}
        [None, None, _] if has_role || may_ask_instance => return Ok(builder),
        _ => {
            return Err(InvalidOption::new(
                "access_key",
                "and `secret_key`, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, must both be \
                 set for S3; for a profile, `aws configure export-credentials --format env` \
                 prints them",
            ));
        }
    }
    for (key, secret) in [Key::AccessKeyId, Key::SecretAccessKey, Key::Token]
        .into_iter()
        .zip(given)
    {
        let Some(secret) = secret else { continue };
        let secret = secret.expose_secret();
        if secret.contains(char::is_control) {
            let requirement = "and the other S3 credentials must hold no line break";
            return Err(InvalidOption::new("access_key", requirement));
        }
        builder = builder.with_config(key, secret);
    }
    Ok(builder)
}

fn bucket_name(text: &str) -> Result<&str, InvalidOption> {
    let mut schemes = ["s3://", "s3a://", "s3n://"].into_iter();
    let name = (schemes.find_map(|scheme| text.strip_prefix(scheme))).unwrap_or(text);
    let name = name.trim_end_matches('/');
    if name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(is_name_byte)
    {
        return Ok(name);
    }
    let requirement = "must be a bucket's name, such as s3a://my-bucket, with no path";
    Err(InvalidOption::new("bucket", requirement))
}

fn endpoint_url(text: &str, bare_is_http: bool, allow_http: bool) -> Result<Url, InvalidOption> {
    let scheme = match (text.contains("://"), bare_is_http) {
        (true, _) => "",
        (false, true) => "http://",
        (false, false) => "https://",
    };
    let is_plain = |url: &Url| {
        matches!(url.scheme(), "http" | "https")
            && url.username().is_empty()
            && (url.password().or(url.query()).or(url.fragment())).is_none()
    };
    let Some(url) = Url::parse(&format!("{scheme}{text}")).ok().filter(is_plain) else {
        let requirement =
            "(or AWS_ENDPOINT_URL) must be a host or an http(s) URL, with no login or query";
        return Err(InvalidOption::new(ENDPOINT, requirement));
    };
    if url.scheme() == "http" && !allow_http && !is_loopback(&url) {
        let requirement = "(or AWS_ENDPOINT_URL) must use https beyond this machine, unless \
                           AWS_ALLOW_HTTP is true or `fs.s3a.connection.ssl.enabled` is false";
        return Err(InvalidOption::new(ENDPOINT, requirement));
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

/// What stands before Amazon's domain in one of its hosts.
fn amazon_prefix(host: &str) -> Option<&str> {
    (host.strip_suffix(".cn").unwrap_or(host)).strip_suffix(".amazonaws.com")
}

/// The region in `s3.eu-west-1.amazonaws.com` and its variants.
fn amazon_region(host: &str) -> Option<String> {
    let label = amazon_prefix(host)?
        .trim_end_matches(".vpce")
        .rsplit('.')
        .next()?;
    let region = label.strip_prefix("s3-").unwrap_or(label);
    (region.matches('-').count() >= 2).then(|| region.to_owned())
}

pub(super) fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"-._".contains(&byte)
}

fn is_true(value: Option<String>) -> bool {
    value.is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: [(&str, &str); 2] = [
        ("AWS_ACCESS_KEY_ID", "id"),
        ("AWS_SECRET_ACCESS_KEY", "hush"),
    ];

    fn address(endpoint: &str, variables: &[(&str, &str)]) -> Result<Address, InvalidOption> {
        let options = S3Options {
            endpoint: Some(endpoint.to_owned()),
            ..S3Options::default()
        };
        let lookup = |name: &str| Some(variables.iter().find(|v| v.0 == name)?.1.to_owned());
        Address::new("s3a://books", "/a/b/", options, &lookup)
    }

    #[test]
    fn an_amazon_endpoint_gives_the_region_and_takes_the_bucket_in_its_host() {
        let address = address("s3.eu-west-1.amazonaws.com", &KEYS).unwrap();
        let setting = |key| address.builder.get_config_value(&key).unwrap();
        assert_eq!(setting(Key::Region), "eu-west-1");
        assert_eq!(
            setting(Key::Endpoint),
            "https://books.s3.eu-west-1.amazonaws.com"
        );
        assert_eq!(address.to_string(), "s3://books/a/b");
        assert_eq!(
            amazon_region("s3-us-west-2.amazonaws.com").unwrap(),
            "us-west-2"
        );
        assert_eq!(amazon_region("s3.amazonaws.com"), None);
    }

    #[test]
    fn plain_http_needs_a_switch_except_on_loopback() {
        assert!(address("http://127.0.0.1:9000", &KEYS).is_ok());
        assert_eq!(
            address("http://minio.test", &KEYS).err().unwrap().option,
            ENDPOINT
        );
        let allowed = [KEYS[0], KEYS[1], ("AWS_ALLOW_HTTP", "true")];
        assert!(address("http://minio.test", &allowed).is_ok());
    }

    #[test]
    fn another_vendor_needs_both_keys() {
        for variables in [&KEYS[..0], &KEYS[..1], &KEYS[1..]] {
            let refusal = address("http://127.0.0.1:9000", variables).err().unwrap();
            assert_eq!(refusal.option, "access_key");
        }
    }

    #[test]
    fn a_login_in_the_endpoint_is_refused_unquoted() {
        let refusal = address("https://me:hush@minio.test", &KEYS).err().unwrap();
        assert!(!refusal.to_string().contains("hush"));
    }
}
