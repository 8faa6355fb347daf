use std::time::Duration;

use paysluice_flow::InvalidOption;
use paysluice_http::{Backoff, BaseUrl, BaseUrlError, Connector, Limits, Rate};
use secrecy::{ExposeSecret, SecretString};

/// The contract's `int`.
const INT_MAX: u32 = i32::MAX as u32;
/// What a timeout of 0, which means none, stands for.
const A_YEAR: Duration = Duration::from_secs(365 * 86_400);
/// The API version that the typed columns were made for.
pub const API_VERSION: &str = "2026-12-16.endive";
/// The requests a second that all endpoints get together by default, with a live and a test key.
const LIVE_RUN_RATE: f64 = 50.0;
const TEST_RUN_RATE: f64 = 24.0;
/// This many requests in flight keep up [`LIVE_RUN_RATE`] while an answer takes up to 400 ms.
const USUAL_CONCURRENCY: usize = 20;
const MOST_CONCURRENCY: usize = 100;

/// How to reach Stripe. Each setter is the job-file option of the same name.
///
/// # Errors
/// A setter refuses a value outside its range, says which are allowed, and changes nothing.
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
    pub(crate) rate: Option<Rate>,
    pub(crate) redact_secrets: bool,
    pub(crate) connector: Connector,
    account_rate: Option<Rate>,
    is_concurrency_chosen: bool,
    rate_limit_retries: u32,
    rate_limit_backoff: Duration,
    retries: u32,
    retry_backoff: Duration,
    longest_retry_backoff: Duration,
    connect_timeout: Duration,
    socket_timeout: Duration,
    max_response_bytes: usize,
}

impl Config {
    /// The defaults, with a secret, restricted or organization key.
    ///
    /// # Errors
    /// If the key is blank, or holds anything but printable ASCII.
    pub fn new(secret_key: impl Into<SecretString>) -> Result<Self, InvalidOption> {
        let key = header_value("secret_key", secret_key.into().expose_secret())?;
        Ok(Self {
            secret_key: key
                .ok_or(InvalidOption::new("secret_key", "must not be blank"))?
                .into(),
            base_url: base_url("https://api.stripe.com")?,
            api_version: None,
            preferred_version: None,
            account: None,
            context: None,
            page_size: 100,
            concurrency: USUAL_CONCURRENCY,
            rate: Rate::per_second(24.0).ok(),
            redact_secrets: false,
            connector: Connector::default(),
            account_rate: None,
            is_concurrency_chosen: false,
            rate_limit_retries: 3,
            rate_limit_backoff: Duration::from_secs(1),
            retries: 3,
            retry_backoff: Duration::from_millis(100),
            longest_retry_backoff: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(12),
            socket_timeout: Duration::from_secs(60),
            max_response_bytes: 64 << 20,
        })
    }

    /// Where requests and the key go. A live key goes over plain HTTP to loopback only.
    pub fn api_base_url(&mut self, url: &str) -> Result<&mut Self, InvalidOption> {
        let url = base_url(url)?;
        if self.is_live() && !url.is_https() && !url.is_loopback() {
            let requirement = "must use https with a live key, unless its host is loopback";
            return Err(InvalidOption::new("api_base_url", requirement));
        }
        self.base_url = url;
        Ok(self)
    }

    /// The `Stripe-Version` header. Blank, the default, leaves the version to the account, except
    /// that an organization key then asks for `2026-12-16.endive`.
    pub fn api_version(&mut self, version: &str) -> Result<&mut Self, InvalidOption> {
        self.api_version = header_value("api_version", version)?;
        Ok(self)
    }

    /// The version to ask for unless [`Config::api_version`] names one. Unlike that, it gives way to
    /// the version that a synced database has.
    pub fn prefer_api_version(&mut self, version: Option<&'static str>) -> &mut Self {
        self.preferred_version = version;
        self
    }

    /// A connected account to read, sent as `Stripe-Account`.
    pub fn stripe_account(&mut self, account: &str) -> Result<&mut Self, InvalidOption> {
        self.account = Some(account_header("stripe_account", account)?);
        Ok(self)
    }

    /// The account that an organization key reads, sent as `Stripe-Context`. With
    /// [`Config::stripe_account`] too, it is the platform of that connected account.
    pub fn stripe_context(&mut self, context: &str) -> Result<&mut Self, InvalidOption> {
        self.context = Some(account_header("stripe_context", context)?);
        Ok(self)
    }

    /// Objects in a page: 1 to 100, by default 100.
    pub fn page_size(&mut self, objects: i64) -> Result<&mut Self, InvalidOption> {
        self.page_size = InvalidOption::check_range("page_size", objects, 1..=100)?;
        Ok(self)
    }

    /// The most requests in flight: 1, the plain cursor walk, to 100. By default 20, or what a
    /// higher [`Config::max_account_requests_per_second`] needs.
    pub fn concurrency(&mut self, requests: i64) -> Result<&mut Self, InvalidOption> {
        self.concurrency =
            InvalidOption::check_range("concurrency", requests, 1..=MOST_CONCURRENCY)?;
        self.is_concurrency_chosen = true;
        Ok(self)
    }

    /// The most requests a second to one endpoint, by default 24; Files gets four fifths of it.
    ///
    /// Unless [`Config::max_account_requests_per_second`] is set, all endpoints together stay within
    /// 50 with a live key and 24 with a test key, or within this if it is higher.
    pub fn max_requests_per_second(&mut self, requests: f64) -> Result<&mut Self, InvalidOption> {
        let rate = Rate::per_second(requests);
        self.rate = Some(rate.map_err(|why| InvalidOption::new("max_requests_per_second", why))?);
        Ok(self)
    }

    /// The most requests a second to all endpoints together. Each endpoint keeps its own limit.
    ///
    /// Above 50, the default [`Config::concurrency`] grows in step, so that slow answers do not
    /// hold the run below this rate: 75 allows 30 requests in flight.
    pub fn max_account_requests_per_second(
        &mut self,
        requests: f64,
    ) -> Result<&mut Self, InvalidOption> {
        let rate = Rate::per_second(requests)
            .map_err(|why| InvalidOption::new("max_account_requests_per_second", why))?;
        self.account_rate = Some(rate);
        if !self.is_concurrency_chosen {
            let in_step = (requests * USUAL_CONCURRENCY as f64 / LIVE_RUN_RATE).ceil() as usize;
            self.concurrency = in_step.clamp(USUAL_CONCURRENCY, MOST_CONCURRENCY);
        }
        Ok(self)
    }

    /// Whether to blank client secrets, as [`redact`](crate::redact()) does. By default they are kept.
    pub fn redact_secrets(&mut self, redact: bool) -> &mut Self {
        self.redact_secrets = redact;
        self
    }

    /// Retries of a request that gets HTTP 429 while no other succeeds, by default 3.
    pub fn rate_limit_max_retries(&mut self, retries: i64) -> Result<&mut Self, InvalidOption> {
        self.rate_limit_retries = count("rate_limit_max_retries", retries)?;
        Ok(self)
    }

    /// The first wait after HTTP 429, by default 1000. It doubles, up to a minute.
    pub fn rate_limit_backoff_ms(&mut self, wait: i64) -> Result<&mut Self, InvalidOption> {
        self.rate_limit_backoff = millis("rate_limit_backoff_ms", wait)?;
        Ok(self)
    }

    /// Retries after a transport failure or HTTP 409 or 5xx, by default 3.
    pub fn retry(&mut self, retries: i64) -> Result<&mut Self, InvalidOption> {
        self.retries = count("retry", retries)?;
        Ok(self)
    }

    /// Those retries wait this long times 1, 1, 2, 3, 5… By default 100.
    pub fn retry_backoff_multiplier_ms(&mut self, wait: i64) -> Result<&mut Self, InvalidOption> {
        self.retry_backoff = millis("retry_backoff_multiplier_ms", wait)?;
        Ok(self)
    }

    /// The longest of those waits, by default 10,000.
    pub fn retry_backoff_max_ms(&mut self, wait: i64) -> Result<&mut Self, InvalidOption> {
        self.longest_retry_backoff = millis("retry_backoff_max_ms", wait)?;
        Ok(self)
    }

    /// The time to open a connection, by default 12,000. 0 is no limit.
    pub fn connect_timeout_ms(&mut self, time: i64) -> Result<&mut Self, InvalidOption> {
        self.connect_timeout = timeout("connect_timeout_ms", time)?;
        Ok(self)
    }

    /// The longest silence, by default 60,000. 0 is no limit. A whole response may take five times as long.
    pub fn socket_timeout_ms(&mut self, time: i64) -> Result<&mut Self, InvalidOption> {
        self.socket_timeout = timeout("socket_timeout_ms", time)?;
        Ok(self)
    }

    /// The most bytes in one response, decompressed: 1 KiB to 1 GiB, by default 64 MiB.
    pub fn max_response_bytes(&mut self, bytes: i64) -> Result<&mut Self, InvalidOption> {
        self.max_response_bytes =
            InvalidOption::check_range("max_response_bytes", bytes, 1024..=1 << 30)?;
        Ok(self)
    }

    /// Replaces the network, as with a simulator in the same process.
    pub fn connector(&mut self, connector: Connector) -> &mut Self {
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
    pub(crate) fn run_rate(&self) -> Option<Rate> {
        if self.account_rate.is_some() {
            return self.account_rate;
        }
        let share = if self.is_live() {
            LIVE_RUN_RATE
        } else {
            TEST_RUN_RATE
        };
        let share = Rate::per_second(share).ok();
        if self.rate > share { self.rate } else { share }
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits {
            connect: self.connect_timeout,
            read: self.socket_timeout,
            request: self.connect_timeout + 5 * self.socket_timeout,
            response_bytes: self.max_response_bytes,
        }
    }

    pub(crate) fn fault_backoff(&self) -> Backoff {
        Backoff::fibonacci(self.retries, self.retry_backoff, self.longest_retry_backoff)
    }

    pub(crate) fn throttle_backoff(&self) -> Backoff {
        let longest = crate::retry::LONGEST_WAIT;
        Backoff::doubling(self.rate_limit_retries, self.rate_limit_backoff, longest)
    }
}

fn base_url(url: &str) -> Result<BaseUrl, InvalidOption> {
    url.parse()
        .map_err(|why: BaseUrlError| InvalidOption::new("api_base_url", why))
}

fn header_value(option: &'static str, value: &str) -> Result<Option<String>, InvalidOption> {
    let value = value.trim();
    if !value
        .bytes()
        .all(|byte| byte.is_ascii_graphic() || byte == b' ')
    {
        return Err(InvalidOption::new(
            option,
            "must be printable ASCII on one line",
        ));
    }
    Ok((!value.is_empty()).then(|| value.to_owned()))
}

/// Taking blank for "none" would quietly read the records of the key's own account.
fn account_header(option: &'static str, value: &str) -> Result<String, InvalidOption> {
    header_value(option, value)?.ok_or(InvalidOption::new(option, "must not be blank"))
}

fn count(option: &'static str, value: i64) -> Result<u32, InvalidOption> {
    InvalidOption::check_range(option, value, 0..=INT_MAX)
}

fn millis(option: &'static str, value: i64) -> Result<Duration, InvalidOption> {
    Ok(Duration::from_millis(count(option, value)?.into()))
}

fn timeout(option: &'static str, value: i64) -> Result<Duration, InvalidOption> {
    Ok(if value == 0 {
        A_YEAR
    } else {
        millis(option, value)?
    })
}
