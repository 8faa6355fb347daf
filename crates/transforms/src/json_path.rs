//! The transform that makes columns from parts of a JSON column.

mod convert;
mod dest_type;
mod number;
mod path;
mod problem;
mod syntax;
#[cfg(test)]
mod tests;

use std::sync::{
    Arc, Once,
    atomic::{AtomicU64, Ordering},
};

use paysluice_flow::{Error, InvalidOption, Transform};
use paysluice_json::{Parser, Value};
use paysluice_schema::{Batch, Column, Field, Schema, Type, Value as Cell};

use self::problem::Problem;
pub use self::{dest_type::DestType, path::Path};
use crate::columns;

/// One column for [`JsonPath`] to make: an entry of `columns` in a job file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extraction {
    /// The input column that holds the JSON.
    pub src_field: String,
    /// Where the value lies in it.
    pub path: Path,
    /// The column to add at the end, or the input column to replace.
    pub dest_field: String,
    /// What the value is converted to.
    pub dest_type: DestType,
    /// What a missing or unconvertible value leads to, if not to the transform's [`OnRowError`].
    pub on_error: Option<OnColumnError>,
}

/// SeaTunnel's `column_error_handle_way`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnColumnError {
    /// Fails the run.
    Fail,
    /// Leaves the cell null.
    Skip,
    /// Drops the row.
    SkipRow,
}

/// SeaTunnel's `row_error_handle_way`, which holds for columns with no setting of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnRowError {
    /// Fails the run.
    #[default]
    Fail,
    /// Drops the row.
    Skip,
}

/// Makes typed columns from parts of JSON columns, and keeps the input's other columns.
///
/// Messages number the rows from 1, across all the batches that it has been given.
#[derive(Debug)]
pub struct JsonPath {
    input: Schema,
    output: Schema,
    /// The positions of the input columns that are read, each once.
    sources: Vec<usize>,
    targets: Vec<Target>,
    rows_seen: AtomicU64,
}

/// An extraction that has been tied to the input's columns.
#[derive(Debug)]
struct Target {
    extraction: Extraction,
    /// Its index in `sources`.
    source: usize,
    /// The position of the input column that it takes the place of.
    replaces: Option<usize>,
    on_error: OnColumnError,
    warning: Once,
}

/// A parsed source cell. It is none if the cell is null, and a problem if it is no JSON.
type Document<'a> = Result<Option<Value<'a>>, Problem>;

impl JsonPath {
    /// Makes one column for each extraction. All of them read the input, not each other's results.
    ///
    /// # Errors
    /// If there is no extraction, a source is no text or JSON column of `input`, a new name is
    /// blank or stands twice, or a path that yields an array has a type that cannot hold one.
    pub fn new(
        input: &Schema,
        extractions: Vec<Extraction>,
        on_row_error: OnRowError,
    ) -> Result<Self, InvalidOption> {
        let names = extractions.iter().map(|each| each.dest_field.as_str());
        columns::check_names("columns", names)?;
        let fallback = match on_row_error {
            OnRowError::Fail => OnColumnError::Fail,
            OnRowError::Skip => OnColumnError::SkipRow,
        };

        let mut fields = input.fields().to_vec();
        let (mut sources, mut targets) = (Vec::new(), Vec::new());
        for extraction in extractions {
            let position = extraction.check(input)?;
            let known = sources.iter().position(|&source| source == position);
            let source = known.unwrap_or_else(|| {
                sources.push(position);
                sources.len() - 1
            });
            let replaces = input.position(&extraction.dest_field);
            let ty = extraction.dest_type.column(0).ty();
            let field = Field::nullable(&extraction.dest_field, ty);
            replace_or_push(&mut fields, replaces, field);
            targets.push(Target {
                source,
                replaces,
                on_error: extraction.on_error.unwrap_or(fallback),
                warning: Once::new(),
                extraction,
            });
        }
        Ok(Self {
            input: input.clone(),
            output: input.with_fields(fields),
            sources,
            targets,
            rows_seen: AtomicU64::new(0),
        })
    }
}

impl Transform for JsonPath {
    fn schema(&self) -> &Schema {
        &self.output
    }

    fn apply(&self, batch: &Batch) -> Result<Batch, Error> {
        let input = columns::checked(batch, &self.input)?;
        let rows = batch.len();
        let first_row = self.rows_seen.fetch_add(rows as u64, Ordering::Relaxed) + 1;
        let mut parsers: Vec<_> = self.sources.iter().map(|_| Parser::default()).collect();
        let mut scratch = Parser::default();
        let mut made: Vec<_> = self
            .targets
            .iter()
            .map(|target| target.extraction.dest_type.column(rows))
            .collect();
        let mut kept = Vec::with_capacity(rows);

        for row in 0..rows {
            let documents: Vec<_> = self
                .sources
                .iter()
                .zip(&mut parsers)
                .map(|(&source, parser)| parse(input[source].get(row), parser))
                .collect();
            let mut keep = true;
            for (target, column) in self.targets.iter().zip(&mut made) {
                // A dropped row is filled up with nulls, so that nothing later in it can fail.
                let document = if keep {
                    documents[target.source]
                } else {
                    Ok(None)
                };
                if let Err(problem) = target.extraction.append(column, document, &mut scratch) {
                    target.report(problem, first_row + row as u64)?;
                    keep = target.on_error == OnColumnError::Skip;
                }
            }
            if keep {
                kept.push(row);
            }
        }

        let mut cells = input.to_vec();
        for (target, column) in self.targets.iter().zip(made) {
            replace_or_push(&mut cells, target.replaces, Arc::new(column));
        }
        let all = Batch::new(self.output.clone(), cells)?;
        Ok(if kept.len() == rows {
            all
        } else {
            all.take(&kept)
        })
    }
}

impl Extraction {
    /// Where the source column stands, if this extraction can work on `input`.
    fn check(&self, input: &Schema) -> Result<usize, InvalidOption> {
        let source = columns::find(input, "src_field", &self.src_field)?;
        if !matches!(input.fields()[source].ty, Type::Text | Type::Json) {
            return Err(InvalidOption::new(
                "src_field",
                format!(
                    "must be a column of JSON text, which `{}` is not",
                    self.src_field
                ),
            ));
        }
        let holds_array = matches!(self.dest_type, DestType::String | DestType::Array(_));
        if self.path.yields_matches() && !holds_array {
            return Err(InvalidOption::new(
                "dest_type",
                format!(
                    "of `{}` must be `string` or `array<{}>`, because a path with `*`, `..` or a \
                     slice yields an array",
                    self.dest_field, self.dest_type
                ),
            ));
        }
        Ok(source)
    }

    /// Adds one cell to `column`, which is null if there is a problem.
    fn append(
        &self,
        column: &mut Column,
        document: Document<'_>,
        scratch: &mut Parser,
    ) -> Result<(), Problem> {
        let selected =
            document.and_then(|root| root.map(|root| self.path.select(root, scratch)).transpose());
        convert::append(column, &self.dest_type, selected.unwrap_or(None))?;
        selected.map(drop)
    }
}

impl Target {
    /// Fails, or warns the first time that this column loses something.
    fn report(&self, problem: Problem, row: u64) -> Result<(), Error> {
        let Extraction {
            src_field,
            path,
            dest_field,
            dest_type,
            ..
        } = &self.extraction;
        let message = |outcome: &str| {
            format!(
                "JsonPath cannot fill `{dest_field}` ({dest_type}) from `{path}` of `{src_field}` \
                 in row {row}: {problem}. {outcome}"
            )
        };
        let outcome = match self.on_error {
            OnColumnError::Fail => {
                return Err(Error::failed(message(
                    "Change `path` or `dest_type`, or set `column_error_handle_way` to SKIP for a \
                     null or SKIP_ROW to drop the row",
                )));
            }
            // This is how a job says that a field is optional.
            OnColumnError::Skip if problem == Problem::Missing => return Ok(()),
            OnColumnError::Skip => "This cell and any like it are left null",
            OnColumnError::SkipRow => "This row and any like it are dropped",
        };
        self.warning
            .call_once(|| tracing::warn!("{}", message(outcome)));
        Ok(())
    }
}

fn parse<'a>(cell: Cell<'_>, parser: &'a mut Parser) -> Document<'a> {
    let (Cell::Text(json) | Cell::Json(json)) = cell else {
        return Ok(None);
    };
    let parsed = parser.parse(json.as_bytes());
    parsed
        .map(Some)
        .map_err(|error| Problem::Source(error.problem))
}

fn replace_or_push<T>(columns: &mut Vec<T>, replaces: Option<usize>, column: T) {
    match replaces {
        Some(position) => columns[position] = column,
        None => columns.push(column),
    }
}
