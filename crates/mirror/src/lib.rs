//! Keeps SQLite or PostgreSQL equal to PayPal and Stripe, and proves it.
//!
//! A sync commits rows together with the position that they reach, so it may be dropped or killed
//! at any moment. A [`Syncer`] syncs several providers side by side, a [`Verification`] reads them
//! again and compares, and [`Status`] tells what is there. [`Mirror`] and [`verify`] do the same for
//! one provider; [`statement`] sums the ledger, [`Books`] also reads the rows behind the sums, and a
//! [`Closer`] closes a month.
//!
//! ```
//! use std::future::pending;
//!
//! use paysluice_mirror::{
//!     Address, Client, Database, Progress, Selection, Status, Syncer, Verification,
//! };
//! # use paysluice_sim::{History, Scenario, Simulator};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = Scenario::default();
//! # scenario.paypal.history = History::at([1_767_225_600; 3]);
//! # let simulator = Simulator::new(scenario).listen(0).await?;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("shop.db");
//! let mut config = paysluice_paypal::Config::new("mock-client", "mock-secret")?;
//! config.mock_mode(true)?.api_base_url(&simulator.url())?; // Leave this out to read from PayPal.
//! let providers = Selection::of([Client::PayPal(paysluice_paypal::Client::new(config))]);
//! let address = Address::new(Database::file(path), None, String::new())?;
//!
//! let mut syncer = Syncer::new(address.clone(), providers.clone(), Default::default());
//! let round = syncer.round(&Progress::default(), pending()).await;
//! assert_eq!(round.errors(), []);
//! assert_eq!(round.written["paypal_transactions"], 3);
//!
//! let verified = Verification::run(&address, &providers, &Default::default(), pending()).await;
//! assert_eq!(verified.round.errors(), []);
//! print!("{}", Status::read(&address).await?.to_table());
//! # Ok(()) }
//! ```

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
pub use mirror::Mirror;
pub use options::{Extent, SyncOptions, VerifyOptions};
pub use outcome::{Differences, Ending, Endings, Findings};
pub use paysluice_ledger::Provider;
pub use paysluice_privacy::{HashKey, PersonalData};
pub use paysluice_store::{Address, Database};
pub use paysluice_stripe::Connected;
pub use privacy::{Person, PrivacyOptions, erase};
pub use progress::{Progress, Task};
pub use provider::{Client, tables};
pub use round::Round;
pub use selection::{Credentials, Selection};
pub use status::{Account, Health, Standing, Status, TableStatus};
pub use syncer::Syncer;
pub use verification::Verification;
pub use verifying::verify;
