//! Transforms from one batch of rows to another: [`JsonPath`], [`Filter`] and [`FieldMapper`].
//!
//! Each is built for one input schema, so a column that does not exist is refused before any row is
//! read. No message shows the contents of a row.
//!
//! ```
//! use paysluice_flow::Transform;
//! use paysluice_schema::{Batch, Column, Field, Schema, Type, Value};
//! use paysluice_transforms::{DestType, Extraction, Filter, JsonPath, OnRowError};
//!
//! let input = Schema::new([Field::required("content", Type::Text)]);
//! let fee = Extraction {
//!     src_field: "content".into(),
//!     path: "$.fees[-1].value".parse()?,
//!     dest_field: "fee".into(),
//!     dest_type: DestType::Decimal,
//!     on_error: None,
//! };
//! let extract = JsonPath::new(&input, vec![fee], OnRowError::Fail)?;
//! let filter = Filter::exclude(extract.schema(), &["content"])?;
//!
//! let content = r#"{"fees": [{"value": 90071992547409.93}]}"#;
//! let batch = Batch::new(input, [Column::Text(vec![Some(content.into())])])?;
//! let fees = filter.apply(&extract.apply(&batch)?)?;
//!
//! let exact = Value::Decimal("90071992547409.93".parse()?);
//! assert_eq!(fees.row(0).collect::<Vec<_>>(), [exact]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod columns;
mod json_path;
mod projection;

pub use json_path::{DestType, Extraction, JsonPath, OnColumnError, OnRowError, Path};
pub use projection::{FieldMapper, Filter};
