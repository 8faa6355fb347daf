//! `paysluice export`: a job of one source and one sink, made from flags.

use jiff::{Timestamp, tz::TimeZone};
use paysluice_flow::{Pipeline, Source};
use paysluice_stripe::Resource;

use crate::{
    Clients, Job, TimeRange, Variables,
    clients::Given,
    destination::{STANDARD_OUTPUT, sink},
    error::{Error, Result},
    names::{listed, suggestion},
    settings::{PAYPAL, STRIPE},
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
}

impl Export {
    /// The records of `range`, whose zone is also that of a spreadsheet's times.
    ///
    /// # Errors
    /// If PayPal is to be read and the range has no start.
    pub fn new(dataset: Dataset, range: TimeRange) -> Result<Self, Error> {
        if dataset == Dataset::PayPal && range.since.is_none() {
            return Err(Error::new("PayPal needs --since or --month"));
        }
        Ok(Self { dataset, range })
    }

    /// The options that say what to read.
    fn selection(&self) -> Given {
        let TimeRange { since, until, .. } = self.range;
        let seconds = |time: Timestamp| time.as_second().max(0).to_string();
        let options = match self.dataset {
            Dataset::Stripe(resource) => vec![
                ("resource", Some(resource.name().to_owned())),
                ("created_gte", since.map(seconds)),
                ("created_lt", until.map(seconds)),
            ],
            Dataset::PayPal => vec![
                ("start_date", since.map(|time| time.to_string())),
                ("end_date", until.map(|time| time.to_string())),
            ],
        };
        let set = options.into_iter();
        set.filter_map(|(name, text)| Some((name, text?))).collect()
    }
}

impl Job {
    /// Builds an export of the provider's typed table.
    ///
    /// `out` is `-` for standard output, or a path or `s3://bucket/key` whose suffix picks the format.
    ///
    /// # Errors
    /// If a credential is missing, or the range, a setting or the destination is wrong.
    pub fn export(export: &Export, clients: &Clients, out: &str) -> Result<Self, Error> {
        let plugin = match export.dataset {
            Dataset::Stripe(_) => STRIPE,
            Dataset::PayPal => PAYPAL,
        };
        let source = clients.source(&plugin, export.selection())?;
        Self::copy(source, out, export.range.zone.clone(), &clients.variables)
    }

    /// Builds an export of any source. `out` is as in [`Job::export`], and `zone` is that of a
    /// spreadsheet's times.
    ///
    /// # Errors
    /// If the destination is wrong.
    pub fn copy(
        source: Box<dyn Source>,
        out: &str,
        zone: TimeZone,
        variables: &Variables,
    ) -> Result<Self, Error> {
        let sink = sink(out, zone, source.schema(), variables)?;
        let name = source.name();
        let mut pipeline = Pipeline::default();
        let rows = pipeline.source(source);
        pipeline.sink(&[rows], sink);
        Ok(Self {
            name,
            pipeline,
            prints_rows: out == STANDARD_OUTPUT,
        })
    }
}

/// The list of Stripe's that has this name.
///
/// # Errors
/// If there is none. The message suggests the nearest, and does not quote `name`.
pub fn parse_resource(name: &str) -> Result<Resource, Error> {
    let names = || Resource::ALL.iter().map(|resource| resource.name());
    name.trim().parse().map_err(|_| {
        Error::new(format!(
            "Stripe has no such list{}; its lists are: {}",
            suggestion(name, names()),
            listed(names())
        ))
    })
}
