//! The lines of a commit, which are also the rows of a checkpoint. Times are in milliseconds.

use std::collections::BTreeMap;

use jiff::Timestamp;
use paysluice_flow::Error;
use paysluice_schema::Field;
use serde::{Deserialize, Serialize};
use serde_json::json;
use uuid::Uuid;

use super::{Statistics, schema, tidying::LOG_RETENTION};

/// Writer features that any table may list. Each binds only once the table's metadata uses it.
const DORMANT_FEATURES: [&str; 2] = ["appendOnly", "invariants"];

type StringMap = BTreeMap<String, Option<String>>;

/// One line of a commit. It has one of these fields, or none if its kind does not matter here.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Action {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) protocol: Option<Protocol>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) meta_data: Option<Metadata>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) txn: Option<Transaction>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) add: Option<Add>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) remove: Option<Remove>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Protocol {
    min_reader_version: u32,
    min_writer_version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    writer_features: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    id: String,
    name: Option<String>,
    description: Option<String>,
    format: Format,
    schema_string: String,
    partition_columns: Vec<String>,
    configuration: StringMap,
    created_time: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Format {
    provider: String,
    options: Option<StringMap>,
}

/// How far another program has come, which a checkpoint must pass on.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Transaction {
    pub(super) app_id: String,
    version: i64,
    last_updated: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Add {
    pub(crate) path: String,
    partition_values: StringMap,
    pub(super) size: u64,
    modification_time: i64,
    data_change: bool,
    stats: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Remove {
    pub(super) path: String,
    pub(super) deletion_timestamp: Option<i64>,
    data_change: bool,
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

pub(super) fn to_lines(actions: &[Action]) -> Result<Vec<u8>, Error> {
    let info = json!({"commitInfo": {
        "timestamp": now(),
        "operation": "WRITE",
        "operationParameters": {"mode": "Overwrite"},
        "engineInfo": concat!("paysluice/", env!("CARGO_PKG_VERSION")),
    }});
    let mut lines = format!("{info}\n").into_bytes();
    for action in actions {
        serde_json::to_writer(&mut lines, action).map_err(Error::failed)?;
        lines.push(b'\n');
    }
    Ok(lines)
}

pub(super) fn from_lines(lines: &[u8]) -> Option<Vec<Action>> {
    let actions = serde_json::Deserializer::from_slice(lines).into_iter();
    actions.map(Result::ok).collect()
}

impl Protocol {
    /// The protocol with no table features, which every reader of Delta understands.
    pub(super) fn plain() -> Self {
        Self {
            min_reader_version: 1,
            min_writer_version: 2,
            writer_features: None,
        }
    }

    /// Names the first thing that it asks of a writer beyond the plain protocol.
    pub(super) fn unsupported_rule(&self) -> Option<String> {
        let mut features = self.writer_features.iter().flatten();
        if let Some(feature) = features.find(|it| !DORMANT_FEATURES.contains(&it.as_str())) {
            return Some(format!("the feature `{}`", feature.escape_debug()));
        }
        match (self.min_reader_version, self.min_writer_version) {
            (1, 1 | 2 | 7) => None,
            (reader, writer) => Some(format!(
                "reader version {reader} and writer version {writer} of Delta"
            )),
        }
    }
}

impl Metadata {
    pub(super) fn new(columns: &[Field], properties: &[(&str, &str)]) -> Self {
        // Replaced data files are kept for a week, so an older version could not be read anyway.
        let retention = (LOG_RETENTION, "interval 7 days");
        let properties = properties.iter().copied().chain([retention]);
        Self {
            id: Uuid::new_v4().to_string(),
            name: None,
            description: None,
            format: Format {
                provider: "parquet".to_owned(),
                options: Some(StringMap::new()),
            },
            schema_string: schema::of(columns),
            partition_columns: Vec::new(),
            configuration: properties
                .map(|(name, value)| (name.to_owned(), Some(value.to_owned())))
                .collect(),
            created_time: Some(now()),
        }
    }

    /// The metadata with these columns, or none if it has them already.
    pub(super) fn with_columns(&self, columns: &[Field]) -> Option<Self> {
        let schema_string = schema::changed_to(&self.schema_string, columns)?;
        Some(Self {
            schema_string,
            ..self.clone()
        })
    }

    pub(super) fn property(&self, name: &str) -> Option<&str> {
        self.configuration.get(name)?.as_deref()
    }

    /// Names the first thing that it asks of a writer beyond a plain table.
    pub(super) fn unsupported_rule(&self) -> Option<String> {
        let is_append_only = self
            .property("delta.appendOnly")
            .is_some_and(|it| it.eq_ignore_ascii_case("true"));
        if !self.partition_columns.is_empty() {
            Some("partitions".into())
        } else if is_append_only {
            Some("the property `delta.appendOnly`".into())
        } else if self.schema_string.contains("delta.invariants") {
            Some("a rule for a column".into())
        } else {
            None
        }
    }
}

impl Add {
    pub(crate) fn new(path: String, size: u64, statistics: &Statistics) -> Self {
        Self {
            path,
            partition_values: StringMap::new(),
            size,
            modification_time: now(),
            data_change: true,
            stats: Some(statistics.to_json()),
        }
    }

    pub(crate) fn rows(&self) -> Option<u64> {
        Statistics::rows_in(self.stats.as_ref()?)
    }
}

impl Remove {
    pub(super) fn of(file: &Add) -> Self {
        Self {
            path: file.path.clone(),
            deletion_timestamp: Some(now()),
            data_change: true,
        }
    }
}

macro_rules! actions {
    ($($field:ident: $kind:ty),+) => {$(
        impl From<$kind> for Action {
            fn from(value: $kind) -> Self {
                Self { $field: Some(value), ..Self::default() }
            }
        }
    )+};
}

actions!(protocol: Protocol, meta_data: Metadata, txn: Transaction, add: Add, remove: Remove);
