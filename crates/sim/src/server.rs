//! HTTP/1 over loopback or an in-memory pipe.

use std::convert::Infallible;
use std::error::Error;
use std::io::{self, Write};
use std::iter;
use std::net::{Ipv4Addr, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use http_body_util::{BodyExt, Either, Full, Limited};
use hyper::body::{Body, Frame, Incoming};
use hyper::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, DATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use jiff::fmt::rfc2822::DateTimePrinter;
use jiff::{SignedDuration, Timestamp};
use tokio::io::{AsyncRead, AsyncWrite, DuplexStream};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Interval;

use crate::exchange::Reply;
use crate::inspect::{self, Inspection};
use crate::{Fault, Simulator};

const PIPE_BYTES: usize = 512 * 1024;
const MAX_REQUEST_BYTES: usize = 64 * 1024;
const DRIP: Duration = Duration::from_millis(20);

/// A response, or the reason to close the connection without one.
type Outcome = Result<Response<Either<Full<Bytes>, Chunks>>, Box<dyn Error + Send + Sync>>;

/// A simulator's loopback listener. Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    task: JoinHandle<()>,
}

impl Server {
    /// The origin of both providers, such as `http://127.0.0.1:9000`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Simulator {
    /// Opens an in-memory HTTP/1 connection, which unlike a socket works on paused time.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn connect(&self) -> DuplexStream {
        let (client, server) = tokio::io::duplex(PIPE_BYTES);
        tokio::spawn(self.clone().serve(server));
        client
    }

    /// Serves on 127.0.0.1. Port 0 means any free port.
    ///
    /// # Errors
    ///
    /// If the port cannot be bound.
    pub async fn listen(&self, port: u16) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        Ok(Server {
            address: listener.local_addr()?,
            task: tokio::spawn(self.clone().accept(listener)),
        })
    }

    async fn accept(self, listener: TcpListener) {
        let mut connections = JoinSet::new();
        loop {
            match listener.accept().await {
                Ok((stream, _)) if stream.set_nodelay(true).is_ok() => {
                    connections.spawn(self.clone().serve(stream));
                }
                // The client left at once, or no file descriptor is free. Neither lasts.
                _ => tokio::time::sleep(Duration::from_millis(10)).await,
            }
            while connections.try_join_next().is_some() {}
        }
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = service_fn(|request| self.respond(request));
        // A connection that breaks, by a fault or by its client, is the client's to report.
        let _ = http1::Builder::new()
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }

    async fn respond(&self, request: Request<Incoming>) -> Outcome {
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_REQUEST_BYTES)
            .collect()
            .await?
            .to_bytes();
        match inspect::answer(self, &head, &body) {
            Some(Inspection::Reply(reply)) => return self.encode(reply, false, None),
            Some(Inspection::Lines(chunks)) => {
                let response = Response::builder().header(CONTENT_TYPE, "application/jsonl");
                return Ok(response.body(Either::Right(Chunks::new(chunks)))?);
            }
            None => {}
        }
        let accepted = head.headers.get(ACCEPT_ENCODING);
        let accepted = accepted.and_then(|codings| codings.to_str().ok());
        let gzip = self.world.gzip && accepted.is_some_and(|codings| codings.contains("gzip"));
        match self.exchange(head, body).await {
            (_, Some(Fault::Reset)) => Err("reset by a fault".into()),
            (reply, fault) => self.encode(reply, gzip, fault),
        }
    }

    fn encode(&self, reply: Reply, gzip: bool, fault: Option<Fault>) -> Outcome {
        let skew = match fault {
            Some(Fault::Clock(seconds)) => SignedDuration::from_secs(seconds),
            _ => SignedDuration::ZERO,
        };
        let time = self.now().saturating_add(skew)?.max(Timestamp::UNIX_EPOCH);
        let date = DateTimePrinter::new().timestamp_to_rfc9110_string(&time)?;
        let mut response = Response::builder()
            .status(reply.status)
            .header(DATE, date)
            .header(CONTENT_TYPE, reply.content_type);
        for (name, value) in reply.headers {
            response = response.header(name, value);
        }
        if fault == Some(Fault::Endless) {
            let spaces = iter::repeat(Bytes::from(vec![b' '; 64 * 1024]));
            let body = Chunks::new(Box::new(spaces));
            return Ok(response.status(200).body(Either::Right(body))?);
        }
        let mut body = reply.body.into_bytes();
        if fault == Some(Fault::Latin1)
            && let Some(quote) = body.iter().rposition(|&byte| byte == b'"')
        {
            body.insert(quote, 0xE9);
        }
        let mut body = Bytes::from(body);
        if gzip {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&body)?;
            body = encoder.finish()?.into();
            response = response.header(CONTENT_ENCODING, "gzip");
        }
        response = response.header(CONTENT_LENGTH, body.len());
        Ok(response.body(match fault {
            Some(Fault::CutBody) => {
                body.truncate(body.len() / 2);
                Either::Right(Chunks::new(Box::new(iter::once(body))))
            }
            Some(Fault::Drip) => {
                let bytes = (0..body.len()).map(move |at| body.slice(at..=at));
                Either::Right(Chunks {
                    ticks: Some(tokio::time::interval(DRIP)),
                    ..Chunks::new(Box::new(bytes))
                })
            }
            _ => Either::Left(Full::new(body)),
        })?)
    }
}

/// A body that pauses after each chunk, so that hyper sends it and other tasks get their turn.
struct Chunks {
    chunks: Box<dyn Iterator<Item = Bytes> + Send>,
    pause: bool,
    /// If set, each chunk waits for a tick.
    ticks: Option<Interval>,
}

impl Chunks {
    fn new(chunks: Box<dyn Iterator<Item = Bytes> + Send>) -> Self {
        Self {
            chunks,
            pause: false,
            ticks: None,
        }
    }
}

impl Body for Chunks {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        if std::mem::take(&mut self.pause) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        if let Some(ticks) = &mut self.ticks {
            ready!(ticks.poll_tick(context));
        }
        self.pause = true;
        Poll::Ready(self.chunks.next().map(Frame::data).map(Ok))
    }
}
