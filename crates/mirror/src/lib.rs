//! Keeps SQLite or PostgreSQL equal to PayPal and Stripe, and proves it.
//!
//! A [`Mirror`] commits rows together with the position that they reach, so a sync may be dropped or
//! killed at any moment. [`verify`] reads again and compares, and [`Status`] tells what is there.
//!
//! ```
//! use paysluice_mirror::{Address, Client, Database, Ending, Mirror, Progress, Status, SyncOptions};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let simulator = paysluice_sim::Simulator::new(Default::default()).listen(0).await?;
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("shop.db");
//! let mut config = paysluice_paypal::Config::new("mock-client", "mock-secret")?;
//! config.mock_mode(true)?.api_base_url(&simulator.url())?; // Leave this out to read from PayPal.
//! let client = Client::PayPal(paysluice_paypal::Client::new(config));
//!
//! let address = Address::new(Database::file(path), None, String::new())?;
//! let mut mirror = Mirror::open(&address, client).await?;
//! let endings = mirror.sync(&SyncOptions::default(), &Progress::default()).await?;
//! assert!(matches!(endings["paypal_transactions"], Ending::Complete));
//!
//! for table in Status::read(&address).await?.tables {
//!     println!("{}: {} rows, {}", table.name, table.rows, table.standing.covered);
//! }
//! # Ok(()) }
//! ```

mod canonical;
mod coverage;
mod error;
mod ledger;
mod mirror;
mod options;
mod outcome;
mod paypal;
mod provider;
mod run;
mod standing;
mod status;
mod stripe;

pub use coverage::Coverage;
pub use error::Error;
pub use ledger::{LedgerSource, reconcile, statement};
pub use mirror::{Client, Mirror, verify};
pub use options::{Extent, SyncOptions, VerifyOptions};
pub use outcome::{Differences, Ending, Endings, Findings};
pub use paysluice_ledger::Provider;
pub use paysluice_store::{Address, Database};
pub use run::Progress;
pub use standing::Standing;
pub use status::{Account, Status, TableStatus, providers_held};
