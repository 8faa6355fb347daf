//! Turns a SeaTunnel job file, or the flags of an export, into a checked pipeline.
//!
//! The text becomes a tree with positions, its variables are substituted, and each block's options
//! go to its plugin's own configuration. Building a job reads only the job file and the files of
//! `_FILE` variables. An [`Error`] gives the position and never a secret.
//!
//! ```
//! use paysluice_job::{Job, Variables};
//!
//! let text = "source { Stripe { secret_key = ${KEY}, page_size = ${size} } }
//! sink { Console {} }";
//! let environment = Variables::from_map([("KEY", "sk_test_example")]);
//!
//! let mut variables = environment.clone();
//! variables.define("size=50")?;
//! let job = Job::parse("daily.conf", text, &variables)?;
//! assert_eq!(job.name(), "daily");
//!
//! let mut variables = environment;
//! variables.define("size=500")?;
//! assert_eq!(
//!     Job::parse("daily.conf", text, &variables).unwrap_err().to_string(),
//!     "daily.conf:1:52: Stripe: `page_size` must be from 1 to 100",
//! );
//! # Ok::<(), paysluice_job::Error>(())
//! ```

mod assemble;
mod blocks;
mod clients;
mod coerce;
mod env;
mod error;
mod export;
mod job;
mod limits;
mod names;
mod options;
mod placeholders;
mod plugins;
mod substitute;
mod syntax;
mod time;
mod tree;
mod variables;
mod wiring;

pub use clients::{Clients, sandbox_setting};
pub use error::Error;
pub use export::{Export, Provider, destination, is_database};
pub use job::Job;
pub use time::{TimeRange, parse_age, parse_time, parse_zone};
pub use variables::Variables;
