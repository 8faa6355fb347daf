//! `--set`, and what the commands decide for each provider.

use crate::{
    error::{Error, Result},
    names::{listed, suggestion},
    plugins::{BuildSource, paypal, stripe},
};

/// How the commands configure a source.
pub(crate) struct Plugin {
    pub(crate) name: &'static str,
    pub(crate) build: BuildSource,
    /// Each secret option, and the variable that holds it.
    pub(crate) credentials: &'static [(&'static str, &'static str)],
    /// Each option that an argument sets, and that argument.
    arguments: &'static [(&'static str, &'static str)],
    /// Where the commands' defaults differ from a job file's.
    pub(crate) defaults: &'static [(&'static str, &'static str)],
    /// The required options, for checking settings without credentials.
    pub(crate) stand_ins: &'static [(&'static str, &'static str)],
}

pub(crate) const STRIPE: Plugin = Plugin {
    name: "Stripe",
    build: stripe::build,
    credentials: &[("secret_key", "STRIPE_SECRET_KEY")],
    arguments: &[
        ("created_gte", "--since"),
        ("created_lt", "--until"),
        ("resource", "the RESOURCE argument"),
    ],
    defaults: &[("redact_secrets", "true")],
    stand_ins: &[("secret_key", "unused")],
};

pub(crate) const PAYPAL: Plugin = Plugin {
    name: "PayPal",
    build: paypal::build,
    credentials: &[
        ("client_id", "PAYPAL_CLIENT_ID"),
        ("client_secret", "PAYPAL_CLIENT_SECRET"),
    ],
    arguments: &[("start_date", "--since"), ("end_date", "--until")],
    defaults: &[
        ("split_window", "true"),
        ("concurrency", "4"),
        ("page_size", "500"),
    ],
    stand_ins: &[
        ("client_id", "mock-client"),
        ("client_secret", "mock-secret"),
        ("start_date", "2026-01-01T00:00:00Z"),
        ("end_date", "2026-01-02T00:00:00Z"),
    ],
};

/// One `--set`.
pub(crate) struct Setting {
    pub(crate) plugin: &'static str,
    pub(crate) option: String,
    pub(crate) value: String,
}

impl Setting {
    pub(crate) fn parse(text: &str) -> Result<Self> {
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
        let plugin = [PAYPAL, STRIPE]
            .into_iter()
            .find(|plugin| plugin.name.eq_ignore_ascii_case(provider))
            .ok_or_else(|| malformed(suggestion(provider, PROVIDERS)))?;

        let find = |options: &[(&str, &'static str)]| {
            Some(options.iter().find(|(own, _)| *own == option)?.1)
        };
        if let Some(variable) = find(plugin.credentials) {
            return Err(Error::new(format!(
                "--set does not take {name}, since other users can see arguments; set {variable} or {variable}_FILE"
            )));
        }
        if let Some(argument) = find(plugin.arguments) {
            return Err(Error::new(format!(
                "--set does not take {name}; use {argument}"
            )));
        }
        Ok(Self {
            plugin: plugin.name,
            option: option.to_owned(),
            value: value.to_owned(),
        })
    }
}
