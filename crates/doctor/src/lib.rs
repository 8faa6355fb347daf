//! Checks credentials, permissions and a destination, and says how to mend each failure.
//!
//! A check leaves no change behind, and its findings hold no secret and nothing from a record.
//!
//! ```
//! use paysluice_stripe::{Client, Config};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let simulator = paysluice_sim::Simulator::new(Default::default()).listen(0).await?;
//! let mut config = Config::new("sk_test_example")?;
//! config.api_base_url(&simulator.url())?; // Leave this out to check with Stripe.
//!
//! for finding in paysluice_doctor::stripe(&Client::new(config)).await {
//!     println!("{finding}");
//!     assert_eq!(finding.failure(), None);
//! }
//! # Ok(()) }
//! ```

mod destination;
mod finding;
mod paypal;
mod stripe;

pub use destination::{database, sink};
pub use finding::Finding;
pub use paypal::paypal;
pub use stripe::stripe;
