//! HTTP requests with deadlines, a size cap, retries and pacing.
//!
//! A [`Client`] talks to one [`BaseUrl`] over pooled connections. It decodes gzip, trusts the
//! system's certificates, honours `HTTPS_PROXY` and `NO_PROXY`, and never follows a redirect.
//! Dropping a future aborts its request or its wait.
//!
//! What is worth a retry differs by API, so the caller drives the loop:
//!
//! ```
//! use std::time::Duration;
//! use paysluice_http::{Backoff, Client, Connector, Limits, Pacer, Pause, Request};
//!
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let server = httpmock::MockServer::start_async().await;
//! # server.mock_async(|_, then| { then.body("pong"); }).await;
//! # let base_url = server.base_url().parse()?;
//! let second = Duration::from_secs(1);
//! let limits = Limits { connect: second, read: second, request: 5 * second, response_bytes: 1024 };
//! let client = Client::new(base_url, limits, Pacer::default(), Connector::default());
//!
//! let mut backoff = Backoff::constant(3, second);
//! let mut call = client.call(None);
//! let response = loop {
//!     match call.send(&Request::get("/ping")).await {
//!         Err(error) if error.is_transient() => {
//!             call.pause(Pause::AfterFault(backoff.next().ok_or(error)?)).await;
//!         }
//!         outcome => break outcome?,
//!     }
//! };
//! assert_eq!(response.body(), b"pong");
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
mod request;
mod response;

pub use backoff::Backoff;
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
