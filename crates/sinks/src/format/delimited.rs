use std::io::{self, Write};

use jiff::tz::Offset;
use memchr::memmem::Finder;
use paysluice_flow::InvalidOption;
use paysluice_schema::{Decimal, Field, Value};

use super::{
    FileType, FormatOptions, QuoteMode, RowText, append_plain, escape::append_doubling_quotes,
};
use crate::{failure::unfit, time_pattern::TimePattern};

/// Writes a row as CSV or as text.
pub(super) struct DelimitedRow {
    names: Vec<String>,
    header: bool,
    decimal_comma: bool,
    field_delimiter: Delimiter,
    row_delimiter: Delimiter,
    dialect: Dialect,
    dates: TimePattern,
    times: Option<TimePattern>,
}

#[derive(Clone, Copy)]
enum Dialect {
    Csv {
        quote_mode: QuoteMode,
        escape_formulas: bool,
    },
    Text {
        /// Whether the row delimiter has a CR or an LF. Readers then end a row at either of them.
        rows_are_lines: bool,
    },
}

impl DelimitedRow {
    pub(super) fn new(fields: &[Field], options: &FormatOptions) -> Result<Self, InvalidOption> {
        let is_csv = options.file_type == FileType::Csv;
        let default = if is_csv { "," } else { "\u{1}" };
        let field_delimiter = options.field_delimiter.as_deref().unwrap_or(default);
        let row_delimiter = &options.row_delimiter;
        if field_delimiter.is_empty()
            || field_delimiter.contains(|character| row_delimiter.contains(character))
        {
            let requirement = "must not be empty or share a character with `row_delimiter`";
            return Err(InvalidOption::new("field_delimiter", requirement));
        }
        for (option, delimiter) in [
            ("field_delimiter", field_delimiter),
            ("row_delimiter", row_delimiter),
        ] {
            if is_csv && delimiter.contains('"') {
                return Err(InvalidOption::new(option, "must hold no `\"` in csv"));
            }
        }
        let dialect = if is_csv {
            Dialect::Csv {
                quote_mode: options.quote_mode,
                escape_formulas: options.escape_formulas,
            }
        } else {
            Dialect::Text {
                rows_are_lines: row_delimiter.contains(['\r', '\n']),
            }
        };
        let row = Self {
            names: fields.iter().map(|field| field.name.clone()).collect(),
            header: options.header,
            decimal_comma: is_csv && options.decimal_comma,
            field_delimiter: Delimiter(Finder::new(field_delimiter).into_owned()),
            row_delimiter: Delimiter(Finder::new(row_delimiter).into_owned()),
            dialect,
            dates: TimePattern::parse("date_format", &options.date_format)?,
            times: options
                .datetime_format
                .as_deref()
                .map(|pattern| TimePattern::parse("datetime_format", pattern))
                .transpose()?,
        };
        row.append_header(&mut Vec::new()).map_err(|_| {
            let requirement = "cannot be true while a column's name holds a delimiter";
            InvalidOption::new("enable_header_write", requirement)
        })?;
        Ok(row)
    }

    fn append_cell(&self, name: &str, cell: Value<'_>, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        match (cell, &self.times) {
            (Value::Text(text), _) => return self.append_text(name, text.as_bytes(), true, out),
            (Value::Json(json), _) => return self.append_text(name, json.as_bytes(), false, out),
            (Value::Date(date), _) => write!(out, "{}", self.dates.show(date.into()))?,
            (Value::Timestamp(time), Some(pattern)) => {
                write!(out, "{}", pattern.show(Offset::UTC.to_datetime(time)))?;
            }
            (Value::Decimal(_) | Value::Float(_), _) if self.decimal_comma => {
                append_plain(cell, out)?;
                if let Some(point) = out[start..].iter_mut().find(|byte| **byte == b'.') {
                    *point = b',';
                }
            }
            _ => append_plain(cell, out)?,
        }
        // A delimiter such as `-` or a space can turn up in a number or a time.
        if self.breaks_row(&out[start..]) {
            let text = out.split_off(start);
            self.append_text(name, &text, false, out)?;
        }
        Ok(())
    }

    fn append_text(
        &self,
        name: &str,
        text: &[u8],
        is_free_text: bool,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let Dialect::Csv {
            quote_mode,
            escape_formulas,
        } = self.dialect
        else {
            if self.breaks_row(text) {
                let problem = "holds a delimiter or a line break, which text cannot quote; \
                               use csv or another `field_delimiter` or `row_delimiter`";
                return Err(unfit(name, problem));
            }
            return out.write_all(text);
        };
        if escape_formulas && is_free_text && starts_formula(text) && !is_amount(text) {
            return self.append_text(name, &[b"'", text].concat(), false, out);
        }
        let quoted = match quote_mode {
            QuoteMode::All => true,
            // Quotes tell empty text from null, and keep readers from trimming or skipping.
            QuoteMode::Minimal => {
                matches!(text, [] | [b' ' | b'#', ..] | [.., b' '])
                    || self.breaks_row(text)
                    || (escape_formulas && hides_formula(text))
            }
            QuoteMode::None if self.breaks_row(text) => return Err(needs_quotes(name)),
            QuoteMode::None => false,
        };
        if !quoted {
            return out.write_all(text);
        }
        out.push(b'"');
        append_doubling_quotes(text, out);
        out.push(b'"');
        Ok(())
    }

    /// Whether a reader would misread this text if it had no quotes.
    fn breaks_row(&self, text: &[u8]) -> bool {
        let holds_special = match self.dialect {
            Dialect::Csv { .. } => memchr::memchr3(b'"', b'\r', b'\n', text).is_some(),
            Dialect::Text { rows_are_lines } => {
                rows_are_lines && memchr::memchr2(b'\r', b'\n', text).is_some()
            }
        };
        holds_special
            || self.field_delimiter.is_found_in(text)
            || self.row_delimiter.is_found_in(text)
    }
}

impl RowText for DelimitedRow {
    fn append(&self, row: &[Value<'_>], out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        for (position, (name, &cell)) in self.names.iter().zip(row).enumerate() {
            if position > 0 {
                out.extend_from_slice(self.field_delimiter.0.needle());
            }
            self.append_cell(name, cell, out)?;
        }
        // CSV readers skip a blank line, and would lose the row.
        if out.len() == start
            && let (Dialect::Csv { quote_mode, .. }, [name]) = (self.dialect, &self.names[..])
        {
            if quote_mode == QuoteMode::None {
                return Err(needs_quotes(name));
            }
            out.extend_from_slice(b"\"\"");
        }
        out.write_all(self.row_delimiter.0.needle())
    }

    fn append_header(&self, out: &mut Vec<u8>) -> io::Result<()> {
        // Without the mark, Excel would read the file in the system's old encoding.
        if self.decimal_comma {
            out.extend_from_slice("\u{feff}".as_bytes());
        }
        if !self.header {
            return Ok(());
        }
        let names: Vec<_> = self.names.iter().map(|name| Value::Text(name)).collect();
        self.append(&names, out)
    }
}

fn needs_quotes(column: &str) -> io::Error {
    unfit(
        column,
        "needs quotes; set `csv_string_quote_mode` to MINIMAL",
    )
}

/// Whether a spreadsheet may run a cell that starts so. East Asian editions take the wide signs
/// too.
fn starts_formula(text: &[u8]) -> bool {
    const WIDE_SIGNS: [&str; 4] = ["＝", "＋", "－", "＠"];
    matches!(
        text,
        [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r' | b'\n', ..]
    ) || WIDE_SIGNS
        .iter()
        .any(|sign| text.starts_with(sign.as_bytes()))
}

/// PayPal's JSON holds amounts as text, and a negative one is no formula.
fn is_amount(text: &[u8]) -> bool {
    str::from_utf8(text).is_ok_and(|text| text.parse::<Decimal>().is_ok())
}

/// Whether a spreadsheet that cuts unquoted text at another separator than ours would find a
/// formula.
fn hides_formula(text: &[u8]) -> bool {
    memchr::memchr3_iter(b',', b';', b'\t', text).any(|at| starts_formula(&text[at + 1..]))
}

struct Delimiter(Finder<'static>);

impl Delimiter {
    /// Whether a reader would find the delimiter before the end of `text`, as `||` is in `a|` +
    /// `||`.
    fn is_found_in(&self, text: &[u8]) -> bool {
        let delimiter = self.0.needle();
        self.0.find(text).is_some()
            || (1..delimiter.len()).any(|split| {
                let (head, tail) = delimiter.split_at(split);
                text.ends_with(head) && delimiter.starts_with(tail)
            })
    }
}
