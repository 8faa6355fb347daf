//! SeaTunnel's numeric options, as counts and durations.

use std::{ops::RangeInclusive, time::Duration};

use paysluice_flow::InvalidOption;

use crate::{error::Result, options::Options};

/// What most counts and waits may be: any Java `int` that is not negative.
pub(super) const ANY_INT: RangeInclusive<u32> = 0..=i32::MAX as u32;

/// Sets a count whose range the client checks.
pub(super) fn apply_count<Config>(
    options: &mut Options,
    name: &'static str,
    config: Config,
    setter: fn(Config, usize) -> Result<Config, InvalidOption>,
) -> Result<Config> {
    // No such count may be 0, so a negative one gets the message that names the range.
    options.apply(name, config, |config, count: i64| {
        setter(config, count.try_into().unwrap_or(0))
    })
}

pub(super) fn number(
    options: &mut Options,
    name: &'static str,
    allowed: RangeInclusive<u32>,
) -> Result<Option<u32>> {
    let check = |number: i64| InvalidOption::check_range(name, number, allowed);
    let checked = options.get(name)?.map(check).transpose();
    options.check(checked)
}

pub(super) fn milliseconds(
    options: &mut Options,
    name: &'static str,
    allowed: RangeInclusive<u32>,
) -> Result<Option<Duration>> {
    let milliseconds = number(options, name, allowed)?;
    Ok(milliseconds.map(|it| Duration::from_millis(it.into())))
}
