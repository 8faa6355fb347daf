//! The plugins by name. Each builder maps a block's options onto its crate's configuration.

mod console;
mod files;
mod jdbc;
mod json_path;
mod numbers;
pub(crate) mod paypal;
mod projection;
mod s3;
pub(crate) mod stripe;

use std::cell::Cell;

use paysluice_flow::{Sink, Source, Transform};
use paysluice_schema::Schema;
use paysluice_sinks::database::Transactions;

use crate::{
    FilesInUse, Variables,
    error::{Position, Result},
    options::Options,
    placeholders::describe_table,
    tree::{Node, Value},
};

pub(crate) type BuildSource = fn(&mut Options, &mut SourceContext) -> Result<Box<dyn Source>>;
pub(crate) type BuildTransform = fn(&mut Options, &Schema) -> Result<Box<dyn Transform>>;
pub(crate) type BuildSink = fn(&mut Options, &Schema, &SinkContext) -> Result<Box<dyn Sink>>;

pub(crate) const SOURCES: &[(&str, BuildSource)] =
    &[("PayPal", paypal::build), ("Stripe", stripe::build)];

pub(crate) const TRANSFORMS: &[(&str, BuildTransform)] = &[
    ("FieldMapper", projection::field_mapper),
    ("Filter", projection::filter),
    ("JsonPath", json_path::build),
];

pub(crate) const SINKS: &[(&str, BuildSink)] = &[
    ("Console", console::build),
    ("Jdbc", jdbc::build),
    ("LocalFile", files::local),
    ("S3File", s3::build),
];

/// What the sources of one job share.
pub(crate) struct SourceContext {
    /// Where `env` sets `parallelism` above 1, if it does.
    parallel: Option<Position>,
    /// The first Stripe client, whose pacer the others use.
    stripe: Option<paysluice_stripe::Client>,
}

impl SourceContext {
    pub(crate) fn new(parallel: Option<Position>) -> Self {
        Self {
            parallel,
            stripe: None,
        }
    }
}

/// What the sinks of one job share.
pub(crate) struct SinkContext<'a> {
    pub(crate) variables: &'a Variables,
    /// Each sink adds here the files that it writes.
    pub(crate) in_use: &'a FilesInUse,
    pub(crate) transactions: Transactions,
    /// Whether any of them prints rows to standard output.
    pub(crate) prints_rows: Cell<bool>,
}

/// Says how several tables share a source, so it has no effect on a source of one table.
const DAG_PARSING_MODE: &str = "dag-parsing.mode";

/// Names connection settings that SeaTunnel would fetch from a metadata service.
const DATASOURCE_ID: &str = "metadata_datasource_id";

fn ignore_datasource_id(options: &mut Options) {
    options.ignore_with_warning(
        DATASOURCE_ID,
        "no metadata service is asked, so the job itself must hold every setting",
    );
}

/// Reads the options that every source takes.
pub(crate) fn common_to_sources(options: &mut Options) {
    options.ignore(&[DAG_PARSING_MODE]);
    ignore_datasource_id(options);
}

/// Reads the options that every transform takes.
pub(crate) fn common_to_transforms(options: &mut Options) -> Result<()> {
    options.ignore(&["parallelism"]);
    options.unsupported("table_transform", "each source yields one table")?;
    options.choice("table_match_regex", &[(".*", ())]).map(drop)
}

/// Reads the options that every sink takes, and fills `${table_name}` and its kin in the others.
pub(crate) fn common_to_sinks(options: &mut Options, input: &Schema) -> Result<()> {
    options.ignore(&["parallelism", "multi_table_sink_replica", DAG_PARSING_MODE]);
    let fill = |node: &mut Node| {
        if let Value::Text(text) = &mut node.value {
            *text = describe_table(text, node.at, input)?;
        }
        Ok(())
    };
    let mut entries = options.unread().values_mut();
    entries.try_for_each(|entry| match &mut entry.node.value {
        Value::List(items) => items.iter_mut().try_for_each(fill),
        _ => fill(&mut entry.node),
    })
}
