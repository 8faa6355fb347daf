//! `paysluice export`: a job of one source and one sink, made from flags.

use jiff::{Timestamp, tz::TimeZone};
use paysluice_flow::{InvalidOption, Layout, Pipeline, Sink, Source};
use paysluice_schema::Schema;
use paysluice_sinks::{Console, ConsoleOptions, FileSink, FormatOptions, Location};

use crate::{
    Job, Variables,
    error::{Error, Position, Result},
    names::{listed, suggestion},
    options::Options,
    plugins::{BuildSource, SourceContext, paypal, stripe},
    tree::{Entry, Node, Object, Value},
};

/// What to export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provider {
    /// One of Stripe's lists.
    Stripe {
        /// Its name, such as `payment_intents`.
        resource: String,
    },
    /// PayPal's transactions.
    PayPal,
}

/// One bounded read into one destination. It is not `Debug`: `out` may be a URL with a password.
#[derive(Clone)]
pub struct Export {
    /// What to read.
    pub provider: Provider,
    /// The inclusive start, in whole seconds. PayPal needs one.
    pub since: Option<Timestamp>,
    /// The exclusive end, in whole seconds. Without one, all that the provider has ready.
    pub until: Option<Timestamp>,
    /// Source options, each `PROVIDER.OPTION=VALUE`. The other provider's are checked and not used.
    pub settings: Vec<String>,
    /// `-` for standard output, or a path or `s3://bucket/key` whose suffix picks the format.
    pub out: String,
    /// The zone of a spreadsheet's times.
    pub timezone: TimeZone,
}

/// How the commands configure a source.
pub(crate) struct Plugin {
    name: &'static str,
    build: BuildSource,
    /// Each secret option, and the variable that holds it.
    pub(crate) credentials: &'static [(&'static str, &'static str)],
    /// Each option that an argument sets, and that argument.
    arguments: &'static [(&'static str, &'static str)],
    /// Where the commands' defaults differ from a job file's.
    defaults: &'static [(&'static str, &'static str)],
    /// The required options, for checking the settings of a provider that is not read.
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

impl Job {
    /// Builds an export, whose rows are the provider's typed table.
    ///
    /// Credentials come from `STRIPE_SECRET_KEY`, or `PAYPAL_CLIENT_ID` and `PAYPAL_CLIENT_SECRET`.
    ///
    /// # Errors
    /// If a credential is missing, or the range, a setting or the destination is wrong.
    pub fn export(export: Export, variables: &Variables) -> Result<Self, Error> {
        let settings = export.settings.iter().map(|text| Setting::parse(text));
        let settings = settings.collect::<Result<Vec<_>>>()?;
        let (read, other) = match export.provider {
            Provider::Stripe { .. } => (STRIPE, PAYPAL),
            Provider::PayPal => (PAYPAL, STRIPE),
        };
        other.source(owned(other.stand_ins), &settings)?;

        let mut options = selection(&export)?;
        options.extend(read.secrets(variables)?);
        let source = read.source(options, &settings)?;
        Self::copy(source, &export.out, export.timezone, variables)
    }

    /// Builds an export of any source. `out` and `timezone` are as in [`Export`].
    ///
    /// # Errors
    /// If the destination is wrong.
    pub fn copy(
        source: Box<dyn Source>,
        out: &str,
        timezone: TimeZone,
        variables: &Variables,
    ) -> Result<Self, Error> {
        let sink = sink(out, timezone, source.schema(), variables)?;
        let name = source.name();
        let mut pipeline = Pipeline::default();
        let rows = pipeline.source(source);
        pipeline.sink(&[rows], sink);
        Ok(Self { name, pipeline })
    }
}

impl Plugin {
    pub(crate) fn source(
        &self,
        given: Vec<(&str, String)>,
        settings: &[Setting],
    ) -> Result<Box<dyn Source>> {
        let options = &mut self.options(given, settings)?;
        (self.build)(options, &mut SourceContext::new(Layout::Typed, None))
    }

    pub(crate) fn secrets(&self, variables: &Variables) -> Result<Vec<(&'static str, String)>> {
        (self.credentials.iter())
            .map(|&(option, variable)| Ok((option, credential(variable, variables)?)))
            .collect()
    }

    pub(crate) fn options(
        &self,
        given: Vec<(&str, String)>,
        settings: &[Setting],
    ) -> Result<Options> {
        let settings = (settings.iter())
            .filter(|setting| setting.plugin == self.name)
            .map(|setting| (setting.option, setting.value.to_owned()));
        let at = Position::Outside;
        let entry = |(name, text): (&str, String)| {
            let node = Node::text(at, text);
            (name.to_owned(), Entry { key: at, node })
        };
        let all = owned(self.defaults)
            .into_iter()
            .chain(given)
            .chain(settings);
        let value = Value::Object(all.map(entry).collect::<Object>());
        Options::new(self.name, Node { at, value })
    }
}

pub(crate) fn owned<'a>(options: &[(&'a str, &str)]) -> Vec<(&'a str, String)> {
    let own = |&(name, text): &(_, &str)| (name, text.to_owned());
    options.iter().map(own).collect()
}

/// One `--set`.
pub(crate) struct Setting<'a> {
    plugin: &'static str,
    option: &'a str,
    value: &'a str,
}

impl<'a> Setting<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self> {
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
            option,
            value,
        })
    }
}

/// The options that say what to read.
fn selection(export: &Export) -> Result<Vec<(&'static str, String)>> {
    let Export { since, until, .. } = *export;
    if since
        .zip(until)
        .is_some_and(|(since, until)| since >= until)
    {
        return Err(Error::new("--since must be before --until"));
    }
    let seconds = |time: Timestamp| time.as_second().max(0).to_string();
    let options = match (&export.provider, since) {
        (Provider::Stripe { resource }, _) => vec![
            ("resource", Some(resource.clone())),
            ("created_gte", since.map(seconds)),
            ("created_lt", until.map(seconds)),
        ],
        (Provider::PayPal, Some(since)) => vec![
            ("start_date", Some(since.to_string())),
            ("end_date", until.map(|time| time.to_string())),
        ],
        (Provider::PayPal, None) => return Err(Error::new("PayPal needs --since or --month")),
    };
    let set = options.into_iter();
    Ok(set.filter_map(|(name, text)| Some((name, text?))).collect())
}

fn credential(variable: &str, variables: &Variables) -> Result<String> {
    variables.text(variable, Position::Outside)?.ok_or_else(|| {
        Error::new(format!(
            "{variable} is unset or empty; set it, or set {variable}_FILE to a file that holds it"
        ))
    })
}

/// The sink that an export of Stripe's payments to `out` would have. It has written nothing.
///
/// # Errors
/// If the destination is wrong, or a database.
pub fn destination(out: &str, variables: &Variables) -> Result<Box<dyn Sink>, Error> {
    let schema = paysluice_stripe::Resource::PAYMENT_INTENTS.schema();
    sink(out, TimeZone::UTC, &schema, variables)
}

fn sink(
    out: &str,
    timezone: TimeZone,
    schema: &Schema,
    variables: &Variables,
) -> Result<Box<dyn Sink>> {
    if out == "-" {
        return Ok(Box::new(Console::new(schema, ConsoleOptions::default())));
    }
    if is_database(out) {
        return Err(Error::new(
            "an export to a database is a sync, not a job; use the crate `paysluice-mirror`",
        ));
    }
    let file = || {
        let format = FormatOptions {
            time_zone: timezone,
            ..FormatOptions::for_file_name(out)?
        };
        let location = Location::parse(out, |name| variables.environment(name))?;
        FileSink::file(location, &format, schema)
    };
    match file() {
        Ok(sink) => Ok(Box::new(sink)),
        Err(InvalidOption {
            option: "path",
            requirement,
        }) => Err(Error::new(format!("--out {requirement}"))),
        Err(invalid) => Err(Error::new(format!("--out: {invalid}"))),
    }
}

/// Whether a destination names a database: a PostgreSQL URL, or a path that ends in `.db` or `.sqlite`.
pub fn is_database(out: &str) -> bool {
    let out = out.to_ascii_lowercase();
    let schemes = ["postgres://", "postgresql://", "jdbc:"];
    schemes.iter().any(|scheme| out.starts_with(scheme))
        || [".db", ".sqlite"].iter().any(|end| out.ends_with(end))
}
