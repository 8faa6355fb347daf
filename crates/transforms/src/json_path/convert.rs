//! From a JSON value to a cell. A conversion that would change the value fails.

use std::borrow::Cow;

use jiff::{
    Timestamp,
    civil::{Date, Time},
    fmt::temporal::Pieces,
    tz::Offset,
};
use paysluice_json::{Kind, Value};
use paysluice_schema::Column;

use super::{DestType, number, problem::Problem};

/// Adds one cell to a column that `ty` made: null if there is no value or it does not convert.
pub(super) fn append(
    column: &mut Column,
    ty: &DestType,
    value: Option<Value<'_>>,
) -> Result<(), Problem> {
    fn push<'a, T>(
        cells: &mut Vec<Option<T>>,
        value: Option<Value<'a>>,
        convert: impl FnOnce(Value<'a>) -> Result<T, Problem>,
    ) -> Result<(), Problem> {
        let cell = cells.push_mut(None);
        *cell = value.map(convert).transpose()?;
        Ok(())
    }

    let value = value.filter(|value| value.kind() != Kind::Null);
    match column {
        Column::Text(cells) if *ty == DestType::Time => {
            push(cells, value, |value| Ok(time_of_day(value)?.to_string()))
        }
        Column::Text(cells) => push(cells, value, |value| Ok(text(value)?.into_owned())),
        Column::Json(cells) => push(cells, value, |value| json(ty, value)),
        Column::Bool(cells) => push(cells, value, boolean),
        Column::Int(cells) => push(cells, value, |value| integer(ty, value)),
        Column::Float(cells) => push(cells, value, |value| number::float(&text(value)?)),
        Column::Decimal(cells) => push(cells, value, |value| number::decimal(&text(value)?)),
        Column::Date(cells) => push(cells, value, date),
        Column::Timestamp(cells) => push(cells, value, timestamp),
    }
}

fn text(value: Value<'_>) -> Result<Cow<'_, str>, Problem> {
    Ok(match value.kind() {
        Kind::String => value.text()?,
        _ => value.json().into(),
    })
}

fn boolean(value: Value<'_>) -> Result<bool, Problem> {
    let word = text(value)?.to_ascii_lowercase();
    word.parse().map_err(|_| Problem::Not("true or false"))
}

fn integer(ty: &DestType, value: Value<'_>) -> Result<i64, Problem> {
    let text = text(value)?;
    match ty {
        DestType::TinyInt => number::integer::<i8>(&text),
        DestType::SmallInt => number::integer::<i16>(&text),
        DestType::Int => number::integer::<i32>(&text),
        _ => number::integer::<i64>(&text),
    }
}

fn date(value: Value<'_>) -> Result<Date, Problem> {
    pieces(&value.text()?)
        .filter(|pieces| pieces.time().is_none())
        .map(|pieces| pieces.date())
        .ok_or(Problem::Not("a date such as 2026-03-31, with no time"))
}

fn time_of_day(value: Value<'_>) -> Result<Time, Problem> {
    let text = value.text()?;
    // The pattern leaves no room for a date or an offset, which `Time`'s own parser would drop.
    let time = Time::strptime("%H:%M:%S%.f", text.as_bytes()).ok();
    time.filter(|_| !has_leap_second(&text)).ok_or(Problem::Not(
        "a time of day such as 09:30:00, with no date or offset",
    ))
}

fn timestamp(value: Value<'_>) -> Result<Timestamp, Problem> {
    let instant = if value.kind() == Kind::Number {
        Timestamp::from_second(number::integer::<i64>(value.json())?)
    } else {
        let text = text(value)?;
        let pieces = pieces(&text).ok_or(Problem::Not(
            "a time such as 2026-03-31T12:00:00Z, or a number of Unix seconds",
        ))?;
        let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
        let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
        offset.to_timestamp(local)
    };
    instant.map_err(|_| Problem::OutOfRange)
}

/// Parses a date and a time. It refuses a zone's name and a leap second, which would shift the
/// time.
fn pieces(text: &str) -> Option<Pieces<'_>> {
    let pieces = Pieces::parse(text).ok();
    pieces.filter(|pieces| pieces.time_zone_annotation().is_none() && !has_leap_second(text))
}

/// jiff would silently read a leap second as :59.
fn has_leap_second(text: &str) -> bool {
    text.contains(":60")
}

/// The value as compact JSON, with everything in it converted.
fn json(ty: &DestType, value: Value<'_>) -> Result<String, Problem> {
    Ok(match ty {
        _ if value.kind() == Kind::Null => "null".to_owned(),
        DestType::String if value.kind() == Kind::String => value.json().to_owned(),
        // Compact JSON holds no control character, so nothing else needs an escape.
        DestType::String => {
            let escaped = value.json().replace('\\', r"\\").replace('"', r#"\""#);
            format!("\"{escaped}\"")
        }
        DestType::Boolean => boolean(value)?.to_string(),
        DestType::TinyInt | DestType::SmallInt | DestType::Int | DestType::BigInt => {
            integer(ty, value)?.to_string()
        }
        // Unlike `Display`, this gives very large and very small floats an exponent.
        DestType::Double => format!("{:?}", number::float(&text(value)?)?),
        DestType::Decimal => number::decimal(&text(value)?)?.to_string(),
        DestType::Date => format!("\"{}\"", date(value)?),
        DestType::Time => format!("\"{}\"", time_of_day(value)?),
        DestType::Timestamp => format!("\"{}\"", timestamp(value)?),
        DestType::Array(ty) => format!("[{}]", joined(value.items()?.map(|item| json(ty, item)))?),
        DestType::Map(ty) => {
            let entries = value
                .entries()?
                .map(|(key, value)| Ok(format!("{}:{}", key.json(), json(ty, value)?)));
            format!("{{{}}}", joined(entries)?)
        }
    })
}

fn joined(parts: impl Iterator<Item = Result<String, Problem>>) -> Result<String, Problem> {
    Ok(parts.collect::<Result<Vec<_>, _>>()?.join(","))
}
