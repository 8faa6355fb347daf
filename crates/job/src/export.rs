//! `paysluice export`: a job of one source and one sink, made from flags.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use paysluice_flow::{ErrorKind, Pipeline, Source};
use paysluice_stripe::Resource;

use crate::{
    Clients, Job, TimeRange, Variables,
    clients::Given,
    destination::{STANDARD_OUTPUT, sink},
    error::{Error, Result},
    names::{listed, suggestion},
    settings::{PAYPAL, STRIPE},
};

/// Stripe lists a new object some seconds after its `created`.
const STRIPE_LISTS_WITHIN: SignedDuration = SignedDuration::from_mins(1);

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

    /// How long after `now` the read must start for Stripe to list every object of the range.
    /// PayPal itself tells a read how far its report reaches, so there is no wait for it.
    ///
    /// # Errors
    /// [`ErrorKind::TryLater`] if the range reaches into the future.
    pub fn delay(&self, now: Timestamp) -> Result<Duration, paysluice_flow::Error> {
        let TimeRange { since, until, .. } = self.range;
        if self.dataset == Dataset::PayPal {
            return Ok(Duration::ZERO);
        }
        if let Some(future) = until.or(since).filter(|&time| time > now) {
            let message = format!(
                "the range reaches {future}, which is still to come; run again after that, or \
                 give an earlier range, or --since alone to read up to now"
            );
            return Err(paysluice_flow::Error::new(ErrorKind::TryLater, message));
        }
        let left = until.map(|until| STRIPE_LISTS_WITHIN - now.duration_since(until));
        Ok((left.filter(SignedDuration::is_positive))
            .map_or(Duration::ZERO, |it| it.unsigned_abs()))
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
    /// Builds an export of the provider's typed table. Run it after its [`Export::delay`].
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
