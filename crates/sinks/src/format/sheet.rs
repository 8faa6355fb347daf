//! Small sheets that are laid out for people: a title, tables and notes.

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use paysluice_schema::{Decimal, Value};
use rust_xlsxwriter::{Color, Format as Style, FormatAlign, FormatBorder, Worksheet, XlsxError};

use super::xlsx::exact_number;

const ACCENT: Color = Color::RGB(0x1B_2230);
const ALERT: Color = Color::RGB(0xB3_261E);
/// The bounds of a column's width, in letters. A heading that is longer than its cells is wrapped.
const NARROWEST: usize = 10;
const WIDEST: usize = 60;
/// How many letters of a note go on one line, at most.
const NOTE_WIDTH: usize = 110;
const LINE_HEIGHT: u16 = 15;

/// One sheet of a workbook.
#[derive(Clone, Debug)]
pub struct Sheet {
    /// What its tab says.
    pub name: &'static str,
    /// Its rows, from the top.
    pub rows: Vec<SheetRow>,
}

/// One row of a [`Sheet`]. No text in it is ever taken for a formula.
#[derive(Clone, Debug)]
pub enum SheetRow {
    /// A line in large type.
    Title(String),
    /// Sentences across the columns.
    Note(String),
    /// A note in red.
    Alert(String),
    /// The headings of a table. The first such row stays in view, and is on each printed page.
    Header(Vec<String>),
    /// A row of a table.
    Cells(Vec<Cell>),
    /// A row of a table in bold.
    Total(Vec<Cell>),
    /// An empty row.
    Blank,
}

/// One cell of a [`SheetRow`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Cell {
    Empty,
    Text(String),
    Count(u64),
    /// An amount, and how many decimal places it shows.
    Amount(Decimal, usize),
    Date(Date),
    Time(Timestamp),
}

impl Cell {
    fn value(&self) -> Value<'_> {
        match self {
            Self::Empty => Value::Null,
            Self::Text(text) => Value::Text(text),
            Self::Count(count) => Value::Int(i64::try_from(*count).unwrap_or(i64::MAX)),
            Self::Amount(amount, _) => Value::Decimal(*amount),
            Self::Date(date) => Value::Date(*date),
            Self::Time(time) => Value::Timestamp(*time),
        }
    }

    fn pattern(&self) -> String {
        match self {
            Self::Empty | Self::Text(_) => "@".to_owned(),
            Self::Count(_) | Self::Amount(_, 0) => "#,##0".to_owned(),
            Self::Amount(_, places) => format!("#,##0.{}", "0".repeat(*places)),
            Self::Date(_) => "yyyy-mm-dd".to_owned(),
            Self::Time(_) => "yyyy-mm-dd hh:mm".to_owned(),
        }
    }

    fn plain(&self) -> String {
        match self {
            Self::Empty => String::new(),
            Self::Text(text) => text.clone(),
            Self::Count(count) => count.to_string(),
            Self::Amount(amount, _) => amount.to_string(),
            Self::Date(date) => date.to_string(),
            Self::Time(time) => time.to_string(),
        }
    }

    /// About how many letters it shows.
    fn width(&self) -> usize {
        let letters = self.plain().chars().count();
        match self {
            Self::Amount(_, places) => letters * 4 / 3 + places,
            Self::Time(_) => self.pattern().len(),
            _ => letters,
        }
    }
}

impl Sheet {
    pub(super) fn write(&self, sheet: &mut Worksheet, zone: &TimeZone) -> Result<(), XlsxError> {
        sheet.set_name(self.name)?.set_screen_gridlines(false);
        sheet.set_landscape().set_print_fit_to_pages(1, 0);
        sheet.set_margins(0.4, 0.4, 0.5, 0.5, 0.3, 0.3);
        let widths = self.widths();
        for (column, &width) in (0..=u16::MAX).zip(&widths) {
            sheet.set_column_width(column, width as u16)?;
        }
        let mut has_header = false;
        for (number, row) in (0..=u32::MAX).zip(&self.rows) {
            match row {
                SheetRow::Title(text) => {
                    let style = Style::new().set_bold().set_font_size(15);
                    sheet.write_string_with_format(number, 0, text, &style)?;
                }
                SheetRow::Note(text) => write_note(sheet, number, text, &widths, Style::new())?,
                SheetRow::Alert(text) => {
                    let style = Style::new().set_bold().set_font_color(ALERT);
                    write_note(sheet, number, text, &widths, style)?;
                }
                SheetRow::Header(headings) => {
                    write_header(sheet, number, headings, self.cells_after(number))?;
                    if !std::mem::replace(&mut has_header, true) {
                        sheet
                            .set_freeze_panes(number + 1, 0)?
                            .set_repeat_rows(number, number)?;
                    }
                }
                SheetRow::Cells(cells) => write_cells(sheet, number, cells, zone, Style::new())?,
                SheetRow::Total(cells) => {
                    let style = Style::new().set_bold().set_border_top(FormatBorder::Thin);
                    write_cells(sheet, number, cells, zone, style)?;
                }
                SheetRow::Blank => {}
            }
        }
        Ok(())
    }

    fn cells_after(&self, header: u32) -> &[Cell] {
        match self.rows.get(header as usize + 1) {
            Some(SheetRow::Cells(cells)) => cells,
            _ => &[],
        }
    }

    fn widths(&self) -> Vec<usize> {
        let mut widths = vec![NARROWEST; 2];
        for row in &self.rows {
            let longest_word = |text: &String| text.split(' ').map(str::len).max().unwrap_or(0);
            let own = match row {
                SheetRow::Header(headings) => Vec::from_iter(headings.iter().map(longest_word)),
                SheetRow::Cells(cells) | SheetRow::Total(cells) => {
                    cells.iter().map(Cell::width).collect()
                }
                _ => Vec::new(),
            };
            widths.resize(widths.len().max(own.len()), NARROWEST);
            for (width, own) in widths.iter_mut().zip(own) {
                *width = (own + 3).clamp(*width, WIDEST);
            }
        }
        widths
    }
}

/// A spreadsheet does not fit a merged row to its text, so the height is set here.
fn write_note(
    sheet: &mut Worksheet,
    row: u32,
    text: &str,
    widths: &[usize],
    style: Style,
) -> Result<(), XlsxError> {
    let (mut columns, mut room) = (0, 0);
    while room < NOTE_WIDTH {
        room += widths.get(columns).copied().unwrap_or(NARROWEST - 2);
        columns += 1;
    }
    let style = style.set_text_wrap().set_align(FormatAlign::Top);
    sheet.merge_range(row, 0, row, columns as u16 - 1, text, &style)?;
    let lines = text.chars().count().div_ceil(room).clamp(1, 20);
    sheet.set_row_height(row, lines as u16 * LINE_HEIGHT)?;
    Ok(())
}

fn write_header(
    sheet: &mut Worksheet,
    row: u32,
    headings: &[String],
    below: &[Cell],
) -> Result<(), XlsxError> {
    let style = Style::new()
        .set_bold()
        .set_text_wrap()
        .set_font_color(Color::White)
        .set_background_color(ACCENT);
    for (column, heading) in (0..=u16::MAX).zip(headings) {
        let side = match below.get(usize::from(column)) {
            Some(Cell::Text(_)) | None => FormatAlign::Left,
            Some(_) => FormatAlign::Right,
        };
        sheet.write_string_with_format(
            row,
            column,
            heading,
            &style.clone().set_align(side).set_indent(1),
        )?;
    }
    sheet.set_row_height(row, 2 * LINE_HEIGHT)?;
    Ok(())
}

fn write_cells(
    sheet: &mut Worksheet,
    row: u32,
    cells: &[Cell],
    zone: &TimeZone,
    style: Style,
) -> Result<(), XlsxError> {
    for (column, cell) in (0..=u16::MAX)
        .zip(cells)
        .filter(|(_, it)| **it != Cell::Empty)
    {
        let side = match cell {
            Cell::Text(_) => FormatAlign::Left,
            _ => FormatAlign::Right,
        };
        let style = style
            .clone()
            .set_num_format(cell.pattern())
            .set_align(side)
            .set_indent(1);
        match exact_number(cell.value(), zone) {
            Some(number) => sheet.write_number_with_format(row, column, number, &style)?,
            None => sheet.write_string_with_format(row, column, cell.plain(), &style)?,
        };
    }
    Ok(())
}
