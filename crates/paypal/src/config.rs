use std::time::Duration;

use paysluice_flow::InvalidOption;
use paysluice_http::{BaseUrl, Connector, Limits, Rate};
use paysluice_oauth::{Credentials, InvalidCredential};
use secrecy::SecretString;

const PRODUCTION: &str = "https://api-m.paypal.com";
/// The [`Config::api_base_url`] of PayPal's sandbox, which has credentials of its own.
pub const SANDBOX: &str = "https://api-m.sandbox.paypal.com";

type Set<'a> = Result<&'a mut Config, InvalidOption>;

/// How to reach PayPal. Each setter is the job-file option of the same name.
///
/// # Errors
/// A setter refuses a value outside its range, says which are allowed, and changes nothing.
#[derive(Clone, Debug)]
pub struct Config {
    pub(crate) credentials: Credentials,
    pub(crate) base_url: BaseUrl,
    pub(crate) page_size: u32,
    pub(crate) max_retries: u32,
    pub(crate) retry_delay: Duration,
    pub(crate) concurrency: Option<usize>,
    pub(crate) rate: Option<Rate>,
    pub(crate) connector: Connector,
    request_timeout: Duration,
    max_response_bytes: usize,
    any_origin: bool,
    pub(crate) is_live: bool,
}

impl Config {
    /// The defaults, with a REST app's credentials.
    ///
    /// # Errors
    /// Unless each is 1 to 4096 printable ASCII characters, with no space and no colon.
    pub fn new(
        client_id: impl Into<SecretString>,
        client_secret: impl Into<SecretString>,
    ) -> Result<Self, InvalidOption> {
        let credentials = Credentials::new(client_id.into(), client_secret.into()).map_err(
            |part| match part {
                InvalidCredential::Id => InvalidOption::new("client_id", part),
                InvalidCredential::Secret => InvalidOption::new("client_secret", part),
            },
        )?;
        Ok(Self {
            credentials,
            base_url: origin(PRODUCTION)?,
            page_size: 100,
            max_retries: 3,
            retry_delay: Duration::from_secs(1),
            concurrency: None,
            rate: None,
            connector: Connector::default(),
            request_timeout: Duration::from_secs(30),
            max_response_bytes: 8 << 20,
            any_origin: false,
            is_live: true,
        })
    }

    /// Lets a later [`Config::api_base_url`] name any origin. The credentials must be exactly
    /// `mock-client` and `mock-secret`, so that real ones only ever go to PayPal.
    pub fn mock_mode(&mut self, on: bool) -> Set<'_> {
        if on && !self.credentials.are("mock-client", "mock-secret") {
            let requirement = "needs exactly the client id mock-client and the secret mock-secret";
            return Err(InvalidOption::new("mock_mode", requirement));
        }
        self.any_origin = on;
        Ok(self)
    }

    /// `https://api-m.paypal.com`, the default, or [`SANDBOX`].
    pub fn api_base_url(&mut self, url: &str) -> Set<'_> {
        if !self.any_origin && url != PRODUCTION && url != SANDBOX {
            let requirement = format!(
                "must be exactly {PRODUCTION} or {SANDBOX}; a test server needs `mock_mode = true`"
            );
            return Err(InvalidOption::new("api_base_url", requirement));
        }
        self.base_url = origin(url)?;
        self.is_live = url == PRODUCTION;
        Ok(self)
    }

    /// Rows in a page: 1 to 500, by default 100.
    pub fn page_size(&mut self, rows: i64) -> Set<'_> {
        self.page_size = InvalidOption::check_range("page_size", rows, 1..=500)?;
        Ok(self)
    }

    /// Retries of a request after a transient failure: 0 to 5, by default 3.
    pub fn max_retries(&mut self, retries: i64) -> Set<'_> {
        self.max_retries = InvalidOption::check_range("max_retries", retries, 0..=5)?;
        Ok(self)
    }

    /// The wait before a retry: 1 to 60,000, by default 1000.
    pub fn retry_delay_ms(&mut self, wait: i64) -> Set<'_> {
        let wait = InvalidOption::check_range("retry_delay_ms", wait, 1..=60_000)?;
        self.retry_delay = Duration::from_millis(wait);
        Ok(self)
    }

    /// The time for one attempt, from connecting to the last byte: 1 to 120,000, by default 30,000.
    pub fn request_timeout_ms(&mut self, time: i64) -> Set<'_> {
        let time = InvalidOption::check_range("request_timeout_ms", time, 1..=120_000)?;
        self.request_timeout = Duration::from_millis(time);
        Ok(self)
    }

    /// The most bytes in one response, decompressed: 1 KiB to 16 MiB, by default 8 MiB.
    pub fn max_response_bytes(&mut self, bytes: i64) -> Set<'_> {
        self.max_response_bytes =
            InvalidOption::check_range("max_response_bytes", bytes, 1024..=16 << 20)?;
        Ok(self)
    }

    /// The most requests in flight, for a client and its clones together: 1 to 32. By default 4,
    /// of which the read of a [`Query::window`](crate::Query::window) takes one.
    pub fn concurrency(&mut self, requests: i64) -> Set<'_> {
        self.concurrency = Some(InvalidOption::check_range("concurrency", requests, 1..=32)?);
        Ok(self)
    }

    /// The most requests a second, perhaps a fraction. By default there is no limit.
    pub fn max_requests_per_second(&mut self, requests: f64) -> Set<'_> {
        let rate = Rate::per_second(requests);
        self.rate = Some(rate.map_err(|why| InvalidOption::new("max_requests_per_second", why))?);
        Ok(self)
    }

    /// Replaces the network, as with a simulator in the same process.
    pub fn connector(&mut self, connector: Connector) -> &mut Self {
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
