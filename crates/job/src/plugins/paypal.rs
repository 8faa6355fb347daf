use jiff::Timestamp;
use paysluice_flow::{InvalidOption, Layout, Source};
use paysluice_paypal::{Client, Config, Query, parse_date};
use secrecy::SecretString;

use super::SourceContext;
use crate::{
    env,
    error::{Position, Result},
    options::Options,
};

type Setter = fn(&mut Config, i64) -> Result<&mut Config, InvalidOption>;

const NUMBERS: &[(&str, Setter)] = &[
    ("page_size", Config::page_size),
    ("concurrency", Config::concurrency),
    ("max_retries", Config::max_retries),
    ("retry_delay_ms", Config::retry_delay_ms),
    ("request_timeout_ms", Config::request_timeout_ms),
    ("max_response_bytes", Config::max_response_bytes),
];

pub(crate) fn build(options: &mut Options, context: &mut SourceContext) -> Result<Box<dyn Source>> {
    let id: SecretString = options.require("client_id")?;
    let secret: SecretString = options.require("client_secret")?;
    let defaults = options.check(Config::new(id, secret))?;
    let config = configure(options, defaults)?;
    let query = query(options)?;
    finish(options, context.parallel)?;
    Ok(Client::new(config).source(query, Layout::Contract))
}

/// Applies the options that say how to reach PayPal.
pub(crate) fn configure(options: &mut Options, mut config: Config) -> Result<Config> {
    options.set("mock_mode", |on| config.mock_mode(on))?;
    options.set("api_base_url", |url: String| config.api_base_url(&url))?;
    options.set("max_requests_per_second", |rate| {
        config.max_requests_per_second(rate)
    })?;
    for (name, setter) in NUMBERS {
        options.set(name, |number| setter(&mut config, number))?;
    }
    Ok(config)
}

/// Refuses parallel readers, also those that `env` asks for, and options that are unknown.
pub(crate) fn finish(options: &mut Options, parallel: Option<Position>) -> Result<()> {
    if let Some(at) = env::parallel(options, parallel)? {
        return Err(at.error(
            "`parallelism` must be 1 for PayPal; to read faster, set `concurrency` on the source",
        ));
    }
    options.finish()
}

fn query(options: &mut Options) -> Result<Query> {
    let start = date(options, "start_date")?.ok_or_else(|| options.missing("start_date"))?;
    let end = date(options, "end_date")?;
    let splits = options.get("split_window")?.unwrap_or(false);
    // A job file's read is bounded by its own dates, so that running it again gives the same rows.
    let end = end.ok_or_else(|| options.missing("end_date"))?;
    options.check(if splits {
        Query::split(start, Some(end))
    } else {
        Query::window(start, end)
    })
}

fn date(options: &mut Options, name: &'static str) -> Result<Option<Timestamp>> {
    let time = options
        .get(name)?
        .map(|text: String| parse_date(name, &text));
    options.check(time.transpose())
}
