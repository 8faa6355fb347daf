//! The `env` block.

use std::num::NonZeroU64;

use base64::{Engine, engine::general_purpose::STANDARD};
use paysluice_flow::{InvalidOption, ReadLimit};

use crate::{
    error::{Position, Result},
    names::{closest, shown},
    options::Options,
    tree::{Node, Value},
};

/// The first words of the settings of SeaTunnel's engines, which are ignored without a warning.
const ENGINE_SETTINGS: [&str; 9] = [
    "spark",
    "flink",
    "execution",
    "checkpoint",
    "jars",
    "tag_filter",
    "custom_parameters",
    "savemode",
    "dag-parsing",
];

/// SeaTunnel calls an option *shaded* if its value is encoded. With `shade.identifier`, these
/// always are.
const ALWAYS_SHADED: [&str; 6] = [
    "password",
    "username",
    "auth",
    "token",
    "access_key",
    "secret_key",
];

#[derive(Default)]
pub(crate) struct Env {
    pub(crate) name: Option<String>,
    pub(crate) limit: ReadLimit,
    /// Where `parallelism` is set above 1, if it is.
    pub(crate) parallel: Option<Position>,
    /// The options of sources and sinks that are written in base64.
    shaded: Vec<String>,
}

impl Env {
    pub(crate) fn read(node: Node) -> Result<Self> {
        let options = &mut Options::new("env", node)?;
        if options.choice("job.mode", &[("BATCH", false), ("STREAMING", true)])? == Some(true) {
            return Err(options.must(
                "job.mode",
                "BATCH, since both sources are bounded reads; in place of STREAMING, run the job on a schedule or use `paysluice sync --every`",
            ));
        }
        let env = Self {
            name: options.get("job.name")?,
            limit: ReadLimit {
                rows_per_second: positive(options, "read_limit.rows_per_second")?,
                bytes_per_second: positive(options, "read_limit.bytes_per_second")?,
            },
            parallel: parallel(options, None)?,
            shaded: shaded(options)?,
        };
        options.ignore(&["job.retry.times", "job.retry.interval.seconds"]);
        check_leftovers(options)?;
        Ok(env)
    }

    /// Decodes the block's shaded options.
    pub(crate) fn unshade(&self, options: &mut Options) -> Result<()> {
        for name in &self.shaded {
            if let Some(entry) = options.unread().get_mut(name)
                && let Value::Text(text) = &mut entry.node.value
            {
                let bytes = STANDARD.decode(&text).ok();
                *text = bytes
                    .and_then(|bytes| String::from_utf8(bytes).ok())
                    .ok_or_else(|| {
                        entry.node.at.error(format!(
                            "{} must be text in base64, as `shade.identifier` says",
                            shown(name)
                        ))
                    })?;
            }
        }
        Ok(())
    }
}

/// Where `parallelism` is above 1. A block that does not set it has `inherited`.
pub(crate) fn parallel(
    options: &mut Options,
    inherited: Option<Position>,
) -> Result<Option<Position>> {
    Ok(match positive(options, "parallelism")? {
        None => inherited,
        Some(count) => (count.get() > 1).then(|| options.position("parallelism")),
    })
}

fn positive(options: &mut Options, name: &'static str) -> Result<Option<NonZeroU64>> {
    let check = |number: i64| u64::try_from(number).ok().and_then(NonZeroU64::new);
    options
        .get(name)?
        .map(|number| check(number).ok_or_else(|| options.must(name, "1 or more")))
        .transpose()
}

fn shaded(options: &mut Options) -> Result<Vec<String>> {
    let base64 = options.choice("shade.identifier", &[("base64", true), ("default", false)])?;
    let mut names: Vec<String> = options.get("shade.options")?.unwrap_or_default();
    if base64 != Some(true) {
        if names.is_empty() {
            return Ok(names);
        }
        let invalid = InvalidOption::new("shade.options", "needs `shade.identifier = base64`");
        return Err(options.refuse(invalid));
    }
    names.extend(ALWAYS_SHADED.map(String::from));
    // A name that is listed twice is still decoded once.
    names.sort_unstable();
    names.dedup();
    Ok(names)
}

/// SeaTunnel ignores unknown keys here, so real jobs hold all sorts. Only a typo is refused.
fn check_leftovers(options: &Options) -> Result<()> {
    for leftover in options.leftovers() {
        let first_word = leftover.name.split('.').next().unwrap_or_default();
        if ENGINE_SETTINGS.contains(&first_word) {
            continue;
        }
        if let Some(meant) = closest(&leftover.name, options.known()) {
            return Err(options.typo(&leftover, meant));
        }
        if ["read_limit", "shade"].contains(&first_word) {
            return Err(options.unknown(&leftover));
        }
        tracing::warn!("env: the option {} has no effect", leftover.shown());
    }
    Ok(())
}
