//! Small documents in memory, written as an export writes its files.

use std::io;

use paysluice_schema::{Field, Type, Value};

use super::{FormatOptions, JsonRow, RowText, delimited::DelimitedRow};

/// A whole CSV file in this format, with these names in its header.
///
/// # Errors
/// If the format is not sound, or a value cannot be written in it.
pub fn csv_document(
    format: &FormatOptions,
    names: &[&str],
    rows: &[Vec<Value<'_>>],
) -> io::Result<String> {
    let fields = Vec::from_iter(names.iter().map(|&name| Field::nullable(name, Type::Text)));
    let csv = DelimitedRow::new(&fields, format).map_err(io::Error::other)?;
    let mut bytes = Vec::new();
    csv.append_header(&mut bytes)?;
    for row in rows {
        csv.append(row, &mut bytes)?;
    }
    String::from_utf8(bytes).map_err(io::Error::other)
}

/// One JSON object as an export writes it, with no line break.
///
/// # Errors
/// If a value cannot be written as JSON.
pub fn json_object(members: &[(&str, Value<'_>)]) -> io::Result<String> {
    let (fields, cells): (Vec<_>, Vec<_>) = members
        .iter()
        .map(|&(name, cell)| (Field::nullable(name, Type::Text), cell))
        .unzip();
    let mut bytes = Vec::new();
    JsonRow::new(&fields, "").append(&cells, &mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
