use std::{fmt, str::FromStr};

use paysluice_flow::InvalidOption;
use paysluice_schema::{Column, Decimal};

/// How deep `array` and `map` may be nested in the text of a type.
const MAX_NESTING: usize = 16;

/// What an extracted value is converted to. It parses from SeaTunnel's names, in any letter case.
///
/// ```
/// use paysluice_transforms::DestType;
///
/// assert_eq!("ARRAY<long>".parse(), Ok(DestType::Array(DestType::BigInt.into())));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DestType {
    /// A string's own text, or the JSON of any other value.
    #[default]
    String,
    /// True or false.
    Boolean,
    /// An integer that fits 8 bits.
    TinyInt,
    /// An integer that fits 16 bits.
    SmallInt,
    /// An integer that fits 32 bits.
    Int,
    /// An integer that fits 64 bits.
    BigInt,
    /// The nearest 64-bit float. Not for money.
    Double,
    /// An exact DECIMAL(38,9).
    Decimal,
    /// A calendar date.
    Date,
    /// A time of day with no date or offset. Its column is text, such as `09:30:00`.
    Time,
    /// An instant. Text with no offset is in UTC, and a number counts Unix seconds.
    Timestamp,
    /// A JSON array whose items are converted to this type.
    Array(Box<DestType>),
    /// A JSON object whose values are converted to this type.
    Map(Box<DestType>),
}

impl DestType {
    /// A column for values of this type, with room for `rows` of them.
    pub(super) fn column(&self, rows: usize) -> Column {
        match self {
            Self::String | Self::Time => Column::Text(Vec::with_capacity(rows)),
            Self::Boolean => Column::Bool(Vec::with_capacity(rows)),
            Self::TinyInt | Self::SmallInt | Self::Int | Self::BigInt => {
                Column::Int(Vec::with_capacity(rows))
            }
            Self::Double => Column::Float(Vec::with_capacity(rows)),
            Self::Decimal => Column::Decimal(Vec::with_capacity(rows)),
            Self::Date => Column::Date(Vec::with_capacity(rows)),
            Self::Timestamp => Column::Timestamp(Vec::with_capacity(rows)),
            Self::Array(_) | Self::Map(_) => Column::Json(Vec::with_capacity(rows)),
        }
    }
}

impl FromStr for DestType {
    type Err = InvalidOption;

    fn from_str(text: &str) -> Result<Self, InvalidOption> {
        if text.matches('<').count() > MAX_NESTING {
            return Err(refuse(format!(
                "must be nested at most {MAX_NESTING} levels deep"
            )));
        }
        parse(&text.to_ascii_lowercase()).map_err(refuse)
    }
}

fn refuse(requirement: String) -> InvalidOption {
    InvalidOption::new("dest_type", requirement)
}

fn parse(text: &str) -> Result<DestType, String> {
    let text = text.trim();
    let arguments = |name: &str, open: char, close: char| {
        let rest = text.strip_prefix(name)?.trim_start();
        rest.strip_prefix(open)?.strip_suffix(close)
    };
    if let Some(item) = arguments("array", '<', '>') {
        return Ok(DestType::Array(parse(item)?.into()));
    }
    if let Some(entry) = arguments("map", '<', '>') {
        return match entry.split_once(',') {
            Some((key, value)) if key.trim() == "string" => Ok(DestType::Map(parse(value)?.into())),
            _ => Err("supports only `string` keys in a map: write `map<string, T>`".to_owned()),
        };
    }
    if let Some(size) = arguments("decimal", '(', ')') {
        let number = |text: &str| text.trim().parse::<u32>().ok();
        let size = size.split_once(',');
        return match size.and_then(|(precision, scale)| number(precision).zip(number(scale))) {
            Some((precision @ 1..=Decimal::PRECISION, scale)) if scale <= precision => {
                Ok(DestType::Decimal)
            }
            _ => Err("must be `decimal(p, s)` with p from 1 to 38 and s from 0 to p".to_owned()),
        };
    }
    match text {
        "string" => Ok(DestType::String),
        "boolean" => Ok(DestType::Boolean),
        "tinyint" => Ok(DestType::TinyInt),
        "smallint" => Ok(DestType::SmallInt),
        "int" => Ok(DestType::Int),
        "bigint" | "long" => Ok(DestType::BigInt),
        "float" | "double" => Ok(DestType::Double),
        "decimal" => Ok(DestType::Decimal),
        "date" => Ok(DestType::Date),
        "time" => Ok(DestType::Time),
        "timestamp" => Ok(DestType::Timestamp),
        "bytes" => Err("does not support `bytes`; use `string`".to_owned()),
        _ => Err(
            "must be one of: string, boolean, tinyint, smallint, int, bigint, float, \
                  double, decimal(p, s), date, time, timestamp, array<T>, map<string, T>"
                .to_owned(),
        ),
    }
}

impl fmt::Display for DestType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::String => "string",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Double => "double",
            Self::Decimal => "decimal",
            Self::Date => "date",
            Self::Time => "time",
            Self::Timestamp => "timestamp",
            Self::Array(item) => return write!(f, "array<{item}>"),
            Self::Map(value) => return write!(f, "map<string, {value}>"),
        })
    }
}
