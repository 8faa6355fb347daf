use std::{
    env,
    error::Error as StdError,
    fmt, io,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use hyper::{
    Uri,
    rt::{Read, ReadBufCursor, Write},
};
use hyper_rustls::HttpsConnector;
use hyper_util::{
    client::legacy::connect::{Connected, Connection, HttpConnector, proxy::Tunnel},
    rt::TokioIo,
};
use rustls::ClientConfig;
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tower_service::Service;

use crate::{BaseUrl, Error, proxy};

type BoxError = Box<dyn StdError + Send + Sync>;
type Connecting = Pin<Box<dyn Future<Output = Result<Stream, BoxError>> + Send>>;
type Connect = Arc<dyn Fn(Uri) -> Connecting + Send + Sync>;

/// How a client opens connections.
///
/// The default is TCP. For `https` it adds TLS with the system's trust store, through the proxy
/// that `HTTPS_PROXY` and `NO_PROXY` choose. Plain `http` never goes through a proxy, which would
/// see its credentials.
#[derive(Clone, Default)]
pub struct Connector {
    custom: Option<Connect>,
}

impl Connector {
    /// Speaks plain HTTP over the streams that `open` returns, whatever the URL.
    pub fn from_fn<S>(open: impl Fn() -> S + Send + Sync + 'static) -> Self
    where
        S: AsyncRead + AsyncWrite + Send + Unpin + 'static,
    {
        let connect = move |_| -> Connecting {
            let stream = Stream(Box::new(TokioIo::new(open())));
            Box::pin(async { Ok(stream) })
        };
        Self {
            custom: Some(Arc::new(connect)),
        }
    }

    pub(crate) fn dialer(&self, base: &BaseUrl, deadline: Duration) -> Result<Dialer, Error> {
        let connect = match &self.custom {
            Some(custom) => custom.clone(),
            None => over_network(base)?,
        };
        Ok(Dialer { connect, deadline })
    }
}

impl fmt::Debug for Connector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connector")
            .field("custom", &self.custom.is_some())
            .finish()
    }
}

fn over_network(base: &BaseUrl) -> Result<Connect, Error> {
    let mut tcp = HttpConnector::new();
    tcp.set_nodelay(true);
    tcp.enforce_http(false);
    if !base.is_https() {
        return Ok(boxed(tcp));
    }

    let tls = Arc::new(tls_config().map_err(|error| {
        Error::Setup(format!(
            "the system's trusted certificates cannot be loaded: {error}"
        ))
    })?);
    let direct = HttpsConnector::from((tcp, tls.clone()));
    let Some(proxy) = proxy::choose(base, |name| env::var(name).ok())? else {
        return Ok(boxed(direct));
    };
    let mut tunnel = Tunnel::new(proxy.uri().clone(), direct);
    if let Some(login) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(login.clone());
    }
    Ok(boxed(HttpsConnector::from((tunnel, tls))))
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with no extra tools"
)]
fn tls_config() -> Result<ClientConfig, rustls::Error> {
    Ok(
        ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_platform_verifier()?
            .with_no_client_auth(),
    )
}

fn boxed<S>(service: S) -> Connect
where
    S: Service<Uri, Response: Io + 'static, Error: Into<BoxError>, Future: Send>,
    S: Clone + Send + Sync + 'static,
{
    Arc::new(move |uri| {
        let mut service = service.clone();
        Box::pin(async move {
            std::future::poll_fn(|cx| service.poll_ready(cx))
                .await
                .map_err(Into::into)?;
            let stream = service.call(uri).await.map_err(Into::into)?;
            Ok(Stream(Box::new(stream)))
        })
    })
}

/// A connector for hyper whose deadline covers the name lookup, the proxy and the handshake.
#[derive(Clone)]
pub(crate) struct Dialer {
    connect: Connect,
    deadline: Duration,
}

impl Service<Uri> for Dialer {
    type Response = Stream;
    type Error = BoxError;
    type Future = Connecting;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Connecting {
        let deadline = self.deadline;
        let connecting = tokio::time::timeout(deadline, (self.connect)(uri));
        Box::pin(async move {
            connecting
                .await
                .map_err(|_| Error::ConnectTimeout(deadline))?
        })
    }
}

trait Io: Read + Write + Send + Unpin {}
impl<T: Read + Write + Send + Unpin> Io for T {}

pub(crate) struct Stream(Box<dyn Io>);

impl Connection for Stream {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl Read for Stream {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buf: ReadBufCursor) -> Polled<()> {
        Pin::new(&mut self.0).poll_read(cx, buf)
    }
}

impl Write for Stream {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, buf: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.0).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
