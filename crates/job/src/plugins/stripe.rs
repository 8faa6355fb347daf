use paysluice_flow::{InvalidOption, Layout, Source};
use paysluice_stripe::{Client, Config, Query, Resource};
use secrecy::SecretString;

use super::SourceContext;
use crate::{
    env,
    error::{Error, Position, Result},
    options::Options,
};

type Setter = fn(&mut Config, i64) -> Result<&mut Config, InvalidOption>;

const NUMBERS: &[(&str, Setter)] = &[
    ("page_size", Config::page_size),
    ("concurrency", Config::concurrency),
    ("rate_limit_max_retries", Config::rate_limit_max_retries),
    ("rate_limit_backoff_ms", Config::rate_limit_backoff_ms),
    ("retry", Config::retry),
    (
        "retry_backoff_multiplier_ms",
        Config::retry_backoff_multiplier_ms,
    ),
    ("retry_backoff_max_ms", Config::retry_backoff_max_ms),
    ("connect_timeout_ms", Config::connect_timeout_ms),
    ("socket_timeout_ms", Config::socket_timeout_ms),
    ("max_response_bytes", Config::max_response_bytes),
];

pub(crate) fn build(options: &mut Options, context: &mut SourceContext) -> Result<Box<dyn Source>> {
    let key: SecretString = options.require("secret_key")?;
    let defaults = options.check(Config::new(key))?;
    let config = configure(options, defaults)?;
    let query = query(options)?;
    let query = finish(options, query)?;
    let client = match &context.stripe {
        Some(first) => Client::paced_with(config, first),
        None => context.stripe.insert(Client::new(config)).clone(),
    };
    Ok(client.source(query, Layout::Contract))
}

/// Applies the options that say how to reach Stripe.
pub(crate) fn configure(options: &mut Options, mut config: Config) -> Result<Config> {
    options.set("api_base_url", |url: String| config.api_base_url(&url))?;
    options.set("api_version", |version: String| {
        config.api_version(&version)
    })?;
    options.set("stripe_account", |id: String| config.stripe_account(&id))?;
    options.set("stripe_context", |id: String| config.stripe_context(&id))?;
    options.set("redact_secrets", |on| Ok(config.redact_secrets(on)))?;
    options.set("max_requests_per_second", |rate| {
        config.max_requests_per_second(rate)
    })?;
    options.set("max_account_requests_per_second", |rate| {
        config.max_account_requests_per_second(rate)
    })?;
    for (name, setter) in NUMBERS {
        options.set(name, |number| setter(&mut config, number))?;
    }
    let checked = config.check().map_err(|invalid| match options.at() {
        Position::Text { .. } => options.refuse(invalid),
        Position::Outside => Error::new(format!(
            "Stripe: {invalid}; add --set stripe.{}=…",
            invalid.option
        )),
    });
    checked.map(|()| config)
}

/// Whether a source that has been built yields client secrets without having been told to.
pub(crate) fn keeps_secrets_by_default(options: &Options) -> bool {
    options.owner() == "Stripe" && !options.was_set("redact_secrets")
}

fn query(options: &mut Options) -> Result<Query> {
    let resource = options.get("resource")?.map(|name: String| name.parse());
    let resource = options.check(resource.unwrap_or(Ok(Resource::PAYMENT_INTENTS)))?;
    let mut query = Query::new(resource);
    options.set("created_gte", |second| query.created_gte(second))?;
    options.set("created_lt", |second| query.created_lt(second))?;
    Ok(query)
}

/// Applies the remaining options of a read, and refuses those that are unknown.
pub(crate) fn finish(options: &mut Options, mut query: Query) -> Result<Query> {
    options.set("expand", |fields: Vec<String>| {
        fields
            .iter()
            .try_for_each(|field| query.expand(field).map(drop))
    })?;
    // Any number of readers would give the same rows, so it only has to be valid.
    env::parallel(options, None)?;
    options.finish()?;
    Ok(query)
}
