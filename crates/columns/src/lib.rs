//! Fills typed columns from JSON records, in one pass over each.
//!
//! A column is one line of data: its name, its [`Kind`], and the paths at which its value may stand.
//! A value that does not fit leaves its cell null, with one warning for the column.
//!
//! ```
//! use paysluice_columns::{Columns, Definition};
//! use paysluice_schema::Value;
//!
//! let lines = ["fee money", "country text address.country"];
//! let definitions = lines.map(Definition::parse).into_iter().collect::<Result<_, _>>()?;
//! let columns = Columns::new("payments", definitions, |_| 2);
//!
//! let mut parser = paysluice_json::Parser::default();
//! let record = parser.parse(br#"{"fee": 59, "address": {"country": "DE"}}"#)?;
//! let row = columns.read(record, Some("EUR".parse()?));
//! let filled = columns.gather([(&row, record.json())].into_iter());
//!
//! assert_eq!(filled[0].get(0), Value::Decimal("0.59".parse()?));
//! assert_eq!(filled[1].get(0), Value::Text("DE"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod convert;
mod definition;
mod extract;
mod path;
mod row;

pub use convert::currency;
pub use definition::{BadDefinition, Definition, Kind};
pub use extract::Columns;
pub use row::Row;
