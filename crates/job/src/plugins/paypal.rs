use jiff::Timestamp;
use paysluice_flow::{InvalidOption, Layout, Source};
use paysluice_paypal::{Client, Config, Query, parse_date};
use secrecy::SecretString;

use super::SourceContext;
use crate::{env, error::Result, options::Options};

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
    let config = config(options)?;
    // A job file's read is bounded by its own dates, so that running it again gives the same rows.
    let may_be_open_ended = context.layout == Layout::Typed;
    let query = query(options, may_be_open_ended)?;
    if let Some(at) = env::parallel(options, context.parallel)? {
        return Err(at.error(
            "`parallelism` must be 1 for PayPal; to read faster, set `concurrency` on the source",
        ));
    }
    options.finish()?;
    Ok(Client::new(config).source(query, context.layout))
}

pub(crate) fn config(options: &mut Options) -> Result<Config> {
    let id: SecretString = options.require("client_id")?;
    let secret: SecretString = options.require("client_secret")?;
    let mut config = options.check(Config::new(id, secret))?;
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

fn query(options: &mut Options, may_be_open_ended: bool) -> Result<Query> {
    let start = date(options, "start_date")?.ok_or_else(|| options.missing("start_date"))?;
    let end = date(options, "end_date")?;
    let splits = options.get("split_window")? == Some(true);
    match (splits, end) {
        (false, Some(end)) => options.check(Query::window(start, end)),
        (true, _) if end.is_some() || may_be_open_ended => options.check(Query::split(start, end)),
        (false, None) if may_be_open_ended => {
            Err(options.must("split_window", "true without --until"))
        }
        _ => Err(options.missing("end_date")),
    }
}

fn date(options: &mut Options, name: &'static str) -> Result<Option<Timestamp>> {
    let time = options
        .get(name)?
        .map(|text: String| parse_date(name, &text));
    options.check(time.transpose())
}
