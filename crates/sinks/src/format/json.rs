use std::io;

use paysluice_schema::{Field, Value};

use super::{RowText, append_plain, escape::append_string};

/// Writes a row as one JSON object.
pub(crate) struct JsonRow {
    /// `"name":` for each column, after a comma where one is due.
    keys: Vec<Vec<u8>>,
    end: Vec<u8>,
}

impl JsonRow {
    pub(crate) fn new(fields: &[Field], row_delimiter: &str) -> Self {
        let key = |(position, field): (usize, &Field)| {
            let mut key = if position == 0 { vec![] } else { vec![b','] };
            append_string(&field.name, &mut key);
            key.push(b':');
            key
        };
        Self {
            keys: fields.iter().enumerate().map(key).collect(),
            end: format!("}}{row_delimiter}").into_bytes(),
        }
    }
}

impl RowText for JsonRow {
    fn append(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> io::Result<()> {
        out.push(b'{');
        for (key, &cell) in self.keys.iter().zip(row) {
            out.extend_from_slice(key);
            match cell {
                Value::Null => out.extend_from_slice(b"null"),
                Value::Text(text) => append_string(text, out),
                Value::Float(value) if !value.is_finite() => {
                    return Err(io::Error::other(
                        "a float is not finite, which JSON cannot hold",
                    ));
                }
                Value::Date(_) | Value::Timestamp(_) => {
                    out.push(b'"');
                    append_plain(cell, out)?;
                    out.push(b'"');
                }
                _ => append_plain(cell, out)?,
            }
        }
        out.extend_from_slice(&self.end);
        Ok(())
    }
}
