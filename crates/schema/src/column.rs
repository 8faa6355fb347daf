use std::fmt;

use jiff::{Timestamp, civil::Date};

use crate::{Decimal, Type};

/// The cells of one column. The variants mirror [`Type`]. `Debug` shows no cell.
#[derive(Clone, PartialEq)]
#[allow(missing_docs)]
pub enum Column {
    Text(Vec<Option<String>>),
    Json(Vec<Option<String>>),
    Bool(Vec<Option<bool>>),
    Int(Vec<Option<i64>>),
    Float(Vec<Option<f64>>),
    Decimal(Vec<Option<Decimal>>),
    Date(Vec<Option<Date>>),
    Timestamp(Vec<Option<Timestamp>>),
}

/// One cell, borrowed from its column. The variants mirror [`Type`]. `Debug` shows no text.
#[derive(Clone, Copy, PartialEq)]
#[allow(missing_docs)]
pub enum Value<'a> {
    Null,
    Text(&'a str),
    Json(&'a str),
    Bool(bool),
    Int(i64),
    Float(f64),
    Decimal(Decimal),
    Date(Date),
    Timestamp(Timestamp),
}

/// Evaluates `$body` for whichever variant `$column` is, with `$variant` as its constructor.
macro_rules! each_variant {
    ($column:expr, |$variant:pat_param, $cells:ident| $body:expr) => {
        each_variant!($column, $variant, $cells, $body, Text Json Bool Int Float Decimal Date Timestamp)
    };
    ($column:expr, $variant:pat_param, $cells:ident, $body:expr, $($name:ident)*) => {
        match $column {
            $(Column::$name($cells) => {
                let $variant = Column::$name;
                $body
            })*
        }
    };
}

impl Column {
    /// A column of so many nulls.
    pub fn nulls(ty: Type, rows: usize) -> Self {
        match ty {
            Type::Text => Self::Text(vec![None; rows]),
            Type::Json => Self::Json(vec![None; rows]),
            Type::Bool => Self::Bool(vec![None; rows]),
            Type::Int => Self::Int(vec![None; rows]),
            Type::Float => Self::Float(vec![None; rows]),
            Type::Decimal => Self::Decimal(vec![None; rows]),
            Type::Date => Self::Date(vec![None; rows]),
            Type::Timestamp => Self::Timestamp(vec![None; rows]),
        }
    }

    /// What the column holds.
    pub fn ty(&self) -> Type {
        match self {
            Self::Text(_) => Type::Text,
            Self::Json(_) => Type::Json,
            Self::Bool(_) => Type::Bool,
            Self::Int(_) => Type::Int,
            Self::Float(_) => Type::Float,
            Self::Decimal(_) => Type::Decimal,
            Self::Date(_) => Type::Date,
            Self::Timestamp(_) => Type::Timestamp,
        }
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        each_variant!(self, |_, cells| cells.len())
    }

    /// Whether there is no cell.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The cell of this row; null past the end.
    pub fn get(&self, row: usize) -> Value<'_> {
        fn at<T>(cells: &[Option<T>], row: usize) -> Option<&T> {
            cells.get(row)?.as_ref()
        }
        match self {
            Self::Text(cells) => at(cells, row).map(|text| Value::Text(text)),
            Self::Json(cells) => at(cells, row).map(|json| Value::Json(json)),
            Self::Bool(cells) => at(cells, row).copied().map(Value::Bool),
            Self::Int(cells) => at(cells, row).copied().map(Value::Int),
            Self::Float(cells) => at(cells, row).copied().map(Value::Float),
            Self::Decimal(cells) => at(cells, row).copied().map(Value::Decimal),
            Self::Date(cells) => at(cells, row).copied().map(Value::Date),
            Self::Timestamp(cells) => at(cells, row).copied().map(Value::Timestamp),
        }
        .unwrap_or(Value::Null)
    }

    pub(crate) fn has_null(&self) -> bool {
        each_variant!(self, |_, cells| cells.iter().any(Option::is_none))
    }

    pub(crate) fn take(&self, rows: &[usize]) -> Self {
        each_variant!(self, |variant, cells| variant(
            rows.iter()
                .filter_map(|&row| cells.get(row).cloned())
                .collect()
        ))
    }
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({} cells)", self.ty(), self.len())
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("Null"),
            Self::Text(text) => write!(f, "Text({} bytes)", text.len()),
            Self::Json(json) => write!(f, "Json({} bytes)", json.len()),
            Self::Bool(value) => write!(f, "Bool({value})"),
            Self::Int(value) => write!(f, "Int({value})"),
            Self::Float(value) => write!(f, "Float({value})"),
            Self::Decimal(value) => write!(f, "Decimal({value})"),
            Self::Date(value) => write!(f, "Date({value})"),
            Self::Timestamp(value) => write!(f, "Timestamp({value})"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debug_shows_the_size_of_text_and_of_a_column_in_place_of_their_contents() {
        let json = Column::Json(vec![Some(r#""Ada""#.into()), None]);
        let cells = [json.get(0), json.get(1), Value::Text("Ada"), Value::Int(7)];
        assert_eq!(
            format!("{json:?} {cells:?}"),
            "Json(2 cells) [Json(5 bytes), Null, Text(3 bytes), Int(7)]"
        );
    }
}
