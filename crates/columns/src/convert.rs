//! One JSON value as a cell: exactly, or not at all.

use std::borrow::Cow;

use bigdecimal::BigDecimal;
use jiff::Timestamp;
use paysluice_json::{Kind as JsonKind, Value};
use paysluice_schema::{Currency, Decimal, DecimalError};

use crate::{Kind, row::Cell};

/// A number with a larger exponent cannot fit, and is never written out in full.
const LARGEST_EXPONENT: u64 = 64;

/// Why a value leaves its cell null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Mismatch {
    #[error("has an unexpected type")]
    Type,
    #[error("is an amount with no currency")]
    NoCurrency,
    #[error("{0}")]
    Digits(DecimalError),
}

impl From<paysluice_json::Error> for Mismatch {
    fn from(_: paysluice_json::Error) -> Self {
        Self::Type
    }
}

impl From<DecimalError> for Mismatch {
    fn from(error: DecimalError) -> Self {
        match error {
            DecimalError::Syntax => Self::Type,
            _ => Self::Digits(error),
        }
    }
}

/// `exponent` gives the decimal places of the value's currency, if that is known.
pub(crate) fn convert(
    kind: Kind,
    value: Value<'_>,
    record: Value<'_>,
    exponent: impl FnOnce() -> Option<u32>,
) -> Result<Cell, Mismatch> {
    Ok(match kind {
        Kind::Id if value.kind() == JsonKind::Object => {
            text(value.member("id").ok_or(Mismatch::Type)?, record)?
        }
        Kind::Text | Kind::Id => text(value, record)?,
        Kind::Currency => Cell::Text(value.text()?.to_ascii_uppercase().into()),
        Kind::Boolean => Cell::Bool(value.boolean()?),
        Kind::Count => Cell::Int(value.integer()?),
        Kind::Time => {
            Cell::Timestamp(Timestamp::from_second(value.integer()?).or(Err(Mismatch::Type))?)
        }
        // Zero needs no currency, and a customer's balance of 0 often has none.
        Kind::Money => Cell::Decimal(match value.integer()? {
            0 => Decimal::ZERO,
            units => Decimal::from_minor_units(units, exponent().ok_or(Mismatch::NoCurrency)?)?,
        }),
        Kind::MoneyText => {
            let (text, exponent) = (value.text()?, exponent().ok_or(Mismatch::NoCurrency)?);
            Cell::Decimal(Decimal::from_fractional_minor_units(&text, exponent)?)
        }
        Kind::Number => Cell::Decimal(number(value)?),
        Kind::NumberText => Cell::Decimal(value.text()?.parse()?),
        Kind::Json => Cell::Slice(value.bytes_in(record)),
    })
}

fn text(value: Value<'_>, record: Value<'_>) -> Result<Cell, Mismatch> {
    let quoted = value.bytes_in(record);
    Ok(match value.text()? {
        Cow::Borrowed(_) => Cell::Slice(quoted.start + 1..quoted.end - 1),
        Cow::Owned(unescaped) => Cell::Text(unescaped.into()),
    })
}

/// The currency that a value names, in any case.
pub fn currency(value: Value<'_>) -> Option<Currency> {
    value.text().ok()?.to_ascii_uppercase().parse().ok()
}

/// A small rate comes with an exponent, as in `6.1e-05`.
fn number(value: Value<'_>) -> Result<Decimal, Mismatch> {
    let number: BigDecimal = value.json().parse().or(Err(Mismatch::Type))?;
    match number.fractional_digit_count() {
        places if places.unsigned_abs() <= LARGEST_EXPONENT => {
            Ok(number.to_plain_string().parse()?)
        }
        ..0 => Err(DecimalError::TooLarge.into()),
        _ => Err(DecimalError::TooPrecise.into()),
    }
}
