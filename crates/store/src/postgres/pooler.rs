//! Tells a pooler from a server.
//!
//! At login a server names its own process, for requests to cancel. A pooler has no one process to
//! name, and makes up a number. The client library keeps that number to itself, so it is read from
//! a request to cancel that is written to memory and sent nowhere.

use std::{
    future::{Ready, ready},
    io,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::{
    Client,
    tls::{ChannelBinding, TlsConnect, TlsStream},
};

/// What comes before the process's id in a request to cancel.
const CANCEL_REQUEST_CODE: [u8; 4] = 80_877_102_u32.to_be_bytes();

/// Whether a statement of this client, which `server_process` ran, has come through a pooler.
pub(super) async fn is_pooled(client: &Client, server_process: i32) -> bool {
    let mut request = Vec::new();
    let token = client.cancel_token();
    let written = token
        .cancel_query_raw(Recorder(&mut request), Unencrypted)
        .await;
    let direct = [CANCEL_REQUEST_CODE, server_process.to_be_bytes()].concat();
    written.is_err() || !request.windows(direct.len()).any(|bytes| bytes == direct)
}

/// Keeps what is written, and says yes when it is asked for TLS.
struct Recorder<'a>(&'a mut Vec<u8>);

impl AsyncRead for Recorder<'_> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut &b"S"[..]).poll_read(context, buffer)
    }
}

impl AsyncWrite for Recorder<'_> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut *self.0).poll_write(context, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

impl TlsStream for Recorder<'_> {
    fn channel_binding(&self) -> ChannelBinding {
        ChannelBinding::none()
    }
}

struct Unencrypted;

impl<'a> TlsConnect<Recorder<'a>> for Unencrypted {
    type Stream = Recorder<'a>;
    type Error = io::Error;
    type Future = Ready<io::Result<Recorder<'a>>>;

    fn connect(self, recorder: Recorder<'a>) -> Self::Future {
        ready(Ok(recorder))
    }
}
