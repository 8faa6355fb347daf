//! HTTP requests with deadlines, a size cap, retries and pacing.
//!
//! A [`Client`] talks to one [`BaseUrl`] over pooled connections. It decodes gzip, trusts the
//! system's certificates, honours `HTTPS_PROXY` and `NO_PROXY`, and never follows a redirect.
//! A response is whole and within its [`Limits`], or it is an error. No error or `Debug` output
//! shows a header, a query or a body. Dropping a future aborts its request or its wait.
//!
//! What is worth a retry differs by API, so the caller drives the loop:
//!
//! ```
//! use std::time::Duration;
//! use paysluice_http::{Backoff, Client, Connector, Limits, Pacer, Pause, Request, RetryConfig};
//! use paysluice_sim::{Fault, Scenario, Simulator};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! // A stand-in for Stripe that drops its first connection.
//! let scenario = Scenario { faults: vec![(1, Fault::Reset)], ..Scenario::default() };
//! let server = Simulator::new(scenario).listen(0).await?;
//!
//! let time = Duration::from_secs(30);
//! let limits = Limits { connect: time, read: time, request: time, response_bytes: 1 << 20 };
//! let client = Client::new(server.url().parse()?, limits, Pacer::default(), Connector::default());
//! let request = Request::get("/v1/charges").query("limit", 3).bearer(&"sk_test_example".into());
//!
//! let mut backoff = Backoff::doubling(RetryConfig::constant(3, Duration::from_millis(10)));
//! let mut call = client.call(None);
//! let response = loop {
//!     match call.send(&request).await {
//!         Err(error) if error.is_transient() => {
//!             call.pause(Pause::AfterFault(backoff.next().ok_or(error)?)).await;
//!         }
//!         outcome => break outcome?,
//!     }
//! };
//! assert_eq!((response.status(), call.attempts()), (200, 2));
//! # Ok(()) }
//! ```

mod backoff;
mod base_url;
mod call;
mod client;
mod connector;
mod error;
mod meter;
mod pace;
mod pacer;
mod proxy;
mod request;
mod response;

pub use backoff::{Backoff, RetryConfig};
pub use base_url::{BaseUrl, BaseUrlError};
pub use call::{Call, Pause};
pub use client::{Client, Limits};
pub use connector::Connector;
pub use error::Error;
pub use meter::Usage;
pub use pace::{Rate, RateError, SlowDown};
pub use pacer::{Pacer, Turn};
pub use request::Request;
pub use response::{Response, RetryAfter};
pub use secrecy::SecretString;
