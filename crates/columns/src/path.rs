//! One place from which a column's value may come.

use paysluice_json::Value;
use paysluice_schema::Decimal;

use crate::{
    Kind,
    convert::{Mismatch, convert},
    row::Cell,
};

/// The number of a field among all that a table reads.
pub(crate) type Slot = usize;

#[derive(Debug)]
pub(crate) enum Path {
    Field(Slot),
    /// Texts with a space between them.
    Joined(Vec<Slot>),
    /// The sum of one field over the items of an array.
    Sum {
        array: Slot,
        field: &'static str,
    },
}

impl Path {
    pub(crate) fn parse(text: &'static str, slot: &mut impl FnMut(&str) -> Slot) -> Self {
        match text.split_once("[].") {
            Some((array, field)) => Self::Sum {
                array: slot(array),
                field,
            },
            None if text.contains('+') => Self::Joined(text.split('+').map(slot).collect()),
            None => Self::Field(slot(text)),
        }
    }

    /// `found` has the value of each slot.
    #[inline]
    pub(crate) fn has_value(&self, found: &[Option<Value<'_>>]) -> bool {
        match self {
            &Self::Field(slot) | &Self::Sum { array: slot, .. } => found[slot].is_some(),
            Self::Joined(slots) => slots.iter().any(|&slot| found[slot].is_some()),
        }
    }

    pub(crate) fn cell(
        &self,
        kind: Kind,
        found: &[Option<Value<'_>>],
        record: Value<'_>,
        exponent: impl Fn() -> Option<u32>,
    ) -> Result<Cell, Mismatch> {
        match *self {
            Self::Field(slot) => {
                convert(kind, found[slot].ok_or(Mismatch::Type)?, record, exponent)
            }
            Self::Joined(ref slots) => {
                let values = slots.iter().filter_map(|&slot| found[slot]);
                let texts: Vec<_> = values.map(Value::text).collect::<Result<_, _>>()?;
                Ok(Cell::Text(texts.join(" ").into()))
            }
            Self::Sum { array, field } => {
                let mut sum = Decimal::ZERO;
                for item in found[array].ok_or(Mismatch::Type)?.items()? {
                    let value = item.member(field).ok_or(Mismatch::Type)?;
                    match convert(kind, value, record, &exponent)? {
                        Cell::Decimal(amount) => sum = sum.checked_add(amount)?,
                        _ => return Err(Mismatch::Type),
                    }
                }
                Ok(Cell::Decimal(sum))
            }
        }
    }
}
