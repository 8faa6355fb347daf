//! Values in PostgreSQL's binary form, which COPY, arrays and parameters share.

use std::{borrow::Cow, error, fmt};

use bytes::{BufMut, BytesMut};
use jiff::civil::Date;
use paysluice_schema::{Column, Decimal, Value};
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};

use super::text::{fit_for_jsonb, without_nul};
use crate::connection::LossyValues;

const EPOCH: Date = Date::constant(2000, 1, 1);
const EPOCH_MICROSECOND: i64 = 946_684_800_000_000;
const SECONDS_PER_DAY: i64 = 86_400;

const REPLACED: &str =
    "held NUL or half a surrogate pair, which PostgreSQL cannot store; U+FFFD stands in its place";
const CUT: &str = "had a time finer than a microsecond, which PostgreSQL cannot store; it was cut";

/// The type in which a column's values travel, unless the table calls for a close relative.
pub(super) fn wire_type(ty: paysluice_schema::Type) -> Type {
    use paysluice_schema::Type as Ours;
    match ty {
        Ours::Text | Ours::Json => Type::TEXT,
        Ours::Bool => Type::BOOL,
        Ours::Int => Type::INT8,
        Ours::Float => Type::FLOAT8,
        Ours::Decimal => Type::NUMERIC,
        Ours::Date => Type::DATE,
        Ours::Timestamp => Type::TIMESTAMPTZ,
    }
}

fn array_of(ty: &Type) -> Type {
    match *ty {
        Type::BOOL => Type::BOOL_ARRAY,
        Type::INT8 => Type::INT8_ARRAY,
        Type::FLOAT8 => Type::FLOAT8_ARRAY,
        Type::NUMERIC => Type::NUMERIC_ARRAY,
        Type::DATE => Type::DATE_ARRAY,
        Type::TIMESTAMPTZ => Type::TIMESTAMPTZ_ARRAY,
        Type::TIMESTAMP => Type::TIMESTAMP_ARRAY,
        Type::JSON => Type::JSON_ARRAY,
        Type::JSONB => Type::JSONB_ARRAY,
        _ => Type::TEXT_ARRAY,
    }
}

/// Encodes values, and counts those that it had to change.
#[derive(Default)]
pub(super) struct Encoder {
    pub(super) lossy: LossyValues,
}

impl Encoder {
    /// Appends a value of this column with its length in front, as COPY and arrays want it.
    pub(super) fn cell(&mut self, out: &mut Vec<u8>, column: usize, value: Value<'_>, ty: &Type) {
        let start = out.len();
        out.put_i32(-1);
        if value == Value::Null {
            return;
        }
        if *ty == Type::JSONB {
            const JSONB_VERSION: u8 = 1;
            out.put_u8(JSONB_VERSION);
        }
        self.value(out, column, value, ty);
        // The server refuses anything near this size.
        let length = i32::try_from(out.len() - start - 4).unwrap_or(i32::MAX);
        out[start..start + 4].copy_from_slice(&length.to_be_bytes());
    }

    /// One array of the cells of all these parts of a column, and its type.
    pub(super) fn array(
        &mut self,
        column: usize,
        parts: &[&Column],
        ty: &Type,
    ) -> (Parameter, Type) {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        let mut array = Vec::new();
        // One dimension that may hold nulls, its type, its length and its first index.
        for word in [1, 1, ty.oid(), length as u32, 1] {
            array.put_u32(word);
        }
        for part in parts {
            for row in 0..part.len() {
                self.cell(&mut array, column, part.get(row), ty);
            }
        }
        let array = Parameter {
            bytes: Some(array),
            format: Format::Binary,
        };
        (array, array_of(ty))
    }

    /// Text goes as text, so that the server can read it as whatever type the statement implies.
    pub(super) fn parameter(&mut self, column: usize, value: Value<'_>, ty: &Type) -> Parameter {
        let mut bytes = Vec::new();
        self.value(&mut bytes, column, value, ty);
        Parameter {
            bytes: (value != Value::Null).then_some(bytes),
            format: match value {
                Value::Text(_) | Value::Json(_) => Format::Text,
                _ => Format::Binary,
            },
        }
    }

    fn value(&mut self, out: &mut Vec<u8>, column: usize, value: Value<'_>, ty: &Type) {
        let mut note = |change| *self.lossy.entry((column, change)).or_default() += 1;
        match value {
            Value::Null => {}
            Value::Text(text) | Value::Json(text) => {
                let text = match *ty {
                    Type::JSONB => fit_for_jsonb(text),
                    _ => without_nul(text),
                };
                if matches!(text, Cow::Owned(_)) {
                    note(REPLACED);
                }
                out.put_slice(text.as_bytes());
            }
            Value::Bool(value) => out.put_u8(value.into()),
            Value::Int(value) => out.put_i64(value),
            Value::Float(value) => out.put_f64(value),
            Value::Decimal(value) => numeric(out, value),
            Value::Date(date) => {
                // Dates end in the year 9999, so the days fit.
                out.put_i32((date.duration_since(EPOCH).as_secs() / SECONDS_PER_DAY) as i32);
            }
            Value::Timestamp(time) => {
                if time.subsec_nanosecond() % 1000 != 0 {
                    note(CUT);
                }
                out.put_i64(time.as_microsecond() - EPOCH_MICROSECOND);
            }
        }
    }
}

/// Digits in base 10,000, after their count, the first one's weight, the sign and the places shown.
fn numeric(out: &mut Vec<u8>, value: Decimal) {
    const BASE: u128 = 10_000;
    const NEGATIVE: u16 = 0x4000;
    let magnitude = value.unscaled().unsigned_abs();
    let one = 10_u128.pow(Decimal::SCALE);
    let (whole, fraction) = (magnitude / one, magnitude % one);
    let whole_digits = whole.checked_ilog(BASE).map_or(0, |log| log + 1);
    let fraction_digits = Decimal::SCALE.div_ceil(4);
    let zeros = (1..=Decimal::SCALE).take_while(|&zeros| fraction % 10_u128.pow(zeros) == 0);

    out.put_u16((whole_digits + fraction_digits) as u16);
    out.put_i16(whole_digits as i16 - 1);
    out.put_u16(if value.unscaled() < 0 { NEGATIVE } else { 0 });
    out.put_u16(Decimal::SCALE as u16 - zeros.count() as u16);
    let fraction = fraction * (BASE.pow(fraction_digits) / one);
    for (part, digits) in [(whole, whole_digits), (fraction, fraction_digits)] {
        for place in (0..digits).rev() {
            out.put_u16((part / BASE.pow(place) % BASE) as u16);
        }
    }
}

/// A parameter that is encoded already. `Debug` hides it, because the client logs parameters.
pub(super) struct Parameter {
    bytes: Option<Vec<u8>>,
    format: Format,
}

impl ToSql for Parameter {
    fn to_sql(
        &self,
        _: &Type,
        out: &mut BytesMut,
    ) -> Result<IsNull, Box<dyn error::Error + Sync + Send>> {
        Ok(self.bytes.as_ref().map_or(IsNull::Yes, |bytes| {
            out.put_slice(bytes);
            IsNull::No
        }))
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        self.format
    }

    to_sql_checked!();
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Parameter")
    }
}
