//! Validates JSON once and hands out exact slices of it.
//!
//! A [`Value`] is the input's own text, less the white space between tokens: no number is
//! reformatted, no escape rewritten and no key moved. No error quotes the input.
//!
//! ```
//! let mut parser = paysluice_json::Parser::default();
//! let reply = parser.parse(br#"{ "id": "a", "rate": { "value": 1.10 } }"#)?;
//! let [id, rate] = reply.fields(["id", "rate"])?;
//!
//! assert_eq!(id.required()?.text()?, "a");
//! assert_eq!(rate.required()?.json(), r#"{"value":1.10}"#);
//! # Ok::<(), paysluice_json::Error>(())
//! ```

pub mod canonical;
mod compact;
mod deserialize;
mod edit;
mod error;
mod escapes;
mod mask;
mod parser;
mod paths;
mod value;

pub use deserialize::{DeserializeError, deserialize};
pub use edit::{Edited, Editor};
pub use error::{Error, Problem};
pub use parser::{MAX_DEPTH, Parser};
pub use paths::PathTree;
pub use value::{Field, Kind, Value};
