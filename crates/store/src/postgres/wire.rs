//! One logged-in connection, on which no wait lasts for ever.
//!
//! TCP keep-alive notices a host that has gone, but not a proxy or a pooler that still acknowledges
//! packets. A plain deadline would end slow statements too, and so would `TCP_USER_TIMEOUT`, while
//! a busy server reads no more of a COPY. So after a silence we ask the server, on a second
//! connection, whether it is still working for the first.

use std::{
    future::poll_fn,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures_util::future::{Either, select};
use tokio::{
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tokio_postgres::{Client, Config, types::Type};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, connection::GOODBYE};

/// A process that waits for its client is not the reason why that client waits.
const IS_WORKING: &str =
    "SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client'";

/// All that it takes to log in.
#[derive(Clone)]
pub(super) struct Dialer {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) connect_timeout: Duration,
    pub(super) silence_timeout: Duration,
}

impl Dialer {
    pub(super) async fn dial(&self) -> Result<Wire, tokio_postgres::Error> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
        let has_traffic = Arc::new(AtomicBool::new(false));
        let traffic = Arc::clone(&has_traffic);
        let mut socket = JoinSet::new();
        let cut = socket.spawn(async move {
            // The task wakes only when bytes can move.
            let mut next_notice = poll_fn(|context| {
                traffic.store(true, Ordering::Relaxed);
                connection.poll_message(context)
            });
            // Awaiting the connection itself would log the notices, which may quote rows.
            while let Some(Ok(_)) = (&mut next_notice).await {}
        });
        Ok(Wire {
            client,
            server_process: None,
            dialer: self.clone(),
            has_traffic,
            socket,
            cut,
        })
    }
}

pub(super) struct Wire {
    /// Await its calls through [`Self::watch`].
    pub(super) client: Client,
    /// The id of the process that serves this connection.
    pub(super) server_process: Option<i32>,
    dialer: Dialer,
    has_traffic: Arc<AtomicBool>,
    /// The task that drives the socket. Ending it hangs up, and the server rolls back.
    socket: JoinSet<()>,
    cut: AbortHandle,
}

impl Wire {
    /// Awaits calls of the client, unless the server falls silent. Later calls then fail at once.
    pub(super) async fn watch<T, E: Into<Error>>(
        &self,
        calls: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Error> {
        if let Either::Left((outcome, _)) = select(pin!(calls), pin!(self.silence())).await {
            return outcome.map_err(Into::into);
        }
        self.cut.abort();
        Err(Error::silent_server())
    }

    /// The second half of the timeout is for an answer that set out just before we asked.
    async fn silence(&self) {
        let mut is_overdue = false;
        loop {
            sleep(self.dialer.silence_timeout / 2).await;
            if self.has_traffic.swap(false, Ordering::Relaxed) {
                is_overdue = false;
            } else if is_overdue {
                return;
            } else {
                is_overdue = !Box::pin(self.may_be_working()).await;
            }
        }
    }

    async fn may_be_working(&self) -> bool {
        let question = async {
            let second = self.dialer.dial().await?;
            let process = [(&self.server_process as _, Type::INT4)];
            let found = second.client.query_typed_opt(IS_WORKING, &process).await?;
            second.hang_up().await;
            Ok::<_, tokio_postgres::Error>(found.is_some())
        };
        match timeout(self.dialer.connect_timeout, question).await {
            Ok(Ok(is_working)) => is_working,
            // A server that refuses, as when it has too many connections, is alive.
            Ok(Err(error)) => error.as_db_error().is_some(),
            Err(_) => false,
        }
    }

    /// Stops the running statement. A server that is busy would not notice a mere hang-up.
    pub(super) async fn cancel(&self) {
        let token = self.client.cancel_token();
        let _ = timeout(GOODBYE, token.cancel_query(self.dialer.tls.clone())).await;
    }

    pub(super) async fn hang_up(mut self) {
        drop(self.client);
        let _ = timeout(GOODBYE, self.socket.join_next()).await;
    }
}
