//! Single rows as text, for callers that build a document of their own.

use std::io;

use paysluice_schema::{Field, Type, Value};

use super::{FileType, FormatOptions, JsonRow, RowText, delimited::DelimitedRow};

/// One line of CSV as an export writes it, with its line break.
///
/// # Errors
/// If a value cannot be written as CSV.
pub fn csv_row(cells: &[Value<'_>]) -> io::Result<String> {
    let options = FormatOptions {
        datetime_format: None,
        ..FormatOptions::new(FileType::Csv)
    };
    let fields = vec![Field::nullable("", Type::Text); cells.len()];
    text(
        &DelimitedRow::new(&fields, &options).map_err(io::Error::other)?,
        cells,
    )
}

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
    let (csv, mut bytes) = (
        DelimitedRow::new(&fields, format).map_err(io::Error::other)?,
        Vec::new(),
    );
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
    text(&JsonRow::new(&fields, ""), &cells)
}

fn text(format: &impl RowText, cells: &[Value<'_>]) -> io::Result<String> {
    let mut bytes = Vec::new();
    format.append(cells, &mut bytes)?;
    String::from_utf8(bytes).map_err(io::Error::other)
}
