//! Reads one cell of a batch as a Rust type.

use jiff::Timestamp;

use crate::{Batch, Currency, Decimal, ShapeError, Type, Value};

/// A Rust type that cells can be read as.
pub trait FromCell: Sized {
    /// The types of the columns that hold it.
    const TYPES: &[Type];

    /// The cell's value, unless it is null or of another type.
    fn from_cell(cell: Value<'_>) -> Option<Self>;
}

/// Why a cell cannot be read. It never quotes a cell.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CellError {
    /// The table has no column of this name.
    #[error("there is no column `{0}`")]
    NoColumn(String),
    /// The column holds another type.
    #[error("the column `{0}` holds {1:?}, which is not the type asked for")]
    OtherType(String, Type),
    /// The record makes no row of its table.
    #[error(transparent)]
    Shape(#[from] ShapeError),
}

impl Batch {
    /// One row's value in the column of this name. It is `None` for a null, and past the last row.
    ///
    /// # Errors
    /// If there is no such column, or it holds another type than `T`.
    pub fn get<T: FromCell>(&self, row: usize, column: &str) -> Result<Option<T>, CellError> {
        let position = self.schema().position(column);
        let Some(cells) = position.and_then(|at| self.columns().get(at)) else {
            return Err(CellError::NoColumn(column.to_owned()));
        };
        if !T::TYPES.contains(&cells.ty()) {
            return Err(CellError::OtherType(column.to_owned(), cells.ty()));
        }
        Ok(T::from_cell(cells.get(row)))
    }
}

macro_rules! from_cell {
    ($($rust:ty: $($variant:ident)|+),*) => {$(
        impl FromCell for $rust {
            const TYPES: &[Type] = &[$(Type::$variant),+];

            fn from_cell(cell: Value<'_>) -> Option<Self> {
                match cell {
                    $(Value::$variant(value))|+ => Some(value.into()),
                    _ => None,
                }
            }
        }
    )*};
}
from_cell!(String: Text | Json, bool: Bool, i64: Int, Decimal: Decimal, Timestamp: Timestamp);

impl FromCell for Currency {
    const TYPES: &[Type] = &[Type::Text];

    fn from_cell(cell: Value<'_>) -> Option<Self> {
        String::from_cell(cell)?.to_ascii_uppercase().parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Column, Field, Schema};

    #[test]
    fn a_misspelt_name_or_a_wrong_type_is_an_error_even_where_the_cell_is_null() {
        let schema = Schema::new([Field::nullable("n", Type::Int)]);
        let batch = Batch::new(schema, [Column::Int(vec![Some(7), None])]).unwrap();
        assert_eq!(batch.get::<i64>(0, "n"), Ok(Some(7)));
        assert_eq!(batch.get::<i64>(1, "n"), Ok(None));
        let misspelt = CellError::NoColumn("m".into());
        assert_eq!(batch.get::<i64>(1, "m"), Err(misspelt));
        let wrong_type = CellError::OtherType("n".into(), Type::Int);
        assert_eq!(batch.get::<String>(1, "n"), Err(wrong_type));
    }
}
