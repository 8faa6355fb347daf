//! Turns a SeaTunnel job file, or the flags of an export, into a checked pipeline.
//!
//! The text becomes a tree with positions, its variables are substituted, and each block's options
//! go to its plugin's own configuration. Building a job reads only the job file and the files of
//! `_FILE` variables. An [`Error`] gives the position and never a secret.
//!
//! ```
//! use paysluice_job::{Job, Variables};
//! # use paysluice_sim::{History, Scenario, Simulator};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let mut scenario = Scenario::default();
//! # scenario.stripe.history = History::at([1_767_225_600; 3]);
//! # let simulator = Simulator::new(scenario).listen(0).await?;
//! let text = "source { Stripe { page_size = ${size}, secret_key = ${KEY}, api_base_url = ${URL} } }
//! sink { Console {} }";
//! let environment = Variables::from_map([("KEY", "sk_test_example"), ("URL", &simulator.url())]);
//!
//! let mut variables = environment.clone();
//! variables.define("size=50")?;
//! let pipeline = Job::parse("daily.conf", text, &variables)?.into_pipeline();
//! let monitor = pipeline.monitor();
//! pipeline.run(std::future::pending()).await?;
//! assert_eq!(monitor.sinks()[0].rows, 3);
//!
//! let mut variables = environment;
//! variables.define("size=500")?;
//! assert_eq!(
//!     Job::parse("daily.conf", text, &variables).unwrap_err().to_string(),
//!     "daily.conf:1:31: Stripe: `page_size` must be from 1 to 100",
//! );
//! # Ok(()) }
//! ```
//!
//! With no job file, [`Job::export`] builds the same pipeline from [`Clients`], a [`TimeRange`]
//! and a file's name.

mod assemble;
mod blocks;
mod clients;
mod coerce;
mod destination;
mod env;
mod error;
mod export;
mod in_use;
mod job;
mod kept_fields;
mod limits;
mod names;
mod options;
mod placeholders;
mod plugins;
mod redaction;
mod settings;
mod substitute;
mod syntax;
mod time;
mod tree;
mod variables;
mod wiring;

pub use clients::{Clients, sandbox_setting};
pub use destination::{Destination, FileStyle, Namespace, is_database, parse_database, trial_sink};
pub use error::Error;
pub use export::{Dataset, Export, parse_resource, parse_table};
pub use in_use::FilesInUse;
pub use job::Job;
pub use kept_fields::field_paths;
pub use paysluice_stripe::Connected;
pub use time::{TimeRange, parse_age, parse_time, parse_zone};
pub use variables::Variables;
