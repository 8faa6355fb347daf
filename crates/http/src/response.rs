use std::{fmt, io::Read, time::Duration};

use flate2::bufread::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::{
    HeaderMap,
    body::{Body, Incoming},
    header,
};
use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use tokio::time::timeout;

use crate::{Error, Limits};

/// A whole response, of any status. `Debug` shows its status and size.
pub struct Response {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

/// What a `Retry-After` header asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RetryAfter {
    /// A number of seconds.
    Wait(Duration),
    /// Anything else, such as a date.
    Unsupported,
}

impl Response {
    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The body, decompressed.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The first header of this name, if it is printable ASCII.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The server's clock, from the `Date` header.
    pub fn date(&self) -> Option<Timestamp> {
        DateTimeParser::new()
            .parse_timestamp(self.header("date")?)
            .ok()
    }

    /// The `Retry-After` header, if there is one.
    pub fn retry_after(&self) -> Option<RetryAfter> {
        let seconds = self.header("retry-after")?.parse().map(Duration::from_secs);
        Some(seconds.map_or(RetryAfter::Unsupported, RetryAfter::Wait))
    }

    pub(crate) async fn read(
        response: hyper::Response<Incoming>,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let (head, body) = response.into_parts();
        let cap = limits.response_bytes;
        let encoding = head.headers.get(header::CONTENT_ENCODING);
        let body = match encoding.map(|name| name.as_bytes()) {
            Some(name) if name.eq_ignore_ascii_case(b"gzip") => {
                // Data that does not compress grows a little.
                gunzip(&collect(body, cap.saturating_mul(2), limits).await?, cap)?
            }
            Some(name) if !name.eq_ignore_ascii_case(b"identity") => return Err(Error::Encoding),
            _ => collect(body, cap, limits).await?,
        };
        Ok(Self {
            status: head.status.as_u16(),
            headers: head.headers,
            body,
        })
    }
}

async fn collect(mut body: Incoming, most: usize, limits: &Limits) -> Result<Vec<u8>, Error> {
    let too_large = || Error::TooLarge(limits.response_bytes);
    let announced = usize::try_from(body.size_hint().lower())
        .ok()
        .filter(|&size| size <= most);
    let mut bytes = Vec::with_capacity(announced.ok_or_else(too_large)?);
    let silence = |_| Error::ReadTimeout(limits.read);
    while let Some(frame) = timeout(limits.read, body.frame()).await.map_err(silence)? {
        let frame = frame.map_err(|error| Error::interrupted(&error))?;
        if let Some(chunk) = frame.data_ref() {
            if chunk.len() > most - bytes.len() {
                return Err(too_large());
            }
            bytes.extend_from_slice(chunk);
        }
    }
    Ok(bytes)
}

fn gunzip(compressed: &[u8], cap: usize) -> Result<Vec<u8>, Error> {
    // gzip ends with the decompressed size. It is only a hint, but it saves growing the buffer.
    let hint = compressed
        .last_chunk()
        .map_or(0, |&size| u32::from_le_bytes(size) as usize);
    let mut bytes = Vec::with_capacity(hint.min(cap));
    if !compressed.is_empty() {
        MultiGzDecoder::new(compressed)
            .take((cap as u64).saturating_add(1))
            .read_to_end(&mut bytes)
            .map_err(|error| Error::interrupted(&error))?;
    }
    if bytes.len() > cap {
        Err(Error::TooLarge(cap))
    } else {
        Ok(bytes)
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP {} with {} bytes", self.status, self.body.len())
    }
}
