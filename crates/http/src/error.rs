use std::{error::Error as StdError, io, iter, time::Duration};

/// Why a request got no usable response. It never quotes a header or a body.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The request or the client could not be built.
    #[error("{0}")]
    Setup(String),
    /// No connection was made.
    #[error("could not connect ({0})")]
    Connect(String),
    /// The TLS handshake was refused.
    #[error(
        "TLS failed ({0}); if a private authority signs this server's certificate, add it to the \
         system's trust store or name its file in SSL_CERT_FILE"
    )]
    Tls(String),
    /// No connection was made in time.
    #[error("could not connect within {0:?}")]
    ConnectTimeout(Duration),
    /// The server fell silent.
    #[error("the server sent nothing for {0:?}")]
    ReadTimeout(Duration),
    /// The response did not end in time.
    #[error("the response was not complete after {0:?}")]
    Deadline(Duration),
    /// The connection broke, or carried something other than a whole response.
    #[error("the response broke off ({0})")]
    Interrupted(String),
    /// The body is above the cap, once decompressed.
    #[error("the response is larger than {0} bytes")]
    TooLarge(usize),
    /// The body is compressed in a way that was not offered.
    #[error("the response has a content encoding other than gzip")]
    Encoding,
}

impl Error {
    /// Whether the same request may work a moment later.
    pub fn is_transient(&self) -> bool {
        !matches!(
            self,
            Self::Setup(_) | Self::Tls(_) | Self::TooLarge(_) | Self::Encoding
        )
    }

    pub(crate) fn from_client(error: &hyper_util::client::legacy::Error) -> Self {
        if let Some(own) = causes(error).find_map(|cause| cause.downcast_ref::<Self>()) {
            own.clone()
        } else if !error.is_connect() {
            Self::interrupted(error)
        } else if causes(error).any(|cause| cause.is::<rustls::Error>()) {
            Self::Tls(root_cause(error))
        } else {
            Self::Connect(root_cause(error))
        }
    }

    pub(crate) fn interrupted(error: &(dyn StdError + 'static)) -> Self {
        Self::Interrupted(root_cause(error))
    }
}

fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    // `io::Error::source` skips the error that it wraps.
    iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        }
    })
}
