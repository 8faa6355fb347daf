//! Tables that hold a provider's records in `content`, with columns that are taken from it.

use std::sync::Arc;

use paysluice_columns::{Columns, Row};
use paysluice_json::{Edited, Parser, Value as Json};
use paysluice_privacy::Scrubber;
use paysluice_schema::{Batch, Column, Currency, Field, Schema};
use paysluice_store::{Archive, Rewrite, TableDef};

use crate::{Error, privacy::Ties, select::text};

pub(crate) const CONTENT: &str = "content";

/// What the engine must know of the records of one table.
pub(crate) trait Records: Send + Sync {
    fn table(&self) -> TableDef;

    /// The time by which its rows can be found, which is about when their records were created.
    fn time_column(&self) -> &'static str;

    fn columns(&self) -> &'static Columns;

    /// `currency` is that of the record's row.
    fn cells(&self, record: Json<'_>, currency: Option<Currency>) -> Row;

    fn scrub(&self, record: Json<'_>, scrubber: &Scrubber) -> Edited;

    /// `parent` is the id of the record in which it is nested.
    fn ties(&self, record: Json<'_>, parent: Option<&str>) -> Ties;
}

/// Marks the columns that are taken from `content`, so that a database which lacks one gets it filled.
pub(crate) fn with_columns_of(records: impl Records + 'static, table: TableDef) -> TableDef {
    let names = records.columns().definitions().iter().map(|it| it.name);
    table.derived(
        names,
        as_rewrite(move |rows| rewrite(&records, rows, |_, _| None)),
    )
}

pub(crate) fn as_rewrite(
    rewrite: impl Fn(&Batch) -> Result<Batch, Error> + Send + Sync + 'static,
) -> Rewrite {
    Arc::new(move |rows| rewrite(rows).map_err(|error| error.to_string()))
}

/// The rows with their columns taken anew from `content`, once that has been through the scrubber
/// that `scrubber_for` gives for the row, if any. It gets no record for a content that is no JSON.
pub(crate) fn rewrite<'a>(
    records: &dyn Records,
    rows: &Batch,
    scrubber_for: impl Fn(usize, Option<Json<'_>>) -> Option<&'a Scrubber>,
) -> Result<Batch, Error> {
    let (contents, currencies) = (texts_of(rows, CONTENT), texts_of(rows, "currency"));
    let (mut parser, mut new_contents, mut cells) = (Parser::default(), Vec::new(), Vec::new());
    for row in 0..rows.len() {
        let content = contents(row);
        let currency = currencies(row).and_then(|it| it.parse().ok());
        let record = content.and_then(|json| parser.parse(json.as_bytes()).ok());
        let read = |record: Json<'_>| records.cells(record, currency).detached(record.json());
        let (row_cells, new_content) = match (record, scrubber_for(row, record)) {
            (Some(record), Some(scrubber)) => {
                let scrubbed = records.scrub(record, scrubber);
                (read(scrubbed.value()), Some(scrubbed.into_json()))
            }
            (Some(record), None) => (read(record), content.map(str::to_owned)),
            // Nothing tells which parts of it are harmless.
            (None, Some(_)) => (Row::default(), Some("{}".to_owned())),
            (None, None) => (Row::default(), content.map(str::to_owned)),
        };
        cells.push(row_cells);
        new_contents.push(new_content);
    }
    let names = records.columns().definitions().iter().map(|it| it.name);
    let columns = names.zip(records.columns().gather(cells.iter().map(|row| (row, ""))));
    with_columns(rows, columns.chain([(CONTENT, Column::Json(new_contents))]))
}

/// Gives each row's text in this column, if the rows have it.
pub(crate) fn texts_of<'a>(
    rows: &'a Batch,
    column: &str,
) -> impl Fn(usize) -> Option<&'a str> + use<'a> {
    let column = rows.schema().position(column).map(|at| &rows.columns()[at]);
    move |row| text(column?.get(row))
}

/// The rows with other cells in those of these columns that they have.
pub(crate) fn with_columns<'a>(
    rows: &Batch,
    new: impl IntoIterator<Item = (&'a str, Column)>,
) -> Result<Batch, Error> {
    let mut columns = rows.columns().to_vec();
    for (name, column) in new {
        if let Some(at) = rows.schema().position(name) {
            columns[at] = column.into();
        }
    }
    Ok(Batch::new(rows.schema().clone(), columns)?)
}

/// The rows as this database would give them back: null in the columns that it lacks.
pub(crate) fn as_stored(archive: &Archive, table: &TableDef, rows: &Batch) -> Result<Batch, Error> {
    let is_lacking =
        |it: &&Field| table.is_derived(&it.name) && !archive.has_column(table, &it.name);
    let lacking = rows.schema().fields().iter().filter(is_lacking);
    with_columns(
        rows,
        lacking.map(|it| (it.name.as_str(), Column::nulls(it.ty, rows.len()))),
    )
}

/// A provider's rows with the database's own columns after theirs.
pub(crate) fn with_own_columns(
    schema: &Schema,
    rows: &Batch,
    own: impl IntoIterator<Item = Column>,
) -> Result<Batch, Error> {
    let columns = rows.columns().iter().cloned();
    Ok(Batch::new(
        schema.clone(),
        columns.chain(own.into_iter().map(Arc::new)),
    )?)
}
