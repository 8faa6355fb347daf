//! Keeps SQLite or PostgreSQL equal to PayPal and Stripe, and proves it.
//!
//! [`sync`] brings a database up to date. It commits rows together with the position that they
//! reach, so it may be dropped or killed at any moment.
//!
//! ```
//! use paysluice_mirror::{Address, Database, Periods, SyncOptions, statement, sync};
//! use paysluice_paypal::{Client, Config};
//! # use paysluice_sim::{History, Scenario, Simulator};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = Scenario::default();
//! # scenario.paypal.history = History::at([1_767_225_600; 3]);
//! # let simulator = Simulator::new(scenario).listen(0).await?;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("shop.db");
//! // Leave out `api_base_url` to read from PayPal.
//! let config = Config::new("mock-client", "mock-secret")?.api_base_url(&simulator.url())?;
//! let paypal = Client::new(config);
//!
//! let round = sync(Database::file(&path), [paypal.into()], SyncOptions::default()).await?;
//! assert_eq!(round.written["paypal_transactions"], 3);
//!
//! // `paysluice-report` renders such a statement as a table, a page or a workbook.
//! let address = Address::try_from(Database::file(&path))?;
//! let statement = statement(&address, Periods::default()).await?;
//! assert!(!statement.books.is_empty());
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Sync again and again, with progress, or into a schema | [`Syncer`] |
//! | Read the providers again and compare | [`Verification`] |
//! | Learn what a database holds | [`Status`] |
//! | Sum the ledger, or read the rows behind the sums | [`statement`], [`Books`] |
//! | Close a month | [`Closer`] |
//! | Erase a person's data | [`erase`] |

mod account_sync;
mod accounts;
mod admission;
mod books;
mod connected;
mod coverage;
mod destination;
mod error;
mod failures;
mod follower;
mod format_1;
#[cfg(test)]
mod manual;
mod mirror;
mod once;
mod options;
mod outcome;
mod paypal;
mod positions;
mod privacy;
mod progress;
mod provider;
mod records;
mod round;
mod select;
mod selection;
mod status;
mod stripe;
mod syncer;
mod text;
mod verification;
mod verifying;

pub use books::{Books, Closer, Inquiry, LedgerSource, reconcile, statement};
pub use coverage::Coverage;
pub(crate) use destination::{Change, Destination};
pub use error::{Error, Problem};
pub use jiff::{Timestamp, tz::TimeZone};
pub use mirror::Mirror;
pub use once::sync;
pub use options::{Extent, SyncOptions, VerifyOptions};
pub use outcome::{Differences, Ending, Endings, Findings};
pub use paysluice_flow::{ErrorKind, Reason, Traffic};
pub use paysluice_ledger::{By, Category, Check, Periods, Provider, Statement};
pub use paysluice_privacy::{HashKey, PersonalData};
pub use paysluice_schema::{Currency, Decimal};
pub use paysluice_store::{Address, ConfigError, Database, Login};
pub use paysluice_stripe::{Connected, Resource};
pub use positions::TableProgress;
pub use privacy::{Person, PrivacyOptions, erase};
pub use progress::{Progress, Task};
pub use provider::{Client, tables};
pub use round::Round;
pub use selection::{Credentials, Selection};
pub use status::{Account, Health, Status, TableStatus};
pub use syncer::Syncer;
pub use verification::Verification;
pub use verifying::verify;
