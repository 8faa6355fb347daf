use std::time::Duration;

use paysluice_flow::InvalidOption;
use paysluice_http::{BaseUrl, BaseUrlError, Connector, Limits, Rate, RetryConfig};
use secrecy::{ExposeSecret, SecretString};

/// The API version that the typed columns were made for.
pub const API_VERSION: &str = "2026-12-16.endive";
/// The default requests a second to one endpoint, just below Stripe's limit of 25.
const ENDPOINT_RATE: f64 = 24.0;
/// The default requests a second to all endpoints together, with a live and with a test key.
const LIVE_ACCOUNT_RATE: f64 = 50.0;
const TEST_ACCOUNT_RATE: f64 = 24.0;
/// This many requests in flight keep up [`LIVE_ACCOUNT_RATE`] while an answer takes up to 400 ms.
const DEFAULT_CONCURRENCY: usize = 20;
const MAX_CONCURRENCY: usize = 100;

/// How to reach Stripe. The setters may be called in any order.
///
/// ```
/// use std::time::Duration;
/// use paysluice_stripe::{Config, RetryConfig};
///
/// let config = Config::new("sk_test_example")?
///     .read_timeout(Duration::from_secs(20))
///     .retry(RetryConfig { max_retries: 8, ..Config::DEFAULT_RETRY })
///     .max_requests_per_second(10.0)?;
/// assert!(config.page_size(101).is_err());
/// # Ok::<(), paysluice_stripe::InvalidOption>(())
/// ```
///
/// # Errors
/// A setter that returns a `Result` refuses a value outside its range, and says which are allowed.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) secret_key: SecretString,
    pub(crate) base_url: BaseUrl,
    pub(crate) api_version: Option<String>,
    pub(crate) preferred_version: Option<&'static str>,
    pub(crate) account: Option<String>,
    pub(crate) context: Option<String>,
    pub(crate) page_size: u32,
    pub(crate) concurrency: usize,
    pub(crate) endpoint_rate: Option<Rate>,
    pub(crate) redact_secrets: Option<bool>,
    pub(crate) retry: RetryConfig,
    pub(crate) rate_limit_retry: RetryConfig,
    pub(crate) connector: Connector,
    account_rate: Option<Rate>,
    is_concurrency_chosen: bool,
    connect_timeout: Duration,
    read_timeout: Duration,
    max_response_bytes: usize,
}

impl Config {
    /// The default of [`Config::retry`]: 3 retries, with waits from 100 ms up to 10 s.
    pub const DEFAULT_RETRY: RetryConfig = RetryConfig {
        max_retries: 3,
        first_wait: Duration::from_millis(100),
        longest_wait: Duration::from_secs(10),
    };

    /// The default of [`Config::rate_limit_retry`]: 3 retries, with waits from 1 s up to a minute.
    pub const DEFAULT_RATE_LIMIT_RETRY: RetryConfig = RetryConfig {
        max_retries: 3,
        first_wait: Duration::from_secs(1),
        longest_wait: Duration::from_secs(60),
    };

    /// The defaults, with a secret, restricted or organization key.
    ///
    /// # Errors
    /// If the key is blank, or holds anything but printable ASCII.
    pub fn new(secret_key: impl Into<SecretString>) -> Result<Self, InvalidOption> {
        Ok(Self {
            secret_key: required_header("secret_key", secret_key.into().expose_secret())?.into(),
            base_url: base_url("https://api.stripe.com")?,
            api_version: None,
            preferred_version: None,
            account: None,
            context: None,
            page_size: 100,
            concurrency: DEFAULT_CONCURRENCY,
            endpoint_rate: Rate::per_second(ENDPOINT_RATE).ok(),
            redact_secrets: None,
            retry: Self::DEFAULT_RETRY,
            rate_limit_retry: Self::DEFAULT_RATE_LIMIT_RETRY,
            connector: Connector::default(),
            account_rate: None,
            is_concurrency_chosen: false,
            connect_timeout: Duration::from_secs(12),
            read_timeout: Duration::from_secs(60),
            max_response_bytes: 64 << 20,
        })
    }

    /// Where requests and the key go. A live key goes over plain HTTP to loopback only.
    pub fn api_base_url(mut self, url: &str) -> Result<Self, InvalidOption> {
        self.base_url = base_url(url)?;
        if self.is_live() && !self.base_url.is_https() && !self.base_url.is_loopback() {
            let requirement = "must use https with a live key, unless its host is loopback";
            return Err(InvalidOption::new("api_base_url", requirement));
        }
        Ok(self)
    }

    /// The `Stripe-Version` header. Blank, the default, leaves the version to the account, except
    /// that an organization key then asks for [`API_VERSION`].
    pub fn api_version(mut self, version: &str) -> Result<Self, InvalidOption> {
        self.api_version = header_value("api_version", version)?;
        Ok(self)
    }

    /// A connected account to read, sent as `Stripe-Account`.
    pub fn stripe_account(mut self, account: &str) -> Result<Self, InvalidOption> {
        self.account = Some(required_header("stripe_account", account)?);
        Ok(self)
    }

    /// The account that an organization key reads, sent as `Stripe-Context`. With
    /// [`Config::stripe_account`] too, it is the platform of that connected account.
    pub fn stripe_context(mut self, context: &str) -> Result<Self, InvalidOption> {
        self.context = Some(required_header("stripe_context", context)?);
        Ok(self)
    }

    /// Objects in a page: 1 to 100, by default 100.
    pub fn page_size(mut self, objects: usize) -> Result<Self, InvalidOption> {
        self.page_size = InvalidOption::check_range("page_size", objects, 1..=100)?;
        Ok(self)
    }

    /// The most requests in flight: 1, the plain cursor walk, to 100. By default 20, or what a
    /// higher [`Config::max_account_requests_per_second`] needs.
    pub fn concurrency(mut self, requests: usize) -> Result<Self, InvalidOption> {
        self.concurrency =
            InvalidOption::check_range("concurrency", requests, 1..=MAX_CONCURRENCY)?;
        self.is_concurrency_chosen = true;
        Ok(self)
    }

    /// The most requests a second to one endpoint, by default 24; Files gets four fifths of it.
    ///
    /// Unless [`Config::max_account_requests_per_second`] is set, all endpoints together stay within
    /// 50 with a live key and 24 with a test key, or within this if it is higher.
    pub fn max_requests_per_second(mut self, requests: f64) -> Result<Self, InvalidOption> {
        self.endpoint_rate = Some(rate("max_requests_per_second", requests)?);
        Ok(self)
    }

    /// The most requests a second to all endpoints together. Each endpoint keeps its own limit.
    ///
    /// Above 50, the default [`Config::concurrency`] grows in step, so that slow answers do not
    /// hold the run below this rate: 75 allows 30 requests in flight.
    pub fn max_account_requests_per_second(mut self, requests: f64) -> Result<Self, InvalidOption> {
        self.account_rate = Some(rate("max_account_requests_per_second", requests)?);
        if !self.is_concurrency_chosen {
            let needed = (requests * DEFAULT_CONCURRENCY as f64 / LIVE_ACCOUNT_RATE).ceil();
            self.concurrency = (needed as usize).clamp(DEFAULT_CONCURRENCY, MAX_CONCURRENCY);
        }
        Ok(self)
    }

    /// Whether to blank client secrets, as [`redact`](crate::redact()) does. By default they are kept.
    pub fn redact_secrets(mut self, redact: bool) -> Self {
        self.redact_secrets = Some(redact);
        self
    }

    /// The retries after a network failure or HTTP 409 or 5xx. The waits grow as 1, 1, 2, 3, 5…
    pub fn retry(mut self, retry: RetryConfig) -> Self {
        self.retry = retry;
        self
    }

    /// The retries after HTTP 429. The waits double, and the count starts again whenever another
    /// request succeeds.
    pub fn rate_limit_retry(mut self, retry: RetryConfig) -> Self {
        self.rate_limit_retry = retry;
        self
    }

    /// The time to open a connection, by default 12 s. [`Duration::MAX`] is no limit.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// The longest silence of the server, by default a minute. [`Duration::MAX`] is no limit.
    /// A whole response may take five times as long.
    pub fn read_timeout(mut self, timeout: Duration) -> Self {
        self.read_timeout = timeout;
        self
    }

    /// The most bytes in one response, decompressed: 1 KiB to 1 GiB, by default 64 MiB.
    pub fn max_response_bytes(mut self, bytes: usize) -> Result<Self, InvalidOption> {
        self.max_response_bytes =
            InvalidOption::check_range("max_response_bytes", bytes, 1024..=1 << 30)?;
        Ok(self)
    }

    /// Replaces the network, as with a simulator in the same process.
    pub fn connector(mut self, connector: Connector) -> Self {
        self.connector = connector;
        self
    }

    /// Checks the options against each other, once all are set.
    ///
    /// # Errors
    /// If an organization key has no [`Config::stripe_context`]. Stripe would refuse every request.
    pub fn check(&self) -> Result<(), InvalidOption> {
        if self.has_organization_key() && self.context.is_none() {
            let requirement =
                "must name the account to read (acct_…), since the key is an organization's";
            return Err(InvalidOption::new("stripe_context", requirement));
        }
        Ok(())
    }

    fn has_organization_key(&self) -> bool {
        self.secret_key.expose_secret().starts_with("sk_org_")
    }

    /// Stripe does not promise that an organization key names its mode. One that does not counts as
    /// live, which keeps it off plain HTTP.
    pub(crate) fn is_live(&self) -> bool {
        let key = self.secret_key.expose_secret();
        if self.has_organization_key() {
            !key.starts_with("sk_org_test_")
        } else {
            key.contains("_live_")
        }
    }

    pub(crate) fn asked_version(&self) -> Option<&str> {
        self.api_version.as_deref().or(self.preferred_version)
    }

    /// The headers that say whose data to serve, and in which version.
    pub(crate) fn headers(&self) -> impl Iterator<Item = (&'static str, String)> {
        // An organization has no default API version, so its key must name one.
        let fallback = self.has_organization_key().then_some(API_VERSION);
        let version = self.asked_version().or(fallback);
        let account = match (&self.context, &self.account) {
            // `Stripe-Context` supersedes `Stripe-Account`, and names a connected account by its path.
            (Some(platform), Some(account)) => {
                Some(("stripe-context", format!("{platform}/{account}")))
            }
            (Some(context), None) => Some(("stripe-context", context.clone())),
            (None, Some(account)) => Some(("stripe-account", account.clone())),
            (None, None) => None,
        };
        let version = version.map(|version| ("stripe-version", version.to_owned()));
        version.into_iter().chain(account)
    }

    /// The limit for all endpoints together. The default leaves room for the merchant's checkout.
    pub(crate) fn account_rate(&self) -> Option<Rate> {
        let default = if self.is_live() {
            LIVE_ACCOUNT_RATE
        } else {
            TEST_ACCOUNT_RATE
        };
        let default = Rate::per_second(default).ok();
        let higher_endpoint_rate = self.endpoint_rate.filter(|&rate| Some(rate) > default);
        self.account_rate.or(higher_endpoint_rate).or(default)
    }

    pub(crate) fn limits(&self) -> Limits {
        let whole_response = self.read_timeout.saturating_mul(5);
        Limits {
            connect: self.connect_timeout,
            read: self.read_timeout,
            request: self.connect_timeout.saturating_add(whole_response),
            response_bytes: self.max_response_bytes,
        }
    }
}

fn base_url(url: &str) -> Result<BaseUrl, InvalidOption> {
    url.parse()
        .map_err(|why: BaseUrlError| InvalidOption::new("api_base_url", why))
}

fn rate(option: &'static str, requests: f64) -> Result<Rate, InvalidOption> {
    Rate::per_second(requests).map_err(|why| InvalidOption::new(option, why))
}

fn header_value(option: &'static str, value: &str) -> Result<Option<String>, InvalidOption> {
    let value = value.trim();
    if !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        let requirement = "must be printable ASCII on one line";
        return Err(InvalidOption::new(option, requirement));
    }
    Ok((!value.is_empty()).then(|| value.to_owned()))
}

/// Taking a blank account for "none" would quietly read the records of the key's own account.
fn required_header(option: &'static str, value: &str) -> Result<String, InvalidOption> {
    header_value(option, value)?.ok_or(InvalidOption::new(option, "must not be blank"))
}
