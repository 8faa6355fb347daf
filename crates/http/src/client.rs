use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

use bytes::Bytes;
use http_body_util::Full;
use hyper_util::{
    client::legacy::{self, connect::capture_connection},
    rt::{TokioExecutor, TokioTimer},
};
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use crate::{
    BaseUrl, Call, Connector, Error, Pacer, Rate, Request, Response, Turn, Usage,
    connector::Dialer, meter::Meter,
};

type Pool = legacy::Client<Dialer, Full<Bytes>>;

/// The most that one attempt may take.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Time to open a connection, with its proxy and its TLS handshake.
    pub connect: Duration,
    /// Time in which the server sends nothing.
    pub read: Duration,
    /// Time from the start to the last byte of the response.
    pub request: Duration,
    /// Bytes in the response's body, decompressed.
    pub response_bytes: usize,
}

/// A pool of connections to one API, and its pacer. Clones share both.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    pacer: Pacer,
}

struct Shared {
    base: BaseUrl,
    limits: Limits,
    meter: Meter,
    connector: Connector,
    /// Built on first use, since that reads the trust store.
    pool: OnceLock<Result<Pool, Error>>,
}

impl Client {
    /// A client that has opened nothing yet.
    pub fn new(base: BaseUrl, limits: Limits, pacer: Pacer, connector: Connector) -> Self {
        let shared = Arc::new(Shared {
            base,
            limits,
            meter: Meter::default(),
            connector,
            pool: OnceLock::new(),
        });
        Self { shared, pacer }
    }

    /// A clone whose requests also keep to a limit that they share only with others of this name.
    pub fn endpoint(&self, name: &str, limit: Option<Rate>) -> Self {
        Self {
            shared: self.shared.clone(),
            pacer: self.pacer.endpoint(name, limit),
        }
    }

    /// The server's clock in the latest response that told it.
    pub fn server_time(&self) -> Option<Timestamp> {
        self.shared.meter.server_time()
    }

    /// As [`Self::server_time`], but the local clock, with one warning, if no response has told it.
    pub fn now(&self) -> Timestamp {
        self.shared.meter.now()
    }

    /// The server's clock when it sent this response, or else [`Self::now`].
    pub fn time_of(&self, response: &Response) -> Timestamp {
        response.date().unwrap_or_else(|| self.now())
    }

    /// Starts a call. Its first attempt uses `turn`, if the caller has already waited for one.
    pub fn call(&self, turn: Option<Turn>) -> Call<'_> {
        Call::new(self, turn)
    }

    /// The pacer that every attempt waits for.
    pub fn pacer(&self) -> &Pacer {
        &self.pacer
    }

    /// What this client and its clones have sent.
    pub fn usage(&self) -> Usage {
        self.shared.meter.read()
    }

    pub(crate) fn meter(&self) -> &Meter {
        &self.shared.meter
    }

    pub(crate) async fn send(&self, request: &Request) -> Result<Response, Error> {
        let Shared { base, limits, .. } = &*self.shared;
        let pool = self.pool()?;
        let mut request = request.to_hyper(base)?;
        let mut connection = capture_connection(&mut request);
        let silence = async {
            connection.wait_for_connection_metadata().await;
            sleep(limits.read).await;
        };
        let exchange = async {
            tokio::select! {
                biased;
                head = pool.request(request) => {
                    Response::read(head.map_err(|error| Error::from_client(&error))?, limits).await
                }
                () = silence => Err(Error::ReadTimeout(limits.read)),
            }
        };
        timeout(limits.request, exchange)
            .await
            .map_err(|_| Error::Deadline(limits.request))?
    }

    fn pool(&self) -> Result<&Pool, Error> {
        let Shared {
            base,
            limits,
            connector,
            pool,
            ..
        } = &*self.shared;
        let pool = pool.get_or_init(|| {
            Ok(legacy::Client::builder(TokioExecutor::new())
                .pool_timer(TokioTimer::new())
                .pool_idle_timeout(Duration::from_secs(30))
                .build(connector.dialer(base, limits.connect)?))
        });
        pool.as_ref().map_err(Error::clone)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("base", &self.shared.base)
            .finish_non_exhaustive()
    }
}
