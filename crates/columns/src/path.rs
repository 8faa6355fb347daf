//! One place from which a column's value may come.

use paysluice_json::Value;
use paysluice_schema::Decimal;

use crate::{
    Kind,
    convert::{Misfit, convert},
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
    ) -> Result<Cell, Misfit> {
        match *self {
            Self::Field(slot) => convert(kind, found[slot].ok_or(Misfit::Type)?, record, exponent),
            Self::Joined(ref slots) => {
                let parts = slots
                    .iter()
                    .filter_map(|&slot| found[slot])
                    .map(Value::text);
                Ok(Cell::Text(
                    parts.collect::<Result<Vec<_>, _>>()?.join(" ").into(),
                ))
            }
            Self::Sum { array, field } => {
                let mut sum = Decimal::ZERO;
                for item in found[array].ok_or(Misfit::Type)?.items()? {
                    match convert(
                        kind,
                        item.member(field).ok_or(Misfit::Type)?,
                        record,
                        &exponent,
                    )? {
                        Cell::Decimal(amount) => sum = sum.checked_add(amount)?,
                        _ => return Err(Misfit::Type),
                    }
                }
                Ok(Cell::Decimal(sum))
            }
        }
    }
}
