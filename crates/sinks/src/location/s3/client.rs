//! The S3 client, and messages that quote no response.

use std::{future::ready, time::Duration};

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    BackoffConfig, ObjectStore, RetryConfig, RetryError,
    aws::AmazonS3,
    client::{HttpError, HttpErrorKind},
    path::Path as Key,
};
use paysluice_flow::{Error, ErrorKind};
use tokio::time::timeout;

use super::{
    address::Address,
    transport::{Refusal, Transport, find_cause},
};

const RETRIES: usize = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// No try begins later than this: it keeps the first one's signature, which lasts 15 minutes.
const RETRY_WINDOW: Duration = Duration::from_secs(600);
const CREDENTIALS_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Client {
    pub(super) store: AmazonS3,
    destination: String,
    credentials_source: &'static str,
    transport: Transport,
}

impl Client {
    pub(super) fn new(address: &Address) -> Result<Self, Error> {
        let failed = |why: &str| Error::failed(format!("cannot write {address}: {why}"));
        let transport = Transport::new(address).map_err(|cause| failed(&cause.to_string()))?;
        let retry = RetryConfig {
            max_retries: RETRIES,
            retry_timeout: RETRY_WINDOW,
            backoff: BackoffConfig {
                init_backoff: FIRST_PAUSE,
                ..BackoffConfig::default()
            },
        };
        let store = address
            .builder
            .clone()
            .with_http_connector(transport.clone())
            .with_retry(retry)
            .build()
            .map_err(|_| failed("an AWS_* variable has a value that S3 does not know"))?;
        Ok(Self {
            store,
            destination: address.to_string(),
            credentials_source: address.credentials_source,
            transport,
        })
    }

    /// Fetches a role's keys, so that a failure to get them is not blamed on S3.
    pub(super) async fn check_credentials(&self) -> Result<(), Error> {
        let fetch = self.store.credentials().get_credential();
        let error = match timeout(CREDENTIALS_TIMEOUT, fetch).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => Some(error),
            Err(_) => None,
        };
        let code = error.as_ref().and_then(error_code);
        let answer = self
            .transport
            .take_refusal()
            .map(|refusal| format!(" ({})", describe(&refusal, code)));
        Err(Error::failed(format!(
            "cannot write {}: {} gave no credentials{}; check how it is set up, or set \
             AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
            self.destination,
            self.credentials_source,
            answer.unwrap_or_default()
        )))
    }

    /// Whether any key starts with this one and a `/`.
    pub(super) async fn is_folder(&self, key: &Key) -> Result<bool, Error> {
        let first = self.store.list(Some(key)).try_next().await;
        Ok(first.map_err(|error| self.explain(&error))?.is_some())
    }

    pub(super) async fn remove(&self, keys: Vec<Key>) -> Result<(), Error> {
        let removed = self.store.delete_stream(stream::iter(keys).map(Ok).boxed());
        let removed = removed.try_for_each(|_| ready(Ok(()))).await;
        removed.map_err(|error| self.explain(&error))
    }

    /// Words an error for the user, and does not keep it as a source. The library's own message
    /// quotes the response, which may echo credentials, and the key, which may hold a partition's
    /// value.
    pub(super) fn explain(&self, error: &object_store::Error) -> Error {
        let (kind, why) = if let Some(cause) = find_cause::<rustls::Error>(error) {
            let why = format!(
                "TLS failed: {cause}; check the endpoint, or name its issuer's certificate in \
                 AWS_CA_BUNDLE"
            );
            (ErrorKind::Failed, why)
        } else if let Some(cause) = find_cause::<HttpError>(error) {
            explain_no_answer(cause.kind())
        } else if let Some(refusal) = self.refusal_behind(error) {
            explain_refusal(&refusal, error_code(error))
        } else {
            let why = "the answer is not what S3 sends on success; check the endpoint";
            (ErrorKind::Failed, why.to_owned())
        };
        Error::new(kind, format!("cannot write {}: {why}", self.destination))
    }

    fn refusal_behind(&self, error: &object_store::Error) -> Option<Refusal> {
        let last = self.transport.take_refusal();
        // The library tells no status for a redirect that has no `Location`.
        let Some(status) = find_cause::<RetryError>(error)?.status() else {
            return last;
        };
        // The last refusal may be another request's, or one that a retry got past.
        let own = last.filter(|last| last.status == status);
        Some(own.unwrap_or(Refusal {
            status,
            request_id: None,
            bucket_region: None,
        }))
    }
}

fn explain_no_answer(kind: HttpErrorKind) -> (ErrorKind, String) {
    let (kind, why) = match kind {
        HttpErrorKind::InvalidRequest => (ErrorKind::Failed, "the endpoint or key makes no URL"),
        HttpErrorKind::Connect => (
            ErrorKind::TryLater,
            "cannot connect to S3; check the endpoint and the network",
        ),
        HttpErrorKind::Timeout => (ErrorKind::TryLater, "S3 did not answer in time; run again"),
        _ => (ErrorKind::TryLater, "the connection to S3 broke; run again"),
    };
    (kind, why.to_owned())
}

fn explain_refusal(refusal: &Refusal, code: Option<&str>) -> (ErrorKind, String) {
    let status = refusal.status.as_u16();
    // An upload's completion can fail after its status has been sent.
    let is_transient = matches!(status, 408 | 429 | 500 | 502..=504)
        || matches!(code, Some("InternalError" | "SlowDown" | "RequestTimeout"));
    let advice = match (status, &refusal.bucket_region) {
        _ if is_transient => "run again later",
        (301 | 307 | 400, Some(region)) => &format!("the bucket is in region {region}"),
        (401 | 403, _) => "check the credentials and what they may do in the bucket",
        (404, _) => "check the bucket's name, or create it",
        _ => "check the endpoint, the region and the credentials",
    };
    let kind = if is_transient {
        ErrorKind::TryLater
    } else {
        ErrorKind::Failed
    };
    (
        kind,
        format!("S3 answered {}; {advice}", describe(refusal, code)),
    )
}

fn describe(refusal: &Refusal, code: Option<&str>) -> String {
    let code = code.map_or(String::new(), |code| format!(" {code}"));
    let id = refusal.request_id.as_ref();
    let request = id.map_or(String::new(), |id| format!(" (request {id})"));
    format!("HTTP {}{code}{request}", refusal.status.as_u16())
}

/// The server's name for an error, such as `AccessDenied`: the one part of a body that is shown.
fn error_code(error: &object_store::Error) -> Option<&str> {
    let body = find_cause::<RetryError>(error)?.body()?;
    let (code, _) = body.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() <= 48 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some(code)
}
