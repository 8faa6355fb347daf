use std::time::Duration;

use jiff::Timestamp;
use paysluice_flow::{InvalidOption, Layout, Source};
use paysluice_stripe::{Client, Config, Query, Resource, RetryConfig};
use secrecy::SecretString;

use super::{
    SourceContext,
    numbers::{ANY_INT, apply_count, milliseconds, number},
};
use crate::{
    env,
    error::{Error, Position, Result},
    options::Options,
};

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
    config = options.apply("api_base_url", config, |it, url: String| {
        it.api_base_url(&url)
    })?;
    config = options.apply("api_version", config, |it, name: String| {
        it.api_version(&name)
    })?;
    config = options.apply("stripe_account", config, |it, id: String| {
        it.stripe_account(&id)
    })?;
    config = options.apply("stripe_context", config, |it, id: String| {
        it.stripe_context(&id)
    })?;
    config = options.apply("redact_secrets", config, |it, on| Ok(it.redact_secrets(on)))?;
    config = options.apply(
        "max_requests_per_second",
        config,
        Config::max_requests_per_second,
    )?;
    config = options.apply(
        "max_account_requests_per_second",
        config,
        Config::max_account_requests_per_second,
    )?;
    config = apply_count(options, "page_size", config, Config::page_size)?;
    config = apply_count(options, "concurrency", config, Config::concurrency)?;
    config = config.rate_limit_retry(rate_limit_retry(options)?);
    config = config.retry(retry(options)?);
    if let Some(timeout) = timeout(options, "connect_timeout_ms")? {
        config = config.connect_timeout(timeout);
    }
    if let Some(timeout) = timeout(options, "socket_timeout_ms")? {
        config = config.read_timeout(timeout);
    }
    config = apply_count(
        options,
        "max_response_bytes",
        config,
        Config::max_response_bytes,
    )?;
    let checked = config.check().map_err(|invalid| match options.at() {
        Position::Text { .. } => options.refuse(invalid),
        Position::Outside => Error::new(format!(
            "Stripe: {invalid}; add --set stripe.{}=…",
            invalid.option
        )),
    });
    checked.map(|()| config)
}

fn rate_limit_retry(options: &mut Options) -> Result<RetryConfig> {
    let default = Config::DEFAULT_RATE_LIMIT_RETRY;
    let max_retries = number(options, "rate_limit_max_retries", ANY_INT)?;
    let first_wait = milliseconds(options, "rate_limit_backoff_ms", ANY_INT)?;
    Ok(RetryConfig {
        max_retries: max_retries.unwrap_or(default.max_retries),
        first_wait: first_wait.unwrap_or(default.first_wait),
        ..default
    })
}

fn retry(options: &mut Options) -> Result<RetryConfig> {
    let default = Config::DEFAULT_RETRY;
    let max_retries = number(options, "retry", ANY_INT)?;
    let first_wait = milliseconds(options, "retry_backoff_multiplier_ms", ANY_INT)?;
    let longest_wait = milliseconds(options, "retry_backoff_max_ms", ANY_INT)?;
    Ok(RetryConfig {
        max_retries: max_retries.unwrap_or(default.max_retries),
        first_wait: first_wait.unwrap_or(default.first_wait),
        longest_wait: longest_wait.unwrap_or(default.longest_wait),
    })
}

/// In the contract, a timeout of 0 is no limit.
fn timeout(options: &mut Options, name: &'static str) -> Result<Option<Duration>> {
    let timeout = milliseconds(options, name, ANY_INT)?;
    Ok(timeout.map(|it| if it.is_zero() { Duration::MAX } else { it }))
}

/// Whether a source that has been built yields client secrets without having been told to.
pub(crate) fn keeps_secrets_by_default(options: &Options) -> bool {
    options.owner() == "Stripe" && !options.was_set("redact_secrets")
}

fn query(options: &mut Options) -> Result<Query> {
    let resource = options.get("resource")?.map(|name: String| name.parse());
    let resource = options.check(resource.unwrap_or(Ok(Resource::PAYMENT_INTENTS)))?;
    let start = unix_second(options, "created_gte")?;
    if start > Some(Timestamp::MAX.as_second()) {
        let unit = "in Unix seconds, and this looks like milliseconds";
        return Err(options.must("created_gte", unit));
    }
    let end = unix_second(options, "created_lt")?;
    let query = Query::new(resource).within_seconds(start, end);
    query.map_err(|_| options.must("created_gte", "lower than `created_lt`"))
}

fn unix_second(options: &mut Options, name: &'static str) -> Result<Option<i64>> {
    match options.get(name)? {
        Some(..0_i64) => Err(options.refuse(InvalidOption::new(name, "must not be negative"))),
        second => Ok(second),
    }
}

/// Applies the remaining options of a read, and refuses those that are unknown.
pub(crate) fn finish(options: &mut Options, query: Query) -> Result<Query> {
    let query = options.apply("expand", query, |query, fields: Vec<String>| {
        fields.iter().try_fold(query, |query, it| query.expand(it))
    })?;
    // Any number of readers would give the same rows, so it only has to be valid.
    env::parallel(options, None)?;
    options.finish()?;
    Ok(query)
}
