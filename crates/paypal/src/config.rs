use std::time::Duration;

use paysluice_flow::InvalidOption;
use paysluice_http::{BaseUrl, Connector, Limits, Rate, RetryConfig};
use paysluice_oauth::{Credentials, InvalidCredential};
use secrecy::SecretString;

/// The default [`Config::api_base_url`].
pub const PRODUCTION: &str = "https://api-m.paypal.com";
/// The [`Config::api_base_url`] of PayPal's sandbox, which has credentials of its own.
pub const SANDBOX: &str = "https://api-m.sandbox.paypal.com";

/// How to reach PayPal. The setters may be called in any order.
///
/// ```
/// use std::time::Duration;
/// use paysluice_paypal::{Config, RetryConfig, SANDBOX};
///
/// let config = Config::new("id", "secret")?
///     .request_timeout(Duration::from_secs(60))
///     .retry(RetryConfig { max_retries: 8, ..Config::DEFAULT_RETRY })
///     .api_base_url(SANDBOX)?;
/// assert!(config.page_size(501).is_err());
/// # Ok::<(), paysluice_paypal::InvalidOption>(())
/// ```
///
/// # Errors
/// A setter that returns a `Result` refuses a value outside its range, and says which are allowed.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) credentials: Credentials,
    pub(crate) base_url: BaseUrl,
    pub(crate) page_size: u32,
    pub(crate) retry: RetryConfig,
    pub(crate) concurrency: Option<usize>,
    pub(crate) rate: Option<Rate>,
    pub(crate) connector: Connector,
    pub(crate) is_live: bool,
    request_timeout: Duration,
    max_response_bytes: usize,
}

impl Config {
    /// The default of [`Config::retry`]: 3 retries, a second apart.
    pub const DEFAULT_RETRY: RetryConfig = RetryConfig::constant(3, Duration::from_secs(1));

    /// The defaults, with a REST app's credentials.
    ///
    /// # Errors
    /// Unless each is 1 to 4096 printable ASCII characters, with no space and no colon.
    pub fn new(
        client_id: impl Into<SecretString>,
        client_secret: impl Into<SecretString>,
    ) -> Result<Self, InvalidOption> {
        let invalid = |part| match part {
            InvalidCredential::Id => InvalidOption::new("client_id", part),
            InvalidCredential::Secret => InvalidOption::new("client_secret", part),
        };
        let credentials = Credentials::new(client_id.into(), client_secret.into());
        Ok(Self {
            credentials: credentials.map_err(invalid)?,
            base_url: origin(PRODUCTION)?,
            page_size: 100,
            retry: Self::DEFAULT_RETRY,
            concurrency: None,
            rate: None,
            connector: Connector::default(),
            is_live: true,
            request_timeout: Duration::from_secs(30),
            max_response_bytes: 8 << 20,
        })
    }

    /// Whether the credentials are `mock-client` and `mock-secret`, those of a test server.
    pub fn has_mock_credentials(&self) -> bool {
        self.credentials.matches("mock-client", "mock-secret")
    }

    /// [`PRODUCTION`] or [`SANDBOX`], so that real credentials only ever go to PayPal.
    /// [Mock credentials](Config::has_mock_credentials) may go to any origin.
    pub fn api_base_url(mut self, url: &str) -> Result<Self, InvalidOption> {
        if url != PRODUCTION && url != SANDBOX && !self.has_mock_credentials() {
            let requirement = format!(
                "must be exactly {PRODUCTION} or {SANDBOX}; a test server needs the client id \
                 mock-client and the secret mock-secret"
            );
            return Err(InvalidOption::new("api_base_url", requirement));
        }
        self.base_url = origin(url)?;
        self.is_live = url == PRODUCTION;
        Ok(self)
    }

    /// Rows in a page: 1 to 500, by default 100.
    pub fn page_size(mut self, rows: usize) -> Result<Self, InvalidOption> {
        self.page_size = InvalidOption::check_range("page_size", rows, 1..=500)?;
        Ok(self)
    }

    /// The retries after a network failure or HTTP 429, 500, 502, 503 or 504. The waits double up to
    /// `longest_wait`, whose default is a second; [`RetryConfig::constant`] sets both waits.
    ///
    /// Only a [`Query::window`](crate::Query::window) counts HTTP 429 among them. All other reads
    /// wait out a rate limit for up to six minutes.
    pub fn retry(mut self, retry: RetryConfig) -> Self {
        self.retry = retry;
        self
    }

    /// The time for one attempt, from connecting to the last byte, by default 30 s.
    /// [`Duration::MAX`] is no limit.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.request_timeout = timeout;
        self
    }

    /// The most bytes in one response, decompressed: 1 KiB to 16 MiB, by default 8 MiB.
    pub fn max_response_bytes(mut self, bytes: usize) -> Result<Self, InvalidOption> {
        self.max_response_bytes =
            InvalidOption::check_range("max_response_bytes", bytes, 1024..=16 << 20)?;
        Ok(self)
    }

    /// The most requests in flight, for a client and its clones together: 1 to 32. By default 4,
    /// of which the read of a [`Query::window`](crate::Query::window) takes one.
    pub fn concurrency(mut self, requests: usize) -> Result<Self, InvalidOption> {
        self.concurrency = Some(InvalidOption::check_range("concurrency", requests, 1..=32)?);
        Ok(self)
    }

    /// The most requests a second, perhaps a fraction. By default there is no limit.
    pub fn max_requests_per_second(mut self, requests: f64) -> Result<Self, InvalidOption> {
        let rate = Rate::per_second(requests);
        self.rate = Some(rate.map_err(|why| InvalidOption::new("max_requests_per_second", why))?);
        Ok(self)
    }

    /// Replaces the network, as with a simulator in the same process.
    pub fn connector(mut self, connector: Connector) -> Self {
        self.connector = connector;
        self
    }

    pub(crate) fn in_flight(&self) -> usize {
        self.concurrency.unwrap_or(4)
    }

    pub(crate) fn limits(&self) -> Limits {
        let time = self.request_timeout;
        Limits {
            connect: time,
            read: time,
            request: time,
            response_bytes: self.max_response_bytes,
        }
    }
}

fn origin(url: &str) -> Result<BaseUrl, InvalidOption> {
    let base: BaseUrl = url
        .parse()
        .map_err(|why| InvalidOption::new("api_base_url", why))?;
    if base.has_path() || url.ends_with('/') {
        return Err(InvalidOption::new(
            "api_base_url",
            "must have no path and no trailing slash",
        ));
    }
    Ok(base)
}
