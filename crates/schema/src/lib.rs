//! Exact decimals, money, columns and batches of rows: the data that moves through paysluice.
//!
//! A [`Decimal`] is exact or an error, never rounded. A [`Batch`] always fits its [`Schema`], and its
//! `Debug` output shows no cell.
//!
//! ```
//! use paysluice_schema::{Batch, Column, Decimal, Field, Schema, Type, Value};
//!
//! let schema = Schema::new([Field::nullable("amount", Type::Decimal)]);
//! let amount: Decimal = "19.990".parse()?;
//! let batch = Batch::new(schema, [Column::Decimal(vec![Some(amount), None])])?;
//!
//! assert_eq!(amount.to_string(), "19.99");
//! assert_eq!(batch.row(1).collect::<Vec<_>>(), [Value::Null]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod batch;
mod cell;
mod column;
mod decimal;
mod money;
mod schema;
mod serde_text;

pub use batch::{Batch, ShapeError};
pub use cell::{CellError, FromCell};
pub use column::{Column, Value};
pub use decimal::{Decimal, DecimalError};
pub use money::{Currency, CurrencyError, Money};
pub use schema::{Field, Schema, Type};
