//! One spelling for each value, since PostgreSQL gives back another than it was given.

pub(crate) use paysluice_json::canonical::{push_json, push_text, storable};
