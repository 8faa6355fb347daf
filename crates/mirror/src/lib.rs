//! Keeps a database equal to PayPal and Stripe.

mod canonical;
mod coverage;
mod error;
mod options;
mod outcome;
mod provider;
mod run;
mod standing;

pub use coverage::Coverage;
pub use error::Error;
pub use options::{Extent, SyncOptions, VerifyOptions};
pub use outcome::{Differences, Ending, Endings, Findings};
pub use paysluice_store::{Address, Database};
pub use provider::Provider;
pub use run::Progress;
pub use standing::Standing;
