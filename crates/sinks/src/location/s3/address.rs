use std::{env, fmt, io, path::PathBuf};

use object_store::{aws::AmazonS3Builder, path::Path};
use paysluice_flow::{Error, InvalidOption};
use secrecy::SecretString;
use url::Url;

use super::{credentials::Credentials, endpoint};
use crate::{
    failure::{cannot_build, cannot_write, unusable},
    location::S3_SCHEMES,
};

/// Variables that go to the client as they are. It knows each by its name in lower case.
const PASSED_ON: [&str; 3] = [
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

/// Variables, of which an empty one counts as unset.
#[derive(Clone, Copy)]
pub(super) struct Environment<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Environment<'_> {
    pub(super) fn get(self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    pub(super) fn is_true(self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| value.eq_ignore_ascii_case("true") || value == "1")
    }
}

/// A checked bucket, key and way to reach them.
#[derive(Clone)]
pub(crate) struct Address {
    pub(crate) bucket: String,
    pub(crate) key: Path,
    /// There is none for Amazon's own S3.
    pub(super) endpoint: Option<Url>,
    pub(super) builder: AmazonS3Builder,
    pub(super) credentials_source: &'static str,
    /// A file of the authorities to trust in place of the system's.
    pub(super) authorities: Option<PathBuf>,
    /// Where files are built before they are uploaded.
    pub(super) temporary: PathBuf,
}

impl Address {
    pub(crate) fn new(
        bucket: &str,
        path: &str,
        options: &S3Options,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, InvalidOption> {
        let environment = Environment(variable);
        let bucket = bucket_name(bucket)?;
        let key = Path::parse(path).map_err(|_| {
            let requirement = "must be a key with no `//`, `.`, `..` or control character";
            InvalidOption::new("path", requirement)
        })?;
        let endpoint = find_endpoint(options, environment)?;
        let is_amazon = endpoint.as_ref().is_none_or(endpoint::is_amazon);

        // Amazon's certificates do not cover a bucket with a dot in the host's name.
        let wants_path = options
            .path_style
            .unwrap_or(!is_amazon || bucket.contains('.'));
        let has_subdomains = |url: &Url| url.domain().is_some() && !endpoint::is_loopback(url);
        let bucket_in_host = !wants_path && endpoint.as_ref().is_none_or(has_subdomains);
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(bucket)
            .with_virtual_hosted_style_request(bucket_in_host);
        if let Some(url) = &endpoint {
            let url = if bucket_in_host {
                endpoint::with_bucket(url, bucket)
            } else {
                url.to_string()
            };
            builder = builder.with_endpoint(url.trim_end_matches('/'));
        }
        if let Some(region) = find_region(options, endpoint.as_ref(), environment)? {
            builder = builder.with_region(region);
        }
        for name in PASSED_ON {
            if let (Some(value), Ok(key)) = (environment.get(name), name.to_lowercase().parse()) {
                builder = builder.with_config(key, value);
            }
        }
        let credentials = Credentials::find(options, environment, is_amazon)?;
        Ok(Self {
            bucket: bucket.to_owned(),
            key,
            endpoint,
            credentials_source: credentials.source,
            builder: credentials.configure(builder),
            authorities: environment.get("AWS_CA_BUNDLE").map(PathBuf::from),
            temporary: environment
                .get("TMPDIR")
                .map_or_else(env::temp_dir, PathBuf::from),
        })
    }

    /// The key of a file below it.
    pub(super) fn key_of(&self, name: &str) -> Result<Path, Error> {
        Path::parse(format!("{}/{name}", self.key).trim_start_matches('/'))
            .map_err(|_| cannot_write(self, &unusable("a file's name makes no key")))
    }

    /// Explains why a file could not be built for its upload.
    pub(crate) fn cannot_build(&self, cause: &io::Error) -> Error {
        cannot_build(&self.to_string(), &self.temporary, cause)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "s3://{}/{}", self.bucket, self.key)
    }
}

fn find_endpoint(
    options: &S3Options,
    environment: Environment<'_>,
) -> Result<Option<Url>, InvalidOption> {
    let allow_http = options.allow_http || environment.is_true("AWS_ALLOW_HTTP");
    options
        .endpoint
        .clone()
        .or_else(|| environment.get("AWS_ENDPOINT_URL_S3"))
        .or_else(|| environment.get("AWS_ENDPOINT_URL"))
        .or_else(|| environment.get("AWS_ENDPOINT"))
        .map(|text| endpoint::parse(&text, options.allow_http, allow_http))
        .transpose()
}

fn find_region(
    options: &S3Options,
    endpoint: Option<&Url>,
    environment: Environment<'_>,
) -> Result<Option<String>, InvalidOption> {
    let region = options
        .region
        .clone()
        .or_else(|| endpoint.and_then(endpoint::amazon_region))
        .or_else(|| environment.get("AWS_REGION"))
        .or_else(|| environment.get("AWS_DEFAULT_REGION"));
    if region.as_deref().is_some_and(|region| !is_name(region)) {
        let requirement = "(or AWS_REGION) must be a region such as eu-west-1";
        return Err(InvalidOption::new("fs.s3a.endpoint.region", requirement));
    }
    Ok(region)
}

fn bucket_name(text: &str) -> Result<&str, InvalidOption> {
    let url = text
        .split_once("://")
        .filter(|(scheme, _)| S3_SCHEMES.contains(scheme));
    let name = url.map_or(text, |(_, name)| name);
    let name = name.trim_end_matches('/');
    if !is_name(name) {
        let requirement = "must be a bucket's name, such as s3a://my-bucket, with no path";
        return Err(InvalidOption::new("bucket", requirement));
    }
    Ok(name)
}

/// Whether text is safe in a host's name and in a message.
pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
}

#[cfg(test)]
mod tests {
    use object_store::aws::AmazonS3ConfigKey as Key;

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
        Address::new("s3a://books", "/a/b/", &options, &lookup)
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
        let region = |url: &str| endpoint::amazon_region(&url.parse().unwrap());
        assert_eq!(
            region("https://s3-us-west-2.amazonaws.com").unwrap(),
            "us-west-2"
        );
        assert_eq!(region("https://s3.amazonaws.com"), None);
    }

    #[test]
    fn plain_http_needs_a_switch_except_on_loopback() {
        assert!(address("http://127.0.0.1:9000", &KEYS).is_ok());
        assert_eq!(
            address("http://minio.test", &KEYS).err().unwrap().option,
            "fs.s3a.endpoint"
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
    fn a_web_identity_is_traded_at_the_endpoint_that_its_variable_names() {
        let variables = [
            ("AWS_WEB_IDENTITY_TOKEN_FILE", "token"),
            ("AWS_ROLE_ARN", "arn"),
            ("AWS_ENDPOINT_URL_STS", "https://127.0.0.1:9001/sts"),
        ];
        let address = address("http://127.0.0.1:9000", &variables).unwrap();
        let sts = address.builder.get_config_value(&Key::StsEndpoint);
        assert_eq!(sts.unwrap(), "https://127.0.0.1:9001/sts");
    }

    #[test]
    fn a_login_in_the_endpoint_is_refused_unquoted() {
        let refusal = address("https://me:hush@minio.test", &KEYS).err().unwrap();
        assert!(!refusal.to_string().contains("hush"));
    }
}
