//! Checks credentials, permissions and a destination, and says how to mend each failure.
//!
//! A check leaves no change behind, and its findings hold no secret and nothing from a record.
//!
//! ```
//! use paysluice_doctor::{Checkup, Finding};
//! use paysluice_job::{Clients, Variables};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let simulator = paysluice_sim::Simulator::new(Default::default()).listen(0).await?;
//! let variables = Variables::from_map([("STRIPE_SECRET_KEY", "sk_test_example")]);
//! let settings = [format!("stripe.api_base_url={}", simulator.url())]; // None, to ask Stripe.
//!
//! let checkup = Checkup::run(&Clients::new(settings, variables)?, None, None).await;
//! print!("{checkup}");
//! assert!(matches!(checkup.stripe[0], Finding::Works(_)));
//! assert!(matches!(checkup.paypal[..], [Finding::Note(_)])); // It has no credentials.
//! checkup.verdict()?;
//! # Ok(()) }
//! ```

mod checkup;
mod connected;
mod destination;
mod finding;
mod paypal;
mod stripe;

pub use checkup::Checkup;
pub use connected::connected;
pub use destination::{database, sink};
pub use finding::Finding;
pub use paypal::paypal;
pub use stripe::stripe;
