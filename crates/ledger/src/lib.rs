//! One exact ledger over PayPal and Stripe: its rows, their sums, and whether those add up to the
//! providers' own balances. Nothing here does I/O.
//!
//! A [`Tally`] takes rows in any order, keeps only sums, and ends in a [`Statement`]. Currencies are
//! never added together or converted.
//!
//! | Word | Meaning |
//! |---|---|
//! | [`Entry`] | One row of the ledger. Its [`Movement`] is the part that sums need. |
//! | [`Book`] | One balance of an account, in one currency. |
//! | [`Reading`] | The provider's own balances at one time. |
//! | Covered | The times for which the ledger holds every row. |
//! | Reconciled | One reading plus a book's rows equals the next reading, to the last digit. |
//!
//! ```
//! use paysluice_ledger::{Entry, Evidence, Parser, Periods, Provider, Reading, Tally, Timestamp};
//! use paysluice_sim::{Scenario, Shop, Simulator};
//!
//! let shop = Some(Shop { sales: 200, days: 60 });
//! let simulator = Simulator::new(Scenario { shop, ..Scenario::default() });
//! let (stripe, now) = (simulator.stripe(), simulator.now());
//!
//! let mut balances = Vec::new();
//! for (code, funds) in stripe.balances() {
//!     let currency = code.to_uppercase().parse()?;
//!     let minor_units = (funds.available + funds.pending).into();
//!     balances.push((currency, paysluice_stripe::from_minor_units(minor_units, currency)?));
//! }
//! let evidence = Evidence {
//!     provider: Provider::Stripe,
//!     covered: vec![Timestamp::MIN..now],
//!     readings: vec![Reading::new(Provider::Stripe, now..=now, balances)],
//! };
//!
//! let (mut tally, mut parser) = (Tally::new(Periods::default(), vec![evidence]), Parser::default());
//! for row in stripe.objects("balance_transactions")? {
//!     tally.add(&Entry::from_stripe(&mut parser, None, &row.to_string())?.movement)?;
//! }
//! let statement = tally.finish()?;
//! assert!(statement.books.len() > 1);
//! for book in statement.books {
//!     println!("{}; fees {}", book.check, book.total.sums.fees);
//!     assert_eq!(book.check.outcome.name(), "reconciled");
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod bank_line;
mod book_sums;
mod check;
mod closed;
mod codes;
mod coverage;
mod entry;
mod error;
mod evidence;
mod names;
mod owner;
mod payout;
mod paypal;
mod periods;
mod reconcile;
mod statement;
mod stripe;
mod tally;
mod window;

pub use bank_line::{BankLine, BookedRow, Particulars};
pub use check::{Check, Obstacle, Outcome};
pub use closed::{BalanceChange, ClosedMonth, ClosedRow, Fingerprint, RowChange};
pub use coverage::{AccountCoverage, Backlog};
pub use entry::{Book, Entry, Movement};
pub use error::Error;
pub use evidence::{Evidence, Reading};
pub use jiff::Timestamp;
pub use names::{BalanceType, By, Category, Provider};
pub use owner::Owner;
pub use payout::{Explanation, Payout, PayoutKind, PayoutRow};
pub use paysluice_json::Parser;
pub use periods::Periods;
pub use statement::{
    Balances, Basis, BookStatement, Bookings, Line, ProviderBalance, Statement, Sums,
};
pub use tally::{Audit, Tally};
