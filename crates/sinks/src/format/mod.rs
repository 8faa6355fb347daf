//! Rows in, a file's bytes out.

mod delimited;
mod document;
mod escape;
mod json;
mod lines;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "xlsx")]
mod sheet;
#[cfg(feature = "xlsx")]
mod xlsx;

use std::{
    io::{self, Write},
    path::Path,
};

use paysluice_flow::InvalidOption;
use paysluice_schema::{Field, Value};

pub use document::{csv_document, json_object};
pub(crate) use json::JsonRow;
pub(crate) use lines::RowText;
pub use options::{Codec, FileType, FormatOptions, QuoteMode};
#[cfg(feature = "parquet")]
pub use parquet::ParquetWriter;
#[cfg(feature = "xlsx")]
pub use sheet::{Cell, Sheet, SheetRow};
#[cfg(feature = "xlsx")]
pub(crate) use xlsx::Xlsx;

/// Where an [`Encoder`] puts its bytes.
pub(crate) type Output = Box<dyn Write + Send>;

/// A format with checked options, for one list of columns.
pub(crate) trait Format: Send {
    /// Begins a file. The encoder may keep nameless temporary files in `scratch`.
    fn begin(&self, output: Output, scratch: &Path) -> io::Result<Box<dyn Encoder>>;
}

/// One file that is being written.
pub(crate) trait Encoder: Send {
    fn write(&mut self, row: &[Value<'_>]) -> io::Result<()>;

    /// Hands the last byte to the output.
    fn finish(self: Box<Self>) -> io::Result<()>;
}

pub(crate) fn build(
    options: &FormatOptions,
    fields: &[Field],
) -> Result<Box<dyn Format>, InvalidOption> {
    Ok(match options.file_type {
        FileType::Json => {
            let json = JsonRow::new(fields, &options.row_delimiter);
            Box::new(lines::Lines::new(json, options)?)
        }
        FileType::Csv | FileType::Text => {
            let delimited = delimited::DelimitedRow::new(fields, options)?;
            Box::new(lines::Lines::new(delimited, options)?)
        }
        #[cfg(feature = "parquet")]
        FileType::Parquet => Box::new(parquet::Parquet::new(fields, options.codec)?),
        #[cfg(feature = "xlsx")]
        FileType::Xlsx => Box::new(xlsx::Xlsx::new(fields, options)?),
    })
}

/// Appends a cell as bare text: nothing for null, and times as in RFC 3339.
pub(crate) fn append_plain(cell: Value<'_>, out: &mut Vec<u8>) -> io::Result<()> {
    match cell {
        Value::Null => Ok(()),
        Value::Text(text) | Value::Json(text) => out.write_all(text.as_bytes()),
        Value::Bool(value) => write!(out, "{value}"),
        Value::Int(value) => out.write_all(itoa::Buffer::new().format(value).as_bytes()),
        // Unlike `Display`, this gives 1e300 an exponent.
        Value::Float(value) => write!(out, "{value:?}"),
        Value::Decimal(value) => write!(out, "{value}"),
        Value::Date(value) => write!(out, "{value}"),
        Value::Timestamp(value) => write!(out, "{value}"),
    }
}
