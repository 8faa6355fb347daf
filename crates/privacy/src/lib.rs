//! Hashes or drops the personal data in JSON records.
//!
//! Only what is declared [`Harmless`] stays, so a field that a provider adds later is personal until
//! someone says otherwise. Numbers and booleans stay, except below a sealed key such as `dob`.
//!
//! ```
//! use paysluice_privacy::{Harmless, Scrubber};
//!
//! let harmless = Harmless::parse("[customer]\naddress.country");
//! let mut parser = paysluice_json::Parser::default();
//! let json = br#"{"id":"cus_1","address":{"city":"Bonn","country":"DE"},"balance":5}"#;
//! let scrubbed = Scrubber::dropping_all().scrub(parser.parse(json)?, &harmless, "customer");
//!
//! let left = r#"{"id":"cus_1","address":{"city":null,"country":"DE"},"balance":5}"#;
//! assert_eq!(scrubbed.into_json(), left);
//! # Ok::<(), paysluice_json::Error>(())
//! ```

mod harmless;
mod key;
mod scrubber;
mod setting;
mod walk;

pub use harmless::Harmless;
pub use key::HashKey;
pub use scrubber::{NoHashKey, Scrubber};
pub use setting::{PersonalData, Setting};
