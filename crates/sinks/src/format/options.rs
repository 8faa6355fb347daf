use jiff::tz::TimeZone;
use paysluice_flow::InvalidOption;

/// `file_format_type`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FileType {
    /// JSON Lines.
    Json,
    /// Delimited and quoted.
    #[default]
    Csv,
    /// Delimited, with no quoting. A value that holds a delimiter fails the run.
    Text,
    /// Apache Parquet.
    #[cfg(feature = "parquet")]
    Parquet,
    /// An Excel workbook of one sheet: `excel` in a job file.
    #[cfg(feature = "xlsx")]
    Xlsx,
}

/// `compress_codec`. Parquet takes them all; JSON, CSV and text take gzip; xlsx takes none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Codec {
    #[default]
    None,
    Gzip,
    Snappy,
    Zstd,
    Lz4,
    Brotli,
}

/// `csv_string_quote_mode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum QuoteMode {
    /// Only where a reader needs quotes.
    #[default]
    Minimal,
    /// Every string, and no number.
    All,
    /// Never. A value that needs quotes fails the run.
    None,
}

/// How rows become bytes. A format ignores the options of the others.
#[derive(Clone, Debug)]
pub struct FormatOptions {
    /// `file_format_type`.
    pub file_type: FileType,
    /// `compress_codec`.
    pub codec: Codec,
    /// `field_delimiter`. `None` is a comma in CSV and U+0001 in text.
    pub field_delimiter: Option<String>,
    /// `row_delimiter`, which ends each row of JSON, CSV and text. Default `\n`.
    pub row_delimiter: String,
    /// `enable_header_write`, for CSV and text. Default false. A sheet always has a header.
    pub header: bool,
    /// `csv_string_quote_mode`.
    pub quote_mode: QuoteMode,
    /// `csv_escape_formulas`: puts `'` before text that a spreadsheet would run. Default true.
    pub escape_formulas: bool,
    /// Writes CSV's numbers with a decimal comma, and starts the file with a byte order mark.
    /// [`Self::with_decimal_comma`] sets it. Default false.
    pub decimal_comma: bool,
    /// `date_format`, a Java pattern, for CSV and text. Default `yyyy-MM-dd`.
    pub date_format: String,
    /// `datetime_format`, a Java pattern applied in UTC, for CSV and text. `None` is RFC 3339.
    /// Default `yyyy-MM-dd HH:mm:ss`.
    pub datetime_format: Option<String>,
    /// `sheet_name`, for xlsx. Default `Sheet1`.
    pub sheet_name: String,
    /// The zone of a sheet's times, since its cells hold none. Default UTC.
    pub time_zone: TimeZone,
}

impl FormatOptions {
    /// A job file's defaults for this format.
    pub fn new(file_type: FileType) -> Self {
        Self {
            file_type,
            codec: Codec::None,
            field_delimiter: None,
            row_delimiter: "\n".to_owned(),
            header: false,
            quote_mode: QuoteMode::Minimal,
            escape_formulas: true,
            decimal_comma: false,
            date_format: "yyyy-MM-dd".to_owned(),
            datetime_format: Some("yyyy-MM-dd HH:mm:ss".to_owned()),
            sheet_name: "Sheet1".to_owned(),
            time_zone: TimeZone::UTC,
        }
    }

    /// An export's defaults for the format that this path or URL ends in: CSV has a header and
    /// RFC 3339 times, and Parquet is compressed with Snappy.
    ///
    /// # Errors
    /// If the name ends in no suffix that we know. The message lists those that we do.
    pub fn for_file_name(name: &str) -> Result<Self, InvalidOption> {
        const SUFFIXES: &[(&str, FileType, Codec)] = &[
            (".jsonl", FileType::Json, Codec::None),
            (".jsonl.gz", FileType::Json, Codec::Gzip),
            (".csv", FileType::Csv, Codec::None),
            (".csv.gz", FileType::Csv, Codec::Gzip),
            #[cfg(feature = "parquet")]
            (".parquet", FileType::Parquet, Codec::Snappy),
            #[cfg(feature = "xlsx")]
            (".xlsx", FileType::Xlsx, Codec::None),
        ];
        let name = name.to_ascii_lowercase();
        let Some(&(_, file_type, codec)) = SUFFIXES.iter().find(|known| name.ends_with(known.0))
        else {
            let known: Vec<_> = SUFFIXES.iter().map(|known| known.0).collect();
            let requirement = format!("must end in one of {}", known.join(", "));
            return Err(InvalidOption::new("path", requirement));
        };
        Ok(Self {
            codec,
            header: true,
            datetime_format: None,
            ..Self::new(file_type)
        })
    }

    /// CSV as spreadsheets in much of Europe expect it: with `;` between fields, a decimal comma
    /// and a byte order mark. `None` for any other format.
    pub fn with_decimal_comma(self) -> Option<Self> {
        (self.file_type == FileType::Csv).then(|| Self {
            field_delimiter: Some(";".to_owned()),
            decimal_comma: true,
            ..self
        })
    }

    /// How the names of this format's files end.
    pub(crate) fn suffix(&self, codec: Codec) -> String {
        let codec = match codec {
            Codec::None => "",
            Codec::Gzip => ".gz",
            Codec::Snappy => ".snappy",
            Codec::Zstd => ".zstd",
            Codec::Lz4 => ".lz4",
            Codec::Brotli => ".br",
        };
        match self.file_type {
            FileType::Json => format!(".json{codec}"),
            FileType::Csv => format!(".csv{codec}"),
            FileType::Text => format!(".txt{codec}"),
            #[cfg(feature = "parquet")]
            FileType::Parquet => format!("{codec}.parquet"),
            #[cfg(feature = "xlsx")]
            FileType::Xlsx => ".xlsx".to_owned(),
        }
    }
}
