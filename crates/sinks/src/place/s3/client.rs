//! The HTTP client under `object_store`, and messages that quote no response.

use std::{
    error::Error as _,
    iter,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use object_store::{
    BackoffConfig, ClientOptions, RetryConfig,
    aws::AmazonS3,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    },
};
use paysluice_flow::{Error, ErrorKind};
use reqwest::StatusCode;
use rustls_platform_verifier::BuilderVerifierExt;

use super::address::{Address, is_loopback, is_name_byte};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Enough for one part over a slow line.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const RETRIES: usize = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Client {
    pub(super) store: AmazonS3,
    destination: String,
    transport: Transport,
}

impl Client {
    pub(super) fn new(address: &Address) -> Result<Self, Error> {
        let failed = |why: &str| Error::failed(format!("cannot write {address}: {why}"));
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, which S3 does not need"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(BuilderVerifierExt::with_platform_verifier)
            .map_err(|cause| failed(&format!("{cause}; install the system's certificates")))?;
        let mut http = reqwest::Client::builder()
            .tls_backend_preconfigured(tls.with_no_client_auth())
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT)
            .user_agent(concat!("paysluice/", env!("CARGO_PKG_VERSION")));
        if address.endpoint.as_ref().is_some_and(is_loopback) {
            http = http.no_proxy();
        }
        let transport = Transport {
            http: http.build().map_err(|cause| failed(&cause.to_string()))?,
            refusal: Arc::default(),
        };
        let retry = RetryConfig {
            max_retries: RETRIES,
            backoff: BackoffConfig {
                init_backoff: FIRST_PAUSE,
                ..BackoffConfig::default()
            },
            ..RetryConfig::default()
        };
        let store = (address.builder.clone())
            .with_http_connector(transport.clone())
            .with_retry(retry)
            .build()
            .map_err(|_| failed("an AWS_* variable has a value that S3 does not know"))?;
        Ok(Self {
            store,
            destination: address.to_string(),
            transport,
        })
    }

    /// The library's own message quotes the response, which may echo credentials, and the key,
    /// which may hold a partition's value.
    pub(super) fn explain(&self, error: &object_store::Error) -> Error {
        let causes = || iter::successors(error.source(), |&cause| cause.source());
        let (kind, why) = if let Some(cause) = causes().find_map(|c| c.downcast_ref::<HttpError>())
        {
            let last = causes().last().map(ToString::to_string).unwrap_or_default();
            transport_failure(cause.kind(), &last)
        } else if let Some(refusal) = self.transport.take_refusal() {
            refusal.explain(error_code(&error.to_string()))
        } else {
            let why = "the answer is not what S3 sends on success; check the endpoint";
            (ErrorKind::Failed, why.to_owned())
        };
        Error::new(kind, format!("cannot write {}: {why}", self.destination))
    }
}

fn transport_failure(kind: HttpErrorKind, last_cause: &str) -> (ErrorKind, String) {
    let (kind, why) = match kind {
        _ if last_cause.contains("certificate") => (
            ErrorKind::Failed,
            "the endpoint's certificate is not trusted; add its issuer to the system's store",
        ),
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

/// S3's name for an error, such as `AccessDenied`: the one part of a body that is shown.
fn error_code(message: &str) -> Option<&str> {
    let (code, _) = message.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() <= 48 && code.bytes().all(|byte| byte.is_ascii_alphabetic())).then_some(code)
}

/// The head of a response other than success, which the library's errors do not give out.
#[derive(Debug)]
struct Refusal {
    status: StatusCode,
    request_id: Option<String>,
    bucket_region: Option<String>,
}

impl Refusal {
    fn explain(&self, code: Option<&str>) -> (ErrorKind, String) {
        let status = self.status.as_u16();
        let is_passing = matches!(status, 408 | 429 | 500 | 502..=504);
        let advice = match (status, &self.bucket_region) {
            _ if is_passing => "run again later".to_owned(),
            (301 | 307 | 400, Some(region)) => format!("the bucket is in region {region}"),
            (401 | 403, _) => "check the credentials and what they may do in the bucket".to_owned(),
            (404, _) => "check the bucket's name, or create it".to_owned(),
            _ => "check the endpoint, the region and the credentials".to_owned(),
        };
        let code = code.map(|code| format!(" {code}")).unwrap_or_default();
        let id =
            (self.request_id.as_ref()).map_or_else(String::new, |id| format!(" (request {id})"));
        let kind = if is_passing {
            ErrorKind::TryLater
        } else {
            ErrorKind::Failed
        };
        (
            kind,
            format!("S3 answered HTTP {status}{code}{id}; {advice}"),
        )
    }
}

#[derive(Clone, Debug)]
struct Transport {
    http: reqwest::Client,
    refusal: Arc<Mutex<Option<Refusal>>>,
}

impl Transport {
    fn take_refusal(&self) -> Option<Refusal> {
        self.refusal.lock().ok()?.take()
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let response = HttpService::call(&self.http, request).await?;
        let header = |name| {
            let value = response.headers().get(name)?.to_str().ok()?;
            (value.len() <= 64 && value.bytes().all(is_name_byte)).then(|| value.to_owned())
        };
        if !response.status().is_success()
            && let Ok(mut refusal) = self.refusal.lock()
        {
            *refusal = Some(Refusal {
                status: response.status(),
                request_id: header("x-amz-request-id"),
                bucket_region: header("x-amz-bucket-region"),
            });
        }
        Ok(response)
    }
}
