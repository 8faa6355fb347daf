//! `paysluice export`: a job of one source and one sink, made from flags.

use std::ops::Bound::{Excluded, Included, Unbounded};

use jiff::Timestamp;
use paysluice_flow::{InvalidOption, Layout, Pipeline, Source, Transform};
use paysluice_privacy::Scrubber;
use paysluice_schema::Schema;
use paysluice_stripe::{Connected, Query, Resource};
use paysluice_transforms::Filter;

use crate::{
    Clients, Job, TimeRange, Variables,
    destination::{FileStyle, STANDARD_OUTPUT, sink},
    error::{Error, Result},
    names::{listed, shown, suggestion},
};

/// What an export reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dataset {
    /// One of Stripe's lists.
    Stripe(Resource),
    /// PayPal's transactions.
    PayPal,
}

/// One bounded read. With no end, it takes all that the provider has ready.
#[derive(Clone, Debug)]
pub struct Export {
    dataset: Dataset,
    range: TimeRange,
    connected: Option<Connected>,
    scrubber: Scrubber,
    style: FileStyle,
}

impl Export {
    /// The records of `range`, whose zone is also that of a spreadsheet's times.
    ///
    /// # Errors
    /// If PayPal is to be read and the range has no start.
    pub fn new(dataset: Dataset, range: TimeRange) -> Result<Self, Error> {
        if dataset == Dataset::PayPal {
            paypal_start(&range)?;
        }
        Ok(Self {
            dataset,
            style: FileStyle::in_zone(range.zone.clone()),
            range,
            connected: None,
            scrubber: Scrubber::default(),
        })
    }

    /// Also reads these connected accounts of a Stripe platform, and adds the column `account_id`.
    /// PayPal has no such accounts, so its export stays as it is.
    #[must_use]
    pub fn with_connected(self, connected: Option<Connected>) -> Self {
        Self { connected, ..self }
    }

    /// Hashes or drops personal data as the scrubber says.
    #[must_use]
    pub fn scrubbed_by(self, scrubber: Scrubber) -> Self {
        Self { scrubber, ..self }
    }

    /// Writes the file in this style.
    #[must_use]
    pub fn styled(self, style: FileStyle) -> Self {
        Self { style, ..self }
    }

    fn stripe_source(&self, resource: Resource, clients: &Clients) -> Result<Box<dyn Source>> {
        let invalid = |why: InvalidOption| Error::new(format!("Stripe: {why}"));
        let key = clients.stripe_key()?;
        let query = self.stripe_query(resource).map_err(invalid)?;
        let (config, query) = clients.settings.stripe_read(&key, query)?;
        let client = paysluice_stripe::Client::new(config);
        let Some(chosen) = self.connected.clone() else {
            return Ok(client.source(query, Layout::Typed));
        };
        clients.check_connected()?;
        client.connected_source(query, chosen).map_err(invalid)
    }

    fn stripe_query(&self, resource: Resource) -> Result<Query, InvalidOption> {
        let TimeRange { since, until, .. } = self.range;
        let start = since.map_or(Unbounded, Included);
        let end = until.map_or(Unbounded, Excluded);
        let query = Query::new(resource).scrubbed_by(&self.scrubber);
        // A file has no table for discounts.
        match resource.has_tiers() {
            true => query.with_details().within((start, end)),
            false => query.within((start, end)),
        }
    }

    fn paypal_source(&self, clients: &Clients) -> Result<Box<dyn Source>> {
        let (id, secret) = clients.paypal_credentials()?;
        let (start, end) = (paypal_start(&self.range)?, self.range.until);
        let (config, query) = clients.settings.paypal_read(&id, &secret, start, end)?;
        Ok(paysluice_paypal::Client::new(config).scrubbed_source(query, &self.scrubber))
    }
}

fn paypal_start(range: &TimeRange) -> Result<Timestamp> {
    range
        .since
        .ok_or_else(|| Error::new("PayPal needs --since or --month"))
}

impl Job {
    /// Builds an export of the provider's typed table.
    ///
    /// `out` is `-` for standard output, or a path or `s3://bucket/key` whose suffix picks the
    /// format.
    ///
    /// # Errors
    /// If a credential is missing, or the range, a setting or the destination is wrong.
    pub fn export(export: &Export, clients: &Clients, out: &str) -> Result<Self, Error> {
        let source = match export.dataset {
            Dataset::Stripe(resource) => export.stripe_source(resource, clients)?,
            Dataset::PayPal => export.paypal_source(clients)?,
        };
        Self::copy(source, out, &export.style, &clients.variables)
    }

    /// Builds an export of any source. `out` is as in [`Job::export`].
    ///
    /// # Errors
    /// If the destination is wrong, or `style` names a column twice or one that the source lacks.
    pub fn copy(
        source: Box<dyn Source>,
        out: &str,
        style: &FileStyle,
        variables: &Variables,
    ) -> Result<Self, Error> {
        let name = source.name();
        let filter = column_filter(source.schema(), &style.columns)?;
        let schema = filter.as_ref().map_or(source.schema(), Transform::schema);
        let sink = sink(out, style, schema, variables)?;
        let mut pipeline = Pipeline::default();
        let mut rows = pipeline.source(source);
        if let Some(filter) = filter {
            rows = pipeline.transform(&[rows], Box::new(filter));
        }
        pipeline.sink(&[rows], sink);
        Ok(Self {
            name,
            pipeline,
            prints_rows: out == STANDARD_OUTPUT,
        })
    }
}

/// The step that keeps only these columns, if any are named.
fn column_filter(schema: &Schema, written: &[String]) -> Result<Option<Filter>> {
    let mut names = Vec::new();
    for word in written.iter().map(|it| it.trim()) {
        let Some(name) = schema.names().find(|it| it.eq_ignore_ascii_case(word)) else {
            return Err(Error::new(format!(
                "--columns: there is no column {}{}; the columns are: {}",
                shown(word),
                suggestion(word, schema.names()),
                listed(schema.names())
            )));
        };
        if names.contains(&name) {
            return Err(Error::new(format!("--columns names `{name}` twice")));
        }
        names.push(name);
    }
    let filter =
        || Filter::include(schema, &names).map_err(|why| Error::new(format!("--columns: {why}")));
    (!names.is_empty()).then(filter).transpose()
}

/// A table that a sync can be asked for: one of Stripe's lists, or the discounts.
///
/// # Errors
/// As [`parse_resource`].
pub fn parse_table(name: &str) -> Result<Resource, Error> {
    match is_discounts(name) {
        true => Ok(Resource::DISCOUNTS),
        false => parse_resource(name),
    }
}

fn is_discounts(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case(Resource::DISCOUNTS.name())
}

/// The list of Stripe's that has this name.
///
/// # Errors
/// If there is none. The message suggests the nearest, and does not quote `name`.
pub fn parse_resource(name: &str) -> Result<Resource, Error> {
    if is_discounts(name) {
        return Err(Error::new(
            "Stripe has no list of discounts; `paysluice sync` collects them from subscriptions and invoices",
        ));
    }
    let names = || Resource::ALL.iter().map(|resource| resource.name());
    name.trim().parse().map_err(|_| {
        Error::new(format!(
            "Stripe has no such list{}; its lists are: {}",
            suggestion(name, names()),
            listed(names())
        ))
    })
}
