//! `--set`, applied to the commands' defaults by the same code that reads a job file's options.

use jiff::Timestamp;
use paysluice_paypal as paypal;
use paysluice_stripe as stripe;

use crate::{
    error::{Error, Result},
    names::{listed, suggestion},
    options::Options,
    plugins,
};

pub(crate) const STRIPE_KEY: &str = "STRIPE_SECRET_KEY";
pub(crate) const PAYPAL_ID: &str = "PAYPAL_CLIENT_ID";
pub(crate) const PAYPAL_SECRET: &str = "PAYPAL_CLIENT_SECRET";

pub(crate) const HASH_KEY: &str = "PAYSLUICE_HASH_KEY";

/// As `api_version`, it leaves the version to the account.
const ACCOUNTS_VERSION: &str = "account";

/// All of a command's `--set`. They stay text, since a configuration starts from credentials, and
/// those may change while a command runs.
pub(crate) struct Settings {
    stripe: Options,
    paypal: Options,
}

impl Settings {
    /// Reads each `PROVIDER.OPTION=VALUE`, and checks them all.
    pub(crate) fn parse(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let mut settings = Self {
            stripe: Options::outside("Stripe"),
            paypal: Options::outside("PayPal"),
        };
        for text in texts {
            settings.add(text.as_ref())?;
        }
        // Stand-ins show a mistake at once, also for a provider that has no credentials.
        settings.stripe_read("unused", stripe::Query::new(stripe::Resource::CHARGES))?;
        let (start, end) = (Timestamp::UNIX_EPOCH, Timestamp::constant(86_400, 0));
        settings.paypal_read("mock-client", "mock-secret", start, Some(end))?;
        Ok(settings)
    }

    fn add(&mut self, text: &str) -> Result<()> {
        const PROVIDERS: [&str; 2] = ["paypal", "stripe"];
        let malformed = |hint: String| {
            Error::new(format!(
                "--set takes PROVIDER.OPTION=VALUE, where PROVIDER is one of: {}{hint}",
                listed(PROVIDERS)
            ))
        };
        let (name, value) = text
            .split_once('=')
            .ok_or_else(|| malformed(String::new()))?;
        let (provider, option) = name.split_once('.').unwrap_or_default();
        let secret = |variable: &str| {
            Error::new(format!(
                "--set does not take {name}, since other users can see arguments; set {variable} or {variable}_FILE"
            ))
        };
        let argument = |own: &str| Error::new(format!("--set does not take {name}; use {own}"));
        match (provider.to_ascii_lowercase().as_str(), option) {
            ("stripe", "secret_key") => return Err(secret(STRIPE_KEY)),
            ("paypal", "client_id") => return Err(secret(PAYPAL_ID)),
            ("paypal", "client_secret") => return Err(secret(PAYPAL_SECRET)),
            ("stripe", "created_gte") | ("paypal", "start_date") => {
                return Err(argument("--since"));
            }
            ("stripe", "created_lt") | ("paypal", "end_date") => return Err(argument("--until")),
            ("stripe", "resource") => return Err(argument("the RESOURCE argument")),
            ("stripe", _) => self.stripe.insert(option, value),
            ("paypal", _) => self.paypal.insert(option, value),
            _ => return Err(malformed(suggestion(provider, PROVIDERS))),
        }
        Ok(())
    }

    /// Whether this option of Stripe's is set.
    pub(crate) fn has_stripe(&self, option: &str) -> bool {
        self.stripe.leftovers().any(|set| set.name == option)
    }

    pub(crate) fn stripe_config(&self, key: &str) -> Result<stripe::Config> {
        stripe_config(&mut self.stripe.clone(), key)
    }

    pub(crate) fn paypal_config(&self, id: &str, secret: &str) -> Result<paypal::Config> {
        paypal_config(&mut self.paypal.clone(), id, secret)
    }

    /// The configuration, and `query` with the settings that belong to a single read.
    pub(crate) fn stripe_read(
        &self,
        key: &str,
        query: stripe::Query,
    ) -> Result<(stripe::Config, stripe::Query)> {
        let options = &mut self.stripe.clone();
        // Naming the options that `add` refuses lets a misspelling of one be recognised.
        options.ignore(&["secret_key"]);
        let config = stripe_config(options, key)?;
        options.ignore(&["resource", "created_gte", "created_lt"]);
        Ok((config, plugins::stripe::finish(options, query)?))
    }

    /// The configuration, and the query for these times.
    pub(crate) fn paypal_read(
        &self,
        id: &str,
        secret: &str,
        start: Timestamp,
        end: Option<Timestamp>,
    ) -> Result<(paypal::Config, paypal::Query)> {
        let options = &mut self.paypal.clone();
        options.ignore(&["client_id", "client_secret"]);
        let config = paypal_config(options, id, secret)?;
        options.ignore(&["start_date", "end_date"]);
        let query = match (options.get("split_window")?.unwrap_or(true), end) {
            (true, _) => options.check(paypal::Query::split(start, end))?,
            (false, Some(end)) => options.check(paypal::Query::window(start, end))?,
            (false, None) => return Err(options.must("split_window", "true without --until")),
        };
        plugins::paypal::finish(options, None)?;
        Ok((config, query))
    }
}

fn stripe_config(options: &mut Options, key: &str) -> Result<stripe::Config> {
    let defaults = options
        .check(stripe::Config::new(key))?
        .redact_secrets(true);
    let version: Option<String> = options.get("api_version")?;
    let defaults = match version.as_deref().map(str::trim) {
        None => defaults.prefer_api_version(Some(stripe::API_VERSION)),
        Some(version) if version.eq_ignore_ascii_case(ACCOUNTS_VERSION) => defaults,
        Some(version) => options.check(defaults.api_version(version))?,
    };
    plugins::stripe::configure(options, defaults)
}

fn paypal_config(options: &mut Options, id: &str, secret: &str) -> Result<paypal::Config> {
    let defaults = paypal::Config::new(id, secret).and_then(|it| it.concurrency(4)?.page_size(500));
    let defaults = options.check(defaults)?;
    plugins::paypal::configure(options, defaults)
}
