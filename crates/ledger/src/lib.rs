//! One exact ledger over PayPal and Stripe: its rows, their sums, and whether those add up to the
//! providers' own balances. Nothing here does I/O.
//!
//! An [`Entry`] is one movement of a balance. A [`Tally`] takes movements in any order, keeps only
//! sums, and ends in a [`Statement`]. Currencies are never added together or converted.
//!
//! ```
//! use paysluice_ledger::{Entry, Evidence, Outcome, Periods, Provider, Reading, Tally, Timestamp};
//!
//! let charge = r#"{"id": "txn_1", "created": 1767225600, "reporting_category": "charge",
//!                  "currency": "usd", "amount": 1999, "fee": 88}"#;
//! let entry = Entry::from_stripe(&mut Default::default(), Some("acct_1"), charge)?;
//!
//! let now: Timestamp = "2026-02-01T00:00:00Z".parse()?;
//! let balance = Reading::new(Provider::Stripe, now..=now, [("USD".parse()?, "19.11".parse()?)]);
//! let evidence = Evidence {
//!     provider: Provider::Stripe,
//!     covered: vec![Timestamp::MIN..now],
//!     readings: vec![balance],
//! };
//! let mut tally = Tally::new(Periods::default(), vec![evidence]);
//! tally.add(&entry.movement)?;
//!
//! let statement = tally.finish()?;
//! assert_eq!(statement.books[0].total.sums.fees.to_string(), "-0.88");
//! assert!(matches!(statement.books[0].check.outcome, Outcome::Reconciled { .. }));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod codes;
mod entry;
mod error;
mod evidence;
mod names;
mod openings;
mod paypal;
mod periods;
mod reconcile;
mod statement;
mod stripe;
mod tally;

pub use check::{Check, Obstacle, Outcome};
pub use entry::{Book, Entry, Movement};
pub use error::Error;
pub use evidence::{Evidence, Reading};
pub use jiff::Timestamp;
pub use names::{Balance, By, Category, Provider};
pub use paysluice_json::Parser;
pub use periods::Periods;
pub use statement::{Basis, BookStatement, Coverage, Line, Statement, Sums};
pub use tally::Tally;
