//! Where the keys that sign requests come from.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use paysluice_flow::InvalidOption;
use secrecy::{ExposeSecret, SecretString};

use super::{
    address::{Environment, S3Options},
    endpoint,
};

const TOKEN_FILE: &str = "AWS_WEB_IDENTITY_TOKEN_FILE";
const ROLE: &str = "AWS_ROLE_ARN";
const STS: &str = "AWS_ENDPOINT_URL_STS";
const TASK_URI: &str = "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI";
const POD_URI: &str = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
const POD_TOKEN_FILE: &str = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";

/// One source of credentials, and the client's settings for it.
pub(super) struct Credentials {
    /// What a message calls the source.
    pub(super) source: &'static str,
    settings: Vec<(Key, SecretString)>,
}

impl Credentials {
    /// The job's keys, or else the environment's keys, web identity, container or instance.
    pub(super) fn find(
        options: &S3Options,
        environment: Environment<'_>,
        is_amazon: bool,
    ) -> Result<Self, InvalidOption> {
        let secret = |name| environment.get(name).map(SecretString::from);
        // A job's keys never mix with the environment's token.
        if options.access_key.is_some() || options.secret_key.is_some() {
            let (id, key) = (options.access_key.clone(), options.secret_key.clone());
            return Self::keys(id, key, options.session_token.clone());
        }
        let (id, key) = (secret("AWS_ACCESS_KEY_ID"), secret("AWS_SECRET_ACCESS_KEY"));
        if id.is_some() || key.is_some() {
            return Self::keys(id, key, secret("AWS_SESSION_TOKEN"));
        }
        Self::role(environment, is_amazon)
    }

    pub(super) fn configure(self, builder: AmazonS3Builder) -> AmazonS3Builder {
        self.settings
            .into_iter()
            .fold(builder, |builder, (key, value)| {
                builder.with_config(key, value.expose_secret())
            })
    }

    fn keys(
        id: Option<SecretString>,
        key: Option<SecretString>,
        token: Option<SecretString>,
    ) -> Result<Self, InvalidOption> {
        let (id, key) = id.zip(key).ok_or_else(missing_keys)?;
        let mut settings = vec![(Key::AccessKeyId, id), (Key::SecretAccessKey, key)];
        settings.extend(token.map(|token| (Key::Token, token)));
        if settings
            .iter()
            .any(|(_, value)| value.expose_secret().contains(char::is_control))
        {
            let requirement = "and the other S3 credentials must hold no line break";
            return Err(InvalidOption::new("access_key", requirement));
        }
        let source = "the keys";
        Ok(Self { source, settings })
    }

    /// A role that is half set is refused: the client would act as the instance in its place.
    fn role(environment: Environment<'_>, is_amazon: bool) -> Result<Self, InvalidOption> {
        let setting = |key, name| Some((key, SecretString::from(environment.get(name)?)));
        let (source, settings) = if let Some(token) = setting(Key::WebIdentityTokenFile, TOKEN_FILE)
        {
            let role = setting(Key::RoleArn, ROLE).ok_or_else(|| half_set(TOKEN_FILE, ROLE))?;
            let mut settings = vec![token, role];
            settings.extend(setting(Key::RoleSessionName, "AWS_ROLE_SESSION_NAME"));
            settings.extend(sts_endpoint(environment)?);
            ("the web identity", settings)
        } else if let Some(uri) = setting(Key::ContainerCredentialsRelativeUri, TASK_URI) {
            ("the container's role", vec![uri])
        } else if let Some(uri) = setting(Key::ContainerCredentialsFullUri, POD_URI) {
            let token = setting(Key::ContainerAuthorizationTokenFile, POD_TOKEN_FILE);
            let token = token.ok_or_else(|| half_set(POD_URI, POD_TOKEN_FILE))?;
            ("the container's role", vec![uri, token])
        } else if is_amazon && may_ask_instance(environment) {
            ("the EC2 instance's role", Vec::new())
        } else {
            return Err(missing_keys());
        };
        Ok(Self { source, settings })
    }
}

/// The token is in the request's URL, so it leaves this machine only over HTTPS.
fn sts_endpoint(
    environment: Environment<'_>,
) -> Result<Option<(Key, SecretString)>, InvalidOption> {
    let Some(text) = environment.get(STS) else {
        return Ok(None);
    };
    let url = endpoint::parse(&text, false, false)
        .map_err(|_| InvalidOption::new(STS, "must be an https URL with no login or query"))?;
    Ok(Some((Key::StsEndpoint, url.as_str().into())))
}

/// An instance's role is not what someone who names a profile means.
fn may_ask_instance(environment: Environment<'_>) -> bool {
    environment.get("AWS_PROFILE").is_none() && !environment.is_true("AWS_EC2_METADATA_DISABLED")
}

fn half_set(given: &'static str, missing: &str) -> InvalidOption {
    InvalidOption::new(
        given,
        format!("needs {missing} beside it; set that, or the keys"),
    )
}

fn missing_keys() -> InvalidOption {
    InvalidOption::new(
        "access_key",
        "and `secret_key`, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, must both be set for \
         S3; for a profile, `aws configure export-credentials --format env` prints them",
    )
}
