//! The HTTP client under `object_store`, whose own would need a process-wide TLS provider.

use std::{
    error::Error,
    io, iter,
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use async_trait::async_trait;
use object_store::{
    ClientOptions,
    client::{
        HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    },
};
use reqwest::{StatusCode, redirect::Policy};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::time::timeout;

use super::{
    address::{Address, is_name},
    endpoint::is_loopback,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long an answer may take to begin, beside the time to send the request at `SLOWEST_UPLOAD`.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
/// The slowest upload that is waited for, in bytes a second.
const SLOWEST_UPLOAD: usize = 32 << 10;
/// This bounds a whole exchange, since S3 can take minutes over the answer that completes an
/// upload.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(600);

type BoxError = Box<dyn Error + Send + Sync>;

/// The head of a response other than success, of which the library's errors tell only the status.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) status: StatusCode,
    pub(super) request_id: Option<String>,
    pub(super) bucket_region: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Transport {
    /// This client never uses a proxy, which would see rows and a role's keys in the clear.
    plain: reqwest::Client,
    secure: reqwest::Client,
    last_refusal: Arc<Mutex<Option<Refusal>>>,
}

impl Transport {
    pub(super) fn new(address: &Address) -> Result<Self, BoxError> {
        let tls = tls_config(address.authorities.as_deref())?;
        let client = || {
            reqwest::Client::builder()
                .tls_backend_preconfigured(tls.clone())
                .redirect(Policy::none())
                .connect_timeout(CONNECT_TIMEOUT)
                .timeout(EXCHANGE_TIMEOUT)
                .user_agent(concat!("paysluice/", env!("CARGO_PKG_VERSION")))
        };
        let plain = client().no_proxy().build()?;
        let secure = if address.endpoint.as_ref().is_some_and(is_loopback) {
            plain.clone()
        } else {
            client().build()?
        };
        Ok(Self {
            plain,
            secure,
            last_refusal: Arc::default(),
        })
    }

    pub(super) fn take_refusal(&self) -> Option<Refusal> {
        self.last_refusal.lock().ok()?.take()
    }

    fn note_refusal(&self, response: &HttpResponse) {
        let header = |name| {
            let value = response.headers().get(name)?.to_str().ok()?;
            (value.len() <= 64 && is_name(value)).then(|| value.to_owned())
        };
        if let Ok(mut last) = self.last_refusal.lock() {
            *last = Some(Refusal {
                status: response.status(),
                request_id: header("x-amz-request-id"),
                bucket_region: header("x-amz-bucket-region"),
            });
        }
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
        let client = match request.uri().scheme_str() {
            Some("https") => &self.secure,
            _ => &self.plain,
        };
        let sending =
            Duration::from_secs((request.body().content_length() / SLOWEST_UPLOAD) as u64);
        let response = timeout(sending + ANSWER_TIMEOUT, HttpService::call(client, request))
            .await
            .map_err(|elapsed| HttpError::new(HttpErrorKind::Timeout, elapsed))?
            .map_err(|error| match find_cause::<rustls::Error>(&error) {
                // Unlike a failure to connect, this kind is not tried again.
                Some(tls) => HttpError::new(HttpErrorKind::Unknown, tls.clone()),
                None => error,
            })?;
        if !response.status().is_success() {
            self.note_refusal(&response);
        }
        Ok(response)
    }
}

/// The first of an error's causes that has this type.
pub(super) fn find_cause<'a, T: Error + 'static>(
    error: &'a (dyn Error + 'static),
) -> Option<&'a T> {
    // `io::Error::source` skips the error that it wraps.
    let mut causes = iter::successors(Some(error), |&error| {
        match error.downcast_ref::<io::Error>() {
            Some(error) => error.get_ref().map(|inner| inner as _),
            None => error.source(),
        }
    });
    causes.find_map(|cause| cause.downcast_ref())
}

fn tls_config(authorities: Option<&Path>) -> Result<ClientConfig, BoxError> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, which S3 does not need"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let config =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let config = match authorities {
        Some(file) => config.with_root_certificates(
            read_authorities(file)
                .ok_or("AWS_CA_BUNDLE must name a readable file of certificates in PEM format")?,
        ),
        None => config.with_platform_verifier().map_err(|cause| {
            format!("{cause}; install the system's certificates, or set AWS_CA_BUNDLE")
        })?,
    };
    Ok(config.with_no_client_auth())
}

fn read_authorities(file: &Path) -> Option<RootCertStore> {
    let certificates = CertificateDer::pem_file_iter(file).ok()?;
    let certificates: Vec<_> = certificates.collect::<Result<_, _>>().ok()?;
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(certificates);
    (!authorities.is_empty()).then_some(authorities)
}
