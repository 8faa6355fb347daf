//! The ways in which one request can go wrong.

use std::time::Duration;

use crate::exchange::Reply;

/// What happens to a request in place of its ordinary reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// An error reply. The provider does not act on the request.
    Status {
        /// The HTTP status.
        code: u16,
        /// The `Retry-After` header, in seconds.
        retry_after: Option<u64>,
        /// The `Stripe-Should-Retry` header.
        should_retry: Option<bool>,
        /// A gateway's HTML page in place of the provider's JSON error.
        html: bool,
    },
    /// The connection closes with no reply.
    Reset,
    /// No reply ever comes.
    Stall,
    /// The connection closes halfway through the body.
    CutBody,
    /// A whole HTTP 200 whose body is only half of the JSON.
    Garbage,
    /// The body comes one byte every 20 ms.
    Drip,
    /// An HTTP 200 with a proxy's HTML page.
    LoginPage,
    /// The body claims a content encoding that the client did not offer.
    WrongEncoding,
    /// A string of the body has a Latin-1 letter, which is not UTF-8.
    Latin1,
    /// An HTTP 200 whose body never ends.
    Endless,
    /// An HTTP 200 with valid JSON that is nested 100,000 levels deep.
    Nested,
    /// PayPal's tokens end just before the request.
    TokenExpiry,
    /// The ordinary reply, this much later.
    Delay(Duration),
    /// The ordinary reply, with a `Date` header that is this many seconds ahead.
    Clock(i64),
}

impl Fault {
    /// The provider's JSON error with this status, and no advice on retrying.
    pub const fn status(code: u16) -> Self {
        Self::Status {
            code,
            retry_after: None,
            should_retry: None,
            html: false,
        }
    }

    /// The one that has this name on the command line: a word, a status from 400 to 599, or
    /// `clock` and signed seconds, as in `clock-60`.
    pub fn named(name: &str) -> Option<Self> {
        if let Some(seconds) = name.strip_prefix("clock") {
            return seconds.parse().ok().map(Self::Clock);
        }
        Some(match name {
            "reset" => Self::Reset,
            "stall" => Self::Stall,
            "cut" => Self::CutBody,
            "garbage" => Self::Garbage,
            "drip" => Self::Drip,
            "html" => Self::LoginPage,
            "encoding" => Self::WrongEncoding,
            "latin1" => Self::Latin1,
            "endless" => Self::Endless,
            "nested" => Self::Nested,
            "expire" => Self::TokenExpiry,
            code => Self::status(code.parse().ok().filter(|code| (400..600).contains(code))?),
        })
    }

    /// The reply under this fault, given how the provider answers and how it words a failure.
    pub(crate) fn reply(
        self,
        answer: impl FnOnce() -> Reply,
        failure: impl FnOnce(u16) -> Reply,
    ) -> Reply {
        match self {
            Self::Status {
                code,
                retry_after,
                should_retry,
                html,
            } => {
                let mut reply = if html {
                    gateway_page(code)
                } else {
                    failure(code)
                };
                if let Some(seconds) = retry_after {
                    reply = reply.with("retry-after", seconds);
                }
                if let Some(advice) = should_retry {
                    reply = reply.with("stripe-should-retry", advice);
                }
                reply
            }
            Self::Garbage => {
                let mut body = answer().body;
                body.truncate(body.floor_char_boundary(body.len() / 2));
                Reply::json(200, body)
            }
            Self::LoginPage => gateway_page(200),
            Self::WrongEncoding => answer().with("content-encoding", "br"),
            Self::Nested => {
                let [open, close] = ["[", "]"].map(|bracket| bracket.repeat(100_000));
                Reply::json(200, format!(r#"{{"data":{open}{close}}}"#))
            }
            Self::Reset
            | Self::Stall
            | Self::CutBody
            | Self::Drip
            | Self::Latin1
            | Self::Endless
            | Self::TokenExpiry
            | Self::Clock(_)
            | Self::Delay(_) => answer(),
        }
    }
}

fn gateway_page(code: u16) -> Reply {
    let page = format!("<html><body><h1>Error {code}</h1></body></html>\n");
    Reply {
        content_type: "text/html",
        ..Reply::json(code, page)
    }
}
