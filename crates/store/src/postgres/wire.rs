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

use crate::{Error, connection::CLOSE_TIMEOUT};

/// A process that waits for its client is not the reason why that client waits.
const IS_WORKING: &str =
    "SELECT FROM pg_stat_activity WHERE pid = $1 AND wait_event_type IS DISTINCT FROM 'Client'";

/// All that it takes to log in.
#[derive(Clone)]
pub(super) struct Connector {
    pub(super) config: Config,
    pub(super) tls: MakeRustlsConnect,
    pub(super) connect_timeout: Duration,
    pub(super) silence_timeout: Duration,
}

impl Connector {
    pub(super) async fn dial(&self) -> Result<Wire, tokio_postgres::Error> {
        let (client, mut connection) = self.config.connect(self.tls.clone()).await?;
        let has_traffic = Arc::new(AtomicBool::new(false));
        let traffic = Arc::clone(&has_traffic);
        let mut socket = JoinSet::new();
        let abort_socket = socket.spawn(async move {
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
            connector: self.clone(),
            has_traffic,
            socket,
            abort_socket,
        })
    }
}

pub(super) struct Wire {
    /// Await its calls through [`Self::watch`].
    pub(super) client: Client,
    /// The id of the process that serves this connection.
    pub(super) server_process: Option<i32>,
    connector: Connector,
    has_traffic: Arc<AtomicBool>,
    /// The task that drives the socket. Ending it hangs up, and the server rolls back.
    socket: JoinSet<()>,
    abort_socket: AbortHandle,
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
        self.abort_socket.abort();
        Err(Error::silent_server())
    }

    /// Ends once the server has sent nothing for the timeout, and is not working for us. We ask it
    /// halfway, so that an answer which set out just before the question can still arrive.
    async fn silence(&self) {
        let mut is_overdue = false;
        loop {
            sleep(self.connector.silence_timeout / 2).await;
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
            let second = self.connector.dial().await?;
            let process = [(&self.server_process as _, Type::INT4)];
            let found = second.client.query_typed_opt(IS_WORKING, &process).await?;
            second.close().await;
            Ok::<_, tokio_postgres::Error>(found.is_some())
        };
        match timeout(self.connector.connect_timeout, question).await {
            Ok(Ok(is_working)) => is_working,
            // A server that refuses, as when it has too many connections, is alive.
            Ok(Err(error)) => error.as_db_error().is_some(),
            Err(_) => false,
        }
    }

    /// Stops the running statement. A server that is busy would not notice a mere hang-up.
    pub(super) async fn cancel(&self) {
        let token = self.client.cancel_token();
        let _ = timeout(
            CLOSE_TIMEOUT,
            token.cancel_query(self.connector.tls.clone()),
        )
        .await;
    }

    pub(super) async fn close(mut self) {
        drop(self.client);
        let _ = timeout(CLOSE_TIMEOUT, self.socket.join_next()).await;
    }
}
