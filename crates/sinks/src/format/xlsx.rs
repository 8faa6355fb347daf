use std::{
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use jiff::{
    civil::{DateTime, date},
    tz::TimeZone,
};
use paysluice_flow::InvalidOption;
use paysluice_schema::{Field, Type, Value};
use rust_xlsxwriter::{Format as Style, Workbook, XlsxError, utility::check_sheet_name};

use super::{Codec, Encoder, Format, FormatOptions, Output, Sheet, append_plain};
use crate::failure::unfit;

/// A sheet's rows, less the header.
const MOST_ROWS: u32 = 1_048_575;
/// A spreadsheet keeps this many digits of a number.
const MOST_DIGITS: usize = 15;
/// The library's level 6 takes much longer for a file that is a few percent smaller.
const ZIP_LEVEL: u8 = 3;
/// Day 0 of a sheet's calendar, for days after its fictitious 29 February 1900.
const DAY_ZERO: DateTime = date(1899, 12, 30).at(0, 0, 0, 0);
const FIRST_TRUE_DAY: f64 = 61.0;

#[derive(Clone)]
pub(crate) struct Xlsx {
    fields: Vec<Field>,
    sheet_name: String,
    time_zone: TimeZone,
    /// The sheets that come before the sheet of rows.
    leading: Arc<[Sheet]>,
}

impl Xlsx {
    pub(crate) fn new(fields: &[Field], options: &FormatOptions) -> Result<Self, InvalidOption> {
        if options.codec != Codec::None {
            let requirement = "must be none for excel, which is compressed already";
            return Err(InvalidOption::new("compress_codec", requirement));
        }
        check_sheet_name(&options.sheet_name).map_err(|_| {
            let requirement = "must have 1 to 31 characters, none of [ ] : * ? / \\ \
                               and no apostrophe at either end";
            InvalidOption::new("sheet_name", requirement)
        })?;
        Ok(Self {
            fields: fields.to_vec(),
            sheet_name: options.sheet_name.clone(),
            time_zone: options.time_zone.clone(),
            leading: Arc::default(),
        })
    }

    /// Puts these sheets first. If there are no columns, they are the only ones.
    pub(crate) fn with_leading_sheets(self, leading: Vec<Sheet>) -> Self {
        Self {
            leading: leading.into(),
            ..self
        }
    }

    fn has_sheet_of_rows(&self) -> bool {
        self.leading.is_empty() || !self.fields.is_empty()
    }

    fn workbook(&self, scratch: &Path) -> Result<Workbook, XlsxError> {
        let mut workbook = Workbook::new();
        workbook.set_tempdir(scratch)?;
        workbook.set_zip_compression_level(ZIP_LEVEL);
        for sheet in self.leading.iter() {
            sheet.write(
                workbook.add_worksheet_with_constant_memory()?,
                &self.time_zone,
            )?;
        }
        if !self.has_sheet_of_rows() {
            return Ok(workbook);
        }
        let sheet = workbook.add_worksheet_with_constant_memory()?;
        sheet.set_name(&self.sheet_name)?.set_freeze_panes(1, 0)?;
        let bold = Style::new().set_bold();
        for (column, field) in (0..=u16::MAX).zip(&self.fields) {
            let (width, pattern) = match field.ty {
                Type::Text | Type::Json => (30, "@"),
                Type::Bool | Type::Float => (12, "General"),
                Type::Int => (16, "0"),
                Type::Decimal => (18, "0.00#######"),
                Type::Date => (12, "yyyy-mm-dd"),
                Type::Timestamp => (20, "yyyy-mm-dd hh:mm:ss"),
            };
            sheet.set_column_width(column, width)?;
            sheet.set_column_format(column, &Style::new().set_num_format(pattern))?;
            sheet.write_string_with_format(0, column, &field.name, &bold)?;
        }
        Ok(workbook)
    }
}

impl Format for Xlsx {
    fn begin(&self, output: Output, scratch: &Path) -> io::Result<Box<dyn Encoder>> {
        Ok(Box::new(XlsxFile {
            workbook: self.workbook(scratch).map_err(io_error)?,
            format: self.clone(),
            output,
            rows: 0,
            text_bytes: 0,
        }))
    }
}

struct XlsxFile {
    format: Xlsx,
    workbook: Workbook,
    output: Output,
    rows: u32,
    text_bytes: usize,
}

impl Encoder for XlsxFile {
    fn write(&mut self, cells: &[Value<'_>]) -> io::Result<()> {
        if self.rows == MOST_ROWS {
            return Err(io::Error::other(
                "a sheet holds at most 1,048,575 rows below its header; \
                 read a shorter range, or write Parquet or CSV",
            ));
        }
        self.rows += 1;
        let row = self.rows;
        let sheet = self
            .workbook
            .worksheet_from_index(self.format.leading.len())
            .map_err(io_error)?;
        for ((column, field), &cell) in (0..=u16::MAX).zip(&self.format.fields).zip(cells) {
            let written = match (cell, exact_number(cell, &self.format.time_zone)) {
                (Value::Null, _) => continue,
                (Value::Bool(value), _) => sheet.write_boolean(row, column, value),
                (_, Some(number)) => sheet.write_number(row, column, number),
                (Value::Text(text) | Value::Json(text), None) => {
                    self.text_bytes += text.len();
                    sheet.write_string(row, column, text)
                }
                (_, None) => {
                    let mut text = Vec::new();
                    append_plain(cell, &mut text)?;
                    self.text_bytes += text.len();
                    sheet.write_string(row, column, String::from_utf8_lossy(&text))
                }
            };
            written.map_err(|error| match error {
                XlsxError::MaxStringLengthExceeded => unfit(
                    &field.name,
                    "has more than the 32,767 characters that a cell holds; \
                     leave the column out, or write Parquet or CSV",
                ),
                other => io_error(other),
            })?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let last_column = (self.format.fields.len().saturating_sub(1)) as u16;
        if self.format.has_sheet_of_rows() {
            let sheet = self
                .workbook
                .worksheet_from_index(self.format.leading.len());
            let filtered = sheet.and_then(|it| it.autofilter(0, 0, self.rows, last_column));
            filtered.map_err(io_error)?;
        }
        // Not every reader opens ZIP64, so it is used only where the sheet's XML may pass 4 GiB.
        let cells = self.rows as usize * self.format.fields.len();
        let most_bytes = 7 * self.text_bytes + 80 * cells;
        self.workbook
            .use_zip_large_file(most_bytes >= u32::MAX as usize);
        let mut output = FailsOnce {
            output: self.output,
            failure: None,
        };
        let saved = self.workbook.save_to_writer(&mut output).map_err(io_error);
        output.failure.map_or(saved, Err)
    }
}

/// Keeps the first failure and discards all that follows. A dropped ZIP writer tries to end its
/// archive, and prints to standard error if that fails too.
struct FailsOnce {
    output: Output,
    failure: Option<io::Error>,
}

impl Write for FailsOnce {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.is_none()
            && let Err(failure) = self.output.write_all(bytes)
        {
            return Err(self.failure.insert(failure).kind().into());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// The number that a sheet shows as exactly this value, if there is one.
pub(super) fn exact_number(cell: Value<'_>, zone: &TimeZone) -> Option<f64> {
    let from_digits = |text: String| {
        let significant = text.trim_start_matches(['-', '0', '.']).bytes();
        let digits = significant.filter(u8::is_ascii_digit).count();
        text.parse().ok().filter(|_| digits <= MOST_DIGITS)
    };
    let days = |time: DateTime| {
        let days = time.duration_since(DAY_ZERO).as_secs_f64() / 86_400.0;
        (days >= FIRST_TRUE_DAY).then_some(days)
    };
    match cell {
        Value::Float(value) => Some(value),
        Value::Int(value) => from_digits(value.to_string()),
        Value::Decimal(value) => from_digits(value.to_string()),
        Value::Date(day) => days(day.into()),
        Value::Timestamp(time) => days(zone.to_datetime(time)),
        Value::Null | Value::Text(_) | Value::Json(_) | Value::Bool(_) => None,
    }
}

/// Uncovers the system's error, so that a full disk is reported as one.
fn io_error(error: XlsxError) -> io::Error {
    match error {
        XlsxError::IoError(cause) | XlsxError::TempFileError(_, cause) => cause,
        other => io::Error::other(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_is_a_number_only_up_to_fifteen_digits() {
        let number =
            |text: &str| exact_number(Value::Decimal(text.parse().unwrap()), &TimeZone::UTC);
        assert_eq!(number("-19.99"), Some(-19.99));
        assert_eq!(number("0.000000001"), Some(1e-9));
        assert_eq!(number("9999999999999.99"), Some(9_999_999_999_999.99));
        assert_eq!(number("99999999999999.99"), None);
        assert_eq!(exact_number(Value::Int(i64::MAX), &TimeZone::UTC), None);
    }

    #[test]
    fn a_time_is_the_wall_clock_of_the_zone() {
        let zone = TimeZone::fixed(jiff::tz::offset(-6));
        let time = Value::Timestamp("2026-01-01T00:00:00Z".parse().unwrap());
        assert_eq!(exact_number(time, &zone), Some(46_022.75));
        assert_eq!(exact_number(Value::Date(date(1900, 2, 28)), &zone), None);
    }

    #[test]
    fn the_row_after_the_last_is_refused() {
        let fields = [Field::nullable("n", Type::Int)];
        let format = Xlsx::new(&fields, &FormatOptions::new(crate::FileType::Xlsx)).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let mut file = XlsxFile {
            workbook: format.workbook(scratch.path()).unwrap(),
            format,
            output: Box::new(io::sink()),
            rows: MOST_ROWS - 1,
            text_bytes: 0,
        };
        file.write(&[Value::Int(1)]).unwrap();
        let refusal = file.write(&[Value::Int(2)]).unwrap_err().to_string();
        assert!(refusal.contains("at most 1,048,575 rows"), "{refusal}");
    }
}
