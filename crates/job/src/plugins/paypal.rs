use jiff::Timestamp;
use paysluice_flow::{InvalidOption, Layout, Source};
use paysluice_paypal::{Client, Config, PRODUCTION, Query, RetryConfig, SANDBOX, parse_reported};
use secrecy::SecretString;

use super::{
    SourceContext,
    numbers::{apply_count, milliseconds, number},
};
use crate::{
    env,
    error::{Position, Result},
    options::Options,
};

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
    config = apply_origin(options, config)?;
    config = options.apply(
        "max_requests_per_second",
        config,
        Config::max_requests_per_second,
    )?;
    config = apply_count(options, "page_size", config, Config::page_size)?;
    config = apply_count(options, "concurrency", config, Config::concurrency)?;
    config = config.retry(retry(options)?);
    if let Some(timeout) = milliseconds(options, "request_timeout_ms", 1..=120_000)? {
        config = config.request_timeout(timeout);
    }
    apply_count(
        options,
        "max_response_bytes",
        config,
        Config::max_response_bytes,
    )
}

/// The contract asks for `mock_mode` too before a job may name a server other than PayPal's.
fn apply_origin(options: &mut Options, config: Config) -> Result<Config> {
    let is_mock = options.get("mock_mode")?.unwrap_or(false);
    if is_mock && !config.has_mock_credentials() {
        let requirement = "needs exactly the client id mock-client and the secret mock-secret";
        return Err(options.refuse(InvalidOption::new("mock_mode", requirement)));
    }
    options.apply("api_base_url", config, |config, url: String| {
        if !is_mock && url != PRODUCTION && url != SANDBOX {
            let requirement = format!(
                "must be exactly {PRODUCTION} or {SANDBOX}; a test server needs `mock_mode = true`"
            );
            return Err(InvalidOption::new("api_base_url", requirement));
        }
        config.api_base_url(&url)
    })
}

fn retry(options: &mut Options) -> Result<RetryConfig> {
    let default = Config::DEFAULT_RETRY;
    let max_retries = number(options, "max_retries", 0..=5)?.unwrap_or(default.max_retries);
    let wait = milliseconds(options, "retry_delay_ms", 1..=60_000)?.unwrap_or(default.first_wait);
    Ok(RetryConfig::constant(max_retries, wait))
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

/// A space may stand for the `T`, and the offset may lack its colon, as in PayPal's own times.
fn parse_date(option: &'static str, text: &str) -> Result<Timestamp, InvalidOption> {
    let requirement = match parse_reported(&text.replacen(' ', "T", 1)) {
        Some(time) if time.subsec_nanosecond() == 0 => return Ok(time),
        Some(_) => "must be a whole second, since PayPal drops fractions",
        None => {
            "must be an RFC 3339 time with seconds and an offset, \
             such as \"2026-01-01T00:00:00Z\" or \"2026-01-01T00:00:00+01:00\""
        }
    };
    Err(InvalidOption::new(option, requirement))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_may_have_a_space_for_its_t_and_an_offset_without_a_colon() {
        for text in [
            "2026-01-01 00:00:00Z",
            "2026-01-01 01:00:00+01:00",
            "2026-01-01T00:00:00+0000",
            "2025-12-31 20:30:00.000-0330",
        ] {
            let date = parse_date("start_date", text).unwrap();
            assert_eq!(date.to_string(), "2026-01-01T00:00:00Z", "{text}");
        }
    }

    #[test]
    fn a_date_needs_seconds_and_an_offset() {
        for text in [
            "2026-01-01",
            "2026-01-01T00:00Z",
            "2026-01-01T00:00:00",
            "2026-01-01 00:00:00",
            "2026-01-01  00:00:00Z",
            "2026-01-01T00:00:00 0100",
            "2026-01-01T00:00:00.Z",
            "2026-01-01T00:00:00.5Z",
            "2026-01-01T00:00:00+01",
            "2026-02-30T00:00:00Z",
            "2026-01-01T23:59:60Z",
            "2026-01-01T00:00:00Z[UTC]",
            "2026-01-01T00:00:0é",
        ] {
            assert!(parse_date("start_date", text).is_err(), "{text}");
        }
    }
}
