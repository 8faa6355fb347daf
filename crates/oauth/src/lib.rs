//! OAuth client-credentials tokens, shared by all callers.
//!
//! [`Tokens`] keeps one token, and renews it shortly before it expires or after a server rejected
//! it. However many callers wait, one of them fetches. The caller sends the request, so that it
//! gets the retries and the error messages of the API that it belongs to. No error and no `Debug`
//! output holds a credential or a token.
//!
//! ```
//! use paysluice_http::{Client, Connector, Limits, Pacer, Request};
//! use paysluice_oauth::{Credentials, Grant, Tokens};
//!
//! # type Error = Box<dyn std::error::Error>;
//! # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Error> {
//! # let simulator = paysluice_sim::Simulator::new(Default::default()).listen(0).await?;
//! # let time = std::time::Duration::from_secs(9);
//! # let limits = Limits { connect: time, read: time, request: time, response_bytes: 1024 };
//! # let http = Client::new(simulator.url().parse()?, limits, Pacer::default(), Connector::default());
//! let credentials = Credentials::new("mock-client".into(), "mock-secret".into())?;
//! let tokens = Tokens::default();
//!
//! let token = tokens.get(async {
//!     let reply = http.call(None).send(&credentials.request("/v1/oauth2/token")).await?;
//!     Ok::<_, Error>(Grant::parse(reply.body())?)
//! });
//! let request = Request::get("/v1/reporting/balances").bearer(token.await?.secret());
//! assert_eq!(http.call(None).send(&request).await?.status(), 200);
//! # Ok(()) }
//! ```

mod credentials;
mod grant;
mod tokens;

pub use credentials::{Credentials, InvalidCredential};
pub use grant::{Grant, InvalidGrant};
pub use tokens::{Token, Tokens};
